# shellcheck shell=sh disable=SC2154
# Has Open MPI start its daemons through the job's stand-in for rsh.
# Each daemon also looks for that program, and crashes without it. The file is on this host only, so the program is sh.
#
# Reads: rmproxy_mpi
# Sets: Open MPI's variables
# Hooks: none

export OMPI_MCA_plm=rsh OMPI_MCA_plm_rsh_agent="/bin/sh $rmproxy_mpi/agent" OMPI_MCA_plm_rsh_no_tree_spawn=1 OMPI_MCA_orte_leave_session_attached=1
export PRTE_MCA_plm=ssh PRTE_MCA_plm_ssh_agent="/bin/sh $rmproxy_mpi/agent" PRTE_MCA_plm_ssh_no_tree_spawn=1 PRTE_MCA_prte_leave_session_attached=1
