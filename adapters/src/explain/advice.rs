//! Advice, in two forms: with a command line for a terminal, and with buttons for an IDE.

use super::facts::Facts;
use rmproxy_protocol::{
    Checkpoint, Job, Memory, Spec, State, Walltime,
    explain::{Action, ActionKind, NextStep},
};

/// Flags and commands that advice names in passing, and what a spec or an IDE has in their place.
const IN_A_SPEC: [(&str, &str); 10] = [
    ("--setup 'ulimit -s unlimited'", "`ulimit -s unlimited` to `setup`"),
    ("--bind core", "`bind: core`"),
    ("--memory", "`memory`"),
    ("--module", "`modules`"),
    ("--setup", "`setup`"),
    ("--stderr", "`stderr`"),
    ("--stdout", "`stdout`"),
    ("--cwd", "`cwd`"),
    ("--time", "`time`"),
    ("for `proxyctl debug`", "for the debugger"),
];

pub(super) struct Advice {
    /// For a terminal.
    pub line: String,
    pub step: NextStep,
}

impl Advice {
    pub(super) fn new(line: impl Into<String>, text: &str) -> Self {
        let text = IN_A_SPEC.iter().fold(text.to_owned(), |text, (flag, field)| text.replace(flag, field));
        Self { line: line.into(), step: NextStep { text, actions: Vec::new() } }
    }

    pub(super) fn with(mut self, actions: impl IntoIterator<Item = Action>) -> Self {
        self.step.actions.extend(actions);
        self
    }
}

impl From<&str> for Advice {
    fn from(words: &str) -> Self {
        Self::new(words, words)
    }
}

/// How a job is to differ when it runs again.
#[derive(Clone, Copy)]
pub(super) enum Change {
    None,
    /// It may have run already.
    Force,
    Time(Walltime),
    Memory(Memory),
    MemoryPerCpu(Memory),
    /// The user has to say how much.
    SomeMemory,
    /// The user has to say which.
    Modules,
    Backtrace,
    SavedExitCode(u8),
}

impl Change {
    fn flags(self) -> String {
        match self {
            Self::None => String::new(),
            Self::Force => "--force".into(),
            Self::Time(time) => format!("--time {time}"),
            Self::Memory(memory) => format!("--memory {memory}"),
            Self::MemoryPerCpu(memory) => format!("--memory-per-cpu {memory}"),
            Self::SomeMemory => "--memory SIZE".into(),
            Self::Modules => "--module NAME".into(),
            Self::Backtrace => "--backtrace".into(),
            Self::SavedExitCode(code) => format!("--saved-exit-code {code}"),
        }
    }

    /// What follows "Resubmit" on a button.
    fn title(self) -> String {
        match self {
            Self::None => String::new(),
            Self::Force => " Anyway".into(),
            Self::Time(time) => format!(" with {time}"),
            Self::Memory(memory) => format!(" with {memory}"),
            Self::MemoryPerCpu(memory) => format!(" with {memory} per CPU"),
            Self::SomeMemory => " with More Memory…".into(),
            Self::Modules => " with Other Modules…".into(),
            Self::Backtrace => " with Backtrace".into(),
            Self::SavedExitCode(code) => format!(" with {code} as the Saved Exit Code"),
        }
    }

    /// The fields that change in `spec`. One that the user is asked for has its present value.
    pub(super) fn fields(self, spec: Option<&Spec>) -> Option<Spec> {
        let mut changes = Spec::default();
        match self {
            Self::None | Self::Force => return None,
            Self::Time(time) => changes.time = Some(time),
            Self::Memory(memory) => changes.memory = Some(memory),
            Self::MemoryPerCpu(memory) => changes.memory_per_cpu = Some(memory),
            Self::SomeMemory => changes.memory = spec?.memory,
            Self::Modules => changes.modules.clone_from(&spec?.modules),
            Self::Backtrace => changes.backtrace = Some(true),
            Self::SavedExitCode(code) => {
                changes.checkpoint = Some(Checkpoint { saved_exit_code: Some(code), ..Checkpoint::default() });
            }
        }
        Some(changes)
    }
}

impl Facts {
    /// A button that acts on the job.
    pub(super) fn action(&self, kind: ActionKind, title: &str) -> Action {
        Action::new(kind, title, self.job.reference())
    }

    /// The array that a resubmit names in the place of its element, and whether only its failures run again.
    fn repeated_array(&self) -> Option<(&Job, bool)> {
        let (array, has_failed) = (self.array.as_ref()?, self.job.state != State::Completed);
        (array.is_final || !has_failed).then_some((array, has_failed))
    }

    /// The button that runs the job again. There is none for a job that was submitted elsewhere.
    pub(super) fn resubmit(&self, change: Change) -> Option<Action> {
        let spec = self.spec.as_ref()?;
        let (job, failed_only) = self.repeated_array().unwrap_or((&self.job, false));
        let title = format!("Resubmit{}{}", if failed_only { " the Failed" } else { "" }, change.title());
        let ask = match change {
            Change::SomeMemory => Some("memory".into()),
            Change::Modules => Some("modules".into()),
            _ => None,
        };
        Some(Action {
            changes: change.fields(Some(spec)).map(Box::new),
            failed_only,
            force: matches!(change, Change::Force),
            ask,
            ..Action::new(ActionKind::Resubmit, &title, job.reference())
        })
    }

    /// The advice to run the job again. `lead` goes before the command line, and may end with a colon.
    pub(super) fn again(&self, lead: &str, change: Change) -> Advice {
        let target = match self.repeated_array() {
            Some((array, true)) => format!("{} --failed", array.label()),
            Some((array, false)) => array.label(),
            None => self.argument(),
        };
        let command = match (&self.spec, &*change.flags()) {
            (None, "") => "submit it again".into(),
            (None, flags) => format!("submit it again with the equivalent of {flags}"),
            (Some(_), "") => format!("`proxyctl resubmit {target}`"),
            (Some(_), flags) => format!("`proxyctl resubmit {target} {flags}`"),
        };
        let words = change.title().trim_end_matches('…').to_owned();
        let words = if matches!(change, Change::Time(_) | Change::Memory(_)) { words } else { words.to_lowercase() };
        let text = match lead.strip_suffix(':') {
            Some(whole) if self.spec.is_some() && !is_half_a_sentence(whole) => whole.into(),
            Some(start) => format!("{start}, submit it again{words}"),
            None => format!("{lead} submit it again{words}"),
        };
        Advice::new(format!("{lead} {command}"), &text).with(self.resubmit(change))
    }
}

/// Whether these words need the command that follows them, as "to see where" does.
fn is_half_a_sentence(words: &str) -> bool {
    let last = words.rsplit([',', ';']).next().unwrap_or_default().trim_start();
    last.starts_with("to ") || last.starts_with("if ")
}
