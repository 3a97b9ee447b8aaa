//! How much of this node a job has.

use crate::processes::Process;
use std::{fs, path::Path};

/// The agent's own step has all of the job's CPUs.
pub(crate) fn cpus() -> Option<u32> {
    std::env::var("SLURM_CPUS_ON_NODE").ok()?.parse().ok()
}

/// The least of the node's memory, the limit of the process's control groups, and what Slurm has granted.
pub(crate) fn memory(process: Option<&Process>) -> Option<u64> {
    let (of_groups, granted) = (process.and_then(of_control_groups), process.and_then(granted));
    [of_node(), of_groups, granted].into_iter().flatten().min()
}

fn of_node() -> Option<u64> {
    let table = fs::read_to_string("/proc/meminfo").ok()?;
    Some(table.strip_prefix("MemTotal:")?.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}

fn of_control_groups(process: &Process) -> Option<u64> {
    let groups = fs::read_to_string(format!("/proc/{}/cgroup", process.stat.pid)).ok()?;
    let limit = |line: &str| {
        let (root, file, group) = match line.split_once(':')?.1.split_once(':')? {
            ("", group) => ("/sys/fs/cgroup", "memory.max", group),
            ("memory", group) => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => return None,
        };
        let read =
            |group: &Path| fs::read_to_string(format!("{root}{}/{file}", group.display())).ok()?.trim().parse().ok();
        Path::new(group).ancestors().filter_map(read).min()
    };
    groups.lines().filter_map(limit).min()
}

fn granted(process: &Process) -> Option<u64> {
    let mebibytes = |name: &str| process.env.get(name)?.parse::<u64>().ok().filter(|size| *size > 0);
    let for_cpus = || mebibytes("SLURM_MEM_PER_CPU")?.checked_mul(cpus()?.into());
    mebibytes("SLURM_MEM_PER_NODE").or_else(for_cpus)?.checked_mul(1 << 20)
}
