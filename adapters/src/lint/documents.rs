//! Specs and profiles: what their readers refuse, at the key that it is about.

use crate::{
    job::{
        self,
        overrides::{Target, with_entries},
    },
    profile::{Profile, ProfileFile},
};
use rmproxy_protocol::{
    Diagnostic, Edit, Error, Fix, Position, Range, Spec,
    lint::DocumentKind,
    outline::{Entry, outline},
    reading::{LOOKALIKES, Problem, ReadError, is_slip, meant_name, parse_yaml, quoted},
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::{path::Path, sync::LazyLock};

const MOST_UNKNOWN_KEYS: usize = 50;

static SPEC: LazyLock<Value> = LazyLock::new(|| schemars::schema_for!(Spec).to_value());
static PROFILE: LazyLock<Value> = LazyLock::new(|| schemars::schema_for!(ProfileFile).to_value());

/// What a file is, by its name and, among YAML files, by its keys.
pub fn kind_of(name: &str, text: &str) -> DocumentKind {
    let extension = Path::new(name).extension().unwrap_or_default();
    if !["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known)) {
        return DocumentKind::Script;
    }
    let entries = outline(text);
    let known_to = |kind| {
        let keys = SchemaNode::of(kind).keys();
        entries.iter().filter(|entry| matches!(&entry.path[..], [key] if keys.contains(&&*key.to_lowercase()))).count()
    };
    let is_profile =
        name.contains("rmproxy/clusters/") || known_to(DocumentKind::Profile) > known_to(DocumentKind::Spec);
    if is_profile { DocumentKind::Profile } else { DocumentKind::Spec }
}

/// The part of a schema that describes one value.
#[derive(Clone, Copy)]
pub(super) struct SchemaNode {
    root: &'static Value,
    schema: &'static Value,
}

impl SchemaNode {
    pub(super) fn of(kind: DocumentKind) -> Self {
        let root: &Value = if kind == DocumentKind::Profile { &PROFILE } else { &SPEC };
        Self { root, schema: root }
    }

    /// The schema, and those that it refers to or offers a choice of. A list stands for its items.
    fn forms(self) -> Vec<&'static Value> {
        let (mut forms, mut next) = (vec![self.schema], 0);
        while let Some(&form) = forms.get(next) {
            forms.extend(form["$ref"].as_str().and_then(|name| self.root.pointer(name.trim_start_matches('#'))));
            forms.extend(["anyOf", "oneOf"].iter().filter_map(|choice| form[choice].as_array()).flatten());
            forms.extend(form.get("items"));
            next += 1;
        }
        forms
    }

    pub(super) fn at(self, path: &[String]) -> Option<Self> {
        path.iter().try_fold(self, |shape, key| {
            let inner = |form: &'static Value| {
                form["properties"].get(key).or(form.get("additionalProperties").filter(|any| any.is_object()))
            };
            Some(Self { schema: shape.forms().into_iter().find_map(inner)?, ..shape })
        })
    }

    pub(super) fn keys(self) -> Vec<&'static str> {
        let maps = self.forms().into_iter().filter_map(|form| form["properties"].as_object());
        maps.flat_map(|map| map.keys().map(String::as_str)).collect()
    }

    pub(super) fn description(self) -> Option<String> {
        let parts: Vec<_> = self.forms().into_iter().filter_map(|form| form["description"].as_str()).take(2).collect();
        (!parts.is_empty()).then(|| parts.join(" ").replace('\n', " "))
    }

    /// The legal values, or else examples.
    pub(super) fn values(self) -> Vec<&'static str> {
        let mut values = Vec::new();
        for form in self.forms() {
            let listed = ["enum", "examples"].into_iter().filter_map(|list| form[list].as_array()).flatten();
            values.extend(listed.chain(form.get("const")).filter_map(Value::as_str));
            if form["type"] == "boolean" || form["type"][0] == "boolean" {
                values.extend(["true", "false"]);
            }
        }
        values
    }
}

pub(super) struct LintedSpec {
    pub diagnostics: Vec<Diagnostic>,
    /// Set if it could be read. The cluster's overrides are applied.
    pub spec: Option<Spec>,
    /// The keys that hold for the cluster, the overriding ones first and as if they were the spec's own.
    pub entries: Vec<Entry>,
}

pub(super) fn spec(text: &str, target: Option<&Target>) -> LintedSpec {
    let entries = outline(text);
    let spec = match read::<Spec>(text, DocumentKind::Spec, &entries) {
        Ok(spec) => spec,
        Err(diagnostics) => return LintedSpec { diagnostics, spec: None, entries },
    };
    let here = target.map(|target| target.entries(&spec)).unwrap_or_default();
    let overridden = match with_entries(&spec, &here) {
        Ok(overridden) => overridden,
        Err(error) => {
            return LintedSpec {
                diagnostics: vec![refused("invalid_field", error, None, &entries)],
                spec: None,
                entries,
            };
        }
    };
    let elsewhere = spec.clusters.keys().filter(|name| !here.contains(&name.as_str())).map(|name| vec![name.as_str()]);
    let mut diagnostics = Vec::new();
    for names in [here.clone()].into_iter().chain(elsewhere) {
        // On a cluster that is not at hand, another entry may add the program.
        let is_whole = spec.clusters.is_empty() || (target.is_some() && names == here);
        let checked = with_entries(&spec, &names).and_then(|spec| {
            let has_program = spec.command.is_some() || spec.script.is_some() || spec.script_text.is_some();
            if is_whole || has_program { job::check(&spec) } else { job::check_values(&spec) }
        });
        let refusal = checked.err().map(|error| refused("invalid_field", error, None, &in_force(&entries, &names)));
        diagnostics.extend(refusal.filter(|refusal| !diagnostics.contains(refusal)));
    }
    for (name, doubt) in target.map(|target| target.misspelt(&spec)).unwrap_or_default() {
        let range = entries.iter().find(|entry| entry.path == ["clusters", name]).map(|entry| entry.key);
        diagnostics.push(Diagnostic { range, ..doubt });
    }
    LintedSpec { diagnostics, entries: in_force(&entries, &here), spec: Some(overridden) }
}

fn in_force(entries: &[Entry], names: &[&str]) -> Vec<Entry> {
    let overriding = names.iter().rev().flat_map(|name| {
        let inside = move |entry: &&Entry| entry.path.len() > 2 && entry.path[..2] == ["clusters", name];
        entries.iter().filter(inside).map(|entry| Entry { path: entry.path[2..].into(), ..*entry })
    });
    overriding.chain(entries.iter().filter(|entry| entry.path[0] != "clusters").cloned()).collect()
}

pub(super) fn profile(text: &str, name: &str) -> Vec<Diagnostic> {
    let entries = outline(text);
    if let Err(diagnostics) = read::<Option<ProfileFile>>(text, DocumentKind::Profile, &entries) {
        return diagnostics;
    }
    let Err(mistake) = Profile::merge(&[(name.into(), text.into())]) else { return Vec::new() };
    let (error, line) = (*mistake.error, mistake.line);
    if mistake.lacks_scheduler {
        let message = "`scheduler` is missing, so this file can only add to a site's profile of the same name";
        return vec![Diagnostic { hint: error.hint, ..Diagnostic::warning("missing_scheduler", message) }];
    }
    vec![refused("invalid_field", error, line, &entries)]
}

/// Places an error at the key of its field, from `line` on.
pub(super) fn refused(code: &str, error: Error, line: Option<u32>, entries: &[Entry]) -> Diagnostic {
    let mut candidates = entries.iter().filter(|entry| line.is_none_or(|line| entry.key.start.line >= line));
    let named = error.field.as_deref().and_then(|field| {
        let field: Vec<_> = field.split('.').map(String::from).collect();
        candidates.clone().filter(|entry| entry.path.ends_with(&field)).min_by_key(|entry| entry.path.len())
    });
    let range = named.or_else(|| line.and(candidates.next())).map(|entry| entry.key);
    Diagnostic {
        hint: error.hint,
        field: error.field.map(String::from),
        range,
        ..Diagnostic::error(code, error.message)
    }
}

/// The reader stops at its first mistake, so unknown keys are looked for apart from it.
fn read<T: DeserializeOwned>(text: &str, kind: DocumentKind, entries: &[Entry]) -> Result<T, Vec<Diagnostic>> {
    let error = match parse_yaml(text.as_bytes()) {
        Ok(read) => return Ok(read),
        Err(error) => error,
    };
    let first = unreadable(text, error, kind, entries);
    let unknown = entries.iter().filter_map(|entry| unknown_key(text, entry, kind, entries));
    let mut found: Vec<_> = unknown.take(MOST_UNKNOWN_KEYS).collect();
    let line = |diagnostic: &Diagnostic| diagnostic.range.map(|range| range.start.line);
    if first.code == "pasted_character" {
        found.retain(|other| line(other) != line(&first));
    }
    if found.is_empty() || first.code != "unknown_key" {
        found.push(first);
    }
    found.sort_by_key(|diagnostic| diagnostic.range);
    Err(found)
}

fn replace(range: Range, text: &str) -> Fix {
    Fix { title: format!("write `{text}`"), edits: vec![Edit { range, text: text.into() }] }
}

/// The characters of a range's first line, with their places.
pub(super) fn characters(text: &str, range: Range) -> impl Iterator<Item = (Range, char)> {
    let Position { line, column: first } = range.start;
    let characters = text.split('\n').nth(line.saturating_sub(1) as usize).unwrap_or_default().chars();
    let placed = (1..).zip(characters).skip(first.saturating_sub(1) as usize).map(move |(column, c)| {
        (Range { start: Position { line, column }, end: Position { line, column: column + 1 } }, c)
    });
    placed.take_while(move |(at, _)| at.start < range.end)
}

/// The range without the quotes around it, and its text.
fn unquoted(text: &str, range: Range) -> (Range, String) {
    let inside: Vec<_> = characters(text, range).collect();
    let inside = match &inside[..] {
        [(_, open @ ('"' | '\'')), inside @ .., (_, close)] if open == close => inside,
        all => all,
    };
    let ends = inside.first().zip(inside.last());
    let range = ends.map_or(range, |(first, last)| Range { start: first.0.start, end: last.0.end });
    (range, inside.iter().map(|(_, c)| c).collect())
}

fn unknown_key(text: &str, entry: &Entry, kind: DocumentKind, entries: &[Entry]) -> Option<Diagnostic> {
    let (key, parent) = entry.path.split_last()?;
    let legal = SchemaNode::of(kind).at(parent)?.keys();
    if legal.is_empty() || legal.contains(&key.as_str()) || key == "<<" {
        return None;
    }
    let unknown = Diagnostic::error("unknown_key", format!("unknown key {}", quoted(key)));
    let range = unquoted(text, entry.key).0;
    let Some(meant) = meant_name(key.trim(), &legal) else {
        return Some(Diagnostic {
            range: Some(range),
            hint: Some(format!("use one of: {}", legal.join(", "))),
            ..unknown
        });
    };
    let is_taken = entries.iter().any(|other| other.path.split_last().is_some_and(|(k, p)| k == meant && p == parent));
    // `mem_per_node` is near `gpus_per_node`, and means something else.
    let is_certain = !is_taken && is_slip(key, meant);
    Some(Diagnostic {
        range: Some(range),
        hint: Some(format!("did you mean `{meant}`?")),
        fix: is_certain.then(|| replace(range, meant)),
        ..unknown
    })
}

fn unreadable(text: &str, error: ReadError, kind: DocumentKind, entries: &[Entry]) -> Diagnostic {
    let ReadError { problem, line, column, message, hint } = error;
    let mut found = Diagnostic { hint, ..Diagnostic::error("invalid_yaml", message) };
    let Some((line, column)) = line.zip(column) else { return found };
    let start = Position { line, column: column + u32::from(line == 1 && text.starts_with('\u{feff}')) };
    let whole_line = Range { start: Position { line, column: 1 }, end: Position { line, column: u32::MAX } };
    if problem == Problem::PastedCharacter {
        let odd = characters(text, whole_line).find(|(_, c)| LOOKALIKES.contains(c));
        let space =
            odd.and_then(|(range, c)| Some((range, [('\u{a0}', " "), ('\u{200b}', "")].iter().find(|s| s.0 == c)?.1)));
        let fix = space.map(|(range, plain)| Fix { title: "use plain spacing".into(), ..replace(range, plain) });
        return Diagnostic { code: "pasted_character".into(), range: odd.map(|odd| odd.0), fix, ..found };
    }
    let entry = entries.iter().rfind(|entry| entry.key.start <= start);
    let value = entry.and_then(|entry| entry.value).filter(|value| start < value.end);
    found.range = Some(Range { start, end: Position { column: start.column + 1, ..start } });
    let is_on_line = |entry: &&Entry| value.is_some() || entry.key.start.line == line || problem == Problem::WrongShape;
    found.field = entry.filter(is_on_line).map(|entry| entry.path.join("."));
    let is_about_value = value.is_some_and(|value| value.start == start) || problem == Problem::WrongShape;
    if problem == Problem::UnknownKey {
        found.code = "unknown_key".into();
    } else if problem == Problem::DuplicateKey {
        (found.code, found.range) = ("duplicate_key".into(), entry.map(|entry| entry.key));
    } else if is_about_value {
        (found.code, found.range) = ("invalid_value".into(), value.or(found.range));
        if let Some((entry, value)) = entry.zip(value).filter(|_| problem == Problem::UnknownValue) {
            let (range, typed) = unquoted(text, value);
            let legal = SchemaNode::of(kind).at(&entry.path).map(SchemaNode::values).unwrap_or_default();
            let meant = legal.into_iter().find(|legal| is_slip(&typed, legal));
            found.fix = meant.map(|meant| replace(range, meant));
        }
    }
    found
}
