//! Grid Engine and its descendants.

mod accounting;
mod client;
mod control;
mod details;
mod directives;
mod insight;
mod installation;
mod job_script;
mod lint;
mod machine;
mod option_table;
mod output_files;
mod queue;
mod request;
mod resources;
mod settings;
mod slots;
mod submit_reply;
mod user_options;
mod xml;

pub use settings::GridEngineProfile;

use super::{registry::Registration, *};
use crate::shell::Hosts;
use installation::GridEngine;
use std::sync::Arc;

pub(super) const REGISTRATION: Registration = Registration {
    name: "gridengine",
    // No other scheduler with a qsub has a qconf.
    programs: &["qsub", "qstat", "qconf"],
    recognise: installation::has_cell,
    site_variables: &["SGE_ROOT", "SGE_CELL", "SGE_QMASTER_PORT", "SGE_EXECD_PORT"],
    dialect: Some(&lint::DIALECT),
    open: |site| GridEngine::open(site).map(|engine| Arc::new(engine) as Arc<dyn Scheduler>),
};

impl Scheduler for GridEngine {
    fn version(&self) -> Option<String> {
        self.version.clone()
    }

    fn capabilities(&self) -> Capabilities {
        let mut unsupported = vec!["qos", "gpu_type", "bluegene"];
        if self.gpu_resource().is_none() {
            unsupported.extend(["gpus_per_node", "gpus_per_task"]);
        }
        Capabilities {
            verbs: Verb::ALL.iter().copied().filter(|verb| *verb != Verb::Signal).collect(),
            unsupported_fields: unsupported.into_iter().map(String::from).collect(),
            accounting: self.has_accounting,
            ..Capabilities::default()
        }
    }

    fn job_shell(&self) -> JobShell {
        // A job of one slot has no parallel environment, and no host file.
        let list = r#"{ cut -d ' ' -f 1,2 "${PE_HOSTFILE-}" 2>/dev/null || uname -n; }"#;
        let hosts = Hosts::new(list, r#"qrsh -inherit -nostdin -V "$host" "$line""#);
        JobShell {
            id: "$JOB_ID".into(),
            index: "$SGE_TASK_ID".into(),
            restarts: "${RESTARTED:-0}".into(),
            node_features: Some(r#"echo "${PE-}""#.into()),
            // Our script keeps 99 and 100 from Grid Engine.
            special_exit_codes: Vec::new(),
            // Every build of Open MPI calls qrsh, but only one made `--with-sge` reads the host file.
            fallback_hosts: Some(Hosts { start: None, ..hosts.clone() }),
            hosts,
            ..JobShell::default()
        }
    }

    /// `12.4` is an element, and `12.1-9:1` a range of them.
    fn plain_id<'a>(&self, copied: &'a str) -> &'a str {
        let is_tasks = |tasks: &str| tasks.split(['-', ':']).all(|number| number.parse::<u32>().is_ok());
        copied.split_once('.').filter(|(_, tasks)| is_tasks(tasks)).map_or(copied, |(job, _)| job)
    }

    fn names_a_piece(&self, copied: &str) -> bool {
        copied.contains('.') && self.index_in(copied).is_none()
    }

    fn index_in(&self, copied: &str) -> Option<u32> {
        copied.split_once('.')?.1.parse().ok()
    }

    fn passes_environment(&self) -> bool {
        false
    }

    fn default_launcher(&self) -> &str {
        "mpirun"
    }

    fn prepare(&self, job: &Submission) -> Result<Prepared> {
        request::prepare(self, job)
    }

    fn attach_script(&self, mut command: Command, script: &str) -> Command {
        // Many queues ignore the first line, and would run the script with csh.
        let shell = if script.starts_with("#!/bin/sh") { "/bin/sh" } else { "/bin/bash" };
        command.args.extend(["-S".into(), shell.into()]);
        Command { stdin: Some(script.into()), ..command }
    }

    fn read_submit(&self, output: &Output) -> Submitted {
        submit_reply::read(output)
    }

    fn poll(&self, unfinished: Vec<String>) -> Query<Vec<ListedJob>> {
        queue::poll(self.user.clone(), unfinished)
    }

    fn history(&self, wanted: Vec<HistoryQuery>) -> Query<Vec<ListedJob>> {
        accounting::history(self, wanted)
    }

    fn locate_output(&self, id: &str, _index: Option<u32>) -> Query<OutputFiles> {
        output_files::locate(self, id)
    }

    fn decode_reason(&self, reason: &str) -> Option<Meaning> {
        look_up(insight::REASONS, reason)
    }

    fn inspect(&self, job: &Job) -> Query<Insight> {
        insight::inspect(self, job)
    }

    fn entry(&self, job: &Job, _: Option<&Token>) -> Query<Entry> {
        let job = job.clone();
        queue::hosts(&self.user, entry::array_id(&job).into(), job.index).and_then(move |hosts| {
            let job = Job { node_list: Some(hosts.join(",")), ..job };
            Query::Done(Entry::through_ssh(&job, Some(("JOB_ID", "SGE_TASK_ID"))))
        })
    }

    fn entry_needs_poll(&self) -> bool {
        false
    }

    fn control(&self, control: Control) -> Query<()> {
        control::apply(&control)
    }

    fn profile_template(&self) -> String {
        let names: Vec<_> = self.environments.iter().map(|pe| pe.name.as_str()).collect();
        format!(
            "\n# Each job gets a parallel environment that fits it, unless you choose from: {}\n\
             # gridengine:\n#   mpi_pe: mpi\n#   smp_pe: smp\n#   memory_resource: {}\n",
            names.join(" "),
            self.memory_resource().name
        )
    }

    fn control_together(&self, verb: Verb, jobs: Vec<Control>) -> Query<bool> {
        control::send(verb, jobs.into_iter().map(|job| job.id).collect()).map(|()| true)
    }

    fn update(&self, update: Update) -> Query<Setting> {
        control::update(update)
    }

    fn renames_output(&self) -> bool {
        true
    }

    fn count_waiting(&self, queues: Vec<Queue>) -> Query<Vec<Queue>> {
        machine::count_waiting(queues)
    }

    fn nodes(&self) -> Query<Vec<Node>> {
        machine::nodes(self.gpu_resource().map(|resource| resource.name))
    }

    fn queues(&self) -> Query<Vec<Queue>> {
        machine::queues(self.queues.clone())
    }

    /// A host can have other limits than its queue, and more slots than CPUs.
    fn facts(&self) -> Query<Facts> {
        Facts { lists_all_queues: true, ..Facts::default() }.gather(self.queues(), self.nodes())
    }

    fn accounts(&self) -> Query<Vec<String>> {
        Query::read(client::client("qconf", ["-sprjl"]), |output| {
            // It fails where no project is defined.
            Ok(client::answer(&output).unwrap_or_default().lines().map(String::from).collect())
        })
    }
}
