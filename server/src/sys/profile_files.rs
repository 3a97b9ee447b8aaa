//! Reads folders of profiles. Every function here blocks.

use super::files::names_in;
use rmproxy_adapters::profile::Locks;
use rmproxy_protocol::{ErrorKind, Result, reading::MAX_YAML_BYTES};
use std::{collections::BTreeMap, fs::File, io::Read, path::PathBuf};

/// One cluster's paths and contents.
pub(crate) type Files = Result<Vec<(String, Vec<u8>)>>;

/// A cluster's name is part of file names and of the archive's lines.
pub(crate) fn is_cluster_name(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric) && name.chars().all(|c| c.is_alphanumeric() || " _-.+".contains(c))
}

/// Folder by folder, so that the strongest folder's file is last whatever its name.
pub(crate) fn read_locks(folders: &[PathBuf]) -> Result<Locks> {
    let by_folder = folders.chunks(1).flat_map(|folder| read_profiles(folder).into_values());
    // A site may close a cluster's file to those who cannot use that cluster.
    Locks::load(&by_folder.flatten().flatten().collect::<Vec<_>>())
}

pub(crate) fn read_profiles(folders: &[PathBuf]) -> BTreeMap<String, Files> {
    let mut profiles = BTreeMap::new();
    for folder in folders {
        let mut files = names_in(folder).unwrap_or_default();
        files.sort();
        for file in files {
            let Some((name, extension)) = file.rsplit_once('.') else { continue };
            if !is_cluster_name(name) || !["yaml", "yml"].contains(&&*extension.to_lowercase()) {
                continue;
            }
            let (path, mut bytes) = (folder.join(&file), Vec::new());
            let read = File::open(&path).and_then(|file| file.take(MAX_YAML_BYTES as u64 + 1).read_to_end(&mut bytes));
            match (read, profiles.entry(name.to_owned()).or_insert(Ok(Vec::new()))) {
                (Ok(_), Ok(files)) => files.push((path.to_string_lossy().into(), bytes)),
                (Err(error), files) => {
                    *files = Err(ErrorKind::InvalidProfile.error(format!("cannot read {}: {error}", path.display())));
                }
                (Ok(_), Err(_)) => {}
            }
        }
    }
    profiles
}
