//! Reads commands and does them, one after the other, until the session ends.

use super::{
    input::Input,
    language::{self, Command, HELP, refusal},
    output::Output,
    session::{Known, Session, all_ranks, once},
    view::{View, show},
};
use crate::{
    commands::interruptible,
    exit::{self, Exit, Outcome},
    terminal::{self, editor::Typed, spinner, wording},
};
use rmproxy_client::project::Sources;
use rmproxy_protocol::{
    ErrorKind, Job, Ranks, Result, State, debug::*, debug_text, messages::StatusParams, methods::*,
};
use std::{io::IsTerminal, time::Duration};
use tokio::sync::Mutex;

/// Ranks that stop within this time are reported together.
const GATHERING: Duration = Duration::from_millis(200);
const QUEUE_LOOKS: Duration = Duration::from_millis(500);
/// What a shell reports for SIGHUP.
const HUNG_UP: u8 = 129;

pub(super) enum Ending {
    /// The launched job has run to its end, or was ended from elsewhere.
    JobIsEnding,
    Left,
}

pub(super) struct Conversation<'a> {
    pub session: &'a Session,
    input: &'a Mutex<Input>,
    pub output: &'a Output,
    pub view: View<'a>,
    job: Job,
    /// The commands come from a pipe or a file.
    pub is_script: bool,
    has_failed: bool,
}

impl<'a> Conversation<'a> {
    pub(super) fn new(
        session: &'a Session,
        input: &'a Mutex<Input>,
        output: &'a Output,
        sources: Sources,
        job: Job,
    ) -> Self {
        let (view, is_script) = (View::new(session, sources), !std::io::stdin().is_terminal());
        Self { session, input, output, view, job, is_script, has_failed: false }
    }

    /// It fails for a script with a command that failed, or with a breakpoint that no rank ever found.
    pub(super) fn verdict(&mut self) -> Outcome {
        if !self.is_script {
            return Ok(());
        }
        let misses = self.view.missed_breakpoints();
        misses.iter().for_each(|error| terminal::report(error, false));
        if self.has_failed || !misses.is_empty() { Err(Exit::Code(exit::CHECK_FAILED)) } else { Ok(()) }
    }

    pub(super) async fn hold(&mut self) -> Outcome<Ending> {
        let session = self.session;
        // No command can name the session before that.
        interruptible(async {
            session.until(|known| known.state.is_some() || known.end.is_some()).await;
            Ok(())
        })
        .await?;
        if session.is_rejoined_launch() {
            terminal::note(
                "this is the session that launched the job: `quit` ends the job, and `detach` lets it run on",
            );
        } else if session.is_joined() {
            terminal::note("the job has a session already: `quit` ends that for all who share it");
        }
        if unless_interrupted(self.wait_for_ranks()).await.transpose()?.is_none() {
            spinner::hide();
            if !session.is_joined() {
                interruptible(self.quit(false)).await?;
            }
            return Err(Exit::Code(exit::INTERRUPTED));
        }
        let (mut next, mut repeated) = (None, None);
        while session.end().is_none() {
            let command = match next.take() {
                Some(command) => Ok(command),
                None => match self.read().await? {
                    None => break,
                    // A terminal that has hung up is a dropped link, and no `quit`.
                    Some(Typed::End) if !self.is_script && !std::io::stdin().is_terminal() => {
                        return Err(Exit::Code(HUNG_UP));
                    }
                    Some(Typed::End) => Ok(Command::Quit { detach: false }),
                    Some(Typed::Interrupt) => {
                        next = self.interrupt();
                        continue;
                    }
                    Some(Typed::Text(line)) if line.trim().is_empty() || line.trim().starts_with('#') => {
                        next = repeated.clone().filter(|_| !self.is_script && line.trim().is_empty());
                        continue;
                    }
                    Some(Typed::Text(line)) => language::parse(&line),
                },
            };
            repeated = command.as_ref().ok().and_then(Command::repeated);
            if let Ok(Command::Quit { detach }) = command {
                return interruptible(self.quit(detach)).await;
            }
            match unless_interrupted(async { self.obey(command?).await }).await {
                None => next = self.interrupt(),
                Some(Err(Exit::Failed(error))) => self.fail(error).await,
                Some(outcome) => outcome?,
            }
        }
        self.conclude().await
    }

    /// A command that comes as the last rank ends is no mistake of the user's.
    async fn fail(&mut self, error: rmproxy_protocol::Error) {
        spinner::hide();
        if self.session.state().is_some_and(|state| is_over(&state)) {
            return self.session.until(|known| known.end.is_some()).await;
        }
        self.has_failed = true;
        terminal::report(&error, false);
    }

    /// What a Ctrl-C does once there are ranks. It never ends the session.
    fn interrupt(&self) -> Option<Command> {
        let state = self.session.state()?;
        let runs = state.groups.iter().any(|it| matches!(it.status.state, RankState::Running | RankState::Blocked));
        if !runs {
            terminal::note(if state.launched {
                "`quit` ends the session and the job"
            } else {
                "`quit` ends the session"
            });
        }
        runs.then_some(Command::PauseAll)
    }

    /// `None` if the session ends meanwhile. Ranks that stop meanwhile are reported above the prompt.
    async fn read(&mut self) -> Outcome<Option<Typed>> {
        let (session, prompt) = (self.session, self.view.prompt());
        self.view.report_news().await?;
        self.input.lock().await.invite(&prompt);
        loop {
            let client = session.link.client().await;
            let mut input = self.input.lock().await;
            let news = async {
                session.until(|known| known.state.as_ref().is_some_and(|state| self.view.has_news(state))).await;
                tokio::time::sleep(GATHERING).await;
            };
            tokio::select! {
                biased;
                () = session.until(|known| known.end.is_some()) => {
                    input.withdraw().await;
                    return Ok(None);
                }
                _ = client.broken() => input.withdraw().await,
                typed = unless_interrupted(input.read(&prompt)) => {
                    return Ok(Some(typed.unwrap_or(Ok(Typed::Interrupt)).unwrap_or_else(|error| {
                        self.has_failed = true;
                        terminal::report(&error, false);
                        Typed::End
                    })));
                }
                () = news => self.view.report_news().await?,
            }
        }
    }

    async fn wait_for_ranks(&mut self) -> Outcome {
        let is_awaited = |state: &DebugState| matches!(state.phase, DebugPhase::Waiting | DebugPhase::Attaching);
        let is_ready = |known: &Known| known.end.is_some() || !known.state.as_ref().is_some_and(is_awaited);
        let params = StatusParams {
            cluster: Some(self.job.cluster.clone()),
            job: self.job.reference(),
            refresh: false,
            expand: false,
        };
        while tokio::time::timeout(QUEUE_LOOKS, self.session.until(is_ready)).await.is_err() {
            self.job = self.session.link.insist::<JobStatus>(&params).await.unwrap_or_else(|_| self.job.clone());
            match self.job.state {
                State::Running => spinner::show("waiting for the ranks, and starting their gdbs"),
                _ => spinner::show_or_mention(&wording::summary(&self.job)),
            }
        }
        spinner::hide();
        self.view.report_news().await
    }

    async fn obey(&mut self, command: Command) -> Outcome {
        if !matches!(command, Command::Break { .. } | Command::Delete(_) | Command::Breakpoints | Command::Help) {
            self.view.report_news().await?;
        }
        let (link, session, ranks, frame) =
            (&self.session.link, self.session.key(), self.view.focus.clone(), self.view.frame);
        match command {
            Command::Break { location, condition } => self.view.set_breakpoint(location, condition).await,
            Command::Delete(ids) => self.view.delete_breakpoints(ids).await,
            Command::Breakpoints => self.view.list_breakpoints().await,
            Command::Move(motion, count) => self.advance(motion, count).await,
            Command::Pause => self.pause(ranks).await,
            Command::PauseAll => self.pause(None).await,
            Command::Where => self.view.show_stacks().await,
            Command::Ranks => self.view.report(None).await,
            Command::Print(expression) => {
                let params = DebugEvaluateParams {
                    session,
                    once: once(),
                    ranks,
                    thread: None,
                    frame,
                    expression,
                    path: Vec::new(),
                };
                let values = link.insist::<DebugEvaluate>(&params).await?;
                self.has_failed |= values.groups.is_empty();
                show(&debug_text::evaluation(&values))
            }
            Command::Climb(steps) => self.view.choose_frame(None, steps).await,
            Command::Frame(level) => self.view.choose_frame(level, 0).await,
            Command::List(location) => self.view.list(location).await,
            Command::Focus(wanted) => {
                wanted.map(|wanted| self.focus(wanted)).transpose()?;
                self.view.report(self.view.focus.as_ref().cloned()).await
            }
            Command::Help => show(HELP),
            Command::Gdb(command) => {
                let stopped = self.view.ranks_that(|status| status.state == RankState::Stopped);
                let params = DebugGdbParams { session, once: once(), ranks, thread: None, frame, command };
                let outputs = link.insist::<DebugGdb>(&params).await?;
                self.has_failed |= outputs.groups.is_empty() && !outputs.unread.is_empty();
                show(&self.view.sources.in_text(&debug_text::gdb(&outputs)))?;
                // It may have let them run, as `until` does.
                if stopped.is_empty() { Ok(()) } else { Ok(self.settle(Some(stopped)).await?) }
            }
            Command::Quit { .. } => Ok(()),
        }
    }

    fn focus(&mut self, wanted: Option<Ranks>) -> Result<()> {
        let all = self.session.state().as_ref().map(all_ranks).unwrap_or_default();
        if let Some(rank) = wanted.iter().flat_map(Ranks::iter).find(|rank| !all.contains(*rank)) {
            return Err(refusal(format!("there is no rank {rank}")).hint(format!("the session has {}", all.named())));
        }
        self.view.focus = wanted.filter(|wanted| *wanted != all);
        self.view.forget_frame();
        Ok(())
    }

    async fn quit(&mut self, detach: bool) -> Outcome<Ending> {
        self.output.catch_up().await?;
        self.output.mute();
        let params = DebugQuitParams { session: self.session.key(), cancel: detach.then_some(false) };
        let quit = self.session.link.insist::<DebugQuit>(&params).await;
        if let Some(error) = quit.err().filter(|error| error.kind != ErrorKind::NotFound && self.session.is_open()) {
            return Err(error.into());
        }
        self.session.until(|known| known.end.is_some()).await;
        self.say_end().map(|()| Ending::Left)
    }

    /// After the session has ended by itself.
    async fn conclude(&mut self) -> Outcome<Ending> {
        self.view.report_news().await?;
        let state = self.session.state();
        let has_run_out = state.as_ref().is_some_and(|state| state.launched && has_exited(state));
        let is_lost = self.session.end().is_some_and(|end| end.error.is_some());
        if has_run_out && !is_lost {
            interruptible(async {
                self.output.ended().await;
                Ok(())
            })
            .await?;
            return Ok(Ending::JobIsEnding);
        }
        self.output.catch_up().await?;
        self.say_end().map(|()| Ending::Left)
    }

    fn say_end(&self) -> Outcome {
        match self.session.end() {
            Some(DebugEnd { error: Some(error), .. }) => Err(error.into()),
            Some(DebugEnd { message, .. }) => {
                terminal::note(&message.replacen("the job", &format!("job {}", self.job.label()), 1));
                Ok(())
            }
            None => Ok(()),
        }
    }
}

fn has_exited(state: &DebugState) -> bool {
    let is_gone = |group: &RankGroup| matches!(group.status.state, RankState::Exited | RankState::Lost);
    !state.groups.is_empty() && state.groups.iter().all(is_gone)
}

pub(super) fn is_over(state: &DebugState) -> bool {
    state.phase == DebugPhase::Ended || has_exited(state)
}

/// `None` after a Ctrl-C.
async fn unless_interrupted<T>(work: impl Future<Output = T>) -> Option<T> {
    interruptible(async { Ok(work.await) }).await.ok()
}
