//! The schedulers that a profile can name.

use super::Scheduler;
use crate::{directive::Dialect, job::overrides::Target, profile::Profile, query::Query};
use rmproxy_protocol::reading::{near_match, quoted};
use std::{fmt, str::FromStr, sync::Arc};

/// In the order in which they are detected.
const SCHEDULERS: &[&Registration] = &[
    &super::slurm::REGISTRATION,
    &super::pbs::REGISTRATION,
    &super::torque::REGISTRATION,
    &super::lsf::REGISTRATION,
    &super::gridengine::REGISTRATION,
    &super::custom::REGISTRATION,
    &super::local::REGISTRATION,
];

pub(super) struct Registration {
    pub name: &'static str,
    pub programs: &'static [&'static str],
    /// Tells it from other schedulers with the same programs. It must not need the controller.
    pub recognise: fn() -> Query<bool>,
    /// Variables that say which installation the commands talk to.
    pub site_variables: &'static [&'static str],
    /// How its batch scripts are written.
    pub dialect: Option<&'static Dialect>,
    pub open: fn(&Site) -> Query<Arc<dyn Scheduler>>,
}

/// What an adapter is told about where it runs.
pub struct Site<'a> {
    pub profile: &'a Profile,
    /// The login name, or the uid where no name is known.
    pub user: &'a str,
}

#[derive(Clone, Copy)]
pub struct SchedulerKind(&'static Registration);

impl SchedulerKind {
    pub const CUSTOM: Self = Self(&super::custom::REGISTRATION);
    pub const LOCAL: Self = Self(&super::local::REGISTRATION);

    pub fn all() -> impl Iterator<Item = Self> {
        SCHEDULERS.iter().copied().map(Self)
    }

    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// These are all on the PATH where this scheduler is installed.
    pub fn programs(self) -> &'static [&'static str] {
        self.0.programs
    }

    /// Given that its programs are there, whether they are this scheduler's.
    pub fn recognise(self) -> Query<bool> {
        (self.0.recognise)()
    }

    /// Every command gets the cluster's values of these, whatever a client's environment or
    /// `Command::unset` says, so that a job is polled where it was submitted.
    pub fn site_variables(self) -> &'static [&'static str] {
        self.0.site_variables
    }

    /// The variable that the submit command obeys where the site variable `name` is not set.
    pub fn fallback_variable(name: &str) -> Option<&'static str> {
        super::slurm::fallback_variable(name)
    }

    /// A cluster with this scheduler, as a spec's `clusters` see it.
    pub fn target(self, name: String, neighbours: Vec<String>) -> Target {
        Target { name, scheduler: self.name(), schedulers: Self::all().map(Self::name).collect(), neighbours }
    }

    pub(crate) fn dialect(self) -> Option<&'static Dialect> {
        self.0.dialect
    }

    /// Asks the installation what it is. It fails while the controller is down, and is then repeated.
    pub fn open(self, site: &Site) -> Query<Arc<dyn Scheduler>> {
        (self.0.open)(site)
    }
}

impl PartialEq for SchedulerKind {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl FromStr for SchedulerKind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::all().find(|kind| kind.name().eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
            let names: Vec<_> = Self::all().map(Self::name).collect();
            match near_match(text, names.iter().copied()) {
                Some(meant) => format!("unknown scheduler {}; did you mean `{meant}`?", quoted(text)),
                None => format!("unknown scheduler {}: use one of {}", quoted(text), names.join(", ")),
            }
        })
    }
}

impl fmt::Display for SchedulerKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for SchedulerKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

rmproxy_protocol::text_value!(SchedulerKind, {
    "type": "string",
    "enum": (SchedulerKind::all().map(SchedulerKind::name).collect::<Vec<_>>())
});
