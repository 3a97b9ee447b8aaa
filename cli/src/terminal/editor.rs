//! A prompt with line editing and history, above which other text can appear meanwhile.
//!
//! rustyline reads on a thread of its own. Its printer for other threads writes only to standard output, so the prompt
//! is redrawn here, from what rustyline says that it has drawn.

use crossterm::{
    QueueableCommand,
    cursor::{MoveToColumn, MoveUp},
    terminal::{Clear, ClearType},
};
use rmproxy_protocol::{ErrorKind, Result};
use rustyline::{
    Cmd, ColorMode, ConditionalEventHandler, Config, Event, EventContext, EventHandler, Helper, KeyEvent, RepeatCount,
    completion::Completer,
    error::ReadlineError,
    highlight::{CmdKind, Highlighter},
    hint::Hinter,
    history::FileHistory,
    validate::{ValidationContext, ValidationResult, Validator},
};
use std::{
    borrow::Cow,
    io::{self, Write},
    path::PathBuf,
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    thread::JoinHandle,
    time::Duration,
};
use tokio::sync::oneshot;
use unicode_width::UnicodeWidthStr;

const HISTORY_FILE: &str = ".proxyctl_history";
const HISTORY_LINES: usize = 1_000;
const MOMENT: Duration = Duration::from_millis(50);

/// What the prompt's rows hold.
#[derive(Default)]
struct Drawn {
    prompt: String,
    before_cursor: String,
    after_cursor: String,
    /// Enter has been pressed, and the cursor is about to leave these rows.
    is_entered: bool,
    /// Ctrl-Z has been pressed.
    is_suspending: bool,
}

static DRAWN: Mutex<Option<Drawn>> = Mutex::new(None);
static LEFT: Condvar = Condvar::new();

fn drawn() -> MutexGuard<'static, Option<Drawn>> {
    DRAWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `print`, which writes whole lines, with the prompt out of its way.
pub(crate) fn above_prompt<T>(print: impl FnOnce() -> T) -> T {
    let is_leaving = |drawn: &mut Option<Drawn>| drawn.as_ref().is_some_and(|drawn| drawn.is_entered);
    let (drawn, _) = LEFT.wait_timeout_while(drawn(), MOMENT, is_leaving).unwrap_or_else(PoisonError::into_inner);
    let Some(Drawn { prompt, before_cursor, after_cursor, .. }) = &*drawn else { return print() };
    let columns = usize::from(super::raw::size().columns);
    let cursor = prompt.width() + before_cursor.width();
    let end = cursor + after_cursor.width();
    let go = |out: &mut io::Stdout, up: usize, column: usize| {
        if up > 0 {
            _ = out.queue(MoveUp(up as u16));
        }
        _ = out.queue(MoveToColumn(column as u16));
    };
    let mut out = io::stdout();
    go(&mut out, cursor / columns, 0);
    _ = out.queue(Clear(ClearType::FromCursorDown)).and_then(Write::flush);
    let printed = print();
    // A terminal leaves its cursor on a row that is just full.
    _ = write!(out, "{prompt}{before_cursor}{after_cursor}{}", if end % columns == 0 { "\n" } else { "" });
    go(&mut out, end / columns - cursor / columns, cursor % columns);
    _ = out.flush();
    printed
}

/// Notes what rustyline draws, and changes none of it.
struct Observer;

impl Highlighter for Observer {
    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> Cow<'b, str> {
        drawn().get_or_insert_default().prompt = prompt.into();
        prompt.into()
    }

    fn highlight<'l>(&self, line: &'l str, cursor: usize) -> Cow<'l, str> {
        if let (Some(drawn), Some((before, after))) = (&mut *drawn(), line.split_at_checked(cursor)) {
            (drawn.before_cursor, drawn.after_cursor) = (before.into(), after.into());
        }
        line.into()
    }

    /// Makes each key draw the whole line.
    fn highlight_char(&self, _: &str, _: usize, _: CmdKind) -> bool {
        true
    }
}

impl Validator for Observer {
    fn validate(&self, _: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        drawn().get_or_insert_default().is_entered = true;
        Ok(ValidationResult::Valid(None))
    }
}

impl Completer for Observer {
    type Candidate = String;
}

impl Hinter for Observer {
    type Hint = String;
}

impl Helper for Observer {}

/// Makes Ctrl-Z end the read, so that the main thread can suspend the process. A SIGTSTP from rustyline's thread would take
/// effect only after that has made the terminal raw again.
struct SuspendKey;

impl ConditionalEventHandler for SuspendKey {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, _: &EventContext) -> Option<Cmd> {
        drawn().get_or_insert_default().is_suspending = true;
        Some(Cmd::Interrupt)
    }
}

type Rustyline = Box<rustyline::Editor<Observer, FileHistory>>;
/// The editor as its thread gives it back, what it read, and what it showed last.
type Returned = (Rustyline, rustyline::Result<String>, Option<Drawn>);

pub(crate) enum Typed {
    /// One line, or several that were pasted.
    Text(String),
    Interrupt,
    End,
}

pub(crate) struct Editor {
    /// `None` while its thread has it.
    idle: Option<Rustyline>,
    reading: Option<(JoinHandle<()>, oneshot::Receiver<Returned>)>,
    /// What was on the line when the prompt was withdrawn.
    draft: Drawn,
    history: Option<PathBuf>,
}

impl Editor {
    pub(crate) fn new() -> Result<Self> {
        let config = Config::builder().color_mode(ColorMode::Forced).auto_add_history(true);
        let editor = config.max_history_size(HISTORY_LINES).and_then(|it| rustyline::Editor::with_config(it.build()));
        let mut editor = editor.map_err(cannot_read)?;
        editor.set_helper(Some(Observer));
        if cfg!(unix) {
            editor.bind_sequence(KeyEvent::ctrl('Z'), EventHandler::Conditional(Box::new(SuspendKey)));
        }
        let history = std::env::home_dir().map(|home| home.join(HISTORY_FILE));
        history.iter().for_each(|path| _ = editor.load_history(path));
        Ok(Self { idle: Some(editor.into()), reading: None, draft: Drawn::default(), history })
    }

    /// Safe to drop: the prompt stays, and the next call goes on with it.
    pub(crate) async fn read(&mut self, prompt: &str) -> Result<Typed> {
        loop {
            self.begin(prompt)?;
            return match self.returned().await {
                Some((Ok(text), _)) => Ok(Typed::Text(text)),
                Some((_, Some(last))) if last.is_suspending => {
                    self.draft = last;
                    suspend();
                    continue;
                }
                Some((Err(ReadlineError::Interrupted), _)) => Ok(Typed::Interrupt),
                Some((Err(ReadlineError::Eof), _)) | None => Ok(Typed::End),
                Some((Err(error), _)) => Err(cannot_read(error)),
            };
        }
    }

    /// Puts the prompt up, unless it is.
    fn begin(&mut self, prompt: &str) -> Result<()> {
        if let Some(mut editor) = self.idle.take() {
            let (prompt, draft, (sender, returned)) =
                (prompt.to_owned(), std::mem::take(&mut self.draft), oneshot::channel());
            let thread = std::thread::Builder::new().spawn(move || {
                let read = editor.readline_with_initial(&prompt, (&draft.before_cursor, &draft.after_cursor));
                let last = drawn().take();
                LEFT.notify_all();
                _ = sender.send((editor, read, last));
            });
            self.reading = Some((thread.map_err(cannot_read)?, returned));
        }
        Ok(())
    }

    async fn returned(&mut self) -> Option<(rustyline::Result<String>, Option<Drawn>)> {
        let returned = (&mut self.reading.as_mut()?.1).await;
        self.reading = None;
        let (mut editor, read, last) = returned.ok()?;
        self.history.iter().filter(|_| read.is_ok()).for_each(|path| _ = editor.append_history(path));
        self.idle = Some(editor);
        Some((read, last))
    }

    /// Gives the terminal back, as ssh needs it for a password. The next prompt has the unfinished line.
    pub(crate) async fn withdraw(&mut self) {
        #[cfg(not(unix))]
        if self.reading.is_some() {
            above_prompt(|| super::note("press Enter to go on"));
        }
        while let Some((thread, _)) = &self.reading {
            interrupt(thread);
            match tokio::time::timeout(MOMENT, self.returned()).await {
                Ok(Some((Ok(text), _))) => self.draft.before_cursor = text,
                Ok(Some((_, last))) => self.draft = last.unwrap_or_default(),
                _ => {}
            }
        }
    }
}

/// rustyline ends its read at a SIGINT, for which it has a handler from before it draws the prompt.
#[cfg(unix)]
fn interrupt(thread: &JoinHandle<()>) {
    use std::os::unix::thread::JoinHandleExt;
    if drawn().as_ref().is_some_and(|drawn| !drawn.is_entered) {
        _ = nix::sys::pthread::pthread_kill(thread.as_pthread_t() as _, nix::sys::signal::SIGINT);
    }
}

#[cfg(not(unix))]
fn interrupt(_: &JoinHandle<()>) {}

/// Stops the shell's whole job, as the terminal would, and returns after `fg`.
fn suspend() {
    #[cfg(unix)]
    let _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(0), nix::sys::signal::SIGTSTP);
}

fn cannot_read(error: impl std::fmt::Display) -> rmproxy_protocol::Error {
    ErrorKind::Storage.error(format!("cannot read from the terminal: {error}"))
}
