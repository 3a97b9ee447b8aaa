//! Claims a name on a file system that has no hard links, such as an SMB share.

use super::record::DRAFT;
use crate::limits;
use std::{fs, io, path::Path, time::Instant};

pub(super) fn lacks_links(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EPERM | libc::EOPNOTSUPP | libc::ENOSYS | libc::EXDEV))
}

/// Fails as `AlreadyExists` if `path` exists. Rivals take turns through a folder, since `mkdir` is atomic everywhere.
pub(super) fn rename_unless_taken(draft: &Path, path: &Path) -> io::Result<()> {
    // Named as a draft is, so that freeing the key leaves it to its holder.
    let (turn, began) = (path.with_file_name(format!("turn{DRAFT}")), Instant::now());
    loop {
        match fs::create_dir(&turn) {
            Ok(()) => break,
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists || path.exists() => return Err(error),
            Err(_) if began.elapsed() < limits::PATIENCE => std::thread::sleep(limits::FOLLOW_SHORTEST),
            Err(_) => {
                let turn = turn.display();
                return Err(io::Error::other(format!("a submit with this key was cut short; remove {turn}")));
            }
        }
    }
    let renamed = match path.try_exists() {
        Ok(true) => Err(io::ErrorKind::AlreadyExists.into()),
        looked => looked.and_then(|_| fs::rename(draft, path)),
    };
    _ = fs::remove_dir(&turn);
    renamed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_of_many_rivals_gets_the_name() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("intent");
        let claim = |rival: u32| {
            let draft = folder.path().join(rival.to_string());
            fs::write(&draft, rival.to_string()).unwrap();
            rename_unless_taken(&draft, &path).ok().map(|()| rival.to_string())
        };
        let winners: Vec<_> = std::thread::scope(|scope| {
            let rivals: Vec<_> = (0..8).map(|rival| scope.spawn(move || claim(rival))).collect();
            rivals.into_iter().filter_map(|rival| rival.join().unwrap()).collect()
        });
        assert_eq!(winners, [fs::read_to_string(&path).unwrap()]);
    }
}
