//! Job ids: `12.server`, `12[].server` for an array, and `12[3].server` for an element.
//!
//! Listings shorten the server's name, so the number alone is what we call the id.

use crate::scheduler::HistoryQuery;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    Job,
    Array,
    Element(u32),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct NativeId<'a> {
    pub number: &'a str,
    pub part: Part,
    pub server: Option<&'a str>,
}

impl<'a> NativeId<'a> {
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let (job, server) = text.split_once('.').map_or((text, None), |(job, server)| (job, Some(server)));
        let (number, part) = match job.strip_suffix(']').and_then(|job| job.split_once('[')) {
            Some((number, "")) => (number, Part::Array),
            Some((number, index)) => (number, Part::Element(index.parse().ok()?)),
            None => (job, Part::Job),
        };
        let is_host =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.@:".contains(c));
        (is_number(number) && server.is_none_or(is_host)).then_some(Self { number, part, server })
    }
}

pub(crate) fn is_number(text: &str) -> bool {
    (1..=20).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The commands add the default server's name by themselves.
pub(crate) fn native(number: &str, is_array: bool, index: Option<u32>) -> String {
    match index {
        Some(index) => format!("{number}[{index}]"),
        None if is_array => format!("{number}[]"),
        None => number.into(),
    }
}

/// The ids of those jobs that are known to be the user's, and that a poll has missed.
///
/// A server without history is asked about each by name. A list may wrongly be empty, and a job that writes its
/// output as it comes would then look like one that has ended.
pub(crate) fn of_missed(wanted: &[HistoryQuery]) -> Vec<String> {
    let id = |job: &HistoryQuery| Some(native(job.id.as_deref().filter(|id| is_number(id))?, job.is_array, None));
    wanted.iter().filter(|job| job.since.is_some()).filter_map(id).collect()
}
