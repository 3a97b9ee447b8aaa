//! Finds what a newer OpenRPC document or JSON schema breaks of an older one. Additions break nothing.

use crate::shape::Shape;
use serde_json::{Map, Value, json};

/// The breaks between two schemas of a file that users write.
pub(crate) fn breaks_in_file(old: &Value, new: &Value) -> Vec<String> {
    Comparison::new(old, new, Direction::Input).schemas("", old, new)
}

pub(crate) fn breaks_in_protocol(old: &Value, new: &Value) -> Vec<String> {
    let input = |place: &str, was: &Value, is: &Value| {
        Comparison::new(old, new, Direction::Input).schemas(place, &parameters(was), &parameters(is))
    };
    let output = |place: &str, was, is| Comparison::new(old, new, Direction::Output).schemas(place, was, is);
    let mut breaks = Vec::new();
    for was in old["methods"].as_array().unwrap() {
        let name = was["name"].as_str().unwrap();
        let Some(is) = new["methods"].as_array().unwrap().iter().find(|method| method["name"] == name) else {
            breaks.push(format!("{name}: is gone"));
            continue;
        };
        breaks.extend(input(&format!("{name} params"), was, is));
        breaks.extend(output(&format!("{name} result"), &was["result"]["schema"], &is["result"]["schema"]));
        let (was, is) = (&was["x-notification"], &is["x-notification"]);
        if was["method"] != is["method"] && !was.is_null() {
            breaks.push(format!("{name}: the notification {} is gone", was["method"]));
        } else {
            breaks.extend(output(&format!("{name} item"), &was["schema"], &is["schema"]));
        }
    }
    // The daemon sends these too, and no method refers to them.
    for name in ["Hello", "Error"] {
        breaks.extend(output(name, &old["components"]["schemas"][name], &new["components"]["schemas"][name]));
    }
    breaks
}

/// A method's parameters as the schema of one object.
fn parameters(method: &Value) -> Value {
    let all = || method["params"].as_array().unwrap().iter();
    let properties: Map<_, _> = all().map(|it| (it["name"].as_str().unwrap().into(), it["schema"].clone())).collect();
    let required: Vec<_> = all().filter(|it| it["required"] == true).map(|it| &it["name"]).collect();
    json!({"type": "object", "properties": properties, "required": required})
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    /// A client or a user writes it, so it may allow more than before, and never less.
    Input,
    /// A client reads it, so it may gain fields and enum values, and no value may take a new type.
    Output,
}

struct Comparison<'a> {
    old_document: &'a Value,
    new_document: &'a Value,
    direction: Direction,
    /// The pairs of schemas being compared, since a schema can contain itself.
    open: Vec<(*const Value, *const Value)>,
}

impl<'a> Comparison<'a> {
    fn new(old_document: &'a Value, new_document: &'a Value, direction: Direction) -> Self {
        Self { old_document, new_document, direction, open: Vec::new() }
    }

    fn schemas(&mut self, place: &str, old: &'a Value, new: &'a Value) -> Vec<String> {
        if self.open.contains(&(old, new)) {
            return Vec::new();
        }
        self.open.push((old, new));
        let (old, new) = (Shape::all(self.old_document, old), Shape::all(self.new_document, new));
        let mut breaks = Vec::new();
        for was in &old {
            let successors: Vec<_> = new.iter().filter(|is| self.stands_for(was, is)).collect();
            match successors.into_iter().map(|is| self.shapes(place, was, is)).min_by_key(Vec::len) {
                Some(found) => breaks.extend(found),
                None if self.direction == Direction::Output && was.kind == Some("null") => {}
                None => breaks.push(format!("{place}: {} is gone", was.name())),
            }
        }
        if self.direction == Direction::Output {
            let is_new_type = |is: &&Shape| old.iter().all(|was| was.kind.is_some() && was.kind != is.kind);
            breaks.extend(new.iter().filter(is_new_type).map(|is| format!("{place}: can now be {}", is.name())));
        }
        self.open.pop();
        breaks
    }

    fn stands_for(&self, was: &Shape, is: &Shape) -> bool {
        let is_wider = is.kind.is_none() || (was.kind, is.kind) == (Some("integer"), Some("number"));
        let fits = if self.direction == Direction::Input { is_wider } else { was.kind.is_none() };
        (was.kind == is.kind || fits) && is.tag().is_none_or(|tag| was.tag() == Some(tag))
    }

    fn shapes(&mut self, place: &str, was: &Shape<'a>, is: &Shape<'a>) -> Vec<String> {
        let mut breaks = match self.direction {
            Direction::Input => new_demands(place, was, is),
            Direction::Output => lost_promises(place, was, is),
        };
        for (name, old) in &was.properties {
            match is.properties.get(name) {
                Some(new) => breaks.extend(self.schemas(&format!("{place}.{name}"), old, new)),
                None => breaks.push(format!("{place}.{name}: is gone")),
            }
        }
        let (keyword, suffix) = match was.kind {
            Some("array") => ("items", "[]"),
            // A structure may refuse keys that it used to ignore; a map has a schema for them.
            Some("object") if was.keywords.get("additionalProperties").is_some_and(|it| **it != false) => {
                ("additionalProperties", ".*")
            }
            _ => return breaks,
        };
        let [old, new] = [was, is].map(|shape| shape.keywords.get(keyword).copied().unwrap_or(&Value::Bool(true)));
        breaks.extend(self.schemas(&format!("{place}{suffix}"), old, new));
        breaks
    }
}

fn new_demands(place: &str, was: &Shape, is: &Shape) -> Vec<String> {
    let required = is.required.difference(&was.required);
    let mut breaks: Vec<_> = required.map(|name| format!("{place}.{name}: is now required")).collect();
    let is_narrower = was.ranges().iter().zip(is.ranges()).any(|(old, new)| new.0 > old.0 || new.1 < old.1);
    if is_narrower && was.kind != Some("null") {
        breaks.push(format!("{place}: has narrower bounds"));
    }
    for keyword in ["pattern", "format"].into_iter().filter(|_| was.kind == Some("string")) {
        if is.keywords.get(keyword).is_some_and(|new| was.keywords.get(keyword) != Some(new)) {
            breaks.push(format!("{place}: has another {keyword}"));
        }
    }
    breaks
}

fn lost_promises(place: &str, was: &Shape, is: &Shape) -> Vec<String> {
    let optional = was.required.difference(&is.required).filter(|name| is.properties.contains_key(*name));
    let mut breaks: Vec<_> = optional.map(|name| format!("{place}.{name}: can now be missing")).collect();
    let (old, new) = (was.format_range(), is.format_range());
    let is_other_format = match was.kind {
        Some("integer") => new.0 < old.0 || new.1 > old.1,
        Some("string") => was.keywords.get("format").is_some_and(|old| is.keywords.get("format") != Some(old)),
        _ => false,
    };
    breaks.extend(is_other_format.then(|| format!("{place}: has another format")));
    breaks
}
