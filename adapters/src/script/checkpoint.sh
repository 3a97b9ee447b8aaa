# shellcheck shell=sh disable=SC2030,SC2031,SC2154,SC2086,SC2034
# Signals the program before its time limit, and has the job run again. It follows supervise.sh.
#
# Reads: rmproxy_save_signal, rmproxy_due, rmproxy_saving, rmproxy_max_restarts, rmproxy_saved_code, rmproxy_unfinished,
#   rmproxy_until, rmproxy_dying, rmproxy_prefix, rmproxy_signal, rmproxy_signals, rmproxy_pending, RMPROXY_ATTEMPT, PATH
# Sets: rmproxy_start_timer, rmproxy_conclude, rmproxy_awaited, rmproxy_ended, RMPROXY_RUN
# Hooks: rmproxy_requeue, rmproxy_end_processes, rmproxy_report, rmproxy_end

rmproxy_began=$(command -p date +%s) rmproxy_asked='' rmproxy_timer='' rmproxy_first_path=$PATH
rmproxy_say() { printf 'rmproxy: attempt %s %s\n' "$RMPROXY_ATTEMPT" "$1" >&2; }
# Nothing that the program started may run beside the next attempt. RMPROXY_RUN marks all of it.
rmproxy_end_attempt() { rmproxy_end_processes "RMPROXY_RUN=${rmproxy_prefix##*/}" "$rmproxy_dying"; }
# The timer sends IO twice: when the program is to save, and when its time to do so is over.
rmproxy_start_timer() {
    set -- $((rmproxy_due + rmproxy_began - $(command -p date +%s)))
    export RMPROXY_RUN="${rmproxy_prefix##*/}"
    [ "$1" -gt 0 ] || { rmproxy_say 'gets no signal to save: its set-up took until then'; return; }
    trap rmproxy_alarm IO
    (
        unset RMPROXY_RUN
        trap '' $rmproxy_signals
        trap 'kill -s KILL $!; exit' TERM
        for rmproxy_seconds in "$1" "$rmproxy_saving"; do
            PATH=$PATH:/usr/bin:/bin sleep "$rmproxy_seconds" &
            wait $! && kill -s IO $$ || exit
        done
    ) </dev/null >/dev/null 2>&1 &
    rmproxy_timer=$!
}
rmproxy_alarm() {
    rmproxy_awaited=$$
    if [ "$rmproxy_signal" = TERM ]; then
        return
    elif [ -n "$rmproxy_asked" ]; then
        [ -z "$rmproxy_save_signal" ] ||
            rmproxy_say "did not stop at $rmproxy_save_signal: if the program saves at another signal, name that with --checkpoint-signal"
        rmproxy_again "still ran at the end of its time${rmproxy_save_signal:+, after $rmproxy_save_signal}"
    fi
    rmproxy_asked=1 rmproxy_pending="$rmproxy_pending $rmproxy_save_signal"
}
rmproxy_give_up() {
    (rmproxy_end "$rmproxy_unfinished")
    rmproxy_ended=1
    rmproxy_report "end,timeout,$rmproxy_unfinished,"
    exit "$rmproxy_unfinished"
}
# It never ends with 0, which would start the jobs that wait for this one's success.
rmproxy_again() {
    trap '' IO TERM
    rmproxy_end_attempt
    [ "$rmproxy_signal" != TERM ] || rmproxy_end 143
    rmproxy_signal=ALRM
    if [ "$RMPROXY_ATTEMPT" -gt "$rmproxy_max_restarts" ]; then
        rmproxy_say "$1; the work is not finished, and no restart is left (max_restarts: $rmproxy_max_restarts)"
        rmproxy_give_up
    fi
    (PATH=$PATH:$rmproxy_first_path; rmproxy_requeue)
    case $? in
    0) rmproxy_say "$1; the job will run again" ;;
    2) rmproxy_signal=TERM; rmproxy_end 143 ;;
    *) rmproxy_say "$1; the work is not finished, and the job could not be requeued"; rmproxy_give_up ;;
    esac
    # Reported as a job that the scheduler ended, which settles nothing.
    rmproxy_ended=1
    rmproxy_report exit,0,TERM
    exit 75
}
rmproxy_conclude() {
    trap '' IO
    [ -z "$rmproxy_timer" ] || kill "$rmproxy_timer" 2>/dev/null
    [ -n "$rmproxy_save_signal" ] || rmproxy_asked=
    if [ -n "$rmproxy_until" ] && { [ "$1" -eq 0 ] || [ "$1" -eq "$rmproxy_saved_code" ]; }; then
        (eval "$rmproxy_until") </dev/null >/dev/null || rmproxy_again "stopped before its \`until\` was met"
        set -- 0
    elif [ -n "$rmproxy_asked" ] && [ "$1" -eq "$rmproxy_saved_code" ]; then
        rmproxy_again "stopped after $rmproxy_save_signal"
    elif [ -n "$rmproxy_asked" ] && [ "$1" -ne 0 ] && [ "$rmproxy_signal" != TERM ]; then
        rmproxy_say "ended with code $1 after $rmproxy_save_signal, so it is not run again: if the program has saved, give --saved-exit-code $1; if it saves at another signal, name that with --checkpoint-signal"
    fi
    rmproxy_end_attempt
    rmproxy_end "$1"
}
