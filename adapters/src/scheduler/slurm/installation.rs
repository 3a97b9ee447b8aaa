//! What `scontrol show config` says about the Slurm at hand.

use super::{accounting::Accounting, bluegene::Torus, environment::client, machine};
use crate::{
    profile::Generation,
    query::{Command, Ending, Query},
    scheduler::{MpiPlugins, Site},
    shell::ShellFile,
};
use rmproxy_protocol::{ErrorKind, Indices};
use std::sync::{Arc, OnceLock};

pub(super) struct Slurm {
    pub user: String,
    pub version: String,
    /// The year and month of the version.
    pub release: (u32, u32),
    pub cluster_name: Option<String>,
    pub accounting: Option<Accounting>,
    /// One more than the highest index.
    pub max_array_size: Option<u32>,
    pub max_array_tasks: Option<u32>,
    pub requeue_exit_codes: Vec<i32>,
    /// The profile's, or else the machine's.
    pub generation: Option<Generation>,
    pub takes_bluegene_jobs: bool,
    /// A site's plugin may change a job's partition or size.
    pub rewrites_jobs: bool,
    /// It has a task plugin, which binds ranks to cores.
    pub binds_steps: bool,
    /// sinfo may leave out cloud nodes that are powered down.
    pub may_hide_nodes: bool,
    /// Set if Slurm itself runs a BlueGene, and not only the profile says so.
    pub torus: Option<Torus>,
    /// `MpiDefault`, unless that is `none`.
    pub mpi_default: Option<String>,
    /// Filled at the first use.
    pub mpi_plugins: Arc<OnceLock<Option<MpiPlugins>>>,
}

/// Only a distribution's package is known to keep its configuration in these places. A Slurm that finds its
/// controller through DNS has none, so the benefit of the doubt ends only where Grid Engine is installed too.
const MAY_BE_CONFIGURED: ShellFile = ShellFile(include_str!("may_be_configured.sh"));

/// Even `sbatch --version` would ask DNS for a controller.
pub(super) fn may_be_configured() -> Query<bool> {
    Query::read(Command::new("/bin/sh", ["-c", &MAY_BE_CONFIGURED.code()]), |output| {
        Ok(output.ending != Ending::Exited(1))
    })
}

fn setting<'a>(config: &'a str, key: &str) -> Option<&'a str> {
    let mut settings = config.lines().filter_map(|line| line.split_once('='));
    let value = settings.find(|(name, _)| name.trim() == key)?.1.trim();
    (value != "(null)").then_some(value)
}

fn release(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

fn generation(config: &str) -> Option<Generation> {
    config.lines().find_map(|line| match line.strip_prefix("Bluegene/")?.chars().next()? {
        'L' => Some(Generation::L),
        'P' => Some(Generation::P),
        'Q' => Some(Generation::Q),
        _ => None,
    })
}

impl Slurm {
    pub(super) fn open(site: &Site) -> Query<Self> {
        let user = site.user.to_owned();
        let profile = site.profile.bluegene.clone();
        Query::run(client("scontrol", ["show", "config"]), move |output| {
            let config = output.stdout_text();
            let get = |key| setting(&config, key);
            let version = get("SLURM_VERSION").filter(|_| output.succeeded());
            let Some((version, release)) = version.and_then(|version| Some((version, release(version)?))) else {
                let failure = output.failure(ErrorKind::SchedulerUnavailable);
                let names_several = output.stderr_text().contains("Only one cluster");
                let hint = "name a single cluster in SLURM_CLUSTERS or SBATCH_CLUSTERS";
                return Query::Done(Err(if names_several { failure.hint(hint) } else { failure }));
            };
            let is_bluegene = get("SelectType") == Some("select/bluegene");
            let has_accounting = get("AccountingStorageType").is_some_and(|kind| !kind.ends_with("/none"));
            let stores_comments = get("AccountingStoreFlags").is_some_and(|flags| flags.contains("job_comment"))
                || get("AccountingStoreJobComment").is_some_and(|flag| flag.eq_ignore_ascii_case("yes"));
            let requeue_exit_codes = ["RequeueExit", "RequeueExitHold"]
                .into_iter()
                .filter_map(|key| get(key)?.parse::<Indices>().ok())
                .flat_map(|codes| codes.as_slice().iter().map(|&code| code as i32).collect::<Vec<_>>());
            let forced = profile.as_ref().and_then(|profile| profile.generation);
            let slurm = Self {
                user,
                version: version.into(),
                release,
                cluster_name: get("ClusterName").map(String::from),
                accounting: None,
                max_array_size: get("MaxArraySize").and_then(|size| size.parse().ok()),
                max_array_tasks: get("SchedulerParameters")
                    .and_then(|all| all.split(',').find_map(|one| one.strip_prefix("max_array_tasks=")?.parse().ok())),
                requeue_exit_codes: requeue_exit_codes.collect(),
                generation: forced.or_else(|| generation(&config).filter(|_| is_bluegene)),
                takes_bluegene_jobs: is_bluegene || profile.is_some(),
                rewrites_jobs: get("JobSubmitPlugins").or(get("CliFilterPlugins")).is_some(),
                binds_steps: get("TaskPlugin").is_some_and(|plugins| !plugins.ends_with("none")),
                may_hide_nodes: get("ResumeProgram").is_some(),
                torus: None,
                mpi_default: get("MpiDefault").filter(|name| !["none", "openmpi"].contains(name)).map(String::from),
                mpi_plugins: Arc::default(),
            };
            let opened = if has_accounting {
                Accounting::open(slurm.cluster_name.clone(), stores_comments)
                    .map(move |accounting| Self { accounting: Some(accounting), ..slurm })
            } else {
                Query::ready(slurm)
            };
            if is_bluegene { opened.and_then(Self::with_torus) } else { opened }
        })
    }

    fn with_torus(self) -> Query<Self> {
        machine::nodes().map(move |midplanes| Self { torus: Some(Torus::of(&midplanes)), ..self })
    }
}
