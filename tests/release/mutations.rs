//! The comparison itself, on a release's documents with one thing changed.

use crate::comparison::{breaks_in_file, breaks_in_protocol};
use serde_json::{Value, json};

const OPENRPC: &str = include_str!("0.1.0/openrpc.json");
const SPEC: &str = include_str!("0.1.0/spec.schema.json");
const PROFILE: &str = include_str!("0.1.0/profile.schema.json");
const PROJECT: &str = include_str!("0.1.0/project.schema.json");

/// Sets the value at `path`, or with null removes it. In a list, a step is a position, a `name`, or `+` for a new item.
fn change(document: &mut Value, path: &str, value: Value) {
    let (step, rest) = path.split_once('/').map_or((path, None), |(step, rest)| (step, Some(rest)));
    if let Value::Array(items) = document {
        if step == "+" {
            return items.push(value);
        }
        let at = step.parse().ok().or_else(|| items.iter().position(|item| item["name"] == step)).expect(step);
        return match rest {
            Some(rest) => change(&mut items[at], rest, value),
            None if value.is_null() => drop(items.remove(at)),
            None => items[at] = value,
        };
    }
    match rest {
        Some(rest) => change(document.get_mut(step).expect(step), rest, value),
        None if value.is_null() => drop(document.as_object_mut().unwrap().remove(step).expect(step)),
        None => document[step] = value,
    }
}

fn breaks(document: &str, path: &str, value: Value) -> Vec<String> {
    let old: Value = serde_json::from_str(document).unwrap();
    let mut new = old.clone();
    change(&mut new, &path.replace('#', "components/schemas/"), value);
    if document == OPENRPC { breaks_in_protocol(&old, &new) } else { breaks_in_file(&old, &new) }
}

#[track_caller]
fn finds(document: &str, path: &str, value: Value, expected: &str) {
    let found = breaks(document, path, value);
    assert!(found.iter().any(|it| it == expected), "{found:#?}");
}

#[track_caller]
fn allows(document: &str, path: &str, value: Value) {
    assert_eq!(breaks(document, path, value), [""; 0]);
}

const GONE: Value = Value::Null;

#[test]
fn a_request_that_is_no_longer_accepted_is_found() {
    let wait = |rest: &str| format!("methods/job.wait/params/{rest}");
    finds(OPENRPC, "methods/job.hold", GONE, "job.hold: is gone");
    finds(OPENRPC, &wait("cluster"), GONE, "job.wait params.cluster: is gone");
    finds(OPENRPC, &wait("cluster/required"), json!(true), "job.wait params.cluster: is now required");
    finds(OPENRPC, &wait("cluster/schema/type"), json!("string"), "job.wait params.cluster: null is gone");
    let added = json!({"name": "why", "required": true, "schema": {"type": "string"}});
    finds(OPENRPC, &wait("+"), added, "job.wait params.why: is now required");
    finds(OPENRPC, "#JobRef/type", json!("string"), "job.wait params.job: integer is gone");
    finds(OPENRPC, "#JobKey/pattern", json!("^[a-z]+$"), "job.submit params.key: has another pattern");
    finds(OPENRPC, "#Stream/enum/1", GONE, r#"output.subscribe params.stream: "stderr" is gone"#);
    finds(OPENRPC, "#Checkpoint/properties/before", GONE, "job.submit params.spec.checkpoint.before: is gone");
    let offset = "methods/output.subscribe/params/offset/schema/format";
    finds(OPENRPC, offset, json!("uint32"), "output.subscribe params.offset: has narrower bounds");
}

#[test]
fn a_result_that_a_client_would_misread_is_found() {
    let job = |rest: &str| format!("#Job/properties/{rest}");
    finds(OPENRPC, &job("exit_code"), GONE, "job.list result.jobs[].exit_code: is gone");
    finds(OPENRPC, &job("attempt/type"), json!("string"), "job.wait result.attempt: integer is gone");
    finds(OPENRPC, &job("attempt/type"), json!("number"), "job.wait result.attempt: can now be number");
    finds(OPENRPC, &job("attempt/format"), json!("int32"), "job.wait result.attempt: has another format");
    finds(OPENRPC, &job("ended_at/format"), GONE, "job.wait result.ended_at: has another format");
    finds(OPENRPC, &job("name/type"), json!(["string", "null"]), "job.wait result.name: can now be null");
    finds(OPENRPC, "#Job/required", json!([]), "job.wait result.state: can now be missing");
    finds(OPENRPC, "#State/oneOf/2", GONE, r#"job.wait result.state: "lost" is gone"#);
    finds(OPENRPC, "#Health/properties/status", GONE, "job.list result.health.*.status: is gone");
    finds(OPENRPC, "#Hello/properties/version", GONE, "Hello.version: is gone");
    finds(OPENRPC, "#ErrorKind/oneOf/1", GONE, r#"Error.data.kind: "invalid_spec" is gone"#);
}

#[test]
fn a_changed_notification_is_found() {
    let method = "methods/output.subscribe/x-notification/method";
    finds(OPENRPC, method, json!("chunk"), r#"output.subscribe: the notification "output" is gone"#);
    finds(OPENRPC, "#OutputItem/oneOf/1", GONE, r#"output.subscribe item: "end" is gone"#);
    finds(OPENRPC, "#Chunk/properties/next_offset", GONE, "output.subscribe item.next_offset: is gone");
}

#[test]
fn a_yaml_file_that_is_no_longer_accepted_is_found() {
    finds(SPEC, "properties/qos", GONE, ".qos: is gone");
    finds(SPEC, "definitions/Interconnect/anyOf/1", GONE, ".interconnect: array is gone");
    finds(SPEC, "definitions/Condition/enum/2", GONE, r#".after[].on: "any" is gone"#);
    finds(SPEC, "properties/qos/enum", json!(["high"]), ".qos: string is gone");
    finds(SPEC, "properties/nodes/maximum", json!(64), ".nodes: has narrower bounds");
    finds(SPEC, "properties/env/additionalProperties", json!(false), ".env.*: string is gone");
    finds(PROFILE, "definitions/PollSection/properties/grace", GONE, ".poll.grace: is gone");
    finds(PROJECT, "required/+", json!("host"), ".host: is now required");
    finds(PROJECT, "properties/version/minimum", json!(2), ".version: has narrower bounds");
}

#[test]
fn additions_break_nothing() {
    allows(OPENRPC, "methods/+", json!({"name": "job.new", "params": [], "result": {"schema": true}}));
    allows(OPENRPC, "methods/job.wait/params/+", json!({"name": "why", "required": false, "schema": true}));
    allows(OPENRPC, "methods/job.wait/params/job/required", json!(false));
    allows(OPENRPC, "methods/job.wait/params/cluster/schema/type/+", json!("array"));
    allows(OPENRPC, "#Job/properties/energy", json!({"type": "number"}));
    allows(OPENRPC, "#Job/required/+", json!("queue"));
    allows(OPENRPC, "#Job/properties/queue/type", json!("string"));
    allows(OPENRPC, "#Stream/enum/+", json!("terminal"));
    allows(OPENRPC, "#OutputItem/oneOf/+", json!({"type": "object", "properties": {"type": {"const": "pause"}}}));
    allows(SPEC, "properties/energy", json!({"type": "string"}));
    allows(SPEC, "properties/nodes/type", json!(["number", "null"]));
    allows(PROJECT, "properties/version/maximum", json!(2));
}

#[test]
fn another_way_of_writing_a_schema_breaks_nothing() {
    let described = |value| json!({"type": "string", "const": value, "description": "Its meaning."});
    allows(OPENRPC, "#Stream", json!({"oneOf": [described("stderr"), described("stdout")]}));
    allows(SPEC, "properties/time", json!({"type": ["string", "null"]}));
}
