# shellcheck shell=sh disable=SC2034,SC3013,SC3045
# Chooses the shell that each rank starts as. dash would drop the functions that the job exports, such as `module`.
# With --posix, bash reads no start-up file.
#
# Reads: BASH_VERSION
# Sets: rmproxy_sh
# Hooks: none

rmproxy_sh=/bin/sh
[ -z "${BASH_VERSION-}" ] || [ /bin/sh -ef /bin/bash ] || [ ! -x /bin/bash ] || [ -z "$(export -pf)" ] || rmproxy_sh='/bin/bash --posix'
