//! The agents of one job or of the login node, which all clients share.

use super::connection::{Agent, Connection};
use crate::{limits, sys::process::Invocation};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use rmproxy_adapters::scheduler::{Entry, WayIn};
use rmproxy_agent::messages::{Environment, Question};
use rmproxy_protocol::{ErrorKind, Result, reading::quoted};
use serde::de::DeserializeOwned;
use std::{collections::HashMap, sync::Arc};
use tokio::time::Instant;

/// So many nodes are named in a hint.
const NAMED_NODES: usize = 10;

/// A value that only one task makes at a time, and that may have to be made again.
type Slot<T> = Arc<tokio::sync::Mutex<Option<Arc<T>>>>;

/// The command for a node's agent, and what waits for the end of the job.
type Start = (Invocation, BoxFuture<'static, ()>);

pub(crate) struct Team {
    /// What messages call it, such as "job 4711".
    place: String,
    pub entry: Entry,
    prepare: Box<dyn Fn(&str) -> Start + Send + Sync>,
    /// By node. A step has one for all its nodes.
    connections: Mutex<HashMap<Option<String>, Slot<Connection>>>,
    environment: tokio::sync::Mutex<Option<(Instant, Option<Environment>)>>,
}

impl Team {
    pub(crate) fn new(place: String, entry: Entry, prepare: impl Fn(&str) -> Start + Send + Sync + 'static) -> Self {
        Self {
            place,
            entry,
            prepare: Box::new(prepare),
            connections: Mutex::default(),
            environment: Default::default(),
        }
    }

    /// Starts the step, without waiting for its agents.
    pub(crate) async fn started(self) -> Option<Self> {
        self.connection(self.entry.nodes.first()?).await.ok().map(|_| self)
    }

    pub(crate) fn with_agents_of(self, other: Option<Self>) -> Self {
        Self { connections: other.map(|other| other.connections).unwrap_or_default(), ..self }
    }

    /// Ends the agents now, and not when they have been idle.
    pub(crate) fn disband(self) {
        let slots = self.connections.into_inner().into_values();
        slots.filter_map(|slot| slot.try_lock().ok()?.take()).for_each(|connection| connection.end());
    }

    /// The agent on a node, by default the first. It is started if need be.
    pub(crate) async fn agent(&self, node: Option<&str>) -> Result<Agent> {
        let node = self.find_node(node)?;
        self.connection(node).await?.agent(node).await
    }

    /// Asks a node's agent, which is started if need be.
    pub(crate) async fn ask<T: DeserializeOwned>(&self, node: &str, question: Question) -> Result<T> {
        let node = self.find_node(Some(node))?;
        let connection = self.connection(node).await?;
        match self.entry.way {
            WayIn::Step(_) => connection.ask_early(node, question).await,
            // A shell's start-up files may read what is sent before the agent runs.
            _ => connection.agent(node).await?.ask(question).await,
        }
    }

    async fn connection(&self, node: &String) -> Result<Arc<Connection>> {
        let (key, nodes) = match self.entry.way {
            WayIn::Step(_) => (None, &self.entry.nodes[..]),
            _ => (Some(node.clone()), std::slice::from_ref(node)),
        };
        let slot = self.connections.lock().entry(key).or_default().clone();
        let mut slot = slot.lock().await;
        let connection = match slot.clone().filter(|connection| connection.keep_alive()) {
            Some(connection) => connection,
            None => {
                let (invocation, job_ended) = (self.prepare)(node);
                slot.insert(Connection::start(invocation, nodes.into(), self.place.clone(), job_ended).await?).clone()
            }
        };
        Ok(connection)
    }

    /// A node may be named with or without its domain.
    fn find_node(&self, wanted: Option<&str>) -> Result<&String> {
        let nodes = &self.entry.nodes;
        let is_short_for = |short: &str, long: &str| long.strip_prefix(short).is_some_and(|rest| rest.starts_with('.'));
        let is_wanted =
            |node: &&String| wanted.is_none_or(|it| it == *node || is_short_for(it, node) || is_short_for(node, it));
        nodes.iter().find(is_wanted).ok_or_else(|| {
            let more = if nodes.len() > NAMED_NODES { ", ..." } else { "" };
            ErrorKind::InvalidParams
                .error(format!("{} has no node {}", self.place, quoted(wanted.unwrap_or_default())))
                .hint(format!("it has {}{more}", nodes[..nodes.len().min(NAMED_NODES)].join(", ")))
        })
    }

    /// The variables of the job's script. `None` if it was not found on the first node.
    pub(crate) async fn environment(&self) -> Result<Option<Environment>> {
        let mut kept = self.environment.lock().await;
        if let Some((_, environment)) = kept.as_ref().filter(|(time, _)| time.elapsed() < limits::JOB_ENVIRONMENT_KEPT)
        {
            return Ok(environment.clone());
        }
        let environment = self.agent(None).await?.ask(Question::Environment(self.entry.marks.clone())).await?;
        Ok(kept.insert((Instant::now(), environment)).1.clone())
    }

    fn has_agents(&self) -> bool {
        self.connections.lock().values().any(|slot| is_in_use(slot, Connection::is_alive))
    }
}

fn is_in_use<T>(slot: &Slot<T>, is_alive: fn(&T) -> bool) -> bool {
    Arc::strong_count(slot) > 1 || slot.try_lock().is_ok_and(|value| value.as_deref().is_some_and(is_alive))
}

#[derive(Default)]
pub(crate) struct Teams(Mutex<HashMap<String, Slot<Team>>>);

impl Teams {
    /// The team of this name. One that has no agent left is formed anew, from the job and the profile as they now are.
    pub(crate) async fn get(&self, name: String, form: impl Future<Output = Result<Team>>) -> Result<Arc<Team>> {
        let slot = {
            let mut teams = self.0.lock();
            let is_held =
                |slot: &Slot<Team>| slot.try_lock().is_ok_and(|team| team.iter().any(|it| Arc::strong_count(it) > 1));
            teams.retain(|_, slot| is_held(slot) || is_in_use(slot, Team::has_agents));
            teams.entry(name).or_default().clone()
        };
        let mut slot = slot.lock().await;
        match &*slot {
            Some(team) => Ok(team.clone()),
            None => Ok(slot.insert(Arc::new(form.await?)).clone()),
        }
    }
}
