//! Opens a job's output. That of an element is in a file of its own while it runs, and then in a section of the
//! array's file. It blocks.

use super::JobCell;
use crate::{limits, sys::files::if_present};
use jiff::Timestamp;
use rmproxy_adapters::SharedFiles;
use rmproxy_protocol::messages::Stream;
use rustix::{
    buffer::spare_capacity,
    io::{pread, retry_on_intr},
};
use std::{
    collections::HashMap,
    fs::{File, Metadata},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

const LONGEST_HEADING: u64 = 256;

pub(crate) struct OutputFile {
    pub path: PathBuf,
    section: Option<Section>,
}

struct Section {
    job: Arc<JobCell>,
    shared: PathBuf,
    index: u32,
}

/// The bytes of an open file that are the job's.
pub(crate) struct Window {
    file: File,
    pub metadata: Metadata,
    start: u64,
    pub length: u64,
}

/// Kept, so that reading all elements reads each heading once.
#[derive(Default)]
pub(super) struct Contents {
    path: PathBuf,
    inode: u64,
    read_up_to: u64,
    /// The start and length of each element's last section.
    sections: HashMap<u32, (u64, u64)>,
}

impl OutputFile {
    pub(crate) fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), section: None }
    }

    /// `path` is the job's or element's own file for that stream.
    pub(crate) fn of(job: &Arc<JobCell>, index: Option<u32>, stream: Stream, path: String) -> Self {
        let tracked = job.tracked();
        let files = tracked.intent.shared_output.as_ref();
        let shared =
            files.and_then(|it| if stream == Stream::Stdout { it.stdout.as_ref() } else { it.stderr.as_ref() });
        let shared = shared.map(|path| path.resolve(tracked.id.as_deref(), None).into());
        let section = shared.zip(index).map(|(shared, index)| Section { job: job.clone(), shared, index });
        Self { section, ..Self::at(path) }
    }

    /// Where the scheduler adds its messages, if that is known without asking it.
    pub(crate) fn errors_of(job: &Arc<JobCell>, index: Option<u32>) -> Option<Self> {
        let tracked = job.tracked();
        let path = tracked.intent.output.as_ref()?.stderr.resolve(Some(tracked.id.as_ref()?), index);
        drop(tracked);
        Some(Self::of(job, index, Stream::Stderr, path))
    }

    /// The same output can pass from one file into another.
    pub(crate) fn may_move(&self) -> bool {
        self.section.is_some()
    }

    /// With `has_ended`, an empty file may be one that the scheduler made after the element had left.
    pub(crate) fn open(&self, has_ended: bool) -> io::Result<Option<Window>> {
        let own = open(&self.path)?;
        match &self.section {
            Some(section) if own.as_ref().is_none_or(|own| own.length == 0 && has_ended) => Ok(section.open()?.or(own)),
            _ => Ok(own),
        }
    }

    /// The end of the output, if it was written since `since`.
    pub(crate) fn tail(&self, since: Timestamp) -> Option<String> {
        let since = SystemTime::from(since) - limits::FILE_CLOCK_LAG;
        let is_recent = |file: &Metadata| file.modified().is_ok_and(|time| time >= since);
        let window = self.open(true).ok()?.filter(|it| it.metadata.is_file() && is_recent(&it.metadata))?;
        let bytes = window.read(window.length.saturating_sub(limits::LOG_TAIL_BYTES), limits::LOG_TAIL_BYTES).ok()?;
        Some(String::from_utf8_lossy(&bytes).into())
    }
}

impl Section {
    /// An element that wrote nothing has no heading.
    fn open(&self) -> io::Result<Option<Window>> {
        let (Some(whole), Some(key)) = (open(&self.shared)?, &self.job.key) else { return Ok(None) };
        let mut all = self.job.shared.lock();
        let known = all.extract_if(.., |contents| contents.path == self.shared).next();
        let inode = whole.metadata.ino();
        let mut contents = known
            .filter(|known| known.inode == inode && known.read_up_to <= whole.length)
            .unwrap_or_else(|| Contents { path: self.shared.clone(), inode, ..Contents::default() });
        contents.read_on(&whole, key.as_str())?;
        let (start, length) = contents.sections.get(&self.index).copied().unwrap_or_default();
        all.push(contents);
        Ok(Some(Window { start, length, ..whole }))
    }
}

impl Contents {
    fn read_on(&mut self, whole: &Window, key: &str) -> io::Result<()> {
        let (mut file, mut line) = (BufReader::new(&whole.file), Vec::new());
        file.seek(SeekFrom::Start(self.read_up_to))?;
        while self.read_up_to < whole.length {
            line.clear();
            let length = file.by_ref().take(LONGEST_HEADING).read_until(b'\n', &mut line)? as u64;
            let text = line.strip_suffix(b"\n").and_then(|line| str::from_utf8(line).ok());
            let heading = text.and_then(SharedFiles::read_heading);
            let (start, bytes) = (self.read_up_to + length, heading.map_or(0, |(_, _, bytes)| bytes));
            // An element is still writing it.
            if (!line.ends_with(b"\n") && length < LONGEST_HEADING) || start.saturating_add(bytes) > whole.length {
                break;
            }
            self.sections.extend(heading.filter(|(of, ..)| *of == key).map(|(_, index, _)| (index, (start, bytes))));
            self.read_up_to = start + bytes;
            file.seek_relative(bytes as i64)?;
        }
        Ok(())
    }
}

impl Window {
    /// Up to `most` bytes from `offset` on.
    pub(crate) fn read(&self, offset: u64, most: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.length.saturating_sub(offset).min(most) as usize);
        // `read_to_end` would start with small reads.
        while bytes.len() < bytes.capacity() {
            let position = self.start + offset + bytes.len() as u64;
            if retry_on_intr(|| pread(&self.file, spare_capacity(&mut bytes), position))? == 0 {
                break;
            }
        }
        Ok(bytes)
    }

    pub(crate) fn read_exact_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.read_exact_at(bytes, self.start + offset)
    }
}

/// Opened anew for each read, because that is what makes NFS show other nodes' writes.
fn open(path: &Path) -> io::Result<Option<Window>> {
    // Without NONBLOCK, a named pipe would hang the thread.
    let Some(file) = if_present(File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path))? else {
        // This makes NFS forget that the name did not exist.
        path.parent().map(File::open);
        return Ok(None);
    };
    let metadata = file.metadata()?;
    Ok(Some(Window { file, start: 0, length: metadata.len(), metadata }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};
    use std::io::Write;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn sections_are_found_whatever_they_hold_and_however_writes_split_them(
            outputs in prop::collection::vec("(a|\n|\n==> k\\[0\\]: 1 bytes <==\n){1,4}", 1..5),
            size in 1usize..40,
        ) {
            let section = |(index, text): (usize, &String)| format!("\n==> k[{index}]: {} bytes <==\n{text}", text.len());
            let text = outputs.iter().enumerate().map(section).collect::<String>() + "\n==> other[0]: 1 bytes <==\nx";
            let (mut file, mut contents) = (tempfile::NamedTempFile::new().unwrap(), Contents::default());
            for piece in text.as_bytes().chunks(size) {
                file.write_all(piece).unwrap();
                contents.read_on(&open(file.path()).unwrap().unwrap(), "k").unwrap();
            }
            for (index, output) in (0..).zip(&outputs) {
                let (start, length) = contents.sections[&index];
                prop_assert_eq!(&text[start as usize..][..length as usize], output);
            }
        }
    }
}
