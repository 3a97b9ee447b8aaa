//! Settings that certain programs need, and that a job would otherwise find out one submit at a time.

use super::warning;
use crate::job::is_torchrun;
use rmproxy_protocol::{Diagnostic, Signal, Spec, reading::quoted};

const LAUNCHERS: [&str; 3] = ["srun", "mpirun", "mpiexec"];
const RANK_VARIABLES: [&str; 4] = ["RMPROXY_RANK", "RMPROXY_SIZE", "RMPROXY_LOCAL_RANK", "RMPROXY_LOCAL_SIZE"];

pub(super) fn check(spec: &Spec, defaults: &Spec) -> Vec<Diagnostic> {
    let command = spec.command.as_deref().unwrap_or_default();
    let launcher = spec.launcher.as_deref().or(defaults.launcher.as_deref()).unwrap_or("auto");
    let found = [
        array_as_name(spec),
        torchrun(spec, command, launcher),
        gromacs(spec, command),
        own_launcher(command, launcher),
    ];
    found.into_iter().flatten().collect()
}

/// The `-J` of PBS is an array, and that of LSF may end in one.
fn array_as_name(spec: &Spec) -> Option<Diagnostic> {
    let name = spec.name.as_deref().filter(|_| spec.array.is_none())?;
    let indices = name.split_once('[').and_then(|(_, rest)| rest.split_once(']')).map_or(name, |(inner, _)| inner);
    let (first, last) = indices.split(':').next()?.split_once('-')?;
    (first.parse::<u32>().ok()? <= 1 && last.parse::<u32>().is_ok()).then(|| {
        let problem = format!("{} only names the job, which is not an array", quoted(name));
        warning("array_as_name", "name", problem, format!("for an array, give --array {indices}"))
    })
}

fn torchrun(spec: &Spec, command: &[String], launcher: &str) -> Option<Diagnostic> {
    let has_several = [spec.nodes, spec.tasks, spec.tasks_per_node].into_iter().flatten().any(|count| count.get() > 1);
    let meets_itself = command.iter().any(|word| word.starts_with("--rdzv") || word.starts_with("--master"));
    (is_torchrun(command) && has_several && launcher == "auto" && !meets_itself).then(|| {
        let problem = "each rank starts a torchrun that knows nothing of the others".into();
        warning("lone_torchrun", "command", problem, "give --launcher torch")
    })
}

/// `gmx mdrun` saves and exits with 1 at TERM or INT, and with 0 after `-maxh`, finished or not.
fn gromacs(spec: &Spec, command: &[String]) -> Option<Diagnostic> {
    let checkpoint = spec.checkpoint.as_ref()?;
    let is_named =
        |start: &str| command.iter().any(|word| word.rsplit('/').next().is_some_and(|it| it.starts_with(start)));
    if !is_named("gmx") || !is_named("mdrun") {
        return None;
    }
    let has = |option: &str| command.iter().any(|word| word == option);
    let is_signalled = [Some(Signal::TERM), Some(Signal::INT)].contains(&checkpoint.signal);
    let mut needs = Vec::new();
    if has("-maxh") {
        let name = command.iter().skip_while(|word| *word != "-deffnm").nth(1).map_or("confout", String::as_str);
        let test = crate::shell::quote(&format!("test -e {name}.gro"));
        needs.extend(checkpoint.until.is_none().then(|| format!("--checkpoint-until {test}")));
    } else {
        needs.extend((!is_signalled).then(|| "--checkpoint-signal TERM".into()));
        needs.extend(checkpoint.saved_exit_code.is_none().then(|| "--saved-exit-code 1".into()));
        needs.extend((!is_signalled && spec.launcher.is_none()).then(|| "on Slurm --launcher srun".into()));
    }
    needs.extend((!has("-cpi")).then(|| "mdrun's own -cpi".into()));
    (!needs.is_empty()).then(|| {
        let problem = "GROMACS would not go on from where it stopped".into();
        warning("not_continued", "checkpoint", problem, format!("give {}", needs.join(", ")))
    })
}

/// Only ranks that our own launcher starts get our variables.
fn own_launcher(command: &[String], launcher: &str) -> Option<Diagnostic> {
    let program = command.first()?.rsplit('/').next().filter(|name| LAUNCHERS.contains(name))?;
    let name = RANK_VARIABLES.into_iter().find(|name| command.iter().any(|word| word.contains(name)))?;
    ["auto", "none"].contains(&launcher).then(|| {
        let problem = format!("{name} is not set in ranks that your own {program} starts");
        warning("no_rank_variables", "command", problem, format!("leave {program} out, as in `-n 4 -- ./a.out`"))
    })
}
