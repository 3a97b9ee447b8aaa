//! What the rules for a directive's values are told about the cluster.

pub(crate) struct Context<'a> {
    /// The script is meant for a known cluster, and not just judged by its own directives.
    pub has_cluster: bool,
    /// The scheduler's.
    pub version: Option<&'a str>,
    /// Gets a path as written, which may be relative to the job's directory.
    pub folder_exists: &'a dyn Fn(&str) -> bool,
}
