//! The `local` scheduler's side of the dialogue. Its queue is a process of the server's own, which
//! takes one `QueueRequest` as JSON and answers with one `QueueReply`.

use super::{registry::Registration, *};
use crate::{job::Attributes, report::Token};
use rmproxy_protocol::{Diagnostic, ErrorKind, Indices, NodeState, State};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

pub(super) const REGISTRATION: Registration = Registration {
    name: "local",
    programs: &[],
    recognise: || Query::ready(false),
    site_variables: &[],
    dialect: None,
    open: |site| {
        Query::ready(Arc::new(Local {
            cores: site.profile.local.cores.map(|cores| cores.get()),
            caps: site.profile.local.caps,
        }))
    },
};

/// The `program` of the commands that go to the local queue.
pub const QUEUE: &str = "local-queue";

/// It tells a job's processes from all others on the machine.
pub const TOKEN_VARIABLE: &str = "RMPROXY_TOKEN";

const UNSUPPORTED: [&str; 10] = [
    "gpus_per_node",
    "gpus_per_task",
    "gpu_type",
    "account",
    "qos",
    "reservation",
    "constraint",
    "interconnect",
    "bluegene",
    "scheduler_args",
];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueRequest {
    Submit(Box<LocalJob>),
    List,
    Control(Control),
    Update(Update),
    Load {
        cores: Option<u32>,
    },
    /// For an allocation: it is in use, though it may have no run.
    KeepBusy,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueReply {
    Accepted(String),
    Jobs(Vec<ListedJob>),
    Done,
    Load(Load),
    Refused(String),
}

#[derive(Serialize, Deserialize)]
pub struct Load {
    pub host: String,
    pub cores: u32,
    pub busy: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LocalJob {
    pub token: Token,
    pub name: String,
    pub script: String,
    pub args: Vec<String>,
    pub cwd: String,
    pub stdin: Option<String>,
    /// Set for a script job; a command job redirects by itself.
    pub output: Option<OutputFiles>,
    pub cores: u32,
    /// The cores that the queue may use; by default, all.
    pub core_limit: Option<u32>,
    pub time_limit_seconds: Option<u64>,
    pub hold: bool,
    pub indices: Option<Indices>,
    pub throttle: Option<u32>,
    pub after: Vec<Parent>,
    /// Set for a run in an allocation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shape: Option<Shape>,
    /// What stands before the job's number in its id. The queue sets it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id_prefix: String,
}

impl LocalJob {
    pub fn id(&self, number: u64) -> String {
        format!("{}{number}", self.id_prefix)
    }
}

/// What a run needs of an allocation's nodes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Shape {
    pub nodes: Option<u32>,
    pub ranks: u32,
    pub ranks_per_node: Option<u32>,
    pub cpus_per_rank: u32,
    /// The job gives `cpus_per_task`.
    pub names_threads: bool,
    pub gpus_per_node: u32,
    pub gpus_per_rank: u32,
    pub memory: Option<rmproxy_protocol::Memory>,
    pub memory_per_cpu: Option<rmproxy_protocol::Memory>,
    /// It shares none of its nodes.
    pub is_exclusive: bool,
    /// It gets the whole allocation, as the scheduler has given it.
    pub takes_all: bool,
    pub is_on_first_node: bool,
}

impl Shape {
    pub(crate) fn has_gpus(&self) -> bool {
        self.gpus_per_node.max(self.gpus_per_rank) > 0
    }
}

#[derive(Default)]
pub(crate) struct Local {
    cores: Option<u32>,
    caps: crate::profile::LocalCaps,
}

fn command(request: &QueueRequest) -> Command {
    Command { program: QUEUE.into(), stdin: serde_json::to_vec(request).ok(), ..Command::default() }
}

/// Changes the job in a submit command.
pub(crate) fn change_job(submit: Command, change: impl FnOnce(&mut LocalJob)) -> Command {
    match serde_json::from_slice(submit.stdin.as_deref().unwrap_or_default()) {
        Ok(QueueRequest::Submit(mut job)) => {
            change(&mut job);
            Command { stdin: command(&QueueRequest::Submit(job)).stdin, ..submit }
        }
        _ => submit,
    }
}

/// The variables that all processes of one of this queue's jobs have.
pub fn marks(token: Option<&Token>, index: Option<u32>) -> Vec<(String, String)> {
    let index = index.map(|index| ("RMPROXY_ARRAY_INDEX".into(), index.to_string()));
    token.map(|token| (TOKEN_VARIABLE.into(), token.to_string())).into_iter().chain(index).collect()
}

pub(crate) fn keep_busy() -> Query<()> {
    ask(&QueueRequest::KeepBusy, |reply| matches!(reply, QueueReply::Done).then_some(()))
}

fn reply(output: &Output) -> Result<QueueReply> {
    match serde_json::from_slice(&output.stdout) {
        Ok(QueueReply::Refused(why)) => Err(ErrorKind::SchedulerRefused.error(why)),
        Ok(reply) => Ok(reply),
        Err(_) => Err(output.failure(ErrorKind::SchedulerUnavailable)),
    }
}

fn ask<T: 'static>(request: &QueueRequest, pick: fn(QueueReply) -> Option<T>) -> Query<T> {
    Query::read(command(request), move |output| {
        pick(reply(&output)?).ok_or_else(|| output.failure(ErrorKind::SchedulerUnavailable))
    })
}

fn cores_needed(attributes: &Attributes) -> u32 {
    if attributes.exclusive == Some(true) {
        return u32::MAX;
    }
    let count = |value: Option<std::num::NonZeroU32>| value.map_or(1, |value| value.get());
    let ranks = attributes
        .tasks
        .map_or(count(attributes.nodes).saturating_mul(count(attributes.tasks_per_node)), |tasks| tasks.get());
    ranks.saturating_mul(count(attributes.cpus_per_task))
}

fn check_queue(queue: &str) -> Result<()> {
    if queue == "local" {
        return Ok(());
    }
    let problem = format!("`local` has no queue {}", rmproxy_protocol::reading::quoted(queue));
    Err(ErrorKind::InvalidSpec.in_field("queue", problem).hint("leave `queue` out, or choose a cluster"))
}

fn notes(attributes: &Attributes) -> Vec<Diagnostic> {
    let mut notes = Vec::new();
    if let Some(nodes) = attributes.nodes.filter(|nodes| nodes.get() > 1) {
        notes.push(Diagnostic::note(
            "one_node",
            format!("`local` is one machine: the ranks of all {nodes} nodes run here"),
        ));
    }
    if attributes.memory.or(attributes.memory_per_cpu).is_some() {
        notes.push(Diagnostic::note("memory_not_enforced", "`local` neither reserves nor limits memory"));
    }
    notes
}

impl Local {
    fn load(&self) -> Query<Load> {
        ask(&QueueRequest::Load { cores: self.cores }, |reply| {
            if let QueueReply::Load(load) = reply { Some(load) } else { None }
        })
    }
}

impl Scheduler for Local {
    fn version(&self) -> Option<String> {
        Some(rmproxy_protocol::VERSION.into())
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            verbs: Verb::ALL.into(),
            unsupported_fields: UNSUPPORTED.map(String::from).into(),
            // The queue reports every end to the inbox, where it waits for a daemon.
            accounting: true,
            ..Capabilities::default()
        }
    }

    fn job_shell(&self) -> JobShell {
        JobShell {
            id: "$RMPROXY_JOB_ID".into(),
            index: "$RMPROXY_ARRAY_INDEX".into(),
            restarts: "$RMPROXY_RESTARTS".into(),
            requeue: Some(r#"    true >"${0%.script}.again" || return 1"#.into()),
            ..JobShell::default()
        }
    }

    fn default_launcher(&self) -> &str {
        "fork"
    }

    fn prepare(&self, job: &Submission) -> Result<Prepared> {
        let attributes = job.attributes;
        let time =
            self.caps.admit((attributes.exclusive != Some(true)).then(|| cores_needed(attributes)), attributes.time)?;
        attributes.queue.as_deref().map_or(Ok(()), check_queue)?;
        if let Some(script) = job.script.filter(|script| {
            script.text.starts_with('\u{feff}')
                || script.text.lines().next().is_some_and(|line| line.contains('\r'))
                || script.text.contains("\r\n")
        }) {
            let problem = format!("{} has Windows line ends or a byte-order mark", script.path);
            return Err(ErrorKind::InvalidSpec.in_field("script", problem).hint("convert it with `dos2unix`"));
        }
        let script_name = job.script.and_then(|script| script.path.rsplit('/').next());
        let name = attributes.name.as_deref().or(script_name).unwrap_or("job").to_owned();
        let indices = attributes.array.as_ref().map(|array| array.indices.clone());
        let output = job.script.map(|_| {
            let default =
                |extension| crate::output_path::OutputPath::default_for(job.cwd, &name, indices.is_some(), extension);
            OutputFiles {
                stdout: job.stdout.cloned().unwrap_or_else(|| default("out")),
                stderr: job.stderr.cloned().unwrap_or_else(|| default("err")),
            }
        });
        let local = LocalJob {
            token: job.token.clone(),
            name: name.clone(),
            script: job.script.map(|script| script.text.clone()).unwrap_or_default(),
            args: job.script_args.to_vec(),
            cwd: job.cwd.into(),
            stdin: job.stdin.map(String::from),
            output: output.clone(),
            cores: cores_needed(attributes),
            core_limit: self.cores,
            time_limit_seconds: time.map(|time| time.seconds()),
            hold: attributes.hold == Some(true),
            indices: indices.clone(),
            throttle: attributes.array.as_ref().and_then(|array| array.throttle),
            after: job.after.to_vec(),
            shape: None,
            id_prefix: String::new(),
        };
        let mut command = command(&QueueRequest::Submit(Box::new(local)));
        if attributes.inherit_env == Some(false) {
            command.unset.push("*".into());
        }
        let native_name = name.clone();
        Ok(Prepared {
            deferred: Vec::new(),
            prologue: Vec::new(),
            command,
            name,
            native_name,
            output,
            array: indices,
            diagnostics: notes(attributes),
            directives: vec![],
        })
    }

    fn attach_script(&self, prepared: Command, script: &str) -> Command {
        change_job(prepared, |job| job.script = script.into())
    }

    fn read_submit(&self, output: &Output) -> Submitted {
        match reply(output) {
            Ok(QueueReply::Accepted(id)) => Submitted::Accepted { id, diagnostics: Vec::new() },
            Err(error) if !matches!(output.ending, crate::query::Ending::Interrupted(_)) => Submitted::Refused(error),
            _ => Submitted::Unclear(output.failure(ErrorKind::SchedulerUnavailable).message),
        }
    }

    fn poll(&self, _: Vec<String>) -> Query<Vec<ListedJob>> {
        ask(&QueueRequest::List, |reply| if let QueueReply::Jobs(jobs) = reply { Some(jobs) } else { None })
    }

    fn history(&self, _: Vec<HistoryQuery>) -> Query<Vec<ListedJob>> {
        Query::ready(Vec::new())
    }

    fn locate_output(&self, id: &str, _: Option<u32>) -> Query<OutputFiles> {
        Query::Done(Err(ErrorKind::UnknownJob.error(format!("there is no record of where job {id} writes"))))
    }

    fn decode_reason(&self, reason: &str) -> Option<Meaning> {
        use rmproxy_protocol::explain::Cause;
        let reasons = [
            ("Resources", Cause::Resources, "this machine's cores are in use, or its array's limit is reached"),
            ("Dependency", Cause::Dependency, "it depends on another job"),
        ];
        look_up(&reasons, reason)
    }

    fn entry(&self, job: &Job, token: Option<&Token>) -> Query<Entry> {
        let marks = marks(token, job.index);
        Query::ready(Entry { nodes: Vec::from_iter(job.host.clone()), way: WayIn::Direct, marks, node_variable: None })
    }

    fn entry_needs_poll(&self) -> bool {
        false
    }

    fn control(&self, control: Control) -> Query<()> {
        ask(&QueueRequest::Control(control), |reply| matches!(reply, QueueReply::Done).then_some(()))
    }

    fn update(&self, update: Update) -> Query<Setting> {
        let admitted = match &update.setting {
            Setting::Time(time) => self.caps.admit(None, Some(*time)).map(drop),
            Setting::Queue(queue) => check_queue(queue),
            Setting::Name(_) => Ok(()),
        };
        let setting = update.setting.clone();
        Query::Done(admitted)
            .and_then(|()| ask(&QueueRequest::Update(update), |reply| matches!(reply, QueueReply::Done).then_some(())))
            .map(|()| setting)
    }

    fn count_waiting(&self, queues: Vec<Queue>) -> Query<Vec<Queue>> {
        self.poll(Vec::new()).map(move |rows| {
            let waiting = rows.iter().filter(|row| matches!(row.status.state, Some(State::Queued | State::Held)));
            let count: usize = waiting.map(|row| row.indices.as_ref().map_or(1, |all| all.as_slice().len())).sum();
            queues.into_iter().map(|queue| Queue { jobs_waiting: count.try_into().ok(), ..queue }).collect()
        })
    }

    fn nodes(&self) -> Query<Vec<Node>> {
        self.load().map(|Load { host, cores, busy }| {
            let state = match busy {
                0 => NodeState::Idle,
                _ if busy < cores => NodeState::Mixed,
                _ => NodeState::Allocated,
            };
            let queues = vec!["local".into()];
            vec![Node { name: host, state, cpus: Some(cores), cpus_allocated: Some(busy), queues, ..Node::default() }]
        })
    }

    fn queues(&self) -> Query<Vec<Queue>> {
        self.load().map(|Load { cores, busy, .. }| {
            vec![Queue {
                name: "local".into(),
                default: true,
                available: true,
                nodes: Some(1),
                nodes_idle: Some((busy == 0).into()),
                cpus: Some(cores),
                cpus_idle: Some(cores.saturating_sub(busy)),
                ..Queue::default()
            }]
        })
    }
}
