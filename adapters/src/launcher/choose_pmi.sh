# shellcheck shell=sh
# Adds --mpi=pmix to the options for srun, if Slurm has PMIx and nobody has chosen a PMI.
#
# Reads: SLURM_MPI_TYPE
# Sets: "$@"
# Hooks: none

if [ -z "${SLURM_MPI_TYPE-}" ] && srun --mpi=list 2>&1 | grep -q pmix &&
    scontrol show config | grep -Eq '^MpiDefault *= *(none|\(null\))'; then
    set -- --mpi=pmix "$@"
fi
