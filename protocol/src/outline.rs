//! Where the keys of a YAML or JSON text are.

use crate::{Position, Range};
use serde_saphyr::granit_parser::{Event, Marker, Parser};

/// No spec or profile comes near either.
const MOST_ENTRIES: usize = 20_000;
const DEEPEST: usize = 16;

#[derive(Clone, Debug)]
pub struct Entry {
    /// The keys that lead here, this one last. A list adds nothing to it.
    pub path: Vec<String>,
    pub key: Range,
    /// Set if the value is neither a list nor a map.
    pub value: Option<Range>,
}

enum Level {
    List,
    /// With the entry whose value is being read.
    Map(Option<usize>),
}

/// The keys in the order of the text, up to its first mistake.
pub fn outline(text: &str) -> Vec<Entry> {
    let body = text.trim_start_matches('\u{feff}');
    let skipped = text[..text.len() - body.len()].chars().count();
    let position = |at: Marker| Position {
        line: at.line() as u32,
        column: (at.col() + 1 + if at.line() == 1 { skipped } else { 0 }) as u32,
    };
    let (mut entries, mut levels) = (Vec::<Entry>::new(), Vec::new());
    for (event, span) in Parser::new_from_str(body).map_while(Result::ok) {
        let range = Range { start: position(span.start), end: position(span.end) };
        match (event, levels.last_mut()) {
            (Event::MappingStart { .. }, _) => levels.push(Level::Map(None)),
            (Event::SequenceStart { .. }, _) => levels.push(Level::List),
            (Event::MappingEnd { .. } | Event::SequenceEnd { .. }, _) => {
                levels.pop();
                if let Some(Level::Map(open)) = levels.last_mut() {
                    *open = None;
                }
            }
            (Event::Scalar { value, .. }, Some(Level::Map(open @ None))) => {
                *open = Some(entries.len());
                let parent = levels.iter().rev().skip(1).find_map(|level| match level {
                    Level::Map(open) => *open,
                    Level::List => None,
                });
                let mut path = parent.map_or_else(Vec::new, |parent| entries[parent].path.clone());
                path.push(value.chars().take(256).collect());
                entries.push(Entry { path, key: range, value: None });
            }
            (Event::Scalar { .. } | Event::Alias { .. }, Some(Level::Map(open))) => {
                if let Some(entry) = open.take() {
                    entries[entry].value = Some(range).filter(|range| range.start < range.end);
                }
            }
            _ => {}
        }
        if entries.len() > MOST_ENTRIES || levels.len() > DEEPEST {
            break;
        }
    }
    entries
}
