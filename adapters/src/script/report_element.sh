# shellcheck shell=sh disable=SC2154
# How an element of an array reports.
#
# Reads: rmproxy_prefix, rmproxy_log
# Sets: rmproxy_report
# Hooks: rmproxy_report_beside

rmproxy_report() {
    printf '\n%s %s\n' "${rmproxy_prefix##*/},$1" "$(command -p date +%s.%N)" 2>/dev/null >>"$rmproxy_log" ||
        true 2>/dev/null >"$rmproxy_prefix,$1" || rmproxy_report_beside "$1"
    command -p touch -c "${rmproxy_prefix%/*}" 2>/dev/null || true
}
