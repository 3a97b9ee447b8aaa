use super::quoted;
use std::{fmt, str::FromStr, sync::Arc};

/// The name under which a job is submitted at most once. It is safe as a file name and in a shell.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobKey(Arc<str>);

impl JobKey {
    pub fn generate() -> Self {
        // No look-alike characters: people read keys out and type them.
        let characters = b"23456789abcdefghjkmnpqrstuvwxyz";
        let random = (0..13).map(|_| char::from(characters[fastrand::usize(..characters.len())]));
        Self(std::iter::once('j').chain(random).collect::<String>().into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for JobKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let legal = text.len() <= 64
            && text.starts_with(|c: char| c.is_ascii_alphabetic())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        if legal {
            Ok(Self(text.into()))
        } else {
            Err(format!("{} is not a job key: use a letter, then up to 63 letters, digits, _ or -", quoted(text)))
        }
    }
}

impl fmt::Display for JobKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

crate::text_value!(JobKey, {
    "type": "string",
    "description": "The name under which a job is submitted at most once.",
    "pattern": "^[A-Za-z][A-Za-z0-9_-]{0,63}$"
});

/// A job as a person names it: by key or scheduler id, with `[7]` for one element of an array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobRef {
    pub name: String,
    pub index: Option<u32>,
}

impl From<&JobKey> for JobRef {
    fn from(key: &JobKey) -> Self {
        Self { name: key.to_string(), index: None }
    }
}

impl FromStr for JobRef {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Slurm writes `12_[4-9%2]` for the elements that wait, and `12_[4]` or `12_[4%2]` for the last of them.
        let is_made_of = |text: &str, others: &str| {
            (1..=64 << 10).contains(&text.len()) && text.chars().all(|c| c.is_ascii_digit() || others.contains(c))
        };
        let waiting = text.trim().strip_suffix(']').and_then(|text| text.split_once("_["));
        if let Some((id, ranges)) = waiting.filter(|(id, ranges)| is_made_of(id, "") && is_made_of(ranges, "-,:%")) {
            let index = ranges.split('%').next().and_then(|only| only.parse().ok());
            return Ok(Self { name: if index.is_some() { id } else { text.trim() }.into(), index });
        }
        // Grid Engine writes `12.1-9:1`.
        if text.trim().split_once('.').is_some_and(|(id, range)| is_made_of(id, "") && is_made_of(range, "-:")) {
            return Ok(Self { name: text.trim().into(), index: None });
        }
        let element = text.trim().split_once('[').and_then(|(name, rest)| Some((name, rest.split_once(']')?)));
        // PBS writes `12[].server` for an array, and `12[7].server` for an element.
        let is_pbs = |name: &str, rest: &str| name.parse::<u64>().is_ok() && rest.chars().take(1).all(|c| c == '.');
        let (name, index) = match element.map(|(name, (index, rest))| (name, index, index.parse(), rest)) {
            Some((name, _, Ok(index), rest)) if rest.is_empty() || is_pbs(name, rest) => {
                (format!("{name}{rest}"), Some(index))
            }
            Some((name, "", _, rest)) if is_pbs(name, rest) => (format!("{name}{rest}"), None),
            _ => (text.trim().into(), None),
        };
        // The name goes on schedulers' command lines, where it must not pass for an option or a list.
        let legal = name.len() <= 128
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.@+".contains(c));
        if legal {
            Ok(Self { name, index })
        } else {
            Err(format!("{} does not name a job: give its id or key, and JOB[7] for an array element", quoted(text)))
        }
    }
}

impl fmt::Display for JobRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)?;
        self.index.map_or(Ok(()), |index| write!(f, "[{index}]"))
    }
}

crate::text_value!(JobRef, {
    "type": ["string", "integer"],
    "description": "A job's key or scheduler id. JOB[7] names one element of an array."
});
