//! The dialects of all schedulers, and which of them a script is written in.

use crate::{
    directive::{Dialect, source::lines},
    scheduler::SchedulerKind,
};

pub(super) fn all() -> impl Iterator<Item = &'static Dialect> {
    SchedulerKind::all().filter_map(SchedulerKind::dialect)
}

/// The scheduler's own dialect, or else the one that most of the script's directives are in.
pub fn dialect(text: &str, scheduler: Option<SchedulerKind>) -> Option<&'static Dialect> {
    scheduler.and_then(SchedulerKind::dialect).or_else(|| {
        let counted = all().map(|it| (lines(text).filter(|line| it.claims(line.text)).count(), it));
        let used: Vec<_> = counted.filter(|(count, _)| *count > 0).collect();
        let most = used.iter().map(|(count, _)| *count).max()?;
        let tied: Vec<_> = used.iter().filter(|(count, _)| *count == most).map(|(_, dialect)| *dialect).collect();
        let recognised = tied.iter().find(|it| tied.len() > 1 && (it.recognise)(&(it.read)(text)));
        recognised.or(tied.first()).copied()
    })
}
