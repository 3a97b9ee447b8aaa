//! Decides which outputs a client fetches, and notes those that it did.

use super::{
    Mirror, check_path,
    conflicts::Overruling,
    outputs::Outputs,
    planning::content,
    record::{Content, Entry, Origin, Record},
};
use crate::{
    files, limits,
    sys::{file_threads::checkpoint, files::cannot},
};
use jiff::Timestamp;
use rmproxy_protocol::{
    Diagnostic, Job, Result, hashing,
    reading::quoted,
    sync::{Conflict, Direction, FetchParams, FetchPlan, FetchedParams},
};
use std::{
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
};

/// `patterns` are the job's `outputs`.
pub(super) fn plan_fetch(mirror: &Mirror, job: &Job, patterns: &[String], params: &FetchParams) -> Result<FetchPlan> {
    let cwd = job.cwd.as_deref().unwrap_or_default();
    let Outputs { mut files, diagnostics, .. } = Outputs::expand(mirror, cwd.as_ref(), patterns)?;
    files.retain(|path, _| !params.hashed_only || params.hashes.contains_key(path));
    let mut plan = FetchPlan { root: mirror.root_text(), diagnostics, ..FetchPlan::default() };
    plan.hash = files.keys().filter(|path| !params.hashes.contains_key(*path)).cloned().collect();
    if !plan.hash.is_empty() {
        return Ok(plan);
    }
    let (mut record, overruling) = (Record::load(mirror)?, Overruling::new(params.force, &params.overrule));
    for (path, found) in &files {
        let path = path.clone();
        let there = mirror.root.join(&path);
        checkpoint().map_err(cannot("read", &there))?;
        let Some(Some(hash)) = params.hashes.get(&path) else {
            plan.get.push(files::describe(&there, path, found));
            continue;
        };
        if fs::read_link(&there).is_ok_and(|target| hashing::of_link(&target.to_string_lossy()) == *hash) {
            plan.unchanged += 1;
            continue;
        }
        let (local, remote) = (Content::of(hash), content(&there, found)?);
        let is_fetched = record.get(&path).is_some_and(|base| base.origin == Origin::Fetched);
        let base = record.get(&path).map(|base| base.content);
        let info = files::describe(&there, path.clone(), found);
        if remote == Some(local) {
            note(&mut record, &path, local);
            plan.unchanged += 1;
            continue;
        } else if is_fetched && base == Some(local) {
            plan.get.push(info);
            continue;
        }
        let reason = match base {
            _ if base == remote => "changed only here",
            None => "another file has this name here",
            Some(base) if base == local => "not from an earlier fetch, and changed on the cluster",
            Some(_) => "changed here and on the cluster",
        };
        // What overruling would cost is the local file.
        let conflict = Conflict { path, reason: reason.into(), version: hash.clone(), remote: Some(info) };
        if overruling.covers(&conflict) {
            plan.get.extend(conflict.remote);
            plan.overruled.push(conflict.path);
        } else if base == remote {
            plan.kept.push(conflict.path.clone());
            plan.kept_files.push(conflict);
        } else {
            plan.conflicts.push(conflict);
        }
    }
    record.save()?;
    let fetched = plan.get.iter().filter_map(|file| files.get_key_value(&file.path));
    plan.diagnostics.extend(not_the_jobs(job, fetched));
    Ok(plan)
}

/// Jobs share the folder, so a file of the right name may be another job's.
fn not_the_jobs<'a>(job: &Job, files: impl Iterator<Item = (&'a String, &'a Metadata)>) -> Option<Diagnostic> {
    let is_later = |one: Option<Timestamp>, other: Option<Timestamp>| {
        one.zip(other).is_some_and(|(one, other)| one.duration_since(other).as_secs() > limits::CLOCK_SKEW_SECONDS)
    };
    let mut doubtful = files.filter_map(|(path, found)| {
        let written = found.modified().ok().and_then(|time| Timestamp::try_from(time).ok());
        let early = is_later(job.submitted_at, written).then_some("before the job was submitted");
        Some((path, early.or(is_later(written, job.ended_at).then_some("after the job ended"))?))
    });
    let (path, when) = doubtful.next()?;
    let more = match doubtful.count() {
        0 => String::new(),
        count => format!("; so may {count} more"),
    };
    let message = format!("{} was last written {when}, and may be another job's{more}", quoted(path));
    let hint = Some("jobs share the remote folder: give each its own `cwd` or file names".into());
    Some(Diagnostic { hint, ..Diagnostic::warning("output_of_another_job", message) })
}

pub(super) fn record_fetched(mirror: &Mirror, FetchedParams { hashes, copied, .. }: &FetchedParams) -> Result<()> {
    hashes.keys().try_for_each(|path| check_path(path))?;
    let mut record = Record::load(mirror)?;
    for (path, hash) in hashes {
        let content = Content::of(hash);
        let Some(direction) = copied else {
            note(&mut record, path, content);
            continue;
        };
        // A copy by hand gives a sync no new right to delete the file, nor a fetch to replace it.
        let origin = match (record.get(path), direction) {
            (Some(base), _) if base.content == content => continue,
            (Some(Entry { origin: origin @ Origin::Sent, .. }), Direction::Put) => origin,
            (Some(Entry { origin: origin @ Origin::Fetched, .. }), Direction::Get) => origin,
            _ => Origin::Found,
        };
        let executable =
            checkpoint().and_then(|()| fs::metadata(mirror.root.join(path))).is_ok_and(|it| it.mode() & 0o100 != 0);
        record.set(path, Some(Entry { content, version: 0, stamp: None, executable, origin }));
    }
    record.save()
}

fn note(record: &mut Record, path: &str, content: Content) {
    match record.get(path) {
        Some(base) if base.content == content => {}
        // With no version and no stamp, the next sync that needs to know hashes both sides.
        base => {
            let executable = base.is_some_and(|base| base.executable);
            record.set(path, Some(Entry { content, version: 0, stamp: None, executable, origin: Origin::Fetched }));
        }
    }
}
