//! `explain`, its short form, and `resubmit`.

use crate::user::{GATE, User, end};
use serde_json::json;

#[test]
fn a_failure_is_named_by_what_was_seen() {
    let user = User::new();
    user.write("plain", "");
    user.program("script.sh", "#!/bin/sh\nnosuch-tool\n");
    let no_library =
        "echo \"./a: error while loading shared libraries: libx.so.3: cannot open shared object file\" >&2";
    let cases = [
        ("-- nosuch-tool", "command_not_found", "the command nosuch-tool was not found"),
        ("script.sh", "command_not_found", "the command nosuch-tool was not found"),
        ("-- ./plain", "not_executable", "./plain could not be executed"),
        (&format!("-- sh -c '{no_library}; exit 127'"), "library_not_found", "the library libx.so.3 was not found"),
        ("-- sh -c 'nosuch-tool; exit 3'", "exit_code", "failed with exit code 3"),
        ("-- sh -c 'kill -SEGV $$'", "signal", "SIGSEGV"),
        ("-- sh -c 'kill -KILL $$'", "signal", "SIGKILL, perhaps for using too much memory"),
        ("--setup 'test -e absent' -- true", "setup_failed", "at: test -e absent"),
        ("--module nosuch/1.0 -- true", "module_failed", "the module nosuch/1.0"),
        ("-t 1s -- sleep 600", "time_limit", "its limit was 1s"),
    ];
    for (number, (job, cause, words)) in cases.into_iter().enumerate() {
        let ran = user.attempt(&format!("run --key k{number} {job}"));
        let found = user.result(&format!("explain k{number}"));
        assert!(found["cause"] == cause && found["summary"].as_str().unwrap().contains(words), "{job}: {found:#}");
        assert!(ran.stderr.contains(words), "{job}: {}", ran.stderr);
        assert!(found["usage"]["peak_memory"].is_null() && found["usage"]["cpu_seconds"].is_null());
    }
    assert_eq!(user.result("explain k9")["suggested"], json!({"time": "2s"}));
}

#[test]
fn the_end_of_the_error_file_is_shown_once_bounded_and_escaped() {
    let user = User::new();
    let ran = user.attempt(r#"run --key k -t 9h -- sh -c 'seq 99999 >&2; printf "last\033[2J\n" >&2; exit 7'"#);
    assert_eq!((ran.code, ran.stderr.matches("last").count()), (7, 1));
    let found = user.result("explain k");
    assert_eq!((found["log"]["lines"].as_array().unwrap().len(), &found["suggested"]), (20, &json!(null)));
    for shown in [user.ok("explain k"), user.attempt("wait k").stderr] {
        assert!(shown.contains("  | 99999\n  | last\\u{1b}[2J"), "{shown}");
    }

    user.attempt("run --key merged -o log -e log -- sh -c 'echo $RMPROXY_KEY; exit 1'");
    let log = &user.result("explain merged")["log"];
    assert_eq!((&log["stream"], &log["lines"]), (&json!("stdout"), &json!(["merged"])));
    user.ok("resubmit merged --key later");
    end(&user, "later");
    assert!(user.result("explain merged")["log"].is_null(), "the file is now another job's");
}

#[test]
fn a_waiting_job_names_its_parent_and_a_completed_one_gets_a_tighter_request() {
    let user = User::new();
    let parent = user.ok(&format!("submit --key parent --hold -- sh -c '{GATE}; gate go; exit 1'"));
    user.ok("submit --key child --after parent -t 9h -- true");
    assert_eq!(user.result("explain parent")["cause"], "held");
    let found = user.result("explain child");
    assert_eq!((&found["cause"], &found["blocked_by"]), (&json!("dependency"), &json!([parent.trim()])), "{found:#}");
    assert!(user.refused("resubmit child").contains("has not ended"));

    user.open_gate("go");
    user.ok("release parent");
    assert_eq!(end(&user, "child"), "cancelled");
    assert_eq!(user.result("explain child")["cause"], "dependency_failed");
    assert!(user.attempt("resubmit child --key again").stderr.contains("does not wait for it"));
    assert_eq!(end(&user, "again"), "completed");
    assert_eq!(user.result("explain again")["suggested"], json!({"time": "5m"}));
    user.ok("resubmit parent --key unheld");
    assert_eq!(end(&user, "unheld"), "failed");
}

#[test]
fn a_job_is_repeated_where_it_ran_with_changes_and_once_for_a_key() {
    let user = User::new();
    user.write("sub/here", "");
    user.attempt("run --key k --cwd sub --env A=a --env B=b -- sh -c 'ls here; echo $A$B$C; exit 1'");
    let again = |flags: &str| {
        let mut command = user.typed(&format!("resubmit k --key again {flags}"));
        crate::support::Ran::of(command.current_dir("/").env("C", "c"))
    };
    let id = again("--env B=x -t 4h").ok();
    assert_eq!(again("--env B=x -t 4h").ok(), id);
    assert!(again("--env B=x -t 5h").stderr.contains("another spec"));
    assert!(user.refused("resubmit k --key k").contains("itself"));
    assert_eq!(user.ok("logs -f again"), "here\naxc\n");
    assert_eq!(user.result("status again")["time_limit_seconds"], 14_400);
}

#[test]
fn an_array_is_explained_by_its_first_failure_and_repeated_in_part() {
    let user = User::new();
    user.attempt("run --key a -a 1-6%2 -- sh -c 'case $RMPROXY_ARRAY_INDEX in 2|3|6) test -e fixed; esac'");
    let found = user.result("explain a");
    assert_eq!(found["summary"], "array 1: 3 completed, 3 failed; job 1[2] failed with exit code 1");
    user.write("fixed", "");
    for _ in 0..2 {
        let job = user.result("resubmit a --failed --key b");
        assert_eq!((&job["id"], &job["array"]["indices"]), (&json!("2"), &json!("2-3,6")));
    }
    assert_eq!(end(&user, "b"), "completed");
    assert!(user.refused("resubmit b --failed").contains("nothing that failed"));
    assert_eq!(user.result("resubmit 'a[4]' --key c")["array"]["indices"], "4");
    assert!(user.refused("resubmit 'a[5]' --key c").contains("another spec"));
    end(&user, "c");
}
