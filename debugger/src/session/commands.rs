//! The methods that move ranks, read them, and end the session.

use super::{Answers, Session, check_line, failed};
use crate::{board::Board, values};
use rmproxy_protocol::{
    ErrorKind, Ranks, Result,
    debug::*,
    stacks::{self, Stacks, Unread},
};
use std::time::Duration;
use tokio::time::{sleep, timeout};

const USUAL_CHILDREN: u32 = 100;
/// After a crash, ranks that neither stop nor block are waited for so long.
const CRASH_WAIT: Duration = Duration::from_secs(10);

/// Commands of gdb that would put another process in a rank's place.
const STARTING: [&str; 9] = ["r", "ru", "run", "start", "starti", "attach", "target", "core", "core-file"];
/// Commands that read more lines, always or unless they have an argument.
const BLOCKS: [&str; 8] = ["define", "document", "commands", "comm", "if", "while", "actions", "while-stepping"];
const INTERPRETERS: [&str; 11] =
    ["python", "py", "python-interactive", "pi", "guile", "gu", "guile-repl", "gr", "compile", "shell", "!"];

impl Session {
    pub async fn resume(&self, DebugResumeParams { once, ranks, motion, .. }: DebugResumeParams) -> Result<DebugState> {
        let resuming = async {
            let mut ranks = self.choose(ranks.as_ref()).await?;
            // One that is blocked now may stop as the others move, and is not to move twice.
            let state = |rank: u32| self.board.borrow().state_of(rank);
            let stopped = Ranks::from_iter(ranks.iter().copied().filter(|rank| state(*rank) == RankState::Stopped));
            let runs = |rank| matches!(state(rank), RankState::Running | RankState::Blocked);
            ranks.retain(|rank| stopped.contains(*rank) || (motion == Motion::Continue && runs(*rank)));
            let answers = self.on_each(ranks, move |rank| Box::pin(rank.resume(motion, stopped.contains(rank.number))));
            self.report_failures(answers.await)
        };
        self.once(once, Box::pin(resuming)).await
    }

    pub async fn pause(&self, DebugRanksParams { ranks, .. }: DebugRanksParams) -> Result<DebugState> {
        let mut ranks = self.choose(ranks.as_ref()).await?;
        ranks.retain(|rank| matches!(self.board.borrow().state_of(*rank), RankState::Running | RankState::Blocked));
        self.report_failures(self.on_each(ranks, |rank| Box::pin(rank.pause())).await)
    }

    /// It is an error if all ranks have failed, and a message if some have.
    fn report_failures(&self, mut answers: Answers<()>) -> Result<DebugState> {
        answers.retain(|(rank, _)| self.board.borrow().state_of(*rank) != RankState::Exited);
        let (done, unread) = sort_out(answers);
        if let (true, Some(first)) = (done.is_empty(), unread.first()) {
            return Err(failed(&first.ranks, &first.reason));
        }
        unread.into_iter().for_each(|it| self.board.send_modify(|board| board.say(it.ranks, it.reason, None)));
        Ok(self.state())
    }

    pub async fn wait(&self, DebugWaitParams { ranks, timeout_seconds, .. }: DebugWaitParams) -> Result<DebugState> {
        self.check_ranks(ranks.as_ref())?;
        let ranks = ranks.as_ref();
        let has_crashed = |board: &Board| board.statuses(ranks).any(|(_, it)| it.reason == Some(StopReason::Signal));
        let settling = async {
            tokio::select! {
                () = self.until(|board| board.end.is_some() || (board.has_begun() && board.has_settled(ranks))) => {}
                () = async { self.until(has_crashed).await; sleep(CRASH_WAIT).await } => {}
            }
        };
        _ = timeout(Duration::from_secs(timeout_seconds.unwrap_or(u32::MAX).into()), settling).await;
        Ok(self.state())
    }

    pub async fn stacks(&self, DebugRanksParams { ranks, .. }: DebugRanksParams) -> Result<Stacks> {
        let ranks = self.choose(ranks.as_ref()).await?;
        let (groups, unread) = sort_out(self.on_each(ranks, |rank| Box::pin(rank.group())).await);
        Ok(Stacks { groups: stacks::merge(groups.into_iter().map(|(_, group)| group)), unread, ..Stacks::default() })
    }

    pub async fn frames(&self, DebugFrameParams { rank, thread, .. }: DebugFrameParams) -> Result<RankFrames> {
        self.on_one(rank, move |rank| Box::pin(rank.frames(thread))).await
    }

    pub async fn variables(&self, DebugFrameParams { rank, thread, frame, .. }: DebugFrameParams) -> Result<Variables> {
        self.on_one(rank, move |rank| Box::pin(rank.variables((thread, frame)))).await
    }

    pub async fn children(&self, params: DebugChildrenParams) -> Result<Variables> {
        let DebugChildrenParams { rank, thread, frame, reference, start, count, .. } = params;
        check_line("expression", &reference.expression)?;
        let count = count.unwrap_or(USUAL_CHILDREN).min(MOST_CHILDREN);
        self.on_one(rank, move |rank| Box::pin(rank.children((thread, frame), reference.clone(), start, count))).await
    }

    pub async fn evaluate(&self, params: DebugEvaluateParams) -> Result<Evaluation> {
        let DebugEvaluateParams { once, ranks, thread, frame, expression, path, .. } = params;
        check_line("expression", &expression)?;
        let evaluating = async {
            let (ranks, what) = (self.choose(ranks.as_ref()).await?, ValueReference { expression, path });
            Ok(values::merge(
                self.on_each(ranks, move |rank| Box::pin(rank.evaluate((thread, frame), what.clone()))).await,
            ))
        };
        self.once(once, Box::pin(evaluating)).await
    }

    pub async fn gdb(
        &self,
        DebugGdbParams { once, ranks, thread, frame, command, .. }: DebugGdbParams,
    ) -> Result<GdbOutputs> {
        check_command(&command)?;
        let running = async {
            let ranks = self.choose(ranks.as_ref()).await?;
            let answers =
                self.on_each(ranks, move |rank| Box::pin(rank.command((thread, frame), command.clone()))).await;
            let (texts, unread) = sort_out(answers);
            let groups =
                stacks::merge_answers(texts).into_iter().map(|(ranks, text)| GdbOutput { ranks, text }).collect();
            Ok(GdbOutputs { groups, unread })
        };
        self.once(once, Box::pin(running)).await
    }

    pub async fn quit(&self, DebugQuitParams { cancel, .. }: DebugQuitParams) -> Result<DebugEnd> {
        let cancel = cancel.unwrap_or(self.board.borrow().launched);
        self.quit.send_modify(|asked| _ = asked.get_or_insert(cancel));
        self.until(|board| board.end.is_some()).await;
        self.board.borrow().end.clone().ok_or_else(|| ErrorKind::Internal.error("the session has no end"))
    }
}

/// The ranks' answers, and the ranks without one by reason.
fn sort_out<T>(answers: Answers<T>) -> (Vec<(u32, T)>, Vec<Unread>) {
    let (mut read, mut unread) = (Vec::new(), Vec::new());
    for (rank, answer) in answers {
        match answer {
            Ok(answer) => read.push((rank, answer)),
            Err(reason) => unread.push(Unread { ranks: Ranks::one(rank), reason, ..Unread::default() }),
        }
    }
    (read, stacks::merge_unread(unread))
}

/// Refuses the commands after which a gdb would no longer answer for its rank.
fn check_command(command: &str) -> Result<()> {
    check_line("command", command)?;
    let word = command.split_whitespace().next().unwrap_or_default();
    let (problem, hint) = if STARTING.contains(&word) {
        ("would replace the rank's process", "quit, and debug the job again")
    } else if BLOCKS.contains(&word) || INTERPRETERS.contains(&command.trim()) {
        ("reads more lines, and only one can be sent", "put the lines in a file on the cluster, and `source` that")
    } else {
        return Ok(());
    };
    Err(ErrorKind::InvalidParams.error(format!("gdb's `{word}` {problem}")).hint(hint))
}
