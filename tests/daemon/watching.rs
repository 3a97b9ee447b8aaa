use crate::{UNTIL_GO, support::Sandbox};
use serde_json::{Value, json};

fn keys(list: &Value) -> Vec<&str> {
    list["jobs"].as_array().unwrap().iter().map(|job| job["key"].as_str().unwrap()).collect()
}

#[test]
fn events_are_a_snapshot_and_then_whole_jobs_also_of_another_daemon() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    rpc.submit("before", json!({"command": ["true"], "hold": true}));
    let subscription = rpc.call("events.subscribe", json!({}));
    assert_eq!(keys(&rpc.item(&subscription)), ["before"]);
    sandbox.connect().submit_sh("k", UNTIL_GO);
    let mut until_state = |state: &str| {
        std::iter::repeat_with(|| rpc.item(&subscription)["job"].take())
            .find(|job| job["key"] == "k" && job["state"] == state)
            .unwrap()
    };
    assert!(until_state("running")["started_at"].as_str().unwrap().ends_with('Z'));
    sandbox.write("go", "");
    assert_eq!(until_state("completed")["final"], true);
    sandbox.connect_elsewhere().submit_sh("far", "true");
    while rpc.item(&subscription)["job"]["key"] != "far" {}
}

#[test]
fn lists_are_filtered_and_paged_across_memory_and_the_archive() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    for (key, command, hold) in
        [("a", "true", false), ("b", "true", true), ("c", "false", false), ("d", "true", false), ("e", "true", true)]
    {
        rpc.submit(key, json!({"command": [command], "hold": hold}));
    }
    let id = ["a", "c", "d"].map(|key| rpc.job("wait", key))[1]["id"].take();
    sandbox.run(&["stop"]).ok();
    sandbox.sh("rm -f .local/state/rmproxy/inbox/*");

    let mut rpc = sandbox.connect();
    let (mut pages, mut cursor) = (Vec::new(), Value::Null);
    while pages.is_empty() || !cursor.is_null() {
        let page = rpc.call("job.list", json!({"limit": 2, "cursor": cursor}));
        pages.push(keys(&page).join(""));
        cursor = page["next_cursor"].clone();
    }
    assert_eq!(pages, ["ed", "cb", "a"]);
    assert_eq!(keys(&rpc.call("job.list", json!({"final": false}))), ["e", "b"]);
    assert_eq!(
        keys(&rpc.call("job.list", json!({"states": ["completed", "held"], "name": "tru"}))),
        ["e", "d", "b", "a"]
    );
    assert_eq!(rpc.job("status", id.as_str().unwrap())["key"], "c");
}
