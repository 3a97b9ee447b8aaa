# shellcheck shell=sh
# Finds an element's row in the table at the end of the job's script.
#
# Reads: RMPROXY_ARRAY_INDEX
# Sets: rmproxy_find_row, which sets rmproxy_arm
# Hooks: none

rmproxy_find_row() {
    [ -f "$1" ] || return
    rmproxy_script=$1; shift
    while [ $# -gt 2 ] && [ "$3" -le "$RMPROXY_ARRAY_INDEX" ]; do shift 2; done
    rmproxy_arm=$(exec 2>/dev/null; export LC_ALL=C; command -p tail -c "+$2" <"$rmproxy_script" |
        command -p sed -n -e 1d -e "/^    $RMPROXY_ARRAY_INDEX) set -- /{p;q;}") && [ -n "$rmproxy_arm" ]
}
