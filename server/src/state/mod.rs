//! A job's state as a pure fold over what was observed. No file, process or clock is touched here.

mod evidence;
mod identity;
mod observation;
mod parts;
mod progress;
mod tracked;

pub(crate) use observation::{Exit, Fact, Observation};
pub(crate) use progress::{Cancel, Progress};
pub(crate) use tracked::{Change, Intent, Tracked, Unit, seconds_between};

#[cfg(test)]
mod tests;
