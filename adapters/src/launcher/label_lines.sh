# shellcheck shell=sh disable=SC2034
# Prepares the launcher `fork` to put its rank before each line of output.
#
# Reads: RMPROXY_RANK
# Sets: rmproxy_label, rmproxy_filters, rmproxy_pipes
# Hooks: rmproxy_end

rmproxy_label() {
    trap '' TERM
    while IFS= read -r line || [ -n "$line" ]; do printf '%s: %s\n' "$RMPROXY_RANK" "$line"; done
}
rmproxy_filters=
rmproxy_pipes=$(command -p mktemp -d) || rmproxy_end $?
