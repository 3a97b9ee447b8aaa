//! Says why a job waits or ended: facts in, words out. Nothing is claimed that the facts do not show.

mod ending;
mod log;

mod usage;
mod waiting;

use crate::scheduler::{Insight, Meaning};
use jiff::Timestamp;
use rmproxy_protocol::{
    Job, Spec, State,
    explain::{Cause, Explanation, LogTail},
};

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
    pub now: Timestamp,
}

impl Facts {
    fn label(&self) -> String {
        label(&self.job)
    }

    /// How a command names the job: a shell would expand brackets.
    fn argument(&self) -> String {
        let label = self.label();
        if label.contains('[') { format!("'{label}'") } else { label }
    }

    /// How to run it again with other `flags`.
    fn again(&self, flags: &str) -> String {
        let target = match &self.array {
            Some(array) if self.job.state == State::Completed => label(array),
            Some(array) if array.is_final => format!("{} --failed", label(array)),
            _ => self.argument(),
        };
        match (&self.spec, flags) {
            (None, "") => "submit it again".into(),
            (None, _) => format!("submit it again with the equivalent of {flags}"),
            (Some(_), "") => format!("`proxyctl resubmit {target}`"),
            (Some(_), _) => format!("`proxyctl resubmit {target} {flags}`"),
        }
    }
}

fn label(job: &Job) -> String {
    job.id.clone().unwrap_or_else(|| job.reference().to_string())
}

struct Finding {
    cause: Cause,
    /// What follows "job 12".
    words: String,
    details: Vec<String>,
    advice: Vec<String>,
    suggested: Option<Spec>,
}

impl Finding {
    fn new(cause: Cause, words: impl Into<String>) -> Self {
        Self { cause, words: words.into(), details: Vec::new(), advice: Vec::new(), suggested: None }
    }

    fn advise(mut self, advice: impl Into<String>) -> Self {
        self.advice.push(advice.into());
        self
    }
}

pub fn explain(facts: Facts) -> Explanation {
    let (job, usage) = (&facts.job, usage::of(&facts));
    let mut finding = match job.state {
        State::Completed => usage::review(&facts, usage.as_ref()),
        state if state.is_final() => ending::find(&facts),
        _ => waiting::find(&facts),
    };
    let mut summary = format!("job {} {}", facts.label(), finding.words);
    if let Some((whole, array)) = facts.array.as_ref().and_then(|whole| Some((whole, whole.array.as_ref()?))) {
        let counts: Vec<_> = array.counts.iter().map(|(state, count)| format!("{count} {state}")).collect();
        let counts = format!("array {}: {}", label(whole), counts.join(", "));
        summary = if job.state == State::Completed { counts } else { format!("{counts}; {summary}") };
        finding.details.extend((job.state == State::Completed).then(|| format!("{} ran longest", facts.label())));
    }
    finding.details.extend(usage.iter().flat_map(usage::describe));
    finding.details.extend((job.attempt > 1).then(|| format!("it was requeued: this is attempt {}", job.attempt)));
    finding.details.extend(facts.insight.remarks.iter().map(|remark| format!("the scheduler says: {remark}")));
    finding.details.extend(facts.silence.iter().map(|why| format!("this is from our records alone: {why}")));
    let is_blocked = matches!(finding.cause, Cause::Dependency | Cause::DependencyFailed);
    let blocking = facts.insight.parents.iter().filter(|parent| is_blocked && parent.blocks());
    Explanation {
        cause: finding.cause,
        summary: summary.replace(['\n', '\r'], " "),
        details: finding.details,
        advice: finding.advice,
        suggested: finding.suggested,
        estimated_start: waiting::estimate(&facts, finding.cause),
        blocked_by: blocking.map(|parent| parent.name.clone()).collect(),
        usage,
        log: facts.log,
        element: facts.array.is_some().then(|| facts.job.clone()),
        job: facts.array.unwrap_or(facts.job),
    }
}

#[cfg(test)]
mod tests;
