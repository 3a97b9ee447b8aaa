//! Tables, control verbs and the commands about clusters and daemons.

use crate::user::User;

#[test]
fn status_shows_every_active_job_and_the_recent_ones() {
    let user = User::new();
    user.ok("submit --hold -J oldest -- true");
    for _ in 0..11 {
        user.ok("run -J quick -- true");
    }
    let rows = |line: &str| user.ok(line).lines().count() - 1;
    assert_eq!([rows("status"), rows("status --all"), rows("status --limit 3")], [11, 12, 3]);
    let held = user.ok("status --state HELD,queued");
    assert!(held.lines().count() == 2 && held.contains("oldest"), "{held}");
}

#[test]
fn a_job_cannot_move_the_cursor_or_reorder_a_line() {
    let user = User::new();
    let folder = "a\x1b[2J\r\u{9b}b";
    std::fs::create_dir(user.path(folder)).unwrap();
    let mut submit = user.typed("submit --hold --key k -J 'x\u{202e}y' -- true");
    assert!(submit.current_dir(user.path(folder)).output().unwrap().status.success());
    let printed = ["status", "status k", "status k --json"].map(|line| user.ok(line)).concat();
    assert!(!printed.contains(['\x1b', '\r', '\u{9b}', '\u{202e}']), "{printed:?}");
    assert!(printed.contains(r"x\u{202e}y") && printed.contains(r"a\u{1b}[2J\r"), "{printed}");
}

#[test]
fn one_unknown_job_does_not_spare_the_others() {
    let user = User::new();
    user.ok("submit --hold --key a -- true");
    user.ok("submit --hold --key b -- true");
    let printed = user.attempt("cancel nobody a");
    assert!(printed.code == 125 && printed.stderr.contains("nobody"), "{}", printed.stderr);
    assert_eq!(user.attempt("wait a").code, 123);
    user.ok("release b");
    user.ok("wait b");
}

#[test]
fn a_signal_reaches_the_program() {
    let user = User::new();
    let mut run =
        user.start(r#"run --key k -- sh -c 'trap "echo got it; exit 0" USR1; echo up; while :; do sleep 0.02; done'"#);
    assert_eq!(run.line(), "up\n");
    user.ok("signal -s usr1 k");
    assert_eq!(run.finish().stdout, "got it\n");
}

#[test]
fn a_signal_reaches_the_program_though_nohup_or_a_background_shell_started_the_daemon() {
    let user = User::new();
    user.sh(&format!("trap '' HUP INT; '{}' run -- true", user.binary.display()));
    for (signal, number) in [("HUP", 1), ("INT", 2)] {
        let mut run = user.start(&format!("run --key {signal} -- sh -c 'echo up; exec sleep 20'"));
        assert_eq!(run.line(), "up\n");
        user.ok(&format!("signal -s {signal} {signal}"));
        assert_eq!(run.finish().code, 128 + number);
    }
}

#[test]
fn the_cluster_is_described_in_tables_and_in_json() {
    let user = User::new();
    for (command, heading) in [("nodes", "NODE "), ("queues", "QUEUE "), ("clusters", "CLUSTER ")] {
        let table = user.ok(command);
        assert!(table.starts_with(heading), "{table}");
        assert_eq!(table.lines().count() - 1, user.result(command)[command].as_array().unwrap().len());
    }
}

#[test]
fn init_writes_what_its_dry_run_shows() {
    let user = User::new();
    let text = user.ok("init mine --dry-run");
    let path = user.result("init mine")["path"].clone();
    assert_eq!(std::fs::read_to_string(path.as_str().unwrap()).unwrap(), text);
    assert_eq!(user.ok("--cluster mine run -- echo hi"), "hi\n");
}

#[test]
fn stop_ends_the_daemon_and_no_job() {
    let user = User::new();
    assert_eq!(user.ok("stop"), "no daemon is running\n");
    user.ok("submit --hold --key k -- true");
    let pid = user.result("rpc daemon.info")["pid"].clone();
    assert_eq!(user.result("stop")[0]["pid"], pid);
    assert_eq!(user.result(r#"rpc job.status '{"job": "k"}'"#)["state"], "held");
}
