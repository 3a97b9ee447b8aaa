//! `alloc`, and runs in an allocation.

use crate::{
    support::{Terminal, is_alive, pid_in, until},
    user::{GATE, User, end, state},
};

fn with_allocation(flags: &str) -> (User, String) {
    let user = User::new();
    let id = user.ok(&format!("alloc --key dev -n 2 {flags}")).trim().to_owned();
    (user, id)
}

#[test]
fn each_run_is_a_job_of_its_own_in_the_allocations_environment() {
    let (user, id) = with_allocation("--env SOLVER=gmres");
    assert_eq!(user.ok("alloc --key dev -n 2 --env SOLVER=gmres").trim(), id);
    assert!(user.refused("alloc --key dev -n 1").contains("other settings"));
    let ran = user.attempt("run --in dev --key first -- sh -c 'echo $SOLVER $RMPROXY_JOB_ID; echo oops >&2; exit 3'");
    assert_eq!((ran.code, ran.stdout), (3, format!("gmres {id}-1\n")), "{}", ran.stderr);
    let job = user.result(&format!("status {id}-1"));
    assert!(job["key"] == "first" && job["in"] == "dev" && job["state"] == "failed", "{job:#}");
    assert!(user.ok("explain first").contains("| oops"));
    assert_eq!(user.result("resubmit first")["in"], "dev");
    for _ in 0..2 {
        user.ok("run --in dev --key once -- sh -c 'echo ran >>count'");
    }
    assert_eq!(user.read("count"), "ran\n");
    assert_eq!(user.ok("run --in dev -a 1-3 -- sh -c 'echo $RMPROXY_ARRAY_INDEX'"), "1\n2\n3\n");
    user.write("job.sh", "#!/bin/sh\necho $1 $SOLVER\n");
    assert_eq!(user.ok(&format!("run --in {id} job.sh script")), "script gmres\n");
    assert_eq!(user.attempt("run --in dev -t 1s -- sleep 600").code, 124);
    assert_eq!(state(&user, "dev"), "running");
}

#[test]
fn runs_share_the_allocation_within_its_size() {
    let (user, id) = with_allocation("--memory-per-cpu 1G");
    for key in ["a", "b", "c"] {
        user.ok(&format!("submit --in dev --key {key} -- sh -c '{GATE}; echo $$ >{key}.pid; gate go'"));
    }
    user.ok("submit --in dev --key after --after c -- true");
    _ = ["a.pid", "b.pid"].map(|file| pid_in(&user, file));
    assert!(user.ok("explain c").contains("other runs use its allocation"));
    assert_eq!(user.result("top --once a")["ranks"].as_array().unwrap().len(), 1);
    let ranks = &user.result("top --once dev")["ranks"];
    assert!(ranks[0]["run"] == format!("{id}-1") && ranks[1]["run"] == format!("{id}-2"), "{ranks:#}");
    user.ok("cancel a");
    assert_eq!(end(&user, "a"), "cancelled");
    pid_in(&user, "c.pid");
    assert!(user.refused("submit --after c -- true").contains("runs in an allocation"));
    user.kill_daemon();
    user.open_gate("go");
    assert_eq!(["b", "c", "after"].map(|key| end(&user, key)), ["completed"; 3]);

    let refusal = user.refused("run --in dev --key big -n 3 -- true");
    assert!(refusal.contains("it needs 3 ranks") && refusal.contains("has 2 CPUs on 1 node"), "{refusal}");
    assert!(user.refused("run --in dev --gpus-per-node 1 -- true").contains("needs GPUs"));
    assert!(user.refused("run --in dev --memory 3G -- true").contains("the allocation has 2G"));
    user.ok("run --in dev --key big -n 2 -- true");
    assert!(user.refused("run --in big -- true").contains("is not an allocation"));
    assert!(user.refused("alloc --launcher fork").contains("only holds nodes"));
}

#[test]
fn runs_end_with_their_allocation_whose_name_is_then_free() {
    let (user, id) = with_allocation("");
    user.ok("submit --in dev --key running -n 2 -- sh -c 'echo $$ >pid; exec sleep 600'");
    user.ok("submit --in dev --key waiting -- true");
    let pid = pid_in(&user, "pid");
    user.ok("cancel dev");
    assert_eq!(["running", "waiting", "dev"].map(|key| end(&user, key)), ["cancelled"; 3]);
    assert!(!is_alive(pid));
    assert!(user.ok("explain running").contains("was cut short: its allocation was cancelled"));
    assert!(user.refused("run --in dev -- true").contains("has ended (cancelled)"));
    let again = user.attempt("resubmit waiting");
    assert!(again.stderr.contains("goes through the queue"), "{again:#?}");

    let next = user.ok("alloc --key dev").trim().to_owned();
    assert_ne!(next, id);
    assert_eq!(user.ok("run --in dev -- sh -c 'echo $RMPROXY_JOB_ID'"), format!("{next}-1\n"));
    assert_eq!((state(&user, "dev"), state(&user, &id)), ("running".into(), "cancelled".into()));
}

#[test]
fn an_allocation_ends_when_it_is_idle_and_not_before() {
    let (user, _) = with_allocation("--idle 4s");
    user.ok("exec dev -- sleep 6");
    assert_eq!(end(&user, "dev"), "completed");
    assert!(user.refused("run --in dev -- true").contains("because it was idle for 4s"));
    assert!(user.ok("explain dev").contains("because it was idle for 4s"));
}

#[test]
fn runs_and_shells_are_warned_of_the_time_limit() {
    let (user, _) = with_allocation("-t 12s");
    let terminal = Terminal::open(&user);
    terminal.enter("$P shell dev");
    let ran = user.attempt("run --in dev -t 1h -- sleep 600");
    assert_eq!(ran.code, 124, "{ran:#?}");
    for words in
        ["the run may take 1h", "dev reaches its time limit within 3s", "its allocation reached its time limit"]
    {
        assert!(ran.stderr.contains(words), "{words}: {ran:#?}");
    }
    terminal.shows("dev reaches its time limit within 3s");
}

#[test]
fn a_shell_with_job_flags_gives_its_nodes_back() {
    let user = User::new();
    let terminal = Terminal::open(&user);
    terminal.enter("$P shell -n 2; echo left with $?");
    terminal.name_prompt("node>");
    terminal.enter("echo $RMPROXY_KEY >key; exit 4");
    terminal.shows("left with 4");
    assert_eq!(end(&user, user.read("key").trim()), "cancelled");

    user.ok("submit -n 2 -- sleep 600");
    let waiting = user.start("alloc --key late");
    until("the allocation waits", || user.attempt("status late").stdout.contains("queued"));
    waiting.press_ctrl_c();
    assert_eq!((waiting.finish().code, end(&user, "late")), (130, "cancelled".into()));
}

#[test]
fn alloc_waits_for_its_set_up_and_says_why_that_failed() {
    let (user, _) = with_allocation("--setup 'sleep 1; export SOLVER=gmres'");
    assert_eq!(user.ok("exec dev -- printenv SOLVER"), "gmres\n");
    assert!(user.ok("top --once dev").contains("nothing runs in it"));
    user.ok("cancel dev");
    let refusal = user.refused("alloc --setup 'sleep 1; nosuch-tool'");
    assert!(refusal.contains("nosuch-tool") && refusal.contains("before it could be used"), "{refusal}");
}
