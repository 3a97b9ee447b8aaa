//! Gives each of a scheduler's rows to the job that it is about.

use super::Daemon;
use crate::{
    cluster::Cluster,
    jobs::JobCell,
    state::{Fact, Intent, Observation, Tracked},
};
use jiff::Timestamp;
use rmproxy_adapters::scheduler::{ListedJob, Mark};
use rmproxy_protocol::{Indices, State};
use std::{collections::BTreeMap, sync::Arc};

/// Folds in what the scheduler said at `began`. Each job or element that it listed gets that time
/// as its `listed_at`. With `discover`, a row about no known job makes an external one.
pub(crate) async fn apply_rows(
    daemon: &Daemon,
    cluster: &Cluster,
    rows: Vec<ListedJob>,
    began: Timestamp,
    discover: bool,
) {
    let unclear = daemon.jobs.select(|job| job.is_in(&cluster.name) && lacks_an_id(&job.tracked()));
    let mut by_job = BTreeMap::<usize, (Arc<JobCell>, Vec<ListedJob>)>::new();
    for row in rows {
        if let Some(job) = owner(daemon, cluster, &unclear, &row, discover).await {
            by_job.entry(Arc::as_ptr(&job).addr()).or_insert_with(|| (job, Vec::with_capacity(1))).1.push(row);
        }
    }
    for (job, rows) in by_job.into_values() {
        let mut observations = Vec::new();
        job.update(|tracked| {
            observations = observe(tracked, rows, began);
            false
        });
        daemon.jobs.observe(&job, observations);
    }
}

fn lacks_an_id(job: &Tracked) -> bool {
    job.ids().count() < job.part_count()
}

async fn owner(
    daemon: &Daemon,
    cluster: &Cluster,
    unclear: &[Arc<JobCell>],
    row: &ListedJob,
    discover: bool,
) -> Option<Arc<JobCell>> {
    let holder = daemon.jobs.with_id(&cluster.name, &row.id);
    let known = holder.iter().chain(unclear).find(|job| job.tracked().owns(row));
    if let Some(job) = known.filter(|job| !job.tracked().is_rerun_by(row)) {
        return Some(job.clone());
    }
    if let (None, Mark::Token(token)) = (known, &row.mark) {
        let has_ended = row.status.state.is_some_and(State::is_final);
        // A finished row of a job that has left memory is old news, and may be a refused submit.
        let job = if has_ended {
            Some(daemon.jobs.with_key(&token.key)?)
        } else {
            daemon.unless_state_hangs(daemon.jobs.load(&token.key)).await?.ok().flatten()
        };
        if let Some(job) = job.filter(|job| job.tracked().part_marked_by(token).is_some()) {
            // Two profiles may describe one scheduler.
            let is_about_it = job.is_in(&cluster.name) && job.tracked().owns(row);
            if !is_about_it || !job.tracked().is_rerun_by(row) {
                return is_about_it.then_some(job);
            }
        } else if has_ended {
            return None;
        }
    }
    // A row without a token, which a site may hide or overwrite, may be of a submit that has not answered yet.
    let may_be_ours = |job: &Arc<JobCell>| job.bookkeeping().submitting && job.tracked().intent.native_name == row.name;
    if !discover || (!matches!(row.mark, Mark::Token(_)) && unclear.iter().any(may_be_ours)) {
        return None;
    }
    let mut tracked = Tracked::new(Intent::external(&cluster.name, row, Timestamp::now()));
    tracked.apply(&Observation::now(None, Fact::Accepted { id: row.id.clone(), diagnostics: Vec::new() }));
    observe(&mut tracked, vec![row.clone()], Timestamp::MIN).iter().for_each(|seen| _ = tracked.apply(seen));
    Some(daemon.jobs.add(tracked))
}

/// Takes over the rows' details, and returns the rest as observations.
fn observe(job: &mut Tracked, rows: Vec<ListedJob>, at: Timestamp) -> Vec<Observation> {
    let mut observations = Vec::new();
    let rows: Vec<_> = rows.into_iter().filter_map(|row| job.translate(row)).collect();
    let named = rows.iter().filter_map(|(_, row)| row.indices.as_ref()).flat_map(Indices::as_slice);
    let named = Indices::new(named.copied());
    // All at once, since each addition sorts the array.
    if let Some(named) = &named {
        job.add_elements(named);
    }
    let is_named = |index| named.as_ref().is_some_and(|named| named.as_slice().binary_search(&index).is_ok());
    for (part, row) in rows {
        if job.part_id(part).is_none() {
            observations.push(Observation { at, indices: None, fact: Fact::accepted(part, row.id) });
        }
        if row.mark != Mark::Hidden || job.listed_as_submitted.is_none() {
            job.listed_as_submitted = row.submitted_at;
        }
        let intent = &mut job.intent;
        intent.queue = row.queue.or(intent.queue.take());
        intent.nodes = row.nodes.or(intent.nodes);
        intent.time_limit_seconds = row.time_limit_seconds.or(intent.time_limit_seconds);

        let indices: Vec<_> = match &row.indices {
            Some(indices) => indices.as_slice().iter().copied().map(Some).collect(),
            // The rest of an array has not run. An element that did, and is not listed, has been purged.
            None => {
                let is_rest =
                    |unit: &&crate::state::Unit| unit.index.is_none_or(|i| !is_named(i) && !unit.progress.has_run());
                job.units_in(part).iter().filter(is_rest).map(|unit| unit.index).collect()
            }
        };
        let mut by_attempt = BTreeMap::<u32, Vec<_>>::new();
        for index in indices {
            if let Some(unit) = job.units.note_listed(index, at) {
                by_attempt.entry(unit.progress.attempt_of(&row.status, at)).or_default().extend(index);
            }
        }
        let status = Arc::new(row.status);
        observations.extend(by_attempt.into_iter().map(|(attempt, indices)| Observation {
            at,
            indices: Indices::new(indices),
            fact: Fact::Seen { attempt, status: status.clone() },
        }));
    }
    observations
}
