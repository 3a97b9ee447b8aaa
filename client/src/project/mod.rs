//! The project that the current folder belongs to. The daemon decides what moves; this side lists, hashes and copies.

mod copied;
mod fetching;
mod git;
mod listing;
mod origin;
mod reserving;
#[cfg(all(test, unix))]
mod shared_cases;
mod sources;
mod syncing;

pub(crate) use copied::LastCopied;
pub(crate) use fetching::record;
pub use fetching::{Fetched, fetch};
pub use git::git_state;
pub(crate) use listing::works_only_here;
pub use sources::Sources;
pub use syncing::{Listing, Mode, sync};

use crate::{
    event::Event,
    link::Link,
    transfer::local::{self, Stamp, cannot},
};
use rmproxy_protocol::{
    ErrorKind, Result, Spec, hashing,
    project::{FILE_NAME, ProjectFile, STATE_FOLDER},
    reading::{MAX_YAML_BYTES, from_yaml, quoted},
    sync::{self, Replaced},
};
use std::{
    fs,
    io::{Read, Write},
    path::{Component, Path, PathBuf},
};

#[derive(Clone)]
pub struct Project {
    /// The local folder.
    pub root: PathBuf,
    pub file: ProjectFile,
    /// The current folder, relative to `root`.
    below: PathBuf,
    reservation: Option<reserving::Reservation>,
}

impl Project {
    /// From the nearest project file, in the current folder or above it.
    pub fn find() -> Result<Option<Self>> {
        let Ok(here) = std::env::current_dir() else { return Ok(None) };
        let Some(root) = here.ancestors().find(|folder| folder.join(FILE_NAME).is_file() && !is_public(folder)) else {
            return Ok(None);
        };
        let path = root.join(FILE_NAME).to_string_lossy().into_owned();
        // One byte past the limit is enough to refuse it.
        let mut bytes = Vec::new();
        let reading =
            fs::File::open(&path).and_then(|file| file.take(MAX_YAML_BYTES as u64 + 1).read_to_end(&mut bytes));
        let file = reading.map_err(cannot("read", path.as_ref())).and_then(|_| read(&bytes, &path))?;
        let below = here.strip_prefix(root).unwrap_or(&here).into();
        Ok(Some(Self { root: root.into(), file, below, reservation: None }))
    }

    /// Refuses the text of a project file that could not be used.
    pub fn check_file(text: &str) -> Result<()> {
        read(text.as_bytes(), FILE_NAME).map(drop)
    }

    /// How the daemon knows it. The first use makes its id.
    pub fn identity(&self) -> Result<sync::Project> {
        let path = local::inside(&self.root, &format!("{STATE_FOLDER}/id"))?;
        local::refuse_link(&path)?;
        if !path.exists() {
            create_id(&self.root.join(STATE_FOLDER), &path).map_err(cannot("write", &path))?;
        }
        let id = fs::read_to_string(&path).map_err(cannot("read", &path))?;
        let name = self.root.file_name().unwrap_or_default().to_string_lossy();
        let reservation = self.reservation.as_ref().map(|reservation| reservation.name.clone());
        Ok(sync::Project { local: format!("{}/{name}", id.trim()), remote: self.file.remote.clone(), reservation })
    }

    pub(crate) fn remote_root(&self) -> String {
        let remote = &self.file.remote;
        format!("{}{}", if is_anchored(remote) { "" } else { "~/" }, remote.trim_end_matches('/'))
    }

    /// Makes a relative path on the cluster start from the counterpart of the current folder.
    pub fn remote_path(&self, path: &str) -> String {
        if is_anchored(path) {
            return path.into();
        }
        let (mut below, mut path) = (self.below.as_path(), path.trim_start_matches("./"));
        // The current folder may have no counterpart for `..` to pass through.
        while let (Some(parent), Some(rest)) = (below.parent(), path.strip_prefix("../")) {
            (below, path) = (parent, rest);
        }
        let mut whole = self.remote_root();
        below.iter().for_each(|name| whole += &format!("/{}", name.display()));
        if path == "." { whole } else { format!("{whole}/{path}") }
    }

    /// Makes the job run in the remote folder, on whichever cluster.
    pub fn place(&self, spec: &mut Spec) {
        spec.cwd = Some(self.remote_path(spec.cwd.as_deref().unwrap_or(".")));
        for cwd in spec.clusters.values_mut().filter_map(|overrides| overrides.0.get_mut("cwd")) {
            *cwd = self.remote_path(cwd.as_str().unwrap_or(".")).into();
        }
    }

    /// Whether a job's `cwd` is below the remote folder and exists here. A sync makes no folder that is ignored.
    pub fn has_folder_for(&self, cwd: &str) -> bool {
        self.below_remote(cwd).is_some_and(|below| !below.is_empty() && self.root.join(below).is_dir())
    }

    /// The path in the project of a folder here, wherever it is named from.
    pub(crate) fn path_of_folder(&self, folder: &Path) -> Option<String> {
        normal("".as_ref(), folder.canonicalize().ok()?.strip_prefix(self.root.canonicalize().ok()?).ok()?)
    }

    fn below_remote(&self, path: &str) -> Option<String> {
        normal("".as_ref(), Path::new(path).strip_prefix(self.remote_root()).ok()?)
    }

    /// The folders that a placed spec's `outputs` lie in, on whichever cluster.
    pub fn output_folders(&self, spec: &Spec) -> Vec<String> {
        let overridden = spec.clusters.values().map(|overrides| {
            let outputs = overrides.0.get("outputs").and_then(|outputs| serde_json::from_value(outputs.clone()).ok());
            (overrides.0.get("cwd").and_then(|cwd| cwd.as_str()), outputs)
        });
        let mut folders = Vec::new();
        for (cwd, outputs) in overridden.chain([(None, None)]) {
            let cwd = cwd.or(spec.cwd.as_deref()).unwrap_or_default();
            for pattern in outputs.as_ref().unwrap_or(&spec.outputs) {
                let fixed = pattern.split(['*', '?', '[']).next().unwrap_or_default();
                let whole = self.below_remote(&format!("{cwd}/{pattern}")).filter(|path| self.root.join(path).is_dir());
                folders.extend(whole.or_else(|| self.below_remote(&format!("{cwd}/{}", fixed.rsplit_once('/')?.0))));
            }
        }
        folders.retain(|folder| sync::is_project_path(folder));
        folders
    }

    /// A relative path that the user typed, as a path in the project. `None` if it leaves it or meets a symbolic link.
    pub(crate) fn path_of(&self, typed: &Path) -> Option<String> {
        let is_plain = |way: &Path| normal(&self.below, way).is_some_and(|path| !self.root.join(path).is_symlink());
        normal(&self.below, typed).filter(|_| !typed.starts_with("~") && typed.ancestors().all(is_plain))
    }

    /// The path in the project of a file that exists here, wherever it is named from.
    pub(crate) fn path_of_file(&self, file: &Path) -> Option<String> {
        let folder = std::path::absolute(file).ok()?.parent()?.canonicalize().ok()?;
        let inside = folder.strip_prefix(self.root.canonicalize().ok()?).ok()?.join(file.file_name()?);
        normal("".as_ref(), &inside).filter(|path| sync::is_project_path(path))
    }

    /// The path in the project of a path on the cluster, as `remote_path` gives it.
    pub(crate) fn path_of_remote(&self, remote: &str) -> Option<String> {
        self.below_remote(remote).filter(|path| sync::is_project_path(path))
    }

    /// Says where the copies of what a command replaced are.
    pub(crate) fn mention_copies(&self, link: &Link, are_remote: bool, reports: impl IntoIterator<Item = Replaced>) {
        let mut folders = std::collections::BTreeMap::<_, Vec<_>>::new();
        for Replaced { replaced, copies } in reports {
            copies.into_iter().for_each(|copies| folders.entry(copies).or_default().extend_from_slice(&replaced));
        }
        for (folder, paths) in folders {
            let paths: Vec<_> = paths.iter().map(|path| self.shown(path)).collect();
            (link.observer)(Event::CopiesKept {
                host: link.host().filter(|_| are_remote),
                folder: &folder,
                paths: &paths,
            });
        }
    }

    /// A path in the project, as the user would type it here.
    pub fn shown(&self, path: &str) -> String {
        let mut above = self.below.ancestors().enumerate();
        let from_here = above.find_map(|(up, folder)| Some((up, Path::new(path).strip_prefix(folder).ok()?)));
        from_here.map_or(path.into(), |(up, rest)| format!("{}{}", "../".repeat(up), rest.display()))
    }

    /// The answer to a path in a plan's `hash`.
    async fn hash(&self, path: &str) -> Result<(Option<String>, Stamp)> {
        let place = local::inside(&self.root, path).ok().filter(|_| sync::is_project_path(path));
        let Some(place) = place else { return Ok((None, Stamp::of(None))) };
        let found = local::look(&place)?;
        let hash = match &found {
            Some(found) if found.is_symlink() => Some(hashing::of_link(&local::link_target(&place)?)),
            Some(found) if found.is_file() => match local::hash(&place).await {
                Err(_) if local::look(&place)?.is_none() => None,
                hashed => Some(hashed?),
            },
            _ => None,
        };
        Ok((hash, Stamp::of(found.as_ref())))
    }
}

/// `from` and then `way`, with `/` and without `.` and `..`. `None` if that leads above the start of `from`.
pub(crate) fn normal(from: &Path, way: &Path) -> Option<String> {
    let mut names = Vec::new();
    for part in from.components().chain(way.components()) {
        match part {
            Component::CurDir => {}
            Component::ParentDir => _ = names.pop()?,
            Component::Normal(name) => names.push(name.to_str()?),
            _ => return None,
        }
    }
    Some(names.join("/"))
}

fn is_anchored(path: &str) -> bool {
    path.starts_with('/') || path == "~" || path.starts_with("~/")
}

fn read(bytes: &[u8], path: &str) -> Result<ProjectFile> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: u32,
    }
    let refuse = |problem: String| ErrorKind::InvalidParams.error(format!("{path}: {problem}"));
    // First, since another version has other keys.
    if let Ok(Versioned { version: version @ (0 | 2..) }) = from_yaml(bytes, path, ErrorKind::InvalidParams) {
        return Err(refuse(format!("this proxyctl reads version 1, not {version}")).hint("upgrade proxyctl"));
    }
    let file: ProjectFile = from_yaml(bytes, path, ErrorKind::InvalidParams)?;
    // The file may be someone else's, and ssh pastes the host into the shell code of a ProxyCommand.
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric() || "_:".contains(c))
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-+:/".contains(c))
    };
    if let Some(host) = file.host.as_ref().filter(|host| !host.split('@').all(is_name)) {
        let hint = "give [USER@]HOST or an alias, and put options in ~/.ssh/config";
        return Err(refuse(format!("`host` cannot be {}", quoted(host))).hint(hint));
    }
    Ok(file)
}

/// Anyone could have left a project file in a folder such as /tmp.
fn is_public(_folder: &Path) -> bool {
    #[cfg(unix)]
    return _folder.metadata().is_ok_and(|found| std::os::unix::fs::MetadataExt::mode(&found) & 0o1002 == 0o1002);
    #[cfg(not(unix))]
    false
}

fn create_id(folder: &Path, path: &Path) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    _ = fs::File::create_new(folder.join(".gitignore")).and_then(|mut file| file.write_all(b"*\n"));
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(draft, "{:032x}", fastrand::u128(..))?;
    // Of two first uses at once, one wins.
    draft.persist_noclobber(path).map(drop).or_else(|lost| if path.exists() { Ok(()) } else { Err(lost.error) })
}
