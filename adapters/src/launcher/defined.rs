//! A launcher that the profile describes.

use super::{Launch, Ranks, variables};
use crate::{Labels, plan::invalid};
use rmproxy_protocol::{Binding, MpiKind, Result, reading::quoted};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A launcher. Each list of words may hold `{tasks}` and `{cpus_per_task}`.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LauncherProfile {
    /// The program, and the options that every job gets.
    command: Option<Vec<String>>,
    /// `auto` chooses this launcher for programs that are linked with this MPI.
    pub(super) mpi: Option<MpiKind>,
    /// The options for a job that has `tasks_per_node`. They may hold `{tasks_per_node}`.
    tasks_per_node: Option<Vec<String>>,
    /// The options for a job that has `cpus_per_task`.
    cpus_per_task: Option<Vec<String>>,
    /// The options for each value of `bind`.
    bind: Option<BTreeMap<Binding, Vec<String>>>,
    /// The options that pass on one variable, with `{name}` and `{value}`.
    env: Option<Vec<String>>,
    /// The options for a job that has `labels`.
    labels: Option<Vec<String>>,
    /// What a labelled line starts with. `{rank}` is the number, and `*` any text without a space.
    label_format: Option<String>,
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

    pub(super) fn launch(&self, name: &str, ranks: &Ranks) -> Result<Launch> {
        let spec = ranks.spec;
        let lacks = |field: &str| {
            let fix = format!("leave it out, or add it to `launchers.{name}` in the profile");
            invalid(field, format!("the launcher `{name}` has no option for this"), fix)
        };
        let bind = spec.bind.map(|bind| self.bind.as_ref().and_then(|all| all.get(&bind)).ok_or_else(|| lacks("bind")));
        let labels = ranks.labels().then(|| self.labels.as_ref().ok_or_else(|| lacks("labels")));
        let lists = [
            self.command.as_ref(),
            spec.tasks_per_node.and(self.tasks_per_node.as_ref()),
            spec.cpus_per_task.and(self.cpus_per_task.as_ref()),
            bind.transpose()?,
            labels.transpose()?,
        ];
        let fill = |word: &String| {
            word.replace("{tasks}", &ranks.count.to_string())
                .replace("{cpus_per_task}", &ranks.threads().to_string())
                .replace("{tasks_per_node}", &spec.tasks_per_node.map_or(1, u32::from).to_string())
        };
        Ok(Launch {
            preparation: self.env.iter().map(|option| variables::pass_on(ranks, option)).collect(),
            launcher: lists.into_iter().flatten().flatten().map(fill).collect(),
            command: ranks.arguments_of(name)?,
            label_formats: self.label_format.iter().cloned().collect(),
            ..Launch::default()
        })
    }
}
