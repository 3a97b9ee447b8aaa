use super::quoted;
use std::{fmt, str::FromStr, time::Duration};

const UNITS: [(char, u64); 4] = [('d', 86_400), ('h', 3_600), ('m', 60), ('s', 1)];
const TEN_YEARS: u64 = 3_650 * 86_400;

/// A positive length of time in whole seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Walltime(u64);

impl Walltime {
    pub const fn from_seconds(seconds: u64) -> Self {
        Self(seconds)
    }

    pub const fn seconds(self) -> u64 {
        self.0
    }

    pub const fn duration(self) -> Duration {
        Duration::from_secs(self.0)
    }
}

impl FromStr for Walltime {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let compact = text.trim().to_ascii_lowercase();
        let shown = quoted(text);
        let parts: Vec<_> = compact.splitn(3, ':').collect();
        if parts.iter().all(|part| number(part).is_some()) {
            match parts[..] {
                [n] => {
                    return Err(format!("the time {shown} is ambiguous: add a unit, as in {n}m or {n}h"));
                }
                [a, b] => {
                    return Err(format!("the time {shown} is ambiguous: write {a}h{b}m or {a}m{b}s"));
                }
                _ => {}
            }
        }
        match clock_seconds(&compact).or_else(|| unit_seconds(&compact)) {
            Some(seconds @ 1..=TEN_YEARS) => Ok(Self(seconds)),
            Some(_) => Err(format!("the time {shown} is out of range: give between 1s and 3650d")),
            None => Err(format!("{shown} is not a time: write it as 90s, 1h30m, 2d or 01:30:00")),
        }
    }
}

fn number(digits: &str) -> Option<u64> {
    digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse::<u32>().ok())?.map(u64::from)
}

/// `[DAYS-]HOURS:MINUTES:SECONDS`
fn clock_seconds(text: &str) -> Option<u64> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let mut parts = clock.splitn(3, ':').map(number);
    let (hours, minutes, seconds) = (parts.next()??, parts.next()??, parts.next()??);
    (minutes < 60 && seconds < 60).then_some(number(days)? * 86_400 + hours * 3_600 + minutes * 60 + seconds)
}

fn unit_seconds(mut text: &str) -> Option<u64> {
    let mut total = None;
    for (unit, size) in UNITS {
        if let Some((count, rest)) = text.split_once(unit) {
            *total.get_or_insert(0) += number(count.trim())? * size;
            text = rest;
        }
    }
    total.filter(|_| text.is_empty())
}

impl fmt::Display for Walltime {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut left = self.0;
        for (unit, size) in UNITS {
            if left >= size || (size == 1 && self.0 == 0) {
                write!(f, "{}{unit}", left / size)?;
                left %= size;
            }
        }
        Ok(())
    }
}

crate::text_value!(Walltime, {
    "type": "string",
    "description": "A length of time with its units, or as [days-]hours:minutes:seconds.",
    "examples": ["90s", "1h30m", "2d", "01:30:00"]
});
