//! A program on a node that the daemon itself talks to, such as a gdb.

use super::connection::{Agent, Listening};
use crate::limits;
use rmproxy_agent::messages::{FromAgent, Launch, Target, ToAgent};
use rmproxy_protocol::{Result, channel::ChannelEnd, messages::Stream};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream},
    sync::mpsc,
};
use tokio_util::task::AbortOnDropHandle;

const BUFFER_BYTES: usize = 4 << 10;

/// How a program has ended, and the last of its standard error.
pub(crate) type Ending = (ChannelEnd, String);

/// Hangs up on the program when it is dropped.
struct Open(Listening);

impl Drop for Open {
    fn drop(&mut self) {
        self.0.agent.send(&ToAgent::Close { channel: self.0.id }, &[]);
    }
}

impl Agent {
    /// The stream is the program's input and output. Dropping the task hangs up on the program.
    ///
    /// Input has no window, so it is for a caller that waits for the program's answers.
    pub(crate) fn pipe(&self, launch: Launch) -> Result<(DuplexStream, AbortOnDropHandle<Ending>)> {
        // Unbounded, since the agent keeps within its credit.
        let (sender, mut heard) = mpsc::unbounded_channel();
        let open = Open(self.listen(Box::new(move |message| _ = sender.send(message)))?);
        let channel = open.0.id;
        self.send(&ToAgent::Open { channel, target: Target::Program(launch), credit: limits::LEAST_WINDOW_BYTES }, &[]);
        let (theirs, ours) = tokio::io::duplex(BUFFER_BYTES);
        let task = tokio::spawn(async move {
            let (open, (mut input, mut output)) = (open, tokio::io::split(ours));
            let agent = &open.0.agent;
            let sending = async {
                let mut buffer = vec![0; BUFFER_BYTES];
                while let Ok(length @ 1..) = input.read(&mut buffer).await {
                    agent.send(&ToAgent::Input { channel, eof: false }, &buffer[..length]);
                }
                std::future::pending().await
            };
            let receiving = async {
                let (mut errors, mut taken) = (Vec::new(), 0);
                let end = loop {
                    match heard.recv().await {
                        Some(Ok((FromAgent::Output { stream, .. }, bytes))) => {
                            if stream == Stream::Stdout {
                                _ = output.write_all(&bytes).await;
                            } else {
                                errors.extend(&bytes);
                                errors.drain(..errors.len().saturating_sub(limits::AGENT_LAST_WORDS_BYTES));
                            }
                            taken += bytes.len() as u64;
                            if taken >= limits::LEAST_WINDOW_BYTES / 2 {
                                agent.send(&ToAgent::Credit { channel, bytes: std::mem::take(&mut taken) }, &[]);
                            }
                        }
                        Some(Ok((FromAgent::End { end, .. }, _))) => break end,
                        Some(Ok(_)) => {}
                        Some(Err(error)) => break error.into(),
                        None => break ChannelEnd::default(),
                    }
                };
                (end, String::from_utf8_lossy(&errors).into())
            };
            tokio::select! {
                ending = receiving => ending,
                never = sending => never,
            }
        });
        Ok((theirs, AbortOnDropHandle::new(task)))
    }
}
