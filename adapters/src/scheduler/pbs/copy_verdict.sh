# shellcheck shell=sh
# Copies PBS's reason for killing the job into the job's error file. PBS writes it to the spool file just before it
# sends TERM, and without job history keeps it nowhere else.
#
# Reads: PBS_NODEFILE, which is in a folder beside the spool; PBS_JOBID
# Sets: rmproxy_copy_verdict, and the trap for TERM
# Hooks: rmproxy_caught

rmproxy_copy_verdict() {
    command -p grep -s '^=>> PBS: job killed' "${PBS_NODEFILE%/aux/*}/spool/$PBS_JOBID.OU" >&2 || return 0
    trap 'rmproxy_caught TERM' TERM
}
trap 'rmproxy_caught TERM; rmproxy_copy_verdict' TERM
