//! A profile as it is used: every setting with its value.

use super::{inside::InsideProfile, launcher::LauncherProfile, locks::LocalCaps};
use crate::scheduler::{PbsProfile, SchedulerKind, TorqueProfile, gridengine::GridEngineProfile};
use rmproxy_protocol::{BlueGeneMode, Diagnostic, Spec, reading::quoted};
use std::{collections::BTreeMap, fmt, num::NonZeroU32, str::FromStr, time::Duration};

/// A profile after its files are merged and its defaults filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    pub scheduler: SchedulerKind,
    /// Requests that name no cluster go here.
    pub default: bool,
    /// Shell code that makes the scheduler's commands and `module` available.
    pub setup: Vec<String>,
    pub defaults: Spec,
    pub poll: Poll,
    /// How long one scheduler command may take.
    pub command_timeout: Duration,
    pub bluegene: Option<BlueGeneProfile>,
    pub interconnects: BTreeMap<String, InterconnectProfile>,
    pub launchers: BTreeMap<String, LauncherProfile>,
    /// What `auto` chooses for a program whose MPI is not known.
    pub fallback_launcher: Option<String>,
    pub inside: InsideProfile,
    pub gridengine: GridEngineProfile,
    pub local: LocalProfile,
    pub lsf: crate::scheduler::LsfProfile,
    pub pbs: PbsProfile,
    pub torque: TorqueProfile,
    pub custom: Option<crate::scheduler::custom::CustomProfile>,
    /// Its settings that gave way to the site's locks.
    pub overruled: Vec<Diagnostic>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Poll {
    pub interval: Duration,
    /// The scheduler is never polled more often than this.
    pub min_interval: Duration,
    /// How long one answer about nodes or queues serves all clients.
    pub nodes_interval: Duration,
    /// How long a job may be absent before it is `lost`.
    pub grace: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    L,
    P,
    Q,
}

impl FromStr for Generation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        [Self::L, Self::P, Self::Q]
            .into_iter()
            .find(|generation| generation.to_string().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| format!("{} is not a BlueGene generation: use l, p or q", quoted(text)))
    }
}

impl fmt::Display for Generation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

rmproxy_protocol::text_value!(Generation, {"type": "string", "enum": ["l", "p", "q", "L", "P", "Q"]});

#[derive(Clone, Debug, PartialEq)]
pub struct BlueGeneProfile {
    /// By default, what the scheduler says.
    pub generation: Option<Generation>,
    pub mode: Option<BlueGeneMode>,
    pub mpirun: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct InterconnectProfile {
    /// The node feature, parallel environment or resource value.
    pub matches: String,
    pub env: BTreeMap<String, String>,
    pub launcher_args: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LocalProfile {
    /// The cores that `local` jobs share. By default, all.
    pub cores: Option<NonZeroU32>,
    pub caps: LocalCaps,
}

impl Profile {
    /// The scheduler's `programs`, or those that the `custom` section names.
    pub fn programs(&self) -> Vec<String> {
        let described = self.custom.iter().flat_map(|custom| custom.programs()).cloned();
        let mut programs: Vec<_> =
            self.scheduler.programs().iter().map(|name| name.to_string()).chain(described).collect();
        programs.dedup();
        programs
    }

    /// The scheduler's `site_variables`, or those that the `custom` section names.
    pub fn site_variables(&self) -> Vec<String> {
        let described = self.custom.iter().flat_map(|custom| custom.site_variables()).cloned();
        self.scheduler.site_variables().iter().map(|name| name.to_string()).chain(described).collect()
    }

    /// Whether the scheduler may list an array's elements only as their turn comes, as HTCondor does under a throttle.
    pub fn may_list_elements_late(&self) -> bool {
        self.custom.is_some()
    }

    /// The profile of a cluster that has no file.
    pub fn detected(scheduler: SchedulerKind) -> Self {
        // Asking the local queue costs nobody anything, and it hides nothing for long.
        let (interval, min_interval, grace) =
            if scheduler == SchedulerKind::LOCAL { (2_000, 50, 3_000) } else { (30_000, 2_000, 90_000) };
        Self {
            scheduler,
            default: false,
            setup: Vec::new(),
            defaults: Spec::default(),
            poll: Poll {
                interval: Duration::from_millis(interval),
                min_interval: Duration::from_millis(min_interval),
                nodes_interval: Duration::from_millis(min_interval),
                grace: Duration::from_millis(grace),
            },
            command_timeout: Duration::from_secs(60),
            bluegene: None,
            interconnects: BTreeMap::new(),
            launchers: BTreeMap::new(),
            fallback_launcher: None,
            inside: InsideProfile::default(),
            gridengine: GridEngineProfile::default(),
            local: LocalProfile::default(),
            lsf: Default::default(),
            pbs: PbsProfile::default(),
            torque: TorqueProfile::default(),
            custom: None,
            overruled: Vec::new(),
        }
    }
}
