//! An open scheduler, and the one place where its commands run.

use super::{
    Surroundings,
    environment::{SiteEnvironment, user_name},
};
use crate::{
    limits, local,
    state::Installation,
    sys::{
        places::Places,
        process::{Caller, Invocation},
    },
};
use futures_util::future::BoxFuture;
use rmproxy_adapters::{
    Command, Ending, Output, Query,
    profile::Profile,
    scheduler::{self, Scheduler, Site},
};
use rmproxy_protocol::{Capabilities, Node, Queue, Result};
use std::{sync::Arc, time::Duration};
use tokio::{sync::Semaphore, time::Instant};

pub(crate) struct Backend {
    pub profile: Arc<Profile>,
    pub scheduler: Arc<dyn Scheduler>,
    pub capabilities: Capabilities,
    pub runner: Runner,
    /// `None` for a scheduler that has only one.
    pub installation: Option<Installation>,
    nodes: Shared<Vec<Node>>,
    queues: Shared<Vec<Queue>>,
    counted_queues: Shared<Vec<Queue>>,
}

/// An answer and its time. All who ask within `poll.nodes_interval` share it.
type Shared<T> = tokio::sync::Mutex<Option<(Instant, Result<T>)>>;

impl Backend {
    pub(super) async fn open(
        shared: &Surroundings,
        profile: Arc<Profile>,
        environment: SiteEnvironment,
        installation: Option<Installation>,
    ) -> Result<Self> {
        let user = user_name(&shared.places.home).await;
        let runner = Runner::new(&shared.places, environment, &profile);
        let scheduler = runner.answer(profile.scheduler.open(&Site { profile: &profile, user: &user })).await?;
        let capabilities = rmproxy_adapters::plan::capabilities(&profile, &*scheduler);
        Ok(Self {
            profile,
            scheduler,
            capabilities,
            runner,
            installation,
            nodes: Shared::default(),
            queues: Shared::default(),
            counted_queues: Shared::default(),
        })
    }

    /// The queue of an allocation that is a job of this scheduler. `send` takes a request there, and gives the reply.
    pub(crate) fn of_allocation(
        &self,
        scheduler: impl Scheduler + 'static,
        send: impl Fn(String) -> BoxFuture<'static, Result<String, Ending>> + Send + Sync + 'static,
    ) -> Self {
        let runner = Runner::new(&self.runner.places, self.runner.environment.clone(), &self.profile);
        Self {
            profile: self.profile.clone(),
            capabilities: rmproxy_adapters::plan::capabilities(&self.profile, &scheduler),
            scheduler: Arc::new(scheduler),
            installation: self.installation.clone(),
            runner: Runner { allocation: Some(Box::new(send)), ..runner },
            nodes: Shared::default(),
            queues: Shared::default(),
            counted_queues: Shared::default(),
        }
    }

    pub(crate) async fn ask<T>(&self, question: impl FnOnce(&dyn Scheduler) -> Query<T>) -> Result<T> {
        self.runner.answer(question(&*self.scheduler)).await
    }

    pub(crate) async fn nodes(&self) -> Result<Vec<Node>> {
        self.ask_once(&self.nodes, |scheduler| scheduler.nodes()).await
    }

    pub(crate) async fn queues(&self) -> Result<Vec<Queue>> {
        self.ask_once(&self.queues, |scheduler| scheduler.queues()).await
    }

    /// If the jobs cannot be counted, the queues are still worth knowing.
    pub(crate) async fn queues_with_waiting(&self) -> Result<Vec<Queue>> {
        let queues = self.queues().await?;
        let counted = self.ask_once(&self.counted_queues, |scheduler| scheduler.count_waiting(queues.clone())).await;
        Ok(counted.unwrap_or(queues))
    }

    async fn ask_once<T: Clone>(
        &self,
        shared: &Shared<T>,
        question: impl FnOnce(&dyn Scheduler) -> Query<T>,
    ) -> Result<T> {
        let mut shared = shared.lock().await;
        match &*shared {
            Some((time, answer)) if time.elapsed() < self.profile.poll.nodes_interval => answer.clone(),
            _ => {
                let answer = self.ask(question).await;
                shared.insert((Instant::now(), answer)).1.clone()
            }
        }
    }
}

pub(crate) struct Runner {
    places: Places,
    pub environment: SiteEnvironment,
    site_variables: Vec<String>,
    timeout: Duration,
    slots: Semaphore,
    /// If set, requests for a queue go there, and not to this machine's.
    allocation: Option<WayToQueue>,
}

type WayToQueue = Box<dyn Fn(String) -> BoxFuture<'static, Result<String, Ending>> + Send + Sync>;

impl Runner {
    pub(super) fn new(places: &Places, environment: SiteEnvironment, profile: &Profile) -> Self {
        Self {
            places: places.clone(),
            environment,
            site_variables: profile.site_variables(),
            timeout: profile.command_timeout,
            slots: Semaphore::new(limits::COMMANDS_AT_ONCE),
            allocation: None,
        }
    }

    pub(super) async fn answer<T>(&self, mut query: Query<T>) -> Result<T> {
        let _slot = self.slots.acquire().await;
        loop {
            match query {
                Query::Done(result) => return result,
                Query::Run(command, next) => query = next(self.run(command, None).await),
            }
        }
    }

    /// The command in the cluster's environment, or else in that of the client for whom it submits.
    pub(crate) fn invocation(&self, command: Command, caller: Option<&Caller>) -> Invocation {
        let site = self.environment.variables();
        let mut env = caller.map_or_else(|| site.clone(), |caller| self.environment.extend(&caller.env));
        env.retain(|name, _| !command.unsets(name) && !self.site_variables.contains(name));
        env.extend(self.site_variables.iter().filter_map(|name| Some((name.clone(), site.get(name)?.clone()))));
        // A job would inherit it from its submit command.
        env.extend(caller.is_none().then(|| ("LC_ALL".into(), "C".into())));
        let is_set = |name: &str| {
            command.env.iter().any(|(set, _)| set == name) || self.site_variables.iter().any(|it| it == name)
        };
        let inheritance = caller.map(|caller| caller.inheritance(|name| command.unsets(name) || is_set(name)));
        env.extend(command.env);
        // The user's own PATH may lead to the site's wrapper of the submit command.
        let shell = caller.and_then(|caller| caller.origin.env.as_deref());
        let path = shell.filter(|shell| self.environment.is_at_hand_for(shell)).unwrap_or(site).get("PATH").cloned();
        Invocation {
            program: command.program,
            path,
            args: command.args,
            stdin: command.stdin,
            env,
            cwd: caller.map_or("/", |caller| &caller.cwd).into(),
            umask: caller.map(|caller| caller.umask),
            inheritance: inheritance.unwrap_or_default(),
        }
    }

    pub(crate) async fn run(&self, command: Command, caller: Option<&Caller>) -> Output {
        if let Some(send) = self.allocation.as_ref().filter(|_| command.program == scheduler::local::QUEUE) {
            return local::ask_allocation(command, caller, send).await;
        }
        let (stop_at, invocation) = (command.stop_at, self.invocation(command, caller));
        let began = Instant::now();
        let output = if invocation.program == scheduler::local::QUEUE {
            local::ask_queue(&self.places, invocation, self.timeout).await
        } else if caller.is_some() {
            invocation.run_to_end(self.timeout, stop_at).await
        } else {
            invocation.run(self.timeout).await
        };
        let (program, ending, took) = (&output.program, &output.ending, began.elapsed());
        if output.succeeded() {
            tracing::debug!(program, ?took, "ran");
        } else {
            let said: String = output.stderr_text().chars().take(300).collect();
            tracing::warn!(program, ?ending, ?took, said, "failed");
        }
        output
    }
}
