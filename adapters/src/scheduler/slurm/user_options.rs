//! The sbatch options that a user wrote: in directives, in `SBATCH_*` and in `scheduler_args`.

use super::{directives, environment::variables_for, installation::Slurm, options};
use crate::{
    directive::{
        own_lines,
        reading::{GivenOption, Ignored, Mistake, Reading, Word},
        source::{Source, lines},
    },
    job::UserScript,
    scheduler::Submission,
};
use rmproxy_protocol::{Diagnostic, Error, ErrorKind, Position, Result, reading::quoted};
use std::collections::BTreeMap;

/// Options with which a job could not be followed, and what to do instead.
const UNTRACKABLE: [(&str, &str); 9] = [
    ("wait", "remove it: `proxyctl run` and `proxyctl wait` wait for a job"),
    ("test-only", "remove it: `proxyctl submit --dry-run` shows a job without submitting it"),
    ("wrap", "give the program as `command`"),
    ("quiet", "remove it: it hides the job's id"),
    ("clusters", "give that cluster a profile with `setup: [export SLURM_CLUSTERS=NAME]`"),
    ("uid", "remove it: only your own jobs are followed"),
    ("help", "remove it: no job would be submitted"),
    ("usage", "remove it: no job would be submitted"),
    ("version", "remove it: no job would be submitted"),
];

/// Options that a command job's script has to know about, and the field for each.
const HAVE_A_FIELD: [(&str, &str); 6] = [
    ("array", "array"),
    ("chdir", "cwd"),
    ("output", "stdout"),
    ("error", "stderr"),
    ("input", "stdin"),
    ("open-mode", "stderr"),
];

const MOST_WARNINGS: usize = 10;

pub(super) struct UserOptions<'a> {
    directives: Reading,
    foreign_line: Option<usize>,
    client_env: &'a BTreeMap<String, String>,
    arguments: Vec<GivenOption>,
}

fn invalid(message: String) -> Error {
    ErrorKind::InvalidSpec.error(message)
}

fn file_name(script: &UserScript) -> &str {
    script.path.rsplit('/').next().unwrap_or_default()
}

fn check_text(script: &UserScript) -> Result<()> {
    let (name, text) = (file_name(script), &script.text);
    let (cause, fix) = if text.starts_with('\u{feff}') {
        (
            "starts with a byte order mark, which hides `#!` from sbatch",
            "save it as UTF-8 without BOM, or run dos2unix on it",
        )
    } else if text.contains("\r\n") {
        ("has Windows line ends (CRLF), which sbatch refuses", "save it with LF line ends, or run dos2unix on it")
    } else if !text.starts_with("#!") {
        ("does not start with `#!`, so sbatch refuses it", "make `#!/bin/bash` its very first line")
    } else {
        return Ok(());
    };
    Err(invalid(format!("the script {} {cause}", quoted(name))).hint(fix))
}

impl<'a> UserOptions<'a> {
    /// Reads them, and refuses what sbatch would misread or what would lose us the job.
    pub(super) fn read(slurm: &Slurm, job: &Submission<'a>) -> Result<Self> {
        job.script.map(check_text).transpose()?;
        let mut directives = job.script.map(|script| directives::read(&script.text)).unwrap_or_default();
        if let Some(script) = job.script.filter(|_| job.warns_of_directives && !directives.ignored.is_empty()) {
            let own = own_lines(&lines(&script.text).collect::<Vec<_>>());
            directives.ignored.retain(|(number, _)| own.binary_search_by_key(number, |line| line.number).is_ok());
        }
        let words = job.attributes.scheduler_args.iter().map(|text| Word::argument(text));
        let (arguments, mistakes) = options::read(words);
        let place = |at: usize| match job.script.filter(|_| at > 0) {
            Some(script) => {
                let Position { line, column } = Source::new(&script.text).position(at);
                format!("{}:{line}:{column}", file_name(script))
            }
            None => "`scheduler_args`".into(),
        };
        if let Some(mistake) = mistakes.first().or(directives.mistakes.first()) {
            return Err(match mistake {
                Mistake::NotAnOption(Word { text, span, .. }) => {
                    invalid(format!("{}: {} is not an option of sbatch", place(span.start), quoted(text)))
                        .hint("write options as --name=value with plain hyphens, and put `#` before a remark")
                }
                Mistake::MissingValue(option) => {
                    invalid(format!("{}: {} needs a value", place(option.typed.span.start), option.name))
                }
                Mistake::OpenQuote(at) => invalid(format!("{}: this quote is never closed", place(*at))),
            });
        }
        for given in directives.options.iter().chain(&arguments) {
            let (name, at) = (given.name.strip_prefix("--").unwrap_or_default(), given.typed.span.start);
            let is_this_cluster = name == "clusters" && given.value().map(|it| &it.text) == slurm.cluster_name.as_ref();
            let untrackable = UNTRACKABLE.iter().find(|(option, _)| *option == name && !is_this_cluster);
            if let Some((_, fix)) = untrackable {
                return Err(invalid(format!("{}: a job with --{name} cannot be followed", place(at))).hint(*fix));
            }
            if let Some((_, field)) = HAVE_A_FIELD.iter().find(|(option, _)| *option == name && job.script.is_none()) {
                let message = format!("`scheduler_args`: --{name} does not go with `command`");
                return Err(invalid(message).field("scheduler_args").hint(format!("use the field `{field}`")));
            }
        }
        let foreign_line = job.script.and_then(|script| directives::foreign_line(&script.text));
        Ok(Self { directives, foreign_line, client_env: job.client_env, arguments })
    }

    pub(super) fn argument(&self, name: &str) -> Option<&str> {
        last(&self.arguments, name)
    }

    pub(super) fn directive(&self, name: &str) -> Option<&str> {
        last(&self.directives.options, name)
    }

    /// The value that sbatch would use, given the one from a field of the spec. A flag's is empty.
    pub(super) fn effective<'b>(&'b self, name: &str, from_spec: Option<&'b str>) -> Option<&'b str> {
        let variable = || Some(self.client_env.get(*variables_for(name).first()?)?.as_str());
        self.argument(name).or(from_spec).or_else(variable).or_else(|| self.directive(name))
    }

    /// Whether sbatch also takes options from lines that we don't read.
    pub(super) fn has_foreign_directives(&self) -> bool {
        self.foreign_line.is_some() && self.effective("ignore-pbs", None).is_none()
    }

    pub(super) fn warnings(&self, of_directives: bool) -> Vec<Diagnostic> {
        let ignored = self.directives.ignored.iter().take(MOST_WARNINGS).map(|(line, why)| {
            let why = match why {
                Ignored::Indented => "#SBATCH must start the line".into(),
                Ignored::AfterCommand { command_line } => {
                    format!("sbatch reads no directive after the first command, on line {command_line}")
                }
            };
            Diagnostic::warning("ignored_directive", format!("line {line} has no effect: {why}"))
        });
        let foreign = self.foreign_line.filter(|_| self.has_foreign_directives()).map(|line| {
            let message =
                format!("sbatch also obeys #PBS and #BSUB lines such as line {line}, unless given --ignore-pbs");
            Diagnostic::note("foreign_directive", message)
        });
        ignored.chain(foreign).filter(|_| of_directives).collect()
    }
}

fn last<'a>(options: &'a [GivenOption], name: &str) -> Option<&'a str> {
    let found = options.iter().rfind(|option| option.name.strip_prefix("--") == Some(name));
    found.map(|option| option.value().map_or("", |value| &value.text))
}
