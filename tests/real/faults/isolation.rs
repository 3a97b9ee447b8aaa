use super::*;
use crate::support::Ran;
use std::{
    io::{BufRead, BufReader},
    os::unix::{net::UnixStream, process::CommandExt},
    process::{Command, Stdio},
};

#[test]
fn another_user_reaches_neither_the_socket_nor_the_state() {
    let site = Faulty::up(&["slurm"]);
    site.user.sh("chmod 755 .; mkdir -p .local/state/rmproxy; chmod -R 755 .local");
    let mut rpc = site.user.connect();
    rpc.submit_sh("k", "true");
    for folder in [site.user.state(""), site.user.path("run")] {
        let ran = Ran::of(Command::new("ls").arg(folder).uid(65534).gid(65534).env("LC_ALL", "C"));
        assert!(ran.stderr.contains("Permission denied"), "{ran:?}");
    }
    // Root passes every permission, and is still not the owner.
    let socket = rpc.call("daemon.info", json!({}))["socket"].take();
    assert_eq!(BufReader::new(UnixStream::connect(socket.as_str().unwrap()).unwrap()).lines().count(), 0);
}

#[test]
fn a_full_disk_refuses_new_jobs_and_costs_no_old_one() {
    struct Mounted(std::path::PathBuf);
    impl Drop for Mounted {
        fn drop(&mut self) {
            _ = Command::new("umount").arg("--lazy").arg(&self.0).output();
        }
    }
    let site = Faulty::up(&["slurm"]);
    site.user.sh("mkdir -p .local/state");
    let disk = Mounted(site.user.path(".local/state"));
    site.bed.sh(&format!("mount -t tmpfs -o size=256k tmpfs {}", disk.0.display()));
    let mut rpc = site.user.connect();
    rpc.submit_sh("ends", &format!("{UNTIL_GO}; exit 3"));
    rpc.submit_sh("unwanted", "sleep 600");
    site.user.sh("cat /dev/zero >.local/state/ballast 2>/dev/null || true");

    let error = rpc.refusal("job.submit", json!({"key": "new", "spec": {"command": ["true"]}}), "storage");
    assert!(error["data"]["hint"].as_str().unwrap().contains("full"), "{error}");
    assert_eq!(site.jobs_with_key("new"), 0);
    site.user.write("go", "");
    rpc.job("cancel", "unwanted");
    assert_eq!(["ends", "unwanted"].map(|key| rpc.job("wait", key)["state"].take()), ["failed", "cancelled"]);
    until("the list says what is not saved", || {
        rpc.call("job.list", json!({}))["diagnostics"][0]["code"] == "unsaved_record"
    });

    site.user.sh("rm .local/state/ballast");
    until("both are filed", || site.user.sh("ls .local/state/rmproxy/active").is_empty());
    rpc.submit_sh("new", "true");
    site.user.kill_daemon();
    assert_eq!(["ends", "new"].map(|key| site.user.connect().outcome(key)), ["failed 3 null", "completed 0 null"]);
    site.user.run(&["stop"]).ok();
}

#[test]
fn run_wait_and_logs_ride_out_a_dropped_link_and_a_killed_daemon() {
    let site = Faulty::up(&["slurm", "sshd"]);
    let (user, home) = (&site.user, site.user.home.display());
    // The remote end shares this sandbox, so that the test can reach its daemon.
    let remote = user.program("remote", &format!("#!/bin/sh\nexport HOME={home} RMPROXY_RUNTIME_DIR={home}/run RMPROXY_SITE_PATH={home}/site\ncd; exec opt/proxyctl \"$@\"\n"));
    let ssh = user.program("ssh", "#!/bin/sh\necho $$ >$HOME/$LINK.pid; exec ssh -F $TESTBED_SSH_CONFIG \"$@\"\n");
    let start = |link: &str, args: &[&str]| {
        let mut command = user.proxyctl(&["--host", "login"]);
        command.arg("--ssh").arg(&ssh).arg("--remote-path").arg(&remote).args(args).env("LINK", link);
        command
            .stdout(std::fs::File::create(user.path(&format!("{link}.out"))).unwrap())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let code =
        "for part in 1 2 3; do seq -f \"$part é %g\" 20000; until [ -e go$part ]; do sleep 0.1; done; done; exit 5";
    let mut clients = vec![start("run", &["run", "--key", "k", "--", "sh", "-c", code])];
    let has_part = |link: &str, part| {
        until("the part has arrived", || user.read(&format!("{link}.out")).contains(&format!("{part} é 20000\n")))
    };
    has_part("run", 1);
    // `wait` prints nothing, and would take a cut before its hello for a failed login. So it goes first.
    clients.push(start("wait", &["wait", "k"]));
    let is_daemons = |socket: &&str| socket.contains(&format!("{home}/run/")) && socket.contains("-daemon-");
    let connections = || std::fs::read_to_string("/proc/net/unix").unwrap().lines().filter(is_daemons).count();
    until("the listener has two connections", || connections() >= 3);
    clients.push(start("logs", &["logs", "-f", "k"]));
    has_part("logs", 1);

    user.write("go1", "");
    for link in ["run", "wait", "logs"] {
        send_signal(user.read(&format!("{link}.pid")).trim().parse().unwrap(), Signal::KILL);
    }
    ["run", "logs"].iter().for_each(|link| has_part(link, 2));
    user.write("go2", "");
    user.kill_daemon();
    user.write("go3", "");
    let codes: Vec<_> = clients.iter_mut().map(|client| client.wait().unwrap().code()).collect();
    assert_eq!(codes, [Some(5), Some(5), Some(0)]);
    let expected: String = (1..=3).flat_map(|part| (1..=20000).map(move |line| format!("{part} é {line}\n"))).collect();
    assert!(user.read("run.out") == expected && user.read("logs.out") == expected);
}
