//! The linter's part in `job.submit` and `job.preview`.

use crate::{
    cluster::{Backend, Cluster, Freshness},
    sys::{file_threads::computing, process::Caller},
};
use rmproxy_adapters::{
    job::ResolvedJob,
    lint::{LintContext, Subject},
    scheduler::SchedulerKind,
};
use rmproxy_protocol::{Diagnostic, Error, ErrorKind, Fix, Result, Severity};
use std::sync::Arc;

/// They are stored with the job, and sent with each of its changes.
const MOST_KEPT: usize = 20;
/// The same goes for their fixes, and one fix can hold the whole script.
const MOST_FIX_BYTES: usize = 4 << 10;

/// What the linter found. It is empty for a job that was not linted.
#[derive(Default)]
pub(super) struct Linted(Vec<Diagnostic>);

pub(super) async fn check(
    cluster: &Cluster,
    backend: &Arc<Backend>,
    caller: &Caller,
    job: &Arc<ResolvedJob>,
) -> Linted {
    let is_script = job.script().is_some();
    let (opened, job, env) = (backend.clone(), job.clone(), caller.env.clone());
    let read = move || {
        // A submit creates the folders of the job's output.
        let (profile, version) = (Some(&*opened.profile), opened.scheduler.version());
        Subject::job(&job, &LintContext { profile, target: None, version, env: &env, folder_exists: None })
    };
    let subject = if is_script { computing(read).await } else { read() };
    let mut live = Vec::new();
    if backend.profile.scheduler != SchedulerKind::LOCAL && subject.asks_for_something() {
        for freshness in [Freshness::Cached, Freshness::Current] {
            let facts = cluster.facts.get(backend.profile.clone(), freshness, std::future::ready(Ok(backend.clone())));
            // Without facts, the scheduler's own answer to the submit is the check.
            live = facts.await.map(|facts| subject.against(&facts)).unwrap_or_default();
            if !live.iter().any(is_error) {
                break;
            }
        }
    }
    Linted(subject.conclude(live, backend.capabilities.bluegene.as_deref()))
}

fn is_error(diagnostic: &Diagnostic) -> bool {
    diagnostic.severity == Severity::Error
}

impl Linted {
    pub(super) fn refusal(&self) -> Result<()> {
        let all = &self.0;
        let errors: Vec<_> = all.iter().filter(|found| is_error(found)).collect();
        let Some(first) = errors.first() else { return Ok(()) };
        let more = if errors.len() > 1 { format!(" (and {} more)", errors.len() - 1) } else { String::new() };
        let remedy = match errors.iter().all(|error| error.fix.is_some()) {
            true => "`proxyctl lint --fix` repairs the script",
            false => "correct it",
        };
        let refusal = ErrorKind::InvalidSpec.error(format!("the job was not submitted: {}{more}", first.message));
        Err(Error { diagnostics: all.to_vec(), ..refusal.hint(format!("{remedy}; --no-lint skips these checks")) })
    }

    /// Those to keep with the job, errors first.
    pub(super) fn into_kept(self) -> Vec<Diagnostic> {
        let mut found = self.0;
        found.sort_by_key(|found| !is_error(found));
        let bytes = |fix: &Fix| fix.edits.iter().map(|edit| size_of_val(edit) + edit.text.len()).sum::<usize>();
        for found in &mut found {
            if found.fix.take_if(|fix| bytes(fix) > MOST_FIX_BYTES).is_some() {
                found.hint = Some("`proxyctl lint --fix` repairs the script".into());
            }
        }
        found.truncate(MOST_KEPT);
        found
    }
}
