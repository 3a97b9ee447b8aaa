//! Reads the inbox, where jobs report their own start and exit, and turns reports into observations.

use super::Daemon;
use crate::{
    jobs::{JobCell, Jobs},
    limits,
    state::{Cancel, Exit, Fact, Observation, Tracked},
    store::FolderWatch,
    sys::{file_threads::blocking_on, files::names_in},
};
use jiff::Timestamp;
use rmproxy_adapters::{
    reason,
    report::{Report, ReportEvent},
    scheduler::Status,
};
use rmproxy_protocol::{Indices, JobKey, State};
use rustix::fs::inotify;
use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    os::fd::OwnedFd,
    path::Path,
    sync::Arc,
    time::Duration,
};
use tokio::{io::unix::AsyncFd, time::Instant};

#[derive(Default)]
pub(crate) struct Inbox(tokio::sync::Mutex<Known>);

#[derive(Default)]
struct Known {
    folder: FolderWatch,
    /// The reports that were read, and when each was made.
    reports: HashMap<String, Timestamp>,
    /// The logs of arrays, by name.
    logs: HashMap<String, Log>,
}

struct Log {
    key: JobKey,
    read_up_to: u64,
    grew_at: Timestamp,
    /// The last reading stopped before the end.
    has_more: bool,
}

impl Log {
    /// Reads a batch of the reports that are new.
    fn read_on(&mut self, path: &Path) -> std::io::Result<Vec<(Report, Timestamp)>> {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        let found = file.metadata()?;
        // Another daemon has removed it, and an element that runs again has begun a new one.
        if found.len() < self.read_up_to {
            self.read_up_to = 0;
        }
        self.grew_at = Timestamp::try_from(found.modified()?).unwrap_or(self.grew_at);
        file.seek(SeekFrom::Start(self.read_up_to))?;
        self.has_more =
            file.take(limits::REPORT_BATCH_BYTES as u64).read_to_end(&mut bytes)? == limits::REPORT_BATCH_BYTES;
        // A whole batch without a line's end is no report.
        let unended = if self.has_more { bytes.len() } else { 0 };
        bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').map_or(unended, |last| last + 1));
        self.read_up_to += bytes.len() as u64;
        Ok(String::from_utf8_lossy(&bytes).lines().filter_map(Report::parse_line).collect())
    }
}

impl Known {
    fn has_more(&self) -> bool {
        self.logs.values().any(|log| log.has_more)
    }

    fn list_new(&mut self, inbox: &Path) -> BTreeMap<JobKey, Vec<(Report, Timestamp)>> {
        let mut new = BTreeMap::<_, Vec<_>>::new();
        if !self.folder.may_have_changed(inbox) && !self.has_more() {
            return new;
        }
        self.logs.values_mut().for_each(|log| log.has_more = false);
        for name in names_in(inbox)
            .unwrap_or_default()
            .into_iter()
            .filter(|name| !self.reports.contains_key(name))
            .collect::<Vec<_>>()
        {
            crate::sys::file_threads::note_progress();
            if let Some(key) = Report::key_of_log(&name) {
                let path = inbox.join(&name);
                let log = self.logs.entry(name).or_insert_with(|| Log {
                    key,
                    read_up_to: 0,
                    grew_at: Timestamp::now(),
                    has_more: false,
                });
                for report in log.read_on(&path).unwrap_or_default() {
                    new.entry(log.key.clone()).or_default().push(report);
                }
                continue;
            }
            let Some(report) = Report::parse(&name) else { continue };
            let modified = fs::metadata(inbox.join(&name)).and_then(|file| file.modified());
            if let Some(made) = modified.ok().and_then(|time| Timestamp::try_from(time).ok()) {
                self.reports.insert(name, made);
                new.entry(report.token.key.clone()).or_default().push((report, made));
            }
        }
        new
    }
}

impl Inbox {
    pub(crate) async fn read(&self, daemon: &Daemon) {
        while self.read_batch(daemon).await {}
    }

    /// Returns whether a log has more.
    async fn read_batch(&self, daemon: &Daemon) -> bool {
        let mut guard = self.0.lock().await;
        let (mut known, inbox) = (std::mem::take(&mut *guard), daemon.store.inbox());
        let (new, mut known) = blocking_on(inbox.clone(), move || (known.list_new(&inbox), known)).await;
        for (key, reports) in new {
            let loaded = daemon.jobs.load(&key).await;
            if loaded.is_err() {
                // They stay in the inbox, in case the record can be read later.
                reports.iter().for_each(|(report, _)| _ = known.reports.remove(&report.to_string()));
                known.logs.retain(|_, log| log.key != key);
            }
            let Ok(Some(job)) = loaded else { continue };
            if take_in(&daemon.jobs, &job, reports) && !job.tracked().is_final() {
                job.bookkeeping().last_activity = Timestamp::now();
                daemon.catalog.poll_soon(&job);
            }
        }
        *guard = known;
        guard.has_more()
    }

    /// Forgets how far the logs were read, for an inbox that has been made again.
    pub(crate) async fn start_over(&self) {
        *self.0.lock().await = Known::default();
    }

    /// Removes the reports that are old, and in their job's journal.
    async fn clear(&self, daemon: &Daemon) {
        let mut known = self.0.lock().await;
        let Ok(oldest_kept) = Timestamp::now().checked_sub(limits::REPORT_KEPT) else { return };
        let is_saved = |name: &str| {
            let job = Report::parse(name).and_then(|report| daemon.jobs.with_key(&report.token.key));
            job.is_none_or(|job| job.is_saved())
        };
        let inbox = daemon.store.inbox();
        let spent = known.reports.extract_if(|name, made| *made < oldest_kept && is_saved(name));
        let mut paths: Vec<_> = spent.map(|(name, _)| inbox.join(name)).collect();
        // An element may be about to append to the log of an array that has not ended.
        let is_over = |key| daemon.jobs.with_key(key).is_none_or(|job| job.is_saved() && job.tracked().is_final());
        let spent: Vec<_> = known
            .logs
            .iter()
            .filter(|(_, log)| log.grew_at < oldest_kept && is_over(&log.key))
            .map(|it| it.0.clone())
            .collect();
        for name in spent {
            known.logs.remove(&name);
            paths.push(inbox.join(name));
        }
        if !paths.is_empty() {
            blocking_on(inbox, move || paths.iter().for_each(|path| _ = fs::remove_file(path))).await;
        }
    }
}

/// Folds a job's reports into it. Returns whether one is an exit that leaves the outcome to the scheduler.
pub(super) fn take_in(jobs: &Jobs, job: &Arc<JobCell>, mut reports: Vec<(Report, Timestamp)>) -> bool {
    let order = |news: &ReportEvent| match news {
        ReportEvent::Start { .. } => 0,
        ReportEvent::Exit { .. } => 1,
        ReportEvent::End { .. } => 2,
    };
    reports.sort_by_key(|(report, _)| (order(&report.news), report.attempt));
    let mut needs_verdict = false;
    // An exit is judged against its start, so the starts go in first.
    for reports in reports.chunk_by(|a, b| order(&a.0.news) == order(&b.0.news)) {
        let tracked = job.tracked();
        let observations: Vec<_> = reports.iter().flat_map(|(report, made)| observe(&tracked, report, *made)).collect();
        drop(tracked);
        needs_verdict |= observations.iter().any(|o| matches!(o.fact, Fact::Exited { exit, .. } if !exit.decisive));
        jobs.observe(job, observations);
    }
    needs_verdict
}

fn observe(tracked: &Tracked, report: &Report, time: Timestamp) -> Vec<Observation> {
    let Some(part) = tracked.part_marked_by(&report.token) else { return Vec::new() };
    let (attempt, progress) = (report.attempt, tracked.unit(report.index).map(|unit| &unit.progress));
    let fact = match &report.news {
        ReportEvent::Start { interconnect } => Fact::Started { attempt, time, interconnect: interconnect.clone() },
        &ReportEvent::Exit { code, is_own_code, signal } => {
            // At the time limit Slurm signals the ranks before the script, which may be gone by then.
            let ran = progress.and_then(|progress| progress.reported_start()).map(|start| time.duration_since(start));
            let at_limit = ran
                .zip(tracked.intent.time_limit_seconds)
                .is_some_and(|(ran, limit)| ran.as_secs_f64() >= 0.9 * limit as f64);
            let decisive =
                signal.is_none() && code < 128 && !at_limit && !tracked.intent.special_exit_codes.contains(&code);
            Fact::Exited { attempt, exit: Exit { time, code, is_own_code, signal, decisive } }
        }
        &ReportEvent::End { state, code, signal } => {
            let unasked = progress.is_some_and(|progress| progress.cancel() == Cancel::None && !progress.has_run());
            let reason = match state {
                State::Timeout => Some("it reached its time limit"),
                State::Cancelled if unasked => Some(reason::LOCAL_PARENT_FAILED),
                _ => None,
            };
            let reason = reason.map(String::from);
            let status = Status {
                state: Some(state),
                exit_code: code,
                signal,
                ended_at: Some(time),
                reason,
                ..Status::default()
            };
            Fact::Seen { attempt, status: status.into() }
        }
    };
    let id = Some(&report.id).filter(|id| tracked.part_id(part).is_none() && !id.is_empty());
    let accepted = id.map(|id| Observation::now(None, Fact::accepted(part, id.clone())));
    accepted.into_iter().chain([Observation::now(Indices::new(report.index), fact)]).collect()
}

/// The tick finds what other nodes wrote. Where the file system can tell, inotify only makes it sooner.
pub(crate) async fn keep_reading(daemon: Arc<Daemon>) {
    let mut doorbell = install_doorbell(&daemon).await;
    let (mut demand_changed, mut last_chores) = (daemon.demand_changed.subscribe(), Instant::now());
    loop {
        let is_busy = !daemon.connections.is_empty() && daemon.jobs.any(|job| !job.tracked().is_final());
        tokio::select! {
            () = tokio::time::sleep(if is_busy { limits::BUSY_TICK } else { limits::QUIET_TICK }) => {}
            Some(is_inbox_gone) = rung(doorbell.as_ref()) => drop(doorbell.take_if(|_| is_inbox_gone)),
            _ = demand_changed.changed(), if !is_busy => {}
        }
        let began = Instant::now();
        daemon.inbox.read(&daemon).await;
        // In a storm of reports, listing them takes a tenth of the time at most.
        let pause = (began.elapsed() * 9).clamp(Duration::from_millis(2), limits::BUSY_TICK);
        if last_chores.elapsed() >= limits::QUIET_TICK {
            last_chores = Instant::now();
            daemon.compare_active().await;
            if doorbell.is_none() {
                doorbell = install_doorbell(&daemon).await;
            }
            daemon.inbox.clear(&daemon).await;
        }
        tokio::time::sleep(pause).await;
    }
}

async fn install_doorbell(daemon: &Daemon) -> Option<AsyncFd<OwnedFd>> {
    let inbox = daemon.store.inbox();
    let doorbell = blocking_on(inbox.clone(), move || doorbell(&inbox)).await.ok()?;
    // SAFETY: an `OwnedFd` stays open, and the same, for as long as it lives.
    unsafe { AsyncFd::register(doorbell) }.ok()
}

fn doorbell(inbox: &Path) -> std::io::Result<OwnedFd> {
    let doorbell = inotify::init(inotify::CreateFlags::CLOEXEC | inotify::CreateFlags::NONBLOCK)?;
    inotify::add_watch(&doorbell, inbox, inotify::WatchFlags::CREATE | inotify::WatchFlags::ATTRIB)?;
    Ok(doorbell)
}

/// Waits for an event, and returns whether the inbox itself was removed.
async fn rung(doorbell: Option<&AsyncFd<OwnedFd>>) -> Option<bool> {
    let mut ready = doorbell?.readable().await.ok()?;
    let (mut buffer, mut is_gone) = ([std::mem::MaybeUninit::uninit(); 4096], false);
    let mut events = inotify::Reader::new(ready.get_inner(), &mut buffer);
    while let Ok(event) = events.next() {
        is_gone |= event.events().contains(inotify::ReadFlags::IGNORED);
    }
    ready.clear_ready();
    Some(is_gone)
}
