//! A state directory that is over quota as on NFS, where a write seems to succeed and only `close` fails.

use crate::support::{Sandbox, until};
use serde_json::json;
use std::fs;

/// Its daemon is over quota for the paths that hold the text of the file `quota`.
fn with_quota() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.write("over_quota.c", include_str!("../programs/over_quota.c"));
    sandbox.sh("cc -shared -fPIC -o over_quota.so over_quota.c");
    for (variable, file) in [("LD_PRELOAD", "over_quota.so"), ("OVER_QUOTA", "quota")] {
        sandbox.env.insert(variable.into(), sandbox.path(file).display().to_string());
    }
    sandbox
}

#[test]
fn a_submit_whose_intent_is_not_stored_runs_nothing_and_frees_its_key() {
    let sandbox = with_quota();
    let mut rpc = sandbox.connect();
    sandbox.write("quota", "/rmproxy/jobs/");
    let request = json!({"key": "k", "spec": {"command": ["sh", "-c", "echo first >>runs"]}});
    let error = rpc.refusal("job.submit", request, "storage");
    assert!(error["message"].as_str().unwrap().contains("quota"), "{error}");
    assert_eq!(sandbox.sh("cd .local/state/rmproxy; find jobs active -mindepth 1"), "");

    fs::remove_file(sandbox.path("quota")).unwrap();
    rpc.submit_sh("k", "echo second >>runs");
    assert_eq!((rpc.outcome("k"), sandbox.read("runs")), ("completed 0 null".into(), "second\n".into()));
}

#[test]
fn facts_that_are_not_stored_are_written_when_there_is_room() {
    let sandbox = with_quota();
    let mut rpc = sandbox.connect();
    sandbox.write("quota", ".jsonl");
    assert_eq!(rpc.submit("k", json!({"command": ["true"], "hold": true}))["state"], "held");
    let journal = || sandbox.sh("cat .local/state/rmproxy/jobs/k/*.jsonl");
    assert_eq!(journal(), "");
    assert!(rpc.call("job.list", json!({}))["diagnostics"].to_string().contains("quota"));

    fs::remove_file(sandbox.path("quota")).unwrap();
    until("the journal is written", || journal().contains("accepted"));
}
