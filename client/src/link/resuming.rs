//! `connect --reconnect`: a raw connection for a program whose last one broke, made by the same rules as a `Link`'s.

use super::{
    Refusal, SSH_ATTEMPTS,
    greeting::{HELLO, Pipes},
    pause,
    process::{AtInterrupt, Process},
    session::{another_was_refused, diagnose, for_good},
    sharing::Login,
    ssh::Ssh,
};
use rmproxy_protocol::{ErrorKind, Result};
use std::process::ExitStatus;
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite};

impl Ssh {
    /// Waits for the network, but never repeats a login that may have been refused. Then it joins the host's
    /// `proxyctl connect` to these streams, from its hello to its end.
    pub async fn resume(
        &self,
        mut requests: impl AsyncRead + Unpin,
        mut replies: impl AsyncWrite + Unpin,
    ) -> Result<ExitStatus> {
        let mut failures = 0;
        let (process, Pipes { mut input, output }, hello) = loop {
            match self.reach().await {
                Ok(reached) => break reached,
                Err(Refusal { transient: true, .. }) if failures < SSH_ATTEMPTS => {}
                Err(refusal) => return Err(refusal.error),
            }
            tokio::time::sleep(pause(failures)).await;
            failures += 1;
        };
        let send = async move {
            _ = io::copy(&mut requests, &mut input).await;
            drop(input);
            std::future::pending().await
        };
        let receive = async move { io::copy(&mut hello.as_slice().chain(output), &mut replies).await };
        let received = tokio::select! {
            received = receive => received,
            never = send => never,
        };
        let broken = |error| ErrorKind::Connection.error(format!("the connection to {} broke: {error}", self.host));
        received.map_err(broken)?;
        process.end().await.map(|(status, _)| status).map_err(broken)
    }

    /// One attempt, up to the hello line.
    async fn reach(&self) -> Result<(Process, Pipes, Vec<u8>), Refusal> {
        self.avoid_hanging_master();
        let _turn = self.sharing.take_turn(Login::Automatic).await;
        if !self.is_logged_in() && self.sharing.last_refusal().is_some() {
            return Err(another_was_refused(self));
        }
        let started = Process::start(self.connect(Login::Automatic), AtInterrupt::Ends, self.sharing.observer);
        let (process, mut pipes) = started.map_err(|error| for_good(self.cannot_start(error)))?;
        let Some(hello) = pipes.skip_to(HELLO).await else {
            let silent = || for_good(ErrorKind::Connection.error(format!("proxyctl on {} does not answer", self.host)));
            return Err(diagnose(self, Login::Automatic, process).await.unwrap_or_else(silent));
        };
        self.sharing.forget_refusal();
        Ok((process, pipes, hello))
    }
}
