# shellcheck shell=sh disable=SC1091
# Succeeds if the cell names a master host. It runs on the login node.
#
# Reads: SGE_ROOT, SGE_CELL
# Sets: none
# Hooks: none

[ -n "${SGE_ROOT-}" ] || [ ! -r /etc/default/gridengine ] || . /etc/default/gridengine
while read -r host || [ -n "$host" ]; do [ -z "$host" ] || exit 0; done \
    <"${SGE_ROOT:-/var/lib/gridengine}/${SGE_CELL:-default}/common/act_qmaster"
exit 1
