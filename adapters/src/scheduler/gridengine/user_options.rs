//! The qsub options that the user wrote, in a script's directives and in `scheduler_args`.

use super::{directives, lint::DIALECT};
use crate::{
    directive::reading::{GivenOption, Reading, Word},
    scheduler::Submission,
};
use rmproxy_protocol::{ErrorKind, Result};

/// Each option with the words after it, in the order in which qsub reads them.
pub(super) struct UserOptions {
    directives: Vec<Vec<String>>,
    arguments: Vec<Vec<String>>,
}

fn grouped(options: &[GivenOption]) -> Vec<Vec<String>> {
    let words =
        |given: &GivenOption| [&given.typed].into_iter().chain(&given.values).map(|it| it.text.clone()).collect();
    options.iter().map(words).collect()
}

fn last<'a>(options: &'a [Vec<String>], names: &[&str]) -> Option<&'a [String]> {
    options.iter().rev().map(Vec::as_slice).find(|words| names.contains(&words[0].as_str()))
}

pub(super) fn is_yes(value: &str) -> bool {
    value.starts_with(['y', 'Y'])
}

impl UserOptions {
    pub(super) fn read(job: &Submission) -> Result<Self> {
        let mut command_line = Reading::default();
        directives::read_words(
            job.attributes.scheduler_args.iter().map(|text| Word::argument(text)),
            &mut command_line,
        );
        let prefix = command_line.value("-C").map_or(DIALECT.prefix, |word| &word.text);
        let script = directives::read(job.script.map_or("", |script| &script.text), prefix);
        let options =
            Self { directives: grouped(directives::in_force(&script)), arguments: grouped(&command_line.options) };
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
