//! How an adapter asks for commands to be run without running them.

use rmproxy_protocol::{Error, ErrorKind, Result};
use std::borrow::Cow;

/// A program to run, without a shell. The server finds it on the cluster's PATH and sets its deadline.
#[derive(Clone, Debug, Default)]
pub struct Command {
    pub program: String,
    pub args: Vec<String>,
    pub stdin: Option<Vec<u8>>,
    /// Inherited variables to leave out. A final `*` matches any rest of a name.
    pub unset: Vec<String>,
    /// Variables to set, after `unset`.
    pub env: Vec<(String, String)>,
    /// Words on its standard error with which a submit command says that it was refused, and will sleep and try again.
    /// It is stopped at them, and ends as [`Ending::retrying`].
    pub stop_at: &'static [&'static str],
}

impl Command {
    /// In an argument, it stands for an executable file with a command job's script. No user's text holds a NUL.
    pub const SCRIPT_FILE: &str = "\0script\0";

    /// Puts in the path of that file, and returns whether the command needs one.
    pub fn name_script_file(&mut self, path: &str) -> bool {
        let wanting = self.args.iter_mut().filter(|word| word.contains(Self::SCRIPT_FILE));
        wanting.map(|word| *word = word.replace(Self::SCRIPT_FILE, path)).count() > 0
    }

    pub fn new(program: impl Into<String>, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { program: program.into(), args: args.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    pub fn argv(&self) -> Vec<String> {
        std::iter::once(&self.program).chain(&self.args).cloned().collect()
    }

    pub fn unsets(&self, variable: &str) -> bool {
        let matches =
            |pattern: &String| pattern.strip_suffix('*').map_or(pattern == variable, |s| variable.starts_with(s));
        self.unset.iter().any(matches)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    /// It ran, but was killed: by its deadline, for printing too much, or by someone else.
    Interrupted(String),
    /// It never ran, so it had no effect.
    NotStarted(String),
}

impl Ending {
    /// The ending of a command that was stopped at one of its `stop_at` words.
    pub fn retrying() -> Self {
        Self::Interrupted("was refused, and was stopped before it tried again".into())
    }
}

/// What a command printed, and how it ended.
#[derive(Clone, Debug)]
pub struct Output {
    pub program: String,
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    pub fn stdout_text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stdout)
    }

    pub fn stderr_text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stderr)
    }

    /// An error that says how the command ended, with the scheduler's own words.
    pub fn failure(&self, kind: ErrorKind) -> Error {
        let said = if self.stderr.trim_ascii().is_empty() { self.stdout_text() } else { self.stderr_text() };
        let said: String = said.trim().chars().take(2_000).collect();
        let program = &self.program;
        let error = match (&self.ending, said.lines().last()) {
            (Ending::NotStarted(why), _) => kind
                .error(format!("{program} could not be started: {why}"))
                .hint("if it exists only in a login shell, add `setup` commands to the cluster's profile"),
            (Ending::Interrupted(why), _) => kind.error(format!("{program} {why}")),
            (Ending::Exited(_), Some(last)) if last.starts_with(program.as_str()) => kind.error(last),
            (Ending::Exited(_), Some(last)) => kind.error(format!("{program}: {last}")),
            (Ending::Exited(code), None) => kind.error(format!("{program} exited with code {code} and said nothing")),
        };
        error.scheduler_output(said)
    }
}

/// A dialogue with a scheduler: an answer, or a command and what to do with its output.
#[must_use]
pub enum Query<T> {
    Done(Result<T>),
    Run(Command, Box<dyn FnOnce(Output) -> Query<T> + Send>),
}

impl<T: 'static> Query<T> {
    pub fn ready(value: T) -> Self {
        Self::Done(Ok(value))
    }

    /// One command, whose output gives the answer.
    pub fn read(command: Command, read: impl FnOnce(Output) -> Result<T> + Send + 'static) -> Self {
        Self::run(command, |output| Self::Done(read(output)))
    }

    /// One command, whose output decides what comes next.
    pub fn run(command: Command, next: impl FnOnce(Output) -> Self + Send + 'static) -> Self {
        Self::Run(command, Box::new(next))
    }

    /// Goes on with the result, good or bad.
    pub fn then<U: 'static>(self, next: impl FnOnce(Result<T>) -> Query<U> + Send + 'static) -> Query<U> {
        match self {
            Self::Done(result) => next(result),
            Self::Run(command, step) => Query::run(command, |output| step(output).then(next)),
        }
    }

    pub fn and_then<U: 'static>(self, next: impl FnOnce(T) -> Query<U> + Send + 'static) -> Query<U> {
        self.then(|result| result.map_or_else(|error| Query::Done(Err(error)), next))
    }

    pub fn map<U: 'static>(self, change: impl FnOnce(T) -> U + Send + 'static) -> Query<U> {
        self.and_then(|value| Query::ready(change(value)))
    }

    /// Runs the dialogue with `answer` in the place of the server, as tests do.
    pub fn answer_with(mut self, mut answer: impl FnMut(&Command) -> Output) -> Result<T> {
        loop {
            match self {
                Self::Done(result) => return result,
                Self::Run(command, next) => self = next(answer(&command)),
            }
        }
    }
}
