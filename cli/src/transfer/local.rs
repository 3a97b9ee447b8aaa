//! Files on this machine, as transfers see them.

use rmproxy_protocol::{Error, ErrorKind, Result, hashing::Hasher, reading::quoted};
use std::{
    fs::{self, File, Metadata},
    io::{self, Read},
    path::{Component, Path, PathBuf},
    time::SystemTime,
};

const HASH_STEP_BYTES: u64 = 1 << 20;

/// For `map_err`.
pub(crate) fn cannot(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| ErrorKind::Storage.error(format!("cannot {action} {}: {cause}", path.display()))
}

/// What is at `path`, without following a link.
pub(crate) fn look(path: &Path) -> Result<Option<Metadata>> {
    match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        found => found.map(Some).map_err(cannot("read", path)),
    }
}

/// Tells whether a file changed between two looks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Stamp(Option<(u64, Option<SystemTime>)>);

impl Stamp {
    pub(crate) fn of(found: Option<&Metadata>) -> Self {
        Self(found.map(|found| (found.len(), found.modified().ok())))
    }
}

/// The place in `folder` of a path that the daemon named, unless a way to it could lead out of `folder`.
pub(crate) fn inside(folder: &Path, relative: &str) -> Result<PathBuf> {
    let mut path = folder.to_owned();
    for (depth, name) in relative.split('/').enumerate() {
        if depth > 0 {
            refuse_link(&path)?;
        }
        let is_plain = Path::new(name).components().eq([Component::Normal(name.as_ref())]);
        if !is_plain || (cfg!(windows) && name.contains(':')) {
            let message = format!("{} is not a path inside {}", quoted(relative), folder.display());
            return Err(ErrorKind::InvalidParams.error(message));
        }
        path.push(name);
    }
    Ok(path)
}

pub(crate) fn refuse_link(path: &Path) -> Result<()> {
    if !path.is_symlink() {
        return Ok(());
    }
    let message = format!("{} is a symbolic link, and nothing is written through one", path.display());
    Err(ErrorKind::InvalidParams.error(message).hint("remove the link, or name the real place to `proxyctl get`"))
}

/// Hashes up to `length` bytes, in steps between which a Ctrl-C is heard.
pub(crate) async fn hash_start(mut file: &File, length: u64, path: &Path) -> Result<Hasher> {
    let (mut hasher, mut start) = (Hasher::default(), (&mut file).take(length));
    while hasher.add_all((&mut start).take(HASH_STEP_BYTES)).map_err(cannot("read", path))? == HASH_STEP_BYTES {
        tokio::task::yield_now().await;
    }
    Ok(hasher)
}

pub(crate) async fn hash(path: &Path) -> Result<String> {
    Ok(hash_start(&File::open(path).map_err(cannot("read", path))?, u64::MAX, path).await?.hex())
}

pub(crate) fn link_target(path: &Path) -> Result<String> {
    Ok(fs::read_link(path).map_err(cannot("read", path))?.to_string_lossy().into())
}

/// The permission bits, where the system has them.
pub(crate) fn mode(_found: &Metadata) -> Option<u32> {
    #[cfg(unix)]
    return Some(std::os::unix::fs::MetadataExt::mode(_found) & 0o777);
    #[cfg(not(unix))]
    None
}

/// The files, links and folders in a folder. The user is told of names that the protocol cannot carry.
pub(crate) fn entries(folder: &Path) -> Result<Vec<(String, Metadata)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder).map_err(cannot("list", folder))? {
        let entry = entry.map_err(cannot("list", folder))?;
        match (entry.file_name().into_string(), entry.metadata()) {
            (_, Err(error)) if error.kind() == io::ErrorKind::NotFound => {}
            (_, Err(error)) => return Err(cannot("read", &entry.path())(error)),
            (Ok(name), Ok(found)) if found.is_file() || found.is_dir() || found.is_symlink() => {
                entries.push((name, found));
            }
            (Ok(_), Ok(_)) => {}
            (Err(_), _) => {
                crate::terminal::warn(&format!("{} is left out: its name is not UTF-8", entry.path().display()));
            }
        }
    }
    Ok(entries)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn no_path_leads_out_of_its_folder() {
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink("..", folder.path().join("up")).unwrap();
        for path in ["", ".", "..", "../a", "a/../../b", "/a", "a//b", "a/", "up/a", "up/a/b"] {
            assert!(inside(folder.path(), path).is_err(), "{path}");
        }
        assert_eq!(inside(folder.path(), "a/..b").unwrap(), folder.path().join("a/..b"));
    }
}
