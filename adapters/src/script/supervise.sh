# shellcheck shell=sh disable=SC2154,SC2086,SC2064,SC2034,SC3023,SC3040
# Starts a job's program, passes signals on to it, and reports its exit. It is the same in every command job.
#
# Reads: BASH_VERSION, rmproxy_prefix, rmproxy_spare; rmproxy_step, which names the set-up in progress, may be changed
#   after this code
# Sets: rmproxy_end, rmproxy_run, rmproxy_start, rmproxy_wait, rmproxy_signal, rmproxy_signals, rmproxy_pending,
#   rmproxy_pids, rmproxy_awaited, rmproxy_ended, rmproxy_env, and traps for EXIT and those signals
# Hooks: rmproxy_report, rmproxy_forward and rmproxy_program must be defined; rmproxy_start_all, rmproxy_clean_up,
#   rmproxy_launcher_agrees, rmproxy_conclude and rmproxy_leave may be defined anew

rmproxy_step='' rmproxy_signal='' rmproxy_pending='' rmproxy_pids='' rmproxy_continued=-9 rmproxy_ended=''
rmproxy_own_code='' rmproxy_exits=''
rmproxy_signals='HUP INT QUIT ABRT USR1 USR2 ALRM TERM CONT URG XCPU VTALRM PROF WINCH'
rmproxy_end() {
    [ -z "$rmproxy_ended" ] || return 0
    rmproxy_ended=1
    [ -z "$rmproxy_step" ] || printf 'rmproxy: the job ended with code %s at: %s\n' "$1" "$rmproxy_step" >&2
    command -p sleep 0.02 2>/dev/null || true # The signal that ended the program may still be on its way here.
    rmproxy_leave "$1" || true
    [ "$1" = "$rmproxy_own_code" ] || rmproxy_own_code=
    rmproxy_report "exit,${rmproxy_own_code:++}$1,$rmproxy_signal"
    exit "$1"
}
rmproxy_caught() {
    rmproxy_pending="$rmproxy_pending $1" rmproxy_awaited=$$ # Waiting for ourselves returns at once.
    case $1,$rmproxy_signal in TERM,* | *, | *,CONT) rmproxy_signal=$1 ;; esac
}
# A TERM just after a CONT is the scheduler's, which sends both to every process itself.
rmproxy_pass_on() {
    rmproxy_batch=$rmproxy_pending rmproxy_pending='' rmproxy_now=''
    [ -n "$rmproxy_batch" ] || return 0
    for _ in 1 2 3; do [ -n "$rmproxy_now" ] || read -r rmproxy_now 2>/dev/null </proc/uptime; done
    rmproxy_now=${rmproxy_now%%.*}
    case $rmproxy_batch in *CONT*) rmproxy_continued=$rmproxy_now ;; esac
    for rmproxy_name in $rmproxy_batch; do
        case $rmproxy_name,$((rmproxy_now - rmproxy_continued)) in CONT,* | TERM,[01]) continue ;; esac
        rmproxy_forward "$rmproxy_name"
    done
}
rmproxy_start() {
    (trap - $rmproxy_signals; rmproxy_program "$@") &
    rmproxy_pids="$rmproxy_pids $!"
}
rmproxy_start_all() { rmproxy_start "$@"; }
rmproxy_clean_up() { :; }
rmproxy_conclude() { rmproxy_end "$1"; }
rmproxy_leave() { :; }
# Whether the program itself exited with a code above 128, which `wait` also gives for a signal. Only `jobs` tells.
rmproxy_is_own_code() {
    case $rmproxy_exits in *" Exit $1 "*) return 0 ;; esac
    [ -z "${BASH_VERSION-}" ] || return 1
    # A pipe would not do: dash forgets the program at its next fork.
    for rmproxy_list in "$rmproxy_prefix.jobs" "$rmproxy_spare/${rmproxy_prefix##*/}.jobs"; do
        { jobs >"$rmproxy_list"; } 2>/dev/null || continue
        case $(command -p cat "$rmproxy_list"; command -p rm -f "$rmproxy_list") in *"Done($1)"*) return 0 ;; esac
        break
    done
    return 1
}
rmproxy_launcher_agrees() { :; }
rmproxy_wait() {
    rmproxy_awaited=$rmproxy_pid
    rmproxy_pass_on
    wait "$rmproxy_awaited" 2>/dev/null
    rmproxy_status=$?
    [ "$rmproxy_awaited" = $$ ] || return 0
    ! kill -0 "$rmproxy_pid" 2>/dev/null || return 1
    wait "$rmproxy_pid" 2>/dev/null
    set -- $?
    [ "$1" -eq 127 ] || rmproxy_status=$1
}
rmproxy_collect() {
    for rmproxy_pid in $rmproxy_pids; do
        until rmproxy_wait; do :; done
        [ "$rmproxy_code" -ne 0 ] || rmproxy_code=$rmproxy_status
    done
    rmproxy_clean_up
}
# When signals come together, bash's `wait` loses one, or the program's code. So a subshell that ignores
# signals waits, and we read its pipe. An empty line each second ends a `read` that a signal did not.
rmproxy_keep() {
    trap '' $rmproxy_signals
    rmproxy_pending=
    eval 'exec 43> >(while read -r -t 1; [ $? -gt 128 ]; do echo; done)'
    rmproxy_start_all "$@" >&42 42>&- 43>&- || rmproxy_code=$?
    echo "pids $rmproxy_pids"
    # bash forgets a program at `wait`, so it is listed as it ends. Outside POSIX mode, this trap ends no `wait`.
    trap 'LC_ALL=C jobs -n 2>/dev/null' CHLD
    { LC_ALL=C jobs; } 2>/dev/null
    rmproxy_collect
    echo "code $rmproxy_code"
}
rmproxy_listen() {
    set +o posix
    eval 'exec 42>&1 41< <(rmproxy_keep "$@")'
    set -o posix # Only then does a signal end a `read`.
    rmproxy_code=137
    while read -r rmproxy_word rmproxy_value <&41 || [ $? -ge 128 ]; do
        case $rmproxy_word in
        pids) rmproxy_pids=$rmproxy_value ;;
        code) rmproxy_code=$rmproxy_value; break ;;
        *) case $rmproxy_value in Exit*) rmproxy_exits="$rmproxy_exits $rmproxy_value" ;; esac ;;
        esac
        [ -z "$rmproxy_pids" ] || rmproxy_pass_on
    done
    set +o posix
}
rmproxy_run() {
    # A background command starts with INT and QUIT ignored, which in dash no `trap` undoes.
    rmproxy_env='/usr/bin/env --default-signal=INT,QUIT'
    $rmproxy_env /bin/sh -c : 2>/dev/null || rmproxy_env=
    rmproxy_code=0 rmproxy_pending=
    [ "$rmproxy_signal" != TERM ] || rmproxy_end 143
    if [ -n "${BASH_VERSION-}" ]; then rmproxy_listen "$@"; else rmproxy_start_all "$@" || rmproxy_code=$?; rmproxy_collect; fi
    if [ "$rmproxy_code" -gt 128 ] && rmproxy_is_own_code "$rmproxy_code" && rmproxy_launcher_agrees "$rmproxy_code"; then
        rmproxy_own_code=$rmproxy_code
    fi
    rmproxy_conclude "$rmproxy_code"
}
trap 'rmproxy_end $?' EXIT
for rmproxy_name in $rmproxy_signals; do trap "rmproxy_caught $rmproxy_name" "$rmproxy_name"; done
