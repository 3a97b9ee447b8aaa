//! Two builds on one state directory: each reads and continues what the other began.

use crate::{
    builds::{Build, in_both_orders},
    support::{Ran, Sandbox, until},
};
use serde_json::{Value, json};

const GATED: &str = "sh -c 'echo began; until test -e go; do sleep 0.02; done; echo ended; exit 3'";

/// `KEY STATE` for each job, sorted.
fn listed(build: &Build) -> Vec<String> {
    let list = build.result("rpc job.list");
    assert_eq!(list["diagnostics"], json!([]));
    let summary = |job: &Value| format!("{} {}", job["key"], job["state"]).replace('"', "");
    let mut jobs: Vec<_> = list["jobs"].as_array().unwrap().iter().map(summary).collect();
    jobs.sort();
    jobs
}

/// Checks what new daemons of both builds read: from the history alone, and then from each job's own folder.
#[track_caller]
fn assert_stored(home: &Sandbox, builds: [&Build; 2], expected: &[&str]) {
    until("all jobs are archived", || home.sh("ls .local/state/rmproxy/active").is_empty());
    for build in builds {
        build.ok("stop");
        home.sh("rm -f .local/state/rmproxy/inbox/*");
        assert_eq!(listed(build), expected);
        for (key, state) in expected.iter().map(|job| job.split_once(' ').unwrap()) {
            assert_eq!(build.result(&format!("status {key}"))["state"], state, "{key}");
            build.ok(&format!("explain {key}"));
        }
    }
}

#[test]
fn a_job_of_one_is_followed_explained_and_repeated_by_the_other() {
    in_both_orders(|home, first, second| {
        let id = first.ok(&format!("submit --key job -t 10m --env A=b -- {GATED}"));
        assert_ne!(first.result("rpc daemon.info")["pid"], second.result("rpc daemon.info")["pid"]);
        until("the other sees its output", || second.ok("logs job") == "began\n");
        until("the other sees it run", || listed(second) == ["job running"]);
        assert_eq!(second.ok(&format!("submit --key job -t 10m --env A=b -- {GATED}")), id);
        assert!(second.attempt("submit --key job -- true").stderr.contains("already names a job"));

        home.write("go", "");
        assert_eq!(second.attempt(&format!("wait {id}")).code, 3);
        assert_eq!(second.ok("logs job"), "began\nended\n");
        assert_eq!(second.result("explain job")["cause"], first.result("explain job")["cause"]);
        second.ok("resubmit job --key again --time 20m");
        assert_eq!(first.attempt("wait again").code, 3);
        assert_eq!(first.result("status again")["time_limit_seconds"], 1200);
        assert_stored(home, [first, second], &["again failed", "job failed"]);
    });
}

#[test]
fn jobs_of_one_are_controlled_by_the_other() {
    in_both_orders(|home, first, second| {
        first.ok(&format!("submit --key running -- {GATED}"));
        first.ok("submit --key held --hold -- true");
        first
            .ok(r##"rpc job.submit '{"key": "text", "spec": {"script_text": "#!/bin/sh\necho text", "hold": true}}'"##);
        second.ok("submit --key child --after held -- true");
        until("it runs", || first.ok("logs running") == "began\n");
        first.ok("stop");

        second.ok("cancel running");
        second.ok("release held text");
        assert_eq!(["running", "child", "text"].map(|job| first.attempt(&format!("wait {job}")).code), [123, 0, 0]);
        assert_eq!(second.ok("logs text"), "text\n");
        assert_stored(
            home,
            [first, second],
            &["child completed", "held completed", "running cancelled", "text completed"],
        );
    });
}

#[test]
fn an_array_of_one_is_finished_by_the_other() {
    in_both_orders(|home, first, second| {
        let program = "sh -c 'echo element $RMPROXY_ARRAY_INDEX; test $RMPROXY_ARRAY_INDEX != 3 -o -e mended'";
        first.ok(&format!("submit --key sweep --hold --array 1-4 -- {program}"));
        second.ok("cancel 'sweep[2]'");
        second.ok("release sweep");
        for build in [second, first] {
            assert_eq!(build.attempt("wait sweep").code, 1);
            let counts = json!({"completed": 2, "failed": 1, "cancelled": 1});
            assert_eq!(build.result("status sweep")["array"]["counts"], counts);
            assert_eq!(build.ok("logs 'sweep[4]'"), "element 4\n");
        }
        home.write("mended", "");
        second.ok("resubmit sweep --failed --key rest");
        first.ok("wait rest");
        assert_eq!(first.result("status rest")["array"]["indices"], "2-3");
        assert_stored(home, [first, second], &["rest completed", "sweep failed"]);
    });
}

#[test]
fn a_project_of_one_is_synced_and_fetched_by_the_other() {
    in_both_orders(|home, first, second| {
        home.write("laptop/.rmproxy.yaml", "remote: heat\n");
        home.write("laptop/job.yaml", "command: [cp, input, result]\noutputs: [result]\n");
        home.sh("cd laptop; echo one >input; echo x >spare; echo x >shared");
        assert_eq!((first.sync(""), second.sync("")), ((4, 0), (0, 0)));

        // Each of these needs the other's record: without it, the edit is a conflict and nothing is deleted.
        home.sh("cd laptop; echo second >input; rm spare");
        assert_eq!((second.sync(""), first.sync("")), ((1, 1), (0, 0)));
        first.attempt_in("laptop", "run --key one --no-fetch job.yaml").ok();
        second.attempt_in("laptop", "fetch one").ok();
        assert_eq!(home.read("laptop/result"), "second\n");
        home.write("laptop/input", "the third\n");
        first.attempt_in("laptop", "run --key two job.yaml").ok();
        assert_eq!(home.read("laptop/result"), "the third\n");

        home.sh("echo here >laptop/shared; echo there >heat/shared");
        for build in [first, second] {
            let refused = build.attempt_in("laptop", "sync");
            assert!(refused.code == 125 && refused.stderr.contains("shared"), "{refused:?}");
        }
        assert_eq!(home.sh("cat laptop/shared heat/shared"), "here\nthere");
        assert_stored(home, [first, second], &["one completed", "two completed"]);
    });
}

#[test]
fn a_job_with_a_backtrace_is_left_alone_by_a_release_without() {
    in_both_orders(|home, first, second| {
        let has_it = |build: &Build| build.ok("run --help").contains("--backtrace");
        if !has_it(first) || has_it(second) {
            return;
        }
        first.ok("submit --key traced --backtrace -- sh -c 'until test -e go; do sleep 0.02; done; kill -SEGV $$'");
        first.ok("stop");
        let older = |line: &[&str]| Ran::of(home.command(second.binary).args(line));
        let refusal = older(&["status", "traced"]).stderr;
        assert!(refusal.contains("upgrade") && !refusal.contains("damaged"), "{refusal}");
        home.write("go", "");
        older(&["run", "--key", "plain", "--", "true"]).ok();
        assert!(older(&["status", "plain"]).ok().contains("completed"));
        assert_eq!(first.attempt("wait traced").code, 139);
        older(&["stop"]).ok();
        let listed = older(&["status"]);
        assert!(listed.code == 0 && !listed.stderr.contains("damaged"), "{listed:#?}");
        assert_eq!(first.result("explain traced")["backtrace"]["crash"]["signal"], "SIGSEGV");
    });
}
