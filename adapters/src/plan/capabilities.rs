//! What a cluster can do, and the refusal of a job that needs more.

use crate::{job::ResolvedJob, launcher, profile::Profile, scheduler::Scheduler};
use rmproxy_protocol::{Capabilities, ErrorKind, Result};

/// The scheduler's capabilities, with what the profile adds.
pub fn capabilities(profile: &Profile, scheduler: &dyn Scheduler) -> Capabilities {
    let own = Capabilities { unsupported_fields: unsupported_fields(scheduler), ..scheduler.capabilities() };
    let generation = launcher::bluegene::generation(profile, &own);
    Capabilities {
        launchers: launcher::names(generation, profile, scheduler).into_iter().map(String::from).collect(),
        interconnects: profile.interconnects.keys().cloned().collect(),
        bluegene: generation.map(|generation| generation.to_string().to_lowercase()),
        bluegene_choices: generation.map(launcher::bluegene::choices),
        directive_prefix: profile.scheduler.dialect().map(|dialect| dialect.prefix.into()),
        ..own
    }
}

fn unsupported_fields(scheduler: &dyn Scheduler) -> Vec<String> {
    let mut fields = scheduler.capabilities().unsupported_fields;
    if fields.iter().any(|field| field == "array") {
        fields.extend(["parameters".into(), "parameters_text".into()]);
    }
    fields.extend(scheduler.job_shell().requeue.is_none().then(|| "checkpoint".into()));
    fields
}

pub(super) fn refuse_unsupported(job: &ResolvedJob, profile: &Profile, scheduler: &dyn Scheduler) -> Result<()> {
    let unsupported = unsupported_fields(scheduler);
    // A sweep that cannot run at all need not hear of the profile's defaults.
    let of_sweep = unsupported.iter().find(|field| job.has("parameters_text") && job.is_explicit(field));
    let Some(field) = of_sweep.or_else(|| unsupported.iter().find(|field| job.has(field))) else { return Ok(()) };
    let place = if job.is_explicit(field) { "the job" } else { "the profile's `defaults`" };
    let error =
        ErrorKind::Unsupported.in_field(field, format!("this cluster ({}) does not support it", profile.scheduler));
    Err(error.hint(format!("remove it from {place}, or choose another cluster")))
}
