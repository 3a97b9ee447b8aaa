//! Jobs that grow. A companion job holds the new hosts, and starts there what its main job hands it
//! through the state directory, so no scheduler has to let one job into another.

use crate::{
    job::CommandJob,
    shell::{Hosts, JobShell, ShellFile, quote},
};
use rmproxy_protocol::{JobKey, JobRef, Spec};
use std::collections::BTreeMap;

/// The names of the two scripts in a job's folder. Jobs that are in the queue rely on them.
pub const RSH_FILE: &str = "agent";
pub const HOLD_FILE: &str = "hold";

/// Shell code for when an elastic job's ranks have ended.
pub(crate) const CLEANUP: &str = "rmproxy_release";

const RSH: ShellFile = ShellFile(include_str!("rsh.sh"));
const HOLD: ShellFile = ShellFile(include_str!("hold.sh"));
const MAIN_JOB: ShellFile = ShellFile(include_str!("main_job.sh"));

/// Where a job keeps what it shares with its main job or its companions.
pub fn folder(state: &str, key: &JobKey) -> String {
    format!("{state}/jobs/{key}/elastic")
}

/// What ends the names of an array element's own files in that folder.
pub fn element_suffix(index: Option<u32>) -> String {
    index.map(|index| index.to_string()).unwrap_or_default()
}

/// The host names in what `Hosts::list` printed, each once.
pub fn host_names(listed: &str) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let words = listed.split(|c: char| c.is_whitespace() || c == ',' || c == ':');
    let is_name = |word: &&str| !word.starts_with("slots=") && !word.chars().all(|c| c.is_ascii_digit());
    words.filter(is_name).filter(|name| seen.insert(*name)).map(String::from).collect()
}

/// `proxyctl` for the inside of a job. The daemon that it starts gets `environment`, and nothing of the job's.
pub fn proxyctl(binary: &str, environment: &BTreeMap<String, String>) -> String {
    let fixed = environment.iter().map(|(name, value)| quote(&format!("{name}={value}")));
    // Credentials are passed on, and not stored.
    let passed = ["RMPROXY_KEY", "RMPROXY_ARRAY_INDEX", "KRB5CCNAME", "SLURM_JWT"];
    let words: Vec<_> = fixed.chain(passed.map(|name| format!("${{{name}:+\"{name}=${name}\"}}"))).collect();
    // `env` would take a program with = in its path for a variable.
    let run = format!(r#"/bin/sh -c 'exec "$@"' sh {} "$@""#, quote(binary));
    script(&[], &format!("exec /usr/bin/env -i {} RMPROXY_IDLE_TIMEOUT=2s {run}", words.join(" ")))
}

/// A main job's stand-in for rsh. It runs a line of shell code on a host, through whichever companion has that host.
pub fn rsh_script(state: &str, key: &JobKey, shell: &JobShell) -> String {
    let settings = [set("jobs", &format!("{state}/jobs")), set("folder", &folder(state, key)), start(shell)];
    script(&settings, &RSH.code())
}

/// What a companion job runs.
pub struct CompanionScript<'a> {
    pub state: &'a str,
    pub key: &'a JobKey,
    pub main_job: &'a JobRef,
    /// `None` for a main job that was submitted elsewhere.
    pub main_key: Option<&'a JobKey>,
    pub cluster: &'a str,
    /// Where the scheduler's commands are.
    pub path: &'a str,
    /// In seconds since 1970: when the request is withdrawn, and when the main job's time is up.
    pub start_by: Option<i64>,
    pub end_by: Option<i64>,
}

impl CompanionScript<'_> {
    pub fn text(&self, shell: &JobShell) -> String {
        let time = |time: Option<i64>| time.map(|time| time.to_string()).unwrap_or_default();
        let of_main_job = |path: &dyn Fn(&JobKey) -> String| self.main_key.map(path).unwrap_or_default();
        let suffix = element_suffix(self.main_job.index);
        let settings = [
            set("folder", &folder(self.state, self.key)),
            set("parent", &self.main_job.to_string()),
            set("cluster", self.cluster),
            set("active", &of_main_job(&|key| format!("{}/active/{key}", self.state))),
            set("pulse", &of_main_job(&|key| format!("{}/pulse{suffix}", folder(self.state, key)))),
            set("start_by", &time(self.start_by)),
            set("end_by", &time(self.end_by)),
            format!("PATH=$PATH:{}", quote(self.path)),
            format!("list_hosts() {{ {}; }}", shell.hosts.list),
            start(shell),
        ];
        script(&settings, &HOLD.code())
    }

    /// Fills in what the companion runs, and overrides the profile's defaults that would get in its way.
    pub fn command(&self, spec: Spec) -> Spec {
        let folder = folder(self.state, self.key);
        Spec {
            command: Some(vec!["/bin/sh".into(), format!("{folder}/{HOLD_FILE}")]),
            stdout: Some(format!("{folder}/out")),
            stderr: Some(format!("{folder}/err")),
            launcher: Some("none".into()),
            elastic: Some(false),
            ..spec
        }
    }
}

/// Whether the job is an allocation or a companion, and runs no program of the user's. `folder` is the job's own.
pub(crate) fn holds_nodes(job: &CommandJob, folder: &str) -> bool {
    job.is_allocation() || job.command.last() == Some(&format!("{folder}/{HOLD_FILE}"))
}

/// The hosts that a job's MPI is to be shown, if it is not to find them by itself. `folder` is the job's own.
pub(crate) fn hosts_for_mpi(job: &CommandJob, shell: &JobShell, folder: &str) -> Option<Hosts> {
    if !job.elastic {
        // Such a job needs the scheduler's variables as they are.
        return shell.hosts_for_mpi().filter(|_| !holds_nodes(job, folder)).cloned();
    }
    let start = format!(r#"/bin/sh {}/{RSH_FILE} "$host" "$line""#, quote(folder));
    Some(Hosts { start: Some(start), ..shell.hosts.clone() })
}

/// Shell code for an elastic job to run before its launcher's own.
pub(crate) fn preparation(folder: &str) -> String {
    format!("rmproxy_elastic={}\n{}", quote(folder), MAIN_JOB.code())
}

fn start(shell: &JobShell) -> String {
    let start = shell.hosts.start.clone().unwrap_or_else(|| r#"ssh -o BatchMode=yes "$host" "$line""#.into());
    format!("start_on_own_host() {{ exec {start}; }}")
}

fn set(name: &str, value: &str) -> String {
    format!("{name}={}", quote(value))
}

fn script(settings: &[String], body: &str) -> String {
    format!("#!/bin/sh\nrmproxy_newline='\n'\n{}\n{body}\n", settings.join("\n"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_form_of_host_list_gives_the_names() {
        for listed in ["a\na\nb.x\n", "a:2,b.x:1", "a 2 b.x 4\r\n", "a slots=2\n\nb.x slots=1\n"] {
            assert_eq!(super::host_names(listed), ["a", "b.x"], "{listed:?}");
        }
    }
}
