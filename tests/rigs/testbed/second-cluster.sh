# shellcheck shell=bash disable=SC2154
# The part "second-cluster": the Slurm cluster "second", with the node m1, which SLURM_CLUSTERS or -M can name.
# It needs "slurm-acct", and takes the ports of "sge".
# Sourced by tests/testbed, which sets "dir" and "port".

up_second_cluster() {
    local conf=$dir/second/slurm.conf
    [[ -d $dir/db && ! ${SGE_ROOT-} ]] || die 'second-cluster goes with slurm-acct, and without sge'
    mkdir -p "$dir"/second/{state,m1}
    sed -E -e '/^(NodeName|PartitionName|GresTypes|JobSubmitPlugins)=/d' -e "s#$dir/slurm/#$dir/second/#" \
        -e 's/^ClusterName=.*/ClusterName=second/' -e "s/^SlurmctldPort=.*/SlurmctldPort=$((port + 6))/" \
        "$SLURM_CONF" >"$conf"
    cat >>"$conf" <<CONF
NodeName=m1 NodeAddr=127.0.0.1 Port=$((port + 7)) CPUs=4 RealMemory=4096
PartitionName=batch Nodes=m1 Default=YES MaxTime=INFINITE
CONF
    start second-slurmctld SLURM_CONF="$conf" LD_PRELOAD="$dir/loopback.so" slurmctld -D
    start m1 SLURM_CONF="$conf" LD_PRELOAD="$dir/loopback.so" slurmd -D -N m1
    await 'second cluster' prints '1 idle' sinfo -M second -h -o '%D %t'
}

empty_second_cluster() {
    local conf=$dir/second/slurm.conf
    if [[ -f $conf ]] && SLURM_CONF=$conf timeout 5 scancel --quiet --user "$ACCOUNT"; then
        await 'empty second cluster' prints '' env SLURM_CONF="$conf" squeue -h || true
    fi
}
