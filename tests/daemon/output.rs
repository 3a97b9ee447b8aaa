use crate::{
    UNTIL_GO,
    support::{Rpc, Sandbox},
};
use rmproxy_protocol::messages::Chunk;
use serde_json::{Value, json};

/// The bytes until the end, checked to follow each other without a gap.
fn bytes_from(rpc: &mut Rpc, params: Value) -> Vec<u8> {
    let (mut offset, subscription, mut bytes) =
        (params["offset"].as_u64(), rpc.call("output.subscribe", params), Vec::new());
    while let Ok(chunk) = serde_json::from_value::<Chunk>(rpc.item(&subscription)) {
        assert!(offset.replace(chunk.next_offset).is_none_or(|expected| expected == chunk.offset));
        bytes.extend(&*chunk.bytes().unwrap());
    }
    bytes
}

#[test]
fn any_bytes_resume_from_any_offset_with_another_daemon() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(1);
    let data: Vec<u8> = "é€\n".repeat(60_000).bytes().chain((0..200_000).map(|_| random.u8(..))).collect();
    sandbox.write("data", &data);
    sandbox.connect().submit("k", json!({"command": ["cat", "data"]}));
    for offset in [0, 1, 3, 131_072, 400_000, data.len()] {
        sandbox.connect().job("wait", "k");
        sandbox.kill_daemon();
        assert!(
            bytes_from(&mut sandbox.connect(), json!({"job": "k", "offset": offset})) == data[offset..],
            "from {offset}"
        );
    }
}

#[test]
fn output_arrives_live_by_stream_and_a_truncation_starts_a_generation() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    let code = format!(
        r"printf 'one \342\202'; echo oops >&2; {UNTIL_GO}; printf '\254\n'; until [ -e cut ]; do sleep 0.02; done; : >log; echo two"
    );
    sandbox.write("log", "left from an earlier run\n");
    rpc.submit("k", json!({"command": ["sh", "-c", code], "stdout": "log", "hold": true}));
    let subscription = rpc.call("output.subscribe", json!({"job": "k"}));
    rpc.job("release", "k");
    let mut next = || {
        let item = rpc.item(&subscription);
        format!(
            "{} {} {} {}",
            item["stream"].as_str().unwrap_or("end"),
            item["generation"],
            item["offset"],
            item["text"]
        )
    };
    let mut first = [next(), next()];
    first.sort();
    assert_eq!(first, [r#"stderr 0 0 "oops\n""#, r#"stdout 0 0 "one ""#]);
    sandbox.write("go", "");
    assert_eq!(next(), r#"stdout 0 4 "€\n""#);
    sandbox.write("cut", "");
    assert_eq!([next(), next()], [r#"stdout 1 0 "two\n""#, "end null null null"]);
}

#[test]
fn tail_follow_and_unsubscribe() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    rpc.submit_sh("k", &format!("printf '1\\n2\\n3\\n'; {UNTIL_GO}; echo 4"));
    let subscription = rpc.call("output.subscribe", json!({"job": "k"}));
    assert_eq!(rpc.item(&subscription)["text"], "1\n2\n3\n");
    assert_eq!(bytes_from(&mut rpc, json!({"job": "k", "tail": 2, "follow": false})), b"2\n3\n");
    assert_eq!([1, 2].map(|_| rpc.call("output.unsubscribe", json!({"subscription": subscription}))), [true, false]);
    sandbox.write("go", "");
    assert_eq!(rpc.output("k", "stdout"), "1\n2\n3\n4\n");
    rpc.input = None;
    assert_eq!(rpc.receive(|message| message["params"]["subscription"] == subscription), None);
}

#[test]
fn a_missing_file_is_said_to_be_missing() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    rpc.submit("k", json!({"command": ["rm", "new/folder/log"], "stdout": "new/folder/log"}));
    assert_eq!(rpc.outcome("k"), "completed 0 null");
    let subscription = rpc.call("output.subscribe", json!({"job": "k"}));
    let end = rpc.item(&subscription);
    assert!(end["error"]["message"].as_str().unwrap().ends_with("new/folder/log does not exist"), "{end}");
}
