//! Says in words what a running job wastes. Nothing is said that one sample cannot show.

use rmproxy_protocol::{
    Indices, Memory,
    usage::{NodeUsage, RankUsage, Waste},
};
use std::collections::BTreeMap;

/// Of the job's cores. A program with threads or I/O seldom uses all.
const IDLE_SHARE: f64 = 0.4;
/// A rank is behind with less than this share of the usual CPU time, once that is long enough to compare.
const BEHIND_SHARE: f64 = 0.5;
const COMPARABLE_SECONDS: f64 = 1.0;
const FULL_MEMORY_SHARE: f64 = 0.9;
const IDLE_GPU_PERCENT: f64 = 5.0;
/// So many cases of one kind are named.
const NAMED: usize = 3;

pub fn find(ranks: &[RankUsage], nodes: &[NodeUsage]) -> Vec<Waste> {
    let found =
        [memory_near_limit(nodes), shared_cores(ranks), ranks_behind(ranks), idle_cores(nodes), idle_gpus(nodes)];
    found.into_iter().flatten().collect()
}

fn waste(code: &str, cases: Vec<String>, advice: &str) -> Option<Waste> {
    let more = cases.len().checked_sub(NAMED).filter(|more| *more > 0).map(|more| format!("{more} more such"));
    let named: Vec<_> = cases.into_iter().take(NAMED).chain(more).collect();
    (!named.is_empty()).then(|| Waste { code: code.into(), message: named.join("; "), advice: advice.into() })
}

fn numbers(ranks: &[&RankUsage]) -> String {
    let list = Indices::new(ranks.iter().map(|rank| rank.rank)).map(|list| list.to_string()).unwrap_or_default();
    format!("rank{} {list}", if ranks.len() == 1 { "" } else { "s" })
}

fn memory_near_limit(nodes: &[NodeUsage]) -> Option<Waste> {
    let case = |node: &NodeUsage| {
        let limit = node.memory_limit_bytes.filter(|limit| *limit > 0)?;
        let (share, limit) = (node.rss_bytes as f64 / limit as f64, Memory::from_mebibytes(limit >> 20));
        (share >= FULL_MEMORY_SHARE)
            .then(|| format!("memory on {} is at {:.0}% of its limit of {limit}", node.host, share * 100.0))
    };
    waste("memory_near_limit", nodes.iter().filter_map(case).collect(), "ask for more with --memory, or use more nodes")
}

fn shared_cores(ranks: &[RankUsage]) -> Option<Waste> {
    let mut by_place = BTreeMap::<_, Vec<_>>::new();
    ranks.iter().for_each(|rank| by_place.entry((&rank.host, &rank.cores)).or_default().push(rank));
    let case = |((host, cores), ranks): ((&String, &String), Vec<&RankUsage>)| {
        let count = cores.parse::<Indices>().ok()?.as_slice().len();
        let place = if count == 1 { format!("one core ({cores})") } else { format!("{count} cores ({cores})") };
        (ranks.len() > count).then(|| format!("{} share {place} on {host}", numbers(&ranks)))
    };
    let advice = "bind each rank to a core of its own with --bind core, or start fewer on a node";
    waste("shared_core", by_place.into_iter().filter_map(case).collect(), advice)
}

fn ranks_behind(ranks: &[RankUsage]) -> Option<Waste> {
    // The runs in an allocation have started at different times.
    if ranks.windows(2).any(|pair| pair[0].run != pair[1].run) {
        return None;
    }
    let mut times: Vec<_> = ranks.iter().map(|rank| rank.cpu_seconds).collect();
    times.sort_by(f64::total_cmp);
    let usual = *times.get(times.len() / 2).filter(|usual| **usual >= COMPARABLE_SECONDS)?;
    let behind: Vec<_> = ranks.iter().filter(|rank| rank.cpu_seconds < usual * BEHIND_SHARE).collect();
    let most = behind.iter().map(|rank| rank.cpu_seconds).max_by(f64::total_cmp)?;
    let verb = if behind.len() == 1 { "is" } else { "are" };
    let case =
        format!("{} {verb} far behind, with {most:.1} s of CPU time where most have {usual:.1} s", numbers(&behind));
    waste("rank_behind", vec![case], "it may wait for a file or a lock, or have less work than the others")
}

fn idle_cores(nodes: &[NodeUsage]) -> Option<Waste> {
    let known = || nodes.iter().filter(|node| node.problem.is_none()).filter_map(|node| Some((node, node.cpus?)));
    let unused = |(node, cpus): (&NodeUsage, u32)| (f64::from(cpus) - node.cpu_percent / 100.0).max(0.0);
    let (cores, idle) = (known().map(|(_, cpus)| f64::from(cpus)).sum::<f64>(), known().map(unused).sum::<f64>());
    let empty: Vec<_> = known().filter(|(node, _)| node.threads == 0).map(|(node, _)| node.host.as_str()).collect();
    let mut case = if cores > 1.0 { format!("{idle:.0} of {cores} cores are idle") } else { "its core is idle".into() };
    if !empty.is_empty() {
        let more = if empty.len() > NAMED { ", ..." } else { "" };
        case += &format!(", and nothing runs on {}{more}", empty[..empty.len().min(NAMED)].join(", "));
    }
    let is_waste = idle >= 0.9 && idle >= cores * IDLE_SHARE;
    let advice =
        "if it stays so, ask for fewer, or check that the program starts as many ranks and threads as it has cores";
    waste("idle_cores", is_waste.then_some(case).into_iter().collect(), advice)
}

fn idle_gpus(nodes: &[NodeUsage]) -> Option<Waste> {
    let gpus = nodes.iter().flat_map(|node| node.gpus.iter().map(move |gpu| (&node.host, gpu)));
    let idle = gpus.filter(|(_, gpu)| gpu.busy_percent.is_some_and(|busy| busy < IDLE_GPU_PERCENT));
    let cases = idle.map(|(host, gpu)| format!("GPU {} on {host} is idle", gpu.index)).collect();
    waste(
        "idle_gpus",
        cases,
        "if it stays so, check that the program was built for GPUs and that each rank chooses its own",
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use expect_test::expect;
    use rmproxy_protocol::usage::GpuUsage;

    /// Each rank's cores and CPU time.
    fn said(ranks: &[(&str, f64)], nodes: &[NodeUsage]) -> String {
        let rank = |(rank, &(cores, cpu_seconds)): (u32, &(&str, f64))| RankUsage {
            rank,
            host: "n1".into(),
            cores: cores.into(),
            cpu_seconds,
            ..RankUsage::default()
        };
        let ranks: Vec<_> = (0..).zip(ranks).map(rank).collect();
        find(&ranks, nodes).iter().map(|waste| format!("{}: {}\n", waste.code, waste.message)).collect()
    }

    fn node(host: &str, cpu_percent: f64, threads: u32) -> NodeUsage {
        let memory_limit_bytes = Some(4 << 30);
        NodeUsage { host: host.into(), cpu_percent, threads, cpus: Some(4), memory_limit_bytes, ..NodeUsage::default() }
    }

    #[test]
    fn a_job_that_uses_what_it_has_gets_no_word() {
        assert_eq!(said(&[("0", 9.0), ("1", 8.0), ("2-3", 9.0), ("2-3", 7.0)], &[node("n1", 380.0, 4)]), "");
        assert_eq!(
            said(&[("0", 0.0), ("1", 0.4)], &[NodeUsage { problem: Some("down".into()), ..node("n1", 0.0, 0) }]),
            ""
        );
    }

    #[test]
    fn each_kind_of_waste_is_named() {
        let gpus = vec![GpuUsage { index: 1, busy_percent: Some(0.0), ..GpuUsage::default() }, GpuUsage::default()];
        let nodes = [NodeUsage { rss_bytes: 3_900 << 20, gpus, ..node("n1", 200.0, 4) }, node("n2", 0.0, 0)];
        expect![[r#"
            memory_near_limit: memory on n1 is at 95% of its limit of 4G
            shared_core: ranks 0-1 share one core (0) on n1
            rank_behind: rank 3 is far behind, with 1.0 s of CPU time where most have 30.0 s
            idle_cores: 6 of 8 cores are idle, and nothing runs on n2
            idle_gpus: GPU 1 on n1 is idle
        "#]]
        .assert_eq(&said(&[("0", 30.0), ("0", 30.0), ("1", 60.0), ("2", 1.0)], &nodes));
    }
}
