# shellcheck shell=sh
# Prints the vnodes of the job that runs it, as pbsnodes does.
#
# Reads: PBS_JOBID
# Sets: none
# Hooks: none

qstat -f -w "$PBS_JOBID" | sed -n 's/^ *exec_vnode = //p' | tr + '\n' |
    sed 's/^(//; s/[:)].*//' | sort -u | xargs pbsnodes -v
