//! The qsub options that the user wrote, in a script's directives and in `scheduler_args`.

use crate::scheduler::Submission;
use rmproxy_protocol::{Diagnostic, ErrorKind, Result};

/// Each option with the words after it, in the order in which qsub reads them.
pub(super) struct UserOptions {
    directives: Vec<Vec<String>>,
    arguments: Vec<Vec<String>>,
    pub diagnostics: Vec<Diagnostic>,
}

fn grouped(words: impl IntoIterator<Item = String>) -> Vec<Vec<String>> {
    let mut options: Vec<Vec<String>> = Vec::new();
    for word in words {
        match options.last_mut() {
            Some(option) if !word.starts_with('-') => option.push(word),
            _ => options.push(vec![word]),
        }
    }
    options
}

fn last<'a>(options: &'a [Vec<String>], names: &[&str]) -> Option<&'a [String]> {
    options.iter().rev().map(Vec::as_slice).find(|words| names.contains(&words[0].as_str()))
}

pub(super) fn is_yes(value: &str) -> bool {
    value.starts_with(['y', 'Y'])
}

impl UserOptions {
    pub(super) fn read(job: &Submission) -> Result<Self> {
        let arguments = grouped(job.spec.scheduler_args.iter().cloned());
        let prefix = last(&arguments, &["-C"]).and_then(|words| words.get(1)).map_or("#$", String::as_str);
        let text = job.script.filter(|_| !prefix.is_empty()).map_or("", |script| &script.text);
        let (mut directives, mut diagnostics) = (Vec::new(), Vec::new());
        // Unlike other schedulers, Grid Engine reads on after the first command.
        for (line, number) in text.lines().zip(1..) {
            let Some(rest) = line.strip_prefix(prefix) else { continue };
            if rest.trim_start().starts_with(|c| !"-#".contains(c)) {
                let message = format!("line {number} starts with {prefix}, so Grid Engine reads it as a directive");
                diagnostics.push(Diagnostic::warning("accidental_directive", message));
            }
            let rest = rest.split('#').next().unwrap_or_default();
            let words = shlex::split(rest).unwrap_or_else(|| rest.split_whitespace().map(String::from).collect());
            directives.extend(grouped(words));
        }
        if let Some(at) = directives.iter().rposition(|words| words[0] == "-clear") {
            directives.drain(..at);
        }
        let options = Self { directives, arguments, diagnostics };
        options.refuse_what_cannot_be_followed()?;
        Ok(options)
    }

    fn refuse_what_cannot_be_followed(&self) -> Result<()> {
        let found = [
            ("-sync y", self.value("-sync").is_some_and(is_yes)),
            ("-w v", self.value("-w") == Some("v")),
            ("-w p", self.value("-w") == Some("p")),
            ("-verify", self.option(&["-verify"]).is_some()),
            ("-help", self.option(&["-help"]).is_some()),
            ("-clear", self.argument("-clear").is_some()),
        ];
        found.iter().find(|(_, is_given)| *is_given).map_or(Ok(()), |(option, _)| {
            let message = format!("with the qsub option {option}, the job could not be followed");
            Err(ErrorKind::InvalidSpec.error(message).hint("remove it from the script or from `scheduler_args`"))
        })
    }

    /// The last of these options, with its values.
    pub(super) fn option(&self, names: &[&str]) -> Option<&[String]> {
        last(&self.arguments, names).or(last(&self.directives, names))
    }

    pub(super) fn argument(&self, name: &str) -> Option<&[String]> {
        last(&self.arguments, &[name])
    }

    pub(super) fn value(&self, name: &str) -> Option<&str> {
        self.option(&[name])?.get(1).map(String::as_str)
    }

    /// A field of the spec overrides a directive, and `scheduler_args` override both.
    pub(super) fn effective<'a>(&'a self, name: &str, from_spec: Option<&'a str>) -> Option<&'a str> {
        from_spec.filter(|_| self.argument(name).is_none()).or(self.value(name))
    }
}
