//! PBS and Torque without job history: no job gets an outcome that nobody observed.

use crate::{
    pbs::{commands_of, on_both, user},
    support::until,
    user::{User, end, state},
};
use std::fs::remove_file;

fn turn_history_off(user: &User, grace: &str) {
    user.write("batch/no-history", "");
    let profile = user.read(".config/rmproxy/clusters/big.yaml");
    user.profile("big", &profile.replace("poll: {", &format!("poll: {{grace: {grace}, ")));
}

fn by_hand(user: &User, scheduler: &str, line: &str) -> String {
    user.sh(&format!("STAND_IN_BATCH_DIR=batch '{}'/{line}", commands_of(scheduler)))
}

fn reason(user: &User, job: &str) -> String {
    user.result(&format!("status {job}"))["reason"].to_string()
}

#[test]
fn empty_lists_do_not_end_a_script_that_writes_as_it_runs() {
    on_both(|user, scheduler| {
        turn_history_off(user, "1h");
        let keep = if scheduler == "pbs" { "oed" } else { "oe" };
        user.write("job.sh", format!("#PBS -k {keep}\necho begun >&2\nuntil test -e go; do sleep 0.1; done\n"));
        user.ok("submit --key live job.sh");
        until("the job writes", || user.attempt("logs --stream stderr live").stdout == "begun\n");
        let empty = user.write("batch/empty-lists", "");
        until("four polls are empty", || {
            assert_ne!(state(user, "live"), "lost");
            user.read("batch/empty-lists").lines().count() >= 4
        });
        assert!(!reason(user, "live").contains("has ended"));
        remove_file(empty).unwrap();
        user.open_gate("go");
        assert_eq!(end(user, "live"), "lost");
        assert!(reason(user, "live").contains("it ran and has ended"));
    });
}

#[test]
fn a_time_limit_in_a_shared_file_is_not_taken_for_another_jobs() {
    on_both(|user, scheduler| {
        turn_history_off(user, "1s");
        user.write("job.sh", "#PBS -j oe -o same.log\nsleep 60\n");
        let waiting = user.ok("submit --key waiting --hold job.sh");
        user.ok("submit --key late -t 1s job.sh");
        assert_eq!(end(user, "late"), "timeout");
        by_hand(user, scheduler, &format!("qdel {waiting}"));
        assert_eq!(end(user, "waiting"), "lost");
        assert!(!reason(user, "waiting").contains("it ran"));

        user.ok("submit --key again -t 1s job.sh");
        assert_eq!(end(user, "again"), "timeout", "jobs that had ended before it are no reason for doubt");
    });
}

#[test]
fn a_file_that_elements_share_does_not_show_that_each_ran() {
    let user = user("pbs");
    turn_history_off(&user, "1s");
    user.write("job.sh", "#PBS -J 1-2%1 -k oed -j oe -o same.log\nsleep 60\n");
    let id = user.ok("submit --key sweep job.sh");
    until("the first element runs", || state(&user, "sweep[1]") == "running");
    by_hand(&user, "pbs", &format!("qdel '{}[]'", id.trim()));
    assert!(["lost", "cancelled"].contains(&end(&user, "sweep[2]").as_str()));
    assert!(!reason(&user, "sweep[2]").contains("it ran"));
}
