//! Requests that a cluster can never meet. Where a site could make an exception, they are only warnings.

use super::{
    asks::{Ask, Asks},
    documents::characters,
};
use crate::scheduler::Facts;
use rmproxy_protocol::{
    Diagnostic, Edit, Error, Fix, Memory, Node, Queue, Range, Severity, Walltime,
    reading::{near_match, quoted},
};

const MOST_NAMES: usize = 12;

pub fn not_checked(cause: &Error) -> Diagnostic {
    Diagnostic::note("cluster_not_checked", format!("queues and their limits were not checked: {cause}"))
}

fn finding(is_firm: bool, code: &str, message: String, range: Option<Range>) -> Diagnostic {
    let severity = if is_firm { Severity::Error } else { Severity::Warning };
    Diagnostic { severity, range, ..Diagnostic::error(code, message) }
}

fn names<'a>(queues: impl IntoIterator<Item = &'a Queue>) -> String {
    let mut names: Vec<_> = queues.into_iter().map(|queue| queue.name.as_str()).collect();
    if names.len() > MOST_NAMES {
        names.splice(MOST_NAMES.., ["..."]);
    }
    names.join(", ")
}

/// `text` is what the ranges of `asks` point into.
pub(super) fn check(asks: &Asks, facts: &Facts, text: &str) -> Vec<Diagnostic> {
    if facts.queues.is_empty() || asks.is_elsewhere {
        return Vec::new();
    }
    let mut found = Vec::new();
    let mut chosen = Vec::new();
    if let Some(Ask { value, range, field }) = &asks.queue {
        // Another server's or one host's queue, a pattern, or a variable.
        if value.contains(['@', '*', '?', '[', '|', '!', '&', '$']) {
            return found;
        }
        for name in value.split([',', ' ']).filter(|name| !name.is_empty()).take(100) {
            match facts.queues.iter().find(|queue| queue.name == name) {
                Some(queue) => chosen.push(queue),
                None => found
                    .push(Diagnostic { field: field.map(String::from), ..unknown_queue(name, *range, facts, text) }),
            }
        }
    } else {
        chosen.extend(facts.queues.iter().filter(|queue| queue.default));
    }
    let is_met = |queue: &&Queue| shortfalls(asks, facts, queue).is_empty();
    // A reservation has its own nodes, queue and time.
    if !found.is_empty() || asks.has_reservation || chosen.iter().any(is_met) {
        return found;
    }
    let others: Vec<_> = facts.queues.iter().filter(is_met).collect();
    if chosen.is_empty() && others.is_empty() {
        chosen.extend(&facts.queues);
    }
    let Some(queue) = chosen.first() else { return found };
    // Where no queue will do, it does not matter which one the job is routed to.
    let is_bound = asks.queue.is_some() || facts.keeps_default_queue || others.is_empty();
    let is_refused = |queue: &Queue| shortfalls(asks, facts, queue).iter().any(|lack| lack.severity == Severity::Error);
    let is_firm = is_bound && chosen.iter().all(|queue| is_refused(queue));
    let hint = match others.is_empty() {
        true => "ask for less; `proxyctl queues` and `proxyctl nodes` show what there is".into(),
        false => format!("ask for less, or use another queue: {}", names(others)),
    };
    let complete = |lack: Diagnostic| Diagnostic {
        severity: if is_firm { lack.severity } else { Severity::Warning },
        hint: Some(hint.clone()),
        ..lack
    };
    shortfalls(asks, facts, queue).into_iter().map(complete).collect()
}

fn unknown_queue(name: &str, range: Option<Range>, facts: &Facts, text: &str) -> Diagnostic {
    let exact = range.and_then(|range| {
        let written: Vec<_> = characters(text, range).collect();
        let is_name = |run: &&[(Range, char)]| run.iter().map(|(_, c)| *c).eq(name.chars());
        let run = written.windows(name.chars().count()).take(1_000).find(is_name)?;
        Some(Range { start: run.first()?.0.start, end: run.last()?.0.end })
    });
    let meant = near_match(name, facts.queues.iter().map(|queue| queue.name.as_str()));
    let hint = match meant {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("use one of: {}", names(&facts.queues)),
    };
    // `gpu2` is near `gpu1`, and may cost more. Only the same letters make it certain.
    let letters = |name: &str| {
        let mut letters: Vec<_> = name.to_lowercase().chars().collect();
        letters.sort_unstable_by_key(|c| *c);
        (letters, name.replace(|c: char| !c.is_ascii_digit(), ""))
    };
    let fix = meant.filter(|meant| facts.lists_all_queues && letters(meant) == letters(name)).zip(exact);
    let fix = fix.map(|(meant, range)| Fix {
        title: format!("write `{meant}`"),
        edits: vec![Edit { range, text: meant.into() }],
    });
    let message = format!("the cluster has no queue {}", quoted(name));
    Diagnostic { hint: Some(hint), fix, ..finding(facts.lists_all_queues, "unknown_queue", message, exact.or(range)) }
}

/// What `queue` lacks for the job.
fn shortfalls(asks: &Asks, facts: &Facts, queue: &Queue) -> Vec<Diagnostic> {
    // A node that names no queue may serve any.
    let serves = |node: &&Node| node.queues.is_empty() || node.queues.contains(&queue.name);
    let members: Vec<_> = facts.nodes.iter().filter(serves).collect();
    let largest = |size: fn(&Node) -> Option<u64>| {
        members.iter().map(|node| size(node)).collect::<Option<Vec<_>>>()?.into_iter().max()
    };
    let listed = (!members.is_empty()).then_some(members.len() as u64);
    let nodes = queue.nodes.map(u64::from).or(listed).filter(|count| *count > 0);
    let (limit, size) = (facts.has_firm_limits, facts.has_firm_sizes);
    let time: fn(u64) -> String = |seconds| Walltime::from_seconds(seconds).to_string();
    let memory: fn(u64) -> String = |size| Memory::from_mebibytes(size).to_string();
    let count: fn(u64) -> String = |count| count.to_string();
    let cpus = queue.cpus.map(u64::from).filter(|count| *count > 0);
    let (node_cpus, node_gpus) = (largest(|node| node.cpus.map(u64::from)), largest(|node| node.gpus.map(u64::from)));
    let gpus = listed.and(members.iter().map(|node| node.gpus.map(u64::from)).sum());
    let node_memory = largest(|node| node.memory_mib);
    let rules = [
        ("time_over_limit", &asks.time(), "", time, "allows at most", queue.max_time_seconds, limit),
        ("too_many_nodes", &asks.nodes, " nodes", count, "has", nodes, size),
        ("too_many_nodes", &asks.nodes, " nodes", count, "allows at most", queue.max_nodes.map(u64::from), limit),
        ("too_many_cpus", &asks.cpus_per_node(), " CPUs on a node", count, "has nodes with at most", node_cpus, size),
        ("too_many_cpus", &asks.cpus(), " CPUs", count, "has", cpus, size),
        (
            "too_much_memory",
            &asks.mebibytes_per_node(),
            " on a node",
            memory,
            "has nodes with at most",
            node_memory,
            size,
        ),
        ("too_many_gpus", &asks.gpus_per_node(), " GPUs on a node", count, "has nodes with at most", node_gpus, size),
        ("too_many_gpus", &asks.gpus, " GPUs", count, "has", gpus, size),
    ];
    let mut found = Vec::new();
    for (code, ask, noun, show, verb, most, is_firm) in rules {
        if let Some((ask, most)) = ask.as_ref().zip(most).filter(|(ask, most)| ask.value > *most) {
            let which = if asks.queue.is_none() && queue.default { "the default queue" } else { "queue" };
            let (asked, name, most) = (show(ask.value), &queue.name, show(most));
            let noun = if ask.value == 1 { noun.replacen('s', "", 1) } else { noun.into() };
            let message = format!("the job asks for {asked}{noun}, and {which} `{name}` {verb} {most}");
            found.push(Diagnostic { field: ask.field.map(String::from), ..finding(is_firm, code, message, ask.range) });
        }
    }
    found.dedup_by(|later, earlier| later.code == earlier.code && later.severity == earlier.severity);
    found
}

/// A BlueGene script runs on the front end, and only the launcher reaches the block.
pub(super) fn check_bluegene(text: &str, generation: &str) -> Option<Diagnostic> {
    let launchers: &[&str] = if generation == "q" { &["srun", "runjob"] } else { &["mpirun", "mpiexec", "submit"] };
    let mut code = text.lines().filter(|line| !line.trim_start().starts_with('#')).map(str::to_lowercase);
    let launches = code.any(|line| launchers.iter().any(|launcher| line.contains(launcher)));
    let launcher = launchers[0];
    let message =
        format!("the script never calls {launcher}, so its commands run on the front end and not on the block");
    let hint = Some(format!("start the program with {launcher}, unless a script that this one calls does"));
    (!launches).then(|| Diagnostic { hint, ..Diagnostic::warning("missing_launcher", message) })
}
