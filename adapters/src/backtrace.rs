//! Where a job with `backtrace` keeps its records, and the shell code that it needs.

use crate::report::Token;
use rmproxy_protocol::{
    Walltime,
    shim::{Mode, RECORD_AT},
};

/// In the state directory. It has a folder for each key.
pub const TOP_FOLDER: &str = "backtraces";
/// A batch script may put this variable before its program. It names the job's `starter`.
pub(crate) const STARTER_VARIABLE: &str = "RMPROXY_SHIM";
/// The starter once a debugger has the ranks of one launch, so that the script's later launches run freely.
/// Like srun and mpirun, it also looks in the job's directory.
pub const IDLE_STARTER: &str = r#"#!/bin/sh
command -v "$1" >/dev/null || ! [ -f "$1" ] || exec ./"$@"
exec "$@"
"#;
/// The stacks are recorded a tenth of the time limit before it, within these seconds.
const LEAD: (u64, u64) = (1, 30);

/// The folder of a job's records in the state directory.
pub fn folder(state: &str, token: &Token) -> String {
    format!("{state}/{TOP_FOLDER}/{}/{:08x}", token.key, token.nonce)
}

/// The file with which a batch script starts its program. For a debugger it is beside the folder, which only a job with
/// `backtrace` has.
pub fn starter(state: &str, token: &Token, records: bool) -> String {
    folder(state, token) + if records { "/shim" } else { ".hold" }
}

/// Where nodes that cannot write the state directory put them.
pub fn spare_folder(cwd: &str, token: &Token) -> String {
    format!("{}/.rmproxy-backtraces-{}-{:08x}", cwd.trim_end_matches('/'), token.key, token.nonce)
}

pub(crate) fn recording(state: &str, cwd: &str, token: &Token) -> Mode {
    Mode::Backtrace { folder: folder(state, token), spare: spare_folder(cwd, token) }
}

/// The line with which a job's script tells the shim when its time is nearly over.
pub(crate) fn note_time(limit: Walltime) -> String {
    let seconds = limit.seconds().saturating_sub((limit.seconds() / 10).clamp(LEAD.0, LEAD.1));
    format!("export {RECORD_AT}=$(($(command -p date +%s) + {}))", seconds.min(u32::MAX.into()))
}
