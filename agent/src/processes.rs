//! Finds a job's processes on this node, by the variables that they started with.

use crate::{
    messages::{Environment, Marks},
    proc::{self, Stat},
    shim::is_tracer,
};
use std::{
    collections::{HashMap, HashSet},
    fs,
    sync::Arc,
};

pub(crate) struct Process {
    pub stat: Stat,
    pub env: Arc<Environment>,
}

impl Process {
    /// `None` for a process that has ended.
    pub(crate) fn read(pid: i32) -> Option<Self> {
        let environ = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        let env = environment(&environ);
        Some(Self { stat: Stat::read(pid)?, env })
    }
}

/// Lists a job's processes again and again, and reads the variables of each only once.
pub(crate) struct Finder {
    marks: Marks,
    /// The variables of the job's processes, and `None` for the user's others.
    known: HashMap<(i32, u64, u64), Option<Arc<Environment>>>,
    /// Those of the user's processes, new in the latest list, whose variables could not be read.
    pub unreadable: Vec<Stat>,
}

impl Finder {
    pub(crate) fn new(marks: Marks) -> Self {
        Self { marks, known: HashMap::new(), unreadable: Vec::new() }
    }

    /// The user's processes that have all the marks, and their descendants, oldest first. It blocks.
    pub(crate) fn list(&mut self) -> Vec<Process> {
        let mut all: Vec<_> = proc::own_pids().filter_map(Stat::read).collect();
        all.sort_unstable_by_key(|stat| (stat.birth, stat.pid));
        let (mut before, mut members, mut found) = (std::mem::take(&mut self.known), HashSet::new(), Vec::new());
        self.unreadable.clear();
        for stat in all {
            let identity = (stat.pid, stat.birth, stat.env_start);
            let env = before.remove(&identity).unwrap_or_else(|| self.read(&stat, members.contains(&stat.parent)));
            self.known.insert(identity, env.clone());
            if let Some(env) = env {
                members.insert(stat.pid);
                found.push(Process { stat, env });
            }
        }
        found
    }

    /// `None` for a process that is not the job's.
    fn read(&mut self, stat @ &Stat { pid, .. }: &Stat, is_descendant: bool) -> Option<Arc<Environment>> {
        let environ =
            proc::read(pid, "environ").inspect_err(|_| self.unreadable.push(stat.clone())).unwrap_or_default();
        let is_marked = || !self.marks.is_empty() && self.marks.iter().all(|mark| has(&environ, mark));
        let is_member = (is_descendant || (is_marked() && is_on_this_node(pid))) && !is_agent(pid) && !is_tracer(pid);
        is_member.then(|| environment(&environ))
    }
}

/// A command that runs without a launcher calls itself rank 0, and the ranks that it may start would inherit that.
fn environment(environ: &[u8]) -> Arc<Environment> {
    let is_unlaunched = variables(environ).any(|variable| variable == ("RMPROXY_LAUNCHER", "none"));
    let kept = variables(environ).filter(|(name, _)| !is_unlaunched || *name != "RMPROXY_RANK");
    Arc::new(kept.map(|(name, value)| (name.into(), value.into())).collect())
}

fn variables(environ: &[u8]) -> impl Iterator<Item = (&str, &str)> {
    environ.split(|byte| *byte == 0).filter_map(|pair| str::from_utf8(pair).ok()?.split_once('='))
}

/// PBS adds an element's index and its server's name to an id.
fn has(environ: &[u8], (name, wanted): &(String, String)) -> bool {
    let is_wanted =
        |value: &str| value.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
    variables(environ).any(|(found, value)| found == name && is_wanted(value))
}

/// One machine can hold several nodes, each with a host name of its own.
fn is_on_this_node(pid: i32) -> bool {
    fs::read_link(format!("/proc/{pid}/ns/uts")).ok() == fs::read_link("/proc/self/ns/uts").ok()
}

pub(crate) fn is_agent(pid: i32) -> bool {
    matches!(&proc::command_line(pid)[..], [_, role, node, ..] if role == "agent" && node.starts_with("--node"))
}
