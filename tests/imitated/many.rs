//! Many jobs at once and `update`, over the stand-in's commands.

use crate::{
    lsf, pbs,
    support::until,
    user::{User, end},
};
use serde_json::json;

fn exercise(user: &User, queue: &str) {
    for key in ["a", "b", "c"] {
        user.ok(&format!("submit --hold --key {key} -J {key} -t 1h -- true"));
    }
    assert_eq!(
        user.result("queues")["queues"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["jobs_waiting"].as_u64().unwrap())
            .sum::<u64>(),
        3
    );
    user.ok(&format!("update a -t 5m -q {queue} -J 'new name'"));
    assert!(user.refused("update a -q nowhere").contains("ueue"));
    user.kill_daemon();
    assert_eq!(user.ok("release a b").lines().count(), 2);
    let job = user.result("wait a");
    assert_eq!(json!([job["name"], job["queue"], job["time_limit_seconds"]]), json!(["new name", queue, 300]));
    assert_eq!(end(user, "b"), "completed");

    user.ok("submit --hold --key array --array 1-2 -- true");
    assert_eq!(user.ok("cancel --state held").lines().count(), 2);
    user.ok("submit --hold --key parent -- true");
    user.ok("submit --hold --key other -- true");
    user.ok("submit --key child --after parent:any -- true");
    user.ok("cancel parent other");
    assert_eq!(end(user, "child"), "completed");
    until("all are cancelled", || user.result("status --state cancelled")["jobs"].as_array().unwrap().len() == 4);
}

#[test]
fn on_pbs() {
    exercise(&pbs::user("pbs"), "small");
}

#[test]
fn on_torque() {
    let user = pbs::user("torque");
    exercise(&user, "small");
    user.ok("submit --hold --key kept -t 5m --array 1-2 -- true");
    assert!(user.refused("update kept -t 1m -q small").contains("cannot move an array"));
    assert_eq!(user.result("status kept")["time_limit_seconds"], 300);
}

/// These are cancelled one by one, with polls in between, and PBS refuses a second cancel.
#[test]
fn arrays_among_plain_jobs_are_cancelled_once_on_pbs() {
    let user = pbs::user("pbs");
    (0..5).for_each(|_| _ = user.ok("submit --hold -- true"));
    user.ok("submit --hold --array 1-2 -- true");
    assert_eq!(user.ok("cancel --all").lines().count(), 6);

    user.ok("submit --hold --key parent -- true");
    user.ok("submit --key array --after parent --array 1-2 -- true");
    user.ok("submit --key plain --after parent -- true");
    user.ok("cancel parent");
    until("all are cancelled", || user.result("status --state cancelled")["jobs"].as_array().unwrap().len() == 9);
}

#[test]
fn an_outage_cancels_nothing_by_its_last_known_state() {
    let user = pbs::user("pbs");
    user.ok("submit --hold --key k -- true");
    until("it is held", || user.result("status k")["state"] == "held");
    let down = user.write("batch/down", "");
    assert!(user.refused("cancel --state held").contains("may be in another state"));
    std::fs::remove_file(down).unwrap();
    assert_eq!(user.result("status k")["cancel_requested"], false);
}

#[test]
fn on_lsf() {
    let user = lsf::user();
    exercise(&user, "short");
    assert_eq!(user.result("nodes")["nodes"][0]["gpus_free"], 3);
    user.ok("submit --hold --key kept --array 1-2 -- true");
    assert!(user.refused("update kept -J other").contains("cannot rename an array"));
}
