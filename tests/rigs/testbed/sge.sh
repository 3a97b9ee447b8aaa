# shellcheck shell=bash disable=SC2154
# The part "sge": Grid Engine, with two queues on one host.
# Sourced by tests/testbed, which sets "dir" and "port".

# sge_edit QCONF_OPTION TEMPLATE KEY=VALUE...: load TEMPLATE with some keys replaced.
sge_edit() {
    local pair file=$dir/sge/object
    echo "$2" >"$file"
    for pair in "${@:3}"; do sed -i "s|^${pair%%=*} .*|${pair%%=*} ${pair#*=}|" "$file"; done
    qconf "$1" "$file"
}

up_sge() {
    local net root=$dir/sge common=$dir/sge/default/common
    local lib=/usr/lib/gridengine share=/usr/share/gridengine
    mkdir -p "$common" "$root"/{db,qmaster/job_scripts,execd}
    ln -s /var/lib/gridengine/{bin,lib,util,utilbin} "$root"
    publish "SGE_ROOT=$root"
    publish SGE_CELL=default
    publish "SGE_QMASTER_PORT=$((port + 6))"
    publish "SGE_EXECD_PORT=$((port + 7))"
    echo localhost >"$common/act_qmaster"
    echo "localhost $(hostname)" >"$common/host_aliases"
    sed -e 's|^admin_user .*|admin_user none|' \
        -e "s|^spooling_params .*|spooling_params $root/db|" \
        -e "s|^qmaster_spool_dir .*|qmaster_spool_dir $root/qmaster|" \
        "$share/default-bootstrap" >"$common/bootstrap"
    sed -e "s|^execd_spool_dir .*|execd_spool_dir $root/execd|" \
        -e 's|^mailer .*|mailer /bin/true|' \
        -e 's|^\(min_[ug]id\) .*|\1 0|' \
        -e 's|^shell_start_mode .*|shell_start_mode unix_behavior|' \
        -e 's|^load_report_time .*|load_report_time 00:00:02|' \
        -e 's|flush_time=00:00:15|flush_time=00:00:01|' \
        -e "s|^gid_range .*|gid_range $((port * 10))-$((port * 10 + 99))|" \
        "$share/default-configuration" >"$root/global"
    {
        "$lib/spoolinit" berkeleydb libspoolb "$root/db" init
        "$lib/spooldefaults" configuration "$root/global"
        "$lib/spooldefaults" complexes "$share/util/resources/centry"
        "$lib/spooldefaults" usersets "$share/util/resources/usersets"
        "$lib/spooldefaults" managers root
        start sge_qmaster LD_PRELOAD="$dir/loopback.so" SGE_ND=1 \
            SGE_QMASTER_PIDFILE="$root/qmaster.pid" sge_qmaster
        await sge_qmaster qconf -sh
        qconf -as localhost
        sge_edit -Msconf "$(qconf -ssconf)" schedule_interval=0:0:1 schedd_job_info=true \
            flush_submit_sec=1 flush_finish_sec=1 job_load_adjustments=NONE
        for net in ib myri; do
            sge_edit -Ap "$(EDITOR='cat' qconf -ap "mpi_$net" 2>/dev/null)" \
                slots=4 "allocation_rule=\$fill_up" control_slaves=TRUE job_is_first_task=FALSE
            sge_edit -Aq "$(qconf -sq)" "qname=$net.q" hostlist=localhost slots=4 \
                "pe_list=mpi_$net" load_thresholds=NONE shell=/bin/sh shell_start_mode=unix_behavior
        done
        start sge_execd LD_PRELOAD="$dir/loopback.so" SGE_ND=1 \
            SGE_EXECD_PIDFILE="$root/execd.pid" sge_execd
    } >"$dir/log/sge-setup.log" 2>&1
    await 'usable Grid Engine queues' prints '' qstat -f -qs uaE
}
