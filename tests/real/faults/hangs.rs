//! File systems that hang or fail for a moment. Each holds up only the requests that need it.

use super::*;
use crate::support::{Fault, FaultyFs, Ran};
use std::fs;

const MOST_THREADS: usize = 8;

fn threads(pid: u32) -> usize {
    fs::read_dir(format!("/proc/{pid}/task")).unwrap().count()
}

/// Runs a command from a folder that answers, and fails the test if it hangs.
#[track_caller]
fn answer(user: &Sandbox, args: &[&str]) -> Ran {
    let mut command = user.command("/usr/bin/timeout");
    let ran = Ran::of(command.args(["-s", "KILL", "60"]).arg(&user.binary).args(args).current_dir("/"));
    assert!(![-1, 137].contains(&ran.code), "{args:?} hangs");
    ran
}

/// Checks the commands that need nothing of the hung files. `round` keeps the names of its jobs apart.
fn all_else_answers(user: &Sandbox, rpc: &mut Rpc, round: &str) {
    let (ends, unwanted) = (format!("ends{round}"), format!("unwanted{round}"));
    rpc.submit_sh(&ends, "echo healthy");
    assert_eq!(rpc.outcome(&ends), "completed 0 null");
    assert_eq!(answer(user, &["logs", &ends]).ok(), "healthy\n");
    rpc.submit_sh(&unwanted, "sleep 600");
    answer(user, &["cancel", &unwanted]).ok();
    assert_eq!(rpc.job("wait", &unwanted)["state"], "cancelled");
    let listed = answer(user, &["status"]);
    assert!(listed.stdout.contains("cancelled") && !listed.stderr.contains("not answer"), "{listed:?}");
    answer(user, &["doctor"]).ok();
    let (file, copy) = (user.write("results/a.txt", "fine"), user.path(&format!("copy{round}")));
    answer(user, &["get", file.to_str().unwrap(), copy.to_str().unwrap()]).ok();
    assert_eq!(fs::read_to_string(copy).unwrap(), "fine");
}

#[test]
fn forty_followers_of_a_hung_folder_hold_up_nothing_else() {
    let user = Sandbox::new();
    let logs: Vec<_> = (0..40).map(|run| user.write(&format!("scratch/{}/{run}.log", run % 7), "log\n")).collect();
    let scratch = FaultyFs::mount(user.path("scratch"));
    let mut rpc = user.connect();
    let pid = rpc.daemon_pid();
    // These are past their first read, and share their connection with the requests below.
    let following: Vec<_> = logs[..4].iter().map(|log| rpc.call("fs.subscribe", json!({"path": log}))).collect();
    following.iter().for_each(|subscription| assert_eq!(rpc.item(subscription)["text"], "log\n"));
    scratch.on(Fault::Hang, "");
    until("all usual threads are taken", || threads(pid) >= 6);
    all_else_answers(&user, &mut rpc, "4");

    let later: Vec<_> = logs[4..].iter().map(|log| rpc.send("fs.subscribe", json!({"path": log}))).collect();
    all_else_answers(&user, &mut rpc, "40");
    assert!(threads(pid) <= MOST_THREADS, "{} threads", threads(pid));

    scratch.off(Fault::Hang);
    for request in later {
        let subscription = rpc.reply(request)["result"].take();
        assert_eq!(rpc.item(&subscription)["text"], "log\n");
    }
}

#[test]
fn jobs_in_a_hung_part_of_the_home_hold_up_no_other() {
    let (elsewhere, mut user) = (Sandbox::new(), Sandbox::new());
    user.env.insert("RMPROXY_RUNTIME_DIR".into(), elsewhere.path("run").display().to_string());
    user.profile("local", "scheduler: local\ndefault: true\nlocal: {cores: 16}\n");
    user.write("runs/hung/x", "");
    let home = FaultyFs::mount(&user.home);
    let mut rpc = user.connect();
    let (pid, keys) = (rpc.daemon_pid(), ["a", "b", "c", "d", "e"]);
    for key in keys {
        rpc.submit(key, json!({"script_text": "echo late\n", "cwd": "runs/hung", "hold": true}));
    }
    home.on(Fault::Hang, "/runs/hung");
    for key in keys {
        rpc.job("release", key);
        rpc.call("output.subscribe", json!({"job": key}));
        // More than there are slots for submit commands.
        let spec = json!({"command": ["true"], "stdout": format!("runs/hung/{key}.out")});
        rpc.send("job.submit", json!({"key": format!("new-{key}"), "spec": spec}));
    }
    all_else_answers(&user, &mut rpc, "");
    rpc.job("cancel", "a");
    assert_eq!(rpc.job("wait", "a")["state"], "cancelled");
    assert!(threads(pid) <= MOST_THREADS, "{} threads", threads(pid));

    home.off(Fault::Hang);
    assert_eq!(["b", "new-b"].map(|key| rpc.outcome(key)), ["completed 0 null"; 2]);
    assert_eq!(rpc.output("b", "stdout"), "late\n");
    keys.iter().for_each(|key| _ = rpc.outcome(&format!("new-{key}")));
    user.run(&["stop"]).ok();
}

#[test]
fn a_missing_job_whose_output_hangs_is_not_judged_and_others_are() {
    let site = Faulty::up(&["slurm"]);
    site.user.write("scratch/x", "");
    let scratch = FaultyFs::mount(site.user.path("scratch"));
    let mut rpc = site.user.connect();
    for (key, cwd) in [("hung", "scratch"), ("other", ".")] {
        rpc.submit(key, json!({"command": ["true"], "cwd": cwd, "hold": true}));
    }
    scratch.on(Fault::Hang, "");
    site.forget_all_jobs();
    assert_eq!(rpc.outcome("other"), "lost null null");
    let hung = rpc.call("job.status", json!({"job": "hung", "refresh": true}));
    assert!(hung["reason"].as_str().unwrap().contains("looking for its outcome"), "{hung:#}");
    scratch.off(Fault::Hang);
    assert_eq!(rpc.outcome("hung"), "lost null null");
}

#[test]
fn a_hung_home_leaves_status_and_cancel_on_slurm() {
    let mut site = Faulty::up(&["slurm"]);
    // The binary, the socket and the jobs' folder are elsewhere, and `bin` in the home is first on the PATH.
    let elsewhere = site.bed.user();
    site.user.binary = elsewhere.binary.clone();
    site.user.env.insert("RMPROXY_RUNTIME_DIR".into(), elsewhere.path("run").display().to_string());
    site.user.env.insert("RMPROXY_SITE_PATH".into(), elsewhere.path("site").display().to_string());
    let (user, home) = (&site.user, FaultyFs::mount(&site.user.home));
    let mut rpc = user.connect();
    let pid = rpc.daemon_pid();
    let spec = json!({"command": ["true"], "cwd": elsewhere.home, "hold": true});
    let ids = ["mine", "theirs"].map(|key| id_of(&rpc.submit(key, spec.clone())));
    rpc.call("job.list", json!({"refresh": true}));

    home.on(Fault::Hang, "");
    for args in [&["status"][..], &["status", "mine"], &["status", &ids[0]]] {
        let ran = answer(user, args);
        assert!(ran.stdout.contains("held") && ran.stderr.contains("rmproxy does not answer"), "{ran:?}");
    }
    answer(user, &["cancel", "mine"]).ok();
    site.bed.sh(&format!("scancel {}", ids[1]));
    assert_eq!(["mine", "theirs"].map(|key| rpc.job("wait", key)["state"].take()), ["cancelled"; 2]);
    assert!(threads(pid) <= MOST_THREADS, "{} threads", threads(pid));

    home.off(Fault::Hang);
    until("both are filed", || user.sh("ls .local/state/rmproxy/active").is_empty());
    assert!(!answer(user, &["status"]).stderr.contains("does not answer"));
    user.run(&["stop"]).ok();
}

#[test]
fn a_hung_state_directory_leaves_status_from_memory() {
    let user = Sandbox::new();
    let state = FaultyFs::mount(user.path(".local/state"));
    let mut rpc = user.connect();
    rpc.submit_sh("done", "exit 3");
    rpc.job("wait", "done");
    rpc.submit_sh("runs", UNTIL_GO);
    rpc.reaches("runs", "running");

    state.on(Fault::Hang, "");
    for (args, shown) in [(&["status"][..], "failed"), (&["status", "runs"], "running"), (&["status", "1"], "failed")] {
        let ran = answer(&user, args);
        assert!(ran.stdout.contains(shown) && ran.stderr.contains("rmproxy does not answer"), "{ran:?}");
    }
    assert!(answer(&user, &["doctor"]).stdout.contains("rmproxy does not answer"));
    answer(&user, &["explain", "done"]).ok();
    assert!(threads(rpc.daemon_pid()) <= MOST_THREADS);

    user.write("go", "");
    state.off(Fault::Hang);
    assert_eq!(rpc.outcome("runs"), "completed 0 null");
    user.run(&["stop"]).ok();
}

#[test]
fn a_command_in_a_hung_folder_says_what_it_waits_for() {
    let user = Sandbox::new();
    let scratch = FaultyFs::mount(user.path("scratch"));
    scratch.on(Fault::Hang, ".yaml");
    let said = fs::File::create(user.path("said")).unwrap();
    let mut status = user.proxyctl(&["status"]).current_dir(user.path("scratch")).stderr(said).spawn().unwrap();
    until("it names the folder", || user.read("said").contains("scratch, the current folder"));
    scratch.off(Fault::Hang);
    assert!(status.wait().unwrap().success());
}

#[test]
fn followers_ride_out_stale_handles_and_report_lasting_ones() {
    let user = Sandbox::new();
    user.write("scratch/log", "old\none\n");
    let scratch = FaultyFs::mount(user.path("scratch"));
    let mut rpc = user.connect();
    let code = format!("echo one; {UNTIL_GO}; echo two");
    rpc.submit("k", json!({"command": ["sh", "-c", code], "stdout": "scratch/out"}));
    scratch.on(Fault::StaleOnce, "/log");
    let file = rpc.call("fs.subscribe", json!({"path": "scratch/log", "tail": 1}));
    let output = rpc.call("output.subscribe", json!({"job": "k", "stream": "stdout"}));
    assert_eq!([&file, &output].map(|it| rpc.item(it)["text"].take()), ["one\n"; 2]);

    for name in ["/log", "/out"] {
        // The first strikes the read that checks for a rewritten file, and the second strikes the open.
        for (fault, calls) in [(Fault::StaleOnce, 1), (Fault::Stale, 4)] {
            let before = scratch.strikes(fault);
            scratch.on(fault, name);
            scratch.await_strikes(fault, before + calls);
            scratch.off(fault);
        }
    }
    user.sh("echo two >>scratch/log; touch go");
    assert_eq!([&file, &output].map(|it| rpc.item(it)["text"].take()), ["two\n"; 2]);
    assert!(rpc.item(&output)["error"].is_null());

    scratch.on(Fault::Stale, "/log");
    let end = rpc.item(&file);
    assert!(end["error"]["message"].as_str().unwrap().contains("Stale file handle"), "{end:#}");
}
