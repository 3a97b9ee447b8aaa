//! A running gdb, to which any number of commands can be under way.

use crate::mi::{self, Record, Value};
use futures_util::StreamExt;
use parking_lot::Mutex;
use std::{collections::BTreeMap, fmt, mem, sync::Arc};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    sync::{mpsc, oneshot},
};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};

/// A longer line from gdb ends the connection to it.
const LONGEST_LINE: usize = 16 << 20;
/// What a command prints beyond this is left out.
const MOST_CONSOLE_BYTES: usize = 256 << 10;

/// gdb's input is closed when the last clone is dropped.
#[derive(Clone)]
pub struct Gdb {
    lines: mpsc::UnboundedSender<String>,
    commands: Arc<Mutex<Commands>>,
}

/// The commands that await their replies, by token.
#[derive(Default)]
struct Commands {
    waiting: BTreeMap<u64, oneshot::Sender<Result<Reply, Failure>>>,
    last_token: u64,
    gone: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    /// Such as `done` or `running`.
    pub class: String,
    pub results: Value,
    /// What the command printed.
    pub console: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// gdb's own message.
    Refused(String),
    Gone,
}

impl Failure {
    /// In Fortran, gdb takes a variable named `rank` or `size` for the intrinsic function. As C, it reads them.
    pub fn may_work_as_c(&self) -> bool {
        matches!(self, Failure::Refused(message) if message.starts_with("A syntax error"))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Failure::Refused(message) => message,
            Failure::Gone => "gdb has ended",
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// Something happened, such as a stop.
    Async { class: String, results: Value },
    /// A warning, a line that is not gdb/MI, or what gdb printed outside a command.
    Text(String),
}

impl Gdb {
    /// Takes over gdb's output and input. The events end with the output. While they are not read, neither are replies.
    pub fn new(
        reader: impl AsyncRead + Send + Unpin + 'static,
        mut writer: impl AsyncWrite + Send + Unpin + 'static,
    ) -> (Self, mpsc::Receiver<Event>) {
        let (lines, mut unwritten) = mpsc::unbounded_channel::<String>();
        let (events, received) = mpsc::channel(256);
        let commands = Arc::<Mutex<Commands>>::default();
        tokio::spawn(read(reader, commands.clone(), events));
        tokio::spawn(async move {
            while let Some(line) = unwritten.recv().await {
                writer.write_all(line.as_bytes()).await?;
                writer.flush().await?;
            }
            writer.shutdown().await
        });
        (Self { lines, commands }, received)
    }

    /// Runs one gdb/MI command. Users' text in it must have gone through [`mi::quote`].
    pub async fn run(&self, command: &str) -> Result<Reply, Failure> {
        if command.contains(['\n', '\r', '\0']) {
            return Err(Failure::Refused("a command is one line".into()));
        }
        let (sender, reply) = oneshot::channel();
        {
            let mut commands = self.commands.lock();
            commands.last_token += 1;
            let token = commands.last_token;
            if commands.gone || self.lines.send(format!("{token}{command}\n")).is_err() {
                return Err(Failure::Gone);
            }
            commands.waiting.insert(token, sender);
        }
        reply.await.unwrap_or(Err(Failure::Gone))
    }
}

/// Hands out gdb's output until it ends. gdb runs commands in turn, so text before a reply is that command's.
async fn read(reader: impl AsyncRead + Unpin, commands: Arc<Mutex<Commands>>, events: mpsc::Sender<Event>) {
    let codec = AnyDelimiterCodec::new_with_max_length(vec![b'\n'], Vec::new(), LONGEST_LINE);
    let mut lines = FramedRead::with_capacity(reader, codec, 1024);
    let mut console = String::new();
    while let Some(Ok(line)) = lines.next().await {
        let in_command = !commands.lock().waiting.is_empty();
        let event = match mi::parse(&line) {
            Record::Result { token, class, results } => {
                let console = mem::take(&mut console);
                let reply = match class.as_str() {
                    "error" => Err(Failure::Refused(results.text("msg").unwrap_or_default().into())),
                    _ => Ok(Reply { class, results, console }),
                };
                if let Some(waiter) = token.and_then(|token| commands.lock().waiting.remove(&token)) {
                    let _ = waiter.send(reply);
                }
                continue;
            }
            Record::Console(text) if in_command => {
                append(&mut console, &text);
                continue;
            }
            Record::Prompt => continue,
            Record::Async { class, results } => Event::Async { class, results },
            Record::Console(text) | Record::Log(text) => Event::Text(text),
            Record::Other(text) => Event::Text(text + "\n"),
        };
        let _ = events.send(event).await;
    }
    *commands.lock() = Commands { gone: true, ..Commands::default() };
}

fn append(console: &mut String, text: &str) {
    let Some(room) = MOST_CONSOLE_BYTES.checked_sub(console.len()) else { return };
    console.push_str(&text[..text.floor_char_boundary(room)]);
    if text.len() > room {
        console.push_str("\n[the rest is left out]\n");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::io::{AsyncBufReadExt, BufReader, duplex, split};

    #[tokio::test]
    async fn replies_find_their_commands_until_gdb_ends() {
        let (ours, theirs) = duplex(1 << 20);
        let (reader, writer) = split(ours);
        let (gdb, mut events) = Gdb::new(reader, writer);
        let script = async {
            let mut lines = BufReader::new(theirs).lines();
            for expected in ["1-a", "2-b", "3-c"] {
                assert_eq!(lines.next_line().await.unwrap().unwrap(), expected);
            }
            let flood = format!("~\"{}\"\n", "é".repeat(100_000)).repeat(3);
            let output = format!("{flood}1^done\n(gdb)\n*stopped\n2^error,msg=\"No symbol.\"\n");
            lines.get_mut().write_all(output.as_bytes()).await.unwrap();
        };
        let (a, b, c, ()) = tokio::join!(gdb.run("-a"), gdb.run("-b"), gdb.run("-c"), script);
        let console = a.unwrap().console;
        assert!(console.len() < MOST_CONSOLE_BYTES + 100 && console.ends_with("é\n[the rest is left out]\n"));
        assert_eq!((b, c), (Err(Failure::Refused("No symbol.".into())), Err(Failure::Gone)));
        assert!(matches!(events.recv().await, Some(Event::Async { class, .. }) if class == "stopped"));
        assert_eq!((events.recv().await, gdb.run("-d").await), (None, Err(Failure::Gone)));
    }
}
