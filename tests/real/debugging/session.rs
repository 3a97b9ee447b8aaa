//! The hard cases of a debug session on `local`: ranks that block, crash, ignore signals or have no source.

use super::{
    session_client::{Debugger, summary, text},
    stacks::{calls, line_of},
};
use crate::support::{Sandbox, is_alive, pid_in, send_signal, until};
use rustix::process::Signal;
use serde_json::{Value, json};

const C: &str = include_str!("../../programs/session_mpi.c");
const PLUGIN: &str = "int twice(int n) {\n    return 2 * n; // at: plugin\n}\n";
const FORTRAN: &str = include_str!("../../programs/session_mpi.f90");

/// Builds `./scene` with this compiler.
pub(super) fn build(user: &Sandbox, compiler: &str) {
    user.write("scene.c", C);
    user.write("plugin.c", PLUGIN);
    user.sh(&format!("cc -g -shared -fPIC plugin.c -o plugin.so && {compiler} scene.c -o scene"));
}

fn local_user() -> Sandbox {
    let mut user = Sandbox::new();
    user.env.extend(["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"].map(|name| (name.into(), "1".into())));
    user
}

pub(super) fn at(place: &str) -> Value {
    json!({"file": "scene.c", "line": line_of(C, place)})
}

fn at_for(place: &str, field: &str, value: &str) -> Value {
    let mut breakpoint = at(place);
    breakpoint[field] = json!(value);
    breakpoint
}

fn step_around_blocked_ranks(compiler: &str) {
    let user = local_user();
    build(&user, compiler);
    let mut debugger = Debugger::launch(&user, "steps", json!({"command": ["./scene", "steps"], "tasks": 2}));
    debugger.call("break", json!({"breakpoint": at_for("entry", "ranks", "1")}));
    debugger.call("break", json!({"breakpoint": at_for("call", "condition", "rank == 0")}));
    assert_eq!(debugger.settled(), "0-1 entry @entry");
    let log = text(&debugger.rpc.job("status", "steps")["stdout"]);
    assert_eq!(debugger.go("continue", "1"), "0 entry @entry | 1 breakpoint @entry");
    assert_eq!(debugger.go("continue", ""), "0 breakpoint @call | 1 blocked MPI_Allreduce @reduce");

    // A blocked rank can be read and get breakpoints, and stays blocked.
    assert_eq!(debugger.print(json!({"expression": "value", "ranks": "1"})), "1: 1");
    let stacks = debugger.call("stacks", json!({}));
    let stacks = Vec::from_iter(stacks["groups"].as_array().unwrap().iter().map(calls));
    assert_eq!(stacks, ["steps < main", "MPI_Allreduce < exchange < steps < main"]);
    let pending = debugger.call("break", json!({"breakpoint": {"file": "plugin.c", "line": 2}}));
    assert!(pending["place"].is_null() && text(&pending["message"]).contains("plugin.c"), "{pending:#}");
    assert_eq!(debugger.go("step", "0"), "0 step @exchange | 1 blocked MPI_Allreduce @reduce");
    let paused = debugger.call("pause", json!({}));
    assert_eq!(summary(&paused), "0 step @exchange | 1 pause MPI_Allreduce @reduce");

    // Steps that wait in MPI, and are held meanwhile, end where they would have.
    assert_eq!(debugger.go("next", ""), "0 step @reduce | 1 blocked MPI_Allreduce @reduce");
    assert_eq!(debugger.go("step", ""), "0-1 step @reduced");
    assert_eq!(debugger.go("finish", ""), "0-1 step @call");
    assert_eq!(debugger.call("status", json!({}))["groups"][0]["detail"], "returned 1");
    assert_eq!(debugger.go("next", ""), "0-1 step @print");
    assert_eq!(debugger.go("step", ""), "0-1 step @barrier");
    debugger.call("gdb", json!({"command": format!("advance {}", line_of(C, "request")), "ranks": "1"}));
    assert_eq!(debugger.settled(), "0 step @barrier | 1 blocked MPI_Barrier @barrier");
    assert_eq!(debugger.go("next", "0"), "0-1 step @request");
    until("the output is seen", || user.read(&log).contains("sum 1"));
    assert_eq!(debugger.go("next", "1"), "0 step @request | 1 step @poll");
    assert_eq!(debugger.go("next", "1"), "0 step @request | 1 blocked MPI_Test @poll");

    // A `continue` replaces that step.
    assert_eq!(debugger.go("continue", ""), "0 blocked MPI_Barrier @last | 1 breakpoint @plugin");
    assert_eq!(debugger.call("status", json!({}))["breakpoints"][2]["place"]["function"], "twice");
    assert_eq!(debugger.go("continue", ""), "0 blocked MPI_Barrier @last | 1 signal SIGSEGV @crash");
    assert!(debugger.go("continue", "").contains("1 exited SIGSEGV"));
    assert_eq!(debugger.item("end")["error"], Value::Null);
    assert!(debugger.rpc.outcome("steps").starts_with("failed"));
}

#[test]
fn ranks_that_block_in_open_mpi_go_on_with_their_steps() {
    step_around_blocked_ranks("mpicc.openmpi -g -O0");
}

#[test]
fn ranks_that_block_in_mpich_go_on_with_their_steps() {
    step_around_blocked_ranks("mpicxx.mpich -g -O0 -x c++");
}

#[test]
fn a_fortran_program_starts_at_its_first_line_and_blocks_in_its_own_call() {
    let user = local_user();
    user.write("relay.f90", FORTRAN);
    for mpi in ["openmpi", "mpich"] {
        user.sh(&format!("mpif90.{mpi} -g -O0 relay.f90 -o {mpi}"));
        let mut debugger = Debugger::launch(&user, mpi, json!({"command": [format!("./{mpi}")], "tasks": 2}));
        assert_eq!(debugger.settled(), "0-1 entry @entry");
        // To gdb, `rank` is an intrinsic function.
        for (place, condition) in [("call", "rank < 2"), ("after", "rank > 1")] {
            let breakpoint = json!({"file": "relay.f90", "line": line_of(FORTRAN, place), "condition": condition});
            debugger.call("break", json!({"breakpoint": breakpoint}));
        }
        assert_eq!(debugger.go("continue", ""), "0-1 breakpoint @call");
        assert_eq!(debugger.print(json!({"expression": "rank + 5", "ranks": "1"})), "1: 6");
        assert_eq!(debugger.go("next", "1"), "0 breakpoint @call | 1 blocked MPI_Barrier @barrier");
        assert_eq!(debugger.go("next", "0"), "0-1 step @after");
        debugger.go("next", "");
        let log = text(&debugger.rpc.job("status", mpi)["stdout"]);
        until("the output is seen", || user.read(&log).contains("met"));
        assert_eq!(debugger.go("continue", ""), "0-1 exited 0");
        assert_eq!(debugger.rpc.outcome(mpi), "completed 0 null");
    }
}

#[test]
fn bad_commands_and_killed_processes_leave_the_other_ranks_usable() {
    let user = local_user();
    build(&user, "mpicc.mpich -g -O0");
    let mut debugger = Debugger::launch(&user, "deaf", json!({"command": ["./scene", "deaf"], "tasks": 2}));
    assert_eq!(debugger.settled(), "0-1 entry @entry");
    for command in ["run", "commands", "python", "print 1\nrun", " "] {
        debugger.refusal("gdb", json!({"command": command}), "invalid_params");
    }
    let unknown = json!({"breakpoint": at_for("rest", "condition", "nothing > 1")});
    assert!(debugger.refusal("break", unknown, "invalid_params").contains("No symbol \"nothing\""));
    assert!(debugger.refusal("pause", json!({"ranks": "1-4000000000"}), "invalid_params").contains("no rank 2"));
    assert!(debugger.refusal("resume", json!({"motion": "finish"}), "invalid_state").contains("no caller"));
    assert!(debugger.refusal("variables", json!({"rank": 0, "frame": 9}), "invalid_state").contains("no frame 9"));
    debugger.refusal("delete", json!({"ids": [7]}), "not_found");

    // The ranks block all signals, and can still be paused.
    debugger.call("resume", json!({"motion": "continue"}));
    let pids = ["pid-0", "pid-1"].map(|file| pid_in(&user, file));
    let paused = debugger.call("pause", json!({}));
    assert!(paused["groups"].as_array().unwrap().iter().all(|it| it["reason"] == "pause"), "{paused:#}");
    debugger.call("break", json!({"breakpoint": at("rest")}));
    assert_eq!(debugger.go("continue", ""), "0-1 breakpoint @rest");

    for (once, count) in [("a", 1), ("a", 1), ("b", 2)] {
        assert_eq!(debugger.print(json!({"expression": "count()", "once": once})), format!("0-1: {count}"));
    }
    let hung = debugger.print(json!({"expression": "rank ? hang() : 5"}));
    assert_eq!(hung, "0: 5 | 1: the call did not return within 10 s");
    assert_eq!(debugger.go("continue", ""), "0-1 breakpoint @rest");

    debugger.call("delete", json!({}));
    debugger.call("gdb", json!({"command": r#"dprintf rest,"resting %d\n", rank"#, "ranks": "0"}));
    debugger.call("resume", json!({"motion": "continue", "ranks": "0"}));
    assert!(text(&debugger.item("message")["text"]).contains("resting 0"));
    debugger.call("pause", json!({}));

    // The pause may have caught gdb stepping over the dprintf. Killed then, it would leave the rank to die of SIGTRAP.
    debugger.call("gdb", json!({"command": "delete", "ranks": "0"}));
    debugger.call("break", json!({"breakpoint": at("rest")}));
    assert_eq!(debugger.go("continue", ""), "0-1 breakpoint @rest");
    send_signal(tracer(pids[0]).unwrap(), Signal::KILL);
    until("rank 0 is lost", || debugger.settled() == "0 lost | 1 breakpoint @rest");
    assert_eq!(debugger.print(json!({"expression": "rank"})), "1: 1 | 0: no longer under gdb");
    assert_eq!(debugger.call("quit", json!({}))["message"], "the job is cancelled");
    assert!(debugger.rpc.outcome("deaf").starts_with("cancelled"));
    until("the ranks have ended", || !pids.into_iter().any(is_alive));
}

#[test]
fn threads_templates_exceptions_and_overflows_stop_in_the_users_code() {
    const SOURCE: &str = include_str!("../../programs/session_threads.cpp");
    let user = local_user();
    user.write("threads.cpp", SOURCE);
    user.sh("c++ -g -fopenmp threads.cpp -o threads");
    let mut debugger = Debugger::launch(&user, "threads", json!({"command": ["./threads"]}));
    debugger.call("break", json!({"breakpoint": {"file": "threads.cpp", "line": line_of(SOURCE, "worker")}}));
    assert_eq!(debugger.go("next", ""), "0 step @push");
    assert_eq!(debugger.go("step", ""), "0 step @parallel");
    assert_eq!(debugger.go("continue", ""), "0 breakpoint @worker");
    assert_eq!(debugger.go("next", ""), "0 step @second");
    let frames = debugger.call("frames", json!({"rank": 0}));
    assert_eq!((&frames["thread"], &frames["threads"]), (&json!(2), &json!([1, 2])));
    assert_eq!(debugger.call("stacks", json!({}))["groups"][0]["threads"][0]["count"], 1);
    assert_eq!(debugger.call("status", json!({}))["groups"][0]["detail"], "in thread 2");
    debugger.call("gdb", json!({"command": "thread 1"}));
    assert_eq!(debugger.print(json!({"expression": "$_thread"})), "0: 1");
    let crash = debugger.go("continue", "");
    assert!(crash.starts_with("0 signal SIGABRT ") && crash.ends_with(" @throw"), "{crash}");
    assert_eq!(debugger.go("continue", ""), "0 exited SIGABRT");

    let mut debugger = Debugger::launch(&user, "deep", json!({"command": ["./threads", "deep"]}));
    assert_eq!(debugger.go("continue", ""), "0 signal SIGSEGV @down");
    assert_eq!(debugger.call("status", json!({}))["groups"][0]["detail"], "stack overflow");
    assert!(calls(&debugger.call("stacks", json!({}))["groups"][0]).ends_with("down < down < ..."));
    debugger.call("quit", json!({}));
}

#[test]
fn a_step_enters_a_library_and_a_worker_thread_blocks_while_a_rank_is_stopped() {
    const SOURCE: &str = include_str!("../../programs/session_hybrid.c");
    let user = local_user();
    user.write("a b/x y.c", SOURCE);
    user.write("twice.c", PLUGIN);
    user.sh("cc -g -shared -fPIC twice.c -o twice.so && mpicc.mpich -g -O0 -fopenmp a*/x*.c $PWD/twice.so -o 'a b/c'");
    let mut debugger = Debugger::launch(&user, "hybrid", json!({"command": ["./a b/c"], "tasks": 2}));
    debugger.call("break", json!({"breakpoint": {"file": "x y.c", "line": line_of(SOURCE, "call")}}));
    assert_eq!(debugger.go("continue", ""), "0-1 breakpoint @call");
    assert_eq!(debugger.go("step", "1"), "0 breakpoint @call | 1 step @plugin");
    assert_eq!(debugger.print(json!({"expression": "n", "ranks": "1"})), "1: 21");
    assert_eq!(debugger.go("continue", "1"), "0 breakpoint @call | 1 blocked MPI_Barrier @worker");
    assert_eq!(debugger.go("continue", ""), "0-1 exited 0");
}

#[test]
fn a_program_that_gives_up_stops_at_that_line() {
    let user = local_user();
    user.write(
        "abort.c",
        "#include <mpi.h>\nint main() {\nMPI_Init(0, 0);\nMPI_Abort(MPI_COMM_WORLD, 2); // at: it\n}\n",
    );
    user.write("bounds.f90", "integer :: a(2), i\ni = 3\na(i) = 1 ! at: it\nend\n");
    user.sh("mpicc.mpich -g abort.c -o abort && gfortran -g -fcheck=bounds bounds.f90 -o bounds");
    for (program, call) in [("abort", "MPI_Abort"), ("bounds", "_gfortran_runtime_error_at")] {
        let mut debugger = Debugger::launch(&user, program, json!({"command": [format!("./{program}")]}));
        assert_eq!(debugger.go("continue", ""), format!("0 signal {call} @it"));
        assert!(debugger.go("continue", "").starts_with("0 exited"));
    }
}

#[test]
fn what_is_missing_is_said_plainly() {
    let user = local_user();
    user.sh("echo 'int main() { return 3; }' >plain.c && cc plain.c -o plain && cc -s plain.c -o stripped");
    for program in ["plain", "stripped"] {
        let mut debugger = Debugger::launch(&user, program, json!({"command": [format!("./{program}")]}));
        let message = debugger.item("message");
        assert!(text(&message["text"]).starts_with(&format!("{program} has no debug information")), "{message:#}");
        assert!(text(&message["hint"]).contains("-g"));
        assert_eq!(debugger.go("continue", ""), "0 exited 3");
    }

    let mut debugger = Debugger::launch(&user, "gdb", json!({"command": ["./plain"], "env": {"PATH": "/nonexistent"}}));
    let end = debugger.item("end");
    assert!(text(&end["error"]["message"]).starts_with("there is no gdb on "), "{end:#}");
    assert!(debugger.rpc.outcome("gdb").starts_with("cancelled"));

    let mut debugger = Debugger::launch(&user, "setup", json!({"command": ["./plain"], "setup": ["exit 4"]}));
    let end = debugger.item("end");
    assert!(text(&end["error"]["message"]).ends_with("has ended before its ranks started"), "{end:#}");

    user.write("site/locks.yaml", "scheduler: local\nlocked: {inside: {debugging: false}}\n");
    until("the lock is read", || {
        let id = debugger.rpc.send("debug.subscribe", json!({"session": "plain-2", "open": {"job": "none"}}));
        text(&debugger.rpc.reply(id)["error"]["message"]).contains("locked.inside.debugging")
    });
}

/// The process that traces this one.
pub(super) fn tracer(pid: u32) -> Option<u32> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("TracerPid:")?.trim().parse().ok()).filter(|pid| *pid != 0)
}
