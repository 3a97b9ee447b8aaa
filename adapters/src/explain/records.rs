//! From the records of a job's nodes to one picture: the first rank that died, and where the others were.

use jiff::SignedDuration;
use rmproxy_protocol::{
    Job, Signal, State,
    backtrace::{Backtrace, Death, Occasion, Record},
    stacks::{Frame, Group, fold_recursion, is_mpi_library, merge, merge_unread},
};
use std::collections::HashSet;

/// How the names begin of the libraries that end a program on its behalf, or that it hands bad arguments to.
const RUNTIMES: &str = "libc.so libc- libm.so libm- libpthread ld-linux [vdso] libstdc++ libc++ libgcc_s libgfortran \
    libgomp libomp libiomp libifcore libasan libubsan libpython python libffi _ctypes libopen-pal libopen-rte libpmix mca_";
/// Parts of the paths of sources that are compiled into a program, or come with Python, and are not the user's.
const FOREIGN_SOURCES: [&str; 6] =
    ["/usr/include/", "/include/c++/", "/lib/gcc/", "sysdeps/", "/rustc/", "/lib/python"];
/// How the names begin of the calls that end a program for an error, without a signal, and the words for each.
const ABORTS: [(&str, &str); 4] = [
    ("MPI_Abort", "called MPI_Abort"),
    ("gfortran_runtime_error", "had a Fortran runtime error"),
    ("gfortran_os_error", "had a Fortran runtime error"),
    ("gfortran_error_stop", "reached ERROR STOP"),
];
/// A bound on the work for a damaged record.
const MOST_ON_A_NODE: usize = 1 << 16;
/// A record from before the time limit is out of date if the job went on for so long, as after a suspension.
const STALE: SignedDuration = SignedDuration::from_mins(2);

/// The innermost frame of the user's own code, if possible one with a line.
fn place(frames: &[Frame]) -> Option<Frame> {
    let is_runtime = |name: &str| is_mpi_library(name) || RUNTIMES.split(' ').any(|start| name.starts_with(start));
    let is_foreign = |file: &str| FOREIGN_SOURCES.iter().any(|part| file.contains(part));
    let own = || {
        let outside_runtimes = frames.iter().filter(|it| it.python || !it.library.as_deref().is_some_and(is_runtime));
        outside_runtimes.filter(|frame| !frame.file.as_deref().is_some_and(is_foreign))
    };
    own().find(|frame| frame.line.is_some()).or_else(|| own().next()).or(frames.first()).cloned()
}

/// What a process did to end itself, if it is in one of `ABORTS`.
pub(super) fn abort_in(death: &Death) -> Option<&'static str> {
    let is_in = |call: &str| death.frames.iter().any(|frame| frame.function.trim_start_matches('_').starts_with(call));
    ABORTS.into_iter().find_map(|(call, words)| is_in(call).then_some(words))
}

pub(super) fn has_aborted(death: &Death) -> bool {
    abort_in(death).is_some()
}

/// Whether a signal from outside is how the job ended. Launchers and schedulers send such signals too.
fn ended_job(death: &Death, job: &Job, lacked_memory: bool) -> bool {
    let Some(signal) = death.signal.as_ref().and_then(|name| name.parse::<Signal>().ok()) else { return false };
    let number = signal.number();
    // Hydra exits with 255 if it has other nodes, and else with the signal's number.
    let agrees = job.signal == Some(number) || [number, 128 + number, 255].map(Some).contains(&job.exit_code);
    job.state == State::Failed && (agrees || (lacked_memory && signal == Signal::KILL))
}

/// The record of the death that the job's trouble began with.
fn first_death<'a>(records: &[&'a Record], job: &Job, lacked_memory: bool) -> Option<&'a Record> {
    let deaths = || records.iter().filter_map(|record| Some((*record, record.death.as_ref()?)));
    let crashes = || deaths().filter(|(record, _)| record.occasion == Occasion::Crash);
    // After an exit with an error, the launcher kills the others.
    let from_outside = deaths().next().filter(|(_, death)| ended_job(death, job, lacked_memory));
    let aborted = deaths().find(|(_, death)| has_aborted(death));
    let (first, death) = [crashes().next(), aborted, from_outside].into_iter().flatten().min_by_key(|it| it.0.at)?;
    // A handler may answer a crash with MPI_Abort.
    Some(crashes().find(|(_, it)| (&it.host, it.pid) == (&death.host, death.pid)).map_or(first, |(record, _)| record))
}

/// `None` if the records say nothing about how the job ended.
pub(super) fn combine(records: &[Record], job: &Job, lacked_memory: bool) -> Option<Backtrace> {
    let mut records = Vec::from_iter(records);
    records.sort_by_key(|record| record.at);
    let (first, newest) = (first_death(&records, job, lacked_memory), records.last()?.at);
    let is_timed = |record: &Record| record.occasion == Occasion::TimeLimit;
    match first {
        Some(_) => records.sort_by_key(|record| is_timed(record)),
        None if job.state == State::Completed => return None,
        None => {
            // A rank's exit code is the explanation, or the job has outlived a signal.
            let was_stopped = matches!(job.state, State::Timeout | State::Cancelled);
            records.retain(|it| if is_timed(it) { newest.duration_since(it.at) < STALE } else { was_stopped });
            records.retain(|record| record.occasion != Occasion::Exit);
        }
    }
    let crash = first.and_then(|record| record.death.clone()).map(|it| Death {
        place: place(&it.frames),
        frames: fold_recursion(&it.frames),
        ..it
    });
    let mut seen = HashSet::<u32>::from_iter(crash.iter().map(|crash| crash.rank));
    let mut groups = Vec::new();
    for record in &records {
        let died = record.death.iter().filter(|death| !death.frames.is_empty()).map(|death| Group {
            host: Some(death.host.clone()),
            pid: Some(death.pid),
            ..Group::of(death.rank, death.frames.clone())
        });
        for group in died.chain(record.groups.iter().cloned()) {
            let ranks = group.ranks.iter().take(MOST_ON_A_NODE).filter(|rank| seen.insert(*rank)).collect();
            groups.extend(Some(Group { ranks, ..group }).filter(|group| !group.ranks.is_empty()));
        }
    }
    let unread = records.iter().flat_map(|record| record.unread.iter().cloned());
    let unread = merge_unread(unread.filter(|it| it.ranks.first().is_some_and(|rank| !seen.contains(&rank))));
    Some(Backtrace { at: first.or(records.first().copied())?.at, crash, groups: merge(groups), unread })
}
