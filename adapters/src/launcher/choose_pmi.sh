# shellcheck shell=sh
# Adds --mpi to the options for srun, for a program whose MPI is not known, if the user has not chosen a PMI.
# A conda or virtual environment that brings its own MPICH needs PMI-2. Any other program gets the site's default,
# or else PMIx.
#
# Reads: SLURM_MPI_TYPE, rmproxy_bin (the program, which becomes its folder)
# Sets: "$@", rmproxy_bin
# Hooks: none

rmproxy_bin=$(command -v -- "$rmproxy_bin") && rmproxy_bin=${rmproxy_bin%/*}
if [ -n "${SLURM_MPI_TYPE-}" ]; then
    :
elif [ -e "$rmproxy_bin/mpiexec.hydra" ] && { [ -e "$rmproxy_bin/../conda-meta" ] || [ -e "$rmproxy_bin/../pyvenv.cfg" ]; } &&
    srun --mpi=list 2>&1 | grep -q pmi2; then
    set -- --mpi=pmi2 "$@"
elif srun --mpi=list 2>&1 | grep -q pmix && scontrol show config | grep -Eq '^MpiDefault *= *(none|\(null\))'; then
    set -- --mpi=pmix "$@"
fi
