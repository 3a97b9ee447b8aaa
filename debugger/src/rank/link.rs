//! A rank's gdb, and what its notifications have said so far.

use crate::{
    gdb::{Event, Failure, Gdb, Reply},
    mi::Value,
};
use std::{collections::HashMap, ops::Range, pin::pin};
use tokio::{io::DuplexStream, sync::mpsc};

/// So much is kept of what gdb has printed outside commands.
const TEXT_BYTES: usize = 4 << 10;

pub(super) struct Link {
    pub gdb: Gdb,
    events: mpsc::Receiver<Event>,
    pub is_running: bool,
    /// gdb may be running a function that an expression calls.
    pub is_calling: bool,
    /// The last `*stopped`, until it is taken.
    pub stop: Option<Value>,
    /// The `=thread-group-exited` of a process that has ended or was detached.
    pub exit: Option<Value>,
    pub libraries: Vec<Library>,
    /// Breakpoints that gdb has changed by itself, by its number.
    pub modified: HashMap<u32, Value>,
    pub text: String,
}

pub(super) struct Library {
    pub path: String,
    pub code: Vec<Range<u64>>,
    /// gdb has been told to read its symbols.
    pub is_read: bool,
}

impl Link {
    pub(super) fn new(stream: DuplexStream) -> Self {
        let (reader, writer) = tokio::io::split(stream);
        let (gdb, events) = Gdb::new(reader, writer);
        let (libraries, modified, text) = Default::default();
        Self { gdb, events, is_running: false, is_calling: false, stop: None, exit: None, libraries, modified, text }
    }

    pub(super) async fn run(&mut self, command: &str) -> Result<Reply, Failure> {
        let gdb = self.gdb.clone();
        let reply = self.during(gdb.run(command)).await?;
        self.is_running |= reply.class == "running" && self.stop.is_none();
        Ok(reply)
    }

    /// Runs a command of gdb's own language.
    pub(super) async fn console(&mut self, command: &str) -> Result<Reply, Failure> {
        self.run(&format!("-interpreter-exec console {}", crate::mi::quote(command))).await
    }

    /// Does `work` with gdb. Afterwards, all notifications from before its last reply have been noted.
    pub(super) async fn during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        let result = loop {
            tokio::select! {
                biased;
                result = &mut work => break result,
                Some(event) = self.events.recv() => self.note(event),
            }
        };
        while let Ok(event) = self.events.try_recv() {
            self.note(event);
        }
        result
    }

    /// Notes one notification. It can be cancelled.
    pub(super) async fn listen(&mut self) -> Result<(), Failure> {
        let event = self.events.recv().await.ok_or(Failure::Gone)?;
        self.note(event);
        Ok(())
    }

    /// It can be cancelled.
    pub(super) async fn until_stopped(&mut self) -> Result<(), Failure> {
        while self.stop.is_none() {
            self.listen().await?;
        }
        Ok(())
    }

    fn note(&mut self, event: Event) {
        let (class, results) = match event {
            Event::Async { class, results } => (class, results),
            Event::Text(text) => {
                self.text += &text;
                self.text.drain(..self.text.ceil_char_boundary(self.text.len().saturating_sub(TEXT_BYTES)));
                return;
            }
        };
        match &*class {
            "stopped" => (self.is_running, self.stop) = (false, Some(results)),
            "thread-group-exited" => self.exit = Some(results),
            "library-loaded" => {
                let range = |range: &Value| Some(address(range, "from")?..address(range, "to")?);
                self.libraries.push(Library {
                    path: results.text("host-name").unwrap_or_default().into(),
                    code: results.list("ranges").iter().filter_map(range).collect(),
                    is_read: false,
                });
            }
            "library-unloaded" => self.libraries.retain(|it| Some(&*it.path) != results.text("host-name")),
            "breakpoint-modified" => {
                let numbered = results.get("bkpt").and_then(|it| Some((it.number("number")?, it.clone())));
                self.modified.extend(numbered);
            }
            _ => {}
        }
    }
}

pub(super) fn address(value: &Value, name: &str) -> Option<u64> {
    u64::from_str_radix(value.text(name)?.strip_prefix("0x")?, 16).ok()
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
