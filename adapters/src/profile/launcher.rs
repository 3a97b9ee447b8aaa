//! The section of a profile that describes a launcher.

use crate::labels::Labels;
use rmproxy_protocol::{Binding, MpiKind, reading::quoted};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The names that a profile cannot give to a launcher of its own.
pub(crate) const BUILT_IN_LAUNCHERS: [&str; 9] =
    ["auto", "none", "fork", "srun", "mpirun", "openmpi", "hydra", "native", "bluegene"];

/// A launcher. Each list of words may hold `{tasks}` and `{cpus_per_task}`.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LauncherProfile {
    /// The program, and the options that every job gets.
    pub(crate) command: Option<Vec<String>>,
    /// `auto` chooses this launcher for programs that are linked with this MPI.
    pub(crate) mpi: Option<MpiKind>,
    /// The options for a job that has `tasks_per_node`. They may hold `{tasks_per_node}`.
    pub(crate) tasks_per_node: Option<Vec<String>>,
    /// The options for a job that has `cpus_per_task`.
    pub(crate) cpus_per_task: Option<Vec<String>>,
    /// The options for each value of `bind`.
    pub(crate) bind: Option<BTreeMap<Binding, Vec<String>>>,
    /// The options that pass on one variable, with `{name}` and `{value}`.
    pub(crate) env: Option<Vec<String>>,
    /// The options for a job that has `labels`.
    pub(crate) labels: Option<Vec<String>>,
    /// What a labelled line starts with. `{rank}` is the number, and `*` any text without a space.
    pub(crate) label_format: Option<String>,
}

impl LauncherProfile {
    /// The key at fault, and what is wrong with it.
    pub(crate) fn mistake(&self) -> Option<(&'static str, String)> {
        if self.command.iter().flatten().next().is_none_or(|program| program.trim().is_empty()) {
            return Some(("command", "it names no program".into()));
        }
        if self.label_format.as_ref().is_some_and(|format| !Labels::is_format(format)) {
            return Some(("label_format", "it needs one {rank}, text after it, and at most two *".into()));
        }
        let sizes = ["{tasks}", "{cpus_per_task}"];
        let lists = [
            ("command", &self.command, &sizes[..]),
            ("tasks_per_node", &self.tasks_per_node, &["{tasks}", "{cpus_per_task}", "{tasks_per_node}"]),
            ("cpus_per_task", &self.cpus_per_task, &sizes),
            ("bind", &self.bind.as_ref().map(|all| all.values().flatten().cloned().collect()), &sizes),
            ("env", &self.env, &["{name}", "{value}"]),
            ("labels", &self.labels, &sizes),
        ];
        lists.into_iter().find_map(|(key, words, known)| {
            let rest = |word: &String| known.iter().fold(word.clone(), |rest, name| rest.replace(name, ""));
            let odd = words.iter().flatten().find(|word| rest(word).contains(['{', '\0']))?;
            Some((key, format!("{} may hold only {}", quoted(odd), known.join(", "))))
        })
    }
}
