//! What one profile file may say. Everything is optional, because files are laid over each other.

use super::{
    inside::InsideProfile,
    launcher::LauncherProfile,
    locks::LockedSection,
    settings::{BlueGeneProfile, Generation, InterconnectProfile, LocalProfile, Poll, Profile},
};
use crate::scheduler::{PbsProfile, SchedulerKind, TorqueProfile, gridengine::GridEngineProfile};
use rmproxy_protocol::{BlueGeneMode, Spec, Walltime, reading::quoted, text_value};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::{collections::BTreeMap, fmt, num::NonZeroU32, str::FromStr, time::Duration};

/// A cluster: which scheduler it has, and what a site or user has set for it.
#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Profile")]
pub(crate) struct ProfileFile {
    /// The version of this format, which is 1.
    version: Option<NonZeroU32>,
    pub scheduler: Option<SchedulerKind>,
    /// Requests that name no cluster go here.
    default: Option<bool>,
    /// Shell code that makes the scheduler's commands and `module` available.
    pub setup: Option<Vec<String>>,
    /// What a command job gets where its spec says nothing.
    pub defaults: Option<Spec>,
    poll: Option<PollSection>,
    /// In a site's file: what no user can override, for every cluster on the host.
    pub(super) locked: Option<LockedSection>,
    /// How long one scheduler command may take.
    command_timeout: Option<Period>,
    bluegene: Option<BlueGeneSection>,
    /// The networks that a job can choose from, by name.
    pub(super) interconnects: Option<BTreeMap<String, Option<InterconnectSection>>>,
    /// More launchers, by name.
    launchers: Option<BTreeMap<String, LauncherProfile>>,
    /// What `auto` chooses for a program whose MPI is not known. By default, the scheduler's own launcher.
    fallback_launcher: Option<String>,
    /// How `exec`, `shell`, `forward` and `top` reach a job's nodes.
    inside: Option<InsideProfile>,
    gridengine: Option<GridEngineProfile>,
    pub(super) local: Option<LocalSection>,
    lsf: Option<crate::scheduler::LsfProfile>,
    pbs: Option<PbsProfile>,
    torque: Option<TorqueProfile>,
    custom: Option<crate::scheduler::custom::CustomProfile>,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PollSection {
    /// How often the scheduler is asked while somebody watches a job.
    pub interval: Option<Period>,
    /// The scheduler is never asked more often than this.
    pub min_interval: Option<Period>,
    /// How long one answer about nodes or queues serves all clients. At least `min_interval`.
    pub nodes_interval: Option<Period>,
    /// How long a job may be absent before it is `lost`.
    grace: Option<Period>,
}

#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct BlueGeneSection {
    /// By default, what the scheduler says.
    generation: Option<Generation>,
    /// The mode of jobs that name none.
    mode: Option<BlueGeneMode>,
    /// The path of IBM's mpirun.
    mpirun: Option<String>,
}

#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct InterconnectSection {
    /// The node feature, parallel environment or resource value. By default, the interconnect's name.
    pub r#match: Option<String>,
    /// Variables to set in a job that gets this interconnect.
    pub env: Option<BTreeMap<String, String>>,
    /// More arguments for the launcher of such a job.
    pub launcher_args: Option<Vec<String>>,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct LocalSection {
    /// The cores that `local` jobs share. By default, all.
    pub cores: Option<NonZeroU32>,
}

/// A `Walltime`, or a number of milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Period(pub Duration);

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        match lower.strip_suffix("ms").map(|count| count.trim().parse::<NonZeroU32>()) {
            Some(Ok(count)) => Ok(Self(Duration::from_millis(count.get().into()))),
            Some(Err(_)) => Err(format!("{} is not a time: write it as 500ms, 30s or 2m", quoted(text))),
            None if lower.parse::<f64>().is_ok() => {
                Err(format!("the time {} needs a unit, as in 500ms, 30s or 2m", quoted(text)))
            }
            None => text.parse().map(|time: Walltime| Self(time.duration())),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.subsec_millis() {
            0 => write!(f, "{}s", self.0.as_secs()),
            _ => write!(f, "{}ms", self.0.as_millis()),
        }
    }
}

text_value!(Period, {
    "type": "string",
    "description": "A length of time with its unit.",
    "examples": ["500ms", "30s", "2m"]
});

impl ProfileFile {
    pub(super) fn poll(&self) -> PollSection {
        self.poll.unwrap_or_default()
    }

    /// Fills in what the files left out.
    pub(super) fn complete(self, scheduler: SchedulerKind) -> Profile {
        let usual = Profile::detected(scheduler);
        let or = |period: Option<Period>, usual| period.map_or(usual, |period| period.0);
        let poll = self.poll();
        let interval = or(poll.interval, usual.poll.interval);
        let min_interval = or(poll.min_interval, usual.poll.min_interval.min(interval));
        let interconnects = self.interconnects.into_iter().flatten().map(|(name, section)| {
            let InterconnectSection { r#match, env, launcher_args } = section.unwrap_or_default();
            let matches = r#match.unwrap_or_else(|| name.clone());
            let (env, launcher_args) = (env.unwrap_or_default(), launcher_args.unwrap_or_default());
            (name, InterconnectProfile { matches, env, launcher_args })
        });
        Profile {
            scheduler,
            default: self.default.unwrap_or_default(),
            setup: self.setup.unwrap_or_default(),
            defaults: self.defaults.unwrap_or_default(),
            poll: Poll {
                interval: interval.max(min_interval),
                min_interval,
                nodes_interval: or(poll.nodes_interval, min_interval).max(min_interval),
                grace: or(poll.grace, usual.poll.grace),
            },
            command_timeout: or(self.command_timeout, usual.command_timeout),
            bluegene: self.bluegene.map(|BlueGeneSection { generation, mode, mpirun }| BlueGeneProfile {
                generation,
                mode,
                mpirun,
            }),
            interconnects: interconnects.collect(),
            launchers: self.launchers.unwrap_or_default(),
            fallback_launcher: self.fallback_launcher,
            inside: self.inside.unwrap_or_default(),
            gridengine: self.gridengine.unwrap_or_default(),
            local: LocalProfile { cores: self.local.and_then(|local| local.cores), ..usual.local },
            lsf: self.lsf.unwrap_or_default(),
            pbs: self.pbs.unwrap_or_default(),
            torque: self.torque.unwrap_or_default(),
            custom: self.custom.filter(|_| scheduler == SchedulerKind::CUSTOM),
            overruled: Vec::new(),
        }
    }
}
