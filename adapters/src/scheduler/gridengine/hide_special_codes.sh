# shellcheck shell=sh disable=SC2154
# Replaces the exit codes that Grid Engine would act on.
#
# Reads: none
# Sets: rmproxy_code, and the trap for EXIT
# Hooks: rmproxy_end

# To Grid Engine, 99 means "run again" and 100 "keep in an error state".
trap 'rmproxy_code=$?; (rmproxy_end "$rmproxy_code"); case $rmproxy_code in 99) exit 227 ;; 100) exit 228 ;; esac' EXIT
