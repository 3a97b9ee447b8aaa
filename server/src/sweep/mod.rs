//! `job.sweep`: each element of an array, as the last of its retries left it.

mod failures;
mod retries;

use crate::{
    daemon::{Daemon, Found, find, known_spec},
    jobs::{JobCell, OutputFile},
    limits,
    output::locate,
    sys::file_threads::{blocking_on, checkpoint, computing},
};
use failures::Failures;
use jiff::Timestamp;
use rmproxy_adapters::{OutputFiles, explain::grouping::error_line, job::table::Table};
use rmproxy_protocol::{
    ErrorKind, Job, Result, State,
    messages::Stream,
    sweep::{Sweep, SweepParams, SweepRow},
};
use std::{collections::BTreeMap, sync::Arc};

/// A row's last try.
#[derive(Clone, Copy)]
struct Latest {
    index: u32,
    /// The position of its job in the family.
    job: usize,
    tries: u32,
    state: State,
    is_on_page: bool,
}

/// What is gathered from one job after another.
#[derive(Default)]
struct Page {
    columns: Vec<String>,
    rows: Vec<SweepRow>,
    /// Only the first page has them.
    failures: Option<Failures>,
}

pub(crate) async fn sweep(daemon: Arc<Daemon>, params: SweepParams) -> Result<Sweep> {
    let limit = params.limit.unwrap_or(limits::DEFAULT_PAGE);
    if limit > limits::LARGEST_PAGE {
        return Err(ErrorKind::InvalidParams.error(format!("limit: give at most {}", limits::LARGEST_PAGE)));
    }
    let found = find(&daemon, params.cluster.as_deref(), &params.job).await?;
    if !found.job.tracked().is_array() {
        let error = ErrorKind::InvalidParams.error(format!("job {} is not an array, so it has no rows", found.name()));
        return Err(error.hint("a sweep is submitted with --parameters or --array"));
    }
    let family = retries::family(&daemon, found.job).await?;
    let mut latest = latest(&family);
    let mut counts = BTreeMap::new();
    latest.iter().for_each(|row| *counts.entry(row.state).or_default() += 1);
    let is_wanted = |row: &&mut Latest| {
        Some(row.index) >= params.cursor && (params.states.is_empty() || params.states.contains(&row.state))
    };
    let mut wanted = latest.iter_mut().filter(is_wanted);
    wanted.by_ref().take(limit as usize).for_each(|row| row.is_on_page = true);
    let next_cursor = wanted.next().map(|row| row.index).filter(|_| limit > 0);

    let mut page = Page { failures: params.cursor.is_none().then(Failures::default), ..Page::default() };
    latest.retain(|row| row.is_on_page || (page.failures.is_some() && went_wrong(row.state)));
    latest.sort_by_key(|row| row.job);
    let mut table = (String::new(), Arc::default());
    for rows in latest.chunk_by(|a, b| a.job == b.job) {
        let job = family[rows[0].job].clone();
        let text = known_spec(&daemon, &job).await?.and_then(|spec| spec.parameters_text).unwrap_or_default();
        // Retries mostly have the same table.
        if text != table.0 {
            table = computing(move || (text.clone(), Arc::new(Table::parse(&text, "").unwrap_or_default()))).await;
        }
        let files = output_of(&daemon, &job, rows).await;
        let path = files.as_ref().map(|files| files.stderr.resolve(job.tracked().id.as_deref(), None));
        let (table, rows) = (Arc::clone(&table.1), rows.to_vec());
        page = blocking_on(path.unwrap_or_default(), move || page.with(&job, &table, files.as_ref(), &rows)).await;
    }
    let Page { columns, mut rows, failures } = page;
    rows.sort_by_key(|row| row.index);
    rows.iter_mut().for_each(|row| row.cells.resize(columns.len(), String::new()));
    let failures = failures.map(Failures::largest_first).unwrap_or_default();
    Ok(Sweep { jobs: family.iter().map(label).collect(), counts, failures, rows, columns, next_cursor })
}

fn label(job: &Arc<JobCell>) -> String {
    Found { job: job.clone(), index: None }.name().name
}

fn went_wrong(state: State) -> bool {
    state.is_final() && state != State::Completed
}

fn may_have_error_line(state: State) -> bool {
    matches!(state, State::Failed | State::Timeout | State::Lost)
}

/// By index.
fn latest(family: &[Arc<JobCell>]) -> Vec<Latest> {
    let mut rows = BTreeMap::<u32, Latest>::new();
    for (job, cell) in family.iter().enumerate() {
        let tracked = cell.tracked();
        for index in tracked.units.iter().filter_map(|unit| unit.index) {
            let tries = rows.get(&index).map_or(1, |earlier| earlier.tries + 1);
            rows.insert(index, Latest { index, job, tries, state: tracked.state(Some(index)), is_on_page: false });
        }
    }
    rows.into_values().collect()
}

/// Where the job writes, if any of the rows has to be read. The scheduler is asked once at most.
async fn output_of(daemon: &Daemon, job: &Arc<JobCell>, rows: &[Latest]) -> Option<OutputFiles> {
    rows.iter().find(|row| may_have_error_line(row.state))?;
    let (found, id) = (Found { job: job.clone(), index: None }, label(job));
    tokio::time::timeout(limits::PATIENCE, locate(daemon, &found, &id)).await.ok()?.ok()
}

impl Page {
    /// Adds the rows whose last try was in `job`. It blocks.
    fn with(mut self, job: &Arc<JobCell>, table: &Table, files: Option<&OutputFiles>, rows: &[Latest]) -> Self {
        let places: Vec<_> = table.columns.iter().map(|name| self.place_of(name)).collect();
        let (id, now) = (label(job), Timestamp::now());
        for row in rows.iter().take_while(|_| checkpoint().is_ok()) {
            let element = job.describe(Some(row.index), false);
            let tail = files.filter(|_| may_have_error_line(element.state)).and_then(|files| {
                let path = files.stderr.resolve(Some(&id), element.index);
                OutputFile::of(job, element.index, Stream::Stderr, path).tail(element.submitted_at?)
            });
            let (tail, own) = (tail.unwrap_or_default(), table.row(row.index).unwrap_or_default());
            let line = error_line(&tail);
            if row.is_on_page {
                let mut cells = vec![String::new(); self.columns.len()];
                places.iter().zip(own).for_each(|(place, cell)| cells[*place].clone_from(cell));
                self.rows.push(SweepRow {
                    index: row.index,
                    job: id.clone(),
                    tries: row.tries,
                    cells,
                    state: element.state,
                    exit_code: element.exit_code,
                    signal: element.signal,
                    reason: element.reason.clone(),
                    node_list: element.node_list.clone(),
                    elapsed_seconds: elapsed_seconds(&element, now),
                    error_line: line.clone(),
                });
            }
            if let Some(failures) = self.failures.as_mut().filter(|_| went_wrong(element.state)) {
                failures.add(element, own, &tail, line.as_deref());
            }
        }
        self
    }

    fn place_of(&mut self, column: &str) -> usize {
        self.columns.iter().position(|known| known == column).unwrap_or_else(|| {
            self.columns.push(column.into());
            self.columns.len() - 1
        })
    }
}

fn elapsed_seconds(job: &Job, now: Timestamp) -> Option<u64> {
    let end = if job.is_final { job.ended_at? } else { now };
    Some(end.duration_since(job.started_at?).as_secs().max(0).unsigned_abs())
}
