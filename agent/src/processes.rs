//! Finds a job's processes on this node, by the variables that they started with.

use crate::messages::{Environment, Marks};
use std::{
    collections::{HashMap, HashSet},
    fs,
    os::unix::fs::MetadataExt,
    sync::Arc,
};

pub(crate) struct Process {
    pub stat: Stat,
    pub env: Arc<Environment>,
}

/// From `/proc/PID/stat`.
#[derive(Clone, Default)]
pub(crate) struct Stat {
    pub pid: i32,
    pub parent: i32,
    pub name: String,
    /// In clock ticks since the boot.
    pub birth: u64,
    pub ticks: u64,
    /// Of the children that it has waited for.
    pub children_ticks: u64,
    pub threads: u32,
    pub resident_pages: u64,
    /// Where its variables lie in its memory, which changes when it becomes another program.
    pub env_start: u64,
}

/// Lists a job's processes again and again, and reads the variables of each only once.
pub(crate) struct Finder {
    marks: Marks,
    /// The variables of the job's processes, and `None` for the user's others.
    known: HashMap<(i32, u64, u64), Option<Arc<Environment>>>,
}

impl Finder {
    pub(crate) fn new(marks: Marks) -> Self {
        Self { marks, known: HashMap::new() }
    }

    /// The user's processes that have all the marks, and their descendants, oldest first. It blocks.
    pub(crate) fn list(&mut self) -> Vec<Process> {
        let user = rustix::process::getuid().as_raw();
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry)));
        let own = pids.filter(|(_, entry)| entry.metadata().is_ok_and(|folder| folder.uid() == user));
        let mut all: Vec<_> = own.filter_map(|(pid, _)| read_stat(pid)).collect();
        all.sort_unstable_by_key(|stat| (stat.birth, stat.pid));
        let (mut before, mut members, mut found) = (std::mem::take(&mut self.known), HashSet::new(), Vec::new());
        for stat in all {
            let identity = (stat.pid, stat.birth, stat.env_start);
            let env = before.remove(&identity).unwrap_or_else(|| self.read(stat.pid, members.contains(&stat.parent)));
            self.known.insert(identity, env.clone());
            if let Some(env) = env {
                members.insert(stat.pid);
                found.push(Process { stat, env });
            }
        }
        found
    }

    /// `None` for a process that is not the job's.
    fn read(&self, pid: i32, is_descendant: bool) -> Option<Arc<Environment>> {
        let environ = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        let is_marked = || !self.marks.is_empty() && self.marks.iter().all(|mark| has(&environ, mark));
        let is_member = (is_descendant || (is_marked() && is_on_this_node(pid))) && !is_agent(pid);
        is_member.then(|| Arc::new(variables(&environ).map(|(name, value)| (name.into(), value.into())).collect()))
    }
}

/// `None` for a process that has ended.
fn read_stat(pid: i32) -> Option<Stat> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<_> = rest.split(' ').collect();
    // The numbers are those of proc(5).
    let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
    (fields[0] != "Z").then_some(Stat {
        pid,
        parent: number(4)?.try_into().ok()?,
        name: name.into(),
        birth: number(22)?,
        ticks: number(14)? + number(15)?,
        children_ticks: number(16)? + number(17)?,
        threads: number(20)?.try_into().ok()?,
        resident_pages: number(24)?,
        env_start: number(50).unwrap_or_default(),
    })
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
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let words: Vec<_> = line.split(|byte| *byte == 0).collect();
    matches!(words[..], [_, b"agent", node, ..] if node.starts_with(b"--node"))
}
