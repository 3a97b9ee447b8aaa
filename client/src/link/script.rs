//! Running one script on the host to its end, as `deploy` and `stop` do.

use super::{
    complaints::Verdict,
    greeting::{HANDSHAKE, Pipes},
    process::{AtInterrupt, Process},
    sharing::Login,
    ssh::{Ssh, proxyctl_script},
};
use rmproxy_protocol::{ErrorKind, Result};
use std::{
    io::{self, Read},
    process::Output,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

impl Ssh {
    /// Runs `script` with `sh`, whatever the login shell is, and blocks until it ends. `$1` is `--remote-path`, if
    /// given. `input` is sent only once the script has started, and what the start-up files print is left out.
    ///
    /// To mean the same in the quotes of csh and fish, the script has no `'`, `\`, `!` or line end.
    pub fn run_script(&self, script: &str, input: impl Read) -> Result<Output> {
        self.avoid_hanging_master();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.map_err(|error| self.cannot_start(error))?.block_on(async {
            let command = self.command(&format!("{HANDSHAKE}; {script}"), Login::Requested, &[]);
            let (process, mut pipes) = Process::start(command, AtInterrupt::Ends, self.sharing.observer)
                .map_err(|error| self.cannot_start(error))?;
            let has_started = self.mentioning_silence(Login::Requested, pipes.shake_hands()).await;
            let stdout = if has_started { Some(exchange(pipes, input).await?) } else { None };
            let (status, complaints) = process.end().await.map_err(|error| self.cannot_start(error))?;
            match stdout {
                Some(stdout) => Ok(Output { status, stdout, stderr: Vec::new() }),
                None if complaints.verdict(true) == Verdict::OtherShell => Err(self.other_shell()),
                None => Err(self.failure(status)),
            }
        })
    }

    /// Like `run_script`, for the host's `proxyctl` with `arguments`, which are plain words.
    pub fn run_proxyctl(&self, arguments: &str) -> Result<Output> {
        self.run_script(&proxyctl_script(arguments), io::empty())
    }
}

/// Sends all of `source`, or as much as the script takes, and gives the script's output.
async fn exchange(Pipes { mut input, mut output }: Pipes, mut source: impl Read) -> Result<Vec<u8>> {
    let send = async move {
        let mut buffer = vec![0; 256 << 10];
        loop {
            let length = source.read(&mut buffer)?;
            if length == 0 || input.write_all(&buffer[..length]).await.is_err() {
                return io::Result::Ok(());
            }
        }
    };
    let mut printed = Vec::new();
    let (sent, _) = tokio::join!(send, output.read_to_end(&mut printed));
    sent.map_err(|error| ErrorKind::Storage.error(format!("cannot read what was to be sent: {error}")))?;
    Ok(printed)
}
