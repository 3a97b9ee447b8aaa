//! The daemon's side of its agents: the commands that carry them, and the channels that are open.

mod backlog;
mod channels;
mod connection;
mod piping;
mod team;

pub(crate) use channels::{Channel, Channels};
pub(crate) use connection::Agent;
pub(crate) use piping::Ending;
pub(crate) use team::{Team, Teams};
