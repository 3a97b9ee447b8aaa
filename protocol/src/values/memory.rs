use super::quoted;
use std::{fmt, str::FromStr};

const MAX_MEBIBYTES: f64 = (1u64 << 30) as f64;

/// An amount of memory in whole mebibytes, the finest unit that every scheduler takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Memory(u64);

impl Memory {
    pub const fn from_mebibytes(mebibytes: u64) -> Self {
        Self(mebibytes)
    }

    pub const fn mebibytes(self) -> u64 {
        self.0
    }
}

impl FromStr for Memory {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let shown = quoted(text);
        let malformed = || format!("{shown} is not an amount of memory: write it as 512M, 4G or 1.5T");
        let lower = text.trim().to_ascii_lowercase();
        let (amount, unit) =
            lower.split_at(lower.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(lower.len()));
        let count: f64 = amount.parse().map_err(|_| malformed())?;
        let scale = match unit.trim_start() {
            "" => {
                return Err(format!("the memory {shown} is ambiguous: add a unit, as in {amount}M or {amount}G"));
            }
            "k" | "kb" | "kib" => 1.0 / 1024.0,
            "m" | "mb" | "mib" => 1.0,
            "g" | "gb" | "gib" => 1024.0,
            "t" | "tb" | "tib" => 1024.0 * 1024.0,
            _ => return Err(malformed()),
        };
        let mebibytes = (count * scale).ceil();
        if !(1.0..=MAX_MEBIBYTES).contains(&mebibytes) {
            return Err(format!("the memory {shown} is out of range: give between 1M and 1024T"));
        }
        Ok(Self(mebibytes as u64))
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match [('T', 1 << 20), ('G', 1 << 10)]
            .into_iter()
            .find(|&(_, size)| self.0 >= size && self.0.is_multiple_of(size))
        {
            Some((unit, size)) => write!(f, "{}{unit}", self.0 / size),
            None => write!(f, "{}M", self.0),
        }
    }
}

crate::text_value!(Memory, {
    "type": "string",
    "description": "An amount of memory with its unit. Units are powers of 1024.",
    "examples": ["512M", "4G", "1.5T"]
});
