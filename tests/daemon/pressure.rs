//! Clients that flood or stop reading. These check that the daemon stops taking; what that does for
//! memory and speed is measured by the benchmark.

use crate::support::{Sandbox, until};
use serde_json::json;
use std::{
    io::{ErrorKind, Write},
    os::unix::net::UnixStream,
    time::Duration,
};

#[test]
fn a_flood_that_reads_nothing_is_no_longer_read_and_others_are_served() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    let socket = rpc.call("daemon.info", json!({}))["socket"].take();
    for method in ["daemon.info", "rpc.discover", "job.list"] {
        let mut flood = UnixStream::connect(socket.as_str().unwrap()).unwrap();
        flood.set_write_timeout(Some(Duration::from_millis(500))).unwrap();
        let lines = format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "method": method})).repeat(1_000);
        let stopped = (0..100).find_map(|_| flood.write_all(lines.as_bytes()).err());
        assert_eq!(stopped.map(|error| error.kind()), Some(ErrorKind::WouldBlock), "{method}");
        rpc.submit_sh(&method.replace('.', "-"), "echo served");
        assert_eq!(rpc.output(&method.replace('.', "-"), "stdout"), "served\n");
    }
}

#[test]
fn a_log_is_read_no_faster_than_its_client_reads() {
    let sandbox = Sandbox::new();
    let (mut rpc, mut stalled) = (sandbox.connect(), sandbox.connect());
    rpc.submit_sh("k", "yes | head -c 20000000");
    rpc.job("wait", "k");
    let pid = rpc.daemon_pid();
    let bytes_read = || {
        let io = std::fs::read_to_string(format!("/proc/{pid}/io")).unwrap();
        io.lines().next().unwrap().strip_prefix("rchar: ").unwrap().parse::<u64>().unwrap()
    };
    let before = bytes_read();
    let subscription = stalled.call("output.subscribe", json!({"job": "k", "stream": "stdout"}));
    until("some of the log is read", || bytes_read() > before + 400_000);
    rpc.submit_sh("other", "true");
    assert_eq!(rpc.outcome("other"), "completed 0 null");
    assert!(bytes_read() < before + 4_000_000);
    let mut end = 0;
    while let Some(next) = stalled.item(&subscription)["next_offset"].as_u64() {
        end = next;
    }
    assert_eq!(end, 20_000_000);
}

#[test]
fn a_subscriber_that_falls_behind_gets_a_new_snapshot() {
    let sandbox = Sandbox::new();
    let (mut rpc, mut stalled) = (sandbox.connect(), sandbox.connect());
    // A long name fills the buffers on the way to the subscriber sooner.
    rpc.submit("k", json!({"command": ["true"], "hold": true, "name": "n".repeat(200), "after": []}));
    rpc.submit("blocker", json!({"command": ["sleep", "600"], "exclusive": true}));
    let subscription = stalled.call("events.subscribe", json!({}));
    for verb in ["release", "hold"].repeat(900) {
        rpc.job(verb, "k");
    }
    assert_eq!(stalled.item(&subscription)["type"], "snapshot");
    while stalled.item(&subscription)["type"] != "snapshot" {}
}

#[test]
fn subscriptions_are_limited_and_waits_shut_out_no_cancel() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    rpc.submit("k", json!({"command": ["true"], "hold": true}));
    for _ in 0..256 {
        rpc.call("output.subscribe", json!({"job": "k"}));
    }
    rpc.refusal("output.subscribe", json!({"job": "k"}), "limit_exceeded");
    let last_wait = (0..1_000).map(|_| rpc.send("job.wait", json!({"job": "k"}))).max().unwrap();
    rpc.job("cancel", "k");
    assert_eq!(rpc.reply(last_wait)["result"]["state"], "cancelled");
}

#[test]
fn waits_for_elements_and_for_their_array_are_answered_each_in_its_time() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    rpc.submit("k", json!({"command": ["true"], "hold": true, "array": "1-300"}));
    let whole = rpc.send("job.wait", json!({"job": "k"}));
    let elements: Vec<_> = (1..=300).map(|index| rpc.send("job.wait", json!({"job": format!("k[{index}]")}))).collect();
    let wait = |id| json!({"jsonrpc": "2.0", "id": id, "method": "job.wait", "params": {"job": "k[7]"}});
    rpc.send_line(json!([wait("a"), wait("b")]).to_string());
    rpc.job("release", "k[7]");
    assert_eq!(rpc.reply(elements[6])["result"]["state"], "completed");
    assert_eq!(rpc.receive(|message| message.is_array()).unwrap()[1]["result"]["state"], "completed");
    let next = rpc.send("daemon.info", json!({}));
    assert_eq!(rpc.next()["id"], next);
    rpc.job("cancel", "k");
    assert_eq!(rpc.reply(whole)["result"]["array"]["counts"], json!({"completed": 1, "cancelled": 299}));
    for (index, id) in (1..).zip(elements).filter(|(index, _)| *index != 7) {
        assert_eq!(rpc.reply(id)["result"]["index"], index);
    }
}

#[test]
fn a_long_log_of_reports_is_read_to_its_end_past_any_rubbish() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    rpc.submit("k", json!({"command": ["true"], "hold": true, "array": "1-4000"}));
    rpc.job("cancel", "k[1]");
    rpc.job("wait", "k[1]");
    sandbox.sh("head -c 300000 /dev/zero >>$(ls .local/state/rmproxy/inbox/*.log)");
    rpc.job("cancel", "k");
    assert_eq!(rpc.job("wait", "k")["array"]["counts"], json!({"cancelled": 4000}));
    // Only a report says when an element ended.
    assert!(rpc.job("status", "k[4000]")["ended_at"].is_string());
}
