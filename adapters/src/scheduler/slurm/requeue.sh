# shellcheck shell=sh
# The body of the function with which a Slurm job has itself run again.
#
# Reads: SLURM_JOB_ID, SLURM_ARRAY_JOB_ID, SLURM_ARRAY_TASK_ID
# Sets: none
# Hooks: none

    set -- "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"
    case $(squeue -h -t all -o %T -j "$1") in *COMPLETING* | *CANCELLED* | *TIMEOUT*) return 2 ;; esac
    scontrol requeue "$1" || return 1
