//! `resubmit`: a job again, as it was or with today's code.

use super::{
    interruptible, project,
    records::{
        origin::{self, Place},
        record_of,
    },
    submit::{KeyedSubmit, print_preview, see_through, send_and_print},
};
use crate::{
    arguments::{Options, Resubmission, Steps},
    exit::Outcome,
    interrupts::even_if_files_hang,
    job_source,
    terminal::{self, drawing::Source},
};
use rmproxy_adapters::job::changed;
use rmproxy_client::{
    link::Link,
    project::{Listing, Mode, sync},
};
use rmproxy_protocol::{
    Error, ErrorKind, JobKey, JobRef, Result, Spec, State,
    explain::ResubmitParams,
    messages::{Feature, StatusParams},
    methods::{JobLatestSpec, JobPreviewResubmit, JobResubmit, JobStatus},
    record::{Code, JobRecord, LatestSpec, LatestSpecParams, Origin, some_of},
};

const STEPS: Steps = Steps { no_sync: false, no_build: false, no_fetch: false, force: false };

pub(super) async fn resubmit(options: &Options, again: Resubmission) -> Outcome {
    let (key, mut changes) = (again.key.clone().unwrap_or_else(JobKey::generate), Spec::default());
    again.flags.clone().apply(&mut changes)?;
    let is_latest = again.latest || again.from.is_some();
    let mut params = ResubmitParams {
        cluster: options.cluster(),
        job: again.job.clone(),
        key: Some(key.clone()),
        changes,
        failed_only: again.failed,
        force: again.force,
        no_lint: again.no_lint.then_some(true),
        code: is_latest.then_some(Code::Latest).or(again.exact.then_some(Code::Exact)),
        freeze: None,
        spec: None,
        go_on: (again.go_on || again.fresh).then_some(again.go_on),
        origin: None,
    };
    let (link, spec) = interruptible(prepare(options, &again, &mut params)).await?;
    let script = Source { name: "the job's script".into(), text: spec.script_text.clone().unwrap_or_default() };
    if again.dry_run {
        let preview = interruptible(async { Ok(link.call::<JobPreviewResubmit>(&params).await?) }).await?;
        return print_preview(options, &script, &preview);
    }
    let submit = KeyedSubmit::<JobResubmit> { link, key, params, script, json: options.json };
    match again.follow {
        true => see_through(options, submit, &spec, Steps { no_fetch: again.no_fetch, ..STEPS }, None).await,
        false => send_and_print(options, submit).await,
    }
}

/// Completes `params`, and for today's code syncs and builds. Also gives the new job's spec, as far as it is known.
async fn prepare(options: &Options, again: &Resubmission, params: &mut ResubmitParams) -> Outcome<(Link, Spec)> {
    let mut link = options.connect().await?;
    params.changes.backtrace.map_or(Ok(()), |_| link.require(Feature::Backtrace))?;
    if !link.client().has(Feature::Records) && params.code.is_none() && params.go_on.is_none() && !again.dry_run {
        if options.project.is_some() {
            terminal::note("this runs the files that are on the cluster now; nothing is synced or built");
        }
        return Ok((link, params.changes.clone()));
    }
    link.require(Feature::Records)?;
    let record = record_of(&mut link, options, again.job.clone()).await?;
    // The daemon says why it cannot be repeated.
    let Some(stored) = record.spec.clone() else { return Ok((link, Spec::default())) };
    let unsent = match params.code != Some(Code::Latest) || again.dry_run {
        true => unsent_changes(&mut link, options, &record).await,
        false => Vec::new(),
    };
    let (first, name) = (record.origin.clone().unwrap_or_default(), record.job.label());
    // A job from outside a project does not get this one's files.
    let options = &mut options.on_cluster(&record.job.cluster);
    options.project.take_if(|_| !record.in_project);
    if params.code != Some(Code::Latest) {
        warn_of_edits(options, &record, unsent, again.exact);
        let origin = Origin { command_line: origin::command_line(), ..first };
        let is_here = origin.project.is_none() && options.project.is_none();
        params.origin = match is_here {
            true => origin::with_git(options, origin).await.ok().map(Box::new),
            false => Some(Box::new(Origin { git: None, ..origin })),
        };
        return Ok((link, changed(&stored, &params.changes)?));
    }

    if (first.project.is_some() || record.frozen) && !record.in_project {
        let message = format!("job {name} belongs to a project that this folder is not in");
        return Err(ErrorKind::InvalidParams.error(message).hint("run this command in that project").into());
    }
    let (today, origin) = read_again(&mut link, options, &record, again.from.as_deref(), &mut params.changes).await?;
    let origin = origin::with_git(options, origin);
    let mut spec = changed(today.as_ref().unwrap_or(&stored), &params.changes)?;
    spec.cwd = spec.cwd.take().or(record.job.cwd.clone());
    params.spec = today.map(Box::new);
    if again.dry_run {
        if !unsent.is_empty() {
            terminal::note(&format!("it would first sync today's {}", some_of(&unsent)));
        }
    } else if is_worth_building(&mut link, &record, again).await? {
        let listing = project::start_listing(options, &spec, STEPS);
        params.freeze = project::sync_and_build(&mut link, options, &spec, listing, project::has_build(&spec)).await?;
    } else {
        params.freeze = options.project.as_ref().map(|project| project.freeze()).transpose()?.flatten();
    }
    params.origin = origin.await.ok().map(Box::new);
    Ok((link, spec))
}

/// False if the key names the new job already. It refuses a job whose files a sync would change while it runs.
async fn is_worth_building(link: &mut Link, record: &JobRecord, again: &Resubmission) -> Result<bool> {
    let status = |job| StatusParams { cluster: None, job, refresh: true, expand: false };
    if let Some(key) = &again.key
        && link.insist::<JobStatus>(&status(JobRef::from(key))).await.is_ok()
    {
        terminal::note(&format!("the key {key} already names a job, so nothing is sent or built"));
        return Ok(false);
    }
    let is_chosen = again.force || again.flags.changes().array.is_some();
    if !is_chosen && !record.job.is_final && !link.insist::<JobStatus>(&status(record.job.reference())).await?.is_final
    {
        let message = format!("job {} has not ended", record.job.label());
        return Err(ErrorKind::InvalidState
            .error(message)
            .hint("wait for it or cancel it first; --force submits it beside the first"));
    } else if again.failed && record.job.state == State::Completed {
        let message = format!("job {} has nothing that failed", record.job.label());
        return Err(ErrorKind::InvalidState.error(message).hint("leave out --failed to run all of it again"));
    }
    Ok(true)
}

/// Today's spec, if the job has a file here to read it from, and its origin. Today's table goes into `changes`.
async fn read_again(
    link: &mut Link,
    options: &Options,
    record: &JobRecord,
    from: Option<&str>,
    changes: &mut Spec,
) -> Result<(Option<Spec>, Origin)> {
    let (first, stored) = (record.origin.clone().unwrap_or_default(), record.spec.clone().unwrap_or_default());
    let name = record.job.label();
    let mut origin = match from {
        Some(file) => origin::here(options, Some(file)),
        None if first.folder.is_none() => origin::here(options, None),
        None => Origin {
            command_line: origin::command_line(),
            project: origin::here(options, None).project,
            ..first.clone()
        },
    };
    let place = Place::of(options, &origin);
    if let Some((path, text)) =
        table_today(Place::of(options, &first).as_ref(), record).filter(|_| changes.parameters.is_none())
    {
        (changes.parameters, changes.parameters_text) = (Some(path), Some(text));
    }
    let not_found = |file: &str| -> Error {
        let message = format!("job {name} was submitted from {file}, which cannot be read from here");
        ErrorKind::NotFound.error(message).hint("name today's file with --from FILE")
    };
    let file = match (from, &origin.file) {
        (Some(file), _) => file.into(),
        (None, Some(file)) => place.as_ref().and_then(|place| place.find(file)).ok_or_else(|| not_found(file))?,
        (None, None) if stored.script_text.is_some() => {
            return Err(not_found(stored.script_name.as_deref().unwrap_or("a text")));
        }
        (None, None) => {
            if first.command_line.is_empty() && stored.command.is_some() {
                terminal::note(&format!(
                    "no file is on record for job {name}, so its spec stays; --from FILE reads one"
                ));
            }
            return Ok((None, origin));
        }
    };
    let place = place.ok_or_else(|| not_found(&file.to_string_lossy()))?;
    link.require(Feature::JobSources)?;
    let today = Some(Box::new(place.read(&file)?));
    let params = LatestSpecParams { cluster: options.cluster(), job: record.job.reference(), spec: today };
    let LatestSpec { mut spec, flags } = link.insist::<JobLatestSpec>(&params).await?;
    place.set_cwd(&mut spec);
    origin.flags = flags;
    origin.sha256 = origin::hash_of(&file);
    Ok((Some(spec), origin))
}

/// The name and the text of the table that `--parameters` named.
fn table_today(place: Option<&Place>, record: &JobRecord) -> Option<(String, String)> {
    let origin = record.origin.as_ref()?;
    let name =
        if origin.file.is_some() { origin.flags.as_deref() } else { record.spec.as_ref() }?.parameters.clone()?;
    let text = job_source::table(&place?.find(&name)?).ok()??;
    Some((name, text))
}

/// The files of the job's project that a sync would send or delete.
async fn unsent_changes(link: &mut Link, options: &Options, record: &JobRecord) -> Vec<String> {
    let Some(project) = options.project.as_ref().filter(|_| record.in_project) else { return Vec::new() };
    let listing = Listing::start(project, false, Vec::new(), terminal::show);
    match even_if_files_hang(sync(link, project, listing, Mode::Look)).await {
        Ok((plan, _)) => {
            let conflicts = plan.conflicts.into_iter().map(|conflict| conflict.path);
            plan.send.into_iter().chain(plan.delete).chain(conflicts).collect()
        }
        Err(error) => {
            terminal::warn(&format!("your files here could not be compared with the job's: {error}"));
            Vec::new()
        }
    }
}

/// Names what was changed here and will not run. The daemon does so for what has reached the cluster.
fn warn_of_edits(options: &Options, record: &JobRecord, mut edited: Vec<String>, is_exact: bool) {
    let (name, origin) = (record.job.label(), record.origin.clone().unwrap_or_default());
    let (place, spec) = (Place::of(options, &origin), record.spec.clone().unwrap_or_default());
    let told = record.changed_since.as_deref().filter(|_| record.frozen).unwrap_or_default();
    edited.retain(|path| !told.contains(path));
    let mut add = |file: &str| {
        let last_name = |path: &str| path.rsplit(['/', '\\']).next().map(String::from);
        if edited.iter().chain(told).all(|path| last_name(path) != last_name(file)) {
            edited.push(file.into());
        }
    };
    // The daemon reads a script that it has the path of.
    let is_stored = |file: &&String| job_source::is_spec(file) || spec.script.is_none();
    if let Some(file) = origin.file.as_ref().filter(is_stored)
        && let Some(found) = place.as_ref().and_then(|place| place.find(file))
        && origin::hash_of(&found) != origin.sha256
    {
        add(file);
    }
    let of_spec = || {
        let file = place.as_ref()?.find(origin.file.as_ref().filter(|file| job_source::is_spec(file))?)?;
        let today = job_source::read_spec(file.to_str()?).ok().filter(|today| today.parameters == spec.parameters)?;
        today.parameters.zip(today.parameters_text)
    };
    if let Some((table, text)) = table_today(place.as_ref(), record).or_else(of_spec)
        && spec.parameters_text.as_ref() != Some(&text)
    {
        add(&table);
    }
    if !edited.is_empty() {
        let what = if record.frozen {
            format!("job {name}'s code")
        } else {
            format!("job {name}'s spec and the files on the cluster")
        };
        let message = format!("this runs {what}, without your changes to {}", some_of(&edited));
        if is_exact {
            terminal::note(&message)
        } else {
            terminal::warn(&message)
        }
        terminal::labelled("hint", terminal::BUSY, "--latest runs today's code");
    } else if origin.project.is_some() && !record.in_project {
        terminal::note(&format!("this folder is not in job {name}'s project, whose latest changes may not run"));
    } else if record.origin.is_none() && spec.script_text.is_some() {
        terminal::note(&format!("this runs job {name}'s stored script; --from FILE runs today's"));
    }
}
