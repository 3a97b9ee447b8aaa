//! Puts the shim into the command of each rank, for a job that waits for a debugger.

use super::{choice, ranks::Ranks};
use crate::job::invalid;
use rmproxy_protocol::{
    Result,
    shim::{Mode, Shim},
};

/// The ranks' command, with the shim if the job asks for it.
pub(super) fn around(ranks: &Ranks, launcher: &str) -> Result<Vec<String>> {
    let (work, mut command) = (ranks.input.work, ranks.command.clone());
    let (Some(binary), Some(wait)) = (ranks.input.shim_binary, work.wait_for_debugger) else { return Ok(command) };
    let field = "wait_for_debugger";
    if launcher == "bluegene" {
        return Err(invalid(field, "a BlueGene's nodes cannot run proxyctl", "leave it out"));
    } else if let Some(program) = choice::own_launcher(ranks) {
        let problem = format!("{program} starts the ranks itself, so they are out of reach");
        return Err(invalid(field, problem, format!("leave {program} out of the command, as in `-n 4 -- ./a.out`")));
    }
    let shim = Shim { size: if launcher == "none" { 1 } else { ranks.count }, mode: Mode::Hold(wait.seconds()) };
    // After the wrapper: the debugger is to get the program.
    let at = work.wrapper.len();
    command.splice(at..at, [binary.into()].into_iter().chain(shim.words()));
    Ok(command)
}
