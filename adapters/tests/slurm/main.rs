//! The Slurm adapter: against written replies, against captures, and (`real`) against a running Slurm.

mod bluegene;
mod corpus;
mod listing;
mod real;
mod replay;
mod submitting;
