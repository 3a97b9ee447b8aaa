//! What release 0.1.0 stored, which every later release must read. `record-format-1` had it write the fixtures.

use crate::support::{Ran, Sandbox};
use rmproxy_protocol::hashing;
use serde_json::{Value, json};
use std::fs;

fn with_stored_state() -> Sandbox {
    let sandbox = Sandbox::new();
    let tests = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/daemon");
    sandbox.sh(&format!("mkdir -p .local/state; cp -R '{tests}/state-format-1' .local/state/rmproxy"));
    sandbox.sh(&format!("cp -R '{tests}/project-format-1/.' ."));
    sandbox
}

fn summary(job: &Value) -> String {
    ["key", "cluster", "id", "state", "exit_code"].map(|field| job[field].to_string().replace('"', "")).join(" ")
}

#[test]
fn the_history_and_the_journals_give_the_same_jobs() {
    let expected = [
        "unseen local 4 failed 7",
        "unclear tambo null lost null",
        "parts tambo 4 failed null",
        "companion tambo 3 completed 0",
        "parent tambo 2 completed 0",
        "text tambo 1 completed 0",
        "heat local 3 completed 0",
        "sweep local 2 cancelled null",
        "plain local 1 failed 3",
    ];
    let sandbox = with_stored_state();
    // A job that has a report is loaded from its journal, and would not be listed from the history.
    sandbox.sh("find .local/state/rmproxy/inbox -type f ! -name '*,unseen,*' -delete");
    let mut rpc = sandbox.connect();
    let listed = rpc.call("job.list", json!({}));
    assert_eq!(listed["jobs"].as_array().unwrap().iter().map(summary).collect::<Vec<_>>(), expected);
    assert_eq!(listed["diagnostics"], json!([]));
    for line in expected {
        let job = rpc.job("status", line.split(' ').next().unwrap());
        assert_eq!(summary(&job), line);
        assert!(!job["diagnostics"].to_string().contains("damaged"), "{job:#}");
    }
}

#[test]
fn each_kind_of_fact_still_has_its_effect() {
    let sandbox = with_stored_state();
    sandbox.sh("rm .local/state/rmproxy/inbox/*");
    let mut rpc = sandbox.connect();
    let mut shows = |job: &str, field: &str, expected: Value| {
        let shown = rpc.job("status", job);
        assert_eq!(shown.pointer(field), Some(&expected), "{field} of {shown:#}");
    };
    // accepted, started, exited
    shows("plain", "/stdout", json!("/home/user/sh-1.out"));
    shows("plain", "/started_at", json!("2026-12-29T04:41:45.799504541Z"));
    shows("plain", "/ended_at", json!("2026-12-29T04:41:45.83950454Z"));
    // cancel_requested, cancel_sent
    shows("sweep", "/array/counts", json!({"cancelled": 1, "completed": 2}));
    shows("sweep[2]", "/cancel_requested", json!(true));
    // seen, located
    shows("text", "/native_state", json!("COMPLETED"));
    shows("text", "/stdout", json!("/home/user/on-n1.out"));
    // grew
    shows("parent", "/allocations", json!(["companion"]));
    shows("companion", "/parent", json!("parent"));
    // part_accepted, noted
    shows("parts", "/array/counts", json!({"completed": 4, "failed": 2}));
    shows("parts", "/diagnostics/0/code", json!("array_in_parts"));
    shows("parts", "/diagnostics/1/code", json!("elements_not_submitted"));
    // unclear, gone
    let why = "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation";
    shows("unclear", "/reason", json!(format!("the job never showed up in the scheduler: {why}")));
    assert_eq!(rpc.call("job.status", json!({"cluster": "tambo", "job": "6"}))["key"], "parts");
}

#[test]
fn the_reports_give_the_outcomes_without_the_journals() {
    let sandbox = with_stored_state();
    sandbox.sh("cd .local/state/rmproxy; rm jobs/plain/*.jsonl jobs/parts/*.jsonl");
    let mut rpc = sandbox.connect();
    assert_eq!(summary(&rpc.reaches("plain", "failed")), "plain local 1 failed 3");
    assert_eq!(rpc.reaches("parts[4]", "completed")["exit_code"], 0);
}

#[test]
fn stored_specs_still_hold_their_keys() {
    let sandbox = with_stored_state();
    let mut rpc = sandbox.connect();
    assert_eq!(rpc.submit_sh("plain", "exit 3")["id"], "1");
    let text = fs::read_to_string(sandbox.state("jobs/text/script/hello.sbatch")).unwrap();
    assert_eq!(rpc.submit("text", json!({"script_name": "hello.sbatch", "script_text": text}))["kind"], "script");
    rpc.refusal("job.submit", json!({"key": "text", "spec": {"script_text": "#!/bin/sh\n"}}), "key_conflict");
    assert_eq!(rpc.submit_sh("next", "true")["id"], "5");
}

/// The sandbox's `laptop/heat` and `heat`, with the record that they have in `/home/user`.
fn with_stored_project() -> Sandbox {
    let sandbox = with_stored_state();
    let record = |home: &str| {
        let name = hashing::of_bytes(
            format!("{}/heat\0{home}/heat", sandbox.read("laptop/heat/.rmproxy/id").trim()).as_bytes(),
        );
        sandbox.state(&format!("projects/{}.jsonl", &name[..32]))
    };
    fs::rename(record("/home/user"), record(sandbox.home.to_str().unwrap())).unwrap();
    sandbox
}

fn sync(sandbox: &Sandbox) -> Value {
    let synced = Ran::of(sandbox.proxyctl(&["--json", "sync"]).current_dir(sandbox.path("laptop/heat"))).ok();
    serde_json::from_str(&synced).unwrap()
}

#[test]
fn a_project_remembers_where_each_file_came_from() {
    let sandbox = with_stored_project();
    // Only what a sync is known to have sent is deleted there. The record has forgotten `gone.txt`.
    sandbox.sh("rm laptop/heat/*.txt; echo >heat/gone.txt");
    assert_eq!(sync(&sandbox)["deleted"], 1);
    assert_eq!(sandbox.sh("ls heat"), "fetched.txt\nfound.txt\ngone.txt");
}

#[test]
fn a_project_remembers_what_both_sides_had() {
    let sandbox = with_stored_project();
    assert_eq!(sync(&sandbox)["sent"], 0);
    // Without the record, each would be a conflict.
    let sandbox = with_stored_project();
    sandbox.sh("cd laptop/heat; for file in *.txt; do echo edited >$file; done");
    assert_eq!(sync(&sandbox)["sent"], 3);
    assert_eq!(sandbox.sh("cat heat/*"), "edited\nedited\nedited");
}
