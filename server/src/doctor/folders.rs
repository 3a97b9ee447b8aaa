//! Whether the compute nodes can write the folders that jobs need. At many sites the home is read-only there, or absent.

use super::{Finding, check, fine, trial::Trial};
use crate::{daemon::Daemon, jobs::JobCell, limits};
use rmproxy_protocol::{
    ErrorKind, Result, Spec,
    doctor::{Check, CheckStatus},
};
use std::path::Path;

/// Exits with 11 if the folder `$0` is absent, and with 12 if it cannot be written.
const PROBE: &str = r#"[ -d "$0" ] || exit 11; true >"$0/probe" || exit 12"#;

/// If jobs failed, asks a node about their folder, with a job that needs none. Where that is the cause, one check that
/// names it takes the place of theirs.
pub(super) async fn find_cause(trial: &Trial<'_>, scratch: &Path, checks: &mut Vec<Check>) {
    let failed = |name| checks.iter().any(|check| check.name == name && check.status == CheckStatus::Failed);
    if !(failed("exit_code") || failed("output")) || trial.is_over() {
        return;
    }
    let nowhere = Some(String::from("/dev/null"));
    let mut spec = Spec { cwd: Some("/".into()), stdout: nowhere.clone(), stderr: nowhere, ..trial.shell(PROBE) };
    spec.command.get_or_insert_default().push(scratch.to_string_lossy().into());
    let ended = async { trial.reach(&*trial.submit(spec).await?, None).await };
    let trouble = match ended.await.ok().and_then(|job| job.exit_code) {
        Some(11) => "do not have",
        Some(12) => "cannot write",
        _ => return,
    };
    let folder = scratch.parent().unwrap_or(scratch).display();
    let error = ErrorKind::Storage.error(format!("the compute nodes {trouble} {folder}, so jobs cannot run there"));
    let fix = "work in a folder that they can write, such as your scratch space, and check it with `doctor --run --folder DIR`";
    *checks = vec![check("folder", Err(error.hint(fix)))];
}

/// From a command job that has ended.
pub(super) async fn state_visible(trial: &Trial<'_>, job: &JobCell) -> Result<Finding> {
    let mut watching = job.watch();
    let reported = watching.wait_for(|job| job.units.iter().any(|unit| unit.progress.reported_start().is_some()));
    if tokio::time::timeout(limits::LATE_FILE, reported).await.is_ok() && !job.bookkeeping().has_reported_beside {
        return fine("the compute node reported through the state directory");
    }
    Ok(out_of_reach(trial.daemon))
}

/// What recent jobs have shown, with no job of our own.
pub(super) fn seen_out_of_reach(daemon: &Daemon) -> Option<Finding> {
    daemon.jobs.any(|job| job.bookkeeping().has_reported_beside).then(|| out_of_reach(daemon))
}

fn out_of_reach(daemon: &Daemon) -> Finding {
    let state = daemon.places.state.display();
    Finding::Doubtful(
        format!("the compute nodes cannot write {state}: it is read-only or absent there"),
        "jobs then report beside their output, are seen later, and cannot grow; set XDG_STATE_HOME to a folder that the nodes \
         can write, at the top of ~/.bashrc before any test for an interactive shell (zsh: ~/.zshenv, tcsh: ~/.tcshrc)",
    )
}
