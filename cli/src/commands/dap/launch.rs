//! This machine's part of `launch`: it reads the spec, syncs, builds and submits.

use crate::{
    arguments::{Options, Steps},
    commands::{debug::RANKS_WAIT, project, records::origin},
    exit::Exit,
    job_source, terminal,
};
use rmproxy_client::link::Link;
use rmproxy_protocol::{
    ErrorKind, JobKey, Result, Spec,
    dap::{JobName, Request},
    messages::{Feature, SubmitParams},
    methods::JobSubmit,
    project::FILE_NAME,
    reading,
};
use serde::Deserialize;
use serde_json::{Value, json};
use std::path::Path;
use tokio_util::sync::CancellationToken;

/// Editors add fields of their own.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Launch {
    spec: Option<Value>,
    #[serde(rename = "in")]
    within: Option<JobName>,
    stop_on_entry: Option<bool>,
    no_debug: Option<bool>,
    group_ranks: Option<bool>,
}

/// Gives the arguments with which the daemon's adapter takes over.
pub(super) async fn submit(
    options: &Options,
    link: &mut Link,
    request: &Request,
    leaving: &CancellationToken,
) -> Result<Value> {
    let Launch { spec, within, stop_on_entry, no_debug, group_ranks } = request.arguments()?;
    let mut spec = read_spec(options, spec)?;
    spec.wait_for_debugger = spec.wait_for_debugger.or(Some(RANKS_WAIT)).filter(|_| no_debug != Some(true));
    options.project.iter().for_each(|project| project.place(&mut spec));
    let steps = Steps { no_sync: false, no_build: false, no_fetch: true, force: false };
    let listing = project::start_listing(options, &spec, steps);
    let freeze = match leaving
        .run_until_cancelled(project::sync_and_build(link, options, &spec, listing, project::has_build(&spec)))
        .await
    {
        Some(Ok(freeze)) => freeze,
        Some(Err(Exit::Failed(error))) => return Err(error),
        _ => return Err(ErrorKind::InvalidState.error("the launch was given up before the job was submitted")),
    };
    let (built, within) = (project::has_build(&spec).then_some(true), within.map(|job| job.0));
    let is_recorded = link.client().has(Feature::Records);
    let origin = if is_recorded { origin::with_git(options, origin::here(options, None)).await.ok() } else { None };
    let params = SubmitParams {
        cluster: options.cluster(),
        key: Some(JobKey::generate()),
        spec,
        no_lint: None,
        built,
        freeze,
        fresh: None,
        origin: origin.map(Box::new),
        within,
    };
    let job = link.insist::<JobSubmit>(&params).await.inspect_err(|error| terminal::diagnose(&error.diagnostics))?;
    terminal::diagnose(&job.diagnostics);
    Ok(json!({"job": job.reference(), "stopOnEntry": stop_on_entry, "noDebug": no_debug, "groupRanks": group_ranks}))
}

fn read_spec(options: &Options, spec: Option<Value>) -> Result<Spec> {
    match spec {
        Some(Value::String(file)) => {
            refuse_other_project(options, Path::new(&file))?;
            job_source::read_spec(&file)
        }
        Some(spec @ Value::Object(_)) => {
            #[derive(Deserialize)]
            struct Named {
                spec: Spec,
            }
            reading::from_params::<Named>(&json!({"spec": spec}).to_string()).map(|named| named.spec)
        }
        _ => Err(ErrorKind::InvalidParams
            .error("`launch` needs a `spec`")
            .hint(r#"give a spec's path, or an object such as {"command": ["./heat"], "tasks": 4}"#)),
    }
}

/// The project names the host, so such a spec would run in the wrong place.
fn refuse_other_project(options: &Options, spec: &Path) -> Result<()> {
    let Ok(spec) = spec.canonicalize() else { return Ok(()) };
    let own = options.project.as_ref().and_then(|project| project.root.canonicalize().ok());
    let here = std::env::current_dir().and_then(|here| here.canonicalize()).unwrap_or_default();
    match spec.ancestors().skip(1).find(|folder| folder.join(FILE_NAME).is_file()) {
        Some(root) if Some(root) != own.as_deref() && !here.starts_with(root) => Err(ErrorKind::InvalidParams
            .error(format!("the spec is in the project {}, and the adapter was started outside it", root.display()))
            .hint("let the editor start `proxyctl dap` in that folder")),
        _ => Ok(()),
    }
}
