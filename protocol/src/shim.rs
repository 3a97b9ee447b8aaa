//! The command line of the shim, the role of `proxyctl` that a rank starts under.
//!
//! A job's script holds these words, and may start after an upgrade, so they never change.

/// The first argument.
pub const ROLE: &str = "rank-shim";

/// What the shim is to do with the program, whose words follow these.
#[derive(Clone, Debug, PartialEq)]
pub struct Shim {
    /// The number of the job's ranks.
    pub size: u32,
    pub mode: Mode,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Mode {
    /// Wait so many seconds for a debugger, and then become the program.
    Hold(u64),
}

impl Shim {
    /// The number of arguments before the program.
    pub const WORDS: usize = 4;

    pub fn words(&self) -> [String; Self::WORDS] {
        let (mode, value) = match &self.mode {
            Mode::Hold(seconds) => ("hold", seconds.to_string()),
        };
        [ROLE.into(), self.size.to_string(), mode.into(), value]
    }

    /// Reads the first arguments of a process. `None` if they are not a shim's.
    pub fn parse<'a>(mut words: impl Iterator<Item = &'a str>) -> Option<Self> {
        let size = words.next().filter(|role| *role == ROLE).and_then(|_| words.next())?.parse().ok()?;
        let mode = match (words.next()?, words.next()?) {
            ("hold", seconds) => Mode::Hold(seconds.parse().ok()?),
            _ => return None,
        };
        Some(Self { size, mode })
    }
}
