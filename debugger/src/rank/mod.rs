//! One rank under its gdb. A task owns it, does the session's work on it in turn, and keeps its state on the board.

mod aborts;
mod blocking;
mod breakpoints;
mod libraries;
mod link;
mod motion;
mod reading;
mod stack;
mod starting;
mod stops;

use crate::{
    board::Board,
    gdb::Failure,
    job::{Debuggee, Look, Process, StartedGdb},
};
use futures_util::future::BoxFuture;
use link::Link;
use rmproxy_protocol::{
    Error, ErrorKind,
    debug::{RankState, RankStatus},
};
use std::{collections::BTreeMap, time::Duration};
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep_until, timeout},
};

/// How often a stopped rank is looked for. Its gdb does not notice when it is killed.
const ALIVE_TICK: Duration = Duration::from_secs(1);
/// How long a rank may take to stop before it is interrupted again, and how often that is done.
const INTERRUPTS: (Duration, u32) = (Duration::from_secs(2), 10);
/// How long gdb gets to detach. Then it is hung up on.
const LEAVING_TIME: Duration = Duration::from_secs(10);

/// Something to do with a rank while it is held. It gets the reason if the rank cannot be held.
pub(crate) type Work = Box<dyn for<'a> FnOnce(Result<&'a mut Rank, Failure>) -> BoxFuture<'a, ()> + Send>;

/// What becomes of the ranks when their session ends.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Leaving {
    Detach,
    Kill,
}

pub(crate) struct Rank {
    pub number: u32,
    process: Box<dyn Process>,
    link: Link,
    board: watch::Sender<Board>,
    /// As last published. Whether it is blocked is on the board.
    status: RankStatus,
    /// The file name of the program.
    program: Option<String>,
    /// The thread that stopped, or that steps.
    thread: u32,
    /// The last that was read since the rank ran.
    stack: Option<stack::Stack>,
    /// `None` while the user sees the rank as stopped.
    goal: Option<motion::Goal>,
    watch: blocking::Watch,
    /// gdb's number for each of the session's, unless gdb has refused it.
    breakpoints: BTreeMap<u32, Option<u32>>,
    /// What the breakpoints of `catch_aborts` mean, by gdb's number.
    aborts: BTreeMap<u32, &'static str>,
    /// The user has set a `dprintf`, so what gdb prints while the rank runs is shown.
    prints: bool,
}

/// Debugs a rank until it ends or is left. The error says why it was lost.
pub(crate) async fn debug(
    Debuggee { rank: number, pid, is_held, process }: Debuggee,
    board: watch::Sender<Board>,
    mut work: mpsc::UnboundedReceiver<Work>,
    mut leaving: watch::Receiver<Option<Leaving>>,
) -> Result<(), Error> {
    let StartedGdb { stream, ended } = process.start_gdb(starting::ARGUMENTS).await?;
    let (link, status, watch, breakpoints) =
        (Link::new(stream), Default::default(), Default::default(), BTreeMap::new());
    let (program, stack, goal) = (None, None, None);
    let mut rank = Rank {
        number,
        process,
        link,
        board,
        status,
        program,
        thread: 1,
        stack,
        goal,
        watch,
        breakpoints,
        aborts: BTreeMap::new(),
        prints: false,
    };
    let mut is_attached = false;
    let serving = async {
        rank.attach(pid, is_held).await?;
        is_attached = true;
        rank.begin(is_held).await?;
        rank.serve(&mut work).await
    };
    let served = tokio::select! {
        served = Box::pin(serving) => Ok(served),
        how = async { leaving.wait_for(Option::is_some).await.map_or(None, |how| *how) } => Err(how),
    };
    match served {
        Ok(Ok(())) => Ok(()),
        Ok(Err(Failure::Gone)) => Err(ended.await),
        Ok(Err(Failure::Refused(why))) => {
            let refusal = if is_attached { None } else { rank.process.refusal().await };
            Err(refusal.unwrap_or_else(|| ErrorKind::InvalidState.error(format!("gdb says: {why}"))))
        }
        Err(how) => {
            _ = timeout(LEAVING_TIME, rank.leave(how.unwrap_or(Leaving::Detach))).await;
            Ok(())
        }
    }
}

pub(crate) fn lost(why: String) -> RankStatus {
    RankStatus { state: RankState::Lost, detail: Some(why), ..RankStatus::default() }
}

impl Rank {
    /// Returns when the rank has ended.
    async fn serve(&mut self, work: &mut mpsc::UnboundedReceiver<Work>) -> Result<(), Failure> {
        let mut last_tick = Instant::now();
        loop {
            self.absorb().await?;
            if self.has_ended() {
                return Ok(());
            }
            self.proceed().await?;
            if self.link.stop.is_some() {
                continue;
            }
            let tick = last_tick + if self.goal.is_some() { blocking::TICK } else { ALIVE_TICK };
            tokio::select! {
                heard = self.link.listen() => heard?,
                Some(work) = work.recv() => match self.hold().await {
                    Ok(()) if self.has_ended() => {}
                    held => work(held.map(|()| &mut *self)).await,
                },
                () = sleep_until(tick) => {
                    if let Err(Failure::Gone) = self.tick().await {
                        return Err(Failure::Gone);
                    }
                    last_tick = Instant::now();
                }
            }
        }
    }

    async fn tick(&mut self) -> Result<(), Failure> {
        if self.goal.is_none() {
            if self.link.during(self.process.look()).await == Some(Look::Dead) {
                let (signal, detail) = (Some("SIGKILL".into()), Some("Killed".into()));
                self.publish(RankStatus { state: RankState::Exited, signal, detail, ..RankStatus::default() });
            }
            return Ok(());
        }
        self.show_prints();
        self.watch_for_block().await
    }

    /// Passes on the lines of the user's `dprintf`.
    fn show_prints(&mut self) {
        if self.prints && self.link.text.ends_with('\n') {
            let text = std::mem::take(&mut self.link.text);
            self.board.send_modify(|board| board.remark(self.number, text.trim_end().into(), None));
        }
    }

    /// Stops the rank if it runs. It keeps its goal, unless it has stopped for a reason of its own meanwhile.
    async fn hold(&mut self) -> Result<(), Failure> {
        self.interrupt().await?;
        self.absorb().await
    }

    async fn interrupt(&mut self) -> Result<(), Failure> {
        for attempt in 0..INTERRUPTS.1 {
            if self.link.is_running {
                self.link.during(self.process.interrupt(attempt > 0)).await;
                timeout(INTERRUPTS.0, self.link.until_stopped()).await.unwrap_or(Ok(()))?;
            }
        }
        if self.link.is_running {
            return Err(Failure::Refused("it does not stop, as when it waits for a file system that hangs".into()));
        }
        Ok(())
    }

    async fn leave(&mut self, how: Leaving) -> Result<(), Failure> {
        if self.link.is_calling {
            self.link.during(self.process.interrupt(false)).await;
        }
        self.interrupt().await?;
        self.link.console(if how == Leaving::Kill { "kill" } else { "detach" }).await.map(drop)
    }

    fn has_ended(&self) -> bool {
        matches!(self.status.state, RankState::Exited | RankState::Lost)
    }

    fn publish(&mut self, status: RankStatus) {
        self.status = status.clone();
        self.board.send_modify(|board| board.set(self.number, status));
    }
}
