//! Free GPUs. The replies are written by hand, since the captured servers had no GPU.

use crate::replay::*;

#[test]
fn pbs_subtracts_the_assigned_ones() {
    let node = "n1\n     resources_available.ngpus = 4\n     resources_assigned.ngpus = 3\n";
    assert_eq!(ask(Cluster::old_pbs().scheduler.nodes(), [says(node)]).1.unwrap()[0].gpus_free, Some(1));
}

#[test]
fn torque_counts_the_unallocated_ones() {
    let status = "gpu[1]=gpu_id=1;gpu_state=Exclusive,gpu[0]=gpu_id=0;gpu_state=Unallocated;gpu_mode=Default";
    let reply = format!(
        "<Data><Node><name>a</name><gpus>2</gpus><gpu_status>{status}</gpu_status></Node>\
         <Node><name>b</name><gpus>2</gpus></Node></Data>"
    );
    let nodes = ask(Cluster::torque("", "me").scheduler.nodes(), [says(reply)]).1.unwrap();
    assert_eq!([nodes[0].gpus_free, nodes[1].gpus_free], [Some(1), None]);
}
