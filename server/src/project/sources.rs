//! A fingerprint of the synced files in a remote folder, which tells later whether a job's code is still there.

use super::{
    Mirror,
    planning::content,
    record::{Content, Entry, Origin, Record},
};
use crate::{
    files, limits,
    sys::{
        file_threads::checkpoint,
        files::{cannot, if_present},
    },
};
use rmproxy_protocol::{Result, hashing};
use std::{collections::BTreeMap, fs};

impl Mirror {
    /// A short hash for each synced file, as it is now. A large project gets one for each top folder, as it was
    /// last synced, so that a job's record stays small and a submit quick.
    pub(crate) fn sources(&self) -> Result<BTreeMap<String, String>> {
        let short = |text: &str| hashing::of_bytes(text.as_bytes())[..16].to_owned();
        let synced = Record::load(self)?.entries.into_iter().filter(|(_, entry)| entry.origin != Origin::Fetched);
        let (synced, mut sources) = (BTreeMap::from_iter(synced), BTreeMap::<_, String>::new());
        if synced.len() <= limits::LISTED_SOURCES {
            for (path, entry) in synced {
                sources.extend(self.present(&path, entry)?.map(|content| (path, short(&format!("{content:?}")))));
            }
            return Ok(sources);
        }
        let mut groups = BTreeMap::<_, hashing::Hasher>::new();
        for (path, entry) in &synced {
            let group = match path.split_inclusive('/').next() {
                Some(top) if groups.len() < limits::LISTED_SOURCES || groups.contains_key(top) => top,
                _ => "./",
            };
            groups.entry(group).or_default().add(format!("{path}\0{:?}", entry.content).as_bytes());
        }
        Ok(groups.into_iter().map(|(group, hasher)| (group.into(), short(&hasher.hex()))).collect())
    }

    /// A large file that was touched is not read, and counts as changed.
    fn present(&self, path: &str, synced: Entry) -> Result<Option<Content>> {
        let file = self.root.join(path);
        let found = checkpoint().and_then(|()| fs::symlink_metadata(&file));
        let is_gone = found.as_ref().is_err_and(|error| error.kind() == std::io::ErrorKind::NotADirectory);
        let Some(found) = if is_gone { Ok(None) } else { if_present(found) }.map_err(cannot("read", &file))? else {
            return Ok(None);
        };
        match files::version(&found) {
            version if version == synced.version => Ok(Some(synced.content)),
            _ if found.len() <= limits::COMPARED_FILE_BYTES => content(&file, &found),
            version => Ok(Some(Content::of(&format!("version {version}")))),
        }
    }
}
