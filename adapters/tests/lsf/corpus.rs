//! Replays what other projects have captured on their clusters.

use crate::{
    replies::{self, history, lsf, open_with, poll},
    support::output,
};
use rmproxy_adapters::scheduler::ListedJob;
use rmproxy_protocol::{NodeState, State, State::*};

fn capture(name: &str) -> String {
    let folder = std::env::var("RMPROXY_CORPUS").expect("RMPROXY_CORPUS names the folder of captures");
    std::fs::read_to_string(format!("{folder}/lsf/{name}")).unwrap()
}

fn states(rows: &[ListedJob]) -> Vec<State> {
    rows.iter().map(|row| row.status.state.unwrap()).collect()
}

#[test]
#[ignore = "needs RMPROXY_CORPUS"]
fn corpus_of_bjobs() {
    let ended = poll(0, &capture("bjobs-json_done-and-exit.json"), "").unwrap();
    assert_eq!(states(&ended), [Failed, Failed, Failed, Completed, Completed, Completed]);
    assert!(ended[0].status.ended_at.unwrap().to_string().ends_with("-01-07T09:59:00Z"));
    let active = poll(0, &capture("bjobs-json_run-and-pend.json"), "").unwrap();
    assert_eq!(states(&active), [Running, Running, Running, Running, Queued, Queued, Queued]);
    assert!(active[4].status.reason.as_ref().unwrap().contains("no suitable hosts"));
    assert_eq!(poll(255, "", &capture("bjobs_no-jobs.txt")), Ok(Vec::new()));
    for other_format in ["bjobs_default-multihost.txt", "bjobs-o_delimited.txt"] {
        assert!(poll(0, &capture(other_format), "").is_err());
    }
}

#[test]
#[ignore = "needs RMPROXY_CORPUS"]
fn corpus_of_bhist() {
    let array = history("2226", &capture("bhist-l_array.txt")).unwrap();
    assert_eq!(states(&array), [Completed; 3]);
    let last = &array[2];
    assert_eq!((last.name.as_str(), last.queue.as_deref()), ("myArray", Some("normal")));
    assert_eq!(last.indices.as_ref().unwrap().as_slice(), [3]);
    assert_eq!(last.status.ended_at.unwrap().duration_since(last.status.started_at.unwrap()).as_secs(), 5);
    let late = history("2211", &capture("bhist-l_runlimit.txt")).unwrap();
    assert_eq!((states(&late), late[0].status.exit_code), (vec![Timeout], None));
}

#[test]
#[ignore = "needs RMPROXY_CORPUS"]
fn corpus_of_the_cluster() {
    let opened = open_with(&replies::profile(), &capture("lsid.txt"), "A = 1").unwrap();
    assert_eq!(opened.version().unwrap(), "10.1.0.15");
    let queues = lsf().queues().answer_with(|_| output("bqueues", 0, &capture("bqueues-o.txt"), "")).unwrap();
    assert_eq!(queues.iter().filter(|queue| queue.available).count(), 8);
    let hosts = capture("bhosts-json.json");
    let answers = |program: &str| output(program, 0, if program == "bhosts" { &hosts } else { "HOST_NAME" }, "");
    let nodes = lsf().nodes().answer_with(|command| answers(&command.program)).unwrap();
    assert_eq!((nodes[0].state, nodes[0].cpus, nodes[0].cpus_allocated), (NodeState::Allocated, Some(4), Some(4)));
}
