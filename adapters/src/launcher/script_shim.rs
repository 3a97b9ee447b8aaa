//! Puts the shim into a copy of a batch script, for `backtrace` or a debugger. No line of the script moves.
//!
//! The copy names one short file, the starter, which tells the shim what a script of ours would.

use super::{choice::launcher_name, own_line::program_at, ranks::is_container};
use crate::{
    backtrace::STARTER_VARIABLE,
    directive::{own_lines, source::lines},
    job::invalid,
    shell::{JobShell, quote, quote_all},
};
use rmproxy_protocol::{
    Diagnostic, ErrorKind, Result,
    shim::{Mode, Shim},
};

/// Linux before 5.1 reads no more of a `#!` line.
const LONGEST_SHEBANG: usize = 127;
/// What may stand before a command.
const KEYWORDS: [&str; 7] = ["time", "exec", "if", "then", "else", "do", "!"];

/// How a script reaches the shim.
#[derive(Debug, PartialEq)]
pub(crate) enum Route {
    /// It names `STARTER_VARIABLE` itself.
    Variable,
    /// This copy has the starter before the programs of its launchers.
    Launchers(String),
    /// It has no launcher, so in this copy the starter is its interpreter, and runs the real one.
    Interpreter { copy: String, interpreter: Vec<String> },
}

impl Route {
    pub(crate) fn find(script: &str, starter: &str, notes: &mut Vec<Diagnostic>) -> Result<Self> {
        if script.contains(STARTER_VARIABLE) {
            return Ok(Self::Variable);
        }
        let fix = how_to_mark();
        let (first_line, rest) = script.split_once('\n').unwrap_or((script, ""));
        let interpreter = first_line.strip_prefix("#!").map(str::trim);
        let commands = commands(script);
        let (mut copy, mut unclear) = (script.to_owned(), None);
        for (number, words) in commands.iter().rev() {
            match program_start(words) {
                Some(offset) => copy.insert_str(offset, &format!("{} ", quote(starter))),
                None if words.iter().any(|(_, word)| starts_elsewhere(word)) => unclear = Some(number),
                None => {}
            }
        }
        let problem = unclear.map(|number| format!("the program in line {number} of the script is out of reach"));
        if copy != script {
            let note = |problem| Diagnostic { hint: Some(fix), ..Diagnostic::warning("no_backtrace", problem) };
            notes.extend(problem.map(note));
            return Ok(Self::Launchers(copy));
        }
        let shebang = format!("#!{starter}");
        let fits = shebang.len() <= LONGEST_SHEBANG && !starter.contains(char::is_whitespace);
        match interpreter.filter(|it| problem.is_none() && fits && !it.is_empty()) {
            // The kernel makes one argument of all that follows the interpreter.
            Some(words) => Ok(Self::Interpreter {
                copy: format!("{shebang}\n{rest}"),
                interpreter: words.splitn(2, [' ', '\t']).map(|word| word.trim().into()).collect(),
            }),
            None => Err(invalid("backtrace", problem.unwrap_or("the script's program cannot be found".into()), fix)),
        }
    }

    /// A session has the ranks of one launch, so the script must leave no doubt which.
    pub(crate) fn for_debugger(script: &str, starter: &str) -> Result<Self> {
        if script.contains(STARTER_VARIABLE) {
            return Ok(Self::Variable);
        }
        let mut launches = commands(script);
        launches.retain(|(_, words)| words.iter().any(|(_, word)| starts_elsewhere(word)));
        let problem = match &launches[..] {
            [] => "the script has no line of srun or mpirun, so its program cannot be found".into(),
            [(number, words)] => match program_start(words) {
                Some(at) => {
                    return Ok(Self::Launchers(format!("{}{} {}", &script[..at], quote(starter), &script[at..])));
                }
                None => format!("the program in line {number} of the script is out of reach"),
            },
            [(first, _), (second, _), ..] => {
                format!("lines {first} and {second} of the script both start a program, and only one can be debugged")
            }
        };
        Err(ErrorKind::InvalidSpec.error(problem).hint(how_to_mark()))
    }

    pub(crate) fn copy(&self) -> Option<&str> {
        match self {
            Self::Variable => None,
            Self::Launchers(copy) | Self::Interpreter { copy, .. } => Some(copy),
        }
    }

    /// The starter's text.
    pub(crate) fn starter(&self, binary: &str, mode: Mode, shell: &JobShell, is_array: bool) -> String {
        let (size, interpreter) = match self {
            Self::Interpreter { interpreter, .. } => (1, interpreter.clone()),
            _ => (0, Vec::new()),
        };
        let words = quote_all(&[vec![binary.into()], Shim { size, mode }.words(), interpreter].concat());
        let index = match is_array {
            true => format!("export RMPROXY_ARRAY_INDEX=\"{}\"", shell.index),
            false => "unset RMPROXY_ARRAY_INDEX".into(),
        };
        format!("#!/bin/sh\n{index}\nexport RMPROXY_ATTEMPT=$(({} + 1))\nexec {words} \"$@\"\n", shell.restarts)
    }
}

fn how_to_mark() -> String {
    format!("put ${STARTER_VARIABLE} before the program, as in `srun ${STARTER_VARIABLE} ./a.out`")
}

/// A word, after its offset in the script.
type Word<'a> = (usize, &'a str);

/// The words of each command, with the number of its first line. Comments and here-documents are left out, and a
/// script that is not for a shell has none.
fn commands(script: &str) -> Vec<(usize, Vec<Word<'_>>)> {
    let interpreter = script.lines().next().and_then(|line| line.strip_prefix("#!"));
    if interpreter.is_some_and(|it| !it.split_whitespace().any(|word| word.ends_with("sh"))) {
        return Vec::new();
    }
    let (mut commands, mut goes_on) = (Vec::<(usize, Vec<Word>)>::new(), false);
    for line in own_lines(&Vec::from_iter(lines(script))) {
        let code = line.text.strip_suffix(" \\").or(line.text.strip_suffix("\t\\"));
        let pieces = code.unwrap_or(line.text).split([' ', '\t']);
        let words = pieces.scan(line.start, |next, word| Some((std::mem::replace(next, *next + word.len() + 1), word)));
        let words = words.filter(|(_, word)| !word.is_empty()).take_while(|(_, word)| !word.starts_with('#'));
        match commands.last_mut().filter(|_| goes_on) {
            Some((_, earlier)) => earlier.extend(words),
            None => commands.push((line.number, words.collect())),
        }
        goes_on = line.is_command() && line.text.ends_with('\\');
    }
    commands
}

/// Whether a word is a launcher or a container's starter, whose program tracing the script would miss or break.
fn starts_elsewhere(word: &str) -> bool {
    let word = word.rsplit(['(', '`', '=', '"', ';']).next().unwrap_or(word);
    launcher_name(word).is_some() || is_container(word)
}

/// The offset of the program, if the command is a launcher's and leaves no doubt.
fn program_start(words: &[Word]) -> Option<usize> {
    let texts = Vec::from_iter(words.iter().map(|(_, word)| *word));
    let launcher = texts.iter().position(|word| !KEYWORDS.contains(word) && !word.contains('='))?;
    let at = launcher + program_at(&texts[launcher..])?;
    let is_whole = |word: &&str| {
        let count = |c| word.matches(c).count();
        ['"', '\'', '`'].into_iter().all(|quote| count(quote) % 2 == 0)
            && count('(') == count(')')
            && !word.contains(['\\', '<', '>', '|', '&'])
    };
    // A variable may hold options, unless it is part of a path or nothing else could be the program.
    let is_last = texts.get(at + 1).is_none_or(|next| next.trim_start_matches('2').starts_with(['<', '>', '|', '&']));
    let is_program = is_last || texts[at].contains('/') || !texts[at].contains(['$', '`']);
    let is_one_command = texts[..=at].iter().all(is_whole) && !texts[..at].iter().any(|word| word.contains(';'));
    (is_program && is_one_command).then(|| words[at].0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    /// The copy, or the refusal, and any warnings.
    fn shown(script: &str) -> String {
        let mut notes = Vec::new();
        let route = Route::find(script, "/S", &mut notes);
        let text = route.map_or_else(|error| error.message, |route| route.copy().unwrap_or("as it is").into());
        notes.iter().fold(text, |text, note| format!("{text} [{}]", note.message))
    }

    #[test]
    fn the_starter_goes_only_where_a_program_surely_is() {
        for copy in [
            "#!/bin/bash\n# srun ./a\nA=1 time srun -n \"$N\" \\\n  -l /S ./a >log\nif mpirun /S $HOME/b; then :; fi\n",
            "srun /S $EXE 2>&1\ncat <<END\nsrun ./a\nEND\n",
        ] {
            assert_eq!(shown(&copy.replace("/S ", "")), copy);
        }
        assert_eq!(shown("#!/bin/sh\nsrun $RMPROXY_SHIM ./a\n"), "as it is");
        assert_eq!(shown("#!/usr/bin/env python3\nsrun = 1\n"), "#!/S\nsrun = 1\n");
        assert!(shown("srun a\nsrun $OPTIONS b").starts_with("srun /S a\nsrun $OPTIONS b [the program in line 2 "));
        for line in ["srun $OPTIONS ./a", "srun -n $(wc -l <f) a", "a=$(srun b)", "srun -J 'a b' c", "apptainer run a"]
        {
            assert!(shown(&format!("#!/bin/sh\n{line}\n")).contains("line 2 of the script is out of reach"), "{line}");
        }
    }

    #[test]
    fn a_debugger_gets_the_only_launch_or_the_marked_one() {
        let shown = |script| match Route::for_debugger(script, "/S") {
            Ok(route) => route.copy().unwrap_or("as it is").to_owned(),
            Err(error) => error.message,
        };
        assert_eq!(shown("#!/bin/sh\ncd a\nmpirun -n 2 ./a b\n"), "#!/bin/sh\ncd a\nmpirun -n 2 /S ./a b\n");
        assert_eq!(shown("srun hostname\nsrun $RMPROXY_SHIM ./a\n"), "as it is");
        assert!(shown("srun hostname\nsrun ./a\n").starts_with("lines 1 and 2 "));
        assert!(shown("#!/bin/sh\n./a\n").contains("no line of srun"));
        assert!(shown("srun $OPTIONS ./a\n").contains("line 1 of the script is out of reach"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn only_the_starter_is_added(script in "(srun|mpirun|-n|é|\\./a|[ \t\n\\\\\"$#=;]| \\\\\n){0,30}") {
            if let Ok(route) = Route::find(&script, "/S", &mut Vec::new()) {
                prop_assert_eq!(route.copy().unwrap().replace("/S ", ""), script);
            }
        }
    }
}
