//! Transfers to and from a file system that fails.

use crate::support::{Fault, FaultyFs, Ran, Sandbox, eventually, send_signal};
use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

/// A project in `laptop/heat` whose remote folder is `cluster/heat`, each on a file system of its own.
struct Sides {
    laptop: FaultyFs,
    cluster: FaultyFs,
    user: Sandbox,
}

impl Sides {
    fn new() -> Self {
        let user = Sandbox::new();
        user.write("laptop/heat/.rmproxy.yaml", "remote: cluster/heat\n");
        Self { laptop: FaultyFs::mount(user.path("laptop")), cluster: FaultyFs::mount(user.path("cluster")), user }
    }

    fn attempt(&self, line: &str) -> Ran {
        Ran::of(self.user.proxyctl(&line.split(' ').collect::<Vec<_>>()).current_dir(self.user.path("laptop/heat")))
    }

    fn contents(&self, side: &str) -> String {
        self.user.sh(&format!("cd {side}/heat; ls -A | grep part; head -c 3 data"))
    }
}

#[test]
fn a_full_disk_or_quota_is_named_and_leaves_the_old_file_and_no_part() {
    for (fault, size, words) in
        [(Fault::Quota, 10, "quota"), (Fault::Quota, 2 << 20, "quota"), (Fault::Full(1 << 20), 2 << 20, "space")]
    {
        let sides = Sides::new();
        let (user, new) = (&sides.user, "new".repeat(size / 3));
        user.write("laptop/heat/job.yaml", "command: [sh, -c, 'echo old >data']\noutputs: [data]\n");
        sides.attempt("run --key job job.yaml").ok();
        for (lines, source, target, faulty) in [
            (["fetch job", "get data"], "cluster", "laptop", &sides.laptop),
            (["sync --force", "put data"], "laptop", "cluster", &sides.cluster),
        ] {
            user.write(&format!("{target}/heat/data"), "old\n");
            user.write(&format!("{source}/heat/data"), &new);
            faulty.on(fault, ".rmproxy-part-");
            for line in lines {
                let ran = sides.attempt(line);
                assert!(
                    ran.code == 125 && ran.stderr.contains(words) && ran.stderr.contains("data: "),
                    "{line}: {ran:#?}"
                );
                assert_eq!(sides.contents(target), "old", "{line}");
            }
            faulty.off(fault);
            sides.attempt(lines[0]).ok();
            user.sh("cmp laptop/heat/data cluster/heat/data");
            user.write("laptop/heat/data", "old\n");
            sides.attempt("sync --force").ok();
        }
    }
}

#[test]
fn copies_are_kept_without_hard_links() {
    let sides = Sides::new();
    sides.user.sh("mkdir cluster/heat; echo here >laptop/heat/data; echo there >cluster/heat/data");
    sides.cluster.on(Fault::NoLinks, "");
    sides.attempt("sync --force").ok();
    assert_eq!(sides.user.sh("cd cluster/heat; cat data .rmproxy/replaced/*/data"), "here\nthere");
}

#[test]
fn an_edit_is_newer_than_the_last_build_whatever_the_clocks_say() {
    for skew in [-3_600, 3_600] {
        let sides = Sides::new();
        sides.cluster.on(Fault::Skew(skew), "");
        sides.user.write("laptop/heat/Makefile", "built: source\n\tcp source built\n");
        sides.user.write("laptop/heat/job.yaml", "build: make\ncommand: [cat, built]\n");
        for text in ["one", "two"] {
            sides.user.write("laptop/heat/source", text);
            assert_eq!(sides.attempt("run job.yaml").ok(), text);
        }
    }
}

#[test]
fn a_command_that_waits_for_a_file_system_names_the_path_and_goes_on() {
    let sides = Sides::new();
    sides.user.write("cluster/heat/hung/data", "text");
    sides.user.write("laptop/heat/hung/own", "text");
    sides.cluster.on(Fault::Hang, "/hung");
    let start = |line: &str| {
        let mut command = sides.user.proxyctl(&line.split(' ').collect::<Vec<_>>());
        command
            .current_dir(sides.user.path("laptop/heat"))
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let mut commands = ["get hung/data", "put hung/own", "sync", "logs --file hung/data"].map(start);
    for command in &mut commands {
        let mut line = String::new();
        BufReader::new(command.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(line.contains("waiting for") && line.contains("/cluster/heat"), "{line}");
    }
    sides.cluster.off(Fault::Hang);
    commands.into_iter().for_each(|command| assert!(command.wait_with_output().unwrap().status.success()));
}

#[test]
fn lists_and_hashes_that_fit_in_no_request_are_sent_in_pages() {
    let user = Sandbox::new();
    user.write("here/.rmproxy.yaml", "remote: there\n");
    let sent = || {
        let synced = Ran::of(user.proxyctl(&["--json", "sync"]).current_dir(user.path("here"))).ok();
        serde_json::from_str::<serde_json::Value>(&synced).unwrap()["sent"].take()
    };
    // Long paths, so that few files are needed.
    let folder = vec!["d".repeat(250); 14].join("/");
    user.sh(&format!("mkdir -p here/{folder}; cd here/{folder}; seq 5000 | xargs touch; cp -r ~/here ~/there"));
    assert_eq!(sent(), 0);
    user.sh(&format!("cd here/{folder}; echo changed | tee 1 5000"));
    assert_eq!(sent(), 2);
}

#[test]
fn outputs_that_cannot_be_read_are_not_taken_for_missing() {
    let sides = Sides::new();
    sides.user.write("laptop/heat/job.yaml", "command: [touch, data]\noutputs: [data]\n");
    sides.attempt("run --key job job.yaml").ok();
    sides.cluster.on(Fault::Stale, "data");
    let ran = sides.attempt("fetch job");
    assert!(ran.code == 125 && ran.stderr.contains("Stale file handle"), "{ran:#?}");
}

#[test]
fn ctrl_c_ends_a_transfer_whose_local_file_hangs() {
    let sides = Sides::new();
    sides.user.write("laptop/heat/folder/hung/data", "text");
    sides.laptop.on(Fault::Hang, "/hung/");
    let mut command = sides.user.proxyctl(&["put", "folder"]);
    let mut put = command.current_dir(sides.user.path("laptop/heat")).stderr(Stdio::piped()).spawn().unwrap();
    sides.laptop.await_strikes(Fault::Hang, 1);
    send_signal(put.id(), rustix::process::Signal::INT);
    assert_eq!(eventually("put has ended", || put.try_wait().unwrap()).code(), Some(130));
}
