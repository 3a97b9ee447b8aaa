//! The tracer's dealings with the shared file system: its records, and the alarm by which nodes learn of a death.
//!
//! ```text
//! FOLDER/ATTEMPT.alarm                         a rank has died
//! FOLDER/ATTEMPT/OCCASION,RANKS,HOST.PID.part  that tracer has taken its stacks, and is naming their frames
//! FOLDER/ATTEMPT/OCCASION,RANKS,HOST.PID.json  its record, which answers for so many ranks
//! ```
//!
//! It runs in threads of its own, so that a file server that hangs does not hold up the ranks' signals.

use super::{settings::Settings, snapshot::Snapshot};
use rmproxy_protocol::backtrace::RECORD_SUFFIX;
use rustix::fs::{Access, access};
use std::{
    collections::HashMap,
    fs::{self, DirBuilder, File},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    thread::sleep,
    time::{Duration, Instant},
};

/// All nodes together look for the alarm about so often in a second, within the two limits for one node.
const LOOKS_A_SECOND: u32 = 20;
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
/// What a node gets, beyond two of its pauses, to begin its record. One whose ranks have all ended never does.
const GRACE: Duration = Duration::from_secs(5);
/// The longest that a dying rank is held.
pub(super) const LONGEST_HOLD: Duration = Duration::from_secs(60);
const DRAFT_SUFFIX: &str = ".part";

/// The time between a node's looks for the alarm, if it has `here` of the job's `size` ranks.
pub(super) fn pause(size: u32, here: u32) -> Duration {
    (Duration::from_secs(1) * size.div_ceil(here.max(1)) / LOOKS_A_SECOND).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

pub(super) struct Recorder<'a> {
    settings: &'a Settings,
    folder: &'a Path,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(settings: &'a Settings) -> Self {
        let [usual, spare] = &settings.folders;
        Self { settings, folder: Path::new(if access(usual, Access::WRITE_OK).is_ok() { usual } else { spare }) }
    }

    fn alarm(&self) -> PathBuf {
        self.folder.join(format!("{}.alarm", self.settings.attempt))
    }

    fn records(&self) -> PathBuf {
        self.folder.join(&self.settings.attempt)
    }

    pub(super) fn has_alarm(&self) -> bool {
        // Opening a folder makes NFS forget which names were missing in it. The spare one may not be there yet.
        let is_there = File::open(self.folder).is_ok();
        if !is_there {
            _ = self.folder.parent().map(File::open);
        }
        is_there && self.alarm().exists()
    }

    /// After a death, it returns when the other nodes have made their records too. `here` counts this node's ranks, also
    /// those that have ended; it is 0 for a record that does not answer an alarm.
    pub(super) fn record(&self, snapshot: Snapshot, here: u32) -> io::Result<()> {
        let Settings { size, host, .. } = self.settings;
        let name = format!("{},{here},{}.{}", snapshot.occasion, host.replace('/', "_"), std::process::id());
        let [draft, whole] = [DRAFT_SUFFIX, RECORD_SUFFIX].map(|suffix| self.records().join(format!("{name}{suffix}")));
        let (alerts, began) = (snapshot.concerns_other_nodes() && here < *size, Instant::now());
        DirBuilder::new().recursive(true).mode(0o700).create(self.records())?;
        File::create(&draft)?;
        if alerts {
            File::create(self.alarm())?;
        }
        fs::write(&draft, serde_json::to_vec(&snapshot.into_record(host))?)?;
        fs::rename(draft, whole)?;
        let pause = pause(*size, here);
        while alerts && began.elapsed() < LONGEST_HOLD {
            let (answered, has_drafts) = self.progress()?;
            if answered >= u64::from(*size) || (!has_drafts && began.elapsed() > pause * 2 + GRACE) {
                break;
            }
            sleep(pause / 10);
        }
        Ok(())
    }

    /// The number of ranks that records answer for, and whether more are being written.
    fn progress(&self) -> io::Result<(u64, bool)> {
        let (mut by_tracer, mut has_drafts) = (HashMap::<String, u64>::new(), false);
        for entry in fs::read_dir(self.records())? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if name.ends_with(DRAFT_SUFFIX) {
                has_drafts = true;
            } else if let [_, ranks, tracer] = Vec::from_iter(name.splitn(3, ','))[..] {
                let most = by_tracer.entry(tracer.into()).or_default();
                *most = ranks.parse::<u32>().map_or(0, u64::from).max(*most);
            }
        }
        Ok((by_tracer.values().sum(), has_drafts))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_load_on_the_file_system_does_not_grow_with_the_job() {
        for (nodes, each) in [(2, 1), (10, 128), (79, 128), (250, 40), (400, 25)] {
            let looks = f64::from(nodes) / pause(nodes * each, each).as_secs_f64();
            assert!(looks <= f64::from(LOOKS_A_SECOND) + 0.01, "{nodes} nodes look {looks} times a second");
        }
        assert!(pause(u32::MAX, 0) * 2 + GRACE < LONGEST_HOLD);
    }
}
