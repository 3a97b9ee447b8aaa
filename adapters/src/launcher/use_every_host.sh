# shellcheck shell=sh disable=SC2154,SC2016
# An MPI fills one host after another, which leaves the last ones idle if the job got more slots than it has ranks.
# The ranks are then shared out evenly: by the host files, and by a policy for an Open MPI that asks the scheduler.
#
# Reads: rmproxy_mpi, rmproxy_ranks, HYDRA_RMK, and the user's own values of what it sets
# Sets: rmproxy_file, rmproxy_shares, HYDRA_HOST_FILE, OMPI_MCA_rmaps_base_mapping_policy,
#   PRTE_MCA_rmaps_default_mapping_policy
# Hooks: none

for rmproxy_file in "$rmproxy_mpi/openmpi" "$rmproxy_mpi/hydra"; do
    if [ -n "$rmproxy_mpi" ] && [ -e "$rmproxy_file" ] && rmproxy_shares=$(command -p awk -v left="$rmproxy_ranks" '
        { match($0, /[0-9]+$/); host[NR] = substr($0, 1, RSTART - 1); all += slots[NR] = substr($0, RSTART) + 0 }
        END {
            if (all - slots[NR] < left) exit 1
            for (i = 1; left > 0; i = i % NR + 1) if (share[i] + 0 < slots[i]) { share[i]++; left-- }
            for (i = 1; i <= NR; i++) if (share[i]) print host[i] share[i]
        }' "$rmproxy_file"); then
        printf '%s\n' "$rmproxy_shares" >"$rmproxy_file"
        case $rmproxy_file in
        */hydra) [ -n "${HYDRA_HOST_FILE-}${HYDRA_RMK-}" ] || export HYDRA_HOST_FILE="$rmproxy_file" ;;
        *) export OMPI_MCA_rmaps_base_mapping_policy="${OMPI_MCA_rmaps_base_mapping_policy-node}" \
            PRTE_MCA_rmaps_default_mapping_policy="${PRTE_MCA_rmaps_default_mapping_policy-node}" ;;
        esac
    fi
done
