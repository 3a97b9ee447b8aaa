//! The connection to the daemon, here or through SSH, and the rules for making it again.

mod complaints;
pub(crate) mod local;
mod session;
mod settings;
pub(crate) mod sharing;
pub(crate) mod ssh;

use crate::{
    arguments::Options,
    exit::{Exit, Outcome},
    terminal,
};
use rmproxy_protocol::{
    Error, ErrorKind, Result,
    client::Client,
    messages::{Feature, SessionParams},
    methods::{Method, SessionConfigure},
};
use session::Session;
use sharing::Login;
use ssh::Ssh;
use std::time::{Duration, Instant};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// About an hour, for a laptop between two networks.
const SSH_ATTEMPTS: u32 = 160;
/// A daemon on this machine that keeps dying will not get better.
const LOCAL_ATTEMPTS: u32 = 8;
/// A connection that lasted this long was a recovery, not one more failure.
const STEADY: Duration = Duration::from_secs(2);

/// Why a connection could not be made.
struct Refusal {
    error: Error,
    /// Trying again may help, and cannot lock the account.
    transient: bool,
}

pub(crate) struct Link {
    ssh: Option<Ssh>,
    connection: Connection,
    /// Rises with each new connection, on which subscriptions have to be made again.
    epoch: u32,
    failures: u32,
}

struct Connection {
    client: Client,
    opened: Instant,
    _session: Option<Session>,
}

impl Connection {
    async fn open(ssh: Option<&Ssh>, login: Login) -> Result<Self, Refusal> {
        let (client, session) = match ssh {
            Some(ssh) => Session::start(ssh, login).await.map(|(client, session)| (client, Some(session)))?,
            None => (local::connect().await.map_err(|error| Refusal { error, transient: true })?, None),
        };
        if client.has(Feature::StallNotices) {
            client.on_stall(|stalled| {
                terminal::warn(&format!("waiting for {}: its file system does not answer", stalled.path))
            });
            // Its reply says nothing, so no round trip is spent on it.
            drop(client.call::<SessionConfigure>(&SessionParams { stall_notices: Some(true), ..Default::default() }));
        }
        Ok(Self { client, opened: Instant::now(), _session: session })
    }
}

impl Link {
    /// Tries once: what fails the first time is more likely a mistake than bad luck.
    pub(crate) async fn open(options: &Options) -> Result<Self> {
        let ssh = Ssh::from_options(options)?;
        let connection = Connection::open(ssh.as_ref(), Login::Requested).await.map_err(|refusal| refusal.error)?;
        Ok(Self { ssh, connection, epoch: 0, failures: 0 })
    }

    pub(crate) fn client(&self) -> &Client {
        &self.connection.client
    }

    pub(crate) fn epoch(&self) -> u32 {
        self.epoch
    }

    pub(crate) async fn call<M: Method>(&self, params: &M::Params) -> Result<M::Result> {
        self.client().call::<M>(params).await
    }

    /// Repeats a call until it is answered. Only for requests that are safe to repeat.
    pub(crate) async fn insist<M: Method>(&mut self, params: &M::Params) -> Outcome<M::Result> {
        loop {
            match self.call::<M>(params).await {
                Ok(result) => return Ok(result),
                Err(error) => self.recover(error.into()).await?,
            }
        }
    }

    /// Says that the connection did useful work, however soon it breaks.
    pub(crate) fn progressed(&mut self) {
        self.failures = 0;
    }

    /// Connects again if `failure` is a broken connection, and passes any other on. Safe to drop.
    pub(crate) async fn recover(&mut self, failure: Exit) -> Outcome {
        let mut cause = match failure {
            Exit::Failed(error) if error.kind == ErrorKind::Connection => error,
            other => return Err(other),
        };
        if self.connection.opened.elapsed() > STEADY {
            self.progressed();
        }
        // ssh may have to prompt, and the spinner would overwrite that.
        terminal::spinner::hide();
        terminal::note(&format!("{cause}; reconnecting"));
        while self.failures < if self.ssh.is_some() { SSH_ATTEMPTS } else { LOCAL_ATTEMPTS } {
            tokio::time::sleep(pause(self.failures)).await;
            self.failures += 1;
            match Connection::open(self.ssh.as_ref(), Login::Automatic).await {
                Ok(connection) => {
                    self.connection = connection;
                    self.epoch += 1;
                    return Ok(());
                }
                Err(Refusal { error, transient: true }) => cause = error,
                Err(Refusal { error, transient: false }) => return Err(error.into()),
            }
        }
        Err(cause.into())
    }
}

/// The jitter keeps the clients of a restarted login node from all coming back at once.
fn pause(failures: u32) -> Duration {
    let longest = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(failures)).min(LONGEST_PAUSE);
    longest.mul_f64(0.5 + fastrand::f64() / 2.0)
}
