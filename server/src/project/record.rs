//! What both sides of a project last agreed on: a journal, in which a path's last line counts.
//!
//! A line that is torn or lost makes its file look changed, which can cause a conflict but never a loss.

use super::Mirror;
use crate::{
    limits, store,
    sys::files::{cannot, if_present},
};
use rmproxy_protocol::{ErrorKind, Result, hashing};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
};

const FORMAT: u64 = 1;

/// 128 bits of a file's hash.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Content(u64, u64);

impl Content {
    pub(super) fn of(hash: &str) -> Self {
        let half = |hex: &str, at: usize| u64::from_str_radix(hex.get(at..at + 16)?, 16).ok();
        let read = |hex: &str| Some(Self(half(hex, 0)?, half(hex, 16)?));
        read(hash).or_else(|| read(&hashing::of_bytes(hash.as_bytes()))).unwrap_or(Self(0, 0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Entry {
    pub content: Content,
    /// The remote file's, when it had that content.
    pub version: u64,
    /// The local file's size and mtime, if they can be trusted to change with it.
    pub stamp: Option<(u64, i64)>,
    pub executable: bool,
    pub origin: Origin,
}

/// Each side deletes or replaces unasked only what it is known to have made.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Origin {
    Sent,
    Fetched,
    /// It was the same on both sides, and may have come from either.
    Found,
}

/// An entry as it is stored. Without one, the path is forgotten.
type Line<P> = (P, Option<(Content, u64, Option<(u64, i64)>, bool, Origin)>);

fn write_line(text: &mut Vec<u8>, path: &str, entry: Option<&Entry>) {
    let line: Line<&str> = (path, entry.map(|e| (e.content, e.version, e.stamp, e.executable, e.origin)));
    // The newline comes first, so that a torn line spoils only itself.
    text.push(b'\n');
    _ = serde_json::to_writer(text, &line);
}

pub(super) struct Record {
    pub entries: HashMap<String, Entry>,
    path: PathBuf,
    header: String,
    /// How many lines the file has. `None` if it has yet to be made.
    lines: Option<usize>,
    unsaved: Vec<u8>,
}

impl Record {
    pub(super) fn load(mirror: &Mirror) -> Result<Self> {
        let path = &mirror.record;
        let header = json!({"format": FORMAT, "local": mirror.local, "remote": mirror.root_text()}).to_string();
        let mut record = Self { entries: HashMap::new(), path: path.clone(), header, lines: None, unsaved: vec![] };
        let Some(file) = if_present(File::open(path)).map_err(cannot("read", path))? else { return Ok(record) };
        let (mut reader, mut line) = (BufReader::with_capacity(64 << 10, file), Vec::new());
        match read_format(&mut reader).map_err(cannot("read", path))? {
            Some(FORMAT) => {}
            Some(other) => {
                let message = format!("{} has format {other}, from a newer release", path.display());
                return Err(ErrorKind::Storage.error(message).hint("upgrade proxyctl on this host"));
            }
            None => return Ok(record),
        }
        let mut lines = 0;
        while reader.read_until(b'\n', &mut line).map_err(cannot("read", path))? > 0 {
            match serde_json::from_slice::<Line<String>>(&line) {
                Ok((path, Some((content, version, stamp, executable, origin)))) => {
                    // Of two syncs at once, the second finds what the first has just sent.
                    let same = record.get(&path).filter(|old| origin == Origin::Found && old.content == content);
                    let origin = same.map_or(origin, |old| old.origin);
                    record.entries.insert(path, Entry { content, version, stamp, executable, origin });
                }
                Ok((path, None)) => _ = record.entries.remove(&path),
                Err(_) => {}
            }
            lines += 1;
            line.clear();
        }
        Ok(Self { lines: Some(lines), ..record })
    }

    pub(super) fn get(&self, path: &str) -> Option<Entry> {
        self.entries.get(path).copied()
    }

    pub(super) fn set(&mut self, path: &str, entry: Option<Entry>) {
        if self.get(path) == entry {
            return;
        }
        match entry {
            Some(entry) => self.entries.insert(path.into(), entry),
            None => self.entries.remove(path),
        };
        write_line(&mut self.unsaved, path, entry.as_ref());
        self.lines = self.lines.map(|lines| lines + 1);
    }

    pub(super) fn save(&mut self) -> Result<()> {
        let unsaved = std::mem::take(&mut self.unsaved);
        if unsaved.is_empty() {
            return Ok(());
        }
        let may_grow = |lines| lines < self.entries.len() * 5 / 4 + limits::RECORD_SPARE_LINES;
        // Another sync may have made the file meanwhile.
        if self.lines.is_none() && has_header(&self.path) {
            self.lines = Some(self.entries.len());
        }
        if self.lines.is_some_and(may_grow) {
            let append = |mut file: File| file.write_all(&unsaved).and_then(|()| rmproxy_transfer::close(file));
            match if_present(File::options().append(true).open(&self.path)).transpose() {
                Some(file) => return file.and_then(append).map_err(cannot("write", &self.path)),
                None => tracing::warn!("{} was removed, and is written again", self.path.display()),
            }
        }
        let mut text = self.header.clone().into_bytes();
        self.entries.iter().for_each(|(path, entry)| write_line(&mut text, path, Some(entry)));
        self.lines = Some(self.entries.len());
        store::replace(&self.path, &text)
    }
}

fn has_header(path: &Path) -> bool {
    File::open(path).and_then(|file| read_format(&mut BufReader::new(file))).is_ok_and(|format| format == Some(FORMAT))
}

fn read_format(reader: &mut impl BufRead) -> io::Result<Option<u64>> {
    let mut line = Vec::new();
    reader.read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice::<serde_json::Value>(&line).ok().and_then(|header| header["format"].as_u64()))
}
