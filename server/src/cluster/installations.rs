//! Which installation of its scheduler a cluster talks to.
//!
//! Variables such as SLURM_CLUSTERS send one profile's commands to different controllers, whose ids overlap. A cluster
//! is bound to one of them, and stays so while it has work there: each job's intent names its installation, so that
//! holds across daemons. A shell that points elsewhere meanwhile gets a cluster of its own, named `PROFILE@OTHER`.

use super::{
    Backend, Cluster,
    environment::{SiteEnvironment, folder_of_programs, site_variables_in},
};
use crate::{
    jobs::JobCell,
    limits,
    state::Installation,
    sys::process::{Caller, Environment, own_environment},
};
use rmproxy_adapters::{profile::Profile, scheduler::SchedulerKind};
use rmproxy_protocol::{Diagnostic, Health, Result};
use std::{
    cell::Cell,
    hash::{Hash, Hasher},
    sync::Arc,
};
use tokio::time::Instant;

/// Stands between a profile's name and the mark of another installation.
pub(super) const SEPARATOR: char = '@';

#[derive(Default)]
pub(super) struct Binding {
    installation: Option<Installation>,
    /// When a submit was last sent here.
    leased: Option<Instant>,
}

/// Whether `name`, as a user gives it, stands for `cluster`. A profile's name stands for all its installations.
pub(crate) fn is_named_by(cluster: &str, name: &str) -> bool {
    cluster.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with(SEPARATOR))
}

impl Cluster {
    /// The environment of the profile's commands, before they are pointed at an installation.
    pub(super) async fn environment(&self, profile: &Arc<Profile>, anew: bool) -> Result<SiteEnvironment> {
        let mut last = self.environment.lock().await;
        match &*last {
            Some((of, environment)) if Arc::ptr_eq(of, profile) && !anew => Ok(environment.clone()),
            _ => {
                let environment = SiteEnvironment::for_profile(&self.shared, profile).await?;
                Ok(last.insert((profile.clone(), environment)).1.clone())
            }
        }
    }

    /// Where the scheduler's commands would go in the caller's shell, or without a caller in the daemon's.
    pub(super) async fn installation_for(&self, caller: Option<&Caller>) -> Result<Installation> {
        let profile = self.profile()?;
        let site = self.environment(&profile, false).await?;
        let shell = caller.and_then(|caller| shell_of(&profile, caller)).unwrap_or_else(|| Arc::new(own_environment()));
        let (usual, mut variables) =
            (site_variables_in(&profile, site.variables()), site_variables_in(&profile, &shell));
        variables.extend(site.pinned.clone());
        let mut programs = site.programs.clone();
        if variables != usual || programs.is_none() {
            match folder_of_programs(&profile, shell.get("PATH").map_or("", String::as_str)).await {
                Some(theirs) if profile.setup.is_empty() => programs = Some(theirs),
                Some(_) => {}
                // A shell without the scheduler has not chosen to leave its variables unset.
                None => variables = usual.into_iter().chain(variables).collect(),
            }
        }
        let installation = Installation { variables, programs };
        Ok(self.of_enclosing_job(&shell, &installation).unwrap_or(installation))
    }

    /// Inside a job, the scheduler adds the path of its configuration, which means no other installation.
    fn of_enclosing_job(&self, shell: &Environment, found: &Installation) -> Option<Installation> {
        let is_id = |name: &str| name.ends_with("JOB_ID") || name.ends_with("JOBID");
        let id = shell.iter().find(|(name, _)| is_id(name))?.1;
        let jobs =
            self.shared.jobs.select(|job| self.is_unfinished(job, true) && job.tracked().ids().any(|own| own == id));
        jobs.iter().filter_map(|job| job.tracked().intent.installation.as_deref().cloned()).find(|theirs| {
            let mut variables = found.variables.clone();
            variables.retain(|name, value| theirs.variables.contains_key(name) || !value.starts_with('/'));
            variables == theirs.variables
        })
    }

    fn is_unfinished(&self, job: &JobCell, or_in_a_sibling: bool) -> bool {
        let tracked = job.tracked();
        let cluster = &tracked.intent.cluster;
        !tracked.is_final() && (*cluster == self.name || or_in_a_sibling && is_named_by(cluster, &self.profile_name))
    }

    /// The installation that it is bound to. Unfinished jobs decide that, also those of another daemon.
    pub(super) fn installation(&self) -> Option<Installation> {
        let (bound, other) = (self.binding.lock().installation.clone(), Cell::new(None));
        let is_in_use = self.shared.jobs.any(|job| {
            let theirs = self.is_unfinished(job, false).then(|| job.tracked().intent.installation.clone()).flatten();
            let Some(theirs) = theirs else { return false };
            let is_bound_one = bound.as_ref().is_some_and(|bound| bound.is_same(&theirs));
            other.set(Some(*theirs));
            is_bound_one || bound.is_none()
        });
        match other.take().filter(|_| !is_in_use || bound.is_none()) {
            Some(other) => Some(self.bind(other)),
            None => bound,
        }
    }

    /// As it was last decided.
    pub(super) fn bound(&self) -> Option<Installation> {
        self.binding.lock().installation.clone()
    }

    /// False if the job is known to be in another installation than the one that this cluster asks.
    pub(super) fn may_reach(&self, job: &JobCell) -> bool {
        let (binding, tracked) = (self.binding.lock(), job.tracked());
        binding
            .installation
            .as_ref()
            .zip(tracked.intent.installation.as_ref())
            .is_none_or(|(own, theirs)| own.is_same(theirs))
    }

    /// Whether something depends on its staying bound as it is.
    pub(super) fn is_busy(&self) -> bool {
        let is_leased = self.binding.lock().leased.is_some_and(|since| since.elapsed() < limits::SUBMIT_LEASE);
        let is_followed = |job: &JobCell| (job.key.is_some() || job.is_watched()) && self.is_unfinished(job, false);
        is_leased || self.has_subscribers() || self.shared.jobs.any(is_followed)
    }

    pub(super) fn lease(&self) {
        self.binding.lock().leased = Some(Instant::now());
    }

    /// Returns what it is then bound to.
    pub(super) fn bind(&self, installation: Installation) -> Installation {
        let mut binding = self.binding.lock();
        let before = binding.installation.take();
        let is_another = before.as_ref().is_some_and(|before| !before.is_same(&installation));
        let kept = before.filter(|before| !is_another && before.programs.is_some());
        let bound = binding.installation.insert(kept.unwrap_or(installation)).clone();
        drop(binding);
        if is_another {
            tracing::info!(cluster = self.name, variables = ?bound.variables, "follows another installation");
            self.shared.jobs.forget_external(&self.name);
            self.forget_failures();
            self.facts.forget();
            *self.health.lock() = Health::default();
            self.polled.send_replace(None);
        }
        bound
    }

    /// The names for a cluster of this profile in `installation`: one that says what differs, and one that is unique.
    pub(super) fn sibling_names(&self, installation: &Installation) -> [String; 2] {
        let own = self.bound().unwrap_or_default().variables;
        let is_word = |value: &str| {
            (1..=32).contains(&value.len()) && value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let word = installation.variables.iter().find(|(name, value)| own.get(*name) != Some(value) && is_word(value));
        let mut hasher = fnv::FnvHasher::default();
        installation.variables.hash(&mut hasher);
        let digest = format!("{:06x}", hasher.finish() & 0xff_ffff);
        [word.map_or(&digest, |(_, word)| word), &digest].map(|mark| format!("{}{SEPARATOR}{mark}", self.profile_name))
    }

    /// The caller with the site variables that `job` had, so that a new job goes where that one went.
    pub(crate) fn pointed_like(&self, job: &JobCell, mut caller: Caller) -> Caller {
        let (Ok(profile), Some(theirs)) = (self.profile(), job.tracked().intent.installation.clone()) else {
            return caller;
        };
        let names = profile.site_variables();
        let chooses = |name: &String| {
            names.iter().any(|site| site == name || SchedulerKind::fallback_variable(site) == Some(name))
        };
        let pointed = |env: &Environment| {
            let others = env.clone().into_iter().filter(|(name, _)| !chooses(name));
            Arc::new(others.chain(theirs.variables.clone()).collect::<Environment>())
        };
        caller.origin.env = caller.origin.env.as_deref().map(pointed);
        caller.env = pointed(&caller.env);
        caller
    }

    /// Warnings about what a job from `caller` would not get, or where it would not go.
    pub(crate) fn remarks(&self, backend: &Backend, caller: &Caller) -> Vec<Diagnostic> {
        let shell = site_variables_in(&backend.profile, &shell_of(&backend.profile, caller).unwrap_or_default());
        let overruled = backend.runner.environment.pinned.iter().filter_map(|(name, value)| {
            let theirs = shell.get(name).filter(|theirs| *theirs != value)?;
            let message =
                format!("your {name}={theirs} has no effect: the `setup` of {} sets it to {value}", self.profile_name);
            let hint = Some("choose another profile with --cluster, or leave the variable out of `setup`".into());
            Some(Diagnostic { hint, ..Diagnostic::warning("overruled_variable", message) })
        });
        caller.origin.login_warnings.iter().cloned().chain(overruled).collect()
    }
}

/// The environment that chooses the installation. One that a client made up for its jobs does so only if it says which.
fn shell_of(profile: &Profile, caller: &Caller) -> Option<Arc<Environment>> {
    if site_variables_in(profile, &caller.env).is_empty() {
        caller.origin.env.clone()
    } else {
        Some(caller.env.clone())
    }
}
