//! `nodes`, `queues`, `clusters` and `init`.

use crate::{
    arguments::Options,
    exit::Outcome,
    terminal::{
        self, BAD, BUSY, GOOD, WAITING,
        table::{Cell, table},
        text,
    },
};
use rmproxy_protocol::{
    HealthStatus, NodeState, Walltime,
    messages::{ClusterParams, InitParams},
    methods::{ClusterInit, ClusterListing, ClusterNodes, ClusterQueues, Method},
};

async fn show<M: Method<Params = ClusterParams>>(options: &Options, draw: impl Fn(M::Result) -> String) -> Outcome {
    let result = options.connect().await?.call::<M>(&ClusterParams { cluster: options.cluster() }).await?;
    if options.json { terminal::print_json(&result) } else { terminal::print(&draw(result)) }
}

pub(super) async fn nodes(options: &Options) -> Outcome {
    show::<ClusterNodes>(options, |list| {
        let rows = list.nodes.into_iter().map(|node| {
            let style = match node.state {
                NodeState::Idle => GOOD,
                NodeState::Mixed | NodeState::Allocated => BUSY,
                NodeState::Drained | NodeState::Unknown => WAITING,
                NodeState::Down => BAD,
            };
            [
                Cell::new(node.name),
                Cell::new(node.state).styled(style),
                Cell::maybe(node.cpus),
                Cell::maybe(node.cpus_allocated),
                Cell::maybe(node.load.map(|load| format!("{load:.2}"))),
                Cell::maybe(node.memory_mib.map(|mebibytes| format!("{:.1}G", mebibytes as f64 / 1024.0))),
                Cell::maybe(node.gpus.filter(|gpus| *gpus > 0)),
                Cell::maybe(node.gpus_free.filter(|_| node.gpus != Some(0))),
                Cell::new(node.queues.join(",")),
                Cell::new(node.features.join(",")),
                Cell::maybe(node.reason),
            ]
        });
        table(
            ["NODE", "STATE", "CPUS", "USED", "LOAD", "MEMORY", "GPUS", "FREE GPUS", "QUEUES", "FEATURES", "REASON"],
            rows,
        )
    })
    .await
}

pub(super) async fn queues(options: &Options) -> Outcome {
    show::<ClusterQueues>(options, |list| {
        let rows = list.queues.into_iter().map(|queue| {
            let (state, style) = if queue.available { ("open", GOOD) } else { ("closed", BAD) };
            [
                name(&queue.name, queue.default),
                Cell::new(state).styled(style),
                Cell::maybe(queue.jobs_waiting),
                Cell::maybe(queue.nodes),
                Cell::maybe(queue.nodes_idle),
                Cell::maybe(queue.cpus),
                Cell::maybe(queue.cpus_idle),
                Cell::maybe(queue.max_nodes),
                Cell::maybe(queue.max_time_seconds.map(Walltime::from_seconds)),
                Cell::maybe(queue.default_time_seconds.map(Walltime::from_seconds)),
            ]
        });
        let headings = [
            "QUEUE",
            "STATE",
            "WAITING",
            "NODES",
            "IDLE NODES",
            "CPUS",
            "IDLE CPUS",
            "MAX NODES",
            "MAX TIME",
            "DEFAULT TIME",
        ];
        table(headings, rows)
    })
    .await
}

pub(super) async fn clusters(options: &Options) -> Outcome {
    show::<ClusterListing>(options, |list| {
        let rows = list.clusters.into_iter().map(|cluster| {
            let style = match cluster.health.status {
                HealthStatus::Ok => GOOD,
                HealthStatus::Unknown => WAITING,
                HealthStatus::Unreachable | HealthStatus::Misconfigured => BAD,
            };
            let capabilities = cluster.capabilities.unwrap_or_default();
            [
                name(&cluster.name, cluster.default),
                Cell::maybe(cluster.scheduler),
                Cell::maybe(cluster.version),
                Cell::maybe(capabilities.bluegene.map(|generation| generation.to_uppercase())),
                Cell::new(cluster.health.status).styled(style),
                Cell::new(capabilities.launchers.join(",")),
                Cell::new(cluster.profiles.join(",")),
                Cell::maybe(cluster.health.message),
            ]
        });
        table(["CLUSTER", "SCHEDULER", "VERSION", "BLUEGENE", "HEALTH", "LAUNCHERS", "PROFILES", "PROBLEM"], rows)
    })
    .await
}

fn name(name: &str, is_default: bool) -> Cell {
    Cell::new(format!("{name}{}", if is_default { " (default)" } else { "" }))
}

pub(super) async fn init(options: &Options, params: InitParams) -> Outcome {
    let profile = options.connect().await?.call::<ClusterInit>(&params).await?;
    if options.json {
        terminal::print_json(&profile)
    } else if params.dry_run {
        terminal::print_file(&profile.text)
    } else {
        terminal::print(&text::line(&format!("wrote the profile of {} to {}", profile.cluster, profile.path)))
    }
}
