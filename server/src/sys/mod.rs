//! The operating system as the daemon uses it: files, threads, processes, places and sockets.

pub(crate) mod daemon_choice;
pub(crate) mod endpoint;
pub(crate) mod file_threads;
pub(crate) mod files;
pub(crate) mod inheritance;
pub(crate) mod log;
pub(crate) mod places;
pub(crate) mod process;
pub(crate) mod process_tree;
pub(crate) mod profile_files;
pub(crate) mod programs;
