# shellcheck shell=sh disable=SC2086
# The body of the function that ends a job's processes. Without cgroups, Slurm loses those whose parent has ended.
# They are found by their environment. A job that this one submitted has the variable too, but another id.
#
# Reads: SLURM_JOB_ID, PATH
# Sets: none
# Hooks: none

    (
        set +ef
        PATH=/usr/bin:/bin:$PATH rmproxy_round=0 rmproxy_last=$(($2 * 5))
        unset IFS "${1%%=*}"
        while rmproxy_left=$(grep -lsxzF -e "$1" /proc/[0-9]*/environ |
            xargs -r grep -lsxzF -e "SLURM_JOB_ID=$SLURM_JOB_ID" | cut -d/ -f3); [ -n "$rmproxy_left" ]; do
            [ "$rmproxy_round" -gt 0 ] || kill -s TERM $rmproxy_left
            [ "$rmproxy_round" -lt "$rmproxy_last" ] || kill -s KILL $rmproxy_left
            [ $((rmproxy_round += 1)) -le $((rmproxy_last + 5)) ] || break
            sleep 0.2
        done
    ) 2>/dev/null
