//! The start-up files of a login, and whether one has changed.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// In the home. Some are folders.
const OWN: &str = ".bash_profile .bash_login .profile .bashrc .bashrc.d .zshenv .zprofile .zshrc .zlogin .tcshrc .cshrc \
                   .login .kshrc .config/fish/config.fish .config/fish/conf.d .modulerc .modules .lmod.d/default";
const OF_THE_SITE: &str = "/etc/profile /etc/profile.d /etc/bashrc /etc/bash.bashrc /etc/zprofile /etc/zshrc /etc/zsh \
                           /etc/csh.cshrc /etc/csh.login /etc/csh/login.d";
const MOST_FILES: usize = 300;
const LARGEST_READ: u64 = 256 << 10;

/// A file's inode, size and time of change. `None` if it is absent.
type Stamp = Option<(u64, u64, i64, i64)>;

pub(super) struct StartupFiles(Vec<(PathBuf, Stamp)>);

impl StartupFiles {
    /// The usual files, and those that the user's own plainly source. It blocks.
    pub(super) fn find(home: &Path) -> Self {
        let mut paths: Vec<_> = OWN.split_whitespace().flat_map(|name| with_entries(home.join(name))).collect();
        let mut next = 0;
        while let Some(path) = paths.get(next).filter(|_| paths.len() < MOST_FILES) {
            let is_small = fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= LARGEST_READ);
            let text = is_small.then(|| fs::read(path).ok()).flatten().unwrap_or_default();
            for path in sourced(&String::from_utf8_lossy(&text), home) {
                if !paths.contains(&path) {
                    paths.push(path);
                }
            }
            next += 1;
        }
        paths.truncate(MOST_FILES);
        paths.extend(OF_THE_SITE.split_whitespace().flat_map(|path| with_entries(path.into())));
        Self(paths.into_iter().map(|path| (path.clone(), stamp(&path))).collect())
    }

    /// It blocks.
    pub(super) fn have_changed(&self) -> bool {
        self.0.iter().any(|(path, before)| stamp(path) != *before)
    }
}

fn with_entries(path: PathBuf) -> Vec<PathBuf> {
    fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()).chain([path.clone()]).collect()
}

fn stamp(path: &Path) -> Stamp {
    fs::metadata(path).ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

/// The files after `.` or `source` whose names need no variable but HOME.
fn sourced(code: &str, home: &Path) -> Vec<PathBuf> {
    let lines = code.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words: Vec<_> =
        lines.flat_map(|line| line.split([' ', '\t', ';', '&'])).filter(|word| !word.is_empty()).collect();
    let read = |name: &str| {
        let name = name.replace(['"', '\''], "");
        let name = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|start| name.strip_prefix(start)).unwrap_or(&name);
        (!name.contains(['$', '`', '<'])).then(|| home.join(name))
    };
    words.windows(2).filter(|pair| [".", "source"].contains(&pair[0])).filter_map(|pair| read(pair[1])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sourced_files_are_found_however_the_home_is_written() {
        let code = "[ -f ~/a ] && . ~/a\nif x; then source \"$HOME/b\"; fi\n# . c\n. /opt/d.sh\n. $X/e\nsource <(f)\n.";
        assert_eq!(sourced(code, Path::new("/h")), ["/h/a", "/h/b", "/opt/d.sh"].map(PathBuf::from));
    }
}
