//! How a job lists its hosts, and starts a command on one of them.

/// Hosts, and the way to them. The fields are POSIX `sh`.
#[derive(Clone, Debug)]
pub struct Hosts {
    /// Prints `HOST`, `HOST:SLOTS`, `HOST SLOTS` or `HOST slots=SLOTS` for each. Repeats add up.
    pub list: String,
    /// Share the ranks out evenly, whatever `list` says about slots.
    pub spread: bool,
    /// Has a shell on `$host` run `$line`, and waits. Without it, the MPI goes its usual way.
    pub start: Option<String>,
    /// Variables that only `list` and `start` may see. A final `*` matches any rest of a name.
    pub hidden: Vec<String>,
}

impl Hosts {
    /// How the name of the temporary folder starts in which a job keeps the files that show an MPI its hosts.
    pub(crate) const FOLDER: &str = "/rmproxy-mpi.";

    pub(crate) fn new(list: &str, start: &str) -> Self {
        Self { list: list.into(), spread: false, start: Some(start.into()), hidden: Vec::new() }
    }
}

/// For a scheduler that says nothing about hosts: the job has the one that it runs on.
impl Default for Hosts {
    fn default() -> Self {
        Self { list: "command -p uname -n".into(), spread: true, start: None, hidden: Vec::new() }
    }
}
