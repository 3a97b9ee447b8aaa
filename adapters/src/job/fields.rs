//! A spec as a set of named fields, so that a new field needs no new code to be merged or refused.

use rmproxy_protocol::{ErrorKind, Result, Spec};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::borrow::Cow;

/// Lists that add to the profile's. Any other value replaces it.
const ADDITIVE: [&str; 4] = ["modules", "setup", "scheduler_args", "launcher_args"];

/// Ways to say the same thing: giving one drops the defaults of all.
const RIVALS: [&[&str]; 4] =
    [&["stdin", "stdin_text"], &["nodes", "tasks"], &["memory", "memory_per_cpu"], &["gpus_per_node", "gpus_per_task"]];

/// The fields that are set.
pub(crate) fn fields_of(spec: &impl Serialize) -> Map<String, Value> {
    if let Value::Object(fields) = json!(spec) { fields } else { Map::new() }
}

/// Lays `top` over `base`: maps key by key, anything else whole.
pub(crate) fn overlay(base: &mut Value, top: Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            top.into_iter().for_each(|(key, value)| overlay(base.entry(key).or_insert(Value::Null), value));
        }
        (_, Value::Null) => {}
        (base, top) => *base = top,
    }
}

/// Drops the `defaults` that would contradict what `spec` says.
pub(crate) fn without_rivals(defaults: &mut Value, spec: &Spec) {
    let Some(defaults) = defaults.as_object_mut() else { return };
    let given = fields_of(spec);
    for rivals in RIVALS.iter().filter(|rivals| rivals.iter().any(|field| given.contains_key(*field))) {
        defaults.retain(|field, _| !rivals.contains(&field.as_str()));
    }
    if spec.nodes.is_some() && spec.tasks.is_some() {
        defaults.remove("tasks_per_node");
    }
    if let (Some(given), Some(Value::Object(usual))) = (&spec.bluegene, defaults.get_mut("bluegene"))
        && (given.mapping.is_some() || given.mapfile.is_some())
    {
        usual.retain(|field, _| field != "mapping" && field != "mapfile");
    }
}

/// The spec with a profile's `defaults`. Those are for command jobs, since a batch script is submitted as it is.
pub(crate) fn with_defaults<'a>(spec: &'a Spec, defaults: &Spec) -> Result<Cow<'a, Spec>> {
    if spec.command.is_none() || *defaults == Spec::default() {
        return Ok(Cow::Borrowed(spec));
    }
    let (mut merged, mut given) = (json!(defaults), fields_of(spec));
    without_rivals(&mut merged, spec);
    for field in ADDITIVE {
        if let (Some(Value::Array(usual)), Some(Value::Array(own))) = (merged.get(field), given.get_mut(field)) {
            own.splice(..0, usual.iter().cloned());
        }
    }
    overlay(&mut merged, Value::Object(given));
    Spec::deserialize(merged)
        .map(Cow::Owned)
        .map_err(|error| ErrorKind::Internal.error(format!("cannot apply the defaults: {error}")))
}
