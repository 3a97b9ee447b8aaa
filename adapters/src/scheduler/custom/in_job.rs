//! What the profile says about the inside of a job, as shell code for its script.

use super::{
    section::{CustomJob, CustomLaunch},
    template::{self, Piece, shell_line},
};
use crate::{
    report::Token,
    shell::{Hosts, JobShell, RankStarter, StarterPiece},
};

const ID: (&str, &str) = ("id", "\"$RMPROXY_JOB_ID\"");

/// Writes out ranges, so that `f[0-1]:2` becomes `f0:2` and `f1:2`. It passes all other text on.
const HOST_RANGES: &str = include_str!("host_ranges.awk");

impl CustomJob {
    pub(super) fn variables(&self) -> JobShell {
        let id = self.id_variables.iter().rfold("${rmproxy_id-}".into(), |rest, name| format!("${{{name}:-{rest}}}"));
        let or_zero = |name: &Option<String>| name.as_ref().map_or("0".into(), |name| format!("${{{name}:-0}}"));
        JobShell {
            id,
            index: or_zero(&self.index_variable),
            restarts: or_zero(&self.restarts_variable),
            ..JobShell::default()
        }
    }

    /// The line that finds the job in the scheduler's list by its nonce, which is in the token or the name.
    pub(super) fn id_lookup(&self, token: &Token, user: &str) -> Option<String> {
        let list = shell_line(&self.id_command, &[("user", &crate::shell::quote(user))]);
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
            // No pipe from the command itself, which would hide its failure.
            list: format!(
                "{{ rmproxy_listed=$({list}) && printf '%s\\n' \"$rmproxy_listed\" | command -p awk '{}'; }}",
                HOST_RANGES.trim_end()
            ),
            spread: hosts.spread == Some(true),
            start: (!self.start.is_empty()).then(|| shell_line(&self.start, &values)),
            hidden: self.hide.clone(),
        })
    }

    pub(super) fn rank_starter(&self) -> Option<RankStarter> {
        let piece = |piece| match piece {
            Piece::Text(text) => Some(StarterPiece::Text(text.into())),
            Piece::Placeholder("tasks") => Some(StarterPiece::Tasks),
            Piece::Placeholder("cpus_per_task") => Some(StarterPiece::CpusPerTask),
            Piece::Placeholder("nodes") => Some(StarterPiece::Nodes),
            Piece::Placeholder("gpus_per_task") => Some(StarterPiece::GpusPerTask),
            Piece::Placeholder(_) => None,
        };
        let words = self.start_ranks.iter().filter(|word| *word != "{command}");
        Some(RankStarter {
            words: words.map(|word| template::pieces(word).into_iter().filter_map(piece).collect()).collect(),
            rank_variable: self.rank_variable.clone()?,
            mpis: self.mpis.clone(),
        })
    }
}
