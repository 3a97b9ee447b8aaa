# shellcheck shell=sh disable=SC2154,SC2086
# Moves an element's output into the files of its array.
#
# Reads: rmproxy_signals, RMPROXY_KEY, RMPROXY_ARRAY_INDEX
# Sets: rmproxy_gather
# Hooks: none

# Appending from several hosts is not safe on NFS, so the elements take turns. mkdir is atomic there.
rmproxy_take_turn() {
    for rmproxy_pause in 0.02 0.05 0.1 0.2 0.5 1 1 1 2 2 2 2 3 3 3 4 5; do
        ! command -p mkdir "$1" || return 0
        [ -w "${1%/*}/" ] && [ -z "$(command -p find "$1" -prune -mmin +1)" ] || return 1
        command -p sleep "$rmproxy_pause"
    done
    return 1
}
# Its arguments are pairs: the element's own file, and the array's. What cannot be moved stays where it is.
# After a failed write the lock stays too, so that nothing is added behind a torn section.
rmproxy_gather() (
    trap '' $rmproxy_signals
    set +eu
    exec >/dev/null 2>&1
    rmproxy_lock=$2.lock
    rmproxy_take_turn "$rmproxy_lock" || exit
    while [ $# -gt 0 ]; do
        rmproxy_heading="==> ${RMPROXY_KEY}[$RMPROXY_ARRAY_INDEX]:" rmproxy_bytes=0
        [ ! -s "$1" ] || rmproxy_bytes=$(($(command -p wc -c <"$1")))
        if [ "$rmproxy_bytes" -gt 4194304 ]; then
            printf '\n%s 0 bytes here, and %s in its own file <==\n' "$rmproxy_heading" "$rmproxy_bytes"
        elif [ "$rmproxy_bytes" -gt 0 ]; then
            printf '\n%s %s bytes <==\n' "$rmproxy_heading" "$rmproxy_bytes" &&
                command -p head -c "$rmproxy_bytes" "$1"
        fi >>"$2" || exit
        [ "$rmproxy_bytes" -gt 4194304 ] || command -p rm -f "$1"
        shift 2
    done
    command -p rmdir "$rmproxy_lock"
)
