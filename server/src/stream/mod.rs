//! Streams to a client: subscriptions with back-pressure, and the reading of files that grow.

mod feed;
mod feeding;
mod follower;
mod rank_filter;

pub(crate) use feed::{Feed, Subscriptions};
pub(crate) use feeding::read_for;
pub(crate) use follower::{Follower, Reading};
pub(crate) use rank_filter::RankFilter;
