//! The command line of the shim, the role of `proxyctl` that a rank starts under.
//!
//! A job's script holds these words, and may start after an upgrade, so they never change.

/// The first argument.
pub const ROLE: &str = "rank-shim";
/// The variable that says when to record all stacks, in seconds since 1970.
pub const RECORD_AT: &str = "RMPROXY_RECORD_AT";

/// What the shim is to do with the program, whose words follow these.
#[derive(Clone, Debug, PartialEq)]
pub struct Shim {
    /// The number of the job's ranks. It is 0 where only the launcher knows it.
    pub size: u32,
    pub mode: Mode,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Mode {
    /// Wait so many seconds for a debugger, and then become the program.
    Hold(u64),
    /// Have the program traced, and then become it. Records go to `folder`, or to `spare` if that cannot be written.
    Backtrace { folder: String, spare: String },
}

impl Shim {
    pub fn words(&self) -> Vec<String> {
        let mode = match &self.mode {
            Mode::Hold(seconds) => vec!["hold".into(), seconds.to_string()],
            Mode::Backtrace { folder, spare } => vec!["backtrace".into(), folder.clone(), spare.clone()],
        };
        [vec![ROLE.into(), self.size.to_string()], mode].concat()
    }

    /// Reads the first arguments of a process. `None` if they are not a shim's.
    pub fn parse<'a>(mut words: impl Iterator<Item = &'a str>) -> Option<Self> {
        let size = words.next().filter(|role| *role == ROLE).and_then(|_| words.next())?.parse().ok()?;
        let mode = match (words.next()?, words.next()?) {
            ("hold", seconds) => Mode::Hold(seconds.parse().ok()?),
            ("backtrace", folder) => Mode::Backtrace { folder: folder.into(), spare: words.next()?.into() },
            _ => return None,
        };
        Some(Self { size, mode })
    }
}
