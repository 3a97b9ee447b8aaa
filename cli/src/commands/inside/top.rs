//! `top`: what a running job uses, by node and by rank.

use super::until_started;
use crate::{
    arguments::Options,
    exit::Outcome,
    terminal::{
        self, BUSY, raw,
        table::{Cell, table},
        text, wording,
    },
};
use clap::Args;
use rmproxy_protocol::{
    JobRef,
    messages::{Feature, JobParams},
    methods::{JobUsage, UsageSubscribe},
    usage::{NodeUsage, RankUsage, Sample, UsageItem, UsageParams},
};
use std::io::{self, IsTerminal};

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";
/// A screen shows at least so many nodes, and so many ranks.
const FEWEST_ROWS: usize = 2;

#[derive(Args)]
#[command(after_help = "Examples:\n  proxyctl top 4711\n  proxyctl --json top --once '4712[7]'")]
pub(crate) struct Top {
    /// A running job's id or key
    job: JobRef,
    /// Print one sample, with every rank
    #[arg(long)]
    once: bool,
    /// The pause between samples
    #[arg(long, value_name = "SECONDS", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..=3_600))]
    interval: u32,
}

pub(crate) async fn top(options: &Options, Top { job, once, interval }: Top) -> Outcome {
    let mut link = options.connect().await?;
    link.require(Feature::Usage)?;
    if once {
        let sample = link.insist::<JobUsage>(&JobParams { cluster: options.cluster(), job }).await?;
        return if options.json { terminal::print_json(&sample) } else { terminal::print(&draw(&sample, None)) };
    }
    let watched = until_started(options, &mut link, &job).await?.job;
    terminal::spinner::hide();
    let params = UsageParams { cluster: options.cluster(), job, interval_seconds: Some(interval) };
    loop {
        let subscription = link.insist::<UsageSubscribe>(&params).await?;
        let failure = loop {
            match link.client().item::<UsageSubscribe>(subscription).await {
                Ok(UsageItem::Sample(sample)) if options.json => terminal::print_json(&sample)?,
                Ok(UsageItem::Sample(sample)) if io::stdout().is_terminal() => {
                    let (label, name) = (wording::label(&watched), &watched.name);
                    let title =
                        format!("job {label} ({name}), running for {}", wording::elapsed(&watched).unwrap_or_default());
                    terminal::pass_on(rmproxy_protocol::messages::Stream::Stdout, CLEAR_SCREEN.as_bytes())?;
                    terminal::print(&format!(
                        "{}\n\n{}",
                        text::line(&title),
                        draw(&sample, Some(raw::size().rows.into()))
                    ))?;
                }
                Ok(UsageItem::Sample(sample)) => terminal::print(&format!("{}\n", draw(&sample, None)))?,
                Ok(UsageItem::End { message }) => {
                    terminal::note(&message);
                    return Ok(());
                }
                Ok(UsageItem::Unknown) => {}
                Err(failure) => break failure,
            }
        };
        link.recover(failure).await?;
    }
}

/// On a screen of so many `lines`, the least and the most busy of the nodes and ranks stand for all.
fn draw(Sample { ranks, nodes, waste, .. }: &Sample, lines: Option<usize>) -> String {
    let gpus = nodes.iter().flat_map(|node| node.gpus.iter().map(move |gpu| (node, gpu)));
    let room = lines.map_or(usize::MAX, |lines| lines.saturating_sub(10 + 3 * waste.len()));
    let shown_nodes = extremes(nodes, room / 3, |node| node.cpu_percent);
    let gpus: Vec<_> = gpus.take((room / 3).max(FEWEST_ROWS)).collect();
    let shown_ranks = extremes(ranks, room.saturating_sub(shown_nodes.len() + gpus.len()), |rank| rank.cpu_percent);
    let mut parts =
        vec![table(["NODE", "CPU", "MEMORY", "THREADS", "PROBLEM"], shown_nodes.iter().map(|node| node_row(node)))];
    if !gpus.is_empty() {
        let rows = gpus.iter().map(|(node, gpu)| {
            let memory = gpu.memory_used_bytes.map(|used| part_of(size(used), gpu.memory_total_bytes.map(size)));
            [
                Cell::new(&node.host),
                Cell::new(gpu.index),
                Cell::new(&gpu.name),
                Cell::maybe(gpu.busy_percent.map(percent)),
                Cell::maybe(memory),
            ]
        });
        parts.push(table(["NODE", "GPU", "NAME", "BUSY", "MEMORY"], rows));
    }
    let headings = ["RUN", "RANK", "NODE", "PID", "PROGRAM", "CPU", "CPU TIME", "MEMORY", "THREADS", "CORES"];
    parts.push(match ranks[..] {
        [] => "nothing runs in it".into(),
        _ => table(headings, shown_ranks.iter().map(|rank| rank_row(rank))),
    });
    if (shown_nodes.len(), shown_ranks.len()) != (nodes.len(), ranks.len()) {
        parts.push(format!("these are the least and the most busy of {} ranks; --once lists all", ranks.len()));
    }
    let style = BUSY.bold();
    let findings = waste
        .iter()
        .map(|it| format!("{style}waste:{style:#} {}\n  {}", text::line(&it.message), text::line(&it.advice)));
    parts.extend((!waste.is_empty()).then(|| findings.collect::<Vec<_>>().join("\n")));
    parts.join("\n\n")
}

/// At most `room` of the items, in their order: half with the least load, and half with the most.
fn extremes<T>(items: &[T], room: usize, load: impl Fn(&T) -> f64) -> Vec<&T> {
    let (room, mut positions) = (room.max(FEWEST_ROWS), Vec::from_iter(0..items.len()));
    if items.len() > room {
        positions.sort_by(|a, b| load(&items[*a]).total_cmp(&load(&items[*b])));
        positions.drain(room / 2..items.len() - room.div_ceil(2));
        positions.sort_unstable();
    }
    positions.into_iter().map(|position| &items[position]).collect()
}

fn node_row(node: &NodeUsage) -> [Cell; 5] {
    let known = |text: String| Cell::maybe(node.problem.is_none().then_some(text));
    [
        Cell::new(&node.host),
        known(part_of(percent(node.cpu_percent), node.cpus.map(|cpus| percent(f64::from(cpus) * 100.0)))),
        known(part_of(size(node.rss_bytes), node.memory_limit_bytes.map(size))),
        known(node.threads.to_string()),
        Cell::maybe(node.problem.as_ref()),
    ]
}

fn rank_row(rank: &RankUsage) -> [Cell; 10] {
    [
        Cell::maybe(rank.run.as_ref()),
        Cell::new(rank.rank),
        Cell::new(&rank.host),
        Cell::new(rank.pid),
        Cell::new(&rank.program),
        Cell::new(percent(rank.cpu_percent)),
        Cell::new(wording::duration(rank.cpu_seconds)),
        Cell::new(size(rank.rss_bytes)),
        Cell::new(rank.threads),
        Cell::new(&rank.cores).at_most(20),
    ]
}

fn part_of(part: String, whole: Option<String>) -> String {
    whole.map_or(part.clone(), |whole| format!("{part} of {whole}"))
}

fn percent(value: f64) -> String {
    format!("{value:.0}%")
}

fn size(bytes: u64) -> String {
    if bytes < 1 << 30 {
        format!("{}M", bytes.div_ceil(1 << 20))
    } else {
        format!("{:.1}G", bytes as f64 / f64::from(1 << 30))
    }
}
