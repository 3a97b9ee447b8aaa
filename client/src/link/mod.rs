//! The connection to the daemon, here or through SSH, and the rules for making it again.

mod checks;
mod complaints;
mod greeting;
pub mod hub;
mod locks;
mod process;
mod resuming;
mod script;
mod session;
mod settings;
mod shared;
pub mod sharing;
pub mod ssh;

pub use shared::SharedLink;

use crate::{
    connection::Client,
    event::{Event, Observer},
};
use futures_util::future::LocalBoxFuture;
use rmproxy_protocol::{
    Error, ErrorKind, Result,
    messages::{Feature, SessionParams},
    methods::{Method, SessionConfigure},
};
use session::Session;
use sharing::Login;
use ssh::Ssh;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::sync::watch;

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

/// The way to a daemon.
pub enum Route {
    Ssh(Box<Ssh>),
    /// To the one on this machine, which only a program that holds the daemon can start.
    Local(fn() -> LocalBoxFuture<'static, Result<Client>>),
}

/// A connection that can be made again.
pub struct Link {
    route: Route,
    pub(crate) observer: Observer,
    connection: Connection,
    /// The connection's client, for those who share the link.
    current: watch::Sender<Arc<Client>>,
    /// Rises with each new connection, on which subscriptions have to be made again.
    epoch: u32,
    failures: u32,
}

struct Connection {
    client: Arc<Client>,
    opened: Instant,
    _session: Option<Session>,
}

impl Connection {
    async fn open(route: &Route, login: Login, observer: Observer) -> Result<Self, Refusal> {
        let (client, session) = match route {
            Route::Ssh(ssh) => Session::start(ssh, login).await?,
            Route::Local(connect) => (connect().await.map_err(|error| Refusal { error, transient: true })?, None),
        };
        if client.has(Feature::StallNotices) {
            client.report_stalls(observer);
            // Its reply says nothing, so no round trip is spent on it.
            drop(client.call::<SessionConfigure>(&SessionParams { stall_notices: Some(true), ..Default::default() }));
        }
        Ok(Self { client: client.into(), opened: Instant::now(), _session: session })
    }
}

impl Link {
    /// Tries once: what fails the first time is more likely a mistake than bad luck.
    pub async fn open(route: Route, observer: Observer) -> Result<Self> {
        let connection = Connection::open(&route, Login::Requested, observer).await.map_err(|refusal| refusal.error)?;
        Ok(Self {
            route,
            observer,
            current: watch::Sender::new(connection.client.clone()),
            connection,
            epoch: 0,
            failures: 0,
        })
    }

    /// `None` for the daemon on this machine.
    pub fn host(&self) -> Option<&str> {
        if let Route::Ssh(ssh) = &self.route { Some(&ssh.host) } else { None }
    }

    pub fn client(&self) -> &Client {
        &self.connection.client
    }

    /// Fails for a daemon that lacks the feature.
    pub fn require(&self, feature: rmproxy_protocol::messages::Feature) -> Result<()> {
        if self.client().has(feature) {
            return Ok(());
        }
        let host = self.host().unwrap_or_default();
        let message = format!("proxyctl on {host} is too old for this");
        Err(ErrorKind::Unsupported.error(message).hint(format!("run `proxyctl --host {host} deploy`")))
    }

    pub fn share(&self) -> SharedLink {
        SharedLink { current: self.current.subscribe(), can_drop: self.host().is_some() }
    }

    /// Runs work that shares the link, and meanwhile connects again after each break.
    pub async fn keep_up<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        let repairing = async {
            loop {
                let cause = self.client().broken().await;
                // The work hears of the break first, so that a terminal leaves raw mode before ssh may prompt.
                tokio::task::yield_now().await;
                self.recover(cause).await?;
            }
        };
        tokio::select! {
            biased;
            outcome = work => Ok(outcome),
            failure = repairing => failure,
        }
    }

    pub fn epoch(&self) -> u32 {
        self.epoch
    }

    pub async fn call<M: Method>(&self, params: &M::Params) -> Result<M::Result> {
        self.client().call::<M>(params).await
    }

    /// Repeats a call until it is answered. Only for requests that are safe to repeat.
    pub async fn insist<M: Method>(&mut self, params: &M::Params) -> Result<M::Result> {
        loop {
            match self.call::<M>(params).await {
                Ok(result) => return Ok(result),
                Err(error) => self.recover(error).await?,
            }
        }
    }

    /// Says that the connection did useful work, however soon it breaks.
    pub fn progressed(&mut self) {
        self.failures = 0;
    }

    /// Connects again if `cause` is a broken connection, and passes any other on. Safe to drop.
    pub async fn recover(&mut self, mut cause: Error) -> Result<()> {
        if cause.kind != ErrorKind::Connection {
            return Err(cause);
        }
        if self.connection.opened.elapsed() > STEADY {
            self.progressed();
        }
        (self.observer)(Event::Reconnecting(&cause));
        while self.failures < if self.host().is_some() { SSH_ATTEMPTS } else { LOCAL_ATTEMPTS } {
            tokio::time::sleep(pause(self.failures)).await;
            self.failures += 1;
            match Connection::open(&self.route, Login::Automatic, self.observer).await {
                Ok(connection) => {
                    self.current.send_replace(connection.client.clone());
                    self.connection = connection;
                    self.epoch += 1;
                    return Ok(());
                }
                Err(Refusal { error, transient: true }) => cause = error,
                Err(Refusal { error, transient: false }) => return Err(error),
            }
        }
        Err(cause)
    }
}

/// The jitter keeps the clients of a restarted login node from all coming back at once.
fn pause(failures: u32) -> Duration {
    let longest = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(failures)).min(LONGEST_PAUSE);
    longest.mul_f64(0.5 + fastrand::f64() / 2.0)
}

fn block_on<T>(work: impl Future<Output = T>) -> std::io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    // A thread may still be reading the standard input.
    runtime.shutdown_background();
    Ok(outcome)
}
