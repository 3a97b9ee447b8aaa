//! Decides which outputs a client fetches, and notes those that it did.

use super::{
    Mirror, check_path,
    outputs::Outputs,
    planning::content,
    record::{Content, Entry, Record},
};
use crate::transfer;
use rmproxy_protocol::{
    Result, hashing,
    sync::{Conflict, FetchParams, FetchPlan},
};
use std::{collections::BTreeMap, fs, path::Path};

/// `cwd` and `patterns` are the job's.
pub(crate) fn plan_fetch(mirror: &Mirror, cwd: &Path, patterns: &[String], params: &FetchParams) -> Result<FetchPlan> {
    let Outputs { files, diagnostics, .. } = Outputs::expand(mirror, cwd, patterns)?;
    let mut plan = FetchPlan { root: mirror.root_text(), diagnostics, ..FetchPlan::default() };
    plan.hash = files.keys().filter(|path| !params.hashes.contains_key(*path)).cloned().collect();
    if !plan.hash.is_empty() {
        return Ok(plan);
    }
    let mut record = Record::load(mirror)?;
    for (path, found) in files {
        let there = mirror.root.join(&path);
        let Some(Some(hash)) = params.hashes.get(&path) else {
            plan.get.push(transfer::describe(&there, path, &found));
            continue;
        };
        if fs::read_link(&there).is_ok_and(|target| hashing::of_link(&target.to_string_lossy()) == *hash) {
            plan.unchanged += 1;
            continue;
        }
        let (local, remote) = (Content::of(hash), content(&there, &found)?);
        let base = record.get(&path).map(|base| base.content);
        if remote == Some(local) {
            note(&mut record, &path, local);
            plan.unchanged += 1;
        } else if params.force || base == Some(local) {
            plan.get.push(transfer::describe(&there, path, &found));
        } else if base == remote {
            plan.kept.push(path);
        } else {
            let reason =
                if base.is_some() { "changed here and on the cluster" } else { "another file has this name here" };
            plan.conflicts.push(Conflict { path, reason: reason.into() });
        }
    }
    record.save()?;
    Ok(plan)
}

pub(crate) fn record_fetched(mirror: &Mirror, hashes: &BTreeMap<String, String>) -> Result<()> {
    hashes.keys().try_for_each(|path| check_path(path))?;
    let mut record = Record::load(mirror)?;
    hashes.iter().for_each(|(path, hash)| note(&mut record, path, Content::of(hash)));
    record.save()
}

fn note(record: &mut Record, path: &str, content: Content) {
    match record.get(path) {
        Some(base) if base.content == content => {}
        // With no version and no stamp, the next sync that needs to know hashes both sides.
        base => {
            let executable = base.is_some_and(|base| base.executable);
            record.set(path, Some(Entry { content, version: 0, stamp: None, executable, fetched: true }));
        }
    }
}
