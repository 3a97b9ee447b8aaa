//! One job's folder: its intent, and a journal of observations for each host that watched it.

use super::{
    FORMAT, LATER_FORMAT, Store, append, close,
    later::{self, Unread},
    too_new,
    without_links::{lacks_links, rename_unless_taken},
};
use crate::{
    state::{Intent, Observation},
    sys::files::{cannot, if_present, names_in},
};
use rmproxy_adapters::report::Token;
use rmproxy_protocol::{Error, ErrorKind, JobKey, Result, Spec};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::{
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
};

const INTENT: &str = "intent.json";
pub(super) const DRAFT: &str = ".draft";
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
    /// Journals with a line that is torn or corrupt. A fact that only a later release knows is neither.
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
        let (draft, path) = (folder.join(format!("{:08x}{DRAFT}", token.nonce)), folder.join(INTENT));
        let is_later = intent.within.is_some() || spec.backtrace.is_some() || spec.wait_for_debugger.is_some();
        let is_later = is_later || spec.stdin_text.is_some() || spec.has_until();
        let linked = fs::create_dir_all(&folder).and_then(|()| {
            let mut file = File::create(&draft)?;
            file.write_all(&serde_json::to_vec(&IntentFile {
                format: if is_later { LATER_FORMAT } else { FORMAT },
                intent,
                spec,
            })?)?;
            // Closed before it is linked, which makes NFS send it to the server, or say why it cannot.
            close(file)?;
            match fs::hard_link(&draft, &path) {
                Err(error) if lacks_links(&error) => rename_unless_taken(&draft, &path),
                linked => linked,
            }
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
        // AFS moves no linked file to another folder, and without links the draft is gone.
        let indexed = fs::rename(&draft, self.marker(&token.key)).or_else(|_| {
            _ = fs::remove_file(&draft);
            File::create(self.marker(&token.key))?.sync_all()
        });
        let indexed = indexed.and_then(|()| File::open(&path)?.sync_all());
        indexed.map(|()| Claim::Won).map_err(cannot("record the job in", &folder)).inspect_err(|_| {
            _ = self.remove(&token.key);
        })
    }

    /// The right to submit a later part of an array. A link holds its owner's mark in one atomic step.
    pub(crate) fn claim_part(&self, key: &JobKey, part: usize) -> Result<Claim> {
        let (path, mark) = (self.folder(key).join(format!("{part}{PART}")), format!("{:016x}", fastrand::u64(..)));
        let linked = match std::os::unix::fs::symlink(&mark, &path) {
            Err(error) if lacks_links(&error) => File::create_new(&path).map(drop),
            linked => linked,
        };
        match linked {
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
        self.remove_backtraces(key)?;
        // The intent goes last: from then on the folder may be another submit's, as a draft already is. Files of a
        // later release go too, or the next job with this key would inherit them.
        let remove = || {
            for name in names_in(&folder)?.iter().filter(|name| *name != INTENT && !name.ends_with(DRAFT)) {
                let path = folder.join(name);
                if_present(if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) })?;
            }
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
        let Some(mut intent) = self.intent(key)? else { return Ok(None) };
        if let Some(token) = intent.token.clone() {
            self.changes(&token)?.iter().for_each(|changes| changes.apply_to(&mut intent));
        }
        let folder = self.folder(key);
        let mut record = Record { intent, observations: Vec::new(), damaged: Vec::new(), is_active };
        for name in names_in(&folder).map_err(cannot("list", &folder))?.iter().filter(|name| name.ends_with(".jsonl")) {
            let path = folder.join(name);
            let journal = fs::read(&path).map_err(cannot("read", &path))?;
            let lines = journal.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
            let (read, unread): (Vec<_>, Vec<_>) = lines.map(later::read).partition(Result::is_ok);
            record.observations.extend(read.into_iter().flatten());
            record.damaged.extend(unread.iter().any(|line| matches!(line, Err(Unread::Damaged(_)))).then_some(path));
        }
        record.observations.sort_by_key(|observation| observation.at);
        Ok(Some(record))
    }

    pub(crate) fn intent(&self, key: &JobKey) -> Result<Option<Intent>> {
        Ok(self.read::<Intent, serde::de::IgnoredAny>(key)?.map(|file| file.intent))
    }

    /// The spec as it was sent. One that this build knows only in part is refused, since it would run as another job.
    pub(crate) fn spec(&self, key: &JobKey) -> Result<Option<Spec>> {
        let Some((spec, unknown)) = self.split_spec(key)? else { return Ok(None) };
        let Some(field) = unknown.first() else { return Ok(Some(spec)) };
        Err(later::needs_upgrade(format!("job {key} is from a newer release: this one cannot read its `{field}`")))
    }

    /// The fields of the spec that this build knows, for a caller that submits nothing.
    pub(crate) fn known_spec(&self, key: &JobKey) -> Result<Option<Spec>> {
        Ok(self.split_spec(key)?.map(|(spec, _)| spec))
    }

    /// The fields of the spec that this build can read, and the names of the others.
    fn split_spec(&self, key: &JobKey) -> Result<Option<(Spec, Vec<String>)>> {
        let Some(file) = self.read::<serde::de::IgnoredAny, Map<String, Value>>(key)? else { return Ok(None) };
        // From text, as everywhere else, so that the binary holds no second reader of specs.
        let read = |fields: Value| serde_json::from_slice::<Spec>(fields.to_string().as_bytes());
        let is_known = |(name, value): &(String, Value)| read(serde_json::json!({name: value})).is_ok();
        let (known, unknown): (Map<_, _>, Map<_, _>) = file.spec.into_iter().partition(is_known);
        let spec = read(known.into()).map_err(|error| self.damaged(key, &error))?;
        Ok(Some((spec, unknown.into_iter().map(|(name, _)| name).collect())))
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
            && format > LATER_FORMAT
        {
            return Err(too_new(&path, format, LATER_FORMAT));
        }
        later::read(&bytes).map(Some).map_err(|unread| match unread {
            Unread::Unknown => later::needs_upgrade(format!("{} is from a newer release", path.display())),
            Unread::Damaged(cause) => self.damaged(key, &cause),
        })
    }

    fn damaged(&self, key: &JobKey, cause: &serde_json::Error) -> Error {
        ErrorKind::Storage
            .error(format!("the record of job {key} is damaged: {}: {cause}", self.folder(key).join(INTENT).display()))
            .hint("if the job still runs, it is listed by its id alone; removing the record's folder frees its key")
    }
}
