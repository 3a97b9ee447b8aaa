//! One login for many commands, and none after a refusal, as the real `sshd` counts them.

mod crowds;
mod second_factor;
mod settings;

use crate::{
    site::{GATE, Site},
    support::{Ran, is_alive, send_signal, until},
};
use rustix::process::Signal;
use std::{
    fs,
    process::{Child, Stdio},
};

const HOST: &str = "--host login --ssh 'ssh -F ssh_config'";

struct Laptop {
    site: Site,
}

impl Laptop {
    /// `config` comes before the testbed's own SSH configuration.
    fn with(config: &str) -> Self {
        Self::at("sshd", config)
    }

    fn at(part: &str, config: &str) -> Self {
        let site = Site::without_profile(&[part]);
        let testbeds = fs::read_to_string(site.bed.path("ssh/ssh_config")).unwrap();
        site.write("ssh_config", format!("{}\n{testbeds}", config.replace('~', &site.home.display().to_string())));
        site.bed.sh(&format!(
            "cd {}; install -D {} .local/share/rmproxy/bin/proxyctl; chown -R testbed .local",
            site.bed.path("home").display(),
            site.binary.display()
        ));
        fs::write(site.bed.path("log/sshd.log"), "").unwrap();
        Self { site }
    }

    fn ok(&self, line: &str) -> String {
        self.site.ok(&format!("{HOST} --cluster local {line}"))
    }

    fn start(&self, line: &str) -> Child {
        self.start_at("login", line)
    }

    fn start_at(&self, host: &str, line: &str) -> Child {
        let mut command = self.site.proxyctl(&["--cluster", "local"]);
        command.args(shlex::split(&format!("{} {line}", HOST.replace("login", host))).unwrap());
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn logged(&self, words: &str) -> usize {
        fs::read_to_string(self.site.bed.path("log/sshd.log")).unwrap().matches(words).count()
    }

    fn logins(&self) -> usize {
        self.logged("Accepted publickey")
    }

    fn refusals(&self) -> usize {
        self.logged("Failed publickey")
    }

    /// The master behind the one socket that `pattern` matches.
    fn master(&self, pattern: &str) -> u32 {
        let said = self.site.sh(&format!("ssh -F /dev/null -S {pattern} -O check login 2>&1"));
        said.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap()
    }

    fn our_master(&self) -> u32 {
        self.master("run/ssh-*.??")
    }

    /// The processes of sshd that hold connections, below their privileged monitors.
    fn connections(&self) -> Vec<u32> {
        let listed = self.site.bed.sh(
            r#"for p in $(ps -o pid= --ppid $(cat "$TESTBED_WORK/../ssh/pid")); do ps -o pid= --ppid $p || true; done"#,
        );
        listed.split_whitespace().map(|pid| pid.parse().unwrap()).collect()
    }

    fn drop_connections(&self) {
        for pid in self.connections() {
            // One that goes through a jump host may have ended with the one before.
            self.site.bed.sh(&format!("kill -KILL {pid} || true"));
        }
    }

    /// `run`, `wait` and `logs -f`, each connected, on a job that ends at `finish_job`.
    fn watchers(&self) -> Vec<Child> {
        let job = format!("--key k -- sh -c 'echo up; {GATE}; echo down'");
        self.ok(&format!("submit {job}"));
        let sessions = self.logged("Starting session");
        let watchers = [&format!("run {job}"), "wait k", "logs -f k"].map(|line| self.start(line));
        until("all three have sessions", || self.logged("Starting session") >= sessions + 3);
        // A bridge starts its second thread after its hello.
        let bridges =
            format!("ps -u testbed -o nlwp=,args= | grep -c '^ *2 {}.* connect$' || true", self.remote_home());
        until("all three are greeted", || self.site.bed.sh(&bridges) == "3");
        watchers.into()
    }

    fn remote_home(&self) -> String {
        self.site.bed.path("home").display().to_string()
    }

    fn finish_job(&self) {
        fs::write(self.site.bed.path("home/go"), "").unwrap();
    }

    /// `count` times `run`, all at once, until each has its job. They end at `finish_job`.
    fn crowd(&self, count: usize) -> Vec<Child> {
        let runs = (0..count).map(|n| self.start(&format!("run --key k{n} -- sh -c '{GATE}; echo {n}'"))).collect();
        self.await_jobs(count);
        runs
    }

    fn await_jobs(&self, count: usize) {
        let active = self.site.bed.path("home/.local/state/rmproxy/active");
        until("each has its job", || fs::read_dir(&active).is_ok_and(|jobs| jobs.count() == count));
    }

    /// Ends the jobs of `crowd`, and gives all that the commands said besides.
    fn disperse(&self, runs: Vec<Child>) -> String {
        self.finish_job();
        let said = runs.into_iter().map(finish).enumerate().map(|(n, ran)| {
            assert_eq!((ran.code, &ran.stdout), (0, &format!("{n}\n")), "{ran:#?}");
            ran.stderr
        });
        let said: String = said.collect();
        assert!(!said.contains("mux_client") && !said.contains("multiplexing"), "{said}");
        until("the hub has ended", || self.site.sh("find run -name 'hub-*'").is_empty());
        said
    }

    fn limit_sessions(&self, sessions: u32) {
        self.site.bed.sh(&format!(
            r#"cd "$TESTBED_WORK/../ssh"; sed -i '1i MaxSessions {sessions}' sshd_config; kill -HUP $(cat pid)"#
        ));
        until("sshd has read it", || self.logged("Server listening") == 1);
    }

    fn end_bashrc_with(&self, line: &str) {
        fs::write(self.site.bed.path("home/.bashrc"), format!("cd\n{line}\n")).unwrap();
    }

    fn revoke_key(&self) {
        fs::write(self.site.bed.path("ssh/user_key.pub"), "").unwrap();
    }
}

impl Drop for Laptop {
    fn drop(&mut self) {
        self.finish_job();
        let mut stop = self.site.proxyctl(&["stop"]);
        _ = stop.env("HOME", self.remote_home()).env_remove("RMPROXY_RUNTIME_DIR").output();
    }
}

fn finish(child: Child) -> Ran {
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

#[test]
fn commands_share_one_login_until_disconnect() {
    let laptop = Laptop::with("");
    let together: Vec<_> = (0..4).map(|_| laptop.start("status")).collect();
    together.into_iter().for_each(|command| drop(finish(command).ok()));
    assert_eq!(laptop.ok("run -- echo hi"), "hi");
    for line in ["connect", "stop", "deploy"] {
        laptop.ok(line);
    }
    assert_eq!(laptop.logins(), 1);

    let (master, watchers) = (laptop.our_master(), laptop.watchers());
    assert!(laptop.ok("disconnect").contains("closes"));
    assert!(laptop.ok("disconnect").contains("no shared connection"));
    laptop.finish_job();
    watchers.into_iter().for_each(|watcher| drop(finish(watcher).ok()));
    until("the master has ended", || !is_alive(master));
    assert_eq!(laptop.logins(), 1);

    laptop.ok("status");
    assert_eq!(laptop.logins(), 2);
    let master = laptop.our_master();
    drop(laptop);
    until("the master has ended with the testbed", || !is_alive(master));
}

#[test]
fn the_users_own_sharing_or_refusal_of_it_is_kept() {
    let laptop = Laptop::with("Host login\nControlMaster auto\nControlPath ~/mine\nControlPersist 5m");
    laptop.ok("status");
    laptop.ok("status");
    assert!(laptop.ok("disconnect").contains("ssh -O exit"));
    let master = laptop.master("mine");
    assert_eq!(laptop.logins(), 1);

    send_signal(master, Signal::STOP);
    let past_it = finish(laptop.start("status"));
    send_signal(master, Signal::CONT);
    assert_eq!((past_it.code, laptop.logins(), laptop.master("mine")), (0, 2, master), "{past_it:#?}");

    for _ in 0..2 {
        laptop.site.ok("--host other --ssh 'ssh -F ssh_config -S none' --cluster local status");
    }
    assert_eq!((laptop.logins(), laptop.site.sh("find run -type s")), (4, String::new()));
}

#[test]
fn a_dead_or_hanging_connection_is_replaced_and_a_slow_shell_is_not() {
    let laptop = Laptop::with("");
    laptop.ok("status");
    let master = laptop.our_master();
    send_signal(master, Signal::KILL);
    until("the master is dead", || !is_alive(master));
    laptop.ok("status");
    assert_eq!(laptop.logins(), 2);

    // A frozen sshd is what a laptop sees that wakes up on another network.
    for (at_the_host, line, logins) in [(true, "status", 3), (false, "stop", 4)] {
        let abandoned = laptop.our_master();
        let pids = if at_the_host { laptop.connections() } else { vec![abandoned] };
        pids.iter().for_each(|pid| send_signal(*pid, Signal::STOP));
        let ran = finish(laptop.start(line));
        pids.iter().for_each(|pid| send_signal(*pid, Signal::KILL));
        until("the old master has ended", || !is_alive(abandoned));
        assert!(ran.code == 0 && ran.stderr.contains("does not answer"), "{ran:#?}");
        assert_eq!(laptop.logins(), logins);
    }

    fs::write(laptop.site.bed.path("home/.bashrc"), "cd; sleep 11\n").unwrap();
    laptop.ok("status");
    assert_eq!(laptop.logins(), 4);
}

#[test]
fn watchers_come_back_with_one_login() {
    let laptop = Laptop::with("");
    let watchers = laptop.watchers();
    laptop.drop_connections();
    laptop.finish_job();
    let printed: Vec<_> = watchers.into_iter().map(|watcher| finish(watcher).ok()).collect();
    assert_eq!((&*printed[0], &*printed[2], laptop.logins()), ("up\ndown\n", "up\ndown\n", 2));
}

fn one_refusal_stops_all_watchers(config: &str) {
    let laptop = Laptop::with(config);
    let watchers = laptop.watchers();
    laptop.revoke_key();
    laptop.drop_connections();
    for ran in watchers.into_iter().map(finish) {
        assert!(ran.code == 125 && ran.stderr.contains("not tried again"), "{ran:#?}");
    }
    assert_eq!(laptop.refusals(), 1);
    for (line, refusals) in [("run -- true", 2), ("deploy", 3)] {
        assert_eq!((finish(laptop.start(line)).code, laptop.refusals()), (125, refusals));
    }
}

#[test]
fn a_refused_login_is_not_retried() {
    one_refusal_stops_all_watchers("");
}

#[test]
fn a_silent_refusal_is_not_retried() {
    one_refusal_stops_all_watchers("LogLevel QUIET");
}

#[test]
fn a_jump_hosts_refusal_is_not_retried() {
    one_refusal_stops_all_watchers("Host login\nProxyJump gate");
}
