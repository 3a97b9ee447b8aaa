//! How often Slurm is asked, by the times at which its commands start. A loaded machine only widens the gaps.

use super::*;

/// Notes when each call of `command` starts. Counting the queues' waiting jobs is no poll, and has the floor of sinfo.
fn count(site: &Faulty, command: &str) {
    let calls = format!("case $1 in --states=PENDING) calls=sinfo ;; *) calls={command} ;; esac");
    site.wrap(command, &format!("{calls}; date +%s.%N >>$calls.calls; real \"$@\""));
}

fn gaps(site: &Faulty, command: &str) -> Vec<f64> {
    let calls = site.user.read(&format!("{command}.calls"));
    let times: Vec<f64> = calls.lines().map(|time| time.parse().unwrap()).collect();
    times.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

#[test]
fn locked_floors_hold_for_an_eager_profile_under_another_name() {
    let site = Faulty::up(&["slurm"]);
    let user = &site.user;
    user.write("site/big.yaml", "scheduler: slurm\nlocked:\n  poll: {min_interval: 1s, nodes_interval: 1h}\n");
    user.profile("mine", "scheduler: slurm\npoll: {interval: 10ms, min_interval: 10ms, nodes_interval: 10ms}\n");
    ["squeue", "sinfo"].iter().for_each(|command| count(&site, command));
    let ask = |rpc: &mut Rpc| {
        assert_eq!(rpc.call("cluster.nodes", json!({"cluster": "mine"}))["nodes"].as_array().unwrap().len(), 4);
        rpc.call("cluster.queues", json!({"cluster": "mine"}));
        rpc.call("job.list", json!({"cluster": "mine", "refresh": true}))
    };
    let told = ask(&mut user.connect())["diagnostics"].take();
    assert_eq!(told.as_array().unwrap().iter().filter(|it| it["code"] == "locked_by_site").count(), 3, "{told:#}");
    let node_queries = user.read("sinfo.calls");
    until("there were four polls", || {
        ask(&mut user.connect());
        gaps(&site, "squeue").len() >= 3
    });
    assert!(gaps(&site, "squeue").iter().all(|gap| *gap >= 1.0), "{:?}", gaps(&site, "squeue"));
    assert!(!node_queries.is_empty() && user.read("sinfo.calls") == node_queries);
}

#[test]
fn an_idle_subscriber_is_polled_for_ever_more_rarely_until_something_happens() {
    let site = Faulty::up(&["slurm"]);
    site.user.profile("slurm", "poll: {interval: 300ms, min_interval: 100ms}\n");
    count(&site, "squeue");
    let mut ide = site.user.connect();
    let subscription = ide.call("events.subscribe", json!({"cluster": "slurm"}));
    until("the pause is at its longest", || gaps(&site, "squeue").len() >= 5);
    let idle = gaps(&site, "squeue");
    assert!(idle.iter().zip([0.6, 1.2, 2.4, 4.8, 9.6]).all(|(gap, least)| *gap >= least), "{idle:?}");

    // A job that was submitted by other means is found by the next poll, and ends the long pauses.
    let id = site.user.sh("sbatch --parsable --hold --wrap true");
    while ide.item(&subscription)["job"]["id"] != id {}
    let before = gaps(&site, "squeue").len();
    until("polls are frequent again", || gaps(&site, "squeue")[before..].iter().any(|gap| *gap < 4.8));
}
