//! Lends this terminal to a program on the cluster, and takes it back.

use rmproxy_protocol::channel::TerminalSize;
use std::io::{self, IsTerminal, Write};

/// Undoes what a full-screen program sets: colours, the second screen, a hidden cursor, the mouse, bracketed paste and
/// application keys. The cursor is saved first, since leaving the second screen restores it.
const RESET: &str =
    "\x1b[0m\x1b7\x1b[?1049l\x1b[?25h\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l\x1b[?1l\x1b>";
const USUAL_SIZE: (u16, u16) = (80, 24);

/// While it lives, every key goes to the other side. It does nothing if standard input is no terminal.
pub(crate) struct RawMode {
    is_terminal: bool,
    /// The screen is in order, as when the program has ended by itself.
    is_tidy: bool,
}

impl RawMode {
    pub(crate) fn enter() -> Self {
        super::spinner::hide();
        let mut mode = Self { is_terminal: io::stdin().is_terminal(), is_tidy: false };
        mode.resume();
        mode
    }

    pub(crate) fn pause(&mut self) {
        _ = crossterm::terminal::disable_raw_mode();
    }

    pub(crate) fn resume(&mut self) {
        if self.is_terminal {
            _ = crossterm::terminal::enable_raw_mode();
        }
    }

    /// Says that the screen needs no reset at the end.
    pub(crate) fn set_tidy(&mut self) {
        self.is_tidy = true;
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        self.pause();
        if !self.is_tidy && io::stdout().is_terminal() {
            _ = writeln!(io::stdout(), "{RESET}");
        }
    }
}

pub(crate) fn size() -> TerminalSize {
    let size = io::stdin().is_terminal().then(crossterm::terminal::size).and_then(Result::ok);
    let (columns, rows) = size.filter(|(columns, rows)| *columns > 0 && *rows > 0).unwrap_or(USUAL_SIZE);
    TerminalSize { rows, columns }
}

/// Calls `resized` with each new size. It never returns.
pub(crate) async fn each_resize<T>(resized: impl Fn(TerminalSize)) -> T {
    #[cfg(unix)]
    if let Ok(mut changes) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::window_change()) {
        while changes.recv().await.is_some() {
            resized(size());
        }
    }
    // Windows has no such signal.
    let mut last = size();
    loop {
        tokio::time::sleep(std::time::Duration::from_millis(250)).await;
        if std::mem::replace(&mut last, size()) != last {
            resized(last);
        }
    }
}
