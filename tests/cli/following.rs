//! `run`, `wait` and `logs`: output, exit codes, Ctrl-C and a killed daemon.

use crate::user::{GATE, User};
use serde_json::Value;

#[test]
fn run_keeps_the_streams_apart_and_exits_with_the_code() {
    let printed = User::new().attempt("run -- sh -c 'echo out; echo err >&2; exit 7'");
    assert_eq!((printed.code, printed.stdout.as_str()), (7, "out\n"));
    assert!(printed.stderr.starts_with("err\n") && printed.stderr.contains("exit code 7"), "{}", printed.stderr);
}

#[test]
fn binary_output_arrives_whole() {
    let user = User::new();
    let mut random = fastrand::Rng::with_seed(1);
    let bytes: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(1 << 20).collect();
    user.write("data", &bytes);
    assert!(user.typed("run -- cat data").output().unwrap().stdout == bytes);
}

#[test]
fn a_job_that_was_stopped_never_gives_zero() {
    let user = User::new();
    let obliging = r#"sh -c 'trap "exit 0" TERM; echo up; sleep 600 & wait'"#;
    assert_eq!(user.attempt(&format!("run -t 1s -- {obliging}")).code, 124);
    assert_eq!(user.attempt("run -- sh -c 'kill -KILL $$'").code, 137);

    let mut run = user.start(&format!("run --key k -- {obliging}"));
    assert_eq!(run.line(), "up\n");
    user.ok("cancel k");
    assert_eq!(run.finish().code, 123);
    assert_eq!(user.attempt("wait k").code, 123);
}

#[test]
fn ctrl_c_cancels_under_run_and_prints_the_last_words() {
    let user = User::new();
    let mut run = user.start(r#"run --key k -- sh -c 'trap "echo bye; exit" TERM; echo up; sleep 600 & wait'"#);
    assert_eq!(run.line(), "up\n");
    run.press_ctrl_c();
    let printed = run.finish();
    assert_eq!((printed.code, printed.stdout.as_str()), (130, "bye\n"));
    assert_eq!(user.result("status k")["state"], "cancelled");
}

#[test]
fn ctrl_c_only_detaches_from_logs() {
    let user = User::new();
    user.ok(&format!("submit --key k -- sh -c '{GATE}; echo up; gate end'"));
    let mut logs = user.start("logs -f k");
    assert_eq!(logs.line(), "up\n");
    logs.press_ctrl_c();
    assert_eq!(logs.finish().code, 130);
    user.open_gate("end");
    user.ok("wait k");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let user = User::new();
    let mut run = user.start(&format!("run --key k -- sh -c '{GATE}; echo 1; gate more; echo 2'"));
    assert_eq!(run.line(), "1\n");
    run.close_stdout();
    user.open_gate("more");
    let printed = run.finish();
    assert_eq!((printed.code, printed.stderr.as_str()), (141, ""));
    user.ok("wait k");
}

#[test]
fn run_and_wait_ride_out_a_killed_daemon() {
    let user = User::new();
    let job = format!("{GATE}; echo 1; echo early >&2; gate a; echo 2; gate b; echo 3; echo late >&2; exit 5");
    let mut run = user.start(&format!("run --key k -- sh -c '{job}'"));
    assert_eq!(run.line(), "1\n");
    user.kill_daemon();
    let wait = user.start("wait k");
    user.open_gate("a");
    assert_eq!(run.line(), "2\n");
    user.kill_daemon();
    user.open_gate("b");
    let printed = run.finish();
    assert_eq!((printed.code, printed.stdout.as_str()), (5, "3\n"));
    assert_eq!(printed.stderr.lines().filter(|line| ["early", "late"].contains(line)).count(), 2);
    assert_eq!(wait.finish().code, 5);
}

#[test]
fn logs_picks_a_stream_and_a_tail() {
    let user = User::new();
    user.ok("run --key k -- sh -c 'seq 5; echo err >&2'");
    assert_eq!(user.ok("logs --tail 2 k"), "4\n5\n");
    assert_eq!(user.ok("logs --stream stderr k"), "err\n");
}

#[test]
fn an_array_is_printed_in_the_order_of_its_indices() {
    let user = User::new();
    let printed = user.attempt("run --key k --array 0,2,10 -- sh -c 'echo $RMPROXY_ARRAY_INDEX'");
    assert_eq!((printed.code, printed.stdout.as_str()), (0, "0\n2\n10\n"));
    assert!(printed.stderr.ends_with("[10] <==\n"), "{}", printed.stderr);
    assert_eq!(user.ok("logs -f k[2]"), "2\n");
    assert_ne!(user.attempt("run --array 0-1 -- sh -c 'exit $RMPROXY_ARRAY_INDEX'").code, 0);
}

#[test]
fn json_gives_chunks_and_then_the_job() {
    let printed = User::new().ok("run --json -- echo hi");
    let items: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [chunk, end] = &items[..] else { panic!("{printed}") };
    assert_eq!([&chunk["text"], &end["type"], &end["job"]["state"]], ["hi\n", "end", "completed"]);
}
