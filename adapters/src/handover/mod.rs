//! How a frozen job gets the files of the jobs that it goes on from.
//!
//! Those may not exist at the submit, and no job depends on the daemon. So the job's first line copies them.

use crate::{
    job::{ResolvedJob, Work},
    shell::{ShellFile, quote, quote_all},
};

const TAKE_OVER: ShellFile = ShellFile(include_str!("take_over.sh"));
/// The script makes this file in the run's notes when it has copied all.
pub const DONE_FILE: &str = "taken-over";

/// An earlier job's run. The paths are absolute.
pub struct Source {
    /// Its id, for messages.
    pub job: String,
    pub folder: String,
    /// A file that was written after its last frozen one.
    pub stamp: String,
    /// A file that lists its frozen files, a line such as `./src/a.c` for each.
    pub listing: String,
    /// The same for the new run's files that are newer than the frozen ones, and so stay.
    pub edited: String,
    /// The same for those of them that a build reads.
    pub build_inputs: String,
}

/// The script that copies into `run`. A later source replaces an earlier one's files. `logs` are paths in a run that are
/// left alone, in which `{index}` stands for any number.
pub fn script(run: &str, notes: &str, sources: &[Source], logs: &[String]) -> String {
    let pattern = |log: &String| log.split("{index}").map(quote).collect::<Vec<_>>().join("[0-9]*");
    let is_log = match logs.iter().map(pattern).collect::<Vec<_>>().join(" | ") {
        none if none.is_empty() => "false".into(),
        patterns => format!("case $1 in {patterns}) true ;; *) false ;; esac"),
    };
    let take = |Source { job, folder, stamp, listing, edited, build_inputs }: &Source| {
        format!("take_from {}", quote_all(&[job, folder, stamp, listing, edited, build_inputs].map(String::clone)))
    };
    let takes = sources.iter().map(take).collect::<Vec<_>>().join(" &&\n    ");
    let (run, notes, code) = (quote(run), quote(notes), TAKE_OVER.code());
    format!(
        "#!/bin/sh\nrmproxy_newline='\n'\nrun={run}\nnotes={notes}\n\n{code}\n\n\
         is_log() {{ {is_log}; }}\ntake_all() {{\n    {takes}\n}}\ntake_over\n"
    )
}

/// Makes the job run the script at `path` first. A batch script becomes a copy, which is to be saved at `copy`.
/// It gives false, and changes nothing, for one that no shell reads.
pub fn attach(job: &mut ResolvedJob, path: &str, copy: &str) -> bool {
    match &mut job.work {
        Work::Command(work) => work.setup.code.insert(0, call(path)),
        Work::Script(work) => {
            let Some(text) = with_call(&work.script.text, path) else { return false };
            (work.script.text, work.script.path) = (text, copy.into());
        }
    }
    true
}

/// The user's text, from a batch script that `attach` has changed.
pub fn detached(text: &str, path: &str) -> String {
    [";", "\n"].iter().fold(text.into(), |text, end| text.replacen(&format!("{} || exit 1{end}", call(path)), "", 1))
}

fn call(path: &str) -> String {
    format!("/bin/sh {}", quote(path))
}

/// The call stands before the first command, so after the directives, and on its line, so that lines keep their numbers.
fn with_call(text: &str, path: &str) -> Option<String> {
    let mut programs = text.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or("sh").split_whitespace();
    let end = programs.find_map(|program| match program.rsplit('/').next()? {
        "sh" | "bash" | "dash" | "ksh" | "zsh" => Some(";"),
        // There, `if` and `foreach` must start a line.
        "csh" | "tcsh" => Some("\n"),
        _ => None,
    })?;
    let is_head = |line: &&str| line.trim().is_empty() || line.trim_start().starts_with('#');
    let (head, body) = text.split_at(text.split_inclusive('\n').take_while(is_head).map(str::len).sum());
    Some(if body.is_empty() { text.into() } else { format!("{head}{} || exit 1{end}{body}", call(path)) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    #[test]
    fn the_call_follows_the_directives_of_a_shell_script() {
        let changed = |text| with_call(text, "/a b");
        let expected = "#!/usr/bin/env bash\n#SBATCH -n 2\n\n/bin/sh '/a b' || exit 1;cd x\n./a\n";
        assert_eq!(changed("#!/usr/bin/env bash\n#SBATCH -n 2\n\ncd x\n./a\n").unwrap(), expected);
        assert_eq!(changed("#!/bin/tcsh -f\n./a").unwrap(), "#!/bin/tcsh -f\n/bin/sh '/a b' || exit 1\n./a");
        assert_eq!(changed("#$ -cwd\n./a").unwrap(), "#$ -cwd\n/bin/sh '/a b' || exit 1;./a");
        assert_eq!(changed("#!/usr/bin/python3\nprint()"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_users_text_can_be_had_back(text in "(#!/bin/(ba|c)sh\n)?[#aé; \t\r\n]{0,30}") {
            prop_assert_eq!(detached(&with_call(&text, "/run").unwrap(), "/run"), text);
        }
    }
}
