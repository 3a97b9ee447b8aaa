//! What the server needs from a scheduler. An adapter builds commands and reads their output.

pub mod custom;
mod entry;
mod facts;
pub mod gridengine;
mod insight;
mod listed_job;
pub mod local;
mod lsf;
mod mpi_plugins;
mod pbs;
mod pbs_family;
mod probe;
mod registry;
mod slurm;
mod submission;
mod torque;
mod update;

pub use entry::{Entry, WayIn};
pub use facts::Facts;
pub(crate) use insight::look_up;
pub use insight::{Awaited, Insight, Meaning};
pub use listed_job::{HistoryQuery, ListedJob, Mark, Status};
pub use lsf::LsfProfile;
pub use mpi_plugins::MpiPlugins;
pub use pbs::PbsProfile;
pub use registry::{SchedulerKind, Site};
pub use submission::{Parent, Prepared, Submission, Submitted};
pub use torque::TorqueProfile;
pub use update::{Setting, Update};

use crate::{
    output_path::OutputFiles,
    query::{Command, Output, Query},
    report::Token,
    shell::JobShell,
};
use rmproxy_protocol::{Capabilities, Diagnostic, Job, Node, Queue, Result, Signal, Verb};

/// A request to change a job.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Control {
    pub verb: Verb,
    /// Set for `Verb::Signal`.
    pub signal: Option<Signal>,
    pub id: String,
    pub is_array: bool,
    /// The elements to act on; none means the whole job.
    pub indices: Vec<u32>,
    /// The job's script is ours, and passes signals on to the program.
    pub forwards_signals: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct ArrayLimits {
    pub highest_index: u32,
    pub most_elements: u32,
}

pub trait Scheduler: Send + Sync {
    fn version(&self) -> Option<String>;

    /// `launchers` and `interconnects` come from the profile, and are left empty here.
    fn capabilities(&self) -> Capabilities;

    /// How a job's script learns who it is, reaches its hosts and has itself run again.
    fn job_shell(&self) -> JobShell;

    /// The launcher that starts several ranks when nothing says otherwise.
    fn default_launcher(&self) -> &str;

    /// What that launcher can offer to an MPI. `None` is not known.
    fn mpi_plugins(&self) -> Query<Option<MpiPlugins>> {
        Query::ready(None)
    }

    /// Whether a job that does not say gets the environment of its submit command.
    fn passes_environment(&self) -> bool {
        true
    }

    /// The id in what a person copied from the scheduler's own commands, such as `12` in `12.server`.
    fn plain_id<'a>(&self, copied: &'a str) -> &'a str {
        copied
    }

    /// Whether what a person copied names only a piece of the job that `plain_id` gives, such as one of its steps.
    fn names_a_piece(&self, _copied: &str) -> bool {
        false
    }

    /// The index in what a person copied, where this scheduler has a way of its own to write an element.
    fn index_in(&self, _copied: &str) -> Option<u32> {
        None
    }

    /// The limits within which a larger array can be submitted in parts.
    fn array_limits(&self) -> Option<ArrayLimits> {
        None
    }

    /// The adapter's own section of a profile, commented out, for `proxyctl init`.
    fn profile_template(&self) -> String {
        String::new()
    }

    /// The text to submit in the place of a user's script, if that has directives which the job's fields replace and
    /// which no option of the submit command undoes.
    fn without_replaced_directives(&self, _job: &Submission, _notes: &mut Vec<Diagnostic>) -> Option<String> {
        None
    }

    /// Translates a job into directives and options, or refuses it by the name of the field at fault.
    fn prepare(&self, job: &Submission) -> Result<Prepared>;

    /// Completes `Prepared::command` with the script that was written for a command job.
    fn attach_script(&self, command: Command, script: &str) -> Command {
        Command { stdin: Some(script.into()), ..command }
    }

    /// Changes `Prepared::command` for a job whose ranks are all children of its script, where that is not implied.
    fn keep_on_first_node(&self, command: Command) -> Command {
        command
    }

    fn read_submit(&self, output: &Output) -> Submitted;

    /// All of the user's jobs, in a number of commands that does not depend on how many there are.
    /// A reply that may be incomplete is an error, because a job that is left out counts as absent.
    ///
    /// `unfinished` are the ids whose ends are not yet known: only those need an exit code.
    fn poll(&self, unfinished: Vec<String>) -> Query<Vec<ListedJob>>;

    /// The rows of whichever job has that id now, whoever owns it. `None` where only a whole poll would tell.
    fn holder_of(&self, _id: &str) -> Option<Query<Vec<ListedJob>>> {
        None
    }

    /// What the scheduler remembers of jobs that `poll` did not list. Without accounting, at most those that the
    /// poll missed.
    fn history(&self, wanted: Vec<HistoryQuery>) -> Query<Vec<ListedJob>>;

    /// What the site can do so that finished jobs are remembered, if they are not and one setting does it.
    fn history_advice(&self) -> Option<&'static str> {
        None
    }

    /// Reads why the scheduler ended a job from the last lines of the job's error file. It is the
    /// last evidence for a job that the scheduler has forgotten.
    fn verdict_in_log(&self, _id: &str, _index: Option<u32>, _tail: &str) -> Option<Status> {
        None
    }

    /// Whether the lines that `verdict_in_log` reads say which job they are about. Jobs may share an error file.
    fn log_names_job(&self) -> bool {
        true
    }

    /// Reads `Insight::failed_steps` from the end of a job's error file, for when `inspect` has none.
    fn failed_steps_in_log(&self, _tail: &str) -> Vec<String> {
        Vec::new()
    }

    /// Where a job writes, for jobs whose `Prepared::output` is not known.
    fn locate_output(&self, id: &str, index: Option<u32>) -> Query<OutputFiles>;

    /// What a reason for waiting means.
    fn decode_reason(&self, _reason: &str) -> Option<Meaning> {
        None
    }

    /// The forecast and the parents of a job or element that waits, or what a finished one used.
    fn inspect(&self, _job: &Job) -> Query<Insight> {
        Query::ready(Insight::default())
    }

    /// The way into a running job or element, whose id and index are the scheduler's own.
    fn entry(&self, job: &Job, _token: Option<&Token>) -> Query<Entry> {
        Query::Done(Entry::through_ssh(job, None))
    }

    /// The step that `entry` will give if the job's nodes are still those of the last poll. They may be in another order.
    fn polled_entry(&self, _job: &Job) -> Option<Entry> {
        None
    }

    /// Whether `entry` needs the job's `node_list`, and so a poll after the job's start.
    fn entry_needs_poll(&self) -> bool {
        true
    }

    fn control(&self, control: Control) -> Query<()>;

    /// Cancels, holds or releases whole jobs in one command. With false, nothing was done: each needs its own `control`.
    fn control_together(&self, _verb: Verb, _jobs: Vec<Control>) -> Query<bool> {
        Query::ready(false)
    }

    /// Changes a job that waits. It gives the setting as the scheduler has it: a rounded time, or a legal name.
    /// A refusal that needs no command comes at once, as `Query::Done`.
    fn update(&self, update: Update) -> Query<Setting> {
        Query::Done(Err(update.setting.unchangeable("this scheduler cannot change a job")))
    }

    /// Whether a renamed script writes under its new name. Slurm fills in `%x` from a variable that sbatch has set.
    fn renames_output(&self) -> bool {
        false
    }

    /// Lets a job start that has `Prepared::deferred` parents, and is listed with the reason `DEFERRED`.
    fn end_deferral(&self, _id: &str, _is_array: bool) -> Query<()> {
        Query::ready(())
    }

    /// Whether cancelling a job that has ended is an error, so that a success shows that the cancel ended it.
    fn refuses_late_cancel(&self) -> bool {
        false
    }

    fn nodes(&self) -> Query<Vec<Node>>;

    fn queues(&self) -> Query<Vec<Queue>>;

    /// Fills in `jobs_waiting`, where that takes a list of everybody's jobs and so is not part of `queues`.
    fn count_waiting(&self, queues: Vec<Queue>) -> Query<Vec<Queue>> {
        Query::ready(queues)
    }

    /// What jobs are checked against before they are submitted.
    fn facts(&self) -> Query<Facts> {
        Facts { lists_all_queues: true, has_firm_limits: true, ..Facts::default() }.gather(self.queues(), self.nodes())
    }

    /// What the user can give as `account`.
    fn accounts(&self) -> Query<Vec<String>> {
        Query::ready(Vec::new())
    }
}
