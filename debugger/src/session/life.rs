//! A session from its start to its end: finding the ranks, attaching, and leaving none of them stopped.

use super::Session;
use crate::{
    board::Board,
    job::{Debuggee, Job},
    rank::{self, Leaving},
};
use rmproxy_protocol::{
    Error, Ranks, Result,
    debug::{DebugEnd, DebugPhase, RankState, RankStatus},
};
use std::{collections::BTreeMap, time::Duration};
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
    time::timeout,
};

/// Why a session ends.
enum Cause {
    /// With whether to cancel the job.
    Quit(bool),
    Abandoned,
    /// No rank is left under a gdb. The error says why one was lost.
    Over(Option<Error>),
}

/// The ranks' tasks, each of which returns why its rank was lost.
type Tasks = JoinSet<Option<Error>>;

impl Session {
    pub(super) async fn live(&self, job: &dyn Job, wanted: Option<Ranks>, linger: Duration) {
        let (mut tasks, leaving, launched) = (Tasks::new(), watch::Sender::new(None), self.board.borrow().launched);
        let mut quit = self.quit.subscribe();
        let cause = tokio::select! {
            lost = self.debug(job, wanted, &mut tasks, &leaving) => Cause::Over(lost.err()),
            cancel = async { quit.wait_for(Option::is_some).await.is_ok_and(|it| *it == Some(true)) } => Cause::Quit(cancel),
            () = self.until_abandoned(linger) => Cause::Abandoned,
        };
        let (cancels, error, prefix) = match cause {
            Cause::Quit(cancel) => (cancel, None, String::new()),
            Cause::Abandoned => (launched, None, format!("no client came back within {} s, so ", linger.as_secs())),
            Cause::Over(None) if self.have_all_exited() => return self.end("all ranks have ended".into(), None),
            Cause::Over(Some(_)) if self.has_attached() && job.has_ended().await => {
                self.board.send_modify(lost_with_job);
                return self.end("the job has ended".into(), None);
            }
            Cause::Over(lost) => (launched && lost.is_some(), lost, String::new()),
        };
        // The cancel comes first, so that the job ends as cancelled, and not as failed by its ranks' death.
        let cancelled = if cancels { job.cancel().await.map(|()| true) } else { Ok(false) };
        let is_cancelled = cancelled == Ok(true);
        let error = error.or(cancelled.err());
        leaving.send_replace(Some(if is_cancelled { Leaving::Kill } else { Leaving::Detach }));
        tasks.join_all().await;
        let outcome = if is_cancelled { "the job is cancelled" } else { "the debugger has left, and the job runs on" };
        self.end(prefix + outcome, error);
    }

    /// Returns when no rank is left under a gdb.
    async fn debug(
        &self,
        job: &dyn Job,
        wanted: Option<Ranks>,
        tasks: &mut Tasks,
        leaving: &watch::Sender<Option<Leaving>>,
    ) -> Result<()> {
        let debuggees = job.ranks(wanted).await?;
        let queues = BTreeMap::from_iter(debuggees.into_iter().map(|it| (it.rank, self.spawn(it, tasks, leaving))));
        let all = Vec::from_iter(self.ranks.get_or_init(|| queues).keys().copied());
        self.board.send_modify(|board| board.enter(DebugPhase::Attaching));
        self.until(|board| board.has_settled(None)).await;
        // A client may add breakpoints meanwhile.
        let mut set = None;
        while set != Some(self.breakpoint_ids()) {
            set = Some(self.breakpoint_ids());
            self.on_each(all.clone(), |rank| Box::pin(rank.set_breakpoints())).await;
        }
        if self.board.borrow().statuses(None).any(|(_, status)| status.state != RankState::Lost) {
            self.board.send_modify(|board| board.enter(DebugPhase::Ready));
        }
        let mut last = None;
        while let Some(lost) = tasks.join_next().await {
            last = lost.ok().flatten().or(last);
        }
        last.map_or(Ok(()), Err)
    }

    fn spawn(
        &self,
        debuggee: Debuggee,
        tasks: &mut Tasks,
        leaving: &watch::Sender<Option<Leaving>>,
    ) -> mpsc::UnboundedSender<rank::Work> {
        let ((queue, work), rank) = (mpsc::unbounded_channel(), debuggee.rank);
        let (board, leaving) = (self.board.clone(), leaving.subscribe());
        board.send_modify(|board| board.set(rank, RankStatus::default()));
        tasks.spawn(async move {
            let error = rank::debug(debuggee, board.clone(), work, leaving).await.err()?;
            board.send_modify(|board| {
                board.set(rank, rank::lost(error.message.clone()));
                // The hint has no other place. If all ranks are lost, the session's end has it.
                if !board.has_begun() {
                    board.remark(rank, error.message.clone(), error.hint.clone());
                }
            });
            Some(error)
        });
        queue
    }

    fn has_attached(&self) -> bool {
        self.board.borrow().phase == DebugPhase::Ready
    }

    fn have_all_exited(&self) -> bool {
        self.board.borrow().statuses(None).all(|(_, status)| status.state == RankState::Exited)
    }

    async fn until_abandoned(&self, linger: Duration) {
        let mut subscribers = self.subscribers.subscribe();
        loop {
            _ = subscribers.wait_for(|count| *count == 0).await;
            if timeout(linger, subscribers.changed()).await.is_err() {
                return;
            }
        }
    }

    fn end(&self, message: String, error: Option<Error>) {
        self.board.send_modify(|board| {
            if !board.has_begun() {
                board.forget_ranks();
            }
            board.enter(DebugPhase::Ended);
            board.end = Some(DebugEnd { message, error });
        });
    }
}

/// The end of a job takes its gdbs with it, which may be before they have told of their ranks' end.
fn lost_with_job(board: &mut Board) {
    let lost = Vec::from_iter(board.statuses(None).filter(|(_, it)| it.state == RankState::Lost).map(|(rank, _)| rank));
    for rank in lost {
        board.set(rank, RankStatus { state: RankState::Exited, ..RankStatus::default() });
    }
}
