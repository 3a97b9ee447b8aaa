//! Replays what other projects have captured on their clusters.

use crate::replay::*;
use rmproxy_adapters::{Output, scheduler::Submitted};
use rmproxy_protocol::{NodeState, State};

fn captured(name: &str) -> Output {
    let folder = std::env::var("RMPROXY_CORPUS").expect("RMPROXY_CORPUS names the folder of captures");
    says(std::fs::read(format!("{folder}/{name}")).unwrap())
}

/// Each row as its id, indices and state.
fn polled(cluster: &Cluster, replies: impl IntoIterator<Item = Output>) -> Vec<String> {
    let rows = ask(cluster.scheduler.poll(Vec::new()), replies).1.unwrap();
    let show = |row: rmproxy_adapters::scheduler::ListedJob| {
        assert!(row.submitted_at.is_some() && row.time_limit_seconds.is_some() || row.id == "1", "{row:?}");
        let indices = row.indices.map(|indices| format!("[{indices}]")).unwrap_or_default();
        format!("{}{indices} {}", row.id, row.status.state.as_ref().map_or(String::new(), State::to_string))
    };
    rows.into_iter().map(show).collect()
}

#[test]
#[ignore = "needs RMPROXY_CORPUS"]
fn corpus_pbs_jobs() {
    let poll = |cluster: &Cluster, name: &str| polled(cluster, [says("1.pbs"), captured(&format!("pbspro/{name}"))]);
    let (pbs, old) = (Cluster::pbs(""), Cluster::old_pbs());
    let history = poll(&pbs, "qstat-xf-json_history.json");
    for row in ["6617175 timeout", "6631289 completed", "4905472 held"] {
        assert!(history.contains(&row.into()), "{history:?}");
    }
    assert_eq!(poll(&pbs, "qstat-xf-json_running.json"), ["1 running"]);
    assert_eq!(poll(&old, "qstat-f_multiline-function.txt"), ["171389798 queued"]);
    assert_eq!(poll(&old, "qstat-f_running.txt"), ["171390152 running"]);
    let accepted = pbs.scheduler.read_submit(&captured("pbspro/qsub_reply.txt"));
    assert_eq!(accepted, Submitted::Accepted { id: "1".into(), diagnostics: Vec::new() });
}

#[test]
#[ignore = "needs RMPROXY_CORPUS"]
fn corpus_pbs_nodes_and_queues() {
    let pbs = Cluster::pbs("").scheduler;
    let node = ask(pbs.nodes(), [captured("pbspro/pbsnodes-a-json.json")]).1.unwrap().remove(0);
    assert_eq!((node.state, node.cpus, node.memory_mib), (NodeState::Idle, Some(1), Some(1024)));
    let queue = ask(pbs.queues(), [captured("pbspro/qstat-Qf-json_one-queue.json")]).1.unwrap().remove(0);
    assert!(queue.name == "workq" && queue.available && queue.default, "{queue:?}");
}

#[test]
#[ignore = "needs RMPROXY_CORPUS"]
fn corpus_torque_jobs() {
    let poll = |user, name: &str| polled(&Cluster::torque("", user), [captured(&format!("torque/{name}.xml"))]);
    let all = ["149 running", "150 running", "151 running", "152 queued", "166[1-3] queued"];
    assert_eq!(poll("centos", "qstat-tx_array"), all);
    assert_eq!(poll("alice", "qstat-tx_array"), [""; 0]);
    assert_eq!(poll("centos", "qstat-tx_empty"), [""; 0]);
    assert_eq!(poll("testuser", "qstat-x_completed"), ["22005 completed"]);
    assert_eq!(poll("testOwner", "qstat-x_held"), ["15020227 held"]);

    let locate = Cluster::torque("", "testuser").scheduler.locate_output("22005", None);
    let files = ask(locate, [captured("torque/qstat-x_completed.xml")]).1.unwrap();
    assert_eq!(files.stderr.resolve(None, None), "/somefolder/job.o22005.pbsserver");
}

#[test]
#[ignore = "needs RMPROXY_CORPUS"]
fn corpus_torque_nodes() {
    let torque = Cluster::torque("", "centos").scheduler;
    let nodes = ask(torque.nodes(), [captured("torque/pbsnodes-x_three-nodes.xml")]).1.unwrap();
    let facts: Vec<_> = nodes.iter().map(|node| (node.state, node.cpus_allocated, node.memory_mib)).collect();
    let memory = Some(7631);
    let expected = [(NodeState::Down, 0, None), (NodeState::Idle, 0, memory), (NodeState::Allocated, 4, memory)];
    assert_eq!(facts, expected.map(|(state, busy, memory)| (state, Some(busy), memory)));
    assert!(ask(torque.nodes(), [captured("torque/pbsnodes-x_unknown-node.txt")]).1.is_err());
}
