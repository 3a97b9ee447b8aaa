//! Tells which of a job's words are plain arguments, and which are code or patterns that some program reads.

use super::is_in;
use rmproxy_protocol::Spec;

const SHELLS: &str = "sh bash dash ksh zsh csh tcsh fish";
const INTERPRETERS: &str = "python perl ruby Rscript R julia node php lua tclsh matlab octave gnuplot root sqlite";
/// Programs that give their arguments to a shell, or have a language of their own in which a shell's signs are words.
const EVALUATORS: &str = "ssh pdsh clush parallel watch su sudo tmux screen script find expr test [ rsync scp tar zip \
    unzip git make cmake envsubst snakemake nextflow gdb pip date stat squeue sacct sinfo scontrol";
/// Programs whose first operand is a pattern or a program.
const FILTERS: &str = "grep egrep fgrep rg sed awk gawk mawk jq printf tr";
/// Parts of the names of options whose value is code, a pattern or a sign.
const TEXT_OPTIONS: &str = "cmd command exec eval script template format fmt regex pattern glob include exclude ignore \
    filter match sep delim operator prompt query expr";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// The program gets it as data.
    Argument,
    /// It follows a shell's code or a filter's pattern, which may expand it.
    Operand,
    ShellCode,
    /// Any other code, or a pattern.
    Text,
}

pub(super) struct Word<'a> {
    pub field: &'static str,
    pub text: &'a str,
    pub role: Role,
    /// Empty for the first.
    pub previous: &'a str,
    pub is_last: bool,
}

/// The name of an installed program, without its version. The user's own `./test` is not the system's.
fn installed_name(word: &str) -> &str {
    let name = word.rsplit_once("bin/").map_or(word, |(_, name)| name);
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

fn takes_text(option: &str) -> bool {
    let name = option.split('=').next().unwrap_or_default().to_ascii_lowercase();
    option.starts_with('-') && TEXT_OPTIONS.split_whitespace().any(|part| name.contains(part))
}

/// Those of `wrapper`, `command` and `script_args`, in their order.
pub(super) fn of(spec: &Spec) -> Vec<Word<'_>> {
    let lists = [
        ("wrapper", &spec.wrapper[..]),
        ("command", spec.command.as_deref().unwrap_or_default()),
        ("script_args", &spec.script_args[..]),
    ];
    let (mut words, mut previous) = (Vec::<Word>::new(), "");
    let (mut program, mut usual, mut awaits_pattern) = ("", Role::Argument, false);
    for (field, text) in lists.into_iter().flat_map(|(field, list)| list.iter().map(move |text| (field, &**text))) {
        let follows_option = previous.starts_with('-') && !previous.contains('=') && program != "echo";
        let follows = |letters: &[char]| follows_option && !previous.starts_with("--") && previous.contains(letters);
        let is_option = text.starts_with('-');
        let role = match usual {
            Role::Text => Role::Text,
            _ if is_in(SHELLS, program) && follows(&['c']) && !is_option => Role::ShellCode,
            _ if is_in(INTERPRETERS, program) && follows(&['c', 'e', 'E', 'r']) => Role::Text,
            _ if takes_text(text) || (follows_option && (takes_text(previous) || text.contains([' ', '\n']))) => {
                Role::Text
            }
            _ if is_in(FILTERS, program) && (awaits_pattern || follows_option) => Role::Text,
            usual => usual,
        };
        words.push(Word { field, text, role, previous, is_last: false });
        // The value of `awk -F` or `-v` is not yet the program.
        awaits_pattern &= is_option || ["-F", "-v"].contains(&previous) && program.ends_with("awk");
        let name = installed_name(text);
        match role {
            Role::ShellCode => (program, usual) = ("", Role::Operand),
            Role::Argument if field == "script_args" || program == "echo" => {}
            Role::Argument if is_in(EVALUATORS, name) && !is_in(INTERPRETERS, program) => usual = Role::Text,
            Role::Argument if is_in(FILTERS, name) => (program, usual, awaits_pattern) = (name, Role::Operand, true),
            Role::Argument if is_in(SHELLS, name) || is_in(INTERPRETERS, name) || name == "echo" => program = name,
            _ => {}
        }
        previous = text;
    }
    if let Some(last) = words.last_mut() {
        last.is_last = true;
    }
    words
}
