# shellcheck shell=sh disable=SC2034,SC2086
# Ends a job whose parent did not end as `after` requires.
#
# Reads: PATH, SGE_BINARY_PATH
# Sets: rmproxy_require, rmproxy_ended
# Hooks: rmproxy_report

# -hold_jid waits for any end, so the job looks up which it was. The record comes late, or never.
rmproxy_require() {
    rmproxy_tries=0
    while :; do
        # A rerun (24, 25) and a task that qrsh started have records too.
        rmproxy_outcome=$(PATH=$PATH:${SGE_BINARY_PATH-} TZ=UTC0 LC_ALL=C qacct $3 -j "$1" 2>/dev/null | awk '
            $1 == "qname" { skip = 0 }
            $1 == "pe_taskid" && $2 != "NONE" { skip = 1 }
            $1 == "failed" { failed = $2 }
            $1 == "exit_status" && !skip && failed != 24 && failed != 25 { end = failed + $2 ? "failure" : "success" }
            END { print end }')
        rmproxy_tries=$((rmproxy_tries + 1))
        if [ -n "$rmproxy_outcome" ] || [ "$rmproxy_tries" -gt 30 ]; then break; fi
        sleep 2
    done
    [ "$rmproxy_outcome" != "$2" ] || return 0
    echo "rmproxy: not run: it needs the $2 of job $1, and qacct shows ${rmproxy_outcome:-no end}" >&2
    rmproxy_ended=1
    rmproxy_report end,cancelled,,
    exit 1
}
