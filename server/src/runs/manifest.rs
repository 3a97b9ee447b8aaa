//! What a run's folder held when its job was submitted: a line with the format, then a line of JSON for each path.

use crate::sys::files::{cannot, if_present};
use rmproxy_protocol::{ErrorKind, Result};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    fs::{self, File, Metadata},
    io::{self, BufRead, BufReader, BufWriter, Write},
    os::unix::fs::MetadataExt,
    path::Path,
};

const FORMAT: &str = r#"{"format":1}"#;

#[derive(Default)]
pub(crate) struct Manifest {
    /// By their paths in the project. A folder comes before its contents.
    pub entries: BTreeMap<String, Entry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    /// With its mode.
    Folder(u32),
    File(Stored),
    /// With its target as it was in the shared folder.
    Link(String),
    /// The run uses the shared folder's own file or folder.
    Shared,
}

/// A version of a file. Two that are equal have equal bytes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Fields", into = "Fields")]
pub(crate) struct Stored {
    /// Its name in the store.
    pub object: u64,
    pub size: u64,
    /// Seconds and nanoseconds. Copies keep it, so that `make` in a job finds nothing to do.
    pub modified: (i64, i64),
    pub mode: u32,
}

type Fields = (u64, u64, (i64, i64), u32);

impl From<Fields> for Stored {
    fn from((object, size, modified, mode): Fields) -> Self {
        Self { object, size, modified, mode }
    }
}

impl From<Stored> for Fields {
    fn from(Stored { object, size, modified, mode }: Stored) -> Self {
        (object, size, modified, mode)
    }
}

impl Stored {
    /// Whether nothing has written to a copy. Its file system may keep whole seconds only.
    pub(crate) fn matches(&self, copy: &Metadata) -> bool {
        let (seconds, nanoseconds) = self.modified;
        copy.len() == self.size && copy.mtime() == seconds && [nanoseconds, 0].contains(&copy.mtime_nsec())
    }

    pub(super) fn is_executable(&self) -> bool {
        self.mode & 0o100 != 0
    }
}

impl Manifest {
    pub(crate) fn files(&self) -> impl Iterator<Item = (&String, &Stored)> {
        self.entries.iter().filter_map(|(path, it)| if let Entry::File(file) = it { Some((path, file)) } else { None })
    }

    pub(crate) fn file(&self, path: &str) -> Option<&Stored> {
        if let Entry::File(stored) = self.entries.get(path)? { Some(stored) } else { None }
    }

    /// Whether the path is, or is in, something that the run uses in place.
    pub(super) fn shares(&self, path: &Path) -> bool {
        path.ancestors().filter_map(Path::to_str).any(|above| self.entries.get(above) == Some(&Entry::Shared))
    }

    pub(super) fn write(&self, path: &Path) -> Result<()> {
        let draft = path.with_extension("draft");
        let write = || -> io::Result<()> {
            let mut file = BufWriter::with_capacity(64 << 10, File::create(&draft)?);
            writeln!(file, "{FORMAT}")?;
            for entry in &self.entries {
                serde_json::to_writer(&mut file, &entry)?;
                file.write_all(b"\n")?;
            }
            rmproxy_transfer::close(file.into_inner()?)?;
            fs::rename(&draft, path)
        };
        write().map_err(cannot("write", path))
    }

    pub(super) fn read(path: &Path) -> Result<Option<Self>> {
        let Some(file) = if_present(File::open(path)).map_err(cannot("read", path))? else { return Ok(None) };
        let mut lines = BufReader::with_capacity(64 << 10, file).lines();
        if lines.next().transpose().map_err(cannot("read", path))?.as_deref() != Some(FORMAT) {
            let message = format!("{} is damaged, or from a newer release", path.display());
            return Err(ErrorKind::Storage.error(message).hint("upgrade proxyctl on this host"));
        }
        let entries = lines.map(|line| Ok(serde_json::from_slice::<(String, Entry)>(line?.as_bytes())?));
        Ok(Some(Self { entries: entries.collect::<io::Result<_>>().map_err(cannot("read", path))? }))
    }
}
