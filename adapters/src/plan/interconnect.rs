//! Whether a job fits on one of the interconnects that it accepts.

use crate::{
    job::{Attributes, invalid},
    profile::InterconnectProfile,
};
use rmproxy_protocol::{Node, Result};
use std::num::NonZeroU32;

/// Some schedulers would keep such a job waiting for ever, and PBS would give it a mixture.
/// Nodes that are down count, because they may come back.
pub(super) fn check_size(
    attributes: &Attributes,
    accepted: &[(&String, &InterconnectProfile)],
    nodes: &[Node],
) -> Result<()> {
    let number = |value: Option<NonZeroU32>| value.map_or(1, |value| u64::from(value.get()));
    let cpus = number(attributes.tasks) * number(attributes.cpus_per_task);
    let by_share = attributes.tasks_per_node.map_or(1, |each| number(attributes.tasks).div_ceil(each.get().into()));
    let count = number(attributes.nodes).max(by_share);
    let nodes_in_words = |count| if count == 1 { "1 node".into() } else { format!("{count} nodes") };
    let mut sizes = Vec::new();
    for (name, interconnect) in accepted {
        let members = nodes.iter().filter(|node| node.features.contains(&interconnect.matches));
        let has_cpus = members.clone().map(|node| node.cpus.map(u64::from)).sum::<Option<u64>>();
        match (members.count() as u64, has_cpus) {
            (0, _) => {}
            (has, has_cpus) if has >= count && has_cpus.is_none_or(|has| has >= cpus) => return Ok(()),
            (has, None) => sizes.push(format!("{name} has {}", nodes_in_words(has))),
            (has, Some(has_cpus)) => sizes.push(format!("{name} has {} with {has_cpus} CPUs", nodes_in_words(has))),
        }
    }
    // Not every scheduler lists interconnects among its nodes' features.
    if sizes.is_empty() {
        return Ok(());
    }
    let size = if count > 1 { format!("{count} nodes with {cpus} CPUs") } else { format!("{cpus} CPUs") };
    Err(invalid("interconnect", format!("no interconnect has {size}: {}", sizes.join(", ")), "ask for a smaller job"))
}
