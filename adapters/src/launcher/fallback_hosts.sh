# shellcheck shell=sh disable=SC2154
# Shows the job's hosts to an Open MPI that was built without support for the scheduler, and would run all ranks here.
# One that has it prefers its own components to these settings. The user's own settings stay.
#
# Reads: rmproxy_mpi, and the user's own values of what it sets
# Sets: OMPI_MCA_orte_default_hostfile, PRTE_MCA_prte_default_hostfile
# Hooks: none

export OMPI_MCA_orte_default_hostfile="${OMPI_MCA_orte_default_hostfile-$rmproxy_mpi/openmpi}"
export PRTE_MCA_prte_default_hostfile="${PRTE_MCA_prte_default_hostfile-$rmproxy_mpi/openmpi}"
