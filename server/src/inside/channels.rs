//! The methods `channel.*`, and `job.enter`.

use super::{attending::attend, programs};
use crate::{
    agents::Agent,
    daemon::{self, Daemon, Entered, allocations, login_team},
    limits,
    stream::Feed,
    sys::process::Caller,
};
use rmproxy_adapters::{allocation::InAllocation, profile::inside::Ability};
use rmproxy_agent::messages::{Target, ToAgent};
use rmproxy_protocol::{
    ErrorKind, Result,
    channel::*,
    messages::{Empty, JobParams},
    methods::ChannelSubscribe,
};
use std::{sync::Arc, time::Duration};

pub(crate) async fn enter(daemon: &Daemon, params: JobParams) -> Result<JobNodes> {
    let abilities = [Ability::JobCommands, Ability::Tunnels, Ability::Usage, Ability::Allocations];
    let Entered { team, nodes, job, backend, found, .. } = daemon::enter(daemon, &params, &abilities).await?;
    // An allocation is ready when its queue answers, which is after its modules and set-up.
    if let Some(key) = job.key.as_ref().filter(|_| job.holds.is_some()) {
        let queue = allocations::queue_of(daemon, &backend, key);
        while queue.ask(|_| InAllocation::keep_busy()).await.is_err() {
            team.agent(None).await?;
            if found.describe().is_final {
                return Err(ErrorKind::InvalidState.error(format!("the allocation {} has ended", found.name())));
            }
            tokio::time::sleep(limits::BUSY_TICK).await;
        }
    }
    Ok(JobNodes { loopback: team.agent(nodes.first().map(String::as_str)).await?.loopback, nodes })
}

/// Opens the channel if asked to, and returns the work of sending its items.
pub(crate) async fn subscribe(
    daemon: Arc<Daemon>,
    ChannelParams { channel, open, offset, binary }: ChannelParams,
    feed: Feed<ChannelSubscribe>,
) -> Result<impl Future<Output = Option<()>>> {
    let is_new = open.is_some();
    if let Some(opening) = open {
        let linger =
            opening.linger_seconds.map(|seconds| Duration::from_secs(seconds.into()).min(limits::LONGEST_LINGER));
        let (agent, target, entered) = Box::pin(find_target(&daemon, &feed.caller(), opening)).await?;
        let opened = daemon.channels.open(&channel, &agent, target, linger)?;
        entered.inspect(|entered| attend(&daemon, entered, opened));
    }
    let mut attachment = daemon.channels.attach(&channel, offset.filter(|_| !is_new), feed.ended.clone())?;
    Ok(async move {
        loop {
            attachment.wait().await;
            let slot = feed.reserve().await?;
            match attachment.next() {
                Some((ChannelItem::Data { stream, offset, next_offset, .. }, bytes)) if !binary => {
                    slot.send(&ChannelItem::Data { stream, offset, next_offset, base64: Some(to_base64(&bytes)) });
                }
                Some((end @ ChannelItem::End(_), _)) => {
                    slot.send(&end);
                    return Some(());
                }
                Some((item, bytes)) => slot.send_attached(&item, bytes),
                None => {}
            }
        }
    })
}

async fn find_target(daemon: &Daemon, caller: &Caller, opening: Opening) -> Result<(Agent, Target, Option<Entered>)> {
    let Opening { cluster, job, node, program, port, .. } = opening;
    let ability = match (&program, port, &job) {
        (Some(_), None, Some(_)) => Ability::JobCommands,
        (Some(_), None, None) => Ability::LoginCommands,
        (None, Some(_), _) => Ability::Tunnels,
        _ => return Err(ErrorKind::InvalidParams.in_field("open", "give either `program` or `port`")),
    };
    let (team, target, entered) = match job {
        Some(job) => {
            let entered = daemon::enter(daemon, &JobParams { cluster, job }, &[ability]).await?;
            let target = match port {
                Some(port) => Target::Port(port),
                None => Target::Program(programs::in_job(daemon, &entered, caller, program.unwrap_or_default()).await?),
            };
            (entered.team.clone(), target, Some(entered))
        }
        None => {
            daemon.catalog.recent().await?.locks().inside.allow_any(&[ability])?;
            let target = match port {
                Some(port) => Target::Port(port),
                None => Target::Program(
                    programs::on_login_node(daemon, cluster.as_deref(), caller, program.unwrap_or_default()).await?,
                ),
            };
            (login_team(daemon).await?, target, None)
        }
    };
    let node = node.or_else(|| entered.as_ref()?.nodes.first().cloned());
    Ok((team.agent(node.as_deref()).await?, target, entered))
}

pub(crate) fn write(daemon: &Daemon, params: ChannelWriteParams, attachment: &[u8]) -> Result<Empty> {
    let decoded = params.base64.as_deref().map(from_base64).transpose()?;
    daemon.channels.get(&params.channel)?.write(params.offset, decoded.as_deref().unwrap_or(attachment), params.eof)?;
    Ok(Empty {})
}

pub(crate) fn acknowledge(daemon: &Daemon, params: ChannelAckParams) -> Result<Empty> {
    daemon.channels.acknowledge(&params.channel, params.offset).map(|()| Empty {})
}

pub(crate) fn resize(daemon: &Daemon, params: ChannelResizeParams) -> Result<Empty> {
    daemon.channels.get(&params.channel)?.send(|channel| ToAgent::Resize { channel, size: params.terminal }, &[]);
    Ok(Empty {})
}

pub(crate) fn signal(daemon: &Daemon, params: ChannelSignalParams) -> Result<Empty> {
    daemon.channels.get(&params.channel)?.send(|channel| ToAgent::Signal { channel, signal: params.signal }, &[]);
    Ok(Empty {})
}

pub(crate) fn close(daemon: &Daemon, params: ChannelCloseParams) -> Result<Empty> {
    daemon.channels.close(&params.channel);
    Ok(Empty {})
}
