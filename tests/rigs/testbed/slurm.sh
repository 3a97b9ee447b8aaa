# shellcheck shell=bash disable=SC2154
# The parts "slurm" and "slurm-acct": a controller and the nodes n1 to n4.
# Sourced by tests/testbed, which sets "dir" and "port".

up_accounting() {
    # A starting MariaDB removes the temporary tables in its folder, even those of another.
    install -d -o mysql "$dir/db" "$dir/db-tmp"
    mariadb-install-db --no-defaults --user=mysql --datadir="$dir/db" --tmpdir="$dir/db-tmp" --skip-test-db \
        &>"$dir/log/mariadb-install.log"
    start mariadb mariadbd --no-defaults --user=mysql --datadir="$dir/db" --tmpdir="$dir/db-tmp" \
        --socket="$dir/db/socket" --skip-networking --innodb-flush-log-at-trx-commit=0
    await MariaDB mariadb --no-defaults --socket="$dir/db/socket" -e 'select 1'
    install -m 600 /dev/stdin "$dir/slurm/slurmdbd.conf" <<CONF
AuthInfo=socket=$dir/munge/socket
DbdHost=localhost
$plugin_setting
DbdPort=$((port + 5))
PidFile=$dir/slurm/slurmdbd.pid
SlurmUser=root
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageUser=root
CONF
    cat >>"$SLURM_CONF" <<CONF
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort=$((port + 5))
AccountingStoragePass=$dir/munge/socket
AccountingStoreFlags=job_comment
CONF
    start slurmdbd LD_PRELOAD="$dir/loopback.so" MYSQL_UNIX_PORT="$dir/db/socket" slurmdbd -D
    await slurmdbd sacctmgr -n list cluster
}

up_slurm() {
    local n feature as_node
    mkdir -p "$dir"/{munge,slurm/state}
    mungekey --create --keyfile="$dir/munge/key"
    start munged munged --foreground --socket="$dir/munge/socket" --key-file="$dir/munge/key" \
        --pid-file="$dir/munge/pid" --seed-file="$dir/munge/seed" --origin=127.0.0.1
    await munged munge --no-input --socket="$dir/munge/socket"

    use_newer_slurm
    publish "SLURM_CONF=$dir/slurm/slurm.conf"
    cat >"$SLURM_CONF" <<CONF
ClusterName=testbed
$plugin_setting
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$port
SlurmUser=root
AuthInfo=socket=$dir/munge/socket
StateSaveLocation=$dir/slurm/state
SlurmctldPidFile=$dir/slurm/slurmctld.pid
SlurmdPidFile=$dir/slurm/%n.pid
SlurmdSpoolDir=$dir/slurm/%n
SlurmdLogFile=$dir/log/%n-steps.log
TmpFS=$dir/slurm/%n
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,bf_interval=1,batch_sched_delay=0,sched_min_interval=0,permit_job_expansion
ReturnToService=2
KillWait=2
GresTypes=gpu
CONF
    for n in 1 2 3 4; do
        if ((n <= 2)); then feature='ib Gres=gpu:tesla:2'; else feature=myri; fi
        echo "NodeName=n$n NodeAddr=127.0.0.1 Port=$((port + n)) CPUs=4 RealMemory=4096 Features=$feature"
    done >>"$SLURM_CONF"
    cat >>"$SLURM_CONF" <<CONF
PartitionName=batch Nodes=n[1-4] Default=YES MaxTime=INFINITE
PartitionName=debug Nodes=n[1,3] MaxTime=30
CONF
    for n in 0 1; do ln -s /dev/null "$dir/slurm/gpu$n"; done # stand-ins for GPU devices
    echo "NodeName=n[1-2] Name=gpu Type=tesla File=$dir/slurm/gpu[0-1]" >"$dir/slurm/gres.conf"
    if [[ -d $dir/site ]]; then add_job_filter; fi
    if [[ ${1-} == accounting ]]; then up_accounting; fi

    # MPI tells nodes apart by host name, so each gets its own where the kernel allows.
    { cat /etc/hosts; for n in 1 2 3 4; do echo "127.0.0.1$n n$n"; done; } >"$dir/slurm/hosts"
    start slurmctld LD_PRELOAD="$dir/loopback.so" "${on_login_node[@]}" slurmctld -D
    for n in n1 n2 n3 n4; do
        mkdir "$dir/slurm/$n"
        as_node=(unshare --uts --mount
            sh -c "hostname $n && mount --bind $dir/slurm/hosts /etc/hosts && exec \"\$@\"" sh)
        "${as_node[@]}" true || as_node=()
        start "$n" LD_PRELOAD="$dir/loopback.so" "${as_node[@]}" "${with_newer_slurm[@]}" "${on_node[@]}" slurmd -D -N "$n"
    done
    await 'idle Slurm nodes' prints '4 idle' sinfo -h -p batch -o '%D %t'
}
