//! The options that the user gave bsub: in `#BSUB` lines and in `scheduler_args`.

use super::directives;
use crate::{
    directive::{
        reading::{GivenOption, Mistake, Reading, Word},
        source::Source,
    },
    scheduler::Submission,
};
use rmproxy_protocol::{ErrorKind, Result, reading::quoted};

/// With these, bsub waits for the job, or makes no job or several.
const UNFOLLOWABLE: &str = "-I -Ip -Is -IS -ISp -ISs -IX -K -V -XF -Zs -h -help -jsdl -jsdl_strict -json -pack -yaml";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct BsubOption {
    pub name: String,
    pub value: Option<String>,
}

pub(super) struct UserOptions {
    directives: Vec<BsubOption>,
    pub arguments: Vec<BsubOption>,
}

fn plain(options: Vec<GivenOption>) -> Vec<BsubOption> {
    let plain =
        |mut given: GivenOption| BsubOption { value: given.values.pop().map(|word| word.text), name: given.name };
    options.into_iter().map(plain).collect()
}

fn refuse_unfollowable(reading: &Reading, place: impl Fn(&Word) -> String) -> Result<()> {
    let found = reading.options.iter().find(|given| UNFOLLOWABLE.split(' ').any(|name| name == given.name));
    found.map_or(Ok(()), |given| {
        let message = format!("{}: a job with bsub's {} cannot be followed", place(&given.typed), given.name);
        Err(ErrorKind::InvalidSpec.error(message).hint("remove the option"))
    })
}

impl UserOptions {
    pub(super) fn read(job: &Submission) -> Result<Self> {
        let mut arguments = Reading::default();
        directives::read_words(job.attributes.scheduler_args.iter().map(|text| Word::argument(text)), &mut arguments);
        refuse_unfollowable(&arguments, |_| "`scheduler_args`".into())?;
        if let Some(Mistake::NotAnOption(word)) = arguments.mistakes.last() {
            let problem = format!("bsub would run {} in place of the job", quoted(&word.text));
            return Err(ErrorKind::InvalidSpec
                .in_field("scheduler_args", problem)
                .hint("give an option and its value as two arguments"));
        }
        let mut directives = Vec::new();
        if let Some(script) = job.script {
            if script.text.starts_with('\u{feff}') || script.text.contains("\r\n") {
                let problem = format!("{} has Windows line ends or a byte-order mark", script.path);
                return Err(ErrorKind::InvalidSpec.in_field("script", problem).hint("convert it with `dos2unix`"));
            }
            let reading = directives::read(&script.text);
            let line = |word: &Word| Source::new(&script.text).position(word.span.start).line;
            refuse_unfollowable(&reading, |word| format!("{}:{}", script.path, line(word)))?;
            directives = plain(reading.options);
        }
        Ok(Self { directives, arguments: plain(arguments.options) })
    }

    pub(super) fn has_argument(&self, name: &str) -> bool {
        self.arguments.iter().any(|option| option.name == name)
    }

    pub(super) fn has_directive(&self, name: &str) -> bool {
        self.directives.iter().any(|option| option.name == name)
    }

    /// The values that count: an option on the command line replaces all of its directives.
    pub(super) fn values(&self, name: &str) -> Vec<&str> {
        let source = if self.has_argument(name) { &self.arguments } else { &self.directives };
        source.iter().filter(|option| option.name == name).filter_map(|option| option.value.as_deref()).collect()
    }

    pub(super) fn value(&self, name: &str) -> Option<&str> {
        self.values(name).pop()
    }
}
