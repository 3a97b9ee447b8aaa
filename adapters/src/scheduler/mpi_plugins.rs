//! The PMIs that a scheduler's own launcher can offer to an MPI.

use rmproxy_protocol::reading::quoted;

/// The values that `srun --mpi` takes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MpiPlugins {
    pub installed: Vec<String>,
    /// The site's `MpiDefault`, unless that is `none`.
    pub default: Option<String>,
}

impl MpiPlugins {
    /// `openmpi` is an old name of `none`, and `list` prints the others.
    pub fn has(&self, name: &str) -> bool {
        ["none", "openmpi", "list"].contains(&name) || self.installed.iter().any(|plugin| plugin == name)
    }

    /// The plug-in for `pmi2` or `pmix`. One for PMIx may have only a name with a version, such as `pmix_v3`.
    pub fn speaking(&self, protocol: &str) -> Option<&str> {
        self.installed.iter().map(String::as_str).filter(|plugin| plugin.starts_with(protocol)).min()
    }

    pub fn describe_lack(&self, name: &str) -> String {
        format!("this Slurm has no MPI plug-in {}, only {}", quoted(name), self.installed.join(", "))
    }
}
