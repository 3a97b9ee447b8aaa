//! Where a job with `backtrace` keeps its records, and the shell code that it needs.

use crate::report::Token;
use rmproxy_protocol::{
    Walltime,
    shim::{Mode, RECORD_AT},
};

/// In the state directory. It has a folder for each key.
pub const TOP_FOLDER: &str = "backtraces";
/// A batch script may put this variable before its program. It names `STARTER_FILE` in the job's folder.
pub(crate) const STARTER_VARIABLE: &str = "RMPROXY_SHIM";
pub const STARTER_FILE: &str = "shim";
/// The stacks are recorded a tenth of the time limit before it, within these seconds.
const LEAD: (u64, u64) = (1, 30);

/// The folder of a job's records in the state directory.
pub fn folder(state: &str, token: &Token) -> String {
    format!("{state}/{TOP_FOLDER}/{}/{:08x}", token.key, token.nonce)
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
