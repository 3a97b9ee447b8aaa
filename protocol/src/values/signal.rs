use super::quoted;
use std::{fmt, str::FromStr};

/// In the order of their numbers on Linux, from 1.
const NAMES: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM", "TERM",
    "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO",
    "PWR", "SYS",
];

/// One of the standard signals. It is displayed without `SIG`, as `kill -s` takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal(u8);

impl Signal {
    pub const HUP: Self = Self(1);
    pub const INT: Self = Self(2);
    pub const KILL: Self = Self(9);
    pub const TERM: Self = Self(15);
    pub const CONT: Self = Self(18);
    pub const STOP: Self = Self(19);

    pub fn from_number(number: i32) -> Option<Self> {
        (1..=NAMES.len() as i32).contains(&number).then_some(Self(number as u8))
    }

    pub fn number(self) -> i32 {
        self.0.into()
    }
}

impl FromStr for Signal {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let upper = text.trim().to_ascii_uppercase();
        let name = upper.strip_prefix("SIG").unwrap_or(&upper);
        let by_name = NAMES.iter().position(|known| *known == name).map(|position| position as i32 + 1);
        by_name
            .or_else(|| name.parse().ok())
            .and_then(Self::from_number)
            .ok_or_else(|| format!("{} is not a signal: give a name such as USR1, TERM or INT", quoted(text)))
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(NAMES[usize::from(self.0) - 1])
    }
}

crate::text_value!(Signal, {
    "type": ["string", "integer"],
    "description": "A signal's name, with or without SIG, or its number on Linux."
});
