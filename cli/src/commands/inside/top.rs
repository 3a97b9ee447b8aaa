//! `top`: what a running job uses, by node and by rank.

use super::{told_to_end, until_started};
use crate::{
    arguments::Options,
    exit::{self, Exit, Outcome},
    terminal::{
        self, BUSY,
        keyboard::Keyboard,
        raw::{self, RawMode},
        table::{Cell, table},
        text, wording,
    },
};
use clap::Args;
use futures_util::future::{LocalBoxFuture, OptionFuture};
use rmproxy_protocol::{
    Job, JobRef,
    messages::{Feature, JobParams, Stream},
    methods::{JobUsage, UsageSubscribe},
    usage::{NodeUsage, RankUsage, Sample, UsageItem, UsageParams},
};
use std::io::{self, IsTerminal};
use tokio::io::AsyncReadExt;

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";
const CTRL_C: u8 = 3;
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
        let mut screen = (!options.json && io::stdout().is_terminal()).then(Screen::take);
        let last = loop {
            let item = tokio::select! {
                item = link.client().item::<UsageSubscribe>(subscription) => item,
                Some(outcome) = OptionFuture::from(screen.as_mut().map(Screen::until_quit)) => return outcome,
            };
            match (item, &screen) {
                (Ok(UsageItem::Sample(sample)), Some(screen)) => screen.show(&watched, &sample)?,
                (Ok(UsageItem::Sample(sample)), None) if options.json => terminal::print_json(&sample)?,
                (Ok(UsageItem::Sample(sample)), None) => terminal::print(&format!("{}\n", draw(&sample, None)))?,
                (Ok(UsageItem::Unknown), _) => {}
                (Ok(UsageItem::End { message }), _) => break Ok(message),
                (Err(failure), _) => break Err(failure),
            }
        };
        // A new login may have to ask for a password.
        drop(screen);
        match last {
            Ok(message) => {
                terminal::note(&message);
                return Ok(());
            }
            Err(failure) => link.recover(failure).await?,
        }
    }
}

/// The user's terminal, which shows the latest sample and listens for the keys that quit.
struct Screen {
    keys: Option<Keyboard>,
    /// A signal must not leave the terminal raw.
    told_to_end: LocalBoxFuture<'static, Exit>,
    _raw: RawMode,
}

impl Screen {
    fn take() -> Self {
        let mut raw = RawMode::enter();
        raw.set_tidy();
        Self { keys: io::stdin().is_terminal().then(Keyboard::new), told_to_end: Box::pin(told_to_end()), _raw: raw }
    }

    fn show(&self, job: &Job, sample: &Sample) -> Outcome {
        let (label, elapsed) = (job.label(), wording::elapsed(job).unwrap_or_default());
        let title = text::line(&format!("job {label} ({}), running for {elapsed}; q quits", job.name));
        let page = format!("{title}\n\n{}", draw(sample, Some(raw::size().rows.into())));
        terminal::pass_on(Stream::Stdout, CLEAR_SCREEN.as_bytes())?;
        terminal::print(&format!("{}\r", page.replace('\n', "\r\n")))
    }

    async fn until_quit(&mut self) -> Outcome {
        let pressed = async {
            while let Some(keys) = &mut self.keys
                && let Ok(key) = keys.read_u8().await
            {
                match key {
                    b'q' => return Ok(()),
                    CTRL_C => return Err(Exit::Code(exit::INTERRUPTED)),
                    _ => {}
                }
            }
            std::future::pending().await
        };
        tokio::select! {
            outcome = pressed => outcome,
            exit = &mut self.told_to_end => Err(exit),
        }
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
