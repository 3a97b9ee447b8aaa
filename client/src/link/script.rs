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

/// Starts the line in which the host says what it is.
const SYSTEM: &str = "rmproxy-system ";

impl Ssh {
    /// Runs `script` with `sh` to its end, whatever the login shell is. `$1` is `--remote-path`, if given. Once the
    /// script has started, `input` chooses what it reads by the host's `uname -sm`. What the start-up files print is
    /// left out.
    ///
    /// To mean the same in the quotes of csh and fish, the script has no `'`, `\`, `!` or line end.
    pub async fn run_script<R: Read>(&self, script: &str, input: impl FnOnce(&str) -> Option<R>) -> Result<Output> {
        self.avoid_hanging_master();
        let script = format!("echo; echo {SYSTEM}$(uname -sm); {HANDSHAKE}; {script}");
        let command = self.command(&script, Login::Requested, &[]);
        let (process, mut pipes) = Process::start(command, AtInterrupt::Ends, self.sharing.observer)
            .map_err(|error| self.cannot_start(error))?;
        let greeting = async {
            let line = String::from_utf8_lossy(&pipes.skip_to(SYSTEM.trim_end()).await?).into_owned();
            let system = line.split_once(SYSTEM).map_or("an unknown system", |(_, system)| system.trim()).to_owned();
            pipes.shake_hands().await.then_some(system)
        };
        let stdout = match self.mentioning_silence(Login::Requested, greeting).await {
            Some(system) => Some(exchange(pipes, input(&system)).await?),
            None => None,
        };
        let (status, complaints) = process.end().await.map_err(|error| self.cannot_start(error))?;
        match stdout {
            Some(stdout) => Ok(Output { status, stdout, stderr: Vec::new() }),
            None if complaints.verdict(true) == Verdict::OtherShell => Err(self.other_shell()),
            None => Err(self.failure(status)),
        }
    }

    /// Like `run_script`, for the host's `proxyctl` with `arguments`, which are plain words. It blocks.
    pub fn run_proxyctl(&self, arguments: &str) -> Result<Output> {
        self.block_on(self.run_script(&proxyctl_script(arguments), |_| None::<io::Empty>))
    }

    /// Runs work with this ssh, for a caller that has no runtime.
    pub fn block_on<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        super::block_on(work).map_err(|error| self.cannot_start(error))?
    }
}

/// Sends all of `source`, or as much as the script takes, and gives the script's output.
async fn exchange(Pipes { mut input, mut output }: Pipes, source: Option<impl Read>) -> Result<Vec<u8>> {
    let send = async move {
        let Some(mut source) = source else { return Ok(()) };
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
