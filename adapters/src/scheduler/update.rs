//! A change to a job that waits.

use rmproxy_protocol::{Error, ErrorKind, Walltime};
use serde::{Deserialize, Serialize};
use std::fmt::Display;

/// One setting at a time, so that it is known which ones a scheduler has taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Update {
    pub id: String,
    pub is_array: bool,
    pub setting: Setting,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Setting {
    Time(Walltime),
    Queue(String),
    Name(String),
}

impl Setting {
    /// Its name in a spec.
    pub fn field(&self) -> &'static str {
        match self {
            Self::Time(_) => "time",
            Self::Queue(_) => "queue",
            Self::Name(_) => "name",
        }
    }

    /// The error for a setting that cannot be changed.
    pub fn unchangeable(&self, why: impl Display) -> Error {
        let hint = format!("cancel the job, and `proxyctl resubmit` it with --{}; it then queues anew", self.field());
        ErrorKind::Unsupported.in_field(self.field(), why).hint(hint)
    }
}

/// Rounds up, for the schedulers that count no seconds.
pub(super) fn in_whole_minutes(time: Walltime) -> Walltime {
    Walltime::from_seconds(time.seconds().next_multiple_of(60))
}

/// `HH:MM:SS`
pub(super) fn clock(time: Walltime) -> String {
    let seconds = time.seconds();
    format!("{:02}:{:02}:{:02}", seconds / 3_600, seconds / 60 % 60, seconds % 60)
}
