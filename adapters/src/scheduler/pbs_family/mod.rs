//! What PBS Pro and Torque have kept in common: ids, attributes, qsub's options and the control commands.

pub(super) mod control;
pub(super) mod directives;
pub(super) mod id;
pub(super) mod insight;
pub(super) mod job_row;
pub(super) mod layout;
pub(super) mod lint;
pub(super) mod machine;
pub(super) mod options;
pub(super) mod output_files;
pub(super) mod record;
pub(super) mod request;
pub(super) mod server;
pub(super) mod submit_reply;

use crate::{
    directive::OptionInfo,
    query::Command,
    shell::{Hosts, JobShell},
};

/// Where the two differ in a detail of what they share.
pub(super) struct Dialect {
    pub title: &'static str,
    pub options: &'static [OptionInfo],
    pub array_option: char,
    /// Whether a script's file name may have this character and still be its job's name.
    pub allows_in_name: fn(char) -> bool,
    /// Whether a path or an account with this character reaches the server as it is.
    pub allows_in_argument: fn(char) -> bool,
    /// What `-v` does not carry intact.
    pub mangled_in_variables: &'static [char],
    /// What stands between the id and the index in the name of an element's output file.
    pub index_separator: &'static str,
    /// Stands for the index in a path. Without one, the index is appended to every path.
    pub index_pattern: Option<&'static str>,
    /// How a script gets its output written while it runs.
    pub live_output: &'static str,
}

/// Any command but qsub. qstat prints times in its own zone, and does not name it.
pub(super) fn client(program: &str, args: impl IntoIterator<Item = impl Into<String>>) -> Command {
    Command {
        unset: vec!["PBS_QSTAT_*".into(), "PBSDEBUG".into()],
        env: vec![("TZ".into(), "UTC0".into())],
        ..Command::new(program, args)
    }
}

/// `features` names a command that prints nodes as `pbsnodes` does, and the attribute to take from each.
/// `start` is that of [`Hosts`].
pub(super) fn job_shell(index: &str, features: Option<(&str, &str)>, start: &str) -> JobShell {
    let node_features = features.map(|(list_nodes, attribute)| {
        let pick = format!(r#"/^[^ \t]/ {{if (n++) print f; f = "-"}} $1 == "{attribute}" {{f = $3}} END {{print f}}"#);
        // A job does not get the submitter's PATH, where the scheduler's commands are.
        format!("PATH=$PATH:$PBS_O_PATH; {list_nodes} | awk '{pick}'")
    });
    JobShell {
        id: "${PBS_JOBID%%[!0-9]*}".into(),
        index: index.into(),
        // No variable counts restarts.
        restarts: "0".into(),
        node_features,
        hosts: Hosts::new(r#"cat "$PBS_NODEFILE""#, start),
        ..JobShell::default()
    }
}
