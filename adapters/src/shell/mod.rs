//! POSIX `sh` as text: quoting, the files of fixed code, and the pieces that a scheduler contributes to a job.

mod file;
mod hosts;
mod job_shell;
mod quote;
mod rank_starter;

pub(crate) use file::ShellFile;
pub use hosts::Hosts;
pub use job_shell::JobShell;
pub(crate) use quote::{NEWLINE, quote, quote_all};
pub use rank_starter::{RankStarter, StarterPiece};
