//! Torque, from 2.5 on, under any of its schedulers.

mod dependents;
mod lint;
mod listing;
mod machine;
mod option_table;
mod request;
mod size;
mod xml;

pub use request::TorqueProfile;

use super::{
    pbs_family::{
        self, Dialect, InJob, client, control, deferral,
        id::native,
        job_row, output_files, record,
        server::{self, Server},
        submit_reply,
    },
    registry::Registration,
    *,
};
use rmproxy_protocol::{Condition, ErrorKind, State};
use std::sync::Arc;

pub(super) const REGISTRATION: Registration = Registration {
    name: "torque",
    programs: &["qsub", "qstat", "pbsnodes"],
    recognise: || Query::read(client("qstat", ["--version"]), |said| Ok(is_torque(&said))),
    site_variables: &["PBS_DEFAULT", "PBS_SERVER"],
    dialect: Some(&lint::DIALECT),
    open: |site| Torque::open(site).map(|torque| Arc::new(torque) as Arc<dyn Scheduler>),
};

const DIALECT: Dialect = Dialect {
    title: "Torque",
    options: option_table::OPTIONS,
    array_option: 't',
    allows_in_name: |c| c.is_ascii_graphic(),
    // qsub hands its arguments to a site's submit filter through a shell, without quotes.
    allows_in_argument: |c| c.is_alphanumeric() || "_-.,:/%+@=".contains(c),
    mangled_in_variables: &['"', '\'', '\\', ',', '\n'],
    index_separator: "-",
    index_pattern: None,
    expands_paths: true,
    keeps_spool_names: false,
    live_output: "`#PBS -k oe` writes it to your home folder as it comes",
    deleted_with_parent: &[Condition::Failure],
};

/// It prints `Version: 6.1.2`, on standard error in most releases.
fn is_torque(version: &Output) -> bool {
    let said = (version.stdout_text() + "\n" + version.stderr_text()).to_ascii_lowercase();
    version.succeeded() && said.lines().any(|line| line.starts_with("version: "))
}

struct Torque {
    server: Arc<Server>,
    profile: TorqueProfile,
    /// The nodes, under a scheduler that does not know `-l procs`.
    nodes_to_fill: Option<Vec<Node>>,
}

impl Torque {
    fn open(site: &Site) -> Query<Self> {
        let (user, profile) = (site.user.to_owned(), site.profile.torque.clone());
        let ask_settings = || {
            Query::read(client("qstat", ["-B", "-f"]), |output| {
                server::settings(record::from_text(&output.stdout_text(), "Server:"), &output)
            })
        };
        Server::open(user, ask_settings, || listing::jobs(None)).and_then(|server| {
            // Moab and Maui have a showq. Torque's own pbs_sched has no command at all.
            let find_showq =
                || Query::read(Command::new("/bin/sh", ["-c", "command -v showq"]), |it| Ok(it.succeeded()));
            let nodes = profile.procs.map_or_else(find_showq, Query::ready).and_then(|knows_procs| match knows_procs {
                true => Query::ready(None),
                false => machine::nodes().then(|nodes| Query::ready(Some(nodes.unwrap_or_default()))),
            });
            nodes.map(|nodes_to_fill| Self { server: Arc::new(server), profile, nodes_to_fill })
        })
    }

    fn keeps_completed(&self) -> bool {
        self.server.settings.number::<u32>("keep_completed").is_some_and(|seconds| seconds > 0)
    }

    /// qsig does not take a whole array.
    fn signal_array(&self, request: Control) -> Query<()> {
        self.poll(Vec::new()).and_then(move |rows| {
            let runs = |row: &&ListedJob| row.id == request.id && row.status.state == Some(State::Running);
            let running = rows.iter().filter(runs).flat_map(|row| &row.indices);
            let indices: Vec<_> = running.flat_map(|indices| indices.as_slice()).copied().collect();
            if indices.is_empty() {
                return Query::Done(Err(ErrorKind::InvalidState.error("no element of the array is running")));
            }
            control::apply(&Control { indices, ..request })
        })
    }
}

impl Scheduler for Torque {
    fn version(&self) -> Option<String> {
        self.server.version()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            verbs: control::VERBS.into(),
            unsupported_fields: vec!["bluegene".into()],
            ..Capabilities::default()
        }
    }

    fn job_shell(&self) -> JobShell {
        pbs_family::job_shell(InJob {
            index: "$PBS_ARRAYID",
            path: "${PBS_O_PATH:+$PBS_O_PATH:}$PATH",
            features: Some((r#"sort -u "$PBS_NODEFILE" | xargs pbsnodes"#, "properties")),
            // The file has a line for each CPU.
            list_hosts: r#"command -p awk -v each="${rmproxy_cpus_per_rank:-1}" 'seen[$1]++ % each == 0' "$PBS_NODEFILE""#,
            // By its line, because -h wants the name that the host has for itself.
            run_on_host: r#"pbsdsh -o -n "$(command -p awk -F . -v host="$host" '$0 == host || $1 == host { n = NR; exit } END { print n - 1 }' "$PBS_NODEFILE")""#,
        })
    }

    fn passes_environment(&self) -> bool {
        false
    }

    fn default_launcher(&self) -> &str {
        "mpirun"
    }

    fn plain_id<'a>(&self, copied: &'a str) -> &'a str {
        self.server.plain_id(copied)
    }

    fn profile_template(&self) -> String {
        "\n# torque:\n\
         #   virtual_memory: true   # ask for vmem and pvmem, and not mem and pmem\n\
         #   procs: true            # the scheduler is Moab or Maui, which know -l procs\n"
            .into()
    }

    fn prepare(&self, job: &Submission) -> Result<Prepared> {
        request::prepare(self, job)
    }

    fn read_submit(&self, output: &Output) -> Submitted {
        submit_reply::read(&DIALECT, output)
    }

    fn poll(&self, _unfinished: Vec<String>) -> Query<Vec<ListedJob>> {
        let server = self.server.clone();
        listing::jobs(None).map(move |jobs| listing::rows(jobs.iter().filter(|job| server.owns(job))))
    }

    /// The poll lists a job for `keep_completed` after its end, and nothing does after that. This finds only
    /// those that a poll has wrongly left out.
    fn history(&self, wanted: Vec<HistoryQuery>) -> Query<Vec<ListedJob>> {
        listing::jobs_among(pbs_family::id::of_missed(&wanted)).map(|jobs| listing::rows(jobs.iter()))
    }

    fn verdict_in_log(&self, _id: &str, _index: Option<u32>, tail: &str) -> Option<Status> {
        if !tail.contains(request::TIMEOUT_NOTE) {
            return output_files::verdict_in_log(tail, false);
        }
        Some(Status { may_be_cancelled: Some(true), ..job_row::ended(State::Timeout, "it exceeded its walltime") })
    }

    fn log_names_job(&self) -> bool {
        false
    }

    fn history_advice(&self) -> Option<&'static str> {
        (!self.keeps_completed())
            .then_some("ask the site to keep finished jobs listed: qmgr -c 'set server keep_completed = 300'")
    }

    fn locate_output(&self, id: &str, index: Option<u32>) -> Query<OutputFiles> {
        let id = native(id, false, index);
        listing::jobs(Some(&id)).and_then(move |jobs| Query::Done(output_files::of_listed(&DIALECT, &jobs, &id)))
    }

    fn decode_reason(&self, reason: &str) -> Option<Meaning> {
        look_up(pbs_family::insight::REASONS, reason)
    }

    fn inspect(&self, job: &Job) -> Query<Insight> {
        let job = job.clone();
        listing::jobs(job.id.as_deref()).map(move |records| pbs_family::insight::read(&job, &records))
    }

    fn entry(&self, job: &Job, _: Option<&Token>) -> Query<Entry> {
        Query::Done(Entry::through_ssh(job, Some(("PBS_JOBID", "PBS_ARRAYID"))))
    }

    fn control(&self, request: Control) -> Query<()> {
        match request.verb {
            Verb::Signal if request.is_array && request.indices.is_empty() => self.signal_array(request),
            Verb::Cancel => dependents::cancel(request),
            _ => control::apply(&request),
        }
    }

    fn end_deferral(&self, id: &str, is_array: bool) -> Query<()> {
        deferral::end(id, is_array)
    }

    fn refuses_late_cancel(&self) -> bool {
        true
    }

    fn control_together(&self, verb: Verb, jobs: Vec<Control>) -> Query<bool> {
        control::together(verb, &jobs, listing::jobs_among)
    }

    fn update(&self, update: Update) -> Query<Setting> {
        // qmove reports success for an array, and moves none of its elements.
        if update.is_array && matches!(update.setting, Setting::Queue(_)) {
            return Query::Done(Err(update.setting.unchangeable("Torque cannot move an array to another queue")));
        }
        pbs_family::update::apply(update, request::LONGEST_NAME)
    }

    fn nodes(&self) -> Query<Vec<Node>> {
        machine::nodes()
    }

    fn queues(&self) -> Query<Vec<Queue>> {
        let default = self.server.settings.text("default_queue");
        Query::read(client("qstat", ["-Q", "-f"]), move |output| {
            if !output.succeeded() {
                return Err(output.failure(ErrorKind::SchedulerUnavailable));
            }
            let queues = record::from_text(&output.stdout_text(), "Queue:");
            Ok(queues.iter().map(|queue| pbs_family::machine::queue(queue, default.as_deref())).collect())
        })
    }
}
