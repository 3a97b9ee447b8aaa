# shellcheck shell=sh disable=SC2154
# Finds an element's index in an array that is submitted in parts.
#
# Reads: rmproxy_position
# Sets: rmproxy_find_index, which exports RMPROXY_ARRAY_INDEX
# Hooks: none

rmproxy_find_index() {
    rmproxy_skipped=$((rmproxy_position - 1))
    while [ "$rmproxy_skipped" -ge "$3" ]; do rmproxy_skipped=$((rmproxy_skipped - $3)); shift 3; done
    export RMPROXY_ARRAY_INDEX=$(($1 + $2 * rmproxy_skipped))
}
