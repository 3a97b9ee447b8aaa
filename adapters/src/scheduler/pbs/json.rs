//! Reads `-F json`, which is not always JSON: a job's variables are printed as they come.

use crate::scheduler::pbs_family::record::Record;
use serde_json::Value;

/// The records under `section`. `None` if the reply is cut short, or is something else.
pub(super) fn read(text: &str, section: &str) -> Option<Vec<Record>> {
    // A site's wrapper may print a banner first.
    let text = &text[if text.starts_with('{') { 0 } else { text.find("\n{")? + 1 }..];
    match serde_json::Deserializer::from_str(text).into_iter::<Value>().next()? {
        Ok(reply) => {
            let records = reply.get(section).and_then(Value::as_object).into_iter().flatten();
            Some(records.map(|(name, attributes)| record(name, attributes)).collect())
        }
        Err(_) => by_indentation(text, section),
    }
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(as_text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

fn record(name: &str, attributes: &Value) -> Record {
    let mut record = Record::named(name);
    for (name, value) in attributes.as_object().into_iter().flatten() {
        match value.as_object() {
            Some(group) => record.attributes.extend(group.iter().map(|(key, v)| (format!("{name}.{key}"), as_text(v)))),
            None => _ = record.attributes.insert(name.clone(), as_text(value)),
        }
    }
    record
}

/// Every key has a line of its own, indented by its depth, so a bad value spoils only its line.
fn by_indentation(text: &str, section: &str) -> Option<Vec<Record>> {
    let indentation = |line: &str| line.len() - line.trim_ascii_start().len();
    let step = indentation(text.lines().nth(1)?).max(1);
    let mut closing = text.trim_end().lines().rev();
    // A shell function ends in a brace too.
    if closing.next()? != "}" || closing.next().is_none_or(|line| indentation(line) != step || line.trim() != "}") {
        return None;
    }
    let (mut records, mut is_wanted, mut group) = (Vec::<Record>::new(), false, "");
    for line in text.lines().filter(|line| indentation(line) % step == 0) {
        let Some((key, value)) = line.trim().strip_prefix('"').and_then(|line| line.split_once("\":")) else {
            continue;
        };
        let value = value.trim_start().trim_end_matches(',');
        let decoded = || serde_json::from_str(value).map_or_else(|_| value.trim_matches('"').into(), |v| as_text(&v));
        match (indentation(line) / step, value, records.last_mut()) {
            (1, "{", _) => is_wanted = key == section,
            _ if !is_wanted => {}
            (2, "{", _) => records.push(Record::named(key)),
            (3, "{", _) => group = key,
            (3, _, Some(record)) => _ = record.attributes.entry(key.into()).or_insert_with(decoded),
            (4, _, Some(record)) => _ = record.attributes.insert(format!("{group}.{key}"), decoded()),
            _ => {}
        }
    }
    Some(records)
}
