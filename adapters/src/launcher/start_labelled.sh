# shellcheck shell=sh disable=SC2154
# Starts one rank of the launcher `fork` with its output labelled. It is the body of a loop in a function.
#
# Reads: rmproxy_pipes, RMPROXY_RANK
# Sets: rmproxy_filters
# Hooks: rmproxy_label, rmproxy_start

rmproxy_pipe=$rmproxy_pipes/$RMPROXY_RANK
    command -p mkfifo "$rmproxy_pipe.out" "$rmproxy_pipe.err" || return
    rmproxy_label <"$rmproxy_pipe.out" &
    rmproxy_filters="$rmproxy_filters $!"
    rmproxy_label <"$rmproxy_pipe.err" >&2 &
    rmproxy_filters="$rmproxy_filters $!"
    rmproxy_start >"$rmproxy_pipe.out" 2>"$rmproxy_pipe.err"
