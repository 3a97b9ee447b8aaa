//! The Grid Engine adapter, against written replies and against captures.

mod corpus;
mod listing;
mod replay;
mod submitting;
