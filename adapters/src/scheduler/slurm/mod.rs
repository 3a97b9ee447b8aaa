//! Slurm, from 16.05 on, with or without accounting, and on a BlueGene.

mod accounting;
mod bluegene;
mod comment;
mod control;
mod directives;
mod environment;
mod facts;
mod file_pattern;
mod insight;
mod installation;
mod job_log;
mod job_row;
mod lint;
mod machine;
mod mpi_plugins;
mod option_table;
mod options;
mod output_files;
mod queue;
mod request;
mod resources;
mod rivals;
mod steps;
mod submit_reply;
mod table;
mod user_options;
mod way_in;

pub(super) use environment::fallback_variable;

use super::{registry::Registration, *};
use crate::shell::Hosts;
use installation::Slurm;
use std::sync::Arc;

pub(super) const REGISTRATION: Registration = Registration {
    name: "slurm",
    programs: &["sbatch", "squeue", "scontrol"],
    recognise: installation::may_be_configured,
    site_variables: &["SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS"],
    dialect: Some(&lint::DIALECT),
    open: |site| Slurm::open(site).map(|slurm| Arc::new(slurm) as Arc<dyn Scheduler>),
};

impl Scheduler for Slurm {
    fn version(&self) -> Option<String> {
        Some(self.version.clone())
    }

    fn capabilities(&self) -> Capabilities {
        let works = |verb: &Verb| self.generation.is_none() || !matches!(verb, Verb::Suspend | Verb::Resume);
        let unsupported = [("gpus_per_task", self.release < (19, 5)), ("bluegene", !self.takes_bluegene_jobs)];
        Capabilities {
            verbs: Verb::ALL.iter().copied().filter(works).collect(),
            unsupported_fields: unsupported.iter().filter(|field| field.1).map(|field| field.0.into()).collect(),
            accounting: self.accounting.is_some(),
            bluegene: self.generation.map(|generation| generation.to_string().to_lowercase()),
            ..Capabilities::default()
        }
    }

    fn job_shell(&self) -> JobShell {
        // As variables, because Slurm before 20.11 has neither option and needs neither.
        let start = &format!(
            r#"env SLURM_OVERLAP=1 SLURM_WHOLE=1 srun --nodes=1 --ntasks=1 --mpi=none{} --export=ALL --nodelist="$host" /bin/sh -c "$line""#,
            if self.binds_steps { " --cpu-bind=none" } else { "" }
        );
        JobShell {
            id: "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}".into(),
            index: "$SLURM_ARRAY_TASK_ID".into(),
            restarts: "${SLURM_RESTART_COUNT:-0}".into(),
            node_features: Some(r#"sinfo -h -N -p "$SLURM_JOB_PARTITION" -n "$SLURM_JOB_NODELIST" -o %f"#.into()),
            special_exit_codes: self.requeue_exit_codes.clone(),
            requeue: Some(control::REQUEUE_FROM_INSIDE.code()),
            end_processes: Some(control::END_PROCESSES.code()),
            hosts: Hosts { spread: true, ..Hosts::new(r#"scontrol show hostnames "$SLURM_JOB_NODELIST""#, start) },
            has_whole_nodes: true,
            binds_steps: self.binds_steps,
            ..JobShell::default()
        }
    }

    fn plain_id<'a>(&self, copied: &'a str) -> &'a str {
        job_row::split_piece(copied).map_or(copied, |(job, _)| job)
    }

    fn names_a_piece(&self, copied: &str) -> bool {
        job_row::split_piece(copied).is_some_and(|(_, piece)| piece != "+0")
    }

    fn index_in(&self, copied: &str) -> Option<u32> {
        job_row::split_piece(copied)?.1.strip_prefix('_')?.split_once('.')?.0.parse().ok()
    }

    fn array_limits(&self) -> Option<ArrayLimits> {
        let highest_index = self.max_array_size.filter(|size| *size > 1)? - 1;
        Some(ArrayLimits { highest_index, most_elements: self.max_array_tasks.unwrap_or(u32::MAX) })
    }

    fn default_launcher(&self) -> &str {
        "srun"
    }

    fn mpi_plugins(&self) -> Query<Option<MpiPlugins>> {
        mpi_plugins::ask(self)
    }

    fn without_replaced_directives(&self, job: &Submission, notes: &mut Vec<Diagnostic>) -> Option<String> {
        rivals::remove_from_script(job, notes)
    }

    fn prepare(&self, job: &Submission) -> Result<Prepared> {
        request::prepare(self, job)
    }

    fn read_submit(&self, output: &Output) -> Submitted {
        submit_reply::read(output)
    }

    fn poll(&self, unfinished: Vec<String>) -> Query<Vec<ListedJob>> {
        queue::poll(self, unfinished)
    }

    fn holder_of(&self, id: &str) -> Option<Query<Vec<ListedJob>>> {
        job_row::is_number(id).then(|| queue::holder_of(self, id))
    }

    fn history(&self, wanted: Vec<HistoryQuery>) -> Query<Vec<ListedJob>> {
        match &self.accounting {
            Some(accounting) => accounting.history(&self.user, wanted),
            None => Query::ready(Vec::new()),
        }
    }

    fn verdict_in_log(&self, id: &str, index: Option<u32>, tail: &str) -> Option<Status> {
        job_log::verdict(id, index, tail)
    }

    fn failed_steps_in_log(&self, tail: &str) -> Vec<String> {
        steps::failures_in_log(tail)
    }

    fn locate_output(&self, id: &str, index: Option<u32>) -> Query<OutputFiles> {
        output_files::locate(self.release, id, index)
    }

    fn decode_reason(&self, reason: &str) -> Option<Meaning> {
        look_up(insight::REASONS, reason)
    }

    fn inspect(&self, job: &Job) -> Query<Insight> {
        insight::inspect(self, job)
    }

    fn entry(&self, job: &Job, _: Option<&Token>) -> Query<Entry> {
        way_in::entry(self, job)
    }

    fn polled_entry(&self, job: &Job) -> Option<Entry> {
        way_in::polled_entry(self, job)
    }

    fn entry_needs_poll(&self) -> bool {
        false
    }

    fn control(&self, control: Control) -> Query<()> {
        control::apply(control)
    }

    fn control_together(&self, verb: Verb, jobs: Vec<Control>) -> Query<bool> {
        control::together(verb, &jobs)
    }

    fn update(&self, update: Update) -> Query<Setting> {
        control::update(update)
    }

    fn count_waiting(&self, queues: Vec<Queue>) -> Query<Vec<Queue>> {
        machine::count_waiting(queues)
    }

    fn nodes(&self) -> Query<Vec<Node>> {
        machine::nodes().and_then(machine::add_free_gpus)
    }

    fn queues(&self) -> Query<Vec<Queue>> {
        machine::queues()
    }

    fn facts(&self) -> Query<Facts> {
        facts::facts(self)
    }

    fn accounts(&self) -> Query<Vec<String>> {
        facts::accounts(self)
    }
}
