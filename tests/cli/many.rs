//! Many jobs at once: selections, `wait`, the latest job, `status --watch` and `--since`, `update`, patterns in `get`.

use crate::{
    copying::travelling,
    laptop::Laptop,
    support::{Terminal, until},
    user::{GATE, User, end, state},
};
use serde_json::json;

#[test]
fn a_selection_takes_whole_names_and_says_what_it_touched() {
    let user = User::new();
    for name in ["run1", "run10", "other"] {
        user.ok(&format!("submit --hold --key {name} -J {name} -- true"));
    }
    assert_eq!(user.ok("cancel --name 'run*' --dry-run"), "would cancel job 1 (run1)\nwould cancel job 2 (run10)\n");
    let listed = user.ok("status --name 'r*0'");
    assert!(listed.contains("run10") && !listed.contains("run1 "), "{listed}");
    let missed = user.attempt("cancel --name run");
    assert!(missed.code == 0 && missed.stdout.is_empty() && missed.stderr.contains("'*run*'"), "{missed:#?}");
    assert_eq!(user.ok("cancel --name run1"), "cancelled job 1 (run1)\n");
    assert_eq!([end(&user, "run1"), state(&user, "run10")], ["cancelled", "held"]);
    assert_eq!(user.ok("release --all"), "released job 2 (run10)\nreleased job 3 (other)\n");
    user.ok("wait run10 other");
    ["run[1]", "run1"].iter().for_each(|name| _ = user.ok(&format!("submit --hold -J '{name}' -- true")));
    assert_eq!(user.ok("cancel --name 'run[1]'"), "cancelled job 4 (run[1])\n");
    assert_eq!(user.ok("cancel --name 'run[0-9]'"), "cancelled job 5 (run1)\n");

    for line in ["cancel", "cancel --dry-run", "cancel 1 --all", "hold --state running", "cancel --state failed"] {
        user.refused(line);
    }
    user.connect().refusal("job.control", json!({"verb": "cancel"}), "invalid_params");
    user.connect().refusal("job.control", json!({"verb": "requeue", "all": true}), "invalid_params");
}

#[test]
fn a_state_selects_elements_and_cancelling_all_starts_nothing() {
    let user = User::new();
    let mut rpc = user.connect();
    user.ok(&format!("submit --key a -J a --array 1-4%1 -- sh -c '{GATE}; gate never'"));
    rpc.reaches("a[1]", "running");
    assert_eq!(user.ok("cancel --state queued"), "cancelled job 1[2-4] (a)\n");
    assert_eq!([end(&user, "a[4]"), state(&user, "a[1]")], ["cancelled", "running"]);

    user.ok("submit --key child --after a:any -- touch ran");
    assert_eq!(user.ok("queues").lines().nth(1).unwrap().split_whitespace().nth(3), Some("1"));
    assert_eq!(user.ok("--json cancel --all").lines().count(), 2);
    assert_eq!(user.attempt("wait a child").code, 123);
    assert!(!user.path("ran").exists());
}

#[test]
fn wait_takes_several_jobs_or_their_start() {
    let user = User::new();
    user.ok("submit --key good -- true");
    user.ok(&format!("submit --key slow --hold -- sh -c '{GATE}; gate go; exit 3'"));
    user.ok("submit --key bad -- sh -c 'exit 4'");
    assert!(user.refused("wait slow nobody").contains("nobody"));
    let (all, started) = (user.start("--json wait good slow bad"), user.start("wait --started slow"));
    user.ok("release slow");
    assert_eq!((started.finish().code, state(&user, "slow")), (0, "running".into()));
    user.open_gate("go");
    let all = all.finish();
    assert_eq!((all.code, all.stdout.lines().count()), (3, 3), "{all:#?}");

    user.ok("submit --key never --hold -- true");
    user.ok("cancel never");
    assert_eq!(user.attempt("wait --started never").code, 123);
}

#[test]
fn logs_and_explain_take_the_latest_job_and_name_it() {
    let user = User::new();
    assert!(user.refused("logs").contains("you have no jobs"));
    user.ok("run -- echo first");
    user.attempt("run -J second -- sh -c 'echo two; exit 5'");
    let logs = user.attempt("logs");
    assert!(logs.stdout == "two\n" && logs.stderr.contains("latest job is 2 (second)"), "{logs:#?}");
    assert_eq!(user.result("explain")["job"]["exit_code"], 5);
}

#[test]
fn since_leaves_out_what_had_ended() {
    let user = User::new();
    user.ok("submit --hold -J waiting -- true");
    user.ok("run -J old -- true");
    let mut moment = jiff::Timestamp::now();
    // A job's end may be known only to the second.
    moment += std::time::Duration::from_secs(1);
    until("that time has passed", || jiff::Timestamp::now() > moment + std::time::Duration::from_secs(1));
    user.ok("run -J new -- true");
    for _ in ["from memory", "from the archive"] {
        let listed = user.ok(&format!("status --since {moment}"));
        assert!(listed.contains("waiting") && listed.contains("new") && !listed.contains("old"), "{listed}");
        assert_eq!(user.ok("status --since 1h").lines().count(), 4);
        user.ok("stop");
    }
}

#[test]
fn watch_shows_each_change_and_leaves_the_jobs_alone() {
    let user = User::new();
    user.ok("submit --hold --key k -J watched -- true");
    let terminal = Terminal::open(&user);
    terminal.enter(&format!("{} status --watch", user.binary.display()));
    terminal.shows("held");
    let mut piped = user.start("status --watch k");
    assert!(piped.line().starts_with("ID") && piped.line().contains("held"));
    user.ok("release k");
    let piped = piped.finish();
    assert!(piped.code == 0 && piped.stdout.lines().last().unwrap().contains("completed"), "{piped:#?}");
    assert!(!terminal.shows("completed").contains("held"));
    terminal.press("\x03");
}

#[test]
fn ctrl_backslash_leaves_a_run_running_and_ctrl_c_says_so() {
    let user = User::new();
    let line = format!("run --key k -- sh -c '{GATE}; echo up; gate go'");
    let mut run = user.start(&line);
    assert_eq!(run.line(), "up\n");
    run.press_ctrl_backslash();
    let left = run.finish();
    assert!(left.code == 131 && left.stderr.contains("proxyctl logs -f 1"), "{left:#?}");
    assert_eq!(user.result("status k")["cancel_requested"], false);
    let mut run = user.start(&line);
    assert_eq!(run.line(), "up\n");
    run.press_ctrl_c();
    assert!(run.finish().stderr.contains("to leave a job running, press Ctrl-\\"));
}

#[test]
fn an_update_takes_effect_and_outlives_the_daemon() {
    let user = User::new();
    let submit = "submit --hold --key k -t 1h -J before -- sh -c 'echo up; sleep 600'";
    user.ok(submit);
    assert_eq!(user.ok("update k -t 2s --name 'a b'"), "job 1 now has the time limit 2s and the name a b\n");
    user.kill_daemon();
    let job = user.result("status k");
    assert_eq!((&job["name"], &job["time_limit_seconds"]), (&json!("a b"), &json!(2)));
    assert_eq!(user.ok(submit), "1\n");
    user.ok("release --name 'a b'");
    assert_eq!((end(&user, "k"), user.ok("logs k")), ("timeout".into(), "up\n".into()));
    assert!(user.refused("update k -t 1h").contains("its state is timeout"));
    assert_eq!(user.result("show k")["spec"]["time"], "2s");
    let again = user.result("resubmit k --hold");
    assert_eq!((&again["name"], &again["time_limit_seconds"]), (&json!("a b"), &json!(2)));
}

#[test]
fn an_update_that_cannot_hold_is_refused_and_changes_nothing() {
    let user = User::new();
    user.write("site/big.yaml", "scheduler: local\nlocked: {local: {time: 2h}}\n");
    user.ok("submit --hold --key k -t 1h -J before --array 1-2 -- true");
    user.ok("submit --hold --key saves -t 1h --checkpoint -- true");
    user.ok("submit --hold --key traced -t 1h --backtrace -- true");
    for (line, words) in [
        ("k", "nothing to change"),
        ("k -J after -N 2", "`nodes`: only a job's time, queue and name"),
        ("k -J after -t 3h", "the site limits `local` to 2h"),
        ("k -t 5m -q long", "has no queue"),
        ("k[1] -J after", "one element"),
        ("saves -t 30m", "save its checkpoint by the old limit"),
        ("traced -t 30m", "record its backtrace by the old limit"),
    ] {
        let said = user.refused(&format!("update {line}"));
        assert!(said.contains(words), "{line}: {said}");
    }
    let job = user.result("status k");
    assert_eq!((&job["name"], &job["time_limit_seconds"]), (&json!("before"), &json!(3600)));
    user.ok("update saves -J renamed");
}

#[test]
fn get_expands_patterns_on_the_cluster() {
    let user = travelling();
    for file in ["r1/out.csv", "r2/out.csv", "r2/deep/x.csv", "r2/.hidden.csv", "a.log", "b.log", "r[3]/c", "r3/c"] {
        user.write(&format!("remote/{file}"), file);
    }
    user.sh("cd remote; ln -s a.log rlink; ln -s .. r1/up");
    for (pattern, expected) in [
        ("*.log", "a.log b.log"),
        ("login:r*/out.csv", "r1/out.csv r2/out.csv"),
        ("r2/**/*.csv", "deep/x.csv out.csv"),
        ("**/x.csv", "r2/deep/x.csv"),
        ("~/remote/r2/d*", "deep/x.csv"),
        ("r[3]", "r[3]/c"),
    ] {
        user.ok(&format!("--host login get '{pattern}' got"));
        assert_eq!(user.sh("cd got; find . -type f | cut -c 3- | sort; rm -r ../got").replace('\n', " "), expected);
    }
    assert!(user.refused("--host login get '*.h5'").contains("nothing matches"));
    assert!(user.refused("--host login get '*.log' '*.csv'").contains("looks like a pattern"));

    let laptop = Laptop::new();
    laptop.there("mkdir -p out/r1; echo 1 >out/r1/a.csv; echo 2 >out/r1/b.txt");
    laptop.ok("get 'out/r*/*.csv'");
    assert_eq!(laptop.here("find out -type f"), "out/r1/a.csv");
}
