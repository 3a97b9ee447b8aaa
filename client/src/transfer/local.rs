//! Files on this machine, as transfers see them.

use crate::event::{Event, Observer};
use rmproxy_protocol::{ErrorKind, Result, reading::quoted};
use rmproxy_transfer::{Digest, Scan};
pub(crate) use rmproxy_transfer::{cannot, look};
use std::{
    fs::{self, File, Metadata},
    io,
    path::{Component, Path, PathBuf},
    time::SystemTime,
};

/// Tells whether a file changed between two looks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Stamp(Option<(u64, i64, i64)>);

impl Stamp {
    pub(crate) fn of(found: Option<&Metadata>) -> Self {
        Self(found.map(|found| (found.len(), modified(found), last_change(found))))
    }
}

/// The mtime, in microseconds since 1970.
pub(crate) fn modified(found: &Metadata) -> i64 {
    found.modified().map_or(0, microseconds)
}

/// The later of mtime and ctime. The ctime gives away a file that was changed and had its mtime put back.
pub(crate) fn last_change(found: &Metadata) -> i64 {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        modified(found).max(found.ctime().saturating_mul(1_000_000).saturating_add(found.ctime_nsec() / 1_000))
    }
    #[cfg(not(unix))]
    modified(found)
}

pub(crate) fn microseconds(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_micros() as i64)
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

/// Hashes up to `length` bytes, in steps between which the link is served and a Ctrl-C is heard.
pub(crate) async fn scan(file: &File, length: u64, chunk_bytes: Option<u32>) -> io::Result<Digest> {
    let mut scan = Scan::new(file.try_clone()?, length, chunk_bytes);
    loop {
        match scan.step()? {
            Some(digest) => return Ok(digest),
            None => tokio::task::yield_now().await,
        }
    }
}

/// Of a file as long as it is now.
pub(crate) async fn hash(path: &Path) -> Result<String> {
    let hashing = async {
        let file = File::open(path)?;
        tokio::task::coop::consume_budget().await;
        scan(&file, file.metadata()?.len(), None).await
    };
    Ok(hashing.await.map_err(cannot("read", path))?.hasher.hex())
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
pub(crate) fn entries(folder: &Path, observer: Observer) -> Result<Vec<(String, Metadata)>> {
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
                observer(Event::Warning(&format!("{} is left out: its name is not UTF-8", entry.path().display())));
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
