//! On Slurm: however a session ends, an attached job runs on unharmed, and a launched one does not stay stopped.

use super::{
    session::{at, build, tracer},
    session_client::{Debugger, text},
};
use crate::{
    site::Site,
    support::{is_alive, pid_in, send_signal, until},
};
use rustix::process::Signal;
use serde_json::{Value, json};

fn parent(pid: u32) -> u32 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok()).unwrap()
}

/// Leaves rank 0 stopped at a breakpoint, and rank 1 running with one that it would meet at its end.
fn attach(site: &Site, name: &str, opening: Value) -> Debugger {
    let mut debugger = Debugger::open(site, name, opening);
    let first = debugger.settled();
    assert!(first.split(" | ").all(|group| group.contains(" attach")), "{first}: {:#}", debugger.item("end"));
    let mut resting = at("rest");
    resting["ranks"] = json!("0");
    debugger.call("replace", json!({"file": "scene.c", "breakpoints": [resting, at("done")]}));
    debugger.call("resume", json!({"motion": "continue"}));
    assert_eq!(debugger.call("wait", json!({"ranks": "0"}))["groups"][0]["reason"], "breakpoint");
    debugger
}

#[test]
fn an_attached_job_runs_on_however_its_session_ends() {
    let site = Site::up(&["slurm"]);
    build(&site, "mpicc.openmpi -g -O0");
    let job = site.sh("sbatch --parsable -N 2 -n 2 -o log --wrap 'srun --mpi=pmix ./scene loop'");
    let pids = ["pid-0", "pid-1"].map(|file| pid_in(&site, file));
    // The running program is debugged, whatever has become of its file.
    site.sh("rm scene");
    let are_free = || {
        until("no rank is traced", || pids.iter().all(|pid| tracer(*pid).is_none()));
        assert!(pids.into_iter().all(is_alive));
    };

    // A client that comes back, by the session's name or by the job's, finds all as it was.
    drop(attach(&site, "first", json!({"job": job})));
    assert_eq!(Debugger::open(&site, "first", Value::Null).item("state")["state"]["breakpoints"][1]["id"], 2);
    let mut second = Debugger::open(&site, "second", json!({"job": job}));
    assert_eq!(second.print(json!({"expression": "rank"})), "0: 0 | 1: 1");
    let refused = Debugger::open_on(site.connect_elsewhere(), "other", json!({"job": job})).item("end");
    assert!(text(&refused["error"]["message"]).contains("gdb traces the process"), "{refused:#}");
    assert!(text(&second.call("quit", json!({}))["message"]).ends_with("the job runs on"));
    are_free();

    drop(attach(&site, "abandoned", json!({"job": job, "linger_seconds": 1})));
    are_free();
    assert!(text(&Debugger::open(&site, "abandoned", Value::Null).item("end")["message"]).contains("no client came"));

    let mut some = Debugger::open(&site, "some", json!({"job": job, "ranks": "1"}));
    assert_eq!((some.print(json!({"expression": "rank"})).as_str(), tracer(pids[0])), ("1: 1", None));
    some.call("quit", json!({}));

    let _daemon = attach(&site, "daemon", json!({"job": job}));
    site.kill_daemon();
    are_free();
    site.connect().refusal("debug.status", json!({"session": "daemon"}), "not_found");

    let mut agent = attach(&site, "agent", json!({"job": job}));
    pids.map(|pid| parent(tracer(pid).unwrap())).into_iter().for_each(|agent| send_signal(agent, Signal::KILL));
    assert!(text(&agent.item("end")["error"]["message"]).contains("its agent was killed"));
    are_free();

    site.write("go", "");
    assert_eq!(site.connect().job("wait", &job)["state"], "completed");
    assert_eq!(site.read("log").matches("done\n").count(), 2);
}

#[test]
fn a_launched_job_ends_with_its_session_and_the_session_with_its_job() {
    let site = Site::up(&["slurm"]);
    build(&site, "mpicc.mpich -g -O0");
    let spec = json!({"command": ["./scene", "loop"], "nodes": 2, "tasks": 2});
    for (job, ends_session) in [("quit", true), ("cancel", false)] {
        site.sh("rm -f pid-0 pid-1");
        let mut debugger = Debugger::launch(&site, job, spec.clone());
        debugger.call("break", json!({"breakpoint": at("rest")}));
        assert_eq!(debugger.go("continue", ""), "0-1 breakpoint @rest");
        let pids = ["pid-0", "pid-1"].map(|file| pid_in(&site, file));
        _ = if ends_session { debugger.call("quit", json!({})) } else { debugger.rpc.job("cancel", job) };
        assert_eq!(debugger.item("end")["error"], Value::Null);
        assert!(debugger.rpc.outcome(job).starts_with("cancelled"));
        until("the ranks have ended", || !pids.into_iter().any(is_alive));
    }

    let mut queued = Debugger::launch(&site, "queued", json!({"command": ["./scene"], "hold": true}));
    assert_eq!(queued.item("state")["state"]["phase"], "waiting");
    assert_eq!(queued.call("quit", json!({}))["message"], "the job is cancelled");
    assert!(queued.rpc.outcome("queued").starts_with("cancelled"));
}
