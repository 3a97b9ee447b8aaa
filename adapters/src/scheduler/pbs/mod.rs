//! PBS Professional and OpenPBS, with or without job history.

mod dependents;
mod elements;
mod json;
mod lint;
mod listing;
mod machine;
mod option_table;
mod outcome;
mod profile;
mod request;
mod server_log;

pub use profile::PbsProfile;

use super::{
    pbs_family::{
        self, Dialect, InJob, client, control, deferral,
        id::native,
        output_files,
        server::{self, Server},
        submit_reply,
    },
    registry::Registration,
    *,
};
use crate::shell::ShellFile;
use dependents::Dependents;
use listing::Qstat;
use rmproxy_protocol::{Condition, ErrorKind, Indices};
use std::sync::Arc;

pub(super) const REGISTRATION: Registration = Registration {
    name: "pbs",
    programs: &["qsub", "qstat", "qselect", "pbsnodes"],
    recognise: || Query::read(client("qstat", ["--version"]), |said| Ok(said.stdout_text().contains("pbs_version"))),
    site_variables: &["PBS_CONF_FILE", "PBS_DEFAULT", "PBS_SERVER"],
    dialect: Some(&lint::DIALECT),
    open: |site| Pbs::open(site).map(|pbs| Arc::new(pbs) as Arc<dyn Scheduler>),
};

const DIALECT: Dialect = Dialect {
    title: "PBS",
    options: option_table::OPTIONS,
    array_option: 'J',
    allows_in_name: |c| c.is_ascii_alphanumeric() || "_-.+".contains(c),
    allows_in_argument: |c| !"\"'\\".contains(c),
    mangled_in_variables: &['"', '\'', '\\'],
    index_separator: ".",
    index_pattern: Some("^array_index^"),
    expands_paths: false,
    keeps_spool_names: true,
    live_output: "`#PBS -k oed` writes it as it comes",
    deleted_with_parent: &[Condition::Any, Condition::Failure],
};

/// Lists the vnodes of the job that runs it. A host may have several, with different resources.
const LIST_OWN_VNODES: ShellFile = ShellFile(include_str!("list_own_vnodes.sh"));

/// The folder of PBS's commands, then the submitter's PATH, then the job's.
const PATH: &str = r#"$(command -p sed -n 's,^PBS_EXEC=\(.*\),\1/bin:,p' "${PBS_CONF_FILE:-/etc/pbs.conf}" 2>/dev/null)${PBS_O_PATH:+$PBS_O_PATH:}$PATH"#;

struct Pbs {
    server: Server,
    qstat: Qstat,
    profile: PbsProfile,
    dependents: Dependents,
}

impl Pbs {
    fn open(site: &Site) -> Query<Self> {
        let (user, mut profile) = (site.user.to_owned(), site.profile.pbs.clone());
        Query::run(client("qstat", ["--version"]), move |version| {
            let Some(qstat) = Qstat::of_version(&version.stdout_text()) else {
                let error = version.failure(ErrorKind::SchedulerUnavailable);
                return Query::Done(Err(error.hint("if this is Torque, set `scheduler: torque` in the profile")));
            };
            let ask_settings = move || {
                Query::read(qstat.command(["-B"], []), move |output| {
                    server::settings(qstat.records(&output, "Server", "Server:")?, &output)
                })
            };
            let owner = user.clone();
            Server::open(user, ask_settings, move || listing::jobs_of(qstat, &owner, &[])).map(move |server| {
                let group_key = server.settings.get("node_group_key").and_then(|key| key.parse().ok());
                profile.interconnect_resource = profile.interconnect_resource.or(group_key);
                let dependents = Dependents::new(qstat, &server.user);
                Self { server, qstat, profile, dependents }
            })
        })
    }

    fn longest_name(&self) -> usize {
        if self.qstat.release < 13 { 15 } else { 230 }
    }

    /// Asking for a history that is not kept does no harm.
    fn has_history(&self) -> bool {
        self.server.hides_settings() || self.server.settings.is_true("job_history_enable")
    }

    /// PBS holds an array only as a whole, which is the same as all of its waiting elements.
    fn hold_elements(&self, request: Control) -> Query<()> {
        self.qstat.jobs(&[], vec![native(&request.id, true, None)]).and_then(move |arrays| {
            let waiting = arrays.first().and_then(|array| array.number::<Indices>("array_indices_remaining"));
            let is_named = |index: &u32| request.indices.binary_search(index).is_ok();
            if waiting.is_some_and(|waiting| waiting.as_slice().iter().all(is_named)) {
                return control::apply(&Control { indices: Vec::new(), ..request });
            }
            let message = format!("PBS cannot {} single elements of an array", request.verb);
            Query::Done(Err(ErrorKind::Unsupported.error(message).hint(format!("name the array, {}", request.id))))
        })
    }
}

impl Scheduler for Pbs {
    fn version(&self) -> Option<String> {
        self.server.version()
    }

    fn capabilities(&self) -> Capabilities {
        let gpu_type = self.profile.gpu_type_resource.is_none().then_some("gpu_type");
        let unsupported = ["bluegene", "qos", "script_args"].into_iter().chain(gpu_type);
        Capabilities {
            verbs: control::VERBS.into(),
            unsupported_fields: unsupported.map(String::from).collect(),
            accounting: self.has_history(),
            ..Capabilities::default()
        }
    }

    fn job_shell(&self) -> JobShell {
        let attribute = self.profile.interconnect_resource.as_ref().map(|name| format!("resources_available.{name}"));
        let list_nodes = LIST_OWN_VNODES.code();
        let features = attribute.as_deref().map(|name| (list_nodes.as_str(), name));
        let (list_hosts, run_on_host) = (r#"cat "$PBS_NODEFILE""#, r#"pbs_tmrsh "$host""#);
        let in_job = InJob { index: "$PBS_ARRAY_INDEX", path: PATH, features, list_hosts, run_on_host };
        JobShell { has_whole_nodes: true, ..pbs_family::job_shell(in_job) }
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
        "\n# What this site calls its resources; `pbsnodes -av` shows them.\n\
         # pbs:\n\
         #   gpu_resource: ngpus\n\
         #   gpu_type_resource: gpu_model\n\
         #   interconnect_resource: fabric\n\
         #   account_is_project: true\n"
            .into()
    }

    fn prepare(&self, job: &Submission) -> Result<Prepared> {
        request::prepare(self, job)
    }

    fn read_submit(&self, output: &Output) -> Submitted {
        submit_reply::read(&DIALECT, output)
    }

    fn poll(&self, _unfinished: Vec<String>) -> Query<Vec<ListedJob>> {
        let dependents = self.dependents.clone();
        // Never with `-x`, which would hide every job as soon as history is turned off.
        listing::jobs_of(self.qstat, &self.server.user, &["-t"])
            .and_then(move |jobs| dependents.settle_stranded(jobs))
            .map(|jobs| outcome::rows(&jobs))
    }

    fn history(&self, wanted: Vec<HistoryQuery>) -> Query<Vec<ListedJob>> {
        if self.has_history() {
            return listing::history(self.qstat, &self.server.user, wanted);
        }
        self.qstat.jobs(&["-t"], pbs_family::id::of_missed(&wanted)).and_then(|jobs| {
            let listed = outcome::rows(&jobs);
            server_log::search(wanted).map(|ended| listed.into_iter().chain(ended).collect())
        })
    }

    fn verdict_in_log(&self, _id: &str, _index: Option<u32>, tail: &str) -> Option<Status> {
        output_files::verdict_in_log(tail, self.server.settings.is_true("job_history_enable"))
    }

    fn log_names_job(&self) -> bool {
        false
    }

    fn history_advice(&self) -> Option<&'static str> {
        Some("ask the site to turn job history on: qmgr -c 'set server job_history_enable = true'")
    }

    fn locate_output(&self, id: &str, index: Option<u32>) -> Query<OutputFiles> {
        let options: &[&str] = if self.has_history() { &["-x"] } else { &[] };
        // An element that waits shows the paths of its array, with the pattern for the index.
        let (ids, id) = (vec![native(id, index.is_some(), None)], id.to_owned());
        let (qstat, may_lack_history) = (self.qstat, self.server.hides_settings());
        let jobs = qstat.jobs(options, ids.clone()).and_then(move |jobs| {
            if jobs.is_empty() && may_lack_history { qstat.jobs(&[], ids) } else { Query::ready(jobs) }
        });
        jobs.and_then(move |jobs| Query::Done(output_files::of_listed(&DIALECT, &jobs, &id)))
    }

    fn decode_reason(&self, reason: &str) -> Option<Meaning> {
        look_up(pbs_family::insight::REASONS, reason)
    }

    fn inspect(&self, job: &Job) -> Query<Insight> {
        let options: &[&str] = if self.has_history() { &["-x"] } else { &[] };
        // Only the array shows what its waiting elements depend on.
        let id = native(
            crate::scheduler::insight::plain_id(job),
            job.index.is_some(),
            job.index.filter(|_| job.started_at.is_some()),
        );
        let job = job.clone();
        self.qstat.jobs(options, vec![id]).map(move |records| pbs_family::insight::read(&job, &records))
    }

    fn entry(&self, job: &Job, _: Option<&Token>) -> Query<Entry> {
        Query::Done(Entry::through_ssh(job, Some(("PBS_JOBID", "PBS_ARRAY_INDEX"))))
    }

    fn control(&self, request: Control) -> Query<()> {
        match request.verb {
            Verb::Hold | Verb::Release if !request.indices.is_empty() => self.hold_elements(request),
            Verb::Cancel if request.indices.is_empty() => self.dependents.cancel(request),
            Verb::Cancel => elements::cancel(request),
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
        // OpenPBS's qdel aborts if an array's id comes before a plain one.
        if verb == Verb::Cancel && jobs.iter().any(|job| job.is_array) {
            return Query::ready(false);
        }
        control::together(verb, &jobs, |ids| self.qstat.jobs(&[], ids))
    }

    fn update(&self, update: Update) -> Query<Setting> {
        pbs_family::update::apply(update, self.longest_name())
    }

    fn nodes(&self) -> Query<Vec<Node>> {
        machine::nodes(self.qstat, self.profile.clone())
    }

    fn queues(&self) -> Query<Vec<Queue>> {
        let (qstat, default) = (self.qstat, self.server.settings.text("default_queue"));
        Query::read(qstat.command(["-Q"], []), move |output| {
            let queues = qstat.records(&output, "Queue", "Queue:")?;
            Ok(queues.iter().map(|queue| pbs_family::machine::queue(queue, default.as_deref())).collect())
        })
    }
}
