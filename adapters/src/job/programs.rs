//! What can be told of a program by its name, and the refusal of one that was given as a batch script.

use super::{error::invalid, resolved::UserScript};
use rmproxy_protocol::{Result, Spec, reading::quoted};

/// The advice for a file that is no batch script.
pub const PROGRAM_HINT: &str =
    "to run a program rather than a batch script, put `--` before it; in a spec, give it as `command`";

/// How far into a command `torchrun` is looked for, as in `uv run torchrun`.
const WORDS_BEFORE_TORCHRUN: usize = 16;

const INTERPRETERS: [(&str, &str); 6] =
    [("py", "python3"), ("R", "Rscript"), ("r", "Rscript"), ("jl", "julia"), ("pl", "perl"), ("rb", "ruby")];

/// The program that runs a file of this name, if that is not a shell.
pub fn interpreter_of(file: &str) -> Option<&'static str> {
    let (_, extension) = file.rsplit_once('.')?;
    INTERPRETERS.into_iter().find(|(known, _)| *known == extension).map(|(_, program)| program)
}

pub(crate) fn is_torchrun(command: &[String]) -> bool {
    let mut names = command.iter().take(WORDS_BEFORE_TORCHRUN).filter_map(|word| word.rsplit('/').next());
    names.any(|name| ["torchrun", "torch.distributed.run", "torch.distributed.launch"].contains(&name))
}

/// Refuses a binary, and a program in another language that a shell would be given.
pub(super) fn refuse_as_script(script: &UserScript, spec: &Spec) -> Result<()> {
    let UserScript { path, text } = script;
    let field = if spec.script.is_some() { "script" } else { "script_text" };
    let name = path.rsplit('/').next().unwrap_or(path);
    // With qsub's -b the file is a binary, and -S names its interpreter.
    let has_own_way = spec.scheduler_args.iter().any(|word| word.starts_with("-b") || word.starts_with("-S"))
        || text.lines().any(|line| line.starts_with('#') && line.contains(" -S "));
    if has_own_way || text.is_empty() {
        return Ok(());
    } else if text.starts_with("\x7fELF") {
        return Err(invalid(field, format!("{} is a program, not a batch script", quoted(name)), PROGRAM_HINT));
    }
    // A `#!` in the wrong place is the linter's matter.
    let Some(interpreter) = interpreter_of(name).filter(|_| !text.contains("#!")) else { return Ok(()) };
    let problem = format!("{} is not a batch script: a shell would run it, because it has no `#!` line", quoted(name));
    Err(invalid(field, problem, format!("run it as a program: `-- {interpreter} {name}`, or in a spec as `command`")))
}
