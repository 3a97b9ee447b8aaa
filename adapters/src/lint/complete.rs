//! What can be written at a place, and what the word there means.

use super::{dialects, documents::SchemaNode};
use crate::{
    directive::{Dialect, DirectiveWord, OptionInfo, ValueKind, source::Source},
    profile::Profile,
    scheduler::Facts,
};
use rmproxy_protocol::{
    Position, Queue, Range, Walltime,
    lint::{Completion, DocumentKind, Hover},
    outline::outline,
};
use std::collections::BTreeSet;

const MOST_ITEMS: usize = 500;

pub struct Cursor<'a> {
    pub text: &'a str,
    pub position: Position,
    pub kind: DocumentKind,
    pub profile: Option<&'a Profile>,
    /// The scheduler's.
    pub version: Option<&'a str>,
    pub facts: &'a Facts,
}

/// A word, and what it means.
type Offer = (String, Option<String>);

fn describe(queue: &Queue) -> String {
    let parts = [
        Some(if queue.default { "The default queue" } else { "A queue" }.into()),
        queue.nodes.map(|nodes| format!("nodes: {nodes}")),
        queue.max_time_seconds.map(|seconds| format!("time limit: {}", Walltime::from_seconds(seconds))),
        (!queue.available).then(|| "not available now".into()),
    ];
    parts.into_iter().flatten().collect::<Vec<String>>().join(", ")
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || "_-.".contains(c)
}

impl Cursor<'_> {
    /// The word around the cursor: its range, the text before it, and its part before the cursor.
    fn word(&self) -> Option<(Range, &str, &str)> {
        let source = Source::new(self.text);
        let at = source.offset(self.position)?;
        let before = self.text[..at].trim_end_matches(is_in_word);
        let end = self.text.len() - self.text[at..].trim_start_matches(is_in_word).len();
        Some((source.range(&(before.len()..end)), before, &self.text[before.len()..at]))
    }

    fn dialect(&self) -> Option<&'static Dialect> {
        let line = self.text.split('\n').nth(self.position.line.checked_sub(1)? as usize)?;
        dialects::dialect(self.text, self.profile.map(|profile| profile.scheduler))
            .or_else(|| dialects::all().find(|dialect| line.starts_with(dialect.prefix)))
    }

    fn on_the_cluster(&self, kind: ValueKind) -> Vec<Offer> {
        let Facts { queues, nodes, accounts, .. } = self.facts;
        match kind {
            ValueKind::Queue => queues.iter().map(|queue| (queue.name.clone(), Some(describe(queue)))).collect(),
            ValueKind::Account => accounts.iter().map(|account| (account.clone(), None)).collect(),
            ValueKind::Feature => {
                let features: BTreeSet<_> = nodes.iter().flat_map(|node| &node.features).collect();
                let count = |feature| nodes.iter().filter(|node| node.features.contains(feature)).count();
                let offer = |feature| (String::clone(feature), Some(format!("A feature, nodes: {}", count(feature))));
                features.into_iter().take(MOST_ITEMS).map(offer).collect()
            }
            _ => Vec::new(),
        }
    }

    fn values(&self, path: &[String]) -> Vec<Offer> {
        let plain = |value: &str| (value.to_owned(), None);
        let path_in_spec = if path.len() == 2 && path[0] == "defaults" { &path[1..] } else { path };
        match path_in_spec.join(".").as_str() {
            "queue" => self.on_the_cluster(ValueKind::Queue),
            "account" => self.on_the_cluster(ValueKind::Account),
            "constraint" => self.on_the_cluster(ValueKind::Feature),
            "interconnect" => {
                let named = self.profile.into_iter().flat_map(|profile| profile.interconnects.keys());
                named.map(String::as_str).chain(["any"]).map(plain).collect()
            }
            _ => SchemaNode::of(self.kind).at(path).into_iter().flat_map(SchemaNode::values).map(plain).collect(),
        }
    }

    /// Half-typed YAML does not parse, so the text is cut at the word and given a well-formed end.
    fn in_yaml(&self, before: &str) -> Option<(Vec<Offer>, &'static str)> {
        let line = before.rsplit('\n').next()?;
        if line.contains('#') {
            return None;
        }
        let mut closers = Vec::new();
        for c in line.chars() {
            match c {
                '{' => closers.push('}'),
                '[' => closers.push(']'),
                '}' | ']' => drop(closers.pop()),
                _ => {}
            }
        }
        let is_value = line.trim_end().ends_with(':') || closers.last() == Some(&']');
        let closers: String = closers.iter().rev().collect();
        let entries = outline(&format!("{before}{}{closers}", if is_value { " x" } else { "x: x" }));
        let path = &entries.last().filter(|entry| entry.key.start.line == self.position.line)?.path;
        if is_value {
            return Some((self.values(path), ""));
        }
        let parent = &path[..path.len() - 1];
        let shape = SchemaNode::of(self.kind).at(parent)?;
        let offer = |key: &str| (key.to_owned(), shape.at(&[key.into()]).and_then(SchemaNode::description));
        Some((shape.keys().into_iter().map(offer).collect(), ": "))
    }

    pub fn complete(&self) -> Vec<Completion> {
        let Some((range, before, typed)) = self.word() else { return Vec::new() };
        let found = match self.kind {
            DocumentKind::Script => self.dialect().and_then(|dialect| match dialect.at(self.text, self.position)? {
                DirectiveWord::Value { option, .. } => Some((self.on_the_cluster(option.value), "")),
                DirectiveWord::Name { .. } => {
                    let offer = |option: &OptionInfo| (option.name().into(), Some(option.description.into()));
                    let available = dialect.options.iter().filter(|option| option.lacking_in(self.version).is_none());
                    Some((available.map(offer).collect(), ""))
                }
            }),
            _ => self.in_yaml(before),
        };
        let (offers, suffix) = found.unwrap_or_default();
        let rest = Source::new(self.text).offset(range.end).map_or("", |end| &self.text[end..]);
        let suffix = if rest.starts_with(':') { "" } else { suffix };
        let typed = typed.to_lowercase();
        let fitting = offers.into_iter().filter(|(word, _)| word.to_lowercase().starts_with(&typed));
        let item = |(label, detail)| Completion { text: format!("{label}{suffix}"), label, detail, range };
        fitting.take(MOST_ITEMS).map(item).collect()
    }

    pub fn hover(&self) -> Option<Hover> {
        let (range, before, _) = self.word()?;
        let word = &self.text[before.len()..Source::new(self.text).offset(range.end)?];
        let meaning = |offers: Vec<Offer>| offers.into_iter().find(|offer| offer.0 == word)?.1;
        let (text, range) = if self.kind == DocumentKind::Script {
            let about = |option: &OptionInfo| {
                format!("{}: {}", option.names().collect::<Vec<_>>().join(", "), option.description)
            };
            match self.dialect()?.at(self.text, self.position)? {
                DirectiveWord::Name { option, range, .. } => (about(option?), range),
                DirectiveWord::Value { option, range, .. } => {
                    (meaning(self.on_the_cluster(option.value)).unwrap_or_else(|| about(option)), range)
                }
            }
        } else {
            let is_here = |range: &Range| range.start <= self.position && self.position <= range.end;
            let entries = outline(self.text);
            let (path, range) = entries
                .iter()
                .find_map(|entry| Some((&entry.path, [entry.key].into_iter().chain(entry.value).find(is_here)?)))?;
            (meaning(self.values(path)).or_else(|| SchemaNode::of(self.kind).at(path)?.description())?, range)
        };
        Some(Hover { text: Some(text), range: Some(range) })
    }
}
