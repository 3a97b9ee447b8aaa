//! What a login has that jobs through SSH do not get, and what the user can do about it.

use super::{
    READING,
    shell::{Group, Passed, holds_question},
};
use crate::sys::{inheritance::as_text, places::Places, process::Environment};
use rmproxy_adapters::Ending;
use rmproxy_protocol::Diagnostic;

/// For a shell that gave no answer. With `has_part`, one that is not interactive did.
pub(super) fn of_failure(shell: &str, ending: &Ending, has_part: bool) -> Diagnostic {
    let what = match ending {
        Ending::Exited(code) => format!("ended in its start-up files, with code {code}"),
        Ending::NotStarted(why) => format!("cannot be started: {why}"),
        Ending::Interrupted(why) => why.clone(),
    };
    let lost = if has_part { "what those set for interactive shells only" } else { "its variables and `module`" };
    warning(
        format!("your login shell {shell} {what}, so jobs lack {lost}"),
        format!("in those files, skip what needs a terminal, such as a question or `exec tmux`, when {READING} is set"),
    )
}

pub(super) fn of_answer(passed: &Passed, places: &Places) -> Vec<Diagnostic> {
    let env: Environment = passed.variables.iter().filter_map(|(name, value)| as_text(name, value)).collect();
    let mut warnings: Vec<_> =
        places.moved_by(&env).into_iter().map(|(name, effect)| of_place(name, env.get(name), &effect)).collect();
    warnings.extend(passed.group.as_ref().and_then(of_group));
    warnings.extend(of_questions(passed));
    warnings
}

fn of_place(name: &str, value: Option<&String>, effect: &str) -> Diagnostic {
    let Some(value) = value else {
        return warning(
            format!("your login shell lacks the {name} that a command through SSH has, so only there {effect}"),
            "have your login files read the file that sets it, as with `. ~/.bashrc` in ~/.bash_profile".into(),
        );
    };
    warning(
        format!("your login shell has {name}={value}, but a command through SSH does not, so there {effect}"),
        "set it, with the path written out, at the top of ~/.bashrc before any test for an interactive shell \
         (zsh: ~/.zshenv, tcsh: ~/.tcshrc); then run `proxyctl --host HOST disconnect`"
            .into(),
    )
}

fn of_group(Group { id, name }: &Group) -> Option<Diagnostic> {
    (*id != rustix::process::getgid().as_raw()).then(|| {
        warning(
            format!(
                "your login shell changes to the group {name}, but jobs through SSH keep the group that sshd gives"
            ),
            format!(
                "submit from a shell on the cluster, ask the site to make {name} your primary group, \
                 or start the remote proxyctl through `sg {name}`, as docs/environment.md shows"
            ),
        )
    })
}

fn of_questions(passed: &Passed) -> Option<Diagnostic> {
    let answered = passed.variables.iter().filter(|(_, value)| holds_question(value));
    let names: Vec<_> = answered.map(|(name, _)| String::from_utf8_lossy(name)).collect();
    (!names.is_empty()).then(|| {
        warning(
            format!("your login files ask a question that nobody answers, so jobs lack their {}", names.join(", ")),
            format!("in those files, set a value without asking when {READING} is set"),
        )
    })
}

fn warning(message: String, hint: String) -> Diagnostic {
    Diagnostic { hint: Some(hint), ..Diagnostic::warning("login_shell", message) }
}
