//! A cluster's profile: which scheduler it has, and what a site or user has set for it.

use crate::scheduler::SchedulerKind;
use rmproxy_protocol::{BlueGeneMode, Spec};
use std::{collections::BTreeMap, num::NonZeroU32, time::Duration};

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
    pub local: LocalProfile,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Poll {
    pub interval: Duration,
    /// The scheduler is never polled more often than this.
    pub min_interval: Duration,
    /// How long a job may be absent before it is `lost`.
    pub grace: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    L,
    P,
    Q,
}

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
}

impl Profile {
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
                grace: Duration::from_millis(grace),
            },
            command_timeout: Duration::from_secs(60),
            bluegene: None,
            interconnects: BTreeMap::new(),
            local: LocalProfile::default(),
        }
    }
}
