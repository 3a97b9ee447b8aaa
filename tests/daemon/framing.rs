use crate::support::{Ran, Sandbox};
use serde_json::{Value, json};

#[test]
fn a_bad_line_gets_its_error_and_the_connection_lives_on() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    let deep = format!(
        r#"{{"jsonrpc":"2.0","id":5,"method":"job.list","params":{}{}}}"#,
        "[".repeat(100_000),
        "]".repeat(100_000)
    );
    let cases: [(Vec<u8>, i64, Value); 12] = [
        (b"{nope".into(), -32700, json!(null)),
        (b"{\"method\":\"\xff\"}".into(), -32700, json!(null)),
        (deep.into(), -32700, json!(5)),
        (vec![b'x'; (16 << 20) + 1], -32600, json!(null)),
        (b"[]".into(), -32600, json!(null)),
        (format!("[{}1]", "1,".repeat(1000)).into(), -32600, json!(null)),
        (b"7".into(), -32600, json!(null)),
        (br#"{"id":1,"method":"job.list"}"#.into(), -32600, json!(1)),
        (br#"{"jsonrpc":"2.0","id":{},"method":"job.list"}"#.into(), -32600, json!(null)),
        (br#"{"jsonrpc":"2.0","id":1,"method":"job.list","params":3}"#.into(), -32600, json!(1)),
        (br#"{"jsonrpc":"2.0","id":1,"method":"job.lsit"}"#.into(), -32601, json!(1)),
        (br#"{"jsonrpc":"2.0","id":1,"method":"job.list","params":{"limt":1}}"#.into(), -32602, json!(1)),
    ];
    for (line, code, id) in cases {
        rpc.send_line(line);
        let reply = rpc.next();
        assert_eq!((&reply["error"]["code"], &reply["id"]), (&json!(code), &id), "{reply}");
        assert!(reply["error"]["data"]["kind"].is_string());
    }
    assert_eq!(rpc.call("job.list", json!({}))["jobs"], json!([]));
}

#[test]
fn any_legal_id_comes_back_as_it_was_written() {
    let sandbox = Sandbox::new();
    for id in ["-7", "1.50", "null", r#""null é""#, "123456789012345678901234567890"] {
        let request = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"session.configure"}}"#);
        sandbox.write("request", format!("\u{feff}\r\n{request}\r\n"));
        let replies =
            Ran::of(sandbox.proxyctl(&["connect"]).stdin(std::fs::File::open(sandbox.path("request")).unwrap())).ok();
        let hello = rmproxy_protocol::messages::Hello::own().line();
        assert_eq!(replies, format!("\n{hello}\n{{\"jsonrpc\":\"2.0\",\"id\":{id},\"result\":{{}}}}\n"));
    }
}

#[test]
fn a_batch_answers_its_requests_and_not_its_notifications() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    let notification = json!({"jsonrpc": "2.0", "method": "no.such"});
    rpc.send_line(json!([notification, notification]).to_string());
    let subscribe = json!({"jsonrpc": "2.0", "id": "a", "method": "events.subscribe"});
    rpc.send_line(
        json!([subscribe, notification, 1, {"jsonrpc": "2.0", "id": 2, "method": "daemon.info", "params": []}])
            .to_string(),
    );
    let replies = rpc.next();
    let ids: Vec<_> = replies.as_array().unwrap().iter().map(|reply| reply["id"].clone()).collect();
    assert_eq!(ids, [json!("a"), json!(null), json!(2)]);
    assert!(replies[2]["result"]["pid"].is_u64());
    assert_eq!(rpc.item(&replies[0]["result"])["type"], "snapshot");
}

#[test]
fn what_was_asked_before_the_end_of_input_is_still_answered() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    rpc.send("job.submit", json!({"key": "k", "spec": {"command": ["echo", "hi"]}}));
    let (wait, output) = (rpc.send("job.wait", json!({"job": "k"})), rpc.send("output.subscribe", json!({"job": "k"})));
    rpc.send("events.subscribe", json!({}));
    rpc.input = None;
    assert_eq!(rpc.reply(wait)["result"]["state"], "completed");
    let subscription = rpc.reply(output)["result"].take();
    assert_eq!(rpc.item(&subscription)["text"], "hi\n");
    assert_eq!(rpc.item(&subscription)["type"], "end");
    assert_eq!(rpc.receive(|_| false), None);
}

#[test]
fn every_method_of_the_openrpc_document_exists() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    let document = rpc.call("rpc.discover", json!({}));
    assert!(document["methods"].as_array().unwrap().len() > 20);
    for method in document["methods"].as_array().unwrap() {
        rpc.refusal(method["name"].as_str().unwrap(), json!({"no_such_key": 1}), "invalid_params");
    }
}

#[test]
fn the_greeting_names_the_protocol_the_release_and_its_features() {
    let sandbox = Sandbox::new();
    let hello: serde_json::Value = serde_json::from_str(&sandbox.run(&["connect"]).ok()).unwrap();
    let params = &hello["params"];
    assert_eq!((&params["protocol"], &params["version"]), (&json!(1), &json!(env!("CARGO_PKG_VERSION"))));
    assert!(params["features"].as_array().unwrap().contains(&json!("overrule")), "{hello}");
}
