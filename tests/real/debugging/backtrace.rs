//! `--backtrace`, without MPI, on `local`: each way to die, and all that must stay as it is.

use super::session_client::Debugger;
use crate::support::{Ran, Sandbox, eventually, is_alive, send_signal, until};
use rustix::process::Signal;
use serde_json::{Value, json};
use std::fs;

pub(super) const C: &str = include_str!("../../programs/crashing.c");

/// The number of the line that is marked `at: WAY`.
pub(super) fn line_in(source: &str, way: &str) -> usize {
    let is_marked = |line: &str| line.split_once(" at: ").is_some_and(|(_, ways)| ways.split(' ').any(|it| it == way));
    source.lines().position(is_marked).unwrap() + 1
}

fn line_of(way: &str) -> usize {
    line_in(C, way)
}

fn local() -> Sandbox {
    let user = Sandbox::new();
    user.write("crashing.c", C);
    user.sh("cc -g -pthread crashing.c -o crashing");
    user
}

/// Runs `proxyctl` with the words of `line`, which a shell reads.
pub(super) fn typed(user: &Sandbox, line: &str) -> Ran {
    Ran::of(user.command("/bin/sh").args(["-c", &format!("ulimit -c 0; exec \"$0\" {line}")]).arg(&user.binary))
}

pub(super) fn explained(user: &Sandbox, job: &str) -> Value {
    user.json(&["explain", job])
}

/// The crash of a job that has ended, which must be at this line.
#[track_caller]
pub(super) fn crash_of(user: &Sandbox, job: &str, signal: &str, line: usize) -> Value {
    let found = explained(user, job);
    let crash = &found["backtrace"]["crash"];
    assert_eq!((&crash["signal"], &crash["place"]["line"]), (&json!(signal), &json!(line)), "{found:#}");
    found
}

/// The ranks of each group that is at this line.
pub(super) fn ranks_at(found: &Value, line: usize) -> Vec<&str> {
    let groups = found["backtrace"]["groups"].as_array().unwrap_or_else(|| panic!("{found:#}")).iter();
    let there = groups.filter(|group| group["frames"].as_array().unwrap().iter().any(|frame| frame["line"] == line));
    there.map(|group| group["ranks"].as_str().unwrap()).collect()
}

#[test]
fn each_way_to_die_is_traced_to_the_users_line() {
    let user = local();
    user.program("wrapped", "#!/bin/sh\nyes | head -1 | grep -q n\n./crashing segv\nexit $?\n");
    let ways = [
        ("segv", "crashing segv", "SIGSEGV", 139),
        ("thread", "crashing thread", "SIGSEGV", 139),
        ("assert", "crashing assert", "SIGABRT", 134),
        ("fpe", "crashing fpe", "SIGFPE", 136),
        ("overflow", "crashing overflow", "SIGSEGV", 139),
        ("handler_exits", "crashing handler_exits", "SIGSEGV", 61),
        ("handler_aborts", "crashing handler_aborts", "SIGSEGV", 134),
        ("recovers_first", "crashing recovers_first", "SIGABRT", 134),
        ("kill", "crashing kill", "SIGKILL", 137),
        ("segv", "wrapped", "SIGSEGV", 139),
    ];
    for (number, (way, command, signal, code)) in ways.into_iter().enumerate() {
        let ran = typed(&user, &format!("run --backtrace --key k{number} -- ./{command}"));
        assert_eq!(ran.code, code, "{command}: {ran:#?}");
        let found = crash_of(&user, &format!("k{number}"), signal, line_of(way));
        let summary = found["summary"].as_str().unwrap();
        assert!(ran.stderr.contains(summary) && summary.contains(&format!(":{})", line_of(way))), "{ran:#?}");
        assert_eq!(summary.contains("stack overflow"), way == "overflow", "{summary}");
        assert!(ran.stderr.lines().count() < 15, "{ran:#?}");
    }

    typed(&user, "run --backtrace --key fine -- ./crashing recovers").ok();
    assert_eq!(explained(&user, "fine")["backtrace"], Value::Null);
    assert_eq!(user.sh("find .local/state/rmproxy/backtraces/fine -mindepth 2"), "");

    user.write("crashing.py", "import ctypes\n\ndef peek():\n    ctypes.string_at(0)\n\npeek()\n");
    assert_eq!(typed(&user, "run --backtrace --key python -- /usr/bin/python3 crashing.py").code, 139);
    assert_eq!(crash_of(&user, "python", "SIGSEGV", 4)["backtrace"]["crash"]["place"]["function"], "peek");
}

#[test]
fn explain_offers_a_backtrace_and_resubmit_gets_it() {
    let user = local();
    let ran = typed(&user, "run --key plain -- ./crashing segv");
    assert!(ran.stderr.contains("`proxyctl resubmit 1 --backtrace`"), "{ran:#?}");
    assert_eq!(explained(&user, "plain")["suggested"], json!({"backtrace": true}));
    typed(&user, "resubmit plain --backtrace --key again").ok();
    assert_eq!(typed(&user, "wait again").code, 139);
    let details = crash_of(&user, "again", "SIGSEGV", line_of("segv"))["details"].to_string();
    assert!(details.contains(&format!("rank 0 died in store (crashing.c:{}) < fail", line_of("segv"))), "{details}");

    let format = |key| {
        let intent = fs::read(user.state(&format!("jobs/{key}/intent.json"))).unwrap();
        serde_json::from_slice::<Value>(&intent).unwrap()["format"].take()
    };
    assert_eq!([format("plain"), format("again")], [1, 2]);

    until("both are filed", || user.sh("ls .local/state/rmproxy/active").is_empty());
    user.sh("touch -d '2 years ago' .local/state/rmproxy/history/*");
    typed(&user, "stop").ok();
    typed(&user, "status").ok();
    until("the records are pruned", || !user.state("backtraces/again").exists());
}

#[test]
fn records_belong_to_one_element_of_a_command_or_a_script() {
    let user = local();
    user.program("pick", "#!/bin/sh\n[ $RMPROXY_ARRAY_INDEX = 1 ] && exec ./crashing segv\nexec ./crashing assert\n");
    user.write("job.sh", "#!/bin/sh\n$RMPROXY_SHIM ./pick\n");
    for (key, program) in [("command", "-- ./pick"), ("script", "job.sh"), ("unchanged", "pick")] {
        typed(&user, &format!("run --backtrace --array 1-2 --key {key} {program}"));
        crash_of(&user, &format!("{key}[1]"), "SIGSEGV", line_of("segv"));
        crash_of(&user, &format!("{key}[2]"), "SIGABRT", line_of("assert"));
    }
    user.write("unclear.sh", "#!/bin/sh\nsrun $OPTIONS ./pick\n");
    for (program, fix) in [("unclear.sh", "srun $RMPROXY_SHIM ./a.out"), ("-- mpirun a : b", "leave mpirun out")] {
        let ran = typed(&user, &format!("run --backtrace {program}"));
        assert!(ran.code == 125 && ran.stderr.contains(fix), "{ran:#?}");
    }
}

#[test]
fn a_crash_is_told_even_if_its_script_goes_on() {
    let user = local();
    user.write("job.sh", "#!/usr/bin/env bash\n./crashing $1\necho $? $LINENO\n");
    let ran = typed(&user, "run --backtrace --key script job.sh segv");
    assert!(ran.stderr.contains(&format!("in store (crashing.c:{})", line_of("segv"))), "{ran:#?}");
    assert_eq!(ran.ok(), "139 3\n");
    assert_eq!(typed(&user, "run --backtrace job.sh recovers").ok(), "0 3\n");
}

#[test]
fn a_hang_is_recorded_before_the_time_limit_and_a_checkpoint_goes_on() {
    let user = local();
    user.profile("local", "scheduler: local\ndefault: true\nlocal: {cores: 4}\n");
    // It saves at the signal, and crashes in its second attempt.
    let saving = "#!/bin/sh\n[ $RMPROXY_ATTEMPT = 2 ] && exec ./crashing fpe\ntrap 'exit 0' USR1\nwhile :; do sleep 0.1 || :; done\n";
    user.program("wrapper", "#!/bin/sh\n\"$@\"\nexit\n");
    user.program("saving", saving);
    typed(&user, "submit --backtrace --key saves -t 60s --checkpoint-before 55s -- ./saving").ok();
    let ran = typed(&user, "run --backtrace --key hangs -n 3 -t 8s --wrapper ./wrapper -- ./crashing hang 1");
    let found = explained(&user, "hangs");
    assert_eq!((&found["cause"], &found["backtrace"]["crash"]), (&json!("time_limit"), &Value::Null), "{found:#}");
    assert_eq!(ranks_at(&found, line_of("waiting")), ["0,2", "1"]);
    assert!(ran.stderr.contains("ranks 0,2") && typed(&user, "explain hangs").ok().contains("ranks 0,2"), "{ran:#?}");
    assert_ne!(user.sh("find .local/state/rmproxy/backtraces/hangs -name 'time_limit*.json'"), "");

    typed(&user, "wait saves");
    assert_eq!(crash_of(&user, "saves", "SIGFPE", line_of("fpe"))["job"]["attempt"], 2);
}

#[test]
fn the_main_thread_is_recorded_whichever_thread_gets_the_cancel() {
    let user = local();
    typed(&user, "submit --backtrace --key deaf -- ./crashing deaf").ok();
    until("it waits", || typed(&user, "stacks deaf").stdout.contains("wait_for_ever"));
    typed(&user, "cancel deaf").ok();
    typed(&user, "wait deaf");
    assert_eq!(ranks_at(&explained(&user, "deaf"), line_of("waiting")), ["0"]);
}

fn status(pid: u32, name: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim_start_matches(':').trim().into()
}

/// Starts `crashing echo`, and gives its process and its tracer.
fn echoing(user: &Sandbox, key: &str) -> (u32, u32) {
    typed(user, &format!("submit --backtrace --key {key} -o {key}.out -- ./crashing echo")).ok();
    until("it is ready", || user.read(&format!("{key}.out")) == "ready\n");
    let sample = eventually("it is sampled", || {
        Some(typed(user, &format!("--json top {key} --once"))).filter(|it| it.code == 0)
    });
    let ranks = serde_json::from_str::<Value>(&sample.stdout).unwrap()["ranks"].take();
    assert_eq!((&ranks[0]["program"], &ranks[1]), (&json!("crashing"), &Value::Null), "{ranks:#}");
    let pid = ranks[0]["pid"].as_u64().unwrap() as u32;
    (pid, status(pid, "TracerPid").parse().unwrap())
}

#[test]
fn the_program_does_not_notice_its_tracer() {
    let user = local();
    user.write("input", "read\n");
    let report =
        "sh -c 'cat; ls /proc/$$/fd; grep -e SigBlk -e SigIgn -e Cpus_allowed: /proc/self/status; wait; exit 7'";
    let [plain, traced] =
        ["", "--backtrace"].map(|flag| typed(&user, &format!("run {flag} --stdin input -- {report}")));
    assert_eq!((traced.code, &traced.stdout), (7, &plain.stdout));
    typed(&user, "run --backtrace -- ./crashing epoll").ok();
    assert_eq!(typed(&user, "run --backtrace --key missing -- ./missing").code, 127);
    assert_eq!(explained(&user, "missing")["cause"], "command_not_found");

    let (pid, tracer) = echoing(&user, "echo");
    typed(&user, "signal echo --signal USR1").ok();
    until("USR1 has come", || user.read("echo.out").contains("usr1"));
    send_signal(pid, Signal::STOP);
    until("it is stopped", || status(pid, "State").starts_with(['t', 'T']));
    send_signal(pid, Signal::USR2);
    let stacks = user.json(&["stacks", "echo"]).to_string();
    assert!(stacks.contains(r#""activity":"stopped""#), "{stacks}");
    assert_eq!(user.read("echo.out"), "ready\nusr1\n", "a look at the stacks must not wake it: {stacks}");
    send_signal(pid, Signal::CONT);
    until("USR2 has come", || user.read("echo.out").contains("usr2"));
    let stacks = user.json(&["stacks", "echo"]);
    assert!(stacks["groups"][0]["frames"].to_string().contains("crashing.c"), "{stacks:#}");

    let mut debugger = Debugger::open(&user, "attached", json!({"job": "echo"}));
    assert!(debugger.settled().starts_with("0 attach"));
    assert_eq!(debugger.print(json!({"expression": "6 * 7"})), "0: 42");
    debugger.call("quit", json!({}));
    until("the tracer has it back", || status(pid, "TracerPid") == tracer.to_string());

    let (_, other_tracer) = echoing(&user, "orphan");
    send_signal(other_tracer, Signal::KILL);
    until("the tracer is dead", || !is_alive(other_tracer));
    user.write("go", "");
    assert_eq!([typed(&user, "wait echo").code, typed(&user, "wait orphan").code], [139, 139]);
    assert_eq!(user.read("echo.out"), "ready\nusr1\nusr2\n");
    crash_of(&user, "echo", "SIGSEGV", line_of("segv"));
    assert!(explained(&user, "orphan")["details"].to_string().contains("--backtrace has recorded nothing"));
    until("the tracer has left", || !is_alive(tracer));
}

#[test]
fn where_ptrace_is_forbidden_the_program_runs_and_a_line_says_so() {
    let user = local();
    let (home, binary) = (user.home.display(), user.binary.display());
    user.program("confined", &format!("#!/bin/sh\nexec {home}/crashing forbid {binary} \"$@\"\n"));
    user.profile("local", &format!("scheduler: local\ndefault: true\ninside: {{binary: {home}/confined}}\n"));
    let ran = typed(&user, "run --backtrace -- echo ran");
    assert!(ran.stderr.contains("runs without --backtrace") && ran.stderr.contains("ptrace is forbidden"), "{ran:#?}");
    assert_eq!(ran.ok(), "ran\n");
}

#[test]
fn a_rank_waits_for_a_debugger_only_so_long_and_only_once() {
    let user = Sandbox::new();
    user.write("job.yaml", "command: [echo, ran]\nwait_for_debugger: 1s\n");
    let ran = typed(&user, "run --key held job.yaml");
    assert!(ran.stdout.is_empty() && ran.stderr.contains("no debugger came within 1s"), "{ran:#?}");
    typed(&user, "resubmit held --key again").ok();
    typed(&user, "wait again").ok();
}
