//! What a folder holds at one moment.

use std::{collections::BTreeMap, fs, path::Path};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Entry {
    Folder,
    File(String),
    Link(String),
}

/// By their paths from the folder.
pub(super) type Tree = BTreeMap<String, Entry>;

/// Enters no link, and no folder whose name `is_wanted` refuses.
pub(super) fn read(root: &Path, is_wanted: impl Fn(&str) -> bool) -> Tree {
    let (mut tree, mut folders) = (Tree::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for found in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            if !is_wanted(found.file_name().to_str().unwrap()) {
                continue;
            }
            let (path, kind) = (found.path(), found.file_type().unwrap());
            let entry = if kind.is_dir() {
                folders.push(path.clone());
                Entry::Folder
            } else if kind.is_symlink() {
                Entry::Link(fs::read_link(&path).unwrap().display().to_string())
            } else {
                Entry::File(String::from_utf8_lossy(&fs::read(&path).unwrap()).into())
            };
            tree.insert(path.strip_prefix(root).unwrap().display().to_string(), entry);
        }
    }
    tree
}

pub(super) fn is_within(path: &str, folder: &str) -> bool {
    Path::new(path).starts_with(folder)
}
