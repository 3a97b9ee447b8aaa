//! `stacks` of programs without MPI, on `local`: what can be known of each kind of binary, and that none is disturbed.

use super::session::tracer;
use crate::support::{Sandbox, eventually, is_alive, send_signal, until};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use std::{fs, process::Stdio};

const SOURCE: &str = include_str!("../../programs/waiting.cpp");
const RESTING: &str = "sleep < heat::Grid<double, 3>::rest < heat::Grid<double, 3>::step < main";

/// The number of the line that is marked `at: PLACE`.
pub(super) fn line_of(source: &str, place: &str) -> usize {
    source.lines().position(|line| line.ends_with(&format!(" at: {place}"))).unwrap() + 1
}

/// The functions of a group, or of threads.
pub(super) fn calls(group: &Value) -> String {
    let frames = group["frames"].as_array().into_iter().flatten();
    Vec::from_iter(frames.map(|frame| frame["function"].as_str().unwrap())).join(" < ")
}

/// A job that is cancelled when the test is done with it.
pub(super) struct Running<'a> {
    pub user: &'a Sandbox,
    pub id: String,
}

impl<'a> Running<'a> {
    pub(super) fn submit(user: &'a Sandbox, line: &str) -> Self {
        let words = shlex::split(&format!("submit {line}")).unwrap();
        Self { user, id: user.json(&Vec::from_iter(words.iter().map(|it| &**it)))["id"].as_str().unwrap().into() }
    }

    /// Looks until the job has come to where the test wants it.
    #[track_caller]
    pub(super) fn until(&self, is_there: impl Fn(&Value) -> bool) -> Value {
        let mut last = String::new();
        eventually("the stacks are as expected", || {
            let printed = self.user.run(&["--json", "stacks", &self.id]).stdout;
            if printed != last {
                last = printed;
                println!("{last}");
            }
            serde_json::from_str(&last).ok().filter(&is_there)
        })
    }

    /// The only group, once it has these functions and this activity.
    #[track_caller]
    pub(super) fn at(&self, functions: &str, activity: &str) -> Value {
        let is_there = |group: &Value| calls(group) == functions && group["activities"][0]["activity"] == activity;
        self.until(|found| is_there(&found["groups"][0]) && found["groups"][1].is_null())["groups"][0].take()
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.user.run(&["cancel", &self.id]);
    }
}

pub(super) fn build(user: &Sandbox, flags: &str) {
    user.write("waiting.cpp", SOURCE);
    user.sh(&format!("g++ -fopenmp {flags} waiting.cpp -o waiting"));
}

fn built(flags: &str) -> Sandbox {
    let user = Sandbox::new();
    build(&user, flags);
    user
}

fn pid_of(group: &Value) -> u32 {
    group["pid"].as_u64().unwrap() as u32
}

#[test]
fn optimised_code_has_its_lines_wherever_the_debug_information_is() {
    let user = built("-O2 -g");
    user.sh("objcopy --compress-debug-sections=zlib waiting zlib; objcopy --compress-debug-sections=zstd waiting zstd
        mkdir .debug; objcopy --only-keep-debug waiting .debug/apart.debug
        objcopy --strip-all --add-gnu-debuglink=.debug/apart.debug waiting apart; cp waiting replaced");
    for name in ["waiting", "zlib", "zstd", "apart", "replaced"] {
        let job = Running::submit(&user, &format!("-- ./{name} rest"));
        job.at(RESTING, "blocked");
        user.sh(&format!("test {name} != replaced || {{ rm replaced; cp /bin/true replaced; }}"));
        let frames = &job.at(RESTING, "blocked")["frames"];
        let place = |frame: &Value| json!([frame["file"], frame["line"], frame["inlined"]]);
        assert_eq!(place(&frames[1]), json!([user.path("waiting.cpp"), line_of(SOURCE, "rest"), true]), "{name}");
        assert_eq!(place(&frames[2]), json!([user.path("waiting.cpp"), line_of(SOURCE, "step"), null]), "{name}");
    }

    // Debian's debug file of the C library is found by its build id.
    let job = Running::submit(&user, "-- ./waiting rest");
    job.at(RESTING, "blocked");
    let full = user.json(&["stacks", "--full", &job.id])["groups"][0].take();
    assert!(full["frames"][0]["line"].is_u64() && calls(&full).ends_with("_start"), "{full:#}");

    user.sh("strip waiting -o stripped");
    let job = Running::submit(&user, "-- ./stripped rest");
    let offset = job.at("sleep < ?? < ??", "blocked")["frames"][1]["offset"].as_u64().unwrap();
    assert!(user.sh(&format!("addr2line -e waiting {offset:x}")).contains(&format!(":{}", line_of(SOURCE, "rest"))));
    let shown = user.run(&["stacks", &job.id]);
    assert!(shown.stdout.contains(&format!("stripped+{offset:#x}")) && shown.stderr.contains("-g"), "{shown:#?}");
}

#[test]
fn a_lone_rank_is_found_though_open_mpi_gives_it_a_daemon() {
    let user = Sandbox::new();
    user.write("lone.c", "#include <mpi.h>\n#include <unistd.h>\nint main() { MPI_Init(0, 0); return sleep(300); }");
    user.sh("mpicc.openmpi -g lone.c -o lone");
    let job = Running::submit(&user, "-n 1 -- ./lone");
    let group = job.at("sleep < main", "blocked");
    assert_eq!(group["ranks"], "0");
    assert_eq!(user.json(&["top", "--once", &job.id])["ranks"][0]["pid"], group["pid"]);
}

#[test]
fn a_library_that_was_replaced_is_unwound_from_memory() {
    let user = Sandbox::new();
    user.write("inner.c", "#include <unistd.h>\nstatic void rest(void) { sleep(300); } void enter(void) { rest(); }");
    user.write("outer.c", "void enter(void); int main(void) { enter(); }");
    user.sh("cc -g -shared -fPIC inner.c -o libinner.so && cc -g outer.c -L. -linner -Wl,-rpath,$PWD -o outer");
    let job = Running::submit(&user, "-- ./outer");
    job.at("sleep < rest < enter < main", "blocked");
    user.sh("rm libinner.so; cc -g -O2 -shared -fPIC inner.c -o libinner.so");
    assert!(job.until(|found| calls(&found["groups"][0]).ends_with(" < ?? < enter < main"))["unread"][0].is_null());
}

#[test]
fn a_program_without_tables_for_unwinding_gives_what_can_be_known() {
    let user = Sandbox::new();
    let source =
        "#include <unistd.h>\nvoid rest(void) { sleep(300); } void step(void) { rest(); } int main() { step(); }";
    user.write("bare.c", source);
    user.sh("cc -fno-asynchronous-unwind-tables bare.c -o bare; strip bare -o stripped; cc -static bare.c -o static");
    Running::submit(&user, "-- ./bare").at("sleep < rest < step < main", "blocked");
    Running::submit(&user, "-- ./stripped").at("sleep < ?? < ...", "blocked");
    Running::submit(&user, "-- ./static").at("clock_nanosleep < nanosleep < sleep < rest < step < main", "blocked");
    // The kernel writes the time that is left into a variable of this one.
    Running::submit(&user, "-- sleep 300").until(|found| {
        calls(&found["groups"][0]).starts_with("nanosleep")
            && found["groups"][0]["activities"][0]["activity"] == "blocked"
    });
}

#[test]
fn pythons_frames_are_among_those_of_its_extensions() {
    let user = Sandbox::new();
    user.write("solver.c", "#include <unistd.h>\nvoid rest(void) { sleep(300); } void solve(void f(void)) { f(); }");
    let script = "import ctypes\nsolver = ctypes.CDLL('./solver.so')\ndef report(): solver.rest()\n\
        solver.solve(ctypes.CFUNCTYPE(None)(report))";
    user.write("model.py", script);
    user.sh("cc -g -shared -fPIC solver.c -o solver.so");
    for python in ["/usr/bin/python3", "/opt/rmproxy-mpi4py/bin/python"] {
        let job = Running::submit(&user, &format!("-- {python} model.py"));
        let frames = job.at("sleep < rest < report < solve < <module>", "blocked")["frames"].take();
        assert_eq!(json!([frames[1]["line"], frames[2]["line"], frames[2]["python"]]), json!([2, 3, true]));
    }
}

#[test]
fn busy_sleeping_and_stopped_ranks_are_told_apart_behind_their_wrappers() {
    let user = built("-g");
    user.program("wrap", "#!/bin/sh\n./waiting $1 | tee log\n");
    let job = Running::submit(&user, "-- ./wrap busy");
    let pid = pid_of(&job.at("compute < main", "busy"));
    send_signal(pid, Signal::STOP);
    job.at("compute < main", "stopped");
    // The look has not woken it.
    job.at("compute < main", "stopped");
    send_signal(pid, Signal::CONT);
    job.at("compute < main", "busy");
    drop(job);

    let job = Running::submit(&user, "-n 3 -- ./wrap rest");
    let all = json!([{"activity": "blocked", "ranks": "0-2"}]);
    job.until(|found| calls(&found["groups"][0]) == RESTING && found["groups"][0]["activities"] == all);
    assert!(user.json(&["stacks", "--interval", "0", &job.id])["groups"][0]["activities"].is_null());
    let refusal = user.run(&["stacks", "--interval", "nan", &job.id]).stderr;
    assert!(refusal.contains("--interval") && refusal.contains("from 0 to 10"), "{refusal}");
    drop(job);

    // The main thread waits for two workers, and the third is idle.
    let job = Running::submit(&user, "-- ./waiting threads");
    job.until(|found| {
        let (group, threads) = (&found["groups"][0], &found["groups"][0]["threads"]);
        let workers =
            threads.as_array().into_iter().flatten().filter(|it| calls(it).starts_with("compute < in_parallel"));
        calls(group) == "GOMP_parallel < in_parallel < main"
            && group["activities"][0]["activity"] == "busy"
            && workers.map(|it| it["count"].clone()).eq([2])
            && threads[1].is_null()
    });
    drop(job);

    let deep = Running::submit(&user, "-- ./waiting deep");
    deep.until(|found| {
        Some(calls(&found["groups"][0]))
            .is_some_and(|it| it.contains("descend < ... < descend") && it.ends_with("main"))
    });
    let shown = user.run(&["stacks", &deep.id]).stdout;
    assert!(shown.matches("descend").count() <= 4 && shown.contains("main"), "{shown}");
    let handler = Running::submit(&user, "-- ./waiting handler");
    handler.at("sleep < in_handler < <signal handler called> < raise < main", "blocked");
}

#[test]
fn a_rank_goes_on_unharmed() {
    let user = built("-g");
    let job = Running::submit(&user, "-- ./waiting event");
    for _ in 0..3 {
        let group = job.at("epoll_wait < await_event < main", "blocked");
        assert_eq!(group["frames"][1]["line"], line_of(SOURCE, "event"));
        job.until(|found| calls(&found["groups"][0]["threads"][0]) == "write < fill_pipe");
    }
    drop(job);

    let job = Running::submit(&user, "-- ./waiting signals");
    let pid = pid_of(&job.until(|found| calls(&found["groups"][0]).contains("count_signals"))["groups"][0]);
    let status = |name: &str| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        status.lines().find_map(|line| Some(line.strip_prefix(name)?.trim().to_owned())).unwrap()
    };
    let start = || user.proxyctl(&["stacks", "--interval=0.001", &job.id]).stdout(Stdio::null()).spawn().unwrap();
    for _ in 0..6 {
        assert!([start(), start()].map(|mut look| look.wait().unwrap()).iter().all(|end| end.success()));
    }
    user.write("killing", "");
    let mut kills = 0;
    until("our helper has been killed three times while it held the rank", || {
        let mut look = start();
        while look.try_wait().unwrap().is_none() {
            let tracer = Pid::from_raw(status("TracerPid:").parse().unwrap());
            _ = tracer.map(|tracer| kill_process(tracer, Signal::KILL));
        }
        kills += u32::from(!look.wait().unwrap().success());
        kills == 3
    });
    until("nothing traces it", || status("TracerPid:") == "0");
    user.write("go", "");
    assert_eq!(user.run(&["wait", &job.id]).code, 0);
}

#[test]
fn a_rank_that_cannot_stop_is_read_and_one_under_gdb_is_explained() {
    let user = built("-g");
    // The child has the rank's variables too, and is the younger.
    user.sh("g++ -g -fopenmp waiting.cpp -Wl,--no-as-needed -lmpich -o with_mpi");
    let job = Running::submit(&user, "-- ./with_mpi child");
    let group = job.at("vfork < await_child < main", "blocked");
    assert_eq!(group["frames"][1]["line"], line_of(SOURCE, "child"));
    drop(job);

    let job = Running::submit(&user, "-- ./waiting rest");
    let pid = pid_of(&job.at(RESTING, "blocked"));
    let mut gdb = user.command("gdb");
    gdb.args(["-nx", "-q", "-iex", "set debuginfod enabled off", "--readnever", "-p", &pid.to_string()]);
    let mut gdb = gdb.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    // gdb tries only once, and cannot attach while a look holds the rank.
    until("gdb has attached", || tracer(pid).is_some());
    job.until(|found| found["error"]["message"].as_str().is_some_and(|it| it.contains("gdb traces the process")));
    drop(gdb.stdin.take());
    gdb.wait().unwrap();
    job.at(RESTING, "blocked");
    assert!(is_alive(pid));
}

#[test]
fn where_ptrace_is_forbidden_the_error_says_what_to_do() {
    let user = built("-g");
    user.write("without.c", include_str!("../../programs/without_ptrace.c"));
    // The daemon that it starts inherits the filter.
    let id =
        user.sh(&format!("cc without.c -o without && ./without {} submit -- ./waiting busy", user.binary.display()));
    let job = Running { user: &user, id: id.trim().into() };
    let found =
        job.until(|found| found["error"]["message"].as_str().is_some_and(|it| it.contains("forbids attaching")));
    assert!(found["error"]["data"]["hint"].as_str().unwrap().contains("--backtrace"), "{found:#}");
}
