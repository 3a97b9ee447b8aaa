//! Picks one of a job's interconnects, where the scheduler cannot be told to choose among just those.

use super::request::QsubOptions;
use rmproxy_protocol::{Diagnostic, Node, NodeState};
use std::{cmp::Reverse, num::NonZeroU32};

fn idle_cpus(node: &Node) -> u32 {
    let takes_jobs = matches!(node.state, NodeState::Idle | NodeState::Mixed);
    node.cpus.filter(|_| takes_jobs).map_or(0, |cpus| cpus.saturating_sub(node.cpus_allocated.unwrap_or(0)))
}

/// The interconnect on which the job could start now, or else could ever run. The most idle CPUs decide a tie.
pub(crate) fn pick<'a>(request: &mut QsubOptions<'a>) -> Option<&'a String> {
    let (job, attributes) = (request.job, request.job.attributes);
    let number = |value: Option<NonZeroU32>| value.map_or(1, |value| u64::from(value.get()));
    let cpus = number(attributes.tasks) * number(attributes.cpus_per_task);
    let by_share = attributes.tasks_per_node.map_or(1, |each| number(attributes.tasks).div_ceil(each.get().into()));
    let count = number(attributes.nodes).max(by_share);
    let merit = |name: &String| {
        let room = |cpus_of: fn(&Node) -> u32| {
            let sizes = job.nodes.iter().filter(|node| node.features.contains(name)).map(cpus_of);
            let (nodes, sum) =
                sizes.filter(|cpus| *cpus > 0).fold((0, 0), |(n, sum), cpus| (n + 1, sum + u64::from(cpus)));
            (nodes >= count && sum >= cpus, sum)
        };
        let ((fits_now, idle), (fits, _)) = (room(idle_cpus), room(|node| node.cpus.unwrap_or(0)));
        Reverse((fits_now, fits, idle))
    };
    let best = job.interconnects.iter().min_by_key(|name| merit(name))?;
    if job.interconnects.len() > 1 {
        let message = format!(
            "{} cannot choose among just these interconnects, so the job asks for {best}, which has the most room now",
            request.dialect.title
        );
        request.diagnostics.push(Diagnostic::note("interconnect_chosen", message));
    }
    Some(best)
}
