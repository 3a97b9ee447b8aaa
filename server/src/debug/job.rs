//! The job of a debug session: waits for it to run, and finds its ranks on its nodes.

use super::process::RankProcess;
use crate::{
    agents::Agent,
    control::control,
    daemon::{Daemon, Entered, Found, enter},
    inside, limits,
    sys::{file_threads::blocking_on, process::Caller},
};
use futures_util::{StreamExt, TryStreamExt, future::BoxFuture, stream};
use rmproxy_adapters::profile::inside::Ability;
use rmproxy_agent::messages::{DebugQuestion, FoundRank, Launch, NodeRanks, Question};
use rmproxy_debugger::job::{Debuggee, Job};
use rmproxy_protocol::{
    Error, ErrorKind, Ranks, Result, State, Verb, channel::Program, debug::MOST_RANKS, messages::JobParams,
};
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use tokio::time::{Instant, sleep, timeout};

/// The least and the most between two searches for ranks that are starting.
const SEARCH_PAUSES: (Duration, Duration) = (Duration::from_millis(40), Duration::from_secs(1));
/// How long an attach waits for ranks that it does not find.
const RANKS_START: Duration = Duration::from_secs(10);
/// How long a job's end may follow that of its agents.
const END_NOTICE: Duration = Duration::from_secs(5);
/// Variables of the job that are meant for its program, and that would break gdb or its Python.
const NOT_FOR_GDB: [&str; 4] = ["PYTHONHOME", "PYTHONPATH", "LD_PRELOAD", "DEBUGINFOD_URLS"];

pub(super) struct DebuggedJob {
    pub daemon: Arc<Daemon>,
    pub found: Found,
    pub caller: Caller,
    pub launched: bool,
}

/// The ranks that have been found, and how many the job has by their word.
#[derive(Default)]
struct Search {
    ranks: BTreeMap<u32, (Agent, FoundRank)>,
    size: Option<u32>,
}

impl Job for DebuggedJob {
    fn ranks(&self, wanted: Option<Ranks>) -> BoxFuture<'_, Result<Vec<Debuggee>>> {
        Box::pin(async move {
            if self.launched {
                self.until(|state| state == State::Running || state.is_final()).await;
            }
            match self.debuggees(wanted).await {
                Err(error) if self.launched && error.kind == ErrorKind::InvalidState && self.has_ended().await => {
                    Err(self.ended_early())
                }
                result => result,
            }
        })
    }

    fn cancel(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async { control(&self.daemon, self.params(), Verb::Cancel, None).await.map(drop) })
    }

    fn has_ended(&self) -> BoxFuture<'_, bool> {
        Box::pin(async {
            let is_over = |state: State| !matches!(state, State::Running | State::Suspended);
            self.found.describe().cancel_requested || timeout(END_NOTICE, self.until(is_over)).await.is_ok()
        })
    }
}

impl DebuggedJob {
    fn params(&self) -> JobParams {
        let job = self.found.describe();
        JobParams { job: job.reference(), cluster: Some(job.cluster) }
    }

    async fn until(&self, holds: impl Fn(State) -> bool) {
        let mut changes = self.found.watch(&self.daemon).await;
        while !holds(self.found.describe().state) && changes.changed().await.is_ok() {}
    }

    fn ended_early(&self) -> Error {
        let name = self.found.name();
        let error = ErrorKind::InvalidState.error(format!("job {name} has ended before its ranks started"));
        error.hint(format!("`proxyctl explain {name}` says why"))
    }

    async fn debuggees(&self, wanted: Option<Ranks>) -> Result<Vec<Debuggee>> {
        let entered = enter(&self.daemon, &self.params(), &[Ability::Debugging]).await?;
        let mut ranks = self.wait_for_ranks(&entered).await?;
        if let Some(wanted) = wanted {
            let all = Ranks::from_iter(ranks.keys().copied());
            if wanted.is_empty() || wanted.iter().any(|rank| !all.contains(rank)) {
                return Err(ErrorKind::InvalidParams.in_field("ranks", format!("the job has {}", all.named())));
            } else if wanted != all && ranks.values().any(|(_, it)| it.is_held) {
                let problem = "each of this job's ranks waits for a debugger, so none can be left out";
                return Err(ErrorKind::InvalidParams.in_field("ranks", problem));
            }
            ranks.retain(|rank, _| wanted.contains(*rank));
        }
        if ranks.len() > MOST_RANKS {
            let message = format!("the job has {} ranks, and a session can have {MOST_RANKS}", ranks.len());
            let hint = "attach to some of its ranks, or use `proxyctl stacks`, which has no limit";
            return Err(ErrorKind::LimitExceeded.error(message).hint(hint));
        }
        if ranks.values().any(|(_, it)| it.is_held) {
            self.end_holding().await?;
        }
        let launch = Arc::new(self.gdb(&entered).await?);
        let debuggee = |(agent, FoundRank { rank, pid, is_held })| Debuggee {
            rank,
            pid,
            is_held,
            process: Box::new(RankProcess { agent, pid, gdb: launch.clone() }),
        };
        Ok(ranks.into_values().map(debuggee).collect())
    }

    /// The session is for the ranks that are held now, and a script may launch more.
    async fn end_holding(&self) -> Result<()> {
        let Some(token) = self.found.job.tracked().intent.token.clone() else { return Ok(()) };
        let daemon = self.daemon.clone();
        blocking_on(daemon.store.backtrace_folder(&token), move || daemon.store.end_holding(&token)).await
    }

    /// The gdb on the job's PATH, so that the job's modules can bring one.
    async fn gdb(&self, entered: &Entered) -> Result<Launch> {
        let program = Program { command: vec!["gdb".into()], ..Program::default() };
        let mut launch = inside::program_in_job(&self.daemon, entered, &self.caller, program).await?;
        launch.env.retain(|name, _| !NOT_FOR_GDB.contains(&name.as_str()));
        // Its messages are read, and so must not be translated.
        launch.env.insert("LANGUAGE".into(), "C".into());
        Ok(launch)
    }

    async fn wait_for_ranks(&self, entered: &Entered) -> Result<BTreeMap<u32, (Agent, FoundRank)>> {
        let began = Instant::now();
        loop {
            let Search { ranks, size } = self.search(entered).await?;
            let is_late = !self.launched && began.elapsed() > RANKS_START;
            if !ranks.is_empty() && (is_late || size.is_none_or(|size| ranks.len() >= size as usize)) {
                return Ok(ranks);
            } else if self.found.describe().is_final {
                return Err(self.ended_early());
            } else if is_late {
                let error = ErrorKind::NotFound.error(format!("no rank of job {} runs", self.found.name()));
                return Err(error.hint("its script may not have started them yet; `proxyctl top` shows what runs"));
            }
            sleep((began.elapsed() / 10).clamp(SEARCH_PAUSES.0, SEARCH_PAUSES.1)).await;
        }
    }

    async fn search(&self, Entered { team, nodes, marks, .. }: &Entered) -> Result<Search> {
        let ask = |node: String| async move {
            let agent = team.agent(Some(&node)).await?;
            let answer: NodeRanks = agent.ask(Question::Debug(DebugQuestion::Ranks(marks.clone()))).await?;
            Ok::<_, Error>((agent, answer))
        };
        let answers: Vec<_> =
            stream::iter(nodes.clone()).map(ask).buffered(limits::NODES_AT_ONCE).try_collect().await?;
        // While some ranks are held, a process of another is only on its way to that.
        let needs_held = self.launched || answers.iter().flat_map(|(_, it)| &it.ranks).any(|it| it.is_held);
        let mut search = Search::default();
        for (agent, answer) in &answers {
            for found in answer.ranks.iter().filter(|it| it.is_held || !needs_held) {
                search.ranks.entry(found.rank).or_insert((agent.clone(), *found));
                search.size = search.size.max(answer.size);
            }
        }
        let only = answers.into_iter().find_map(|(agent, answer)| Some((agent, answer.only?)));
        if let Some((agent, pid)) = only.filter(|_| search.ranks.is_empty() && !needs_held) {
            search.ranks.insert(0, (agent, FoundRank { rank: 0, pid, is_held: false }));
        }
        Ok(search)
    }
}
