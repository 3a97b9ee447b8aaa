//! The scheduler's own command for starting ranks, as a custom profile describes it.

use super::{Launch, Ranks};
use crate::plan::invalid;
use rmproxy_protocol::Result;

/// A command that starts all the ranks.
#[derive(Clone, Debug)]
pub struct RankStarter {
    /// The program and its options, which the ranks' command follows.
    pub words: Vec<String>,
    /// It holds the rank, from 0, in each process.
    pub rank_variable: String,
}

pub(super) fn launch(ranks: &Ranks) -> Result<Launch> {
    let starter = ranks.request.scheduler.rank_starter(ranks.count, ranks.spec.cpus_per_task.map_or(1, u32::from));
    let missing = || invalid("launcher", "this cluster has no command of its own for ranks", "use mpirun");
    let RankStarter { words, rank_variable } = starter.ok_or_else(missing)?;
    if ranks.labels() {
        let fix = "give the scheduler's own option in `launcher_args`";
        return Err(invalid("labels", "the launcher `native` cannot label lines", fix));
    }
    let tell_rank = format!("export RMPROXY_RANK=\"${{{rank_variable}?}}\" RMPROXY_SIZE={}; exec \"$@\"", ranks.count);
    let shell = ["/bin/sh", "-c", &tell_rank, "rank"].map(String::from);
    // Such commands tend to copy mpirun's `:`.
    ranks.arguments_of("the launcher")?;
    let command = [&ranks.spec.launcher_args[..], &shell, &ranks.command].concat();
    Ok(Launch { launcher: words, command, ..Launch::default() })
}
