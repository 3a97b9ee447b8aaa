//! `put`.

use super::{Copied, Paths, refuse_clash, remote_path};
use crate::{
    event::{Event, Observer},
    link::Link,
    project::{self, LastCopied, Project, works_only_here},
    transfer::{
        self, Arrived, Destination, Source, Upload, Uploaded,
        local::{self, cannot},
    },
};
use rmproxy_protocol::{
    ErrorKind, Result,
    files::{FileKind, FileStatParams},
    hashing::is_partial,
    messages::Feature,
    methods::FsStat,
    sync::{Direction, is_project_path},
};
use std::{fs::Metadata, path::Path};

struct Tree {
    observer: Observer,
    files: Vec<Upload>,
    /// Leave out what would break the project on the cluster.
    is_in_place: bool,
}

impl Tree {
    fn add(&mut self, path: &Path, found: &Metadata, remote: String) -> Result<()> {
        let source = if found.is_dir() {
            let mut entries = local::entries(path, self.observer)?;
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if self.is_in_place && !name.is_empty() && works_only_here(&name, &entries) {
                (self.observer)(Event::Note(&format!(
                    "{} works only on this machine, and is not sent unless you name it",
                    path.display()
                )));
                return Ok(());
            }
            entries.retain(|(name, _)| if self.is_in_place { is_project_path(name) } else { !is_partial(name) });
            for (name, found) in &entries {
                self.add(&path.join(name), found, format!("{remote}/{name}"))?;
            }
            entries.is_empty().then_some(Source::EmptyFolder)
        } else if found.is_symlink() {
            Some(Source::Link(local::link_target(path)?))
        } else {
            Some(Source::File(path.into()))
        };
        let (size, modified) = (if found.is_file() { found.len() } else { 0 }, local::modified(found));
        self.files.extend(source.map(|source| Upload { source, remote, size, modified, dispensable: None }));
        Ok(())
    }
}

/// A `put` whose sources exist.
pub struct Put<'a> {
    paths: &'a Paths,
    sources: Vec<(&'a Path, Metadata, String)>,
}

impl<'a> Put<'a> {
    /// It needs no connection, so a mistake costs no login.
    pub fn check(paths: &'a Paths) -> Result<Self> {
        Ok(Self { paths, sources: paths.sources.iter().map(|path| source(path.as_ref())).collect::<Result<_>>()? })
    }

    /// Gives what was copied, and the target as the cluster names it.
    pub async fn send(self, link: &mut Link, project: Option<&Project>) -> Result<(Copied, String)> {
        let Self { paths, sources } = self;
        let folder = sources.first().filter(|(_, found, _)| found.is_dir()).map(|(path, ..)| *path);
        let own_place = project.zip(folder).and_then(|(it, folder)| paths.own_place(it, it.path_of_folder(folder)));
        let is_in_place = own_place.is_some();
        let target = remote_path(link.host(), project, own_place.as_ref().unwrap_or(&paths.target));
        let mut is_renamed = matches!(&sources[..], [(_, found, _)] if !found.is_dir()) && !target.ends_with('/');
        if is_renamed {
            let there = link.insist::<FsStat>(&FileStatParams { path: target.clone(), ..Default::default() }).await;
            is_renamed = !there.is_ok_and(|there| there.kind == FileKind::Folder);
        }
        let (mut tree, folder) =
            (Tree { observer: link.observer, files: Vec::new(), is_in_place }, target.trim_end_matches('/'));
        for (path, found, name) in &sources {
            tree.add(path, found, if is_renamed || is_in_place { folder.into() } else { format!("{folder}/{name}") })?;
        }
        let mut files = tree.files;
        refuse_clash(files.iter().filter(|it| !matches!(it.source, Source::EmptyFolder)).map(|it| &it.remote))?;
        files.sort_by(Upload::oldest_first);
        let mut done = Uploaded::default();
        match project {
            Some(project) => send_in_project(link, project, &mut files, &mut done).await?,
            None => send(link, &files, Destination::Anywhere(None), &mut done).await?,
        }
        let mut copied = Copied::default();
        done.files.iter().flatten().for_each(|file| copied.add(file));
        Ok((copied, target))
    }
}

/// Keeps a copy of each file of the project that is replaced, unless it is what `put` last sent.
async fn send_in_project(link: &mut Link, project: &Project, files: &mut [Upload], done: &mut Uploaded) -> Result<()> {
    if !link.client().has(Feature::Overrule) {
        (link.observer)(Event::Warning(
            "the daemon is too old to keep a copy of what this replaces; `proxyctl deploy` upgrades it",
        ));
    }
    let (identity, mut last) = (project.identity()?, LastCopied::load(project, "put"));
    for file in files.iter_mut() {
        file.dispensable = project.path_of_remote(&file.remote).and_then(|path| last.hashes.get(&path).cloned());
    }
    let sent = send(link, files, Destination::Anywhere(Some(&identity)), done).await;
    let arrived = files.iter().zip(&done.files);
    last.hashes
        .extend(arrived.filter_map(|(file, end)| Some((project.path_of_remote(&file.remote)?, end.clone()?.sha256))));
    last.save();
    project.mention_copies(link, true, std::mem::take(&mut done.replaced));
    let in_place = |(file, end): (&Upload, &Option<Arrived>)| {
        let (Source::File(local), path) = (&file.source, project.path_of_remote(&file.remote)?) else { return None };
        (project.path_of_file(local)? == path).then_some((path, end.clone()?.sha256))
    };
    let hashes = files.iter().zip(&done.files).filter_map(in_place).collect();
    sent?;
    project::record(link, project, hashes, Some(Direction::Put)).await
}

async fn send(link: &mut Link, files: &[Upload], destination: Destination<'_>, done: &mut Uploaded) -> Result<()> {
    let mut attempts = 1;
    while let Err(error) = transfer::upload(link, files, destination, attempts == 1, done, || ()).await {
        if std::mem::take(&mut done.has_progressed) {
            link.progressed();
        }
        if error.kind == ErrorKind::FileChanged && attempts < transfer::ATTEMPTS {
            attempts += 1;
        } else {
            link.recover(error).await?;
        }
    }
    Ok(())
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
