//! The `cluster.*` methods.

mod init;

pub(crate) use init::init;

use crate::{cluster::Cluster, daemon::Daemon, limits};
use futures_util::future::join_all;
use rmproxy_adapters::{NodeFinder, scheduler::SchedulerKind};
use rmproxy_protocol::{
    Error, Health, HealthStatus, NodeState, Result, State,
    messages::{ClusterList, ClusterParams, NodeList, QueueList},
};
use std::sync::Arc;

pub(crate) async fn list_clusters(daemon: Arc<Daemon>, params: ClusterParams) -> Result<ClusterList> {
    let catalog = daemon.catalog.current().await?;
    let (clusters, default) = (catalog.select(params.cluster.as_deref()).await?, catalog.default().await.ok());
    // Each is opened in a task of its own, which goes on if we stop waiting.
    let opening =
        clusters.iter().cloned().map(|cluster| tokio::spawn(async move { cluster.backend().await.map(drop) }));
    _ = tokio::time::timeout(limits::PATIENCE, join_all(opening)).await;
    let describe = |cluster: &Arc<Cluster>| {
        let backend = cluster.open_backend();
        rmproxy_protocol::Cluster {
            name: cluster.name.clone(),
            scheduler: cluster.profile().ok().map(|profile| profile.scheduler.to_string()),
            version: backend.as_ref().and_then(|backend| backend.scheduler.version()),
            default: default.as_ref().is_some_and(|default| Arc::ptr_eq(default, cluster)),
            profiles: cluster.profile_files(),
            capabilities: backend.map(|backend| backend.capabilities.clone()),
            health: cluster.health(),
        }
    };
    let mut clusters: Vec<_> = clusters.iter().map(describe).collect();
    if default.is_none() && params.cluster.is_none() {
        clusters.extend(catalog.unloaded_module().await.map(|(scheduler, why)| unusable_default(scheduler, why)));
    }
    Ok(ClusterList { clusters })
}

/// A scheduler that cannot be used yet. It is listed, so that an IDE shows why and does not offer `local` alone.
fn unusable_default(scheduler: SchedulerKind, why: Error) -> rmproxy_protocol::Cluster {
    let message = [Some(why.message), why.hint].into_iter().flatten().collect::<Vec<_>>().join(": ");
    rmproxy_protocol::Cluster {
        name: scheduler.to_string(),
        scheduler: Some(scheduler.to_string()),
        version: None,
        default: true,
        profiles: Vec::new(),
        capabilities: None,
        health: Health { status: HealthStatus::Misconfigured, message: Some(message), ..Health::default() },
    }
}

pub(crate) async fn nodes(daemon: &Daemon, params: ClusterParams) -> Result<NodeList> {
    let cluster = daemon.catalog.current().await?.resolve(params.cluster.as_deref()).await?;
    let mut nodes = cluster.backend().await?.nodes().await?;
    for node in nodes.iter_mut().filter(|node| matches!(node.state, NodeState::Down | NodeState::Drained)) {
        node.gpus_free = node.gpus_free.map(|_| 0);
    }
    let running = daemon.jobs.select(|job| {
        let tracked = job.tracked();
        tracked.intent.cluster == cluster.name && matches!(tracked.state(None), State::Running | State::Suspended)
    });
    // A job's own report of its start does not name its nodes.
    if running.iter().any(|job| job.tracked().nodes_in_use().is_empty()) {
        cluster.refresh(cluster.poll_settings().min_interval).await;
    }
    let finder = NodeFinder::new(&nodes);
    for cell in running {
        let job = cell.describe(None, false).reference();
        let node_list = cell.tracked().nodes_in_use();
        for position in finder.find(&node_list) {
            nodes[position].jobs.push(job.clone());
        }
    }
    Ok(NodeList { nodes, cluster: cluster.name.clone() })
}

pub(crate) async fn queues(daemon: &Daemon, params: ClusterParams) -> Result<QueueList> {
    let cluster = daemon.catalog.current().await?.resolve(params.cluster.as_deref()).await?;
    Ok(QueueList { queues: cluster.backend().await?.queues_with_waiting().await?, cluster: cluster.name.clone() })
}
