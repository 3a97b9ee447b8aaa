# shellcheck shell=sh disable=SC2154,SC2015
# Makes the file with the scheduler's messages the element's own error file.
#
# Reads: rmproxy_messages, rmproxy_stderr, RMPROXY_ATTEMPT
# Sets: none
# Hooks: none

[ "$RMPROXY_ATTEMPT" -eq 1 ] && [ ! -d "$rmproxy_stderr" ] && [ ! -h "$rmproxy_stderr" ] &&
    command -p mv -f "$rmproxy_messages" "$rmproxy_stderr" 2>/dev/null || command -p rm -f "$rmproxy_messages"
