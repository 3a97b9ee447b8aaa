//! `get`.

use super::copying::{self, Copied};
use crate::{
    arguments::Options,
    exit::{self, Exit, Outcome},
    link::Link,
    terminal,
    transfer::{
        self, Download,
        local::{self, cannot},
    },
};
use rmproxy_protocol::{
    Error, ErrorKind, Result,
    files::{FileInfo, FileKind, FileListParams, FileStatParams},
    hashing::PARTIAL_PREFIX,
    methods::{FsList, FsStat},
};
use std::{
    fs,
    path::{Path, PathBuf},
};

#[derive(Default)]
struct Wanted {
    files: Vec<Download>,
    failures: Vec<Error>,
}

pub(super) async fn get(options: &Options, paths: Vec<String>) -> Outcome {
    let (sources, target) = copying::split(options, paths)?;
    let is_folder = sources.len() > 1 || target.ends_with(std::path::is_separator) || Path::new(&target).is_dir();
    let (mut link, mut wanted) = (Link::open(options).await?, Wanted::default());
    for source in &sources {
        let info = link.insist::<FsStat>(&stat(copying::remote_path(options, source))).await?;
        let name = info.path.rsplit('/').next().unwrap_or_default().to_owned();
        match info.kind {
            FileKind::Folder => wanted.add_folder(&mut link, &info.path, target.as_ref(), &name).await?,
            FileKind::File if is_folder => wanted.add(info.path.clone(), target.as_ref(), name, info),
            FileKind::File => {
                let local = named_file(target.as_ref())?;
                let (remote, info) = (info.path.clone(), FileInfo { path: name, ..info });
                wanted.files.push(Download { remote, info, local, replaces: None });
            }
            _ => return Err(ErrorKind::InvalidParams.error(format!("{} is not a file or a folder", info.path)).into()),
        }
    }
    copying::refuse_clash(wanted.files.iter().map(|file| file.local.display().to_string()))?;
    let (mut files, mut copied) = (Vec::new(), Copied::default());
    for file in wanted.files {
        if copying::is_same(&mut link, &file.local, &file.remote, file.info.size).await {
            copied.unchanged += 1;
        } else {
            files.push(file);
        }
    }
    for (file, end) in files.iter().zip(transfer::download(&mut link, &files).await?) {
        match end {
            Ok(_) => copied.add(file.info.size),
            Err(error) => wanted.failures.push(error),
        }
    }
    wanted.failures.dedup();
    wanted.failures.iter().for_each(|error| terminal::report(error, options.json));
    if wanted.failures.is_empty() {
        copied.print(options, "copied", &target)
    } else {
        Err(Exit::Code(exit::OWN_FAILURE))
    }
}

fn stat(path: String) -> FileStatParams {
    FileStatParams { path, ..Default::default() }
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
            Ok(local) => self.files.push(Download { remote, info: FileInfo { path, ..info }, local, replaces: None }),
            Err(error) => self.failures.push(error),
        }
    }

    async fn add_folder(&mut self, link: &mut Link, folder: &str, target: &Path, name: &str) -> Outcome {
        make_folder(target, name)?;
        let mut params = FileListParams { path: folder.into(), recursive: true, limit: Some(10_000), cursor: None };
        loop {
            let page = link.insist::<FsList>(&params).await?;
            for skipped in page.skipped {
                terminal::warn(&format!("{folder}/{skipped} is left out: its name is not UTF-8"));
            }
            for entry in page.entries.into_iter().filter(|entry| !entry.path.contains(PARTIAL_PREFIX)) {
                let (remote, path) = (format!("{folder}/{}", entry.path), format!("{name}/{}", entry.path));
                // A link is never made here, since it could lead anywhere. One to a file stands for that file.
                let behind = match entry.kind {
                    FileKind::Link => link.insist::<FsStat>(&stat(remote.clone())).await.ok(),
                    _ => None,
                };
                let info = behind.filter(|behind| behind.kind == FileKind::File).unwrap_or(entry);
                match info.kind {
                    FileKind::File => self.add(remote, target, path, info),
                    FileKind::Folder => self.failures.extend(make_folder(target, &path).err()),
                    _ => terminal::warn(&format!("{remote} is left out: it is not a file, or a link to one")),
                }
            }
            params.cursor = page.next_cursor;
            if params.cursor.is_none() {
                return Ok(());
            }
        }
    }
}

fn place(target: &Path, path: &str) -> Result<PathBuf> {
    local::inside(target, path).and_then(|place| local::refuse_link(&place).map(|()| place))
}

fn make_folder(target: &Path, path: &str) -> Result<()> {
    let folder = place(target, path)?;
    fs::create_dir_all(&folder).map_err(cannot("create the folder", &folder))
}
