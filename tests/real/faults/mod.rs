//! Faults on a real Slurm: each test injects one, and checks the promise that it threatens.

mod controller;
mod hangs;
mod homes;
mod isolation;
mod load;
mod outcomes;
mod parts;
mod policies;
mod submits;
mod transfers;

use crate::support::{Rpc, Sandbox, Testbed, eventually, is_alive, send_signal, until};
use rustix::process::Signal;
use serde_json::{Value, json};

/// Shell code that says it is ready, and exits 0 when it is told to end.
const TRAPPING: &str = "trap 'exit 0' TERM; touch $RMPROXY_KEY.ready; while :; do sleep 0.1; done";
const UNTIL_GO: &str = "until [ -e go ]; do sleep 0.1; done";

/// The user's fields come first, so that they are dropped while Slurm still runs.
struct Faulty {
    user: Sandbox,
    bed: Testbed,
}

impl Faulty {
    fn up(parts: &[&str]) -> Self {
        let bed = Testbed::up(parts);
        let user = bed.user();
        user.profile("slurm", "poll: {interval: 2s, min_interval: 200ms, grace: 2s}\ncommand_timeout: 5s\n");
        Self { user, bed }
    }

    /// Puts shell code in front of a Slurm command. `real` runs the command itself.
    fn wrap(&self, command: &str, code: &str) {
        let text = format!("#!/bin/sh\ncd \"$HOME\"\nreal() {{ /usr/bin/{command} \"$@\"; }}\n{code}\n");
        std::fs::rename(self.user.program("wrapper", &text), self.user.write(&format!("bin/{command}"), "")).unwrap();
    }

    fn unwrap(&self, command: &str) {
        std::fs::remove_file(self.user.path(&format!("bin/{command}"))).unwrap();
    }

    fn await_file(&self, name: &str) {
        until(&format!("{name} exists"), || self.user.path(name).exists());
    }

    /// Slurm's own count of the jobs that carry this key.
    fn jobs_with_key(&self, key: &str) -> usize {
        self.bed.sh("squeue -h -t all -o %k").matches(&format!("rmproxy:{key}:")).count()
    }

    fn await_empty_queue(&self) {
        until("Slurm's queue is empty", || self.bed.sh("squeue -h").is_empty());
    }

    fn controller(&self) -> u32 {
        eventually("the controller has a pid", || {
            std::fs::read_to_string(self.bed.path("slurm/slurmctld.pid")).ok()?.trim().parse().ok()
        })
    }

    fn stop_controller(&self) {
        let pid = self.controller();
        send_signal(pid, Signal::TERM);
        until("the controller is gone", || !is_alive(pid));
    }

    fn start_controller(&self, options: &str) {
        let folder = self.bed.path("");
        self.bed.sh(&format!(
            r#"cd {}; LD_PRELOAD=$PWD/loopback.so setsid /usr/sbin/slurmctld -D {options} </dev/null >>log/slurmctld.log 2>&1 &
            echo "$! $(cut -d' ' -f22 /proc/$!/stat)" >>pids"#,
            folder.display()
        ));
        until("the controller answers", || self.bed.sh("scontrol ping || true").contains("UP"));
    }

    /// Without accounting, Slurm then also gives out its ids again.
    fn forget_all_jobs(&self) {
        self.stop_controller();
        self.bed.sh(&format!("rm {}/job_state*", self.bed.path("slurm/state").display()));
        self.start_controller("-c");
    }
}

fn id_of(job: &Value) -> String {
    job["id"].as_str().unwrap_or_else(|| panic!("no id: {job:#}")).into()
}

fn script(code: &str) -> Value {
    json!({"script_text": format!("#!/bin/sh\n{code}\n")})
}

fn health(rpc: &mut Rpc) -> Value {
    rpc.call("cluster.list", json!({"cluster": "slurm"}))["clusters"][0]["health"].take()
}
