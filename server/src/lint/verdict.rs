//! What a submit would say about a file beyond the linter's rules. It comes from a preview, so the two cannot disagree.

use crate::{daemon::Daemon, submit, sys::process::Caller};
use rmproxy_adapters::lint::as_diagnostic;
use rmproxy_protocol::{Diagnostic, ErrorKind, Severity, Spec, messages::PreviewParams};

/// The warnings of a preview that are about the file alone.
const WARNINGS: [&str; 3] = ["missing_mpi_plugin", "odd_row", "scheduler_option_as_argument"];

/// Fields that name a file, which may be written or sent only later.
const FILES: [&str; 2] = ["script", "parameters"];

pub(super) async fn of_submit(daemon: &Daemon, caller: Caller, cluster: &str, spec: Spec) -> Vec<Diagnostic> {
    let params = PreviewParams { within: None, cluster: Some(cluster.into()), spec, no_lint: Some(true) };
    match Box::pin(submit::preview(daemon, caller, params)).await {
        Ok(preview) => {
            let counts = |found: &Diagnostic| found.severity == Severity::Error || WARNINGS.contains(&&*found.code);
            preview.diagnostics.into_iter().filter(counts).collect()
        }
        Err(error) if error.field.as_deref().is_some_and(|field| FILES.contains(&field)) => Vec::new(),
        Err(error) if [ErrorKind::InvalidSpec, ErrorKind::Unsupported].contains(&error.kind) => {
            vec![as_diagnostic("refused", error)]
        }
        Err(_) => Vec::new(),
    }
}
