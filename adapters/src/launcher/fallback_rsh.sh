# shellcheck shell=sh disable=SC2154
# Has an MPI that would log in to the job's hosts with ssh go through the scheduler, unless the user chose a way.
# Hydra also gets the host file, since its own reading of the allocation puts a rank on every CPU.
# Open MPI's program must exist on every host: see openmpi_rsh.sh.
#
# Reads: rmproxy_mpi, and the user's own values of what it sets
# Sets: OMPI_MCA_plm_rsh_agent, PRTE_MCA_plm_ssh_agent and their like; HYDRA_HOST_FILE, HYDRA_RMK, HYDRA_LAUNCHER,
#   HYDRA_LAUNCHER_EXEC; it leaves HYDRA_BOOTSTRAP
# Hooks: none

[ -n "${OMPI_MCA_plm_rsh_agent-}${PRTE_MCA_plm_ssh_agent-}" ] ||
    export OMPI_MCA_plm_rsh_agent="/bin/sh $rmproxy_mpi/agent" OMPI_MCA_plm_rsh_no_tree_spawn=1 OMPI_MCA_orte_leave_session_attached=1 \
        PRTE_MCA_plm_ssh_agent="/bin/sh $rmproxy_mpi/agent" PRTE_MCA_plm_ssh_no_tree_spawn=1 PRTE_MCA_prte_leave_session_attached=1
[ -n "${HYDRA_HOST_FILE-}${HYDRA_RMK-}" ] || export HYDRA_HOST_FILE="$rmproxy_mpi/hydra" HYDRA_RMK=user
[ -n "${HYDRA_LAUNCHER-}${HYDRA_LAUNCHER_EXEC-}${HYDRA_BOOTSTRAP-}" ] ||
    export HYDRA_LAUNCHER=rsh HYDRA_LAUNCHER_EXEC="$rmproxy_mpi/agent"
