//! `get`.

use super::{Copied, Paths, patterns, refuse_clash, remote_path};
use crate::{
    event::Event,
    link::Link,
    project::{self, LastCopied, Project},
    transfer::{
        self, Arrived, Download, Keep,
        local::{self, cannot},
    },
};
use futures_util::future::join_all;
use rmproxy_protocol::{
    Error, ErrorKind, Result,
    files::{FileInfo, FileKind, FileListParams, FileStatParams},
    hashing::is_partial,
    methods::{FsList, FsStat},
    sync::{Direction, is_project_path},
};
use rmproxy_transfer::Copies;
use std::{
    fs,
    path::{Path, PathBuf},
};

#[derive(Default)]
struct Wanted {
    files: Vec<Download>,
    failures: Vec<Error>,
}

/// Gives what was copied, and why other files were not.
pub async fn get(link: &mut Link, project: Option<&Project>, paths: &Paths) -> Result<(Copied, Vec<Error>)> {
    let Paths { sources, target, .. } = paths;
    let is_folder = sources.len() > 1 || target.ends_with(std::path::is_separator) || Path::new(&target).is_dir();
    if paths.has_target && target.contains('*') && !Path::new(target).exists() {
        let message = format!("the last path is the target, and {target} looks like a pattern");
        return Err(ErrorKind::InvalidParams.error(message).hint("end with a folder, such as ."));
    }
    let mut wanted = Wanted::default();
    let sources = sources.iter().map(|source| remote_path(link.host(), project, source));
    let mut found = stat_all(link, &sources.chain(project.map(Project::remote_root)).collect::<Vec<_>>()).await?;
    let root = project.and_then(|_| found.pop()?.ok()).map(|root| PathBuf::from(root.path));
    let in_project = |remote: &str| project::normal("".as_ref(), Path::new(remote).strip_prefix(root.as_ref()?).ok()?);
    for (typed, info) in paths.sources.iter().zip(found) {
        // A name such as run[1] is first taken as it is.
        let info = match (info, patterns::split(&remote_path(link.host(), None, typed))) {
            (Err(error), Some((folder, pattern))) if error.kind == ErrorKind::NotFound => {
                // In a project, each match keeps its place.
                let is_in_place = !paths.has_target && project.is_some_and(|it| it.path_of(typed.as_ref()).is_some());
                let target = if is_in_place { Path::new(".").join(folder) } else { PathBuf::from(target) };
                wanted.add_matches(link, &remote_path(None, project, folder), pattern, &target).await?;
                continue;
            }
            (info, _) => info?,
        };
        let name = info.path.rsplit('/').next().unwrap_or_default().to_owned();
        match info.kind {
            FileKind::Folder => match project.and_then(|project| paths.own_place(project, in_project(&info.path))) {
                Some(place) => wanted.add_folder(link, &info.path, place.as_ref(), None).await?,
                None => wanted.add_folder(link, &info.path, target.as_ref(), Some(&name)).await?,
            },
            FileKind::File if is_folder => wanted.add(info.path.clone(), target.as_ref(), name, info),
            FileKind::File => {
                let local = named_file(target.as_ref())?;
                let (remote, info) = (info.path.clone(), FileInfo { path: name, ..info });
                wanted.files.push(Download { remote, info, local, replaces: None, keep: None });
            }
            _ => return Err(ErrorKind::InvalidParams.error(format!("{} is not a file or a folder", info.path))),
        }
    }
    refuse_clash(wanted.files.iter().map(|file| file.local.display().to_string()))?;
    let ends = match project {
        Some(project) => download_in_project(link, project, &mut wanted.files).await?,
        None => transfer::download(link, &mut wanted.files, None).await?,
    };
    if let Some(project) = project {
        let in_place = |(file, end): (&Download, &Result<Arrived>)| {
            let path =
                in_project(&file.remote).filter(|path| project.path_of_file(&file.local).as_ref() == Some(path))?;
            Some((path, end.as_ref().ok()?.sha256.clone()))
        };
        project::record(
            link,
            project,
            wanted.files.iter().zip(&ends).filter_map(in_place).collect(),
            Some(Direction::Get),
        )
        .await?;
    }
    let mut copied = Copied::default();
    for end in ends {
        match end {
            Ok(arrived) => copied.add(&arrived),
            Err(error) => wanted.failures.push(error),
        }
    }
    Ok((copied, wanted.failures))
}

/// Keeps a copy of each file of the project that is replaced, unless it is what `get` last brought.
async fn download_in_project(
    link: &mut Link,
    project: &Project,
    files: &mut [Download],
) -> Result<Vec<Result<Arrived>>> {
    // It makes the project's own folder, and refuses a link in its place.
    project.identity()?;
    let (mut last, mut copies) = (LastCopied::load(project, "get"), Copies::new(&project.root));
    for file in files.iter_mut() {
        file.keep =
            project.path_of_file(&file.local).map(|path| Keep { dispensable: last.hashes.get(&path).cloned(), path });
    }
    let ends = transfer::download(link, files, Some(&mut copies)).await;
    let arrived = files.iter().zip(ends.iter().flatten());
    last.hashes
        .extend(arrived.filter_map(|(file, end)| Some((project.path_of_file(&file.local)?, end.clone().ok()?.sha256))));
    last.save();
    project.mention_copies(link, false, [copies.report()]);
    ends
}

/// Asks about all in one round trip.
async fn stat_all(link: &mut Link, paths: &[String]) -> Result<Vec<Result<FileInfo>>> {
    loop {
        let ask =
            |path: &String| link.client().call::<FsStat>(&FileStatParams { path: path.clone(), ..Default::default() });
        let answers = join_all(paths.iter().map(ask)).await;
        match answers
            .iter()
            .filter_map(|answer| answer.as_ref().err())
            .find(|error| error.kind == ErrorKind::Connection)
        {
            Some(broken) => link.recover(broken.clone()).await?,
            None => return Ok(answers),
        }
    }
}

/// The user chose this place, so a link there is followed.
fn named_file(path: &Path) -> Result<PathBuf> {
    if path.exists() && !path.is_file() {
        let message = format!("{} is not a regular file", path.display());
        return Err(ErrorKind::InvalidParams.error(message).hint("`proxyctl logs --file PATH` prints a file"));
    }
    Ok(path.canonicalize().unwrap_or_else(|_| path.into()))
}

impl Wanted {
    fn add(&mut self, remote: String, target: &Path, path: String, info: FileInfo) {
        match place(target, &path) {
            Ok(local) => {
                self.files.push(Download { remote, info: FileInfo { path, ..info }, local, replaces: None, keep: None })
            }
            Err(error) => self.failures.push(error),
        }
    }

    /// Each keeps its path below `folder`, so that `*/out.csv` gives no two files one name.
    async fn add_matches(&mut self, link: &mut Link, folder: &str, pattern: &str, target: &Path) -> Result<()> {
        let folder = folder.trim_end_matches('/');
        let matches = patterns::expand(link, folder, pattern).await?;
        if matches.is_empty() {
            let error = ErrorKind::NotFound.error(format!("nothing matches {folder}/{pattern}"));
            return Err(error.hint("`*` stands for a part of one name, and `**/` for any folders"));
        }
        let remotes: Vec<_> = matches.iter().map(|path| format!("{folder}/{path}")).collect();
        for (path, info) in matches.into_iter().zip(stat_all(link, &remotes).await?) {
            match info {
                Ok(info) if info.kind == FileKind::File => self.add(info.path.clone(), target, path, info),
                Ok(info) if info.kind == FileKind::Folder => {
                    self.add_folder(link, &info.path, target, Some(&path)).await?
                }
                Err(error) if error.kind != ErrorKind::NotFound => self.failures.push(error),
                _ => (link.observer)(Event::Warning(&format!(
                    "{folder}/{path} is left out: it is not a file or a folder"
                ))),
            }
        }
        Ok(())
    }

    /// Without a `name` for it in `target`, it is a project's folder and `target` is its counterpart.
    async fn add_folder(&mut self, link: &mut Link, folder: &str, target: &Path, name: Option<&str>) -> Result<()> {
        name.map(|name| make_folder(target, name)).transpose()?;
        let mut left_out: Option<String> = None;
        let mut params = FileListParams { path: folder.into(), recursive: true, limit: Some(10_000), cursor: None };
        loop {
            let mut page = link.insist::<FsList>(&params).await?;
            for skipped in page.skipped {
                (link.observer)(Event::Warning(&format!("{folder}/{skipped} is left out: its name is not UTF-8")));
            }
            page.entries.retain(|it| if name.is_some() { !is_partial(&it.path) } else { is_project_path(&it.path) });
            let remote = |entry: &FileInfo| format!("{folder}/{}", entry.path);
            let links: Vec<_> = page.entries.iter().filter(|entry| entry.kind == FileKind::Link).map(remote).collect();
            let mut behind_links = stat_all(link, &links).await?.into_iter();
            for entry in page.entries {
                let (remote, path) =
                    (remote(&entry), name.map_or(entry.path.clone(), |name| format!("{name}/{}", entry.path)));
                // A link is never made here, since it could lead anywhere. One to a file stands for that file.
                let behind = (entry.kind == FileKind::Link).then(|| behind_links.next()?.ok()).flatten();
                if name.is_none() && entry.link.is_some() && local::link_target(&target.join(&path)).ok() == entry.link
                {
                    continue;
                }
                // A folder comes right before its contents.
                if left_out.as_ref().is_some_and(|folder| Path::new(&path).starts_with(folder)) {
                    continue;
                } else if name.is_none() && entry.kind == FileKind::Folder && works_only_here(&target.join(&path)) {
                    let note = format!("{path} works only on this machine, and is not replaced unless you name it");
                    (link.observer)(Event::Note(&note));
                    left_out = Some(path);
                    continue;
                }
                let info = behind.filter(|behind| behind.kind == FileKind::File).unwrap_or(entry);
                match info.kind {
                    FileKind::File => self.add(remote, target, path, info),
                    FileKind::Folder => self.failures.extend(make_folder(target, &path).err()),
                    _ => (link.observer)(Event::Warning(&format!(
                        "{remote} is left out: it is not a file, or a link to one"
                    ))),
                }
            }
            params.cursor = page.next_cursor;
            if params.cursor.is_none() {
                return Ok(());
            }
        }
    }
}

fn works_only_here(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    local::entries(folder, |_| ()).is_ok_and(|entries| project::works_only_here(&name, &entries))
}

fn place(target: &Path, path: &str) -> Result<PathBuf> {
    local::inside(target, path).and_then(|place| local::refuse_link(&place).map(|()| place))
}

fn make_folder(target: &Path, path: &str) -> Result<()> {
    let folder = place(target, path)?;
    fs::create_dir_all(&folder).map_err(cannot("create the folder", &folder))
}
