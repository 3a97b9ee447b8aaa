//! A debug session: the ranks of one job, each under its gdb, and the methods that work on sets of them.

mod breakpoints;
mod commands;
mod life;
mod registry;

pub use registry::{Sessions, Subscriber};

use crate::{
    board::Board,
    gdb::Failure,
    rank::{Rank, Work},
};
use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use rmproxy_protocol::{
    Error, ErrorKind, Ranks, Result,
    debug::{DebugState, RankState},
};
use std::{
    any::Any,
    collections::{BTreeMap, VecDeque},
    sync::{Arc, OnceLock},
    time::Duration,
};
use tokio::{
    sync::{OnceCell, mpsc, oneshot, watch},
    time::timeout,
};

/// The answers to so many commands are kept for their `once`.
const KEPT_ANSWERS: usize = 16;
/// How long a command waits for a rank's gdb.
const ANSWER_TIME: Duration = Duration::from_secs(120);

pub struct Session {
    board: watch::Sender<Board>,
    /// Set once the ranks are found.
    ranks: OnceLock<BTreeMap<u32, mpsc::UnboundedSender<Work>>>,
    /// Whether to cancel the job, once a client has asked to quit.
    quit: watch::Sender<Option<bool>>,
    subscribers: watch::Sender<usize>,
    answers: Mutex<VecDeque<(String, Arc<dyn Any + Send + Sync>)>>,
}

/// Each rank's answer, or why there is none.
type Answers<T> = Vec<(u32, Result<T, String>)>;

impl Session {
    pub fn state(&self) -> DebugState {
        self.board.borrow().state()
    }

    async fn until(&self, holds: impl FnMut(&Board) -> bool) {
        _ = self.board.subscribe().wait_for(holds).await;
    }

    fn check_open(&self) -> Result<()> {
        let Some(end) = self.board.borrow().end.clone() else { return Ok(()) };
        Err(end.error.unwrap_or_else(|| ErrorKind::InvalidState.error(format!("the session is over: {}", end.message))))
    }

    /// Waits until the session is ready, and lists the ranks that are meant.
    async fn choose(&self, wanted: Option<&Ranks>) -> Result<Vec<u32>> {
        self.until(Board::has_begun).await;
        self.check_open()?;
        self.check_ranks(wanted)?;
        Ok(self.board.borrow().statuses(wanted).map(|(rank, _)| rank).collect())
    }

    fn check_ranks(&self, wanted: Option<&Ranks>) -> Result<()> {
        let Some((all, wanted)) = self.ranks.get().zip(wanted) else { return Ok(()) };
        let Some(rank) = wanted.iter().find(|rank| !all.contains_key(rank)) else { return Ok(()) };
        let hint = format!("the session has {}", Ranks::from_iter(all.keys().copied()).named());
        Err(ErrorKind::InvalidParams.error(format!("there is no rank {rank}")).hint(hint))
    }

    /// Does `work` on all of `ranks` at once.
    async fn on_each<T: Send + 'static>(
        &self,
        ranks: Vec<u32>,
        work: impl for<'a> Fn(&'a mut Rank) -> BoxFuture<'a, Result<T, Failure>> + Clone + Send + 'static,
    ) -> Answers<T> {
        let ask = |rank: u32| {
            let ((sender, answer), work) = (oneshot::channel(), work.clone());
            let work: Work = Box::new(move |held| {
                Box::pin(async move {
                    let result = match held {
                        Ok(rank) => work(rank).await,
                        Err(failure) => Err(failure),
                    };
                    _ = sender.send(result);
                })
            });
            _ = self.ranks.get().and_then(|all| all.get(&rank)).map(|queue| queue.send(work));
            async move {
                let answer = match timeout(ANSWER_TIME, answer).await {
                    Ok(Ok(answer)) => answer.map_err(|failure| failure.to_string()),
                    Ok(Err(_)) if self.board.borrow().state_of(rank) == RankState::Exited => Err("ended".into()),
                    Ok(Err(_)) => Err("no longer under gdb".into()),
                    Err(_) => Err(format!("gdb has not answered for {} s", ANSWER_TIME.as_secs())),
                };
                (rank, answer)
            }
        };
        let asked = Vec::from_iter(ranks.into_iter().map(ask));
        join_all(asked).await
    }

    async fn on_one<T: Send + 'static>(
        &self,
        rank: u32,
        work: impl for<'a> Fn(&'a mut Rank) -> BoxFuture<'a, Result<T, Failure>> + Clone + Send + 'static,
    ) -> Result<T> {
        let ranks = self.choose(Some(&Ranks::one(rank))).await?;
        let answer = self.on_each(ranks, work).await.pop().map_or(Err(String::new()), |(_, answer)| answer);
        answer.map_err(|why| failed(&Ranks::one(rank), &why))
    }

    /// Does `command`, unless it has been done under this name.
    async fn once<T: Clone + Send + Sync + 'static>(
        &self,
        name: Option<String>,
        command: BoxFuture<'_, Result<T>>,
    ) -> Result<T> {
        let Some(name) = name else { return command.await };
        let kept = {
            let mut answers = self.answers.lock();
            let known = answers.iter().find(|(known, _)| *known == name).map(|(_, answer)| answer.clone());
            known.unwrap_or_else(|| {
                let new = Arc::new(OnceCell::<Result<T>>::new());
                answers.truncate(KEPT_ANSWERS - 1);
                answers.push_front((name, new.clone()));
                new
            })
        };
        match kept.downcast::<OnceCell<Result<T>>>() {
            Ok(answer) => answer.get_or_init(|| command).await.clone(),
            Err(_) => Err(ErrorKind::KeyConflict.in_field("once", "it was used for another method")),
        }
    }
}

fn failed(ranks: &Ranks, why: &str) -> Error {
    ErrorKind::InvalidState.error(format!("{}: {why}", ranks.named()))
}

/// Refuses text that gdb would take for several commands, or that is too long.
fn check_line(field: &str, text: &str) -> Result<()> {
    const MOST_BYTES: usize = 8 << 10;
    let problem = match text {
        _ if text.trim().is_empty() => "it is empty".into(),
        _ if text.len() > MOST_BYTES => format!("it is longer than {MOST_BYTES} bytes"),
        _ if text.contains(['\n', '\r', '\0']) => "it must be one line".into(),
        _ => return Ok(()),
    };
    Err(ErrorKind::InvalidParams.in_field(field, problem))
}
