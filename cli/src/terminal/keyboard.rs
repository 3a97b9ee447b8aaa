//! Standard input for a channel.
//!
//! tokio reads it on a thread, with a call that cannot be withdrawn. On a terminal, that call would take the password
//! that ssh asks for after a break. So a terminal is read only when it has something, and only when someone asks.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};
use tokio::io::{AsyncRead, ReadBuf};

pub(crate) enum Keyboard {
    #[cfg(unix)]
    Terminal(tokio::io::unix::AsyncFd<io::Stdin>),
    Other(tokio::io::Stdin),
}

impl Keyboard {
    pub(crate) fn new() -> Self {
        #[cfg(unix)]
        if io::IsTerminal::is_terminal(&io::stdin())
            // SAFETY: standard input stays open, and the same, for the life of the process.
            && let Ok(terminal) = unsafe { tokio::io::unix::AsyncFd::register_with_interest(io::stdin(), tokio::io::Interest::READABLE) }
        {
            return Self::Terminal(terminal);
        }
        Self::Other(tokio::io::stdin())
    }
}

impl AsyncRead for Keyboard {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        match self.get_mut() {
            Self::Other(input) => Pin::new(input).poll_read(context, buffer),
            #[cfg(unix)]
            Self::Terminal(terminal) => loop {
                let mut ready = std::task::ready!(terminal.poll_read_ready(context))?;
                if let Ok(read) =
                    ready.try_io(|terminal| read_if_ready(terminal.get_ref(), buffer.initialize_unfilled()))
                {
                    return Poll::Ready(read.map(|length| buffer.advance(length)));
                }
            },
        }
    }
}

/// The terminal is shared with the user's shell, and so must not be made non-blocking.
#[cfg(unix)]
fn read_if_ready(terminal: &io::Stdin, buffer: &mut [u8]) -> io::Result<usize> {
    use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
    use std::os::fd::AsFd;
    match poll(&mut [PollFd::new(terminal.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO)? {
        0 => Err(io::ErrorKind::WouldBlock.into()),
        _ => Ok(nix::unistd::read(terminal, buffer)?),
    }
}
