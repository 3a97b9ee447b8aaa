use crate::{
    UNTIL_GO,
    support::{Sandbox, until},
};
use serde_json::json;
use std::fs;

#[test]
fn a_key_runs_once_however_it_is_repeated() {
    let sandbox = Sandbox::new();
    let request = |key: &str| json!({"key": key, "spec": {"command": ["sh", "-c", "echo $RMPROXY_KEY >>runs"]}});
    let mut clients = [sandbox.connect(), sandbox.connect(), sandbox.connect_elsewhere()];
    let keys: Vec<_> = (0..10).map(|number| format!("k{number}")).collect();
    for key in &keys {
        let sent: Vec<_> = clients.iter_mut().map(|client| client.send("job.submit", request(key))).collect();
        let ids: Vec<_> =
            clients.iter_mut().zip(sent).map(|(client, id)| client.reply(id)["result"]["id"].take()).collect();
        assert!(ids[0].is_string() && ids.iter().all(|id| *id == ids[0]), "{ids:?}");
        assert_eq!(clients[0].outcome(key), "completed 0 null");
    }
    sandbox.kill_daemon();
    let mut rpc = sandbox.connect();
    assert_eq!(rpc.call("job.submit", request("k0"))["state"], "completed");
    rpc.refusal("job.submit", json!({"key": "k0", "spec": {"command": ["true"]}}), "key_conflict");
    assert_eq!(sandbox.read("runs").lines().collect::<Vec<_>>(), keys);
}

#[test]
fn a_refused_submit_leaves_nothing_and_frees_its_key() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    let error =
        rpc.refusal("job.submit", json!({"key": "k", "spec": {"command": ["true"], "cwd": "nowhere"}}), "invalid_spec");
    assert!(error["message"].as_str().unwrap().starts_with("`cwd`"));
    assert_eq!(rpc.call("job.list", json!({}))["jobs"], json!([]));
    rpc.submit_sh("k", "true");
    assert_eq!(rpc.outcome("k"), "completed 0 null");
}

#[test]
fn damaged_records_are_named_and_cost_no_other_job() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    for key in ["torn", "corrupt", "newer", "whole"] {
        rpc.submit(key, json!({"command": ["true"], "hold": true}));
    }
    sandbox.run(&["stop"]).ok();
    sandbox.sh(r#"cd .local/state/rmproxy/jobs; for f in torn/*.jsonl; do printf '\n{"at":"20' >>$f; done
        head -c 40 /dev/zero >corrupt/intent.json; sed -i 's/"format":1/"format":3/' newer/intent.json"#);

    let mut rpc = sandbox.connect();
    let problems = rpc.call("job.list", json!({}))["diagnostics"].to_string();
    assert!(problems.contains("corrupt/intent.json") && problems.contains("from a newer release"), "{problems}");
    rpc.refusal("job.submit", json!({"key": "corrupt", "spec": {"command": ["true"], "hold": true}}), "storage");
    for key in ["torn", "whole"] {
        rpc.job("release", key);
        assert_eq!(rpc.outcome(key), "completed 0 null");
    }
    sandbox.run(&["stop"]).ok();
    let mut rpc = sandbox.connect();
    let torn = rpc.job("status", "torn");
    assert_eq!((&torn["state"], &torn["diagnostics"][0]["code"]), (&json!("completed"), &json!("damaged_record")));
    for id in ["2", "3"] {
        assert_eq!(rpc.job("cancel", id)["kind"], "external");
    }
}

#[test]
fn a_state_directory_from_a_newer_release_is_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write(".local/state/rmproxy/format", "2\n");
    let refused = sandbox.run(&["status"]);
    assert!(refused.stderr.contains("from a newer release") && refused.stderr.contains("upgrade"), "{refused:?}");
    assert_eq!(sandbox.sh("ls .local/state/rmproxy"), "format");
}

#[test]
fn old_records_are_pruned_and_no_others() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    rpc.submit_sh("running", UNTIL_GO);
    rpc.submit_sh("old", "true");
    rpc.job("wait", "old");
    sandbox.run(&["stop"]).ok();
    sandbox.sh("cd .local/state/rmproxy; rm inbox/*,old,*; mv history/* history/2020-01-01.x.tsv; touch -d '91 days ago' history/*");
    let mut rpc = sandbox.connect();
    rpc.submit_sh("new", "true");
    rpc.job("wait", "new");
    until("the old list is pruned", || !fs::exists(sandbox.state("history/2020-01-01.x.tsv")).unwrap());
    assert_eq!(sandbox.sh("ls .local/state/rmproxy/jobs"), "new\nrunning");
}

#[test]
fn another_hosts_local_job_is_neither_judged_nor_signalled() {
    let sandbox = Sandbox::new();
    sandbox.profile("local", "default: true\npoll: {grace: 1ms}\n");
    let mut rpc = sandbox.connect();
    for key in ["far", "near"] {
        rpc.submit(key, json!({"command": ["true"], "hold": true}));
    }
    sandbox.run(&["stop"]).ok();
    sandbox.sh(r#"sed -i 's/"host":"[^"]*"/"host":"login2"/' .local/state/rmproxy/jobs/far/intent.json"#);
    // This daemon reaches no queue that knows either job.
    let mut elsewhere = sandbox.connect_elsewhere();
    assert_eq!(elsewhere.outcome("near"), "lost null null");
    assert_eq!(elsewhere.job("status", "far")["state"], "held");
    let error = elsewhere.refusal("job.cancel", json!({"job": "far"}), "invalid_state");
    assert!(error["message"].as_str().unwrap().contains("login2"));

    sandbox.sh(r#"sed -i "s/login2/$(uname -n)/" .local/state/rmproxy/jobs/far/intent.json"#);
    let mut rpc = sandbox.connect();
    assert_eq!(rpc.call("job.status", json!({"job": "near", "refresh": true}))["state"], "held");
}
