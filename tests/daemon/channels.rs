//! Channels, as a client that knows only the wire format uses them.

use crate::support::{Rpc, Sandbox, is_alive, pid_in, until};
use rmproxy_protocol::channel::{from_base64, to_base64};
use serde_json::{Value, json};

fn open(rpc: &mut Rpc, channel: &str, code: &str) -> Value {
    rpc.call("channel.subscribe", json!({"channel": channel, "open": {"program": {"command": ["sh", "-c", code]}}}))
}

/// The output from here to the end, and the last item.
fn rest(rpc: &mut Rpc, channel: &str, subscription: &Value) -> (String, Value) {
    let mut output = Vec::new();
    loop {
        let item = rpc.item(subscription);
        if item["type"] == "end" {
            return (String::from_utf8(output).unwrap(), item);
        } else if item["type"] == "data" {
            output.extend(from_base64(item["base64"].as_str().unwrap()).unwrap());
            rpc.call("channel.ack", json!({"channel": channel, "offset": item["next_offset"]}));
        }
    }
}

#[test]
fn another_connection_goes_on_with_nothing_lost_or_doubled() {
    let user = Sandbox::new();
    let mut first = user.connect();
    open(&mut first, "c", "cat; exit 3");
    first.call("channel.write", json!({"channel": "c", "offset": 0, "base64": to_base64(b"one ")}));
    drop(first);
    let mut second = user.connect();
    let subscription = second.call("channel.subscribe", json!({"channel": "c"}));
    second.refusal("channel.write", json!({"channel": "c", "offset": 9, "base64": ""}), "invalid_params");
    second.call("channel.write", json!({"channel": "c", "offset": 0, "base64": to_base64(b"one two"), "eof": true}));
    let (output, end) = rest(&mut second, "c", &subscription);
    assert_eq!((output.as_str(), &end["exit_code"]), ("one two", &json!(3)));
    second.call("channel.close", json!({"channel": "c"}));
    second.refusal("channel.subscribe", json!({"channel": "c"}), "not_found");
}

#[test]
fn a_reader_that_stalls_stops_its_program_and_no_other() {
    let user = Sandbox::new();
    let mut rpc = user.connect();
    let flood = open(&mut rpc, "flood", "echo $$ >pid; exec yes");
    while rpc.item(&flood)["next_offset"] != 32 << 10 {}
    let other = open(&mut rpc, "other", "echo passes");
    assert_eq!(rest(&mut rpc, "other", &other).0, "passes\n");
    let pid = pid_in(&user, "pid");
    let counts = std::fs::read_to_string(format!("/proc/{pid}/io")).unwrap();
    let written: u64 = counts.lines().find_map(|line| line.strip_prefix("wchar: ")).unwrap().parse().unwrap();
    assert!(written < 256 << 10, "{written}");

    let piece = json!({"channel": "flood", "base64": to_base64(&[0; 400 << 10])});
    rpc.call("channel.write", piece.clone());
    rpc.refusal("channel.write", piece, "limit_exceeded");
    rpc.call("channel.close", json!({"channel": "flood"}));
    until("the program has ended", || !is_alive(pid));
}

#[test]
fn a_channel_that_nobody_comes_back_to_is_closed() {
    let user = Sandbox::new();
    let program = json!({"command": ["sh", "-c", "echo $$ >pid; exec sleep 600"]});
    let mut rpc = user.connect();
    rpc.call("channel.subscribe", json!({"channel": "c", "open": {"program": program, "linger_seconds": 1}}));
    rpc.refusal("channel.subscribe", json!({"channel": "c", "open": {"program": program}}), "key_conflict");
    rpc.refusal("channel.subscribe", json!({"channel": "d", "open": {}}), "invalid_params");
    let pid = pid_in(&user, "pid");
    drop(rpc);
    until("the program has ended", || !is_alive(pid));
}
