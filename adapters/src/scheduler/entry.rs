//! The way into a running job: its nodes, how to start a program on them, and how to know its processes.

use crate::{node_list, query::Command, shell::quote_all};
use rmproxy_protocol::{ErrorKind, Job, Result};
use std::collections::HashSet;

#[derive(Clone, Debug)]
pub struct Entry {
    /// The first runs the job's script.
    pub nodes: Vec<String>,
    pub way: WayIn,
    /// Variables, with their values, that every process of the job has.
    pub marks: Vec<(String, String)>,
    /// The variable from which a step's task learns its node's name.
    pub node_variable: Option<String>,
}

#[derive(Clone, Debug)]
pub enum WayIn {
    /// The job runs on this machine.
    Direct,
    /// A command that runs the words after it on every node, gives them all its input, and merges their output by lines.
    /// It ends with the job.
    Step(Command),
    /// A command that has a shell on `{host}` run `{line}`.
    Login(Vec<String>),
}

impl WayIn {
    /// It never prompts, and neither uses nor makes a shared connection, which could belong to another job.
    pub(crate) fn ssh() -> Self {
        let options = [
            "BatchMode=yes",
            "ConnectTimeout=20",
            "ServerAliveInterval=30",
            "StrictHostKeyChecking=accept-new",
            "ControlPath=none",
            "ClearAllForwardings=yes",
            "RemoteCommand=none",
        ];
        let options = options.map(|option| format!("-o{option}"));
        let words = ["ssh", "-axT"].into_iter().chain(options.iter().map(String::as_str)).chain(["{host}", "{line}"]);
        Self::Login(words.map(String::from).collect())
    }

    /// The command that runs `words` on `node` of the job `id`, or for a step on all its nodes.
    pub fn command(&self, id: &str, node: &str, words: &[String]) -> Command {
        let argv = match self {
            Self::Direct => words.to_vec(),
            Self::Step(command) => return Command { args: [&command.args, words].concat(), ..command.clone() },
            Self::Login(template) => {
                let line = format!("exec {}", quote_all(words));
                let fill = |word: &String| word.replace("{host}", node).replace("{id}", id).replace("{line}", &line);
                template.iter().map(fill).collect()
            }
        };
        Command::new(argv.first().cloned().unwrap_or_default(), argv.iter().skip(1))
    }
}

impl Entry {
    /// Through ssh, to the nodes that a poll has listed. `variables` are those in which the scheduler gives a job its id
    /// and an element its index.
    pub(super) fn through_ssh(job: &Job, variables: Option<(&str, &str)>) -> Result<Self> {
        let nodes = nodes_of(job, job.node_list.as_deref().unwrap_or_default())?;
        let marks = variables.map(|(id, index)| {
            let index = job.index.map(|value| (index.into(), value.to_string()));
            [(id.into(), array_id(job).into())].into_iter().chain(index).collect()
        });
        Ok(Self { nodes, way: WayIn::ssh(), marks: marks.unwrap_or_default(), node_variable: None })
    }

    /// Whether it leads into the same job on the same nodes, in whatever order.
    pub fn is_same_step(&self, other: &Self) -> bool {
        self.marks == other.marks && HashSet::<&String>::from_iter(&self.nodes) == HashSet::from_iter(&other.nodes)
    }

    /// The ranks of a command job may be kept from the scheduler's variables, but they all have ours.
    pub fn mark_as_command_job(&mut self, job: &Job) {
        // The runs of an allocation have keys of their own.
        if job.holds.is_some() && !self.marks.is_empty() {
            return;
        }
        let (Some(key), WayIn::Login(_)) = (&job.key, &self.way) else { return };
        let index = job.index.map(|index| ("RMPROXY_ARRAY_INDEX".into(), index.to_string()));
        self.marks = [("RMPROXY_KEY".into(), key.to_string())].into_iter().chain(index).collect();
    }
}

/// The job's id, without an element's index.
pub(super) fn array_id(job: &Job) -> &str {
    job.id.as_deref().and_then(|id| id.split('[').next()).unwrap_or_default()
}

/// The names go on command lines, where they must not pass for options.
pub(super) fn nodes_of(job: &Job, list: &str) -> Result<Vec<String>> {
    let is_name = |name: &String| {
        name.len() <= 253
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let mut seen = HashSet::new();
    let mut nodes = node_list::names(list).unwrap_or_default();
    nodes.retain(|name| seen.insert(name.clone()));
    Some(nodes).filter(|nodes| !nodes.is_empty() && nodes.iter().all(is_name)).ok_or_else(|| {
        let message = format!("the scheduler does not say on which nodes job {} runs", array_id(job));
        ErrorKind::Unsupported.error(message).hint("try again in a moment; a custom profile must read `node_list`")
    })
}
