# shellcheck shell=sh
# Fails if Slurm's commands stand beside Grid Engine's with no configuration. It runs on the login node.
#
# Reads: SLURM_CONF, SLURM_CONF_SERVER
# Sets: none
# Hooks: none

[ -z "${SLURM_CONF-}${SLURM_CONF_SERVER-}" ] && command -v qconf || exit 0
case $(command -v sbatch) in /usr/bin/sbatch | /bin/sbatch) ;; *) exit 0 ;; esac
for folder in /etc/slurm /etc/slurm-llnl /etc /run/slurm/conf; do [ ! -e "$folder/slurm.conf" ] || exit 0; done
exit 1
