//! The table of an array and its retries, and its failures by cause.

use crate::{
    arguments::Selection,
    exit::Outcome,
    terminal::{
        self,
        table::{Cell, table, table_of},
        text, wording,
    },
};
use rmproxy_client::link::Link;
use rmproxy_protocol::{
    Job, JobRef, Result, State,
    messages::{Feature, StatusParams},
    methods::{JobStatus, JobSweep},
    sweep::{Sweep, SweepParams, SweepRow},
};

/// A larger table is shown as a summary, unless `--all` is given.
const LISTED_ROWS: u32 = 200;
const PAGE: u32 = 10_000;
const CELL_WIDTH: usize = 30;
const LINE_WIDTH: usize = 100;

/// With `all`, every row. Otherwise the first rows, with a `next_cursor` if there are more.
pub(super) async fn fetch(link: &mut Link, job: &Job, states: &[State], all: bool) -> Result<Sweep> {
    let (cluster, limit) = (Some(job.cluster.clone()), Some(if all { PAGE } else { LISTED_ROWS }));
    let mut params = SweepParams { cluster, job: job.reference(), states: states.into(), limit, cursor: None };
    let mut sweep = link.insist::<JobSweep>(&params).await?;
    while all && sweep.next_cursor.is_some() {
        params.cursor = sweep.next_cursor;
        append(&mut sweep, link.insist::<JobSweep>(&params).await?);
    }
    let width = sweep.columns.len();
    sweep.rows.iter_mut().for_each(|row| row.cells.resize(width, String::new()));
    Ok(sweep)
}

/// A later page can have other columns.
fn append(sweep: &mut Sweep, Sweep { columns, rows, next_cursor, .. }: Sweep) {
    let new: Vec<_> = columns.iter().filter(|name| !sweep.columns.contains(name)).cloned().collect();
    sweep.columns.extend(new);
    let places: Vec<_> = sweep.columns.iter().map(|name| columns.iter().position(|it| it == name)).collect();
    for row in rows {
        let cells = places.iter().map(|place| place.and_then(|at| row.cells.get(at).cloned()).unwrap_or_default());
        sweep.rows.push(SweepRow { cells: cells.collect(), ..row });
    }
    sweep.next_cursor = next_cursor;
}

/// `name` is what the user has called the job.
pub(super) async fn print(link: &mut Link, job: &Job, name: &JobRef, selection: &Selection) -> Outcome {
    let more = format!("`proxyctl status --all {name}` lists every element, and `{name}[INDEX]` names one");
    if !link.client().has(Feature::ManyJobs) {
        let size = job.array.as_ref().map_or(0, |array| array.indices.as_slice().len());
        if selection.all || size <= LISTED_ROWS as usize {
            return print_elements(link, job).await;
        }
        terminal::note(&more);
        return Ok(());
    }
    let sweep = fetch(link, job, &selection.states, selection.all).await?;
    let mut parts = Vec::new();
    if sweep.next_cursor.is_none() && !sweep.rows.is_empty() {
        parts.push(rows(&sweep));
    }
    if sweep.jobs.len() > 1 {
        let counts: Vec<_> = sweep.counts.iter().map(|(state, count)| format!("{count} {state}")).collect();
        parts.push(text::line(&format!("with its retries (jobs {}): {}", sweep.jobs.join(", "), counts.join(", "))));
    }
    parts.extend((!sweep.failures.is_empty()).then(|| failures(&sweep)));
    parts.iter().try_for_each(|part| terminal::print(&format!("\n{part}")))?;
    if sweep.next_cursor.is_some() {
        terminal::note(&format!("{more}; --state failed lists only those"));
    }
    Ok(())
}

fn rows(sweep: &Sweep) -> String {
    let is_retried = sweep.jobs.len() > 1;
    let cells = |row: &SweepRow| {
        let ending = wording::ending_of(row.exit_code, row.signal).filter(|_| row.state == State::Failed);
        let rest = [
            Cell::new(row.state).styled(wording::style(row.state)),
            Cell::maybe(is_retried.then_some(row.tries)),
            Cell::maybe(row.node_list.as_ref()),
            Cell::maybe(row.elapsed_seconds.map(|seconds| wording::duration(seconds as f64))),
            Cell::maybe(wording::with_reason(ending, row.reason.as_deref())),
            Cell::maybe(row.error_line.as_ref()).at_most(LINE_WIDTH),
        ];
        let parameters = row.cells.iter().map(|cell| Cell::new(cell).at_most(CELL_WIDTH));
        [Cell::new(format!("{}[{}]", row.job, row.index))].into_iter().chain(parameters).chain(rest).collect()
    };
    let headings = ["ELEMENT"].into_iter().chain(sweep.columns.iter().map(String::as_str));
    let headings: Vec<_> = headings.chain(["STATE", "TRIES", "NODES", "ELAPSED", "DETAIL", "LAST ERROR"]).collect();
    table_of(&headings, sweep.rows.iter().map(cells).collect())
}

fn failures(sweep: &Sweep) -> String {
    let groups = sweep.failures.iter().map(|group| {
        [
            Cell::new(group.indices.as_slice().len()),
            Cell::new(&group.ending),
            Cell::new(&group.indices).at_most(CELL_WIDTH),
            Cell::new(&group.example),
            Cell::maybe(group.error_line.as_ref()).at_most(LINE_WIDTH),
        ]
    });
    table(["FAILURES", "CAUSE", "ROWS", "EXAMPLE", "LAST ERROR"], groups)
}

/// For a daemon that knows no sweeps.
async fn print_elements(link: &Link, job: &Job) -> Outcome {
    let params =
        StatusParams { cluster: Some(job.cluster.clone()), job: job.reference(), refresh: false, expand: true };
    let elements = link.call::<JobStatus>(&params).await?.array.and_then(|array| array.elements).unwrap_or_default();
    let rows = elements.iter().map(|job| {
        [
            Cell::new(job.label()),
            super::state(job),
            Cell::maybe(job.node_list.as_ref()),
            Cell::maybe(wording::elapsed(job)),
            Cell::maybe(wording::detail(job)),
        ]
    });
    terminal::print(&format!("\n{}", table(["ELEMENT", "STATE", "NODES", "ELAPSED", "DETAIL"], rows)))
}
