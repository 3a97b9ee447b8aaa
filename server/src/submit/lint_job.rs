//! The linter's part in `job.submit` and `job.preview`.

use super::drafting::read_script;
use crate::{
    cluster::{Cluster, Freshness},
    daemon::Daemon,
    sys::{
        file_threads::{blocking_on, computing},
        files::absolute,
        process::Caller,
    },
};
use rmproxy_adapters::{
    lint::{Subject, Surroundings},
    scheduler::SchedulerKind,
};
use rmproxy_protocol::{Diagnostic, Error, ErrorKind, Fix, Result, Severity, Spec};
use std::sync::Arc;

/// What adapters say about a script's directives, and the linter says with a place.
const ALSO_LINTED: [&str; 4] = ["accidental_directive", "directive_ignored", "foreign_directive", "ignored_directive"];
/// They are stored with the job, and sent with each of its changes.
const MOST_KEPT: usize = 20;
/// The same goes for their fixes, and one fix can hold the whole script.
const MOST_FIX_BYTES: usize = 4 << 10;

/// `None` if the job was not linted.
pub(super) struct Findings(Option<Vec<Diagnostic>>);

pub(super) async fn check(
    daemon: &Daemon,
    cluster: &Cluster,
    caller: &Caller,
    spec: &Arc<Spec>,
    no_lint: Option<bool>,
) -> Result<Findings> {
    if no_lint == Some(true) {
        return Ok(Findings(None));
    }
    let backend = cluster.backend().await?;
    let mut script = spec.script_text.clone();
    if let Some(path) = &spec.script {
        let home = &daemon.places.home;
        let cwd = absolute(spec.cwd.as_deref().unwrap_or("."), &caller.cwd, home);
        let path = absolute(path, &cwd.to_string_lossy(), home);
        // Drafting says why it cannot be read.
        let Ok(file) = blocking_on(path.clone(), move || read_script(&path)).await else { return Ok(Findings(None)) };
        script = Some(file.text);
    }
    let (opened, spec, env) = (backend.clone(), spec.clone(), caller.env.clone());
    let is_script = script.is_some();
    let read = move || {
        // A submit creates the folders of the job's output.
        let (profile, version) = (Some(&*opened.profile), opened.scheduler.version());
        Subject::job(&spec, script, &Surroundings { profile, target: None, version, env: &env, folder_exists: None })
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
    Ok(Findings(Some(subject.conclude(live, backend.capabilities.bluegene.as_deref()))))
}

fn is_error(diagnostic: &Diagnostic) -> bool {
    diagnostic.severity == Severity::Error
}

impl Findings {
    pub(super) fn refusal(&self) -> Result<()> {
        let all = self.0.as_deref().unwrap_or_default();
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

    pub(super) fn add_to(self, planned: &mut Vec<Diagnostic>) {
        let Some(mut found) = self.0 else { return };
        if found.iter().any(|found| found.code.contains("directive")) {
            planned.retain(|planned| !ALSO_LINTED.contains(&planned.code.as_str()));
        }
        planned.retain(|planned| found.iter().all(|found| found.code != planned.code));
        found.sort_by_key(|found| !is_error(found));
        let bytes = |fix: &Fix| fix.edits.iter().map(|edit| size_of_val(edit) + edit.text.len()).sum::<usize>();
        for found in &mut found {
            if found.fix.take_if(|fix| bytes(fix) > MOST_FIX_BYTES).is_some() {
                found.hint = Some("`proxyctl lint --fix` repairs the script".into());
            }
        }
        planned.splice(..0, found.into_iter().take(MOST_KEPT));
    }
}
