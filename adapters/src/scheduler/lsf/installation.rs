//! What this LSF is, how its site has set it up, and how its commands are called.

use super::{machine, queue};
use crate::{
    query::{Command, Query},
    scheduler::{Site, probe::unless_withheld},
};
use rmproxy_protocol::{ErrorKind, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Without it, a command waits for a dead controller for ever.
pub(super) const TRIES: (&str, &str) = ("LSB_NTRIES", "3");

/// What differs between LSF sites.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LsfProfile {
    /// What `rusage[mem=]` counts for. By default, `slot` with RESOURCE_RESERVE_PER_TASK, and else `host`.
    pub reserve_memory_per: Option<MemoryScope>,
    /// What `-M` counts for. By default, `job`.
    pub limit_memory_per: Option<MemoryScope>,
    /// The string resource whose values the interconnects match. By default, each is a Boolean resource.
    pub interconnect_resource: Option<String>,
    /// Whether bhist works on this host. By default, true.
    pub history: Option<bool>,
    /// How many event logs bhist searches. By default 0, which is all.
    pub history_logs: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemoryScope {
    Slot,
    Host,
    Job,
}

pub(super) struct Lsf {
    pub version: String,
    pub profile: LsfProfile,
    pub reserves_memory_per: MemoryScope,
    /// Those of all queues together.
    pub requeue_exit_codes: Vec<i32>,
    /// The `match` values of the profile's interconnects.
    pub interconnects: Vec<String>,
}

/// A command whose output we read.
pub(super) fn command(program: &str, args: impl IntoIterator<Item = impl Into<String>>) -> Command {
    let env = [TRIES, ("TZ", "UTC0"), ("LSB_DISPLAY_YEAR", "Y")];
    Command {
        unset: ["LSB_BJOBS_FORMAT", "LSB_BHOSTS_FORMAT", "LSB_BQUEUES_FORMAT"].map(String::from).into(),
        env: env.map(|(name, value)| (name.into(), value.into())).into(),
        ..Command::new(program, args)
    }
}

/// What a command prints, which must include `mark`: LSF's commands can fail with code 0 and no output.
pub(super) fn text_with(mark: &'static str, command: Command) -> Query<String> {
    Query::read(command, move |output| {
        let text = output.stdout_text();
        let is_answer = output.succeeded() && text.contains(mark);
        if is_answer { Ok(text.into()) } else { Err(output.failure(ErrorKind::SchedulerUnavailable)) }
    })
}

/// OpenLava and Slurm's wrappers have the same commands. lsid needs the controller, so it is asked only where
/// bsub does not tell, as when a site has put its own script in its place.
pub(super) fn recognise() -> Query<bool> {
    Query::run(command("bsub", ["-V"]), |output| {
        if output.stderr_text().contains(" LSF ") || output.stdout_text().contains(" LSF ") {
            return Query::ready(true);
        }
        Query::read(command("lsid", [""; 0]), |output| Ok(output.stdout_text().contains(" LSF ")))
    })
}

fn version(lsid: &str) -> Result<String> {
    let product = lsid.lines().find(|line| line.contains("LSF")).unwrap_or_default();
    let release = |word: &str| word.split_once('.')?.0.parse::<u32>().ok();
    match product.split([' ', ',']).find(|word| release(word).is_some()) {
        Some(version) if release(version) >= Some(10) => Ok(version.into()),
        found => {
            let message = format!("LSF 10.1 or later is needed, and this is {}", found.unwrap_or("something else"));
            Err(ErrorKind::Unsupported.error(message).hint("describe the cluster with `scheduler: custom`"))
        }
    }
}

fn reserves_per_slot(parameters: &str) -> bool {
    parameters.lines().filter_map(|line| line.split_once('=')).any(|(name, value)| {
        ["RESOURCE_RESERVE_PER_TASK", "RESOURCE_RESERVE_PER_SLOT"].contains(&name.trim())
            && value.trim().starts_with(['Y', 'y'])
    })
}

impl Lsf {
    pub(super) fn open(site: &Site) -> Query<Self> {
        let profile = site.profile.lsf.clone();
        let interconnects = site.profile.interconnects.values().map(|found| found.matches.clone()).collect();
        let release = text_with("cluster name", command("lsid", [""; 0])).and_then(|text| Query::Done(version(&text)));
        release.and_then(|version| {
            let ask_parameters = || text_with("=", command("bparams", ["-a"]));
            unless_withheld(ask_parameters, queue::poll).and_then(|parameters| {
                let parameters = parameters.unwrap_or_default();
                let usual = if reserves_per_slot(&parameters) { MemoryScope::Slot } else { MemoryScope::Host };
                unless_withheld(machine::queue_descriptions, queue::poll).map(move |queues| Self {
                    version,
                    reserves_memory_per: profile.reserve_memory_per.unwrap_or(usual),
                    requeue_exit_codes: machine::requeue_exit_codes(&queues.unwrap_or_default()),
                    profile,
                    interconnects,
                })
            })
        })
    }
}
