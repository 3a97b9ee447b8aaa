# shellcheck shell=sh disable=SC1090,SC1091
# Defines `module`, unless it is defined. A job that has inherited no module system reads all of /etc/profile.d, as a
# login does, since any file there may add to the module path. Sites skip those files inside jobs, so the variables
# that show a job are hidden meanwhile.
#
# Reads: MODULESHOME, PWD
# Sets: module
# Hooks: none

command -v module >/dev/null || [ ! -r "${MODULESHOME-}/init/sh" ] || . "$MODULESHOME/init/sh"
if ! command -v module >/dev/null; then
    rmproxy_restore="umask $(umask)" rmproxy_folder=$PWD
    case $- in *u*) set +u; rmproxy_restore="$rmproxy_restore; set -u" ;; esac
    for rmproxy_name in SLURM_NODELIST SLURM_JOB_ID SLURM_JOBID PBS_NODEFILE PBS_JOBID LSB_JOBID ENVIRONMENT; do
        eval "[ \"\${$rmproxy_name+set}\" ] && ${rmproxy_name}_hidden=\$$rmproxy_name && unset $rmproxy_name" &&
            rmproxy_restore="$rmproxy_restore; export $rmproxy_name=\"\$${rmproxy_name}_hidden\""
    done
    for rmproxy_file in /etc/profile.d/*.sh; do command . "$rmproxy_file" >/dev/null 2>&1 </dev/null || true; done
    eval "$rmproxy_restore"; cd "$rmproxy_folder" || true
fi
