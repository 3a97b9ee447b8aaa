//! This build against the files that release 0.1.0 wrote. That release shares them, and calls damaged what it does not
//! know, so this build must write them as it did.

use super::{later, names_in};
use crate::state::{Fact, Intent, Observation};
use rmproxy_adapters::PathPart;
use rmproxy_protocol::{Condition, Job, JobKind, Spec, State};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use std::{collections::BTreeSet, fs, path::Path};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/daemon/state-format-1");
const RULE: &str = "release 0.1.0 would call this damaged: see `Sharing it with other releases` in docs/reliability.md";

/// The lines of the files below `folder` whose names end in `suffix`.
fn lines(folder: &Path, suffix: &str) -> Vec<String> {
    let read = |name: String| match folder.join(&name) {
        path if path.is_dir() => lines(&path, suffix),
        path if name.ends_with(suffix) => fs::read_to_string(path).unwrap().lines().map(String::from).collect(),
        _ => Vec::new(),
    };
    names_in(folder).unwrap().into_iter().flat_map(read).filter(|line| !line.is_empty()).collect()
}

/// The JSON of those lines, which in a history file is the last column.
fn stored(folder: &str, suffix: &str) -> Vec<Value> {
    let lines = lines(&Path::new(FIXTURE).join(folder), suffix);
    assert!(!lines.is_empty(), "the fixture has no {suffix} in {folder}");
    lines.iter().map(|line| serde_json::from_str(line.rsplit('\t').next().unwrap()).unwrap()).collect()
}

/// The stored names of an enum's variants, which serde lists when it meets another.
fn variants<T: DeserializeOwned>() -> BTreeSet<String> {
    let message = serde_json::from_value::<T>(json!("?")).err().unwrap().to_string();
    message.split('`').skip(3).step_by(2).map(String::from).collect()
}

/// Whether `new` is `old` with more fields at most, which 0.1.0 skips.
fn extends(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(name, old)| new.get(name).is_some_and(|new| extends(new, old)))
        }
        _ => new == old,
    }
}

#[track_caller]
fn rewritten<T: Serialize + DeserializeOwned>(stored: &Value) -> Value {
    json!(T::deserialize(stored).unwrap_or_else(|error| panic!("{error}: {stored}")))
}

#[test]
fn the_fixture_has_every_kind_of_fact_and_this_build_has_no_other() {
    let kind = |line: &Value| match &line["fact"] {
        Value::Object(fact) => fact.keys().next().unwrap().clone(),
        fact => fact.as_str().unwrap().into(),
    };
    let kinds: BTreeSet<_> = stored("jobs", ".jsonl").iter().map(kind).collect();
    assert_eq!(kinds.len(), 12, "{kinds:?}");
    assert_eq!(variants::<Fact>(), kinds, "{RULE}");
}

#[test]
fn stored_enums_have_no_new_values() {
    let names = |names: &str| names.split(' ').map(String::from).collect::<BTreeSet<_>>();
    let states = "submitting queued held running suspended completed failed cancelled timeout lost";
    assert_eq!(variants::<State>(), names(states), "{RULE}");
    assert_eq!(variants::<JobKind>(), names("command script external"), "{RULE}");
    assert_eq!(variants::<Condition>(), names("success failure any"), "{RULE}");
    assert_eq!(variants::<PathPart>(), names("text id index"), "{RULE}");
}

#[test]
fn facts_intents_specs_and_history_are_written_as_they_were() {
    for line in stored("jobs", ".jsonl") {
        assert!(extends(&rewritten::<Observation>(&line), &line), "{line}: {RULE}");
    }
    for file in stored("jobs", "intent.json") {
        assert!(extends(&rewritten::<Intent>(&file["intent"]), &file["intent"]), "{file}: {RULE}");
        assert_eq!(rewritten::<Spec>(&file["spec"]), file["spec"], "{RULE}");
    }
    for job in stored("history", ".tsv") {
        assert!(extends(&rewritten::<Job>(&job), &job), "{job}: {RULE}");
    }
}

#[test]
fn a_fact_is_read_without_its_unknown_fields_and_damage_is_told_from_news() {
    let read = |fact: &str| {
        let line = format!(r#"{{"at": "2026-01-01T00:00:00Z", "by": "later", "fact": {fact}}}"#);
        match later::read::<Observation>(line.as_bytes()) {
            Ok(observation) => json!(observation.fact).to_string(),
            Err(later::Unread::Unknown) => "unknown".into(),
            Err(later::Unread::Damaged(_)) => "damaged".into(),
        }
    };
    assert_eq!(read(r#"{"accepted": {"id": "7", "site": 1}}"#), r#"{"accepted":{"id":"7"}}"#);
    assert_eq!(read(r#"{"gone": {"polls": 3}}"#), r#""gone""#);
    let place = json!({"line": 1, "column": 2, "byte": 1});
    let note = json!({"severity": "note", "code": "c", "message": "m", "range": {"start": place, "end": place}});
    let noted = read(&json!({"accepted": {"id": "7", "diagnostics": [note]}}).to_string());
    assert!(noted.contains(r#""end":{"column":2,"line":1}"#), "{noted}");

    for fact in [r#""frozen""#, r#"{"sampled": [1]}"#, r#"{"seen": {"attempt": 1, "status": {"state": "paused"}}}"#] {
        assert_eq!(read(fact), "unknown", "{fact}");
    }
    for fact in [r#"{"sampled": [1"#, r#"{"accepted": {}}"#, r#"{"accepted": {"id": 7}}"#, "7"] {
        assert_eq!(read(fact), "damaged", "{fact}");
    }
}
