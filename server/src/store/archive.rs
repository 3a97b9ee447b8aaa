//! The list of finished jobs: a file for each day of submission and each host, a line for each job.
//!
//! A line is `NANOSECONDS KEY CLUSTER ID JOB`, separated by tabs, so that sorting and searching
//! parse no JSON. It is only an index: a job's own folder has the last word.

use super::{Store, append, later};
use crate::{
    limits,
    sys::files::{cannot, if_present, names_in},
};
use jiff::Timestamp;
use rmproxy_protocol::{Job, JobKey, Result, State};
use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

/// A job's place in lists, which run from the greatest to the least. Its text is a page's cursor.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub submitted: i128,
    /// The key, or else the id.
    pub name: String,
}

impl Position {
    pub(crate) fn parse(cursor: &str) -> Option<Self> {
        let (submitted, name) = cursor.split_once('/')?;
        Some(Self { submitted: submitted.parse().ok()?, name: name.into() })
    }

    pub(crate) fn cursor(&self) -> String {
        format!("{}/{}", self.submitted, self.name)
    }
}

struct Line<'a> {
    submitted: i128,
    key: &'a str,
    cluster: &'a str,
    id: &'a str,
    /// Where the JSON is in the file, and its length.
    json: (u64, usize),
}

impl Store {
    /// Moves a finished job from the index of active jobs to the archive.
    pub(crate) fn archive(&self, key: &JobKey, job: &Job) -> Result<()> {
        let submitted = job.submitted_at.unwrap_or_default();
        let (id, json) = (job.id.as_deref().unwrap_or_default(), serde_json::to_string(job).unwrap_or_default());
        let line = format!("{}\t{key}\t{}\t{id}\t{json}", submitted.as_nanosecond(), job.cluster);
        append(&self.root.join(format!("history/{}.{}.tsv", day(submitted), self.host)), [line], true)?;
        self.unmark_active(key)
    }

    /// Up to `limit` jobs that `wanted` accepts, newest first, from below `cursor`.
    pub(crate) fn archived(
        &self,
        cursor: Option<&Position>,
        limit: usize,
        wanted: impl Fn(&Job) -> bool,
    ) -> Result<Vec<(Position, Job)>> {
        let last_day = cursor.and_then(|cursor| Timestamp::from_nanosecond(cursor.submitted).ok()).map(day);
        let mut jobs = Vec::new();
        for (_, paths) in self.days()?.into_iter().filter(|(day, _)| last_day.as_ref().is_none_or(|last| day <= last)) {
            let (mut files, mut lines) = (Vec::new(), Vec::new());
            for path in &paths {
                let file = scan(path, |line| {
                    let position = Position { submitted: line.submitted, name: line.key.into() };
                    if cursor.is_none_or(|cursor| position < *cursor) {
                        lines.push((position, files.len(), line.json));
                    }
                })?;
                files.push(file);
            }
            lines.sort_unstable_by(|a, b| b.cmp(a));
            // Two daemons may both have archived a job, and a lost job may have been found since.
            for copies in lines.chunk_by(|a, b| a.0 == b.0) {
                let read = copies.iter().filter_map(|(_, file, json)| read_job(files[*file].as_ref()?, *json));
                let job = read.min_by_key(|job| job.state == State::Lost).filter(&wanted);
                jobs.extend(job.map(|job| (copies[0].0.clone(), job)));
                if jobs.len() >= limit {
                    return Ok(jobs);
                }
            }
        }
        Ok(jobs)
    }

    /// The finished jobs that were submitted from `since` on and repeat another, each with the key of that one.
    pub(crate) fn archived_retries(&self, since: Timestamp) -> Result<Vec<(JobKey, JobKey)>> {
        let mut retries = Vec::new();
        for path in self.days()?.into_iter().filter(|(name, _)| *name >= day(since)).flat_map(|(_, paths)| paths) {
            let mut places = Vec::new();
            let file =
                scan(&path, |line| places.extend((line.submitted >= since.as_nanosecond()).then_some(line.json)))?;
            let jobs = places.into_iter().filter_map(|json| read_job(file.as_ref()?, json));
            retries.extend(jobs.filter_map(|job| job.key.zip(job.retry_of)));
        }
        Ok(retries)
    }

    /// The newest archived job with this id, in `cluster` or in any.
    pub(crate) fn archived_key(&self, cluster: Option<&str>, id: &str) -> Result<Option<JobKey>> {
        for (_, paths) in self.days()? {
            let mut newest = None;
            for path in &paths {
                scan(path, |line| {
                    if line.id == id && cluster.is_none_or(|cluster| cluster == line.cluster) {
                        newest = newest.take().max(line.key.parse::<JobKey>().ok().map(|key| (line.submitted, key)));
                    }
                })?;
            }
            if let Some((_, key)) = newest {
                return Ok(Some(key));
            }
        }
        Ok(None)
    }

    /// Visits the finished jobs that were submitted from `since` on, in no order, and some of them twice.
    pub(crate) fn visit_archived(&self, since: Timestamp, mut visit: impl FnMut(Job)) -> Result<()> {
        for path in self.days()?.into_iter().filter(|(name, _)| *name >= day(since)).flat_map(|(_, paths)| paths) {
            let mut places = Vec::new();
            let file =
                scan(&path, |line| places.extend((line.submitted >= since.as_nanosecond()).then_some(line.json)))?;
            places.into_iter().filter_map(|json| read_job(file.as_ref()?, json)).for_each(&mut visit);
        }
        Ok(())
    }

    /// Removes each file to which no job was added for `RECORD_KEPT`, with the records of its jobs. A file
    /// that lists a job which only a later release can read is left to that release.
    pub(crate) fn prune(&self) -> Result<()> {
        for path in self.days()?.into_iter().flat_map(|(_, paths)| paths) {
            let age = fs::metadata(&path).and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
            if age.is_none_or(|age| age < limits::RECORD_KEPT) {
                continue;
            }
            let mut jobs = Vec::new();
            scan(&path, |line| jobs.extend(line.key.parse::<JobKey>().map(|key| (key, line.submitted))))?;
            if jobs.iter().any(|(key, _)| self.intent(key).is_err_and(|error| later::is_from_later_release(&error))) {
                continue;
            }
            for (key, submitted) in jobs {
                // The key may have been used again, or the job, once lost, be running.
                let created = self.intent(&key).ok().flatten().map(|intent| intent.created_at.as_nanosecond());
                if created.is_none_or(|created| created == submitted) && !self.marker(&key).exists() {
                    self.remove(&key)?;
                }
            }
            if_present(fs::remove_file(&path)).map_err(cannot("remove", &path))?;
        }
        self.prune_backtraces()
    }

    /// Each day with its files, newest first.
    fn days(&self) -> Result<Vec<(String, Vec<PathBuf>)>> {
        let folder = self.root.join("history");
        let mut days = std::collections::BTreeMap::<_, Vec<_>>::new();
        for name in names_in(&folder).map_err(cannot("list", &folder))?.iter().filter(|name| name.ends_with(".tsv")) {
            days.entry(name.split('.').next().unwrap_or_default().to_owned()).or_default().push(folder.join(name));
        }
        Ok(days.into_iter().rev().collect())
    }
}

fn day(time: Timestamp) -> String {
    time.strftime("%F").to_string()
}

/// Visits the lines that are whole, and returns the open file, unless it has been pruned.
fn scan(path: &Path, mut visit: impl FnMut(Line)) -> Result<Option<File>> {
    crate::sys::file_threads::note_progress();
    let mut read = || -> io::Result<File> {
        let mut reader = BufReader::with_capacity(64 << 10, File::open(path)?);
        let (mut bytes, mut end) = (Vec::new(), 0);
        while reader.read_until(b'\n', &mut bytes)? > 0 {
            end += bytes.len() as u64;
            parse(&bytes, end).map(&mut visit);
            bytes.clear();
        }
        Ok(reader.into_inner())
    };
    if_present(read()).map_err(cannot("read", path))
}

fn parse(bytes: &[u8], end: u64) -> Option<Line<'_>> {
    let mut fields = bytes.splitn(5, |byte| *byte == b'\t');
    let mut text = || str::from_utf8(fields.next()?).ok();
    let (submitted, key, cluster, id, json) = (text()?.parse().ok()?, text()?, text()?, text()?, text()?);
    Some(Line { submitted, key, cluster, id, json: (end - json.len() as u64, json.len()) })
}

fn read_job(file: &File, (offset, length): (u64, usize)) -> Option<Job> {
    let mut json = vec![0; length];
    file.read_exact_at(&mut json, offset).ok()?;
    // A later release may add columns.
    later::read(json.split(|byte| *byte == b'\t').next()?).ok()
}
