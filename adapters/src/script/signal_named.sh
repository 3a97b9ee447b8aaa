# shellcheck shell=sh disable=SC2154
# Hydra exits with 128 + N whether a rank exited with that or dumped core at signal N. It names a signal.
#
# Reads: rmproxy_stdout
# Sets: rmproxy_launcher_agrees
# Hooks: none

rmproxy_launcher_agrees() {
    [ -f "$rmproxy_stdout" ] &&
        ! command -p tail -n 40 "$rmproxy_stdout" | command -p grep -Eq 'EXIT STRING|KILLED BY SIGNAL'
}
