//! The options that the user gave bsub: in `#BSUB` lines and in `scheduler_args`.

use crate::scheduler::Submission;
use rmproxy_protocol::{ErrorKind, Result, reading::quoted};

/// Options that take no value.
const FLAGS: &str = "-B -H -N -Ne -ar -hl -r -rn -ti -tty -ul -x";
/// With these, bsub waits for the job, or makes no job or several.
const UNFOLLOWABLE: &str = "-I -Ip -Is -IS -ISp -ISs -IX -K -V -XF -Zs -h -help -jsdl -jsdl_strict -json -pack -yaml";
/// Options whose value may be attached, as in `-n4`, because no longer name begins with them.
const ATTACHABLE: [&str; 3] = ["-n", "-M", "-W"];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct BsubOption {
    pub name: String,
    pub value: Option<String>,
}

pub(super) struct UserOptions {
    directives: Vec<BsubOption>,
    pub arguments: Vec<BsubOption>,
}

fn is_in(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

/// The words of a directive. bsub allows spaces around the `#`, and knows quotes but no escapes.
fn directive_words(line: &str) -> Option<Vec<String>> {
    let mut rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("BSUB")?.trim();
    let mut words = Vec::new();
    if !rest.starts_with('-') {
        return None;
    }
    while let Some(first) = rest.chars().next().filter(|first| *first != '#') {
        let (word, after) = match first {
            '"' | '\'' => rest[1..].split_once(first).unwrap_or((&rest[1..], "")),
            _ => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
        };
        words.push(word.into());
        rest = after.trim_start();
    }
    Some(words)
}

/// The options, and the first word that is neither an option nor a value.
fn options(words: &[String]) -> (Vec<BsubOption>, Option<&String>) {
    let (mut options, mut words) = (Vec::new(), words.iter().peekable());
    while let Some(word) = words.next_if(|word| word.starts_with('-')) {
        let attached = word
            .split_at_checked(2)
            .filter(|(name, value)| ATTACHABLE.contains(name) && value.starts_with(|c: char| c.is_ascii_digit()));
        options.push(match attached {
            Some((name, value)) => BsubOption { name: name.into(), value: Some(value.into()) },
            None => {
                let value = words.next_if(|next| !is_in(FLAGS, word) && !next.starts_with('-'));
                BsubOption { name: word.clone(), value: value.cloned() }
            }
        });
    }
    (options, words.next())
}

fn refuse_unfollowable(place: &str, options: &[BsubOption]) -> Result<()> {
    options.iter().find(|option| is_in(UNFOLLOWABLE, &option.name)).map_or(Ok(()), |option| {
        let message = format!("{place}: a job with bsub's {} cannot be followed", option.name);
        Err(ErrorKind::InvalidSpec.error(message).hint("remove the option"))
    })
}

impl UserOptions {
    pub(super) fn read(job: &Submission) -> Result<Self> {
        let (arguments, stray) = options(&job.spec.scheduler_args);
        refuse_unfollowable("`scheduler_args`", &arguments)?;
        if let Some(word) = stray {
            let message = format!("`scheduler_args`: bsub would run {} in place of the job", quoted(word));
            return Err(ErrorKind::InvalidSpec.error(message).hint("give an option and its value as two arguments"));
        }
        let mut directives = Vec::new();
        if let Some(script) = job.script {
            if script.text.starts_with('\u{feff}') || script.text.contains("\r\n") {
                let message = format!("`script`: {} has Windows line ends or a byte-order mark", script.path);
                return Err(ErrorKind::InvalidSpec.error(message).hint("convert it with `dos2unix`"));
            }
            // bsub does not stop at the first command.
            for (words, line) in script.text.lines().zip(1..).filter_map(|(text, n)| Some((directive_words(text)?, n)))
            {
                let (found, _) = options(&words);
                refuse_unfollowable(&format!("{}:{line}", script.path), &found)?;
                directives.extend(found);
            }
        }
        Ok(Self { directives, arguments })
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
