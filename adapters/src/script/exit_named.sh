# shellcheck shell=sh disable=SC2154
# A launcher exits with 128 + N whether a rank exited with that or died of signal N. srun and Open MPI name an exit.
#
# Reads: rmproxy_stderr
# Sets: rmproxy_launcher_agrees
# Hooks: none

rmproxy_launcher_agrees() {
    [ -f "$rmproxy_stderr" ] &&
        command -p tail -n 40 "$rmproxy_stderr" | command -p grep -Eq "(Exited with exit code|Exit code:) +$1\$"
}
