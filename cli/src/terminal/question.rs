//! A question that is answered with yes or no.

use super::{BOLD, keyboard::Keyboard, say, spinner, text};
use std::io::{self, IsTerminal, Write};
use tokio::io::AsyncReadExt;

/// Whether a person sees standard error and types standard input. A background job would be stopped for reading.
pub(crate) fn can_ask() -> bool {
    #[cfg(unix)]
    if nix::unistd::tcgetpgrp(io::stdin()) != Ok(nix::unistd::getpgrp()) {
        return false;
    }
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Enter alone is a yes, and the end of the input a no. It can be dropped at a Ctrl-C.
pub(crate) async fn confirm(question: &str) -> bool {
    spinner::hide();
    let mut keyboard = Keyboard::new();
    loop {
        _ = write!(anstream::stderr(), "{BOLD}{}{BOLD:#} [Y/n] ", text::line(question));
        // A terminal gives one line at a time.
        let mut line = [0; 4096];
        let Ok(length @ 1..) = keyboard.read(&mut line).await else {
            say("");
            return false;
        };
        match line[..length].trim_ascii().to_ascii_lowercase().as_slice() {
            b"" | b"y" | b"yes" => return true,
            b"n" | b"no" => return false,
            _ => {}
        }
    }
}
