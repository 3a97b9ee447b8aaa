//! What an explanation is made from.

use crate::scheduler::{Insight, Meaning};
use jiff::Timestamp;
use rmproxy_protocol::{Job, Spec, backtrace::Record, explain::LogTail};

/// All that is known about a job.
pub struct Facts {
    /// A plain job, or one element.
    pub job: Job,
    /// The array that was asked about, for which `job` speaks.
    pub array: Option<Job>,
    /// `None` for a job that was submitted elsewhere.
    pub spec: Option<Spec>,
    pub insight: Insight,
    pub meaning: Option<Meaning>,
    pub log: Option<LogTail>,
    /// Why its output file cannot be written now.
    pub output_obstacle: Option<String>,
    /// It would have reported its start, and did not.
    pub never_began: bool,
    /// Why the scheduler could not be asked.
    pub silence: Option<String>,
    /// Set for a job that runs, if it was looked at.
    pub live: Option<Live>,
    /// What the nodes have recorded in this attempt, if the job has `backtrace`.
    pub records: Option<Vec<Record>>,
    pub now: Timestamp,
}

/// What was seen of a running job.
pub struct Live {
    /// Or else why its nodes gave none.
    pub sample: Result<rmproxy_protocol::usage::Sample, String>,
    /// When its output or error file last changed. `None` while both are empty.
    pub last_output: Option<Timestamp>,
}

impl Facts {
    pub(super) fn label(&self) -> String {
        self.job.label()
    }

    /// How a command names the job: a shell would expand brackets.
    pub(super) fn argument(&self) -> String {
        let label = self.label();
        if label.contains('[') { format!("'{label}'") } else { label }
    }
}
