# shellcheck shell=sh disable=SC2154,SC3067
# Reports in a folder beside the job's output, where the node cannot write the state directory. A daemon may remove
# that folder at any time.
#
# Reads: rmproxy_prefix, rmproxy_spare
# Sets: rmproxy_report_beside
# Hooks: none

rmproxy_report_beside() {
    for _ in 1 2; do
        command -p mkdir -m 700 "$rmproxy_spare" || [ -O "$rmproxy_spare" ] || continue
        ! true >"$rmproxy_spare/${rmproxy_prefix##*/},$1" || break
    done 2>/dev/null
    return 0
}
