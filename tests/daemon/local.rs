use crate::{
    UNTIL_GO,
    support::{Sandbox, eventually, is_alive, send_signal, until},
};
use rustix::process::Signal;
use serde_json::json;

fn pid_in(sandbox: &Sandbox, file: &str) -> u32 {
    eventually("the job writes a pid", || sandbox.read(file).strip_suffix('\n')?.trim().parse().ok())
}

#[test]
fn outcomes_are_told_apart() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    let trapping = "trap 'exit 0' TERM; echo $$ >$RMPROXY_KEY; while :; do sleep 0.02; done";
    rpc.submit("late", json!({"command": ["sh", "-c", trapping], "time": "1s"}));
    rpc.submit_sh("three", "exit 3");
    rpc.submit_sh("segv", "kill -SEGV $$");
    rpc.submit("missing", json!({"command": ["no-such-program"]}));
    rpc.submit("script", json!({"script_text": "#!/bin/sh\necho \"$1\"; exit 4\n", "script_args": ["a b"]}));
    rpc.submit_sh("unwanted", trapping);
    pid_in(&sandbox, "unwanted");
    rpc.job("cancel", "unwanted");
    let outcomes = ["three", "segv", "missing", "script", "unwanted", "late"].map(|key| rpc.outcome(key));
    assert_eq!(
        outcomes,
        ["failed 3 null", "failed 139 11", "failed 127 null", "failed 4 null", "cancelled 0 15", "timeout 0 15"]
    );
    assert_eq!(rpc.output("script", "stdout"), "a b\n");
}

#[test]
fn the_cores_bound_the_queue_and_a_larger_job_runs_alone() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    let noting = format!("echo start $RMPROXY_KEY >>order; {UNTIL_GO}; echo end $RMPROXY_KEY >>order");
    for (key, tasks) in [("a", 1), ("big", 3), ("b", 1)] {
        rpc.submit(key, json!({"command": ["sh", "-c", noting], "tasks": tasks}));
    }
    rpc.reaches("a", "running");
    assert_eq!(rpc.call("job.status", json!({"job": "b", "refresh": true}))["state"], "queued");
    assert_eq!(rpc.call("cluster.nodes", json!({}))["nodes"][0]["cpus_allocated"], 1);
    sandbox.write("go", "");
    assert_eq!(rpc.outcome("b"), "completed 0 null");
    let order = sandbox.read("order");
    let keys: Vec<_> = order.lines().map(|line| line.split_once(' ').unwrap().1).collect();
    assert_eq!(keys.join(" "), "a a big big big big big big b b");
}

#[test]
fn a_cancel_ends_the_whole_process_tree() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    rpc.submit_sh("k", r#"(setsid sh -c 'trap "" TERM; echo $$ >stray; exec sleep 600' &); sleep 600"#);
    let stray = pid_in(&sandbox, "stray");
    rpc.job("cancel", "k");
    assert_eq!(rpc.job("wait", "k")["state"], "cancelled");
    until("the stray process is gone", || !is_alive(stray));
}

#[test]
fn a_cancel_right_behind_the_submit_seldom_needs_a_kill() {
    let sandbox = Sandbox::new();
    let (mut rpc, mut killed) = (sandbox.connect(), 0);
    for key in (0..20).map(|number| format!("k{number}")) {
        rpc.submit(&key, json!({"command": ["sleep", "600"]}));
        rpc.job("cancel", &key);
        let job = rpc.job("wait", &key);
        assert_eq!(job["state"], "cancelled", "{job:#}");
        killed += u32::from(job["signal"] == 9);
    }
    // A shell's child swallows a TERM that comes between its fork and the reset of its traps.
    assert!(killed <= 3, "{killed} of 20 were killed");
}

#[test]
fn every_control_verb_works() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    let code = format!(
        "trap 'echo usr1 >signalled' USR1; echo attempt $RMPROXY_ATTEMPT; echo $$ >pid$RMPROXY_ATTEMPT; {UNTIL_GO}"
    );
    rpc.submit("blocker", json!({"command": ["sleep", "600"], "exclusive": true}));
    assert_eq!(rpc.submit_sh("k", &code)["state"], "queued");
    assert_eq!(rpc.job("hold", "k")["state"], "held");
    rpc.job("cancel", "blocker");
    rpc.job("wait", "blocker");
    rpc.refusal("job.suspend", json!({"job": "k"}), "invalid_state");
    rpc.job("release", "k");

    let pid = pid_in(&sandbox, "pid1");
    assert_eq!(rpc.job("suspend", "k")["state"], "suspended");
    // A shell that is stopped in the middle of a vfork shows as D.
    let is_stopped = || std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(['T', 'D']);
    until("the program is stopped", is_stopped);
    assert_eq!(rpc.job("resume", "k")["state"], "running");
    rpc.call("job.signal", json!({"job": "k", "signal": "usr1"}));
    until("the program has the signal", || sandbox.read("signalled") == "usr1\n");

    assert_eq!(rpc.job("requeue", "k")["attempt"], 2);
    pid_in(&sandbox, "pid2");
    sandbox.write("go", "");
    assert_eq!(rpc.outcome("k"), "completed 0 null");
    assert_eq!(rpc.output("k", "stdout"), "attempt 1\nattempt 2\n");
    assert_eq!(rpc.job("cancel", "k")["state"], "completed");
    rpc.refusal("job.requeue", json!({"job": "k"}), "invalid_state");
    rpc.refusal("job.cancel", json!({"job": "999"}), "unknown_job");
}

#[test]
fn an_array_is_one_job_with_elements() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    let code = "echo is $RMPROXY_ARRAY_INDEX; [ $RMPROXY_ARRAY_INDEX != 5 ]";
    rpc.submit("k", json!({"command": ["sh", "-c", code], "array": "1-7:2%1", "hold": true}));
    rpc.job("cancel", "k[3]");
    rpc.job("release", "k");
    let array = rpc.job("wait", "k");
    assert_eq!(array["state"], "failed");
    assert_eq!(array["array"], json!({"indices": "1-7:2", "counts": {"completed": 2, "failed": 1, "cancelled": 1}}));
    assert_eq!(rpc.output(&format!("{}[7]", array["id"].as_str().unwrap()), "stdout"), "is 7\n");
    let expanded = rpc.call("job.list", json!({"expand": true}));
    assert_eq!(expanded["jobs"][0]["array"]["elements"][2]["exit_code"], 1);
    rpc.refusal("job.status", json!({"job": "k[2]"}), "unknown_job");
}

#[test]
fn dependencies_wait_cancel_or_are_refused() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    let after = |on| json!({"command": ["test", "-e", "go"], "after": [{"job": "parent", "on": on}]});
    // Not waited for: the children are sent right behind it.
    rpc.send("job.submit", json!({"key": "parent", "spec": {"command": ["sh", "-c", format!("{UNTIL_GO}; exit 1")]}}));
    for on in ["success", "failure", "any"] {
        rpc.submit(on, after(on));
    }
    sandbox.write("go", "");
    assert_eq!(
        ["success", "failure", "any"].map(|key| rpc.outcome(key)),
        ["cancelled null null", "completed 0 null", "completed 0 null"]
    );
    rpc.refusal("job.submit", json!({"spec": after("success")}), "invalid_spec");
    assert_eq!(
        rpc.call("job.preview", json!({"spec": after("success")}))["diagnostics"][0]["code"],
        "not_yet_submittable"
    );
    rpc.submit("later", after("failure"));
    assert_eq!(rpc.outcome("later"), "completed 0 null");
}

#[test]
fn jobs_start_and_end_while_no_daemon_runs() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    rpc.submit("first", json!({"command": ["sh", "-c", UNTIL_GO], "exclusive": true}));
    rpc.submit("second", json!({"script_text": "echo $$ >pid; exit 5\n"}));
    sandbox.kill_daemon();
    sandbox.write("go", "");
    pid_in(&sandbox, "pid");
    let mut rpc = sandbox.connect();
    assert_eq!(["first", "second"].map(|key| rpc.outcome(key)), ["completed 0 null", "failed 5 null"]);
}

#[test]
fn running_jobs_outlive_even_the_queue() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    rpc.submit_sh("ends", &format!("cut -d' ' -f4 /proc/$PPID/stat >queue; {UNTIL_GO}; exit 6"));
    rpc.submit_sh("unwanted", "sleep 600");
    rpc.submit_sh("waiting", "true");
    rpc.reaches("unwanted", "running");
    send_signal(pid_in(&sandbox, "queue"), Signal::KILL);
    assert_eq!(rpc.outcome("waiting"), "lost null null");
    rpc.job("cancel", "unwanted");
    sandbox.write("go", "");
    assert_eq!(["ends", "unwanted"].map(|key| rpc.outcome(key)), ["failed 6 null", "cancelled 143 15"]);
}

#[test]
fn a_job_inherits_from_its_client_and_that_is_never_stored() {
    let mut sandbox = Sandbox::new();
    sandbox.env.insert("OF_THE_DAEMON".into(), "1".into());
    let mut rpc = sandbox.connect();
    let folder = sandbox.write("work/x", "").parent().unwrap().to_owned();
    rpc.call(
        "session.configure",
        json!({"env": {"PATH": "/usr/bin:/bin", "SECRET": "hunter2"}, "cwd": folder, "umask": 0o027}),
    );
    rpc.submit_sh("k", "echo $SECRET ${OF_THE_DAEMON-none} $(umask) $(pwd)");
    assert_eq!(rpc.output("k", "stdout"), format!("hunter2 none 0027 {}\n", folder.display()));
    assert_eq!(sandbox.sh("grep -rls hunter2 .local run || true"), "");
}
