//! Finds an option of `sbatch`, `qsub` or `bsub` among a job's flags, before clap misreads or refuses it.

use crate::{arguments::Arguments, job_source::is_spec};
use clap::{Arg, CommandFactory};
use rmproxy_adapters::lint::foreign_options::{clash, is_foreign, refusal};
use rmproxy_protocol::Error;

/// Such as `-pe`, which clap would read as `-p e`.
fn is_long_with_one_dash(word: &str) -> bool {
    word.len() > 2 && word.starts_with('-') && word[1..].starts_with(char::is_alphabetic) && is_foreign(word)
}

/// `is_parsed` says that clap has accepted the command line.
pub(crate) fn find(is_parsed: bool) -> Option<Error> {
    let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let words: Vec<_> = words.take_while(|word| word != "--").collect();
    if is_parsed && !words.iter().any(|word| is_long_with_one_dash(word)) {
        return None;
    }
    let mut root = Arguments::command();
    root.build();
    let (mut command, mut at) = (&root, 0);
    while let Some(word) = words.get(at) {
        let has = |id: &str| command.get_arguments().any(|argument| argument.get_id() == id);
        let has_job_flags = has("scheduler_args");
        if !word.starts_with('-') {
            match command.find_subcommand(word) {
                Some(inner) => command = inner,
                // What follows a script is its own.
                None if !has_job_flags || (has("file") && !is_spec(word)) => return None,
                None => {}
            }
            at += 1;
            continue;
        }
        let own = command.get_arguments().find(|argument| names(argument, word));
        let Some(own) = own.filter(|_| !(has_job_flags && is_long_with_one_dash(word))) else {
            return refusal(&words[at..]).filter(|_| has_job_flags);
        };
        let is_bare = if word.starts_with("--") { !word.contains('=') } else { word.len() == 2 };
        let takes_next = is_bare && own.get_action().takes_values() && !own.is_require_equals_set();
        if let Some(error) = words.get(at + 1).filter(|_| has_job_flags && !is_parsed).and_then(|it| clash(word, it)) {
            return Some(error);
        }
        at += 1 + usize::from(takes_next);
    }
    None
}

fn names(argument: &Arg, word: &str) -> bool {
    match word.strip_prefix("--") {
        Some(long) => {
            let mut known = argument.get_long().into_iter().chain(argument.get_all_aliases().unwrap_or_default());
            known.any(|name| long.split('=').next() == Some(name))
        }
        None => {
            let mut known =
                argument.get_short().into_iter().chain(argument.get_all_short_aliases().unwrap_or_default());
            known.any(|letter| word[1..].starts_with(letter))
        }
    }
}
