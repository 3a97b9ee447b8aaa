//! Where commands come from: a prompt with line editing, or plain lines.

use crate::terminal::{
    editor::{Editor, Typed},
    keyboard::Keyboard,
};
use futures_util::StreamExt;
use rmproxy_protocol::{ErrorKind, Result};
use std::{
    collections::VecDeque,
    io::{self, IsTerminal},
};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};

const MAX_LINE_BYTES: usize = 64 << 10;

pub(super) enum Input {
    /// With the pasted lines that have not had their turn.
    Edited(Editor, VecDeque<String>),
    Plain(FramedRead<Keyboard, AnyDelimiterCodec>),
}

impl Input {
    pub(super) fn open() -> Result<Self> {
        let is_dumb = std::env::var("TERM").is_ok_and(|name| ["dumb", "emacs", "cons25"].contains(&name.as_str()));
        Ok(match io::stdin().is_terminal() && io::stdout().is_terminal() && !is_dumb {
            true => Self::Edited(Editor::new()?, VecDeque::new()),
            false => Self::Plain(FramedRead::new(
                Keyboard::new(),
                AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MAX_LINE_BYTES),
            )),
        })
    }

    /// Shows the prompt where `read` will not.
    pub(super) fn invite(&self, prompt: &str) {
        if matches!(self, Self::Plain(_)) && io::stdin().is_terminal() {
            eprint!("{prompt}");
        }
    }

    /// One line. Safe to drop.
    pub(super) async fn read(&mut self, prompt: &str) -> Result<Typed> {
        match self {
            Self::Edited(editor, pasted) => loop {
                if let Some(line) = pasted.pop_front() {
                    return Ok(Typed::Text(line));
                }
                match editor.read(prompt).await? {
                    Typed::Text(text) if text.contains('\n') => {
                        pasted.extend(text.lines().filter(|line| !line.trim().is_empty()).map(String::from));
                    }
                    typed => return Ok(typed),
                }
            },
            Self::Plain(lines) => match lines.next().await.transpose() {
                Ok(None) => Ok(Typed::End),
                // An editor on Windows may start a file with a byte order mark.
                Ok(Some(line)) => Ok(Typed::Text(String::from_utf8_lossy(&line).trim_start_matches('\u{feff}').into())),
                Err(error) => Err(ErrorKind::InvalidParams
                    .error(format!("cannot read the next command: {error}"))
                    .hint(format!("a command is a line of at most {} KiB", MAX_LINE_BYTES >> 10))),
            },
        }
    }

    pub(super) async fn withdraw(&mut self) {
        if let Self::Edited(editor, _) = self {
            editor.withdraw().await;
        }
    }
}
