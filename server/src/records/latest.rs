//! `job.latest_spec`: the spec that a job's submit would send if it were made today.

use super::show::Stored;
use crate::daemon::{Daemon, find};
use rmproxy_adapters::job::{changed, overrides::overrule};
use rmproxy_protocol::{
    ErrorKind, Result, Spec,
    record::{LatestSpec, LatestSpecParams},
};

pub(crate) async fn latest_spec(daemon: &Daemon, params: LatestSpecParams) -> Result<LatestSpec> {
    let found = find(daemon, params.cluster.as_deref(), &params.job).await?;
    let Stored { job, spec, submission } = Stored::of(daemon, &found).await?;
    let unrecorded = |what: &str| {
        let message = format!("no {what} is on record for job {}", job.label());
        ErrorKind::NotFound.error(message).hint("submit its spec or script anew")
    };
    let stored = spec.ok_or_else(|| unrecorded("spec"))?;
    let Some(mut today) = params.spec else {
        if stored.script_text.is_some() {
            return Err(unrecorded("file of the script"));
        }
        return Ok(LatestSpec { spec: stored, flags: None });
    };
    let flags = match submission.origin.and_then(|origin| origin.flags) {
        Some(flags) => *flags,
        // All that a script's job had beside the script came from flags.
        None if stored.command.is_none() && beside_script(&today) == Spec::default() => beside_script(&stored),
        None => Spec::default(),
    };
    overrule(&mut today, &flags);
    let mut spec = changed(&today, &flags)?;
    if flags.parameters.is_some() && spec.parameters == stored.parameters && spec.parameters_text.is_none() {
        spec.parameters_text = stored.parameters_text;
    }
    if spec.command.is_some() && spec.stdin.is_none() && spec.stdin_text.is_none() {
        // It was piped in.
        spec.stdin_text = stored.stdin_text;
    }
    Ok(LatestSpec { spec, flags: Some(Box::new(flags)) })
}

fn beside_script(spec: &Spec) -> Spec {
    Spec { script: None, script_text: None, script_name: None, cwd: None, ..spec.clone() }
}
