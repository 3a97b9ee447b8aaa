//! Runs the command once, on the job's first node.

use super::{launch::Launch, ranks::Ranks};
use crate::job::invalid;
use rmproxy_protocol::Result;

pub(super) fn launch(ranks: &Ranks) -> Result<Launch> {
    ranks.refuse_launcher_args("none")?;
    if ranks.labels() && ranks.input.job.is_explicit("labels") {
        return Err(invalid("labels", "the launcher `none` knows no ranks", "leave it out, or choose a `launcher`"));
    }
    Ok(Launch { command: ranks.command.clone(), ..Launch::default() })
}
