# shellcheck shell=sh disable=SC2034
# Finds Open MPI's mpirun on the job's PATH.
#
# Reads: PATH
# Sets: rmproxy_launcher
# Hooks: none

rmproxy_launcher=mpirun
[ ! -x "$(command -v mpirun).openmpi" ] || rmproxy_launcher=mpirun.openmpi
