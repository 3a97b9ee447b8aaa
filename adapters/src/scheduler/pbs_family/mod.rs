//! What PBS Pro and Torque have kept in common: ids, attributes, qsub's options and the control commands.

pub(super) mod control;
pub(super) mod deferral;
pub(super) mod directives;
pub(super) mod id;
pub(super) mod insight;
pub(super) mod interconnect;
pub(super) mod job_row;
pub(super) mod layout;
pub(super) mod lint;
pub(super) mod machine;
pub(super) mod options;
pub(super) mod output_files;
pub(super) mod own_size;
pub(super) mod record;
pub(super) mod request;
pub(super) mod server;
pub(super) mod submit_reply;
pub(super) mod update;

use crate::{
    directive::OptionInfo,
    query::Command,
    shell::{Hosts, JobShell},
};
use rmproxy_protocol::Condition;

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
    /// Whether `$PBS_JOBID` and `$PBS_JOBNAME` in an output path are replaced.
    pub expands_paths: bool,
    /// Whether a file in a folder that `-o` names is called `12.server.OU`, and not `NAME.o12`.
    pub keeps_spool_names: bool,
    /// How a script gets its output written while it runs.
    pub live_output: &'static str,
    /// The conditions that a parent meets by never starting, and whose jobs the server deletes along with it.
    pub deleted_with_parent: &'static [Condition],
}

/// Any command but qsub. qstat prints times in its own zone, and does not name it.
pub(super) fn client(program: &str, args: impl IntoIterator<Item = impl Into<String>>) -> Command {
    Command {
        unset: vec!["PBS_QSTAT_*".into(), "PBSDEBUG".into()],
        env: vec![("TZ".into(), "UTC0".into())],
        ..Command::new(program, args)
    }
}

/// How a job finds the scheduler's commands and its own hosts. The fields are shell code.
pub(super) struct InJob<'a> {
    /// A word for the element's index.
    pub index: &'a str,
    /// A word for a PATH that has the scheduler's commands. A job does not get the submitter's.
    pub path: &'a str,
    /// A command that prints nodes as `pbsnodes` does, and the attribute to take from each.
    pub features: Option<(&'a str, &'a str)>,
    /// As `Hosts::list`.
    pub list_hosts: &'a str,
    /// Runs the words that follow it on `$host`, with no shell and none of the script's variables.
    pub run_on_host: &'a str,
}

pub(super) fn job_shell(InJob { index, path, features, list_hosts, run_on_host }: InJob) -> JobShell {
    let node_features = features.map(|(list_nodes, attribute)| {
        let pick = format!(r#"/^[^ \t]/ {{if (n++) print f; f = "-"}} $1 == "{attribute}" {{f = $3}} END {{print f}}"#);
        // No other scheduler has a command of that name, so the right qstat and pbsnodes are beside it.
        let own = run_on_host.split(' ').next().unwrap_or_default();
        format!("PATH={path}; own=$(command -v {own}) && PATH=${{own%/*}}:$PATH; {list_nodes} | awk '{pick}'")
    });
    // An MPI that is a module finds its daemon only by these.
    let search_paths = r#"/usr/bin/env "PATH=$PATH" ${LD_LIBRARY_PATH+"LD_LIBRARY_PATH=$LD_LIBRARY_PATH"}"#;
    let start = format!(r#"env PATH="{path}" {run_on_host} {search_paths} /bin/sh -c "$line""#);
    let hosts = Hosts::new(list_hosts, &start);
    JobShell {
        id: "${PBS_JOBID%%[!0-9]*}".into(),
        index: index.into(),
        // No variable counts restarts.
        restarts: "0".into(),
        node_features,
        fallback_hosts: Some(hosts.clone()),
        hosts,
        ..JobShell::default()
    }
}
