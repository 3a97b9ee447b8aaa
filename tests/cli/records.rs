//! `show`, `diff` and `clean`.

use crate::{
    laptop::Laptop,
    support::Terminal,
    user::{User, end},
};
use serde_json::{Value, json};

const COMMIT: &str = "git add -A; git -c user.name=a -c user.email=a@example.org commit -qm one; git rev-parse HEAD";

pub(crate) fn frozen() -> Laptop {
    let laptop = Laptop::new();
    laptop.write(".rmproxy.yaml", "host: login\nremote: heat\nruns: frozen\nexclude: [private]\n");
    laptop
}

#[track_caller]
pub(crate) fn result(laptop: &Laptop, line: &str) -> Value {
    serde_json::from_str(&laptop.ok(&format!("--json {line}"))).unwrap()
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

#[test]
fn a_job_is_shown_with_its_commit_and_the_changes_that_give_back_its_sources() {
    let laptop = frozen();
    laptop.write("job.yaml", "command: [cat, steps]\nenv: {A: \"\\e[2J\"}\n");
    laptop.here("echo 1 >steps; echo a >private; git init -q -b trunk");
    let commit = laptop.here(COMMIT);
    laptop.here("echo 2 >steps; echo secret >private; touch new");
    laptop.ok("run --key k job.yaml -t 5m");
    let shown = laptop.ok("show k");
    assert_has(
        &shown,
        &["run --key k job.yaml -t 5m", "cat steps", "time: \"5m\"", &commit, "(trunk)", "-1\n+2", "#!/"],
    );
    assert!(!shown.contains("secret") && !shown.contains('\x1b'), "{shown}");
    let record = result(&laptop, "show k");
    let git = &record["origin"]["git"];
    assert_eq!(
        (&git["changed"], &git["untracked"], &record["frozen"]),
        (&json!(["steps"]), &json!(["new"]), &json!(true))
    );
    assert_has(&laptop.ok("show k --script"), &["cat steps"]);

    laptop.0.write("changes", laptop.ok("show k --patch"));
    assert_eq!(laptop.here("git checkout -q .; git apply ../../changes; cat steps"), "2");
    laptop.write("again.yaml", laptop.ok("show k --spec"));
    assert_eq!(laptop.ok("run again.yaml"), "2\n");
    assert_eq!(result(&laptop, "show k")["changed_since"], json!(["again.yaml"]));
}

#[test]
fn outside_a_project_and_without_git_the_script_is_still_the_one_that_ran() {
    let user = User::new();
    for (key, word) in [("a", "one"), ("b", "two")] {
        user.program("job.sh", &format!("#!/bin/sh\ntrue || module load gcc/13\necho {word}\n"));
        user.ok(&format!("run --key {key} job.sh"));
    }
    let record = user.result("show a");
    assert!(
        record["origin"]["git"].is_null() && record["script"].as_str().unwrap().ends_with("echo one\n"),
        "{record:#}"
    );
    assert_eq!(record["modules"], json!(["gcc/13"]));
    let ran = user.attempt("diff a b");
    assert_has(&ran.stdout, &["--- 1 (script)\n+++ 2 (script)\n", "-echo one\n+echo two\n"]);
    assert_has(&ran.stderr, &["the files are not compared"]);
    assert_has(&user.refused("show a --patch"), &["no git commit is recorded"]);

    // Release 0.1.0 has no such file.
    user.sh("rm $(find . -path '*/jobs/a/submission.json')");
    let ran = user.attempt("show a");
    assert_has(&(ran.stdout + &ran.stderr), &["echo two", "as it is now"]);
    assert_has(&user.attempt("diff a b").stderr, &["no script is recorded for job 1"]);
}

#[test]
fn two_runs_differ_in_what_they_were_given_and_not_in_what_they_wrote() {
    let laptop = frozen();
    laptop.write("job.yaml", "build: cp steps built\ncommand: [sh, -c, 'echo $$ >>input']\n");
    laptop.here("seq 9 >steps; echo i >input; echo old >gone; printf 'a\\0' >binary; echo same >touched");
    laptop.ok("run --key a job.yaml --env SEED=1");
    laptop.here("sed -i s/5/five/ steps; rm gone; echo new >added; printf 'b\\0' >binary");
    laptop.there("touch touched");
    laptop.ok("run --key b job.yaml --env SEED=2 -t 1h");
    let ran = laptop.attempt("diff a b");
    expect_test::expect![[r#"
        --- 1 (settings)
        +++ 2 (settings)
        -env.SEED: "1"
        +env.SEED: "2"
        +time: "1h"
        --- /dev/null
        +++ 2/added
        @@ -0,0 +1 @@
        +new
        changed: binary
        --- 1/gone
        +++ /dev/null
        @@ -1 +0,0 @@
        -old
        --- 1/steps
        +++ 2/steps
        @@ -2,7 +2,7 @@
         2
         3
         4
        -5
        +five
         6
         7
         8
    "#]]
    .assert_eq(&ran.stdout);
    assert_has(&ran.stderr, &["on the cluster: built"]);
    assert_has(&laptop.attempt("diff a a").stderr, &["the same settings and code"]);

    laptop.ok("clean a --yes");
    let ran = laptop.attempt("diff a b");
    assert_has(&(ran.stdout + &ran.stderr), &["changed: steps\n", "removed: gone\n", "a run has been removed"]);
}

#[test]
fn an_editor_gets_a_runs_texts_and_todays_spec_with_the_first_flags() {
    let laptop = frozen();
    laptop.write("job.yaml", "command: [sh, -c, 'echo http://n1:6006/; echo later >steps']\nmemory: 1G\n");
    laptop.here("echo first >steps; printf 'a\\0' >binary");
    laptop.ok("run --key a job.yaml --memory-per-cpu 2M --env SEED=1");
    let rpc = |method: &str, params: Value| format!("rpc {method} '{params}'");
    let source = |path: &str| rpc("job.source", json!({"job": "a", "path": path}));
    assert_eq!(result(&laptop, &source("steps")), json!({"text": "first\n"}));
    for absent in ["none", "../steps", "(script)"] {
        assert_eq!(result(&laptop, &source(absent)), json!({"text": null}));
    }
    assert_has(&laptop.attempt(&source("binary")).stderr, &["it is binary"]);
    assert_eq!(result(&laptop, &rpc("job.ports", json!({"job": "a"}))), json!({"ports": [6006]}));

    let today = json!({"command": ["true"], "memory": "3G", "env": {"SEED": "0", "NEW": "1"}});
    assert_eq!(
        result(&laptop, &rpc("job.latest_spec", json!({"job": "a", "spec": today})))["spec"],
        json!({"command": ["true"], "memory_per_cpu": "2M", "env": {"SEED": "1", "NEW": "1"}})
    );
}

#[test]
fn clean_removes_only_what_was_shown_and_is_safe_to_lose() {
    let laptop = frozen();
    laptop.write("large", vec![b'x'; 2 << 20]);
    laptop.ok("run --key fetched -- sh -c 'echo r >result'");
    laptop.here("rm large");
    laptop.ok("run --key unfetched --no-fetch -- sh -c 'echo r >result'");
    laptop.ok("run --key parent -- sh -c 'echo p >state'");
    laptop.ok("submit --key child --hold --after parent -- cat state");
    let runs = || laptop.0.sh("ls heat.runs | cut -d. -f1").replace('\n', " ");

    let ran = laptop.attempt("clean");
    assert_has(&ran.stdout, &["  remove\n", "not fetched: result", "job 4 goes on from its files", "it has not ended"]);
    assert_has(&ran.stderr, &["nothing was removed; with --yes, 1 run would go, which frees 2.0 MiB"]);
    assert_eq!(result(&laptop, "clean --older 1d --yes")["runs"], json!([]));
    let plan = result(&laptop, "clean --older 0s");
    assert_eq!((runs().as_str(), &plan["removed"]), ("child fetched parent unfetched", &json!(false)));

    let done = result(&laptop, "clean --yes");
    assert_eq!((runs().as_str(), &done["bytes"]), ("child parent unfetched", &plan["bytes"]));
    assert_eq!(laptop.0.sh("find heat.runs -size +1000k"), "");
    assert_has(&laptop.refused("resubmit fetched"), &["has been removed", "--latest"]);
    laptop.ok("clean --yes --unfetched");
    assert_eq!(runs(), "child parent");

    laptop.ok("release child");
    assert_eq!((laptop.ok("logs -f child").as_str(), end(&laptop.0, "child").as_str()), ("p\n", "completed"));
    // Outside a project, it finds the runs by their jobs.
    laptop.0.ok("clean --yes --unfetched");
    assert_eq!((runs().as_str(), laptop.here("cat runs/1-sh/result").as_str()), ("", "r"));
}

#[test]
fn clean_keeps_results_that_a_fetch_has_missed() {
    let laptop = frozen();
    laptop.ok("run --outputs 'result/*' -- sh -c 'mkdir results; echo r >results/a'");
    laptop.write("latin.sh", "echo r >$(printf 'caf\\351')\n");
    assert_has(&laptop.attempt("run -- sh latin.sh").stderr, &["not UTF-8 are not fetched"]);
    assert_has(&laptop.ok("clean --yes"), &["not fetched: results/a", "not fetched: caf"]);
    laptop.ok("fetch 1 results");
    laptop.ok("clean --yes");
    assert_eq!(laptop.0.sh("ls heat.runs | wc -l"), "1");
}

#[test]
fn at_a_terminal_clean_asks_first() {
    let user = User::new();
    user.write("heat/.rmproxy.yaml", "remote: there\nruns: frozen\n");
    let terminal = Terminal::open(&user);
    terminal.enter("cd heat; $P run -- true; $P clean; $P clean");
    terminal.shows("Remove 1 run from the cluster");
    terminal.enter("");
    terminal.shows("nothing was removed");
    assert_eq!(user.sh("ls there.runs | wc -l"), "1");
    terminal.enter("y");
    terminal.shows("removed 1 run");
    assert_eq!(user.sh("ls there.runs | wc -l"), "0");
}
