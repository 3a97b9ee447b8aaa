# shellcheck shell=sh disable=SC1090
# Defines `module`, unless it is defined.
#
# Reads: MODULESHOME
# Sets: module
# Hooks: none

for rmproxy_file in "${MODULESHOME-}/init/sh" /etc/profile.d/*lmod.sh /etc/profile.d/*modules.sh; do
    command -v module >/dev/null || [ ! -r "$rmproxy_file" ] || . "$rmproxy_file"
done
