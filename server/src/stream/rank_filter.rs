//! Picks the lines of one rank out of labelled output, from any offset. It blocks.

use super::follower::start_of_last_lines;
use crate::jobs::Window;
use rmproxy_adapters::Labels;
use std::io;

pub(crate) struct RankFilter {
    labels: Labels,
    rank: u32,
    /// Where the last piece ended, if that was within a line, and whether that line is the rank's.
    within: Option<(u64, bool)>,
}

impl RankFilter {
    pub(crate) fn new(labels: Labels, rank: u32) -> Self {
        Self { labels, rank, within: None }
    }

    /// Whether the line that starts at `offset` is the rank's.
    pub(crate) fn owns_line(&self, file: &Window, offset: u64) -> io::Result<bool> {
        Ok(self.labels.rank_of(&file.read(offset, Labels::LONGEST as u64)?) == Some(self.rank))
    }

    /// The rank's part of `bytes`, which lie at `offset`. Unless they are the last, a line that may
    /// yet get a label is cut off them, to be read again.
    pub(crate) fn pick(
        &mut self,
        file: &Window,
        offset: u64,
        bytes: &mut Vec<u8>,
        is_last: bool,
    ) -> io::Result<Vec<u8>> {
        let mut continued = match self.within.take() {
            Some((at, is_own)) if at == offset => Some(is_own),
            _ if offset == 0 || bytes.is_empty() => None,
            _ => match start_of_last_lines(file, offset + 1, 1, |_| Ok(true))? {
                start if start < offset => Some(self.owns_line(file, start)?),
                _ => None,
            },
        };
        let (mut picked, mut used) = (Vec::new(), 0);
        for line in bytes.split_inclusive(|byte| *byte == b'\n') {
            let (label, is_whole) = (self.labels.rank_of(line), line.ends_with(b"\n"));
            if continued.is_none() && label.is_none() && !is_whole && !is_last && line.len() < Labels::LONGEST {
                break;
            }
            let is_own = continued.unwrap_or(label == Some(self.rank));
            picked.extend(if is_own { line } else { &[] });
            (used, continued) = (used + line.len(), (!is_whole).then_some(is_own));
        }
        bytes.truncate(used);
        self.within = continued.map(|is_own| (offset + used as u64, is_own));
        Ok(picked)
    }
}
