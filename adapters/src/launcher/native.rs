//! The scheduler's own command for starting ranks, as a custom profile describes it.

use super::{launch::Launch, ranks::Ranks};
use crate::job::invalid;
use rmproxy_protocol::Result;

pub(super) fn launch(ranks: &Ranks) -> Result<Launch> {
    let missing = || invalid("launcher", "this cluster has no command of its own for ranks", "use mpirun");
    let starter = ranks.input.shell.rank_starter.as_ref().ok_or_else(missing)?;
    let (words, rank_variable) = (starter.command(ranks.count, ranks.threads()), &starter.rank_variable);
    if ranks.labels() {
        let fix = "give the scheduler's own option in `launcher_args`";
        return Err(invalid("labels", "the launcher `native` cannot label lines", fix));
    }
    let tell_rank = format!("export RMPROXY_RANK=\"${{{rank_variable}?}}\" RMPROXY_SIZE={}; exec \"$@\"", ranks.count);
    let shell = ["/bin/sh", "-c", &tell_rank, "rank"].map(String::from);
    // Such commands tend to copy mpirun's `:`.
    ranks.arguments_of("the launcher")?;
    let command = [&ranks.input.work.launcher_args[..], &shell, &ranks.command].concat();
    Ok(Launch { launcher: words, command, ..Launch::default() })
}
