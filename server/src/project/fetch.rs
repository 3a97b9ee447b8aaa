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
    Diagnostic, Job, Result,
    files::FileInfo,
    hashing,
    reading::quoted,
    sync::{Conflict, Direction, FetchParams, FetchPlan, FetchedParams},
};
use std::{
    collections::BTreeMap,
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// Files on the cluster, by the paths that they are to have in the local folder.
pub(super) type Sources = BTreeMap<String, (PathBuf, Metadata)>;

pub(super) fn below(root: &Path, files: BTreeMap<String, Metadata>) -> Sources {
    files.into_iter().map(|(path, found)| (path.clone(), (root.join(path), found))).collect()
}

/// For a job in the shared folder. `patterns` are its `outputs`.
pub(super) fn plan_fetch(mirror: &Mirror, job: &Job, patterns: &[String], params: &FetchParams) -> Result<FetchPlan> {
    let cwd = job.cwd.as_deref().unwrap_or_default();
    let Outputs { mut files, mut diagnostics, .. } = Outputs::expand(mirror, cwd.as_ref(), patterns)?;
    files.retain(|path, _| !params.hashed_only || params.hashes.contains_key(path));
    let files = below(&mirror.root, files);
    let plan = compare(mirror, &files, params)?;
    let fetched = plan.get.iter().filter_map(|file| Some((&file.path, &files.get(&file.path)?.1)));
    diagnostics.extend(not_the_jobs(job, fetched));
    Ok(FetchPlan { diagnostics, ..plan })
}

/// Compares the files with the client's, or asks for the hashes that this takes.
pub(super) fn compare(mirror: &Mirror, files: &Sources, params: &FetchParams) -> Result<FetchPlan> {
    let mut plan = FetchPlan { root: mirror.root_text(), ..FetchPlan::default() };
    plan.hash = files.keys().filter(|path| !params.hashes.contains_key(*path)).cloned().collect();
    if !plan.hash.is_empty() {
        return Ok(plan);
    }
    let (mut record, overruling) = (Record::load(mirror)?, Overruling::new(params.force, &params.overrule));
    for (path, (there, found)) in files {
        let path = path.clone();
        checkpoint().map_err(cannot("read", there))?;
        let real_path = (*there != mirror.root.join(&path)).then(|| there.to_string_lossy().into());
        let info = FileInfo { real_path, ..files::describe(there, path.clone(), found) };
        let Some(Some(hash)) = params.hashes.get(&path) else {
            plan.get.push(info);
            continue;
        };
        if fs::read_link(there).is_ok_and(|target| hashing::of_link(&target.to_string_lossy()) == *hash) {
            plan.unchanged += 1;
            continue;
        }
        let (local, remote) = (Content::of(hash), content(there, found)?);
        let is_fetched = record.get(&path).is_some_and(|base| base.origin == Origin::Fetched);
        let base = record.get(&path).map(|base| base.content);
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
    let hint = Some("jobs share the remote folder: with `runs: frozen` in .rmproxy.yaml, each has its own".into());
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
