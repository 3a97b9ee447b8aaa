//! IBM Spectrum LSF, from 10.1 on.

mod clock;
mod control;
mod directives;
mod history;
mod insight;
mod installation;
mod interconnect;
mod lint;
mod machine;
mod option_table;
mod output_files;
mod queue;
mod records;
mod request;
mod resources;
mod submit_reply;
mod user_options;
mod verdict;

pub use installation::LsfProfile;

use super::{registry::Registration, *};
use crate::shell::Hosts;
use installation::Lsf;
use std::sync::Arc;

pub(super) const REGISTRATION: Registration = Registration {
    name: "lsf",
    programs: &["bsub", "bjobs", "bkill", "lsid"],
    recognise: installation::recognise,
    site_variables: &["LSF_ENVDIR", "LSF_SERVERDIR", "LSF_LIBDIR", "LSF_BINDIR"],
    dialect: Some(&lint::DIALECT),
    open: |site| Lsf::open(site).map(|lsf| Arc::new(lsf) as Arc<dyn Scheduler>),
};

/// Prints each host with its ranks. LSF counts a slot for each CPU.
const LIST_HOSTS: &str = r#"command -p awk -v list="$LSB_MCPU_HOSTS" -v each="${rmproxy_cpus_per_rank:-1}" 'BEGIN { n = split(list, word, " "); for (i = 1; i < n; i += 2) print word[i], int((word[i + 1] + each - 1) / each) }'"#;

impl Scheduler for Lsf {
    fn version(&self) -> Option<String> {
        Some(self.version.clone())
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            // A job is not told how often it has run, so the reports of two attempts would be mixed up.
            verbs: Verb::ALL.iter().copied().filter(|verb| *verb != Verb::Requeue).collect(),
            // bsub reads directives only from a script on its standard input, and that has no arguments.
            unsupported_fields: ["qos", "script_args", "bluegene"].map(String::from).into(),
            accounting: self.profile.history != Some(false),
            ..Capabilities::default()
        }
    }

    fn job_shell(&self) -> JobShell {
        let hosts = Hosts::new(LIST_HOSTS, r#"blaunch "$host" "$line""#);
        JobShell {
            id: "$LSB_JOBID".into(),
            index: "$LSB_JOBINDEX".into(),
            restarts: "0".into(),
            node_features: Some(interconnect::node_features(self)),
            special_exit_codes: self.requeue_exit_codes.clone(),
            fallback_hosts: Some(hosts.clone()),
            hosts,
            ..JobShell::default()
        }
    }

    fn default_launcher(&self) -> &str {
        "mpirun"
    }

    fn profile_template(&self) -> String {
        "\n# What rusage[mem=] and -M count for at this site: slot, host or job.\n\
         # lsf:\n#   reserve_memory_per: host\n#   limit_memory_per: job\n"
            .into()
    }

    fn prepare(&self, job: &Submission) -> Result<Prepared> {
        request::prepare(self, job)
    }

    fn read_submit(&self, output: &Output) -> Submitted {
        submit_reply::read(output)
    }

    fn poll(&self, _unfinished: Vec<String>) -> Query<Vec<ListedJob>> {
        queue::poll()
    }

    fn history(&self, wanted: Vec<HistoryQuery>) -> Query<Vec<ListedJob>> {
        history::search(&self.profile, wanted)
    }

    fn locate_output(&self, id: &str, index: Option<u32>) -> Query<OutputFiles> {
        output_files::locate(id, index)
    }

    fn decode_reason(&self, reason: &str) -> Option<Meaning> {
        look_up(insight::REASONS, reason)
    }

    fn inspect(&self, job: &Job) -> Query<Insight> {
        insight::inspect(job)
    }

    fn entry(&self, job: &Job, _: Option<&Token>) -> Query<Entry> {
        Query::Done(Entry::through_ssh(job, Some(("LSB_JOBID", "LSB_JOBINDEX"))))
    }

    fn control(&self, control: Control) -> Query<()> {
        control::apply(control)
    }

    fn control_together(&self, verb: Verb, jobs: Vec<Control>) -> Query<bool> {
        control::together(verb, jobs)
    }

    fn update(&self, update: Update) -> Query<Setting> {
        control::update(update)
    }

    fn count_waiting(&self, queues: Vec<Queue>) -> Query<Vec<Queue>> {
        machine::count_waiting(queues)
    }

    fn nodes(&self) -> Query<Vec<Node>> {
        machine::nodes().and_then(machine::add_gpus)
    }

    fn queues(&self) -> Query<Vec<Queue>> {
        machine::queues()
    }
}
