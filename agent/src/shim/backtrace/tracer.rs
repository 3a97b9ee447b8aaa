//! A node's tracer: it passes the ranks' signals on, and decides when their stacks are recorded.
//!
//! A rank that dies is held until its record is written and the other nodes have made theirs. Only then does the
//! launcher learn of the death, and kill the others.

use super::{
    faults::{self, Fault},
    recorder::{self, LONGEST_HOLD, Recorder},
    requests::{self, Request},
    settings::Settings,
    snapshot::{Dying, Snapshot, is_program},
    starting::await_child_signal,
    tracees::Tracees,
};
use crate::{proc, ptrace::Stop};
use rmproxy_protocol::backtrace::Occasion;
use std::{
    collections::{HashMap, HashSet},
    os::unix::net::{UnixListener, UnixStream},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
        mpsc::{Sender, channel},
    },
    thread::{self, sleep},
    time::{Duration, Instant, SystemTime},
};

/// After a crash at the very start, the other ranks get so long to arrive and to reach their own code.
const SETTLING: Duration = Duration::from_millis(400);
/// How long a tracer waits for a rank that it may trace.
const LINGERING: Duration = Duration::from_secs(5);
/// A signal or an exit that the ranks have outlived for so long may be recorded again.
const EPISODE: Duration = Duration::from_secs(60);
/// How often the time is looked at: while something is due soon, and otherwise.
const SHORT_TICK: Duration = Duration::from_millis(100);
const LONG_TICK: Duration = Duration::from_secs(10);

enum Message {
    TraceeChanged,
    Request(Request, UnixStream),
    Alarm,
    Recorded,
}

struct Tracer {
    settings: Settings,
    messages: Sender<Message>,
    tracees: Tracees,
    /// The ranks that have come, and when the last one did.
    here: Arc<AtomicU32>,
    last_arrival: Instant,
    /// Each thread's last signal that a handler got.
    faults: HashMap<i32, Fault>,
    /// Each occasion is recorded once, but see `EPISODE`.
    recorded: HashSet<Occasion>,
    /// A crash whose record waits for `SETTLING`.
    unsettled: Option<Snapshot>,
    /// The number of records that are being written, and when the last was begun.
    writing: (usize, Instant),
    /// The processes that die, and the threads that are held until all records are written.
    dying: HashSet<i32>,
    held: Vec<i32>,
}

/// Returns when the node's ranks have ended.
pub(super) fn run(shims: UnixListener, settings: &Settings) {
    let ((messages, inbox), now) = (channel(), Instant::now());
    let mut tracer = Tracer {
        // A time that has passed is that of a limit which was raised.
        settings: Settings { record_at: settings.record_at.filter(|at| *at > SystemTime::now()), ..settings.clone() },
        messages,
        tracees: Tracees::default(),
        here: Arc::default(),
        last_arrival: now,
        faults: HashMap::new(),
        recorded: HashSet::new(),
        unsettled: None,
        writing: (0, now),
        dying: HashSet::new(),
        held: Vec::new(),
    };
    tracer.start_threads(shims);
    while !tracer.is_done() {
        match inbox.recv_timeout(tracer.tick()) {
            Ok(Message::Request(request, stream)) => tracer.serve(request, stream),
            Ok(Message::Alarm) => tracer.record(Occasion::Alarm, None),
            Ok(Message::Recorded) => tracer.writing.0 -= 1,
            Ok(Message::TraceeChanged) | Err(_) => {}
        }
        tracer.keep_time();
        while let Some((tid, pid, stop)) = tracer.tracees.next_stop() {
            tracer.examine(tid, pid, stop);
            tracer.resume_or_hold(tid, pid, stop);
        }
    }
}

impl Tracer {
    fn start_threads(&self, shims: UnixListener) {
        let for_agent = requests::address(&std::process::id().to_string()).and_then(|it| UnixListener::bind_addr(&it));
        for listener in [shims].into_iter().chain(for_agent) {
            self.repeat(move || {
                let accepted = requests::accept(&listener).inspect_err(|_| sleep(SHORT_TICK));
                accepted.ok().map(|(request, stream)| Message::Request(request, stream))
            });
        }
        self.repeat(|| {
            await_child_signal();
            Some(Message::TraceeChanged)
        });
        let (settings, here, messages) = (self.settings.clone(), self.here.clone(), self.messages.clone());
        thread::spawn(move || {
            sleep(SETTLING);
            let mut recorder = None;
            while here.load(Relaxed) < settings.size {
                if recorder.get_or_insert_with(|| Recorder::new(&settings)).has_alarm() {
                    _ = messages.send(Message::Alarm);
                    return;
                }
                sleep(recorder::pause(settings.size, here.load(Relaxed)));
            }
        });
    }

    fn repeat(&self, next: impl Fn() -> Option<Message> + Send + 'static) {
        let messages = self.messages.clone();
        thread::spawn(move || while next().is_none_or(|message| messages.send(message).is_ok()) {});
    }

    fn is_recording(&self) -> bool {
        self.unsettled.is_some() || (self.writing.0 > 0 && self.writing.1.elapsed() < LONGEST_HOLD)
    }

    fn is_done(&self) -> bool {
        let expects_ranks = self.here.load(Relaxed) == 0 && self.last_arrival.elapsed() < LINGERING;
        self.tracees.ranks.is_empty() && !expects_ranks && !self.is_recording()
    }

    fn tick(&self) -> Duration {
        let is_busy = self.is_recording() || self.tracees.has_lent() || self.tracees.ranks.is_empty();
        let left = self.settings.record_at.map(|at| at.duration_since(SystemTime::now()).unwrap_or_default());
        left.unwrap_or(Duration::MAX).min(if is_busy { SHORT_TICK } else { LONG_TICK })
    }

    fn keep_time(&mut self) {
        self.tracees.take_back();
        if self.settings.record_at.take_if(|at| *at <= SystemTime::now()).is_some() {
            self.record(Occasion::TimeLimit, None);
        }
        if let Some(snapshot) = self.unsettled.take_if(|_| self.last_arrival.elapsed() >= SETTLING) {
            self.write(snapshot);
        }
        if !self.is_recording() {
            let is_over = self.writing.1.elapsed() > EPISODE;
            self.recorded.retain(|occasion| !(is_over && matches!(occasion, Occasion::Signal | Occasion::Exit)));
            self.dying.clear();
            self.held.drain(..).for_each(|tid| self.tracees.resume(tid));
        }
    }

    fn serve(&mut self, request: Request, stream: UnixStream) {
        match request {
            Request::Trace(pid) => {
                let added = self.tracees.add_rank(pid);
                self.here.fetch_add(added.is_ok().into(), Relaxed);
                self.last_arrival = Instant::now();
                requests::answer(&stream, added);
            }
            Request::Capture(pid) => {
                let capture = self.tracees.capture_running(pid);
                _ = thread::Builder::new().spawn(move || requests::answer(&stream, capture));
            }
            Request::LetGo(pid) => {
                self.tracees.lend(pid);
                requests::answer(&stream, Ok(()));
            }
        }
    }

    /// Makes a record if this stop is an occasion for one.
    fn examine(&mut self, tid: i32, pid: i32, stop: Stop) {
        let (is_rank, dying) =
            (self.tracees.ranks.contains(&pid), |signal| Some(Dying { tid, pid, signal, fault: None }));
        let crash = |fault: Fault| Some(Dying { tid, pid, signal: Some(fault.signal), fault: Some(fault) });
        match stop {
            Stop::Signal(signal) if faults::SIGNALS.contains(&signal) => {
                let Some(new) = Fault::of(tid, signal) else { return };
                let is_fatal = faults::has_default_action(tid, signal);
                // A handler is not entered again by a fault of its own, so such a one is new.
                let may_follow = is_fatal || new.address.is_none();
                let fault = self
                    .faults
                    .remove(&tid)
                    .filter(|old| may_follow && (old.is_being_handled(tid) || new.is_instead_of(old)))
                    .unwrap_or(new);
                if is_fatal { self.record(Occasion::Crash, crash(fault)) } else { _ = self.faults.insert(tid, fault) }
            }
            Stop::Signal(signal @ libc::SIGTERM) if !self.recorded.contains(&Occasion::Signal) => {
                let is_program = is_program(pid, &self.tracees);
                if is_rank || is_program {
                    let dies = is_program && faults::has_default_action(tid, signal);
                    // The kernel gives a signal from outside to any thread, but the main one stands for the rank.
                    let main = Dying { tid: pid, pid, signal: Some(signal), fault: None };
                    self.record(Occasion::Signal, dies.then_some(main));
                }
            }
            Stop::Exit(status) => {
                let signal = libc::WIFSIGNALED(status).then(|| libc::WTERMSIG(status));
                match self.faults.remove(&tid).filter(|fault| status != 0 && fault.is_being_handled(tid)) {
                    Some(fault) => self.record(Occasion::Crash, crash(fault)),
                    None if tid != pid || status == 0 => {}
                    None if is_rank && signal.is_some() => self.record(Occasion::Signal, dying(signal)),
                    None if signal == Some(libc::SIGKILL) || (signal.is_none() && proc::uses_mpi(tid)) => {
                        self.record(Occasion::Exit, dying(signal));
                    }
                    None => {}
                }
            }
            Stop::Exec(_) => _ = self.faults.remove(&tid),
            _ => {}
        }
    }

    /// A rank's end waits for the records too: the scheduler kills the tracer with the node's last rank.
    fn resume_or_hold(&mut self, tid: i32, pid: i32, stop: Stop) {
        let ends_rank = matches!(stop, Stop::Exit(_)) && self.tracees.ranks.contains(&tid);
        let matters = self.recorded.iter().any(|occasion| *occasion != Occasion::TimeLimit);
        if self.is_recording() && (self.dying.contains(&pid) || (ends_rank && matters)) {
            self.held.push(tid);
        } else {
            self.tracees.resume(tid);
        }
    }

    fn record(&mut self, occasion: Occasion, dying: Option<Dying>) {
        let has_seen = |occasions: &[Occasion]| occasions.iter().any(|it| self.recorded.contains(it));
        let (is_aftermath, pid) = (has_seen(&[Occasion::Crash, Occasion::Alarm]), dying.as_ref().map(|it| it.pid));
        let is_known = match occasion {
            Occasion::Crash | Occasion::TimeLimit => has_seen(&[occasion]),
            _ => is_aftermath || has_seen(&[occasion]),
        };
        // A second crash is held as well, or the launcher would act on it.
        self.dying.extend(pid.filter(|_| !is_known || (occasion == Occasion::Crash && self.is_recording())));
        if is_known {
            return;
        }
        self.recorded.insert(occasion);
        let snapshot = Snapshot::begin(occasion, dying, &mut self.tracees);
        if occasion == Occasion::Crash && self.settings.size > 1 && self.last_arrival.elapsed() < SETTLING {
            self.unsettled = Some(snapshot);
        } else {
            self.write(snapshot);
        }
    }

    fn write(&mut self, mut snapshot: Snapshot) {
        if snapshot.occasion != Occasion::Exit {
            snapshot.add_others(&mut self.tracees);
        }
        let answers_alarm = !matches!(snapshot.occasion, Occasion::Exit | Occasion::TimeLimit);
        let here = if answers_alarm { self.here.load(Relaxed) } else { 0 };
        let (settings, messages) = (self.settings.clone(), self.messages.clone());
        let writer = thread::Builder::new().spawn(move || {
            _ = Recorder::new(&settings).record(snapshot, here);
            _ = messages.send(Message::Recorded);
        });
        self.writing = (self.writing.0 + usize::from(writer.is_ok()), Instant::now());
    }
}
