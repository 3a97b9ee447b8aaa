//! This build's protocol and YAML files against each release's. Other tests keep `protocol/schemas` current.

use crate::{
    comparison::{breaks_in_file, breaks_in_protocol},
    releases::Release,
};
use rmproxy_protocol::ErrorKind;
use serde_json::{Value, json};

fn current(name: &str) -> Value {
    let path = format!("{}/protocol/schemas/{name}", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

#[track_caller]
fn assert_kept(name: &str, compare: fn(&Value, &Value) -> Vec<String>) {
    for release in Release::all() {
        let breaks = compare(&release.json(name), &current(name));
        assert!(breaks.is_empty(), "{name} breaks release {}:\n{}", release.version, breaks.join("\n"));
    }
}

#[test]
fn the_protocol_keeps_every_method_parameter_and_result() {
    assert_kept("openrpc.json", breaks_in_protocol);
}

#[test]
fn specs_profiles_and_project_files_are_still_accepted() {
    for name in ["spec.schema.json", "profile.schema.json", "project.schema.json"] {
        assert_kept(name, breaks_in_file);
    }
}

/// A job with one of these fields is stored with `format: 2`.
const IN_FORMAT_2: [&str; 4] = ["backtrace", "wait_for_debugger", "stdin_text", "until"];

/// A job's spec is stored in its `intent.json`, where an older release reads it as strictly as on the wire.
#[test]
fn no_spec_is_stored_that_a_release_would_call_damaged() {
    for release in Release::all() {
        let mut unknown = breaks_in_file(&current("spec.schema.json"), &release.json("spec.schema.json"));
        unknown.retain(|it| !IN_FORMAT_2.iter().any(|field| it.ends_with(&format!(".{field}: is gone"))));
        assert!(
            unknown.is_empty(),
            "release {} cannot read these. Store a job that uses them with `format: 2`, as docs/reliability.md says, \
             and then leave them out here:\n{}",
            release.version,
            unknown.join("\n")
        );
    }
}

#[test]
fn every_kind_of_error_keeps_its_code() {
    for release in Release::all() {
        for (name, code) in release.json("errors.json").as_object().unwrap() {
            let kind: ErrorKind = serde_json::from_value(json!(name)).unwrap();
            assert_eq!((json!(kind), &json!(kind.code())), (json!(name), code), "in release {}", release.version);
        }
    }
}
