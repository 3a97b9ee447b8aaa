//! Jobs that grow. A companion job holds the new hosts, and starts there what its parent hands it
//! through the state directory, so no scheduler has to let one job into another.

use crate::{Hosts, plan::Request, scheduler::Scheduler, script::quote};
use rmproxy_protocol::{JobKey, JobRef, Spec};
use std::collections::BTreeMap;

/// A job's own hosts, seen from inside it.
pub struct Inside {
    pub hosts: Hosts,
    /// Any user may ask for whole nodes. Without that, new nodes may be ones that the job has already.
    pub has_whole_nodes: bool,
}

impl Inside {
    pub(crate) fn new(list: &str, start: &str, has_whole_nodes: bool) -> Self {
        let hosts = Hosts { list: list.into(), spread: false, start: Some(start.into()), hidden: Vec::new() };
        Self { hosts, has_whole_nodes }
    }

    /// For a scheduler that may say nothing about hosts: the job then has the one that it runs on.
    pub(crate) fn of(hosts: Option<Hosts>) -> Self {
        let here = || Hosts { list: "command -p uname -n".into(), spread: true, start: None, hidden: Vec::new() };
        Self { hosts: hosts.unwrap_or_else(here), has_whole_nodes: false }
    }
}

/// Where a job keeps what it shares with its parent or its companions.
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
    script(&[], &format!("exec /usr/bin/env -i {} RMPROXY_IDLE_TIMEOUT=2s {run}\n", words.join(" ")))
}

/// Is called with a host and a line of shell code, and runs that there, in whichever allocation has the host.
pub fn agent(state: &str, key: &JobKey, scheduler: &dyn Scheduler) -> String {
    let settings = [set("jobs", &format!("{state}/jobs")), set("folder", &folder(state, key)), start(scheduler)];
    script(&settings, include_str!("agent.sh"))
}

/// What a companion job runs.
pub struct Holder<'a> {
    pub state: &'a str,
    pub key: &'a JobKey,
    pub parent: &'a JobRef,
    /// `None` for a parent that was submitted elsewhere.
    pub parent_key: Option<&'a JobKey>,
    pub cluster: &'a str,
    /// Where the scheduler's commands are.
    pub path: &'a str,
    /// In seconds since 1970: when the request is withdrawn, and when the parent's time is up.
    pub start_by: Option<i64>,
    pub end_by: Option<i64>,
}

impl Holder<'_> {
    pub fn script(&self, scheduler: &dyn Scheduler) -> String {
        let time = |time: Option<i64>| time.map(|time| time.to_string()).unwrap_or_default();
        let of_parent = |path: &dyn Fn(&JobKey) -> String| self.parent_key.map(path).unwrap_or_default();
        let suffix = element_suffix(self.parent.index);
        let settings = [
            set("folder", &folder(self.state, self.key)),
            set("parent", &self.parent.to_string()),
            set("cluster", self.cluster),
            set("active", &of_parent(&|key| format!("{}/active/{key}", self.state))),
            set("pulse", &of_parent(&|key| format!("{}/pulse{suffix}", folder(self.state, key)))),
            set("start_by", &time(self.start_by)),
            set("end_by", &time(self.end_by)),
            format!("PATH=$PATH:{}", quote(self.path)),
            format!("list_hosts() {{ {}; }}", scheduler.inside().hosts.list),
            start(scheduler),
        ];
        script(&settings, include_str!("hold.sh"))
    }

    /// Fills in what the companion runs, and overrides the profile's defaults that would get in its way.
    pub fn command(&self, spec: Spec) -> Spec {
        let folder = folder(self.state, self.key);
        Spec {
            command: Some(vec!["/bin/sh".into(), format!("{folder}/hold")]),
            stdout: Some(format!("{folder}/out")),
            stderr: Some(format!("{folder}/err")),
            launcher: Some("none".into()),
            elastic: Some(false),
            ..spec
        }
    }
}

/// Whether this is the spec of a companion, whose holder needs the scheduler's variables as they are.
fn is_holder(request: &Request) -> bool {
    let hold = format!("{}/hold", own_folder(request));
    request.spec.command.as_ref().is_some_and(|command| command.last() == Some(&hold))
}

fn own_folder(request: &Request) -> String {
    folder(request.inbox.strip_suffix("/inbox").unwrap_or(request.inbox), &request.token.key)
}

/// The hosts that a job's MPI is to be shown, if it is not to find them by itself.
pub(crate) fn hosts_for_mpi(request: &Request, spec: &Spec) -> Option<Hosts> {
    if spec.elastic != Some(true) {
        return request.scheduler.hosts_for_mpi().filter(|_| !is_holder(request));
    }
    let start = format!(r#"/bin/sh {}/agent "$host" "$line""#, quote(&own_folder(request)));
    Some(Hosts { start: Some(start), ..request.scheduler.inside().hosts })
}

/// Shell code for an elastic job to run before its launcher's own.
pub(crate) fn preparation(request: &Request, spec: &Spec) -> Option<String> {
    let folder = || format!("rmproxy_elastic={}", quote(&own_folder(request)));
    (spec.elastic == Some(true)).then(|| format!("{}\n{}", folder(), code(include_str!("parent.sh")).trim_end()))
}

/// Shell code for when an elastic job's ranks have ended.
pub(crate) fn cleanup(spec: &Spec) -> Option<&'static str> {
    (spec.elastic == Some(true)).then_some("rmproxy_release")
}

fn start(scheduler: &dyn Scheduler) -> String {
    let start = scheduler.inside().hosts.start.unwrap_or_else(|| r#"ssh -o BatchMode=yes "$host" "$line""#.into());
    format!("start_on_own_host() {{ exec {start}; }}")
}

fn set(name: &str, value: &str) -> String {
    format!("{name}={}", quote(value))
}

fn code(file: &str) -> String {
    file.split_inclusive('\n').filter(|line| !line.contains("# shellcheck")).collect()
}

fn script(settings: &[String], body: &str) -> String {
    format!("#!/bin/sh\nrmproxy_newline='\n'\n{}\n{}", settings.join("\n"), code(body))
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
