//! The user's SSH settings and start-up files neither break us nor are broken by us.

use super::{HOST, Laptop, finish};
use crate::{site::GATE, support::until};
use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

#[test]
fn settings_that_are_meant_for_the_users_own_sessions_are_left_to_those() {
    const MORE: &str = "SessionType none\nStdinNull yes\nForkAfterAuthentication yes\nEscapeChar {\n\
                        PermitLocalCommand yes\nLocalCommand touch ~/local-command";
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let forward = format!("LocalForward {0} {0}\nExitOnForwardFailure yes", taken.local_addr().unwrap());
    let laptop = Laptop::with(&format!("RemoteCommand tmux attach\nRequestTTY force\n{forward}\n{MORE}"));
    assert_eq!([laptop.ok("run -- echo 1"), laptop.ok("run -- echo 2")], ["1", "2"]);
    assert!(laptop.ok("deploy").starts_with("installed") && laptop.ok("stop").starts_with("stopped"));
    assert_eq!((laptop.logins(), laptop.site.path("local-command").exists()), (1, false));
}

#[test]
fn a_session_of_the_users_outlives_the_command_whose_login_it_shares() {
    let laptop = Laptop::with("ControlMaster auto\nControlPath ~/own");
    let ours = laptop.start(&format!("run -- sh -c '{GATE}'"));
    until("we have a session", || laptop.logged("Starting session") == 1);
    let mut ssh = laptop.site.command("ssh");
    let mut own =
        ssh.args(["-F", "ssh_config", "login", "cat"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    until("the user has one", || laptop.logged("Starting session") == 2);
    laptop.finish_job();
    assert!(ours.wait_with_output().unwrap().status.success());
    std::io::Write::write_all(&mut own.stdin.take().unwrap(), b"alive").unwrap();
    assert_eq!((own.wait_with_output().unwrap().stdout, laptop.logins()), (b"alive".to_vec(), 1));
}

#[test]
fn a_master_that_we_start_still_forwards_the_users_agent() {
    let laptop = Laptop::with("ControlMaster auto\nControlPath ~/own\nIdentityAgent SSH_AUTH_SOCK\nForwardAgent yes");
    let session = r#"ssh -F ssh_config login 'test -S "$SSH_AUTH_SOCK" && echo forwarded'"#;
    laptop.site.write("day", format!("opt/proxyctl {HOST} --cluster local status >&2 && {session}"));
    assert_eq!((&*laptop.site.sh("ssh-agent sh day"), laptop.logins()), ("forwarded", 1));
}

#[test]
fn a_start_up_file_that_starts_another_shell_is_named() {
    let laptop = Laptop::with("");
    // The binary is full of shell code, none of which may reach that shell.
    let shells = ["zsh -l", "tcsh -l", "bash --norc", "sh"];
    for (shell, line) in shells.into_iter().map(|shell| (shell, "status")).chain([("zsh", "deploy"), ("zsh", "stop")]) {
        laptop.end_bashrc_with(&format!("exec {shell}"));
        let message = laptop.site.refused(&format!("{HOST} {line}"));
        assert!(message.contains("starts another shell") && message.contains("~/.bashrc"), "{shell}: {message}");
        assert!(!message.contains("not found") && !message.contains("probe"), "{shell}: {message}");
    }
    laptop.end_bashrc_with("if [ -t 0 ]; then exec zsh -l; fi");
    laptop.ok("status");
    assert_eq!(laptop.logins(), 1);
}

#[test]
fn a_start_up_file_that_takes_our_input_in_silence_is_suspected() {
    let laptop = Laptop::with("");
    laptop.ok("status");
    laptop.end_bashrc_with("cat >/dev/null");
    let mut status = laptop.start("status");
    let mut said = BufReader::new(status.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(said.any(|line| line.contains("~/.bashrc")));
    status.kill().and_then(|()| status.wait()).unwrap();
}

#[test]
fn a_slow_start_up_file_gets_the_probe_to_nobody() {
    let laptop = Laptop::with("");
    laptop.end_bashrc_with("until read -t 0; do sleep 0.1; done");
    assert!(laptop.ok("deploy").starts_with("installed"));
    assert_eq!(laptop.ok("run -- echo hi"), "hi");
}

#[test]
fn doctor_names_settings_that_cost_logins_or_reconnections() {
    let laptop = Laptop::with(
        "Host half
ControlPath ~/own
Host quiet
LogLevel QUIET",
    );
    for (host, name, status, words) in [
        ("login", "ssh_sharing", "ok", "share one login"),
        ("half", "ssh_sharing", "warning", "ControlMaster auto"),
        ("quiet", "ssh_reconnecting", "warning", "LogLevel ERROR"),
    ] {
        let ran = finish(laptop.start_at(host, "--json doctor"));
        let report: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
        let check = report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap();
        assert!(check["status"] == status && check.to_string().contains(words), "{check:#}");
    }
}
