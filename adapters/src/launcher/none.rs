//! Runs the command once, on the job's first node.

use super::{Launch, Ranks};
use crate::plan::invalid;
use rmproxy_protocol::Result;

pub(super) fn launch(ranks: &Ranks) -> Result<Launch> {
    ranks.refuse_launcher_args("none")?;
    if ranks.request.spec.labels == Some(true) {
        return Err(invalid("labels", "the launcher `none` knows no ranks", "leave it out, or choose a `launcher`"));
    }
    Ok(Launch { command: ranks.command.clone(), ..Launch::default() })
}
