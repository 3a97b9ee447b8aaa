//! Words for a transfer: its progress bar, sizes and lists of files.

use super::{text, wording};
use rmproxy_client::Progress;
use std::time::Duration;

const WIDTH: usize = 20;
/// Before that, a speed would be a guess.
const SPEED_AFTER: Duration = Duration::from_millis(50);
pub(crate) const MOST_LISTED: usize = 20;

pub(super) fn bar(&Progress { total, moved, skipped, elapsed }: &Progress) -> String {
    let done = (moved + skipped).min(total);
    let share = done as f64 / total.max(1) as f64;
    let filled = "=".repeat((share * WIDTH as f64) as usize);
    let bar = format!("[{filled:WIDTH$}] {:3}% of {}", (share * 100.0) as u8, size(total));
    if moved == 0 || elapsed < SPEED_AFTER {
        return bar;
    }
    let speed = moved as f64 / elapsed.as_secs_f64();
    let left = wording::duration(((total - done) as f64 / speed).ceil());
    format!("{bar}, {}/s, {left} left:", size(speed as u64))
}

/// The later lines of a message, one for each of the first entries.
pub(crate) fn list(entries: impl ExactSizeIterator<Item = impl AsRef<str>>) -> String {
    let more = entries.len().checked_sub(MOST_LISTED + 1).map(|more| format!("\nand {} more", more + 1));
    entries.take(MOST_LISTED).map(|entry| format!("\n{}", text::line(entry.as_ref()))).chain(more).collect()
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
        let progress =
            Progress { total: 100 << 20, moved: 10 << 20, skipped: 40 << 20, elapsed: Duration::from_secs(2) };
        let expected = "[==========          ]  50% of 100.0 MiB, 5.0 MiB/s, 10s left:";
        assert_eq!(bar(&progress), expected);
        assert_eq!(bar(&Progress::default()), "[                    ]   0% of 0 B");
    }
}
