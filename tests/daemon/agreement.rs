//! `script.lint`, `job.preview` and `job.submit` judge a job alike.

use crate::support::{Rpc, Sandbox};
use serde_json::{Value, json};

/// A scheduler that takes every job and runs none. Its one queue allows an hour and has two nodes.
const PROFILE: &str = r#"
scheduler: custom
defaults: {time: 2h}
custom:
  submit:
    command: [sh, -c, 'cat >/dev/null; echo $$', sh, "{name}", "{options}"]
    pattern: '^(?<id>\d+)$'
    options: {time: ["{time_seconds}"], queue: ["{queue}"], nodes: ["{nodes}"]}
  status: {command: ["true"], empty: '^$', pattern: '^(?<id>\d+) (?<state>\w+) (?<name>.*)$'}
  queues: {command: [echo, short 3600 2], pattern: '^(?<default>(?<name>\w+)) (?<max_time>\d+) (?<nodes>\d+)$'}
  states: {R: running}
  control: {cancel: {command: ["true", "{id}"]}}
  job: {id_variables: [GRID_ID]}
"#;

fn connect(sandbox: &Sandbox) -> Rpc {
    sandbox.profile("local", "scheduler: local\n");
    sandbox.profile("grid", &format!("default: true{PROFILE}"));
    sandbox.connect()
}

/// Each diagnostic's severity, message and hint. Of a refusal, those that it carries, or else itself.
fn verdict(rpc: &mut Rpc, method: &str, params: Value) -> Vec<Value> {
    let id = rpc.send(method, params);
    let reply = rpc.reply(id);
    let (error, data) = (&reply["error"], &reply["error"]["data"]);
    let listed = reply["result"]["diagnostics"].as_array().or(data["diagnostics"].as_array());
    let words = |it: &Value| json!([it["severity"], it["message"], it["hint"]]);
    match listed {
        Some(listed) => listed.iter().map(words).collect(),
        None if error.is_null() => Vec::new(),
        None => vec![json!(["error", error["message"], data["hint"]])],
    }
}

/// Returns how many diagnostics the three agree on.
fn agreed(rpc: &mut Rpc, document: Value, spec: Value) -> usize {
    let mut linted = verdict(rpc, "script.lint", document);
    let mut submitted = verdict(rpc, "job.submit", json!({"spec": spec}));
    let mut previewed = verdict(rpc, "job.preview", json!({"spec": spec}));
    // Only a preview explains its choices.
    if previewed.last().is_some_and(|last| last[0] == "note") && spec["clusters"].is_object() {
        previewed.pop();
    }
    // Only the linter has a spec's text, and so lists them in the order of its lines.
    for list in [&mut linted, &mut previewed, &mut submitted] {
        list.sort_by_key(Value::to_string);
    }
    assert_eq!(previewed, linted, "the preview of {spec}");
    assert_eq!(submitted, linted, "the submit of {spec}");
    linted.len()
}

#[test]
fn a_spec_gets_the_same_diagnostics_from_all_three() {
    let sandbox = Sandbox::new();
    let mut rpc = connect(&sandbox);
    let specs = [
        (0, json!({"command": ["true"], "time": "10m"})),
        // The default's two hours are too long for the queue.
        (1, json!({"command": ["true"]})),
        (1, json!({"command": ["true"], "time": "10m", "queue": "shrot"})),
        (0, json!({"command": ["true"], "queue": "long", "clusters": {"grid": {"queue": "short", "time": "1m"}}})),
        (2, json!({"command": ["true"], "launcher": "none", "clusters": {"custom": {"nodes": 3}}})),
        (1, json!({"command": ["true"], "time": "10m", "clusters": {"gird": {"nodes": 3}}})),
        (1, json!({"command": ["true"], "time": "10m", "memory": "1G", "memory_per_cpu": "1G"})),
        (1, json!({"command": ["true"], "time": "10m", "script": "job.sh"})),
        (1, json!({"command": ["-x"], "time": "10m"})),
        (1, json!({"command": ["true"], "time": "10m", "parameters_text": "a\n1\n", "array": "5"})),
        (1, json!({"command": ["true"], "time": "10m", "parameters_text": "a\n1\n", "env": {"a": "b"}})),
        (1, json!({"script_text": "#!/bin/sh\r\ntrue\r\n"})),
    ];
    for (count, spec) in specs {
        let document = json!({"kind": "spec", "text": spec.to_string()});
        assert_eq!(agreed(&mut rpc, document, spec.clone()), count, "{spec}");
    }
}

#[test]
fn a_script_gets_the_same_diagnostics_from_all_three() {
    let sandbox = Sandbox::new();
    let mut rpc = connect(&sandbox);
    let scripts = [
        (0, "#!/bin/sh\ntrue\n"),
        (1, "#!/bin/sh\r\ntrue\r\n"),
        (1, "#!/bin/sh\ntrue\n#SBATCH --nodes=1\n"),
        (2, "#!/bin/sh\n#SBATCH --tmie=1:00:00\n  #SBATCH --nodes=1\ntrue\n"),
    ];
    for (count, text) in scripts {
        let path = sandbox.write("job.sh", text);
        for spec in [json!({"script": path}), json!({"script_text": text})] {
            assert_eq!(agreed(&mut rpc, json!({"path": path}), spec), count, "{text}");
        }
    }
}

#[test]
fn an_obstacle_in_a_preview_names_its_field() {
    let sandbox = Sandbox::new();
    let preview = sandbox.connect().call("job.preview", json!({"spec": {"command": ["true"], "cwd": "missing"}}));
    let obstacle = &preview["diagnostics"][0];
    assert_eq!([&obstacle["code"], &obstacle["field"]], ["not_yet_submittable", "cwd"]);
}
