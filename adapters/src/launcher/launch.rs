//! What a launcher contributes to a job's script.

use crate::labels::Labels;
use rmproxy_protocol::Diagnostic;

/// The label of `srun` and `fork`.
pub(super) const PLAIN_LABEL: &str = "{rank}: ";

/// A launcher's part of the job's script.
#[derive(Default)]
pub(crate) struct Launch {
    /// Shell code to run first. It may add options for the launcher to `"$@"`.
    pub preparation: Vec<String>,
    /// The launcher and its options, which `"$@"` follows. Empty if the script starts the ranks itself.
    pub launcher: Vec<String>,
    /// The user's options for the launcher, and what it is to run.
    pub command: Vec<String>,
    /// Where in `command` the shell goes that each rank starts as. `preparation` sets `$rmproxy_sh` and `$rmproxy_rank` for it.
    pub rank_shell_at: Option<usize>,
    /// Shell code that starts each rank with `rmproxy_start`, instead of starting the command once.
    pub start: Option<String>,
    /// Shell code to run when the ranks have ended.
    pub cleanup: Option<&'static str>,
    /// Shell code that sends the signal `$1` to the ranks, if signalling what was started will not do.
    pub forward: Option<String>,
    /// The signals that the launcher passes on to the ranks and survives, if not all.
    pub signals: Option<&'static str>,
    /// `preparation` sets `$rmproxy_launcher`, which is run in the place of the first word of `launcher`.
    pub finds_launcher: bool,
    /// It says on its standard output when a rank died of a signal, and nothing when one exited.
    pub names_signals: bool,
    /// What its lines start with when it labels them.
    pub label_formats: Vec<String>,
    /// The interconnects whose `launcher_args` are for another launcher.
    pub foreign_interconnects: Vec<String>,
    pub labels: Option<Labels>,
    /// Which launcher this is and why, for a job with several ranks.
    pub explanation: Option<Diagnostic>,
}

impl Launch {
    pub(crate) fn argv(&self) -> Vec<String> {
        [&self.launcher[..], &self.command].concat()
    }
}
