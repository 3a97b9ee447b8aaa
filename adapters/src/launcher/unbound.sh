# shellcheck shell=sh
# Keeps Open MPI from binding ranks.
#
# Reads: the user's own values of what it sets
# Sets: OMPI_MCA_hwloc_base_binding_policy, PRTE_MCA_hwloc_default_binding_policy
# Hooks: none

export OMPI_MCA_hwloc_base_binding_policy="${OMPI_MCA_hwloc_base_binding_policy-none}"
export PRTE_MCA_hwloc_default_binding_policy="${PRTE_MCA_hwloc_default_binding_policy-$OMPI_MCA_hwloc_base_binding_policy}"
