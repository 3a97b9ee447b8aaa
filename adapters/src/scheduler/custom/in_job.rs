//! What the profile says about the inside of a job, as shell code for its script.

use super::{
    section::{CustomJob, CustomLaunch},
    template::{self, shell_line},
};
use crate::{
    launcher::{Hosts, RankStarter},
    report::Token,
    scheduler::JobVariables,
};

const ID: (&str, &str) = ("id", "\"$RMPROXY_JOB_ID\"");

impl CustomJob {
    pub(super) fn variables(&self) -> JobVariables {
        let id = self.id_variables.iter().rfold("${rmproxy_id-}".into(), |rest, name| format!("${{{name}:-{rest}}}"));
        let or_zero = |name: &Option<String>| name.as_ref().map_or("0".into(), |name| format!("${{{name}:-0}}"));
        JobVariables {
            id,
            index: or_zero(&self.index_variable),
            restarts: or_zero(&self.restarts_variable),
            ..JobVariables::default()
        }
    }

    /// The line that finds the job in the scheduler's list by its nonce, which is in the token or the name.
    pub(super) fn id_lookup(&self, token: &Token, user: &str) -> Option<String> {
        let list = shell_line(&self.id_command, &[("user", &crate::script::quote(user))]);
        let nonce = token.nonce;
        (!list.is_empty()).then(|| format!("rmproxy_id=$({list} | awk '/[-:]{nonce:08x}/ {{ print $1; exit }}')"))
    }
}

impl CustomLaunch {
    pub(super) fn hosts(&self) -> Option<Hosts> {
        let hosts = &self.hosts;
        let list = match (&hosts.variable, &hosts.file_variable) {
            (Some(name), _) => format!("printf '%s\\n' \"${{{name}-}}\""),
            (_, Some(name)) => format!("cat \"${{{name}-}}\""),
            _ if hosts.command.is_empty() => return None,
            _ => shell_line(&hosts.command, &[ID]),
        };
        let values = [ID, ("host", "\"$host\""), ("command", "/bin/sh -c \"$line\""), ("command_line", "\"$line\"")];
        Some(Hosts {
            list,
            spread: hosts.spread == Some(true),
            start: (!self.start.is_empty()).then(|| shell_line(&self.start, &values)),
            hidden: self.hide.clone(),
        })
    }

    pub(super) fn rank_starter(&self, tasks: u32, cpus_per_task: u32) -> Option<RankStarter> {
        let (tasks, cpus) = (tasks.to_string(), cpus_per_task.to_string());
        let words = self.start_ranks.iter().filter(|word| *word != "{command}");
        Some(RankStarter {
            words: words.map(|word| template::fill(word, &[("tasks", &tasks), ("cpus_per_task", &cpus)])).collect(),
            rank_variable: self.rank_variable.clone()?,
        })
    }
}
