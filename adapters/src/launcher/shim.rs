//! Puts the shim into the command of each rank, for `wait_for_debugger` or `backtrace`.

use super::{
    choice,
    own_line::program_at,
    ranks::{Ranks, is_container},
};
use crate::job::invalid;
use rmproxy_protocol::{
    Result,
    shim::{Mode, Shim},
};

/// The ranks' command, with the shim if the job asks for it.
pub(super) fn around(ranks: &Ranks, launcher: &str) -> Result<Vec<String>> {
    let (work, mut command) = (ranks.input.work, ranks.command.clone());
    let Some(binary) = ranks.input.shim_binary else { return Ok(command) };
    // A debugger is to get the program itself. Tracing follows a wrapper's children, and would keep a container's
    // starter from becoming root.
    let is_in_container = work.wrapper.iter().any(|word| is_container(word));
    let (field, mode, follows_wrapper) = match work.wait_for_debugger {
        Some(wait) => ("wait_for_debugger", Mode::Hold(wait.seconds()), true),
        None => ("backtrace", ranks.input.recording.clone(), is_in_container),
    };
    // In the user's own line of a launcher, only that knows the number of ranks.
    let in_own_line = program_at(&Vec::from_iter(command.iter().map(String::as_str)));
    let in_own_line = in_own_line.filter(|_| launcher == "none");
    let refusal = match choice::own_launcher(ranks) {
        _ if launcher == "bluegene" => Some(invalid(field, "a BlueGene's nodes cannot run proxyctl", "leave it out")),
        Some(_) if in_own_line.is_some() => None,
        Some(program) => {
            let problem = format!("{program} starts the ranks itself, so they are out of reach");
            Some(invalid(field, problem, format!("leave {program} out of the command, as in `-n 4 -- ./a.out`")))
        }
        None if is_container(&work.command[0]) => {
            let fix = "give the words that start the container as `wrapper`, and the program as the command";
            Some(invalid(field, "the program inside the container is out of reach", fix))
        }
        None => None,
    };
    if let Some(refusal) = refusal {
        return if ranks.input.job.is_explicit(field) { Err(refusal) } else { Ok(command) };
    }
    let size = if launcher == "none" { 1 } else { ranks.count };
    let shim = Shim { size: in_own_line.map_or(size, |_| 0), mode };
    let at = in_own_line.unwrap_or(if follows_wrapper { work.wrapper.len() } else { 0 });
    command.splice(at..at, [binary.into()].into_iter().chain(shim.words()));
    Ok(command)
}
