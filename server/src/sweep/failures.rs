//! Gathers a sweep's failed rows into groups.

use crate::limits;
use rmproxy_adapters::explain::grouping::{failure, line_pattern};
use rmproxy_protocol::{Indices, Job, JobRef, explain::Cause, sweep::FailureGroup};
use std::{cmp::Reverse, collections::BTreeMap};

struct Group {
    cause: Cause,
    indices: Vec<u32>,
    example: JobRef,
    error_line: Option<String>,
}

/// By their ending and the pattern of their error line.
#[derive(Default)]
pub(super) struct Failures(BTreeMap<(String, Option<String>), Group>);

impl Failures {
    /// `tail` is the end of the element's error file, and `line` its error line.
    pub(super) fn add(&mut self, element: Job, cells: &[String], tail: &str, line: Option<&str>) {
        let (index, id) = (element.index, element.id.as_ref().and_then(|id| id.parse().ok()));
        let example = id.unwrap_or_else(|| element.reference());
        let failure = failure(element, tail);
        let mut line = line.filter(|_| failure.line_matters);
        let mut key = (failure.ending, line.map(|line| line_pattern(line, cells)));
        if self.0.len() >= limits::FAILURE_GROUPS && !self.0.contains_key(&key) {
            (key.1, line) = (None, None);
        }
        let new = || Group { cause: failure.cause, indices: Vec::new(), example, error_line: line.map(String::from) };
        self.0.entry(key).or_insert_with(new).indices.extend(index);
    }

    pub(super) fn largest_first(self) -> Vec<FailureGroup> {
        let groups = self.0.into_iter().filter_map(|((ending, _), Group { cause, indices, example, error_line })| {
            Some(FailureGroup { cause, ending, indices: Indices::new(indices)?, example, error_line })
        });
        let mut groups: Vec<_> = groups.collect();
        groups.sort_by_key(|group| (Reverse(group.indices.as_slice().len()), group.indices.as_slice()[0]));
        groups
    }
}
