//! A job, queue, node or server as a name and its attributes, whatever format it was printed in.

use std::{collections::BTreeMap, str::FromStr};

#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    pub name: String,
    /// A resource is named as in `Resource_List.walltime`.
    pub attributes: BTreeMap<String, String>,
}

impl Record {
    pub(crate) fn named(name: &str) -> Self {
        Self { name: name.trim().into(), ..Self::default() }
    }

    pub(crate) fn get(&self, attribute: &str) -> Option<&str> {
        self.attributes.get(attribute).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub(crate) fn text(&self, attribute: &str) -> Option<String> {
        self.get(attribute).map(String::from)
    }

    pub(crate) fn number<T: FromStr>(&self, attribute: &str) -> Option<T> {
        self.get(attribute)?.parse().ok()
    }

    pub(crate) fn is_true(&self, attribute: &str) -> bool {
        self.get(attribute).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub(crate) fn list(&self, attribute: &str) -> impl Iterator<Item = &str> {
        self.get(attribute).into_iter().flat_map(|list| list.split(',')).map(str::trim)
    }

    /// `[[HOURS:]MINUTES:]SECONDS`, and in Torque also days before that.
    pub(crate) fn seconds(&self, attribute: &str) -> Option<u64> {
        let mut parts = self.get(attribute)?.rsplit(':').zip([1, 60, 3_600, 86_400]);
        parts.try_fold(0, |sum, (count, unit)| Some(sum + u64::from(count.parse::<u32>().ok()?) * unit))
    }
}

/// Reads a size such as `2gb`. A bare number counts bytes.
pub(crate) fn mebibytes(size: &str) -> Option<u64> {
    let size = size.to_ascii_lowercase();
    let (count, unit) = size.split_at(size.find(|c: char| !c.is_ascii_digit()).unwrap_or(size.len()));
    let power = ["", "k", "m", "g", "t", "p"].iter().position(|prefix| *prefix == unit.trim_end_matches('b'))?;
    ((u128::from(count.parse::<u64>().ok()?) << (10 * power)) >> 20).try_into().ok()
}

/// Reads `qstat -f`, in which each record begins with `heading` and its name.
pub(crate) fn from_text(text: &str, heading: &str) -> Vec<Record> {
    let mut records: Vec<Record> = Vec::new();
    let mut last = "";
    for line in text.lines() {
        let attribute = line.strip_prefix("    ").and_then(|line| line.split_once(" = "));
        let is_name = |name: &str| !name.is_empty() && !name.contains(char::is_whitespace);
        match (line.strip_prefix(heading), attribute.filter(|(name, _)| is_name(name)), records.last_mut()) {
            (Some(name), ..) => records.push(Record::named(name)),
            (_, Some((name, value)), Some(record)) => {
                record.attributes.insert(name.into(), value.into());
                last = name;
            }
            (_, _, Some(record)) if !line.is_empty() => {
                // A tab marks a wrapped line. Any other break is the value's own.
                let (joint, rest) = line.strip_prefix('\t').map_or(("\n", line), |rest| ("", rest));
                record.attributes.get_mut(last).into_iter().for_each(|value| value.extend([joint, rest]));
            }
            _ => {}
        }
    }
    records
}
