//! A transfer's progress bar, on the spinner's line.

use super::{spinner, wording};
use std::time::{Duration, Instant};

const WIDTH: usize = 20;
const REDRAW_TIME: Duration = Duration::from_millis(50);

/// Dropping it clears the line.
pub(crate) struct Progress {
    total: u64,
    moved: u64,
    /// What was there already, and so says nothing about the speed.
    skipped: u64,
    began: Instant,
    drawn: Option<Instant>,
}

impl Progress {
    pub(crate) fn new(total: u64) -> Self {
        Self { total, moved: 0, skipped: 0, began: Instant::now(), drawn: None }
    }

    pub(crate) fn resume(&mut self, name: &str, offset: u64) {
        if offset > 0 {
            super::note(&format!("resuming {name} after {}", size(offset)));
            self.skip(offset);
        }
    }

    pub(crate) fn skip(&mut self, bytes: u64) {
        self.skipped += bytes;
    }

    pub(crate) fn advance(&mut self, name: &str, bytes: u64) {
        self.moved += bytes;
        if self.drawn.is_none_or(|drawn| drawn.elapsed() > REDRAW_TIME) {
            self.drawn = Some(Instant::now());
            spinner::show(&format!("{} {name}", self.bar(self.began.elapsed())));
        }
    }

    fn bar(&self, elapsed: Duration) -> String {
        let done = (self.moved + self.skipped).min(self.total);
        let share = done as f64 / self.total.max(1) as f64;
        let filled = "=".repeat((share * WIDTH as f64) as usize);
        let bar = format!("[{filled:WIDTH$}] {:3}% of {}", (share * 100.0) as u8, size(self.total));
        if self.moved == 0 || elapsed < REDRAW_TIME {
            return bar;
        }
        let speed = self.moved as f64 / elapsed.as_secs_f64();
        let left = wording::duration(((self.total - done) as f64 / speed).ceil());
        format!("{bar}, {}/s, {left} left:", size(speed as u64))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        spinner::hide();
    }
}

pub(crate) fn size(bytes: u64) -> String {
    let units = [("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)];
    match units.into_iter().find(|(_, shift)| bytes >> shift > 0) {
        Some((unit, shift)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << shift) as f64),
        None => format!("{bytes} B"),
    }
}

pub(crate) fn files(count: usize) -> String {
    format!("{count} file{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_speed_leaves_out_what_was_resumed() {
        let mut progress = Progress::new(100 << 20);
        (progress.skipped, progress.moved) = (40 << 20, 10 << 20);
        let expected = "[==========          ]  50% of 100.0 MiB, 5.0 MiB/s, 10s left:";
        assert_eq!(progress.bar(Duration::from_secs(2)), expected);
        assert_eq!(Progress::new(0).bar(Duration::ZERO), "[                    ]   0% of 0 B");
    }
}
