//! One job's folder: its intent, and a journal of observations for each host that watched it.

use super::{FORMAT, Store, append, too_new};
use crate::{
    files::{cannot, if_present, names_in},
    state::{Intent, Observation},
};
use rmproxy_adapters::report::Token;
use rmproxy_protocol::{ErrorKind, JobKey, Result, Spec};
use serde::{Deserialize, Serialize};
use std::{
    fs::{self, File},
    io,
    path::PathBuf,
};

const INTENT: &str = "intent.json";
const PART: &str = ".part";

#[derive(Serialize, Deserialize)]
struct IntentFile<I, S> {
    format: u32,
    intent: I,
    /// As it was sent.
    spec: S,
}

pub(crate) struct Record {
    pub intent: Intent,
    /// Oldest first.
    pub observations: Vec<Observation>,
    /// Journals with a line that cannot be read.
    pub damaged: Vec<PathBuf>,
    pub is_active: bool,
}

#[derive(PartialEq)]
pub(crate) enum Claim {
    /// The caller, and nobody else, may run the submit command.
    Won,
    Taken,
}

impl Store {
    /// Puts the intent on disk, unless the key has one. `link` decides, because it is atomic on NFS.
    pub(crate) fn claim(&self, token: &Token, intent: &Intent, spec: &Spec) -> Result<Claim> {
        let folder = self.folder(&token.key);
        let (draft, path) = (folder.join(format!("{:08x}.draft", token.nonce)), folder.join(INTENT));
        let linked = fs::create_dir_all(&folder).and_then(|()| {
            // Closed before it is linked, which makes NFS send it to the server.
            fs::write(&draft, serde_json::to_vec(&IntentFile { format: FORMAT, intent, spec })?)?;
            fs::hard_link(&draft, &path)
        });
        // NFS can report "exists" for a link that it made at the first try of the same call.
        let is_ours =
            || self.intent(&token.key).is_ok_and(|found| found.is_some_and(|found| found.token == intent.token));
        if let Err(error) = linked
            && !is_ours()
        {
            _ = fs::remove_file(&draft).and_then(|()| fs::remove_dir(&folder));
            let taken = error.kind() == io::ErrorKind::AlreadyExists;
            return if taken { Ok(Claim::Taken) } else { Err(cannot("record the job in", &folder)(error)) };
        }
        // One sync: both new names changed this inode, so a journalling file system commits them with it.
        let indexed = fs::rename(&draft, self.marker(&token.key)).and_then(|()| File::open(&path)?.sync_all());
        indexed.map(|()| Claim::Won).map_err(cannot("record the job in", &folder)).inspect_err(|_| {
            _ = self.remove(&token.key);
        })
    }

    /// The right to submit a later part of an array. A link holds its owner's mark in one atomic step.
    pub(crate) fn claim_part(&self, key: &JobKey, part: usize) -> Result<Claim> {
        let (path, mark) = (self.folder(key).join(format!("{part}{PART}")), format!("{:016x}", fastrand::u64(..)));
        match std::os::unix::fs::symlink(&mark, &path) {
            Err(error) if !fs::read_link(&path).is_ok_and(|found| found.as_os_str() == mark.as_str()) => {
                let taken = error.kind() == io::ErrorKind::AlreadyExists;
                if taken { Ok(Claim::Taken) } else { Err(cannot("create", &path)(error)) }
            }
            _ => {
                // Not every file system can sync a folder.
                _ = File::open(self.folder(key)).and_then(|folder| folder.sync_all());
                Ok(Claim::Won)
            }
        }
    }

    /// Forgets a job, which frees its key.
    pub(crate) fn remove(&self, key: &JobKey) -> Result<()> {
        let folder = self.folder(key);
        let failed = cannot("remove", &folder);
        self.unmark_active(key)?;
        // The intent goes last: from then on the folder may be another submit's.
        let remove = || {
            for name in names_in(&folder)?.iter().filter(|name| name.ends_with(".jsonl") || name.ends_with(PART)) {
                fs::remove_file(folder.join(name))?;
            }
            if_present(fs::remove_dir_all(folder.join("script")))?;
            if_present(fs::remove_dir_all(folder.join("elastic")))?;
            if_present(fs::remove_file(folder.join(INTENT)))
        };
        remove().map_err(failed)?;
        _ = fs::remove_dir(&folder);
        Ok(())
    }

    /// Where a script that was sent as text is kept for the submit command.
    pub(crate) fn script_path(&self, key: &JobKey, name: &str) -> PathBuf {
        self.folder(key).join("script").join(name)
    }

    pub(crate) fn observe(&self, key: &JobKey, observations: &[Observation], durably: bool) -> Result<()> {
        let lines = observations.iter().filter_map(|observation| serde_json::to_string(observation).ok());
        append(&self.folder(key).join(format!("{}.jsonl", self.host)), lines, durably)
    }

    pub(crate) fn load(&self, key: &JobKey) -> Result<Option<Record>> {
        // Read first: a job that ends meanwhile is then archived twice, not left in the index.
        let is_active = self.marker(key).exists();
        let Some(intent) = self.intent(key)? else { return Ok(None) };
        let folder = self.folder(key);
        let mut record = Record { intent, observations: Vec::new(), damaged: Vec::new(), is_active };
        for name in names_in(&folder).map_err(cannot("list", &folder))?.iter().filter(|name| name.ends_with(".jsonl")) {
            let path = folder.join(name);
            let journal = fs::read(&path).map_err(cannot("read", &path))?;
            let lines = journal.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
            let (read, unread): (Vec<_>, Vec<_>) = lines.map(serde_json::from_slice).partition(Result::is_ok);
            record.observations.extend(read.into_iter().flatten());
            record.damaged.extend((!unread.is_empty()).then_some(path));
        }
        record.observations.sort_by_key(|observation| observation.at);
        Ok(Some(record))
    }

    pub(crate) fn intent(&self, key: &JobKey) -> Result<Option<Intent>> {
        Ok(self.read::<Intent, serde::de::IgnoredAny>(key)?.map(|file| file.intent))
    }

    pub(crate) fn spec(&self, key: &JobKey) -> Result<Option<Spec>> {
        Ok(self.read::<serde::de::IgnoredAny, Spec>(key)?.map(|file| file.spec))
    }

    fn read<I, S>(&self, key: &JobKey) -> Result<Option<IntentFile<I, S>>>
    where
        IntentFile<I, S>: serde::de::DeserializeOwned,
    {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let path = self.folder(key).join(INTENT);
        let Some(bytes) = if_present(fs::read(&path)).map_err(cannot("read", &path))? else { return Ok(None) };
        if let Ok(Versioned { format }) = serde_json::from_slice(&bytes)
            && format > FORMAT
        {
            return Err(too_new(&path, format));
        }
        serde_json::from_slice(&bytes).map(Some).map_err(|error| {
            ErrorKind::Storage
                .error(format!("the record of job {key} is damaged: {}: {error}", path.display()))
                .hint("if the job still runs, it is listed by its id alone; removing the record's folder frees its key")
        })
    }
}
