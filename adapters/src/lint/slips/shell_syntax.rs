//! A shell's syntax where no shell reads it: redirections, pipes, wildcards, variables and `~`.

use super::{
    is_in, warning,
    words::{Role, Word},
};
use crate::job::table::is_variable;
use rmproxy_protocol::{Diagnostic, Spec, reading::quoted};

const CODE: &str = "shell_syntax";
const WITH_A_SHELL: &str = "give the line to a shell, as in `-- sh -c './a *.dat \"$HOME\" | sort'`, \
    or in a spec `command: [sh, -c, \"...\"]`";

const REDIRECTIONS: &str = "> >> 1> 2> 2>> &> &>> >& < << <<<";
const CONNECTORS: &str = "| |& || && ;";
/// The loader expands these by itself.
const LOADERS_VARIABLES: &str = "ORIGIN LIB PLATFORM";
/// Parts of the names of variables that hold code or a template.
const TEMPLATE_VARIABLES: &str = "PS1 PS2 PS4 PROMPT COMMAND CMD FORMAT TEMPLATE PATTERN REGEX PASS SECRET TOKEN \
    BASH_ENV FLAGS";

pub(super) fn check(spec: &Spec, words: &[Word], columns: &[String]) -> Vec<Diagnostic> {
    let is_known = |name: &str| spec.env.contains_key(name) || columns.iter().any(|column| column == name);
    let mut found = Vec::from_iter(words.iter().find_map(|word| in_word(word, &is_known)));
    for (name, value) in &spec.env {
        let is_template = TEMPLATE_VARIABLES.split_whitespace().any(|part| name.contains(part));
        let has_tilde = value.split(':').any(|part| part.starts_with("~/"));
        let Some(sign) = expansion(value, &is_known).or(has_tilde.then_some("~")).filter(|_| !is_template) else {
            continue;
        };
        let problem = format!("no shell reads the value of {name}, so {} stays as it is", quoted(sign));
        let line = format!("export {name}=\"{}\"", value.replace("~/", "$HOME/"));
        let fix = match spec.command {
            Some(_) => format!("set it in `setup`, which is shell code: --setup {}", crate::shell::quote(&line)),
            None => format!("set it in the script: {line}"),
        };
        found.push(warning(CODE, "env", problem, fix));
    }
    for (field, path) in
        [("cwd", &spec.cwd), ("stdin", &spec.stdin), ("stdout", &spec.stdout), ("stderr", &spec.stderr)]
    {
        let Some(sign) = path.as_ref().and_then(|path| expansion(path, &is_known)) else { continue };
        let fix = match field {
            "stdout" | "stderr" => "write the path out; ~/ is your home, {id} the job's id and {index} the array index",
            _ => "write the path out; ~/ is your home",
        };
        found.push(warning(CODE, field, format!("no shell reads it, so {} stays as it is", quoted(sign)), fix));
    }
    found
}

fn in_word(word: &Word, is_known: &dyn Fn(&str) -> bool) -> Option<Diagnostic> {
    let Word { field, text, role, previous, .. } = *word;
    let is_script = field == "script_args";
    // The program itself may start with `~/`.
    let has_tilde = !previous.is_empty() && text.starts_with("~/");
    let (sign, fix) = match role {
        Role::ShellCode | Role::Text => return None,
        _ if is_operator(word) && text.contains('>') => (text, "to write to a file, give --stdout or --stderr; or "),
        _ if is_operator(word) && text.contains('<') => (text, "to read a file, give --stdin; or "),
        _ if is_operator(word) => (text, ""),
        // `sh -c 'ls $1' sh '*.dat'` expands its operand, and so may a script.
        Role::Operand
            if !previous.is_empty() && word.is_last && text.starts_with("*.") && !word_follows_shell(previous) =>
        {
            (text, "")
        }
        Role::Operand => return None,
        Role::Argument if has_tilde || (is_wildcard(word) && !is_script) => (text, ""),
        Role::Argument => (expansion(text, is_known)?, ""),
    };
    let problem = format!("no shell reads it, so the program gets {} as it is", quoted(sign));
    Some(warning(
        CODE,
        field,
        problem,
        format!("{fix}{}", if is_script { "do it in the script" } else { WITH_A_SHELL }),
    ))
}

/// Whether the word before is the name that `sh -c CODE NAME` gives its code.
fn word_follows_shell(previous: &str) -> bool {
    is_in("sh bash _ - --", previous)
}

fn is_operator(Word { text, previous, is_last, .. }: &Word) -> bool {
    // Such as `-d ';'` or `-F '|'`.
    let is_separator = is_in("-d -t -F -s", previous);
    let target = text.trim_start_matches(['1', '2', '&']).strip_prefix(['>', '<']).map(|it| it.trim_start_matches('>'));
    let is_file = |name: &str| {
        name.starts_with(|c: char| c.is_alphabetic() || "./~".contains(c))
            && name.chars().all(|c| c.is_alphanumeric() || "./~_-".contains(c))
            && name.contains(char::is_alphabetic)
    };
    is_in("2>&1 1>&2 >&2", text)
        || (*text == "&" && *is_last && !previous.starts_with('-'))
        || (!is_last && (is_in(REDIRECTIONS, text) || (is_in(CONNECTORS, text) && !is_separator)))
        || target.is_some_and(is_file)
}

/// Such as `*.dat`, `data/run_*` or `in?.txt`, and not `a*b` or `.*`.
fn is_wildcard(Word { text, previous, is_last, .. }: &Word) -> bool {
    let is_path = !text.starts_with('-') && text.chars().all(|c| c.is_alphanumeric() || "./~_-*?[]".contains(c));
    let has_extension = text.rsplit_once('.').is_some_and(|(_, it)| it.starts_with(char::is_alphabetic));
    match *text {
        "*" => *is_last && !previous.starts_with('-'),
        _ if !is_path || (text.contains(".*") && !text.contains('/')) => false,
        _ if text.contains('*') => has_extension || text.ends_with('*') || text.contains("*/"),
        _ => text.contains('?') && has_extension,
    }
}

/// The first `$NAME`, `${NAME}` or `$(CODE)`. Without braces, a name counts if it is in capitals or is known.
fn expansion<'a>(text: &'a str, is_known: &dyn Fn(&str) -> bool) -> Option<&'a str> {
    text.match_indices('$').filter(|(at, _)| !text[..*at].ends_with('\\')).find_map(|(at, _)| {
        let rest = &text[at + 1..];
        if rest.starts_with('(') {
            return Some(&text[at..=at + 1 + rest.find(')')?]);
        }
        let inner = rest.strip_prefix('{').unwrap_or(rest);
        let (name, after) =
            inner.split_at(inner.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(inner.len()));
        let is_braced = inner.len() < rest.len();
        let is_capital = !name.contains(char::is_lowercase) && (is_braced || name.len() > 2);
        // TeX closes a formula with another dollar.
        let is_formula = !is_braced && after.starts_with('$') && !after[1..].starts_with(char::is_alphabetic);
        let counts = is_variable(name) && (is_capital || is_known(name)) && !is_formula;
        let end = text.len() - after.len() + usize::from(is_braced && after.starts_with('}'));
        (counts && !is_in(LOADERS_VARIABLES, name)).then(|| &text[at..end])
    })
}
