//! A regular expression of the profile.

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

/// One that does not compile matches nothing. It is kept so that the check can say where it stands.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(from = "String", into = "String")]
#[schemars(description = "A regular expression, with groups written as (?<name>...).")]
pub(super) struct Pattern {
    text: String,
    regex: Result<Regex, regex::Error>,
}

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Self { regex: Regex::new(&text), text }
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.text
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Pattern {
    pub(super) fn fault(&self) -> Option<String> {
        let drawn = self.regex.as_ref().err()?.to_string();
        Some(drawn.lines().last()?.trim_start_matches("error: ").into())
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = &str> {
        self.regex.iter().flat_map(Regex::capture_names).flatten()
    }

    pub(super) fn has(&self, group: &str) -> bool {
        self.groups().any(|name| name == group)
    }

    pub(super) fn read<'t>(&self, line: &'t str) -> Option<Row<'t>> {
        self.regex.as_ref().ok()?.captures(line).map(Row)
    }

    pub(super) fn matches(&self, text: &str) -> bool {
        self.regex.as_ref().is_ok_and(|regex| regex.is_match(text))
    }
}

/// Whether one of `patterns` matches a line that the command printed.
pub(super) fn says_any(output: &crate::query::Output, patterns: &[Pattern]) -> bool {
    let says = |text: &str| text.lines().any(|line| patterns.iter().any(|pattern| pattern.matches(line)));
    says(&output.stderr_text()) || says(&output.stdout_text())
}

/// A line that a pattern has read.
pub(super) struct Row<'t>(Captures<'t>);

impl<'t> Row<'t> {
    /// `None` if the group is absent or blank.
    pub(super) fn text(&self, group: &str) -> Option<&'t str> {
        Some(self.0.name(group)?.as_str().trim()).filter(|text| !text.is_empty())
    }

    pub(super) fn get<T: std::str::FromStr>(&self, group: &str) -> Option<T> {
        self.text(group)?.parse().ok()
    }

    /// The group without a fraction at its end, as in `60.5`.
    fn whole(&self, group: &str) -> Option<&'t str> {
        let text = self.text(group)?;
        let is_fraction = |digits: &str| digits.chars().all(|c| c.is_ascii_digit());
        Some(text.split_once('.').filter(|(_, rest)| is_fraction(rest)).map_or(text, |(whole, _)| whole))
    }

    /// A number of seconds, or `[[DAYS-]HOURS:]MINUTES:SECONDS`.
    pub(super) fn seconds(&self, group: &str) -> Option<u64> {
        let parts: Vec<_> = self.whole(group)?.rsplit([':', '-']).collect();
        let seconds = parts.iter().zip([1, 60, 3_600, 86_400]);
        let total = seconds.map(|(part, unit)| Some(u64::from(part.parse::<u32>().ok()?) * unit)).sum();
        if parts.len() <= 4 { total } else { None }
    }

    /// A limit in `seconds`. Schedulers show 0 for none.
    pub(super) fn limit(&self, group: &str) -> Option<u64> {
        self.seconds(group).filter(|seconds| *seconds > 0)
    }

    /// Seconds since 1970, or RFC 3339.
    pub(super) fn time(&self, group: &str) -> Option<jiff::Timestamp> {
        match self.whole(group)?.parse() {
            Ok(seconds) => jiff::Timestamp::from_second(seconds).ok().filter(|_| seconds > 0),
            Err(_) => self.get(group),
        }
    }
}
