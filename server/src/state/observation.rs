//! What can be learned about a job. Journals store these, one to a line.

use jiff::Timestamp;
use rmproxy_adapters::{OutputFiles, scheduler::Status};
use rmproxy_protocol::{Diagnostic, Indices, JobKey, Signal};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Observation {
    /// When we learned it; for a poll, when the poll began.
    pub at: Timestamp,
    /// The elements that it is about; `None` is the whole job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub indices: Option<Indices>,
    pub fact: Fact,
}

impl Observation {
    pub(crate) fn now(indices: Option<Indices>, fact: Fact) -> Self {
        Self { at: Timestamp::now(), indices, fact }
    }
}

/// The kinds are closed: release 0.1.0 reads the same journals, and calls any other kind damaged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fact {
    /// The scheduler has the job.
    Accepted {
        id: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        diagnostics: Vec<Diagnostic>,
    },
    /// The scheduler has a part of the array, other than the first.
    PartAccepted {
        part: usize,
        id: String,
    },
    /// Something that the job's owner should know came up after its intent was stored.
    Noted(Diagnostic),
    /// The submit command ended without saying whether it queued the job.
    Unclear {
        reason: String,
    },
    /// The scheduler said where the job writes.
    Located(OutputFiles),
    /// A companion was submitted for the job.
    Grew {
        allocation: JobKey,
    },
    CancelRequested,
    /// The cancel command ran. It is `confirmed` if the job was known to be alive just before.
    CancelSent {
        confirmed: bool,
    },
    /// The job's own report, with the time at which it was made.
    Started {
        attempt: u32,
        time: Timestamp,
        interconnect: Option<String>,
    },
    Exited {
        attempt: u32,
        exit: Exit,
    },
    /// The scheduler's word.
    Seen {
        attempt: u32,
        status: Arc<Status>,
    },
    /// The scheduler has known nothing of the job for long enough.
    Gone,
}

impl Fact {
    pub(crate) fn accepted(part: usize, id: String) -> Self {
        if part == 0 { Self::Accepted { id, diagnostics: Vec::new() } } else { Self::PartAccepted { part, id } }
    }

    pub(super) fn attempt(&self) -> Option<u32> {
        match self {
            Self::Started { attempt, .. } | Self::Exited { attempt, .. } | Self::Seen { attempt, .. } => Some(*attempt),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Exit {
    pub time: Timestamp,
    pub code: i32,
    /// The program exited with that code, and no signal killed it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_own_code: bool,
    /// The gravest signal that the job's script saw.
    pub signal: Option<Signal>,
    /// Nothing suggests that the scheduler had a hand in it.
    pub decisive: bool,
}
