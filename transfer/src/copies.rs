//! The copies of a project's files that one command replaced or deleted, in `.rmproxy/replaced/TIME/`.

use crate::{cannot, close};
use rmproxy_protocol::{Result, project::STATE_FOLDER, sync::Replaced};
use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

pub struct Copies {
    root: PathBuf,
    /// Made with the first copy.
    folder: Option<PathBuf>,
    paths: Vec<String>,
}

impl Copies {
    /// For the project in the folder `root`.
    pub fn new(root: &Path) -> Self {
        Self { root: root.into(), folder: None, paths: Vec::new() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Keeps a file or link that is about to be replaced.
    pub fn copy(&mut self, path: &str) -> Result<()> {
        self.keep(path, |old, copy| fs::hard_link(old, copy).or_else(|_| duplicate(old, copy)))
    }

    /// Moves a file, link or folder out of the project.
    pub fn take(&mut self, path: &str) -> Result<()> {
        self.keep(path, |old, copy| fs::rename(old, copy))
    }

    fn keep(&mut self, path: &str, keep: impl FnOnce(&Path, &Path) -> io::Result<()>) -> Result<()> {
        let old = self.root.join(path);
        let kept = self.place_for(path).and_then(|copy| keep(&old, &copy));
        kept.map_err(cannot("keep a copy of", &old))?;
        self.paths.push(path.into());
        Ok(())
    }

    fn place_for(&mut self, path: &str) -> io::Result<PathBuf> {
        // An attempt that was repeated has the path twice, and both are kept.
        let taken = self.folder.as_ref().is_some_and(|folder| folder.join(path).symlink_metadata().is_ok());
        let folder = match &self.folder {
            Some(folder) if !taken => folder,
            _ => self.folder.insert(new_folder(&self.root.join(STATE_FOLDER))?),
        };
        let copy = folder.join(path);
        fs::create_dir_all(copy.parent().unwrap_or(folder))?;
        Ok(copy)
    }

    /// Those that were kept since the last call.
    pub fn report(&mut self) -> Replaced {
        let replaced = std::mem::take(&mut self.paths);
        let folder = self.folder.as_ref().filter(|_| !replaced.is_empty());
        Replaced { copies: folder.map(|folder| folder.to_string_lossy().into()), replaced }
    }
}

fn new_folder(state: &Path) -> io::Result<PathBuf> {
    let (above, time) = (state.join("replaced"), jiff::Timestamp::now().strftime("%Y-%m-%dT%H.%M.%SZ").to_string());
    fs::create_dir_all(&above)?;
    _ = File::create_new(state.join(".gitignore")).and_then(|mut file| io::Write::write_all(&mut file, b"*\n"));
    let mut folder = above.join(&time);
    for number in 2.. {
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                folder = above.join(format!("{time}-{number}"))
            }
            made => return made.map(|()| folder),
        }
    }
    Ok(folder)
}

/// For a file system without hard links.
fn duplicate(old: &Path, copy: &Path) -> io::Result<()> {
    #[cfg(unix)]
    if let Ok(target) = fs::read_link(old) {
        return std::os::unix::fs::symlink(target, copy);
    }
    let (mut source, mut file) = (File::open(old)?, File::create_new(copy)?);
    let copied = io::copy(&mut source, &mut file).and_then(|_| {
        _ = file.set_permissions(source.metadata()?.permissions());
        file.sync_data().and_then(|()| close(file))
    });
    copied.inspect_err(|_| _ = fs::remove_file(copy))
}
