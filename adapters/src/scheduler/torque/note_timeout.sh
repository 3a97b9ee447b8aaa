# shellcheck shell=sh
# Notes in the job's error file that the time limit has come. Torque's own note goes to /dev/null, Moab writes none,
# and without `keep_completed` nothing else tells. A trap would be too late: KILL follows TERM within milliseconds.
#
# Reads: PBS_WALLTIME; PBS_NODEFILE, which is as old as the job
# Sets: none
# Hooks: none

[ "${PBS_WALLTIME:-0}" -eq 0 ] || (
    (
        rmproxy_began=$(command -p date -r "$PBS_NODEFILE" +%s) &&
            rmproxy_left=$((rmproxy_began + PBS_WALLTIME - $(command -p date +%s))) &&
            command -p sleep $((rmproxy_left > 0 ? rmproxy_left : 0)) &&
            echo "rmproxy: the job has reached its walltime of $PBS_WALLTIME s"
    ) </dev/null >&2 2>/dev/null &
)
