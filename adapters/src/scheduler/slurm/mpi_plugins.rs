//! Asks srun which MPI plug-ins it has.

use super::{environment::client, installation::Slurm};
use crate::{
    query::{Ending, Query},
    scheduler::MpiPlugins,
};
use std::collections::BTreeSet;

/// It is asked once, when the first job needs the answer.
pub(super) fn ask(slurm: &Slurm) -> Query<Option<MpiPlugins>> {
    if let Some(known) = slurm.mpi_plugins.get() {
        return Query::ready(known.clone());
    }
    let (kept, default) = (slurm.mpi_plugins.clone(), slurm.mpi_default.clone());
    Query::read(client("srun", ["--mpi=list"]), move |output| {
        // Before 22.05, the list goes to standard error.
        let installed = read(&format!("{}{}", output.stdout_text(), output.stderr_text()));
        let plugins = (output.succeeded() && !installed.is_empty()).then_some(MpiPlugins { installed, default });
        if plugins.is_some() || matches!(output.ending, Ending::NotStarted(_)) {
            _ = kept.set(plugins.clone());
        }
        Ok(plugins)
    })
}

/// After a heading, each line ends in a name, or in several with commas between them.
fn read(text: &str) -> Vec<String> {
    let lines = text.lines().skip_while(|line| !line.contains("types are")).skip(1);
    let names = lines.filter_map(|line| line.rsplit(':').next()).flat_map(|names| names.split(',')).map(str::trim);
    let is_name = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    names.filter(is_name).map(String::from).collect::<BTreeSet<_>>().into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::read;

    #[test]
    fn both_forms_of_the_list_are_read() {
        let current = "MPI plugin types are...\n\tpmix\n\tnone\n\tpmi2\nspecific pmix plugin versions available: pmix_v4,pmix_v5\n";
        assert_eq!(read(current), ["none", "pmi2", "pmix", "pmix_v4", "pmix_v5"]);
        assert_eq!(
            read("srun: MPI types are...\nsrun: none\nsrun: pmix_v3\nsrun: error: no such file\n"),
            ["none", "pmix_v3"]
        );
        assert!(read("srun: fatal: oops\n").is_empty());
    }
}
