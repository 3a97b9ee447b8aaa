//! IBM BlueGene: `mpirun` on generations L and P, `srun` on Q.

mod block;
mod line;
mod options;

pub(super) use block::Block;

use crate::{
    job::Attributes,
    profile::{Generation, Profile},
    scheduler::Scheduler,
};
use rmproxy_protocol::{BlueGeneChoices, Capabilities, ErrorKind, Result};

pub(crate) fn generation(profile: &Profile, scheduler: &Capabilities) -> Option<Generation> {
    let written = profile.bluegene.as_ref().and_then(|bluegene| bluegene.generation);
    written.or_else(|| scheduler.bluegene.as_deref()?.parse().ok())
}

pub(crate) fn choices(generation: Generation) -> BlueGeneChoices {
    let mappings = if generation == Generation::Q { ["ABCDET", "TABCDE"] } else { ["XYZT", "TXYZ"] };
    BlueGeneChoices {
        modes: block::modes(generation).iter().map(|(mode, _)| mode.to_string()).collect(),
        mappings: mappings.map(String::from).into(),
        conn_types: options::conn_types(generation).iter().map(ToString::to_string).collect(),
    }
}

/// The cluster's generation, if it is a BlueGene and the spec's options suit it.
pub(crate) fn machine(
    profile: &Profile,
    scheduler: &dyn Scheduler,
    attributes: &Attributes,
) -> Result<Option<Generation>> {
    let fix = "add `bluegene: {generation: p}` to the profile, with l, p or q";
    match (generation(profile, &scheduler.capabilities()), &attributes.bluegene) {
        (Some(generation), Some(given)) => options::check(generation, given).map(|()| Some(generation)),
        (Some(generation), None) => Ok(Some(generation)),
        (None, _) if profile.bluegene.is_some() => {
            let message = "the profile has `bluegene`, and neither it nor the scheduler names the generation";
            Err(ErrorKind::InvalidProfile.error(message).hint(fix))
        }
        (None, Some(_)) => {
            let error = ErrorKind::Unsupported.in_field("bluegene", "this cluster is not a BlueGene");
            Err(error.hint(format!("leave it out, or {fix}")))
        }
        (None, None) => Ok(None),
    }
}

#[cfg(test)]
mod tests;
