# shellcheck shell=sh disable=SC2154
rmproxy_step='' rmproxy_signal='' rmproxy_pids='' rmproxy_term='' rmproxy_continued=-9 rmproxy_ended=''
rmproxy_end() {
    [ -z "$rmproxy_ended" ] || return 0
    rmproxy_ended=1
    [ -z "$rmproxy_step" ] || printf 'rmproxy: the job ended with code %s at: %s\n' "$1" "$rmproxy_step" >&2
    command -p sleep 0.02 2>/dev/null || true # The signal that ended the program may still be on its way here.
    rmproxy_report "exit,$1,$rmproxy_signal"
    exit "$1"
}
rmproxy_clock() {
    rmproxy_now=
    # A signal can cut a `read` short.
    for _ in 1 2 3; do [ -n "$rmproxy_now" ] || read -r rmproxy_now 2>/dev/null </proc/uptime || true; done
    rmproxy_now=${rmproxy_now%%.*}
}
rmproxy_caught() {
    rmproxy_woken=1
    case $1,$rmproxy_signal in TERM,* | *, | *,CONT) rmproxy_signal=$1 ;; esac
    case $1 in
        CONT) rmproxy_clock; rmproxy_continued=$rmproxy_now ;;
        TERM) rmproxy_term=1 ;;
        *) [ -z "$rmproxy_pids" ] || rmproxy_forward "$1" ;;
    esac
}
rmproxy_wait() {
    rmproxy_status=127
    while :; do
        rmproxy_woken='' rmproxy_earlier=$rmproxy_status
        # A TERM just after a CONT is the scheduler's, which sends both to every process itself.
        if [ -n "$rmproxy_term" ]; then
            rmproxy_term=''; rmproxy_clock
            [ $((${rmproxy_now:-0} - ${rmproxy_continued:-0})) -le 1 ] || rmproxy_forward TERM
        fi
        if kill -0 "$rmproxy_pid" 2>/dev/null; then
            rmproxy_earlier=127
            # When signals come together, bash's `wait` loses one of them, or the program's code.
            [ -z "${BASH_VERSION-}" ] || { command -p sleep 0.1 || [ $? -gt 128 ] || sleep 1; continue; } 2>/dev/null
        fi
        [ -z "$rmproxy_term" ] || continue
        wait "$rmproxy_pid" 2>/dev/null
        rmproxy_status=$?
        [ "$rmproxy_status" -ne 127 ] || rmproxy_status=$rmproxy_earlier # It was already waited for.
        if [ "$rmproxy_status" -le 128 ] || [ -z "$rmproxy_woken" ]; then break; fi
    done
}
trap 'rmproxy_end $?' EXIT
for rmproxy_name in HUP INT QUIT ABRT USR1 USR2 ALRM TERM CONT URG XCPU VTALRM PROF WINCH; do
    # shellcheck disable=SC2064
    trap "rmproxy_caught $rmproxy_name" "$rmproxy_name"
done
