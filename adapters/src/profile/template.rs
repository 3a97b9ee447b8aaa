//! The commented profile that `proxyctl init` writes.

use super::{load::is_plain, settings::Profile};
use crate::scheduler::{Scheduler, SchedulerKind};
use rmproxy_protocol::{Node, Queue, Walltime};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// A large cluster has too many queues and features for a comment.
const MOST_LISTED: usize = 20;

/// A profile that changes nothing until it is edited, with what the cluster has as examples.
pub fn template(profile: &Profile, scheduler: &dyn Scheduler, queues: &[Queue], nodes: &[Node]) -> String {
    let mut text = format!(
        "# A cluster's profile. Remove the # before a setting to use it; edits apply at once.\n\
         version: 1\n\
         scheduler: {}\n\n\
         # Send requests here when they name no cluster.\n\
         # default: true\n\n",
        profile.scheduler
    );
    if profile.setup.is_empty() {
        text += "# Shell code that makes the scheduler's commands and `module` available over SSH.\n\
                 # setup:\n\
                 #   - . /etc/profile\n\n";
    }
    text += &defaults(queues, profile.scheduler);
    if profile.scheduler == SchedulerKind::LOCAL {
        let cores = nodes.iter().find_map(|node| node.cpus).unwrap_or(1);
        return text + &format!("\n# The cores that jobs share.\n# local:\n#   cores: {cores}\n");
    }
    text += &format!(
        "\n# How often the scheduler is asked while you watch a job, and the floor under that.\n\
         # poll:\n\
         #   interval: {}ms\n\
         #   min_interval: {}ms\n",
        profile.poll.interval.as_millis(),
        profile.poll.min_interval.as_millis()
    )
    .replace("000ms", "s");
    if let Some(generation) = scheduler.capabilities().bluegene {
        text += &format!("\nbluegene:\n  generation: {generation}\n");
        if !generation.eq_ignore_ascii_case("q") {
            text += "  # mode: VN\n  # mpirun: /bgsys/drivers/ppcfloor/bin/mpirun\n";
        }
    }
    text + &scheduler.profile_template() + &interconnects(nodes)
}

/// The settings without which a profile of another name would not reach the same scheduler, to follow a `template`.
pub fn description(profile: &Profile) -> String {
    let settings = json!({
        "setup": profile.setup,
        "fallback_launcher": profile.fallback_launcher,
        "launchers": profile.launchers,
        "custom": profile.custom,
    });
    let text = block(&settings, 0);
    if text.is_empty() {
        text
    } else {
        format!("\n# How the scheduler is reached, as in the cluster's own profile.\n{text}")
    }
}

/// A map as YAML, less what is empty at the top. Other values are written as JSON, which YAML reads too.
fn block(map: &Value, depth: usize) -> String {
    let is_empty = |value: &Value| [json!([]), json!({})].contains(value);
    let entries = map.as_object().into_iter().flatten();
    let line = |(key, value): (&String, &Value)| {
        let is_bare = key.chars().all(|c| c.is_ascii_lowercase() || c == '_') && !["", "null"].contains(&&**key);
        let key = format!("{}{}", "  ".repeat(depth), if is_bare { key.clone() } else { json!(key).to_string() });
        if value.is_object() && !is_empty(value) {
            format!("{key}:\n{}", block(value, depth + 1))
        } else {
            format!("{key}: {value}\n")
        }
    };
    entries.filter(|(_, value)| !value.is_null() && (depth > 0 || !is_empty(value))).map(line).collect()
}

fn defaults(queues: &[Queue], scheduler: SchedulerKind) -> String {
    let mut text = String::from("# What a command job gets where its spec says nothing.\n");
    let queues: Vec<_> = queues.iter().filter(|queue| is_plain(&queue.name)).collect();
    for queue in queues.iter().take(MOST_LISTED) {
        let facts = [
            queue.default.then(|| "the default".to_owned()),
            queue.nodes.map(|nodes| format!("{nodes} node{}", if nodes == 1 { "" } else { "s" })),
            queue.max_time_seconds.map(|limit| format!("at most {}", Walltime::from_seconds(limit))),
            (!queue.available).then(|| "closed".to_owned()),
        ];
        text += &format!("# Queue {} ({})\n", queue.name, facts.into_iter().flatten().collect::<Vec<_>>().join(", "));
    }
    text += "defaults:\n";
    let usual = queues.iter().find(|queue| queue.default).or(queues.first());
    if scheduler != SchedulerKind::LOCAL {
        text += &format!("  # queue: {}\n  # account: my-project\n", usual.map_or("main", |queue| &queue.name));
    }
    let limit = usual.and_then(|queue| queue.max_time_seconds).unwrap_or(u64::MAX);
    text + &format!("  # time: {}\n  # modules: [openmpi]\n", Walltime::from_seconds(limit.clamp(1, 3_600)))
}

fn interconnects(nodes: &[Node]) -> String {
    let features = nodes.iter().flat_map(|node| &node.features);
    let features: BTreeSet<_> = features.filter(|feature| is_plain(feature) && *feature != "any").collect();
    if features.is_empty() {
        return String::new();
    }
    let lines = features.iter().take(MOST_LISTED).map(|name| format!("#   {name}: {{match: {name}, env: {{}}}}\n"));
    format!(
        "\n# The nodes have these features. Keep those that are networks, and `interconnect: any`\n\
         # gives a job whichever is free first.\n\
         # interconnects:\n{}",
        lines.collect::<String>()
    )
}
