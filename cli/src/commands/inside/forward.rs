//! `forward` and `run --forward`: a port on this machine's loopback that leads to one on a node's.

use super::{told_to_end, until_started};
use crate::{
    arguments::Options,
    commands::interruptible,
    exit::Outcome,
    terminal::{self, text, wording},
};
use clap::Args;
use futures_util::{StreamExt, future::try_join_all, stream::FuturesUnordered};
use rmproxy_client::{
    channel::{self, Streams, relay},
    link::SharedLink,
};
use rmproxy_protocol::{
    Error, ErrorKind, Job, JobRef, Result,
    channel::{Opening, Port, UrlParams, own_loopback},
    messages::{Feature, JobParams},
    methods::{JobEnter, JobUrl},
    reading::quoted,
};
use std::{net::Ipv4Addr, num::NonZeroU16, str::FromStr, time::Duration};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::mpsc,
    time::sleep,
};

/// How long a connection waits for a server that is still starting.
const SERVER_WAIT_SECONDS: u32 = 300;
const FIRST_URL_PAUSE: Duration = Duration::from_millis(200);
/// The pause grows by a tenth each time, so these looks take a quarter of an hour.
const URL_LOOKS: u32 = 64;
const ACCEPT_RETRY: Duration = Duration::from_millis(200);

const EXAMPLES: &str = "\
Examples:
  proxyctl forward 4711 8888
  proxyctl forward 4711 9000:8888 6006

It lasts until the job ends. Ctrl-C leaves the job alone.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Forward {
    /// The job's id or key
    job: JobRef,
    /// The server's port, after the one that you want here [default: the same, or else any]
    #[arg(required = true, value_name = "[LOCAL:]PORT")]
    ports: Vec<PortPair>,
    /// The node that the server runs on [default: the job's first]
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct PortPair {
    /// 0 is any that is free.
    local: Option<u16>,
    remote: NonZeroU16,
}

impl FromStr for PortPair {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (local, remote) = text.split_once(':').map_or((None, text), |(local, remote)| (Some(local), remote));
        match (local.map(str::parse).transpose(), remote.parse()) {
            (Ok(local), Ok(remote)) => Ok(Self { local, remote }),
            _ => Err(format!("{} is not a port: write 8888, or 9000:8888 to have it at 9000 here", quoted(text))),
        }
    }
}

pub(crate) async fn forward(options: &Options, Forward { job, ports, node }: Forward) -> Outcome {
    let listeners = Listeners::bind(&ports).await?;
    let mut link = interruptible(async { Ok(options.connect().await?) }).await?;
    link.require(Feature::Channels)?;
    let shared = link.share();
    let outcome = interruptible(async {
        let mut watch = until_started(options, &mut link, &job).await?;
        let job = watch.job.clone();
        let announce = |url: &str| match options.json {
            true => _ = terminal::print_json(&serde_json::json!({"url": url})),
            false => _ = terminal::print(&text::line(url)),
        };
        watch.is_quiet = true;
        tokio::select! {
            exit = told_to_end() => return Err(exit),
            error = listeners.serve(&shared, &job, node, announce) => return Err(error.into()),
            ended = watch.wait(&mut link), if !job.is_final => ended?,
        }
        terminal::note(&wording::summary(&watch.job));
        Ok(())
    })
    .await;
    channel::flush(&link).await;
    outcome
}

/// The ports here. Those that the user has chosen are taken at once, so that a busy one shows before a job is submitted.
pub(crate) struct Listeners(Vec<(PortPair, Option<TcpListener>)>);

impl Listeners {
    pub(crate) async fn bind(ports: &[PortPair]) -> Result<Self> {
        let bind = ports.iter().map(async |pair| match pair.local.filter(|local| *local != pair.remote.get()) {
            Some(local) => Ok((*pair, Some(listen(local).await?))),
            None => Ok((*pair, None)),
        });
        try_join_all(bind).await.map(Self)
    }

    /// Forwards to a running job, and gives each port's URL to `announce`. It returns only if it cannot.
    pub(crate) async fn serve(
        self,
        link: &SharedLink,
        job: &Job,
        node: Option<String>,
        announce: impl Fn(&str),
    ) -> Error {
        let job = JobParams { cluster: Some(job.cluster.clone()), job: job.reference() };
        let serving = async {
            let entered = link.insist::<JobEnter>(&job).await?;
            let node = node.or(entered.nodes.first().cloned()).unwrap_or_default();
            let short = |name: &String| name.split('.').next().map(String::from);
            if !entered.nodes.iter().any(|known| short(known) == short(&node)) {
                let error = ErrorKind::InvalidParams.error(format!("the job has no node {}", quoted(&node)));
                return Err(error.hint(format!("its first is {}", entered.nodes.first().cloned().unwrap_or_default())));
            }
            let is_here =
                entered.nodes.first() == Some(&node) && entered.loopback.is_some_and(|it| Some(it) == own_loopback());
            let tunnels = self.0.into_iter().map(async |(pair, listener)| {
                let tunnel = Tunnel { link, job: &job, node: &node, port: pair.remote };
                let listener = match listener {
                    // The server's own port is this machine's, and taking it would keep the server from it.
                    None if is_here => None,
                    None if pair.local.is_some() => Some(listen(pair.remote.get()).await?),
                    None => Some(listen_at_best(pair.remote.get()).await?),
                    bound => bound,
                };
                tunnel.serve(listener, &announce).await
            });
            try_join_all(tunnels).await
        };
        match serving.await {
            Err(error) => error,
            Ok(_) => std::future::pending().await,
        }
    }
}

async fn listen(port: u16) -> Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
        let hint = "choose another port here, as in 9000:8888; 0:8888 takes any that is free";
        ErrorKind::InvalidParams.error(format!("cannot listen on 127.0.0.1:{port}: {}", error.kind())).hint(hint)
    })
}

async fn listen_at_best(port: u16) -> Result<TcpListener> {
    match listen(port).await {
        Err(_) => {
            listen(0).await.inspect(|_| terminal::note(&format!("port {port} is taken here, so another is used")))
        }
        bound => bound,
    }
}

struct Tunnel<'a> {
    link: &'a SharedLink,
    job: &'a JobParams,
    node: &'a str,
    port: NonZeroU16,
}

impl Tunnel<'_> {
    async fn serve(&self, listener: Option<TcpListener>, announce: &impl Fn(&str)) -> Result<()> {
        let address = listener.as_ref().and_then(|listener| listener.local_addr().ok());
        let local_port = address.and_then(|address| NonZeroU16::new(address.port())).unwrap_or(self.port);
        let JobParams { cluster, job } = self.job.clone();
        let params = UrlParams { cluster, job, port: self.port, local_port };
        // This is also where a site's lock on tunnels shows.
        let printed = self.link.insist::<JobUrl>(&params).await?.url;
        let first = printed.clone().unwrap_or_else(|| format!("http://127.0.0.1:{local_port}/"));
        announce(&first);
        let better = async {
            if printed.is_none() {
                self.printed_url(&params).await.filter(|url| *url != first).inspect(|url| announce(url));
            }
        };
        match listener {
            Some(listener) => _ = tokio::join!(better, self.accept(listener)),
            None => better.await,
        }
        Ok(())
    }

    /// Waits for a URL in the job's output, which may hold a token.
    async fn printed_url(&self, params: &UrlParams) -> Option<String> {
        let mut pause = FIRST_URL_PAUSE;
        for _ in 0..URL_LOOKS {
            sleep(pause).await;
            if let Some(url) = self.link.insist::<JobUrl>(params).await.ok()?.url {
                return Some(url);
            }
            pause += pause / 10;
        }
        None
    }

    async fn accept(&self, listener: TcpListener) {
        let (mut open, mut last_error) = (FuturesUnordered::new(), None);
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((connection, _)) => open.push(self.carry(connection)),
                    // Out of descriptors, most likely: some will be closed.
                    Err(_) => _ = tokio::time::timeout(ACCEPT_RETRY, open.by_ref().chain(futures_util::stream::pending()).count()).await,
                },
                // A browser tries again and again, and one warning is enough.
                Some(error) = open.next() => if std::mem::replace(&mut last_error, error) != last_error {
                    last_error.iter().for_each(|Error { message, .. }| terminal::warn(message));
                },
            }
        }
    }

    async fn carry(&self, connection: TcpStream) -> Option<Error> {
        _ = connection.set_nodelay(true);
        let (input, stdout) = connection.into_split();
        let streams = Streams { input, stdout, stderr: tokio::io::sink(), controls: mpsc::unbounded_channel().1 };
        let opening = Opening {
            cluster: self.job.cluster.clone(),
            job: Some(self.job.job.clone()),
            node: Some(self.node.into()),
            port: Some(Port { number: self.port, wait_seconds: SERVER_WAIT_SECONDS }),
            ..Opening::default()
        };
        relay(self.link, opening, streams).await.map_or_else(Some, |end| end.ok()?.error)
    }
}
