# shellcheck shell=sh
# Removes the variables with which Slurm 23.11 and later have Hydra start its ranks through srun. Hydra would give
# srun's option to ssh, or to any other command in its place. Values of the user's own stay.
#
# Reads: HYDRA_BOOTSTRAP, HYDRA_LAUNCHER_EXTRA_ARGS, I_MPI_HYDRA_BOOTSTRAP, I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS
# Sets: nothing
# Hooks: none

[ "${HYDRA_BOOTSTRAP-}" != slurm ] || unset HYDRA_BOOTSTRAP
[ "${I_MPI_HYDRA_BOOTSTRAP-}" != slurm ] || unset I_MPI_HYDRA_BOOTSTRAP
[ "${HYDRA_LAUNCHER_EXTRA_ARGS-}" != --external-launcher ] || unset HYDRA_LAUNCHER_EXTRA_ARGS
[ "${I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS-}" != --external-launcher ] || unset I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS
