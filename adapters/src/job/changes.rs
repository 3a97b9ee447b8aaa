//! From a stored spec to that of the same job again.

use rmproxy_protocol::{ErrorKind, Result, Spec};
use serde_json::Value;

/// A spec holds one field of each group, so a change to any replaces all.
const RIVALS: [&[&str]; 5] = [
    &["stdin", "stdin_text"],
    &["memory", "memory_per_cpu"],
    &["gpus_per_node", "gpus_per_task"],
    &["command", "script", "script_text"],
    &["mapping", "mapfile"],
];

/// `spec` with the fields that `changes` has.
pub fn changed(spec: &Spec, changes: &Spec) -> Result<Spec> {
    let merged = || {
        let mut fields = serde_json::to_value(spec)?;
        overlay(&mut fields, serde_json::to_value(changes)?, true);
        serde_json::from_value::<Spec>(fields)
    };
    let mut spec = merged().map_err(|error| ErrorKind::InvalidSpec.in_field("changes", format!("{error}")))?;
    if changes.parameters.is_some() {
        spec.parameters_text.clone_from(&changes.parameters_text);
    }
    if changes.command.is_some() {
        spec.script_args.clone_from(&changes.script_args);
    }
    if changes.command.is_some() || changes.script.is_some() {
        spec.script_name.clone_from(&changes.script_name);
    }
    Ok(spec)
}

/// `has_fields` is false inside `env`, whose names are the user's.
pub(crate) fn overlay(target: &mut Value, changes: Value, has_fields: bool) {
    match (target, changes) {
        (Value::Object(fields), Value::Object(changes)) => {
            for group in
                RIVALS.iter().filter(|group| has_fields && group.iter().any(|name| changes.contains_key(*name)))
            {
                fields.retain(|name, _| !group.contains(&name.as_str()));
            }
            for (name, change) in changes {
                let has_fields = name != "env";
                overlay(fields.entry(name).or_insert(Value::Null), change, has_fields);
            }
        }
        (target, change) => *target = change,
    }
}
