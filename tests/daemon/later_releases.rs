//! Records as a later release might write them: what this build does not know is skipped, and is never called damaged.

use crate::support::{Ran, Sandbox, until};
use serde_json::{Value, json};
use std::fs;

/// A stopped daemon's state, with a held job for each key.
fn with_held(keys: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    for key in keys {
        rpc.submit(key, json!({"command": ["true"], "hold": true}));
    }
    sandbox.run(&["stop"]).ok();
    sandbox
}

fn edit_intent(sandbox: &Sandbox, key: &str, edit: impl FnOnce(&mut Value)) {
    let path = sandbox.state(&format!("jobs/{key}/intent.json"));
    let mut file = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    edit(&mut file);
    fs::write(path, file.to_string()).unwrap();
}

#[track_caller]
fn assert_says_upgrade(said: &Value) {
    let said = said.to_string();
    assert!(said.contains("upgrade") && !said.contains("damaged"), "{said}");
}

#[test]
fn unknown_facts_fields_and_files_are_skipped_and_a_torn_line_is_not() {
    let sandbox = with_held(&["later", "torn"]);
    let line = |fact: Value| format!("\n{}", json!({"at": "2026-01-01T00:00:00Z", "by": "later", "fact": fact}));
    let note = json!({"severity": "hint", "code": "from_later", "message": "read", "link": "x"});
    let journal = [json!("frozen"), json!({"sampled": {"cpu": 1}}), json!({"noted": note})].map(line).concat();
    fs::write(sandbox.state("jobs/later/login2.jsonl"), &journal).unwrap();
    fs::write(sandbox.state("jobs/torn/login2.jsonl"), &journal[..journal.find("cpu").unwrap()]).unwrap();
    sandbox.sh(
        "cd .local/state/rmproxy; mkdir runs jobs/later/stacks; echo ? | tee jobs/later/login2.facts history/index",
    );
    edit_intent(&sandbox, "later", |file| {
        file["signature"] = json!(1);
        file["intent"]["budget"] = json!({"hours": 2});
        file["intent"]["after"] = json!([{"job": "torn", "on": "any", "delay": "1m"}]);
    });

    let mut rpc = sandbox.connect();
    assert_eq!(rpc.call("job.list", json!({}))["diagnostics"], json!([]));
    for (key, code) in [("later", "from_later"), ("torn", "damaged_record")] {
        let diagnostics = rpc.job("release", key)["diagnostics"].take();
        assert_eq!(diagnostics.as_array().unwrap().iter().map(|it| &it["code"]).collect::<Vec<_>>(), [code]);
        assert_eq!(rpc.outcome(key), "completed 0 null");
    }
}

#[test]
fn a_spec_that_is_known_in_part_is_shown_and_fetched_but_never_run_again() {
    let sandbox = Sandbox::new();
    sandbox.write("laptop/.rmproxy.yaml", "remote: heat\n");
    sandbox.write("laptop/job.yaml", "command: [sh, -c, echo ran >>runs]\noutputs: [runs]\n");
    let in_project = |args: &[&str]| Ran::of(sandbox.proxyctl(args).current_dir(sandbox.path("laptop"))).ok();
    in_project(&["run", "--key", "later", "--no-fetch", "job.yaml"]);
    let (mut rpc, stored) = (sandbox.connect(), fs::read(sandbox.state("jobs/later/intent.json")).unwrap());
    let spec = serde_json::from_slice::<Value>(&stored).unwrap()["spec"].take();

    let news = [("energy", json!("low")), ("bind", json!("cache")), ("checkpoint", json!({"every": "1h"}))];
    for (field, value) in news {
        fs::write(sandbox.state("jobs/later/intent.json"), &stored).unwrap();
        edit_intent(&sandbox, "later", |file| file["spec"][field] = value);
        let refusal = rpc.refusal("job.resubmit", json!({"job": "later"}), "storage");
        assert_says_upgrade(&refusal);
        assert!(refusal["message"].as_str().unwrap().contains(field), "{refusal}");
        assert_says_upgrade(&rpc.refusal("job.submit", json!({"key": "later", "spec": spec}), "storage"));
    }
    sandbox.run(&["stop"]).ok();
    assert_eq!(sandbox.connect().job("explain", "later")["cause"], "completed");
    in_project(&["fetch", "later"]);
    assert_eq!(sandbox.read("laptop/runs"), "ran\n");
}

#[test]
fn a_job_of_a_newer_format_or_kind_says_upgrade_and_costs_no_other() {
    let sandbox = with_held(&["format", "kind", "plain"]);
    edit_intent(&sandbox, "format", |file| *file = json!({"format": 3, "intent": "of another shape"}));
    edit_intent(&sandbox, "kind", |file| file["intent"]["kind"] = json!("allocation"));

    let mut rpc = sandbox.connect();
    let listed = rpc.call("job.list", json!({}));
    assert!(listed["jobs"].as_array().unwrap().iter().any(|job| job["key"] == "plain"), "{listed:#}");
    for (at, key) in ["format", "kind"].into_iter().enumerate() {
        assert_eq!(listed["diagnostics"][at]["code"], "newer_record");
        assert_says_upgrade(&listed["diagnostics"][at]);
        assert_says_upgrade(&rpc.refusal("job.status", json!({"job": key}), "storage"));
        assert_says_upgrade(&rpc.refusal("job.submit", json!({"key": key, "spec": {"command": ["true"]}}), "storage"));
    }
}

/// Runs a job to its end, stops the daemon, and moves the day's history to `history/NAME`.
fn archive(sandbox: &Sandbox, key: &str, name: &str) {
    sandbox.run(&["run", "--key", key, "--", "true"]).ok();
    until("the job is archived", || !sandbox.state(&format!("active/{key}")).exists());
    sandbox.run(&["stop"]).ok();
    sandbox.sh(&format!("cd .local/state/rmproxy; rm -f inbox/*; mv $(grep -l '\t{key}\t' history/*) history/{name}"));
}

#[test]
fn history_lines_are_read_without_their_unknown_fields_and_columns() {
    let sandbox = Sandbox::new();
    archive(&sandbox, "plain", "2020-01-01.x.tsv");
    let path = sandbox.state("history/2020-01-01.x.tsv");
    let line = fs::read_to_string(&path).unwrap();
    let lines = [
        line.replace("plain", "field").replace(r#""final""#, r#""energy":3,"final""#),
        line.replace("plain", "state").replace("completed", "evicted"),
        line.replace("plain", "column") + "\tmore",
        "\n# a heading".into(),
        line,
    ];
    fs::write(path, lines.concat()).unwrap();
    let listed = sandbox.connect().call("job.list", json!({}));
    let keys: Vec<_> = listed["jobs"].as_array().unwrap().iter().map(|job| &job["key"]).collect();
    assert_eq!((json!(keys), &listed["diagnostics"]), (json!(["plain", "field", "column"]), &json!([])));
}

#[test]
fn pruning_takes_a_whole_record_and_leaves_a_newer_one() {
    let sandbox = Sandbox::new();
    // Pruning goes from the newest day to the oldest.
    archive(&sandbox, "newer", "2020-01-02.x.tsv");
    archive(&sandbox, "old", "2020-01-01.x.tsv");
    edit_intent(&sandbox, "newer", |file| file["format"] = json!(3));
    sandbox.sh("cd .local/state/rmproxy; mkdir jobs/old/stacks; touch jobs/old/stacks/0 jobs/old/x.facts
        touch -d '91 days ago' history/*");
    let _daemon = sandbox.connect();
    until("the old list is pruned", || !sandbox.state("history/2020-01-01.x.tsv").exists());
    assert_eq!(sandbox.sh("cd .local/state/rmproxy; echo history/* jobs/*"), "history/2020-01-02.x.tsv jobs/newer");
}

#[test]
fn reports_that_cannot_be_read_stay_in_the_inbox() {
    let sandbox = with_held(&["newer", "plain"]);
    edit_intent(&sandbox, "newer", |file| file["format"] = json!(3));
    let unread = ["1,newer,00000001,1,,1,exit,0,", "1,plain,00000001,2,,1,paused,", "2,plain,00000001,2,,1,exit,0,"];
    let spent = "1,forgotten,00000001,9,,1,exit,0,";
    sandbox.sh(&format!("cd .local/state/rmproxy/inbox; touch -d '1 day ago' {} {spent}", unread.join(" ")));

    let mut rpc = sandbox.connect();
    until("the inbox is cleared", || !sandbox.state("inbox").join(spent).exists());
    assert_eq!(rpc.job("status", "plain")["state"], "held");
    assert_eq!(sandbox.sh("ls .local/state/rmproxy/inbox"), unread.join("\n"));
}
