//! Which of the profile's interconnects a job will accept.

use super::fields::invalid;
use crate::profile::{InterconnectProfile, Profile};
use rmproxy_protocol::{
    Interconnect, Node, Result, Spec,
    reading::{near_match, quoted},
};
use std::num::NonZeroU32;

pub(crate) fn acceptable<'a>(
    wanted: Option<&Interconnect>,
    profile: &'a Profile,
) -> Result<Vec<(&'a String, &'a InterconnectProfile)>> {
    let names = match wanted {
        None => return Ok(Vec::new()),
        Some(Interconnect::One(name)) => std::slice::from_ref(name),
        Some(Interconnect::AnyOf(names)) => names,
    };
    let known = &profile.interconnects;
    if known.is_empty() {
        let fix = "describe them under `interconnects` in the profile";
        return Err(invalid("interconnect", "this cluster's profile names no interconnects", fix));
    }
    let choices = format!("use `any`, or choose from {}", known.keys().cloned().collect::<Vec<_>>().join(", "));
    if names.is_empty() {
        return Err(invalid("interconnect", "the list is empty", choices));
    }
    let mut accepted = Vec::new();
    for name in names {
        if name == "any" {
            return Ok(known.iter().collect());
        }
        let entry = known.get_key_value(name).ok_or_else(|| {
            let meant = near_match(name, known.keys().map(String::as_str).chain(["any"]));
            let question = meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
            invalid("interconnect", format!("the profile has no {}{question}", quoted(name)), &choices)
        })?;
        if !accepted.contains(&entry) {
            accepted.push(entry);
        }
    }
    Ok(accepted)
}

/// Some schedulers would keep such a job waiting for ever, and PBS would give it a mixture.
/// Nodes that are down count, because they may come back.
pub(super) fn check_size(spec: &Spec, accepted: &[(&String, &InterconnectProfile)], nodes: &[Node]) -> Result<()> {
    let number = |value: Option<NonZeroU32>| value.map_or(1, |value| u64::from(value.get()));
    let cpus = number(spec.tasks) * number(spec.cpus_per_task);
    let by_share = spec.tasks_per_node.map_or(1, |each| number(spec.tasks).div_ceil(each.get().into()));
    let count = number(spec.nodes).max(by_share);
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
