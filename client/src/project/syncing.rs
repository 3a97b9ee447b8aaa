//! Sends what changed.

use super::{
    Project,
    listing::{self, Listed},
};
use crate::{
    event::{Event, Observer},
    link::Link,
    transfer::{self, Destination, Source, Upload, Uploaded, local},
};
use rmproxy_protocol::{
    ErrorKind, Result, hashing,
    messages::Feature,
    methods::{SyncBegin, SyncCompare, SyncFinish, SyncList},
    sync::{CompareParams, FinishParams, Hashes, ListingParams, Replaced, SyncParams, SyncPlan, Synced},
};
use std::{collections::HashSet, path::Path};
use tokio::sync::oneshot;

/// The most bytes of paths in one request, each with an allowance for its other fields. JSON can take six times that.
const PAGE_BYTES: usize = 2 << 20;
const ENTRY_BYTES: usize = 24;
/// How long a sync that has failed waits to hear which copies were kept.
const LAST_WORDS: std::time::Duration = std::time::Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Send,
    /// Only make the plan.
    Look,
}

/// The local files, which a thread lists while ssh logs in.
pub struct Listing {
    listed: oneshot::Receiver<Result<Listed>>,
    force: bool,
}

impl Listing {
    /// `needed` are folders that the cluster is to have also if they are ignored.
    pub fn start(project: &Project, force: bool, needed: Vec<String>, observer: Observer) -> Self {
        let (project, (sender, listed)) = (project.clone(), oneshot::channel());
        std::thread::spawn(move || sender.send(listing::list(&project, needed, observer)).is_ok());
        Self { listed, force }
    }
}

/// Gives the plan, and what came of it. With conflicts in the plan, nothing was sent.
pub async fn sync(
    link: &mut Link,
    project: &Project,
    Listing { listed, force }: Listing,
    mode: Mode,
) -> Result<(SyncPlan, Synced)> {
    (link.observer)(Event::Busy("looking for changes"));
    let Listed { mut params, local_only } =
        listed.await.map_err(|_| ErrorKind::Internal.error("the files could not be listed"))??;
    (params.project, params.force) = (project.identity()?, force);
    if force && mode == Mode::Send && !link.client().has(Feature::Overrule) {
        let message = "the daemon is too old to keep a copy of what --force replaces";
        return Err(ErrorKind::Unsupported.error(message).hint("run `proxyctl deploy`"));
    }
    if let Some(first) = local_only.first() {
        let paths: Vec<_> = local_only.iter().map(|path| project.shown(path)).collect();
        (link.observer)(Event::LocalOnly { paths: &paths, first });
    }
    let (mut replaced, mut attempts) = (Vec::new(), 1);
    let outcome = loop {
        let mut attempt = Attempt { link, project, reuse: attempts == 1, done: Uploaded::default() };
        let outcome = attempt.run(&mut params, mode).await;
        replaced.append(&mut attempt.done.replaced);
        if attempt.done.has_progressed {
            link.progressed();
        }
        match outcome {
            // Another sync or a job got in between, and a new plan knows what that means.
            Err(error) if error.kind == ErrorKind::FileChanged && attempts < transfer::ATTEMPTS => attempts += 1,
            Err(error) => match link.recover(error).await {
                Ok(()) => {}
                Err(failure) => break Err(failure),
            },
            Ok(done) => break Ok(done),
        }
    };
    (link.observer)(Event::Idle);
    let overruled = Replaced {
        replaced: replaced.iter().flat_map(|report| report.replaced.clone()).collect(),
        copies: replaced.iter().rev().find_map(|report| report.copies.clone()),
    };
    project.mention_copies(link, true, replaced);
    let (plan, synced) = outcome?;
    Ok((plan, Synced { overruled, ..synced }))
}

struct Attempt<'a> {
    link: &'a Link,
    project: &'a Project,
    /// Send only the bytes that the cluster lacks.
    reuse: bool,
    done: Uploaded,
}

impl Attempt<'_> {
    async fn run(&mut self, params: &mut SyncParams, mode: Mode) -> Result<(SyncPlan, Synced)> {
        let (client, mut plan) = (self.link.client(), self.begin(params).await?);
        if self.link.host().is_none() {
            refuse_overlap(&self.project.root, plan.root.as_ref())?;
        }
        let (sync, mut finishing) = (plan.sync, None);
        let sending = async {
            while !plan.hash.is_empty() {
                plan = self.compare(&plan).await?;
            }
            if mode == Mode::Look || !plan.conflicts.is_empty() {
                return Ok(());
            }
            let finish = || finishing = Some(client.call::<SyncFinish>(&FinishParams { sync, abandon: false }));
            let uploads = uploads(self.project, params, &plan)?;
            transfer::upload(self.link, &uploads, Destination::Sync(&plan), self.reuse, &mut self.done, finish).await
        };
        let sent = sending.await;
        let finished = finishing.unwrap_or_else(|| client.call::<SyncFinish>(&FinishParams { sync, abandon: true }));
        // After a failure, it may queue behind a file system that hangs.
        let finished = if sent.is_ok() { Ok(finished.await) } else { tokio::time::timeout(LAST_WORDS, finished).await };
        let finished = finished.unwrap_or_else(|_| Ok(Synced::default()));
        self.done.replaced.extend(finished.as_ref().map(|synced| synced.overruled.clone()));
        sent.and(finished).map(|synced| (plan, synced))
    }

    async fn begin(&self, params: &mut SyncParams) -> Result<SyncPlan> {
        if !self.link.client().has(Feature::FileTimes) {
            params.files.iter_mut().for_each(|file| file.modified = None);
        }
        let mut earlier = &params.files[..];
        while self.link.client().has(Feature::BulkTransfer) {
            let length =
                page_length(earlier.iter().map(|file| file.path.len() + file.link.as_ref().map_or(0, String::len)));
            let Some((page, rest)) = earlier.split_at_checked(length).filter(|(_, rest)| !rest.is_empty()) else {
                break;
            };
            // `sync.begin` fails if this did.
            drop(self.link.client().call::<SyncList>(&ListingParams { files: page.into() }));
            earlier = rest;
        }
        let listed = params.files.len() - earlier.len();
        let begun = match listed {
            0 => self.link.client().call::<SyncBegin>(params),
            _ => self.link.client().call::<SyncBegin>(&SyncParams {
                files: earlier.into(),
                listed: Some(listed as u64),
                ..params.clone()
            }),
        };
        begun.await.map_err(|error| match error.kind {
            ErrorKind::LimitExceeded => ErrorKind::LimitExceeded
                .error(format!("the project has too many files to sync: {}", params.files.len()))
                .hint("leave out data and build folders with `exclude` or a .gitignore"),
            _ => error,
        })
    }

    /// Answers as many of the plan's `hash` as fit in a request.
    async fn compare(&self, plan: &SyncPlan) -> Result<SyncPlan> {
        let mut hashes = Hashes::new();
        for path in &plan.hash[..page_length(plan.hash.iter().map(String::len))] {
            let is_behind_link = || local::inside(&self.project.root, path).is_err();
            // Such a file has moved with its folder, and must not pass for deleted.
            let hash = self.project.hash(path).await?.0.or_else(|| is_behind_link().then(|| hashing::of_link("")));
            hashes.insert(path.clone(), hash);
        }
        self.link.client().call::<SyncCompare>(&CompareParams { sync: plan.sync, hashes }).await
    }
}

/// How many entries with texts of these lengths fit in one request.
pub(super) fn page_length(lengths: impl Iterator<Item = usize>) -> usize {
    let totals = lengths.scan(0, |total, length| Some(std::mem::replace(total, *total + length + ENTRY_BYTES)));
    totals.take_while(|before| *before < PAGE_BYTES).count()
}

/// Only files that were listed, whatever the plan asks for, and the oldest first.
fn uploads(project: &Project, params: &SyncParams, plan: &SyncPlan) -> Result<Vec<Upload>> {
    let (wanted, mut uploads) = (plan.send.iter().collect::<HashSet<_>>(), Vec::new());
    let mut folders = HashSet::new();
    for file in params.files.iter().filter(|file| wanted.contains(&file.path)) {
        // Whether a link leads to its folder is looked at once for each folder.
        if folders.insert(file.path.rsplit_once('/').map(|(folder, _)| folder)) {
            local::inside(&project.root, &file.path)?;
        }
        let path = project.root.join(&file.path);
        let (source, modified) =
            (file.link.clone().map_or(Source::File(path), Source::Link), file.modified.unwrap_or(file.mtime));
        let size = if file.link.is_some() { 0 } else { file.size };
        uploads.push(Upload { source, remote: file.path.clone(), size, modified, dispensable: None });
    }
    uploads.sort_by(Upload::oldest_first);
    Ok(uploads)
}

/// On one machine, each sync would copy the last one's copy.
fn refuse_overlap(local: &Path, remote: &Path) -> Result<()> {
    let real =
        remote.ancestors().find_map(|above| Some(above.canonicalize().ok()?.join(remote.strip_prefix(above).ok()?)));
    if real.is_none_or(|real| !real.starts_with(local) && !local.starts_with(real)) {
        return Ok(());
    }
    let message = format!("`remote`: {} overlaps the project's own folder", remote.display());
    Err(ErrorKind::InvalidParams.error(message).hint("name the login node in `host`, or another folder"))
}
