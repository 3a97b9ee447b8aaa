//! A job's state as a pure fold over what was observed. No file, process or clock is touched here.

mod evidence;
mod identity;
mod installation;
mod observation;
mod parts;
mod progress;
mod tally;
mod tracked;
mod units;

pub(crate) use installation::Installation;
pub(crate) use observation::{Exit, Fact, Observation};
pub(crate) use progress::{Cancel, Progress};
pub(crate) use tracked::{Change, Intent, Tracked, seconds_between};
pub(crate) use units::{Unit, Units};

#[cfg(test)]
mod tests;
