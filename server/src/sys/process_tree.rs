//! Finds and signals all the processes of a job, whatever sessions they have started.

use rmproxy_agent::proc::Stat;
use rustix::process::{Pid, Signal, getpid, kill_process, set_child_subreaper};
use std::{collections::HashMap, io};

/// From now on, a descendant whose parent dies becomes a child of this process, not of init.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// A live process's parent, and the time of its birth, which tells it from a later one with its pid.
pub(crate) fn inspect(pid: i32) -> Option<(i32, u64)> {
    Stat::read(pid).map(|stat| (stat.parent, stat.birth))
}

/// Who is whose child, at one moment.
pub(crate) struct Processes(HashMap<i32, Vec<i32>>);

impl Processes {
    pub(crate) fn list() -> Self {
        let mut children = HashMap::<_, Vec<_>>::new();
        let names = crate::sys::files::names_in("/proc".as_ref()).unwrap_or_default();
        for pid in names.iter().filter_map(|name| name.parse().ok()) {
            if let Some((parent, _)) = inspect(pid) {
                children.entry(parent).or_default().push(pid);
            }
        }
        Self(children)
    }

    pub(crate) fn children(&self, pid: i32) -> &[i32] {
        self.0.get(&pid).map_or(&[], Vec::as_slice)
    }

    /// Parents first, so that a job's script knows of a signal before its program can die of it.
    pub(crate) fn signal_tree(&self, root: i32, signal: rmproxy_protocol::Signal) {
        let mut waiting = vec![root];
        while let Some(pid) = waiting.pop() {
            send(pid, signal);
            waiting.extend(self.children(pid));
        }
    }
}

pub(crate) fn send(pid: i32, signal: rmproxy_protocol::Signal) {
    if let (Some(pid), Some(signal)) = (Pid::from_raw(pid), Signal::from_named_raw(signal.number())) {
        _ = kill_process(pid, signal);
    }
}
