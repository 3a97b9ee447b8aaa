//! `put`.

use super::copying::{self, Copied};
use crate::{
    arguments::Options,
    exit::Outcome,
    link::Link,
    transfer::{
        self, Upload,
        local::{self, cannot},
    },
};
use rmproxy_protocol::{
    ErrorKind, Result,
    files::{FileKind, FileStatParams, FolderParams},
    hashing::PARTIAL_PREFIX,
    methods::{FsMkdir, FsStat},
};
use std::{fs::Metadata, path::Path};

#[derive(Default)]
struct Tree {
    files: Vec<Upload>,
    empty_folders: Vec<String>,
}

impl Tree {
    fn add(&mut self, path: &Path, found: &Metadata, remote: String) -> Result<()> {
        if !found.is_dir() {
            let link = found.is_symlink().then(|| local::link_target(path)).transpose()?;
            let size = if link.is_some() { 0 } else { found.len() };
            self.files.push(Upload { local: path.into(), remote, size, link });
            return Ok(());
        }
        let mut entries = local::entries(path)?;
        entries.retain(|(name, _)| !name.starts_with(PARTIAL_PREFIX));
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        self.empty_folders.extend(entries.is_empty().then(|| remote.clone()));
        entries.iter().try_for_each(|(name, found)| self.add(&path.join(name), found, format!("{remote}/{name}")))
    }
}

pub(super) async fn put(options: &Options, paths: Vec<String>) -> Outcome {
    let (sources, target) = copying::split(options, paths)?;
    let sources: Vec<_> = sources.iter().map(|path| source(path.as_ref())).collect::<Result<_>>()?;
    let (target, mut link) = (copying::remote_path(options, &target), Link::open(options).await?);
    let there = link.call::<FsStat>(&FileStatParams { path: target.clone(), ..Default::default() }).await;
    let is_folder = target.ends_with('/') || there.is_ok_and(|there| there.kind == FileKind::Folder);
    let mut tree = Tree::default();
    for (path, found, name) in &sources {
        let is_renamed = !is_folder && sources.len() == 1 && !found.is_dir();
        let remote = if is_renamed { target.clone() } else { format!("{}/{name}", target.trim_end_matches('/')) };
        tree.add(path, found, remote)?;
    }
    copying::refuse_clash(tree.files.iter().map(|file| &file.remote))?;
    let (mut files, mut copied) = (Vec::new(), Copied::default());
    for file in tree.files {
        if copying::is_same(&mut link, &file.local, &file.remote, file.size).await {
            copied.unchanged += 1;
        } else {
            copied.add(file.size);
            files.push(file);
        }
    }
    let mut arrived = 0;
    while let Err(error) = transfer::upload(&mut link, &files[arrived..], None, &mut arrived).await {
        link.recover(error.into()).await?;
    }
    for path in tree.empty_folders {
        link.insist::<FsMkdir>(&FolderParams { path }).await?;
    }
    copied.print(options, "sent", &options.host().map_or(target.clone(), |host| format!("{host}:{target}")))
}

/// With its name. A link that is named stands for its file.
fn source(path: &Path) -> Result<(&Path, Metadata, String)> {
    let found = path.metadata().map_err(cannot("read", path))?;
    let name = path.file_name().map(Into::into).or_else(|| Some(path.canonicalize().ok()?.file_name()?.to_owned()));
    match name.filter(|_| found.is_file() || found.is_dir()) {
        Some(name) => Ok((path, found, name.to_string_lossy().into())),
        None => Err(ErrorKind::InvalidParams.error(format!("{} is not a file or a named folder", path.display()))),
    }
}
