//! Sends what changed.

use super::{Project, listing};
use crate::{
    arguments::Options,
    exit::Outcome,
    link::Link,
    terminal::{self, progress, spinner},
    transfer::{self, Upload, local},
};
use rmproxy_protocol::{
    ErrorKind, Result,
    methods::{SyncBegin, SyncCompare, SyncFinish},
    sync::{CompareParams, FinishParams, Hashes, SyncParams, SyncPlan, Synced},
};
use std::{collections::HashMap, path::Path};
use tokio::sync::oneshot;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Send,
    /// Only make the plan.
    Look,
}

/// The local files, which a thread lists while ssh logs in.
pub(crate) struct Listing(oneshot::Receiver<Result<SyncParams>>);

impl Listing {
    pub(crate) fn start(project: &Project, force: bool) -> Self {
        let (project, (sender, receiver)) = (project.clone(), oneshot::channel());
        std::thread::spawn(move || sender.send(listing::list(&project, force)).is_ok());
        Self(receiver)
    }
}

/// Gives the plan, and what came of it.
pub(crate) async fn sync(
    link: &mut Link,
    options: &Options,
    project: &Project,
    listing: Listing,
    mode: Mode,
) -> Outcome<(SyncPlan, Synced)> {
    spinner::show("looking for changes");
    let params = listing.0.await.map_err(|_| ErrorKind::Internal.error("the files could not be listed"))??;
    let (plan, synced) = loop {
        match attempt(link, options, project, &params, mode).await {
            Ok(done) => break done,
            Err(error) => link.recover(error.into()).await?,
        }
    };
    spinner::hide();
    if mode == Mode::Send && !plan.conflicts.is_empty() {
        let list = project.list(plan.conflicts.iter().map(|conflict| (&*conflict.path, &*conflict.reason)));
        let hint = "--force replaces the cluster's files with yours; `proxyctl get FILE` takes the cluster's";
        let message = format!("nothing was sent, because it would undo changes on the cluster:{list}");
        return Err(ErrorKind::FileChanged.error(message).hint(hint).into());
    }
    if mode == Mode::Send && !plan.kept.is_empty() {
        let list = project.list(plan.kept.iter().map(|path| (&**path, "changed only on the cluster")));
        terminal::warn(&format!("the cluster keeps its own version of {}:{list}", progress::files(plan.kept.len())));
        terminal::labelled("hint", terminal::BUSY, "`proxyctl get FILE` takes it; --force replaces it with yours");
    }
    Ok((plan, synced))
}

async fn attempt(
    link: &mut Link,
    options: &Options,
    project: &Project,
    params: &SyncParams,
    mode: Mode,
) -> Result<(SyncPlan, Synced)> {
    let mut plan = link.call::<SyncBegin>(params).await.map_err(|error| match error.kind {
        ErrorKind::LimitExceeded => ErrorKind::LimitExceeded
            .error(format!("the project has too many files to sync: {}", params.files.len()))
            .hint("leave out data and build folders with `exclude` or a .gitignore"),
        _ => error,
    })?;
    if options.host().is_none() {
        refuse_overlap(&project.root, plan.root.as_ref())?;
    }
    while !plan.hash.is_empty() {
        let mut hashes = Hashes::new();
        for path in plan.hash {
            let (hash, _) = project.hash(&path).await?;
            hashes.insert(path, hash);
        }
        plan = link.call::<SyncCompare>(&CompareParams { sync: plan.sync, hashes }).await?;
    }
    let abandon = mode == Mode::Look || !plan.conflicts.is_empty();
    if !abandon {
        transfer::upload(link, &uploads(project, params, &plan)?, Some(&plan), &mut 0).await?;
    }
    let synced = link.call::<SyncFinish>(&FinishParams { sync: plan.sync, abandon }).await?;
    Ok((plan, synced))
}

/// Only files that were listed, whatever the plan asks for.
fn uploads(project: &Project, params: &SyncParams, plan: &SyncPlan) -> Result<Vec<Upload>> {
    let mut wanted: HashMap<_, _> = plan.send.iter().map(|path| (path, None)).collect();
    for file in &params.files {
        wanted.entry(&file.path).and_modify(|listed| *listed = Some(file));
    }
    let listed = plan.send.iter().filter_map(|path| wanted[path]);
    listed
        .map(|file| {
            let local = local::inside(&project.root, &file.path)?;
            Ok(Upload { local, remote: file.path.clone(), size: file.size, link: file.link.clone() })
        })
        .collect()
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
