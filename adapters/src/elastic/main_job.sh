# shellcheck shell=sh disable=SC2154
# Prepares a job that may grow, before its launcher starts.
#
# Reads: rmproxy_elastic, RMPROXY_ARRAY_INDEX, RMPROXY_ATTEMPT
# Sets: rmproxy_release, PATH, and Open MPI's variables
# Hooks: none

export PATH="$rmproxy_elastic/bin:$PATH"
# Open MPI must not ask the scheduler, which knows only the first hosts.
export OMPI_MCA_ras='^slurm,gridengine,tm,lsf' OMPI_MCA_plm_rsh_disable_qrsh=1
export PRTE_MCA_ras='^slurm,gridengine,pbs,lsf' PRTE_MCA_plm_ssh_disable_qrsh=1
# Otherwise Open MPI 4 names a new host only to the new daemon, and a worker cannot reach those that it spawns.
export OMPI_MCA_plm_base_node_regex_threshold=0
export OMPI_MCA_rmaps_base_oversubscribe="${OMPI_MCA_rmaps_base_oversubscribe-1}"
export PRTE_MCA_rmaps_default_mapping_policy="${PRTE_MCA_rmaps_default_mapping_policy-:oversubscribe}"
# A companion that was never granted is still in the queue, where it reads no file.
rmproxy_release() {
    for rmproxy_file in "$rmproxy_elastic/allocations${RMPROXY_ARRAY_INDEX-}"/*; do
        [ -e "$rmproxy_file" ] || continue
        rmproxy_companion=${rmproxy_elastic%/*/*}/${rmproxy_file##*/}/elastic
        [ ! -e "$rmproxy_companion/released" ] || continue
        true 2>/dev/null >"$rmproxy_companion/released"
        [ -e "$rmproxy_companion/hosts" ] || "$rmproxy_elastic/bin/proxyctl" shrink "${rmproxy_file##*/}" >/dev/null 2>&1
    done
}
[ "$RMPROXY_ATTEMPT" -eq 1 ] || rmproxy_release
# While this file changes, companions need not ask the scheduler whether the job lives.
(
    trap '' USR1 USR2
    while kill -0 $$; do
        command -p date +%s >"$rmproxy_elastic/pulse${RMPROXY_ARRAY_INDEX-}"
        command -p sleep 3
    done &
) </dev/null >/dev/null 2>&1
