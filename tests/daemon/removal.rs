//! The daemon's folders are removed while it runs.

use crate::{
    UNTIL_GO,
    support::{Sandbox, until},
};
use serde_json::json;
use std::{fs, os::unix::fs::PermissionsExt};

/// In one step, so that no process can add to the folder half-way.
fn remove(sandbox: &Sandbox, folder: &str) {
    sandbox.sh(&format!("mv {folder} removed; rm -rf removed"));
}

#[test]
fn a_removed_state_directory_is_made_again_with_its_unfinished_jobs() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    let running = json!({"command": ["sh", "-c", format!("echo ran >>runs; {UNTIL_GO}; exit 3")]});
    rpc.submit("running", running.clone());
    rpc.submit("array", json!({"command": ["sh", "-c", "exit $RMPROXY_ARRAY_INDEX"], "array": "0-2", "hold": true}));
    for element in ["array[0]", "array[1]"] {
        rpc.job("release", element);
        rpc.job("wait", element);
    }
    rpc.reaches("running", "running");
    remove(&sandbox, ".local/state/rmproxy");

    assert_eq!(rpc.submit_sh("new", "true")["id"], "3");
    assert_eq!(rpc.outcome("new"), "completed 0 null");
    assert_eq!(fs::metadata(sandbox.state("")).unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(fs::read_to_string(sandbox.state("format")).unwrap(), "1\n");
    assert_eq!(rpc.call("job.list", json!({}))["diagnostics"], json!([]));

    // The next daemon has only the restored records.
    sandbox.kill_daemon();
    let mut rpc = sandbox.connect();
    let repeated = rpc.submit("running", running);
    assert_eq!((&repeated["id"], &repeated["state"]), (&json!("1"), &json!("running")));
    assert_eq!(repeated["diagnostics"][0]["code"], "restored_record");
    rpc.refusal("job.resubmit", json!({"job": "running"}), "unsupported");
    sandbox.write("go", "");
    rpc.job("release", "array");
    let outcomes = ["running", "array[0]", "array[1]", "array[2]"].map(|job| rpc.outcome(job));
    assert_eq!(outcomes, ["failed 3 null", "completed 0 null", "failed 1 null", "failed 2 null"]);
    assert_eq!(sandbox.read("runs"), "ran\n");
}

#[test]
fn local_ids_go_on_from_those_in_memory() {
    let sandbox = Sandbox::new();
    sandbox.write(".local/state/rmproxy/local-id", "41\n");
    let mut rpc = sandbox.connect();
    rpc.submit_sh("old", "true");
    rpc.job("wait", "old");
    // Its queue is another process, which knows no id.
    let mut elsewhere = sandbox.connect_elsewhere();
    assert_eq!(elsewhere.job("status", "old")["id"], "42");
    remove(&sandbox, ".local/state/rmproxy");
    assert_eq!(elsewhere.submit_sh("new", "true")["id"], "43");
    elsewhere.job("wait", "new");
}

#[test]
fn a_job_that_ends_right_after_the_removal_is_filed_with_its_outcome() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    rpc.submit_sh("k", &format!("{UNTIL_GO}; rm -rf .local/state/rmproxy; exit 4"));
    rpc.reaches("k", "running");
    sandbox.write("go", "");
    assert_eq!(rpc.outcome("k"), "failed 4 null");
    until("it is filed", || !sandbox.sh("cat .local/state/rmproxy/history/* 2>/dev/null || true").is_empty());
    sandbox.kill_daemon();
    assert_eq!(sandbox.connect().outcome("k"), "failed 4 null");
}

#[test]
fn news_of_a_filed_job_whose_record_is_gone_is_saved() {
    let sandbox = Sandbox::new();
    sandbox.profile("local", "default: true\npoll: {grace: 1ms}\n");
    sandbox.connect().submit("k", json!({"command": ["true"], "hold": true}));
    sandbox.run(&["stop"]).ok();
    // This daemon reaches no queue that knows the job.
    let mut rpc = sandbox.connect_elsewhere();
    assert_eq!(rpc.outcome("k"), "lost null null");
    until("it is filed", || !sandbox.state("active/k").exists());
    remove(&sandbox, ".local/state/rmproxy");
    rpc.job("cancel", "k");
    until("it is filed again", || !sandbox.sh("cat .local/state/rmproxy/history/* 2>/dev/null || true").is_empty());
    assert_eq!(rpc.call("job.list", json!({}))["diagnostics"], json!([]));
    sandbox.connect().job("cancel", "k");
}

#[test]
fn a_removed_runtime_folder_leaves_one_queue_and_true_states() {
    let sandbox = Sandbox::new();
    sandbox.profile("local", "default: true\npoll: {grace: 1ms}\n");
    let mut rpc = sandbox.connect();
    let first = format!("{UNTIL_GO}; echo first >>order");
    rpc.submit("first", json!({"command": ["sh", "-c", first], "exclusive": true}));
    rpc.submit("waiting", json!({"command": ["sh", "-c", "echo waiting >>order"], "exclusive": true}));
    rpc.reaches("first", "running");
    drop(rpc);
    remove(&sandbox, "run");

    let mut rpc = sandbox.connect();
    let wait = rpc.send("job.wait", json!({"job": "waiting"}));
    rpc.submit_sh("later", "echo later >>order");
    let states = ["first", "waiting", "later"].map(|job| rpc.call("job.status", json!({"job": job, "refresh": true})));
    assert_eq!(states.map(|mut job| job["state"].take()), ["running", "queued", "queued"]);
    sandbox.write("go", "");
    assert_eq!(rpc.reply(wait)["result"]["state"], "completed");
    rpc.job("wait", "later");
    assert_eq!(sandbox.read("order"), "first\nwaiting\nlater\n");
}
