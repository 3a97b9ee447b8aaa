//! Waiting for the first line of our command on the host, behind whatever the start-up files print.
//!
//! A start-up file that ends in `exec zsh -l` never lets the command run: the new shell waits for commands on our
//! input instead. So after a silence we send a probe, which only a shell reacts to.

use std::{future::pending, time::Duration};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
};

/// To the daemon, a notification that it ignores. A shell runs what is in the backquotes: it prints `PROBE_ECHO`
/// on its standard error, and ends.
const PROBE: &str = concat!(
    r#"{"jsonrpc":"2.0","method":"shell.probe","params":{"text":"#,
    r#""`sh -c 'echo rmproxy-probe-reached-a-shell >&2'; kill -9 $$`"}}"#,
    "\n"
);
pub(super) const PROBE_ECHO: &str = "rmproxy-probe-reached-a-shell";
/// What the daemon's first line has.
pub(super) const HELLO: &str = r#""method":"hello""#;
const PROBE_AFTER: Duration = Duration::from_secs(3);
const MAX_LINE_BYTES: u64 = 4096;

/// Starts a script whose input must not reach a shell. It greets, and skips its input up to an empty line.
pub(super) const HANDSHAKE: &str = r#"echo; echo rmproxy-ready; while read -r line && test -n "$line"; do :; done"#;

/// The standard input and output of an `ssh`.
pub(super) struct Pipes {
    pub input: ChildStdin,
    pub output: BufReader<ChildStdout>,
}

impl Pipes {
    /// Reads up to the first line that has `text`, and gives that line. `None` if the output ends before.
    pub(super) async fn skip_to(&mut self, text: &str) -> Option<Vec<u8>> {
        let Self { input, output } = self;
        let found = async {
            let mut line = Vec::new();
            while let Ok(1..) = output.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await {
                if String::from_utf8_lossy(&line).contains(text) {
                    return Some(line);
                }
                line.clear();
            }
            None
        };
        let probe = async {
            tokio::time::sleep(PROBE_AFTER).await;
            _ = input.write_all(PROBE.as_bytes()).await;
            pending().await
        };
        tokio::select! {
            biased;
            found = found => found,
            never = probe => never,
        }
    }

    /// Our side of `HANDSHAKE`. False if the script never started.
    pub(super) async fn shake_hands(&mut self) -> bool {
        self.skip_to("rmproxy-ready").await.is_some() && self.input.write_all(b"\n").await.is_ok()
    }
}
