use super::*;

/// Ends jobs in every way while no daemon runs, and has Slurm forget them.
fn outcomes_outlive_the_daemon_and_the_schedulers_memory(slurm: &str, unrecorded_script: &str) {
    let site = Faulty::up(&[slurm]);
    let mut rpc = site.user.connect();
    let jobs = [
        ("fine", json!({"command": ["sh", "-c", UNTIL_GO]})),
        ("three", json!({"command": ["sh", "-c", format!("{UNTIL_GO}; exit 3")]})),
        ("crash", json!({"command": ["sh", "-c", format!("{UNTIL_GO}; kill -SEGV $$")]})),
        ("cancelled", json!({"command": ["sh", "-c", TRAPPING]})),
        ("late", json!({"command": ["sh", "-c", TRAPPING], "tasks": 2})),
        ("script-late", script("touch script-late.ready; sleep 600")),
        ("script", script(&format!("{UNTIL_GO}; exit 4"))),
    ];
    let ids = jobs.clone().map(|(key, spec)| id_of(&rpc.submit(key, spec)));
    for key in ["cancelled", "late", "script-late"] {
        site.await_file(&format!("{key}.ready"));
    }
    site.user.kill_daemon();
    site.user.write("go", "");
    site.bed.sh(&format!(
        "scancel {}; for id in {} {}; do scontrol update job=$id EndTime=now+1; done",
        ids[3], ids[4], ids[5]
    ));
    site.await_empty_queue();
    if slurm == "slurm-acct" {
        until("accounting has every end", || {
            site.bed.sh("sacct -anX -o end").lines().filter(|end| end.contains('T')).count() == 7
        });
    }
    site.forget_all_jobs();

    let mut rpc = site.user.connect();
    let states = jobs
        .map(|(key, _)| rpc.job("wait", key))
        .map(|job| format!("{} {}", job["state"].as_str().unwrap(), job["exit_code"]));
    assert_eq!(states[..4], ["completed 0", "failed 3", "failed 139", "cancelled 0"]);
    assert!(states[4].starts_with("timeout") && states[5].starts_with("timeout"), "{states:?}");
    assert_eq!(states[6], unrecorded_script);
}

#[test]
fn outcomes_are_true_without_accounting() {
    outcomes_outlive_the_daemon_and_the_schedulers_memory("slurm", "lost null");
}

#[test]
fn outcomes_are_true_with_accounting() {
    outcomes_outlive_the_daemon_and_the_schedulers_memory("slurm-acct", "failed 4");
}

#[test]
fn a_watched_job_that_traps_term_is_not_taken_for_a_success() {
    let site = Faulty::up(&["slurm"]);
    let mut rpc = site.user.connect();
    let keys: Vec<_> = (0..6).map(|number| format!("k{number}")).collect();
    for (key, tasks) in keys.iter().zip([1, 2].into_iter().cycle()) {
        rpc.submit(key, json!({"command": ["sh", "-c", TRAPPING], "tasks": tasks}));
        site.await_file(&format!("{key}.ready"));
    }
    site.bed.sh("scancel 1 2 3 4; for id in 5 6; do scontrol update job=$id EndTime=now+1; done");
    let states: Vec<_> = keys.iter().map(|key| rpc.job("wait", key)["state"].take()).collect();
    assert_eq!(states, ["cancelled", "cancelled", "cancelled", "cancelled", "timeout", "timeout"]);
}

#[test]
fn a_node_failure_a_requeue_and_a_memory_kill_are_told_apart() {
    let site = Faulty::up(&["slurm"]);
    let mut rpc = site.user.connect();
    let on = |args: &[&str]| json!({"command": ["sh", "-c", TRAPPING], "scheduler_args": args});
    rpc.submit("down", on(&["--nodelist=n4", "--no-requeue"]));
    rpc.submit("moved", on(&["--nodelist=n4"]));
    ["down", "moved"].iter().for_each(|key| site.await_file(&format!("{key}.ready")));
    site.bed.sh("scontrol update node=n4 state=down reason=test");
    let down = rpc.job("wait", "down");
    assert!(down["state"] == "failed" && down["native_state"] == "NODE_FAIL", "{down:#}");
    assert_eq!(rpc.reaches("moved", "queued")["attempt"], 2);

    // The testbed has no cgroups, so the kill is ours, and so is Slurm's word for it.
    site.wrap("squeue", "real \"$@\" | sed s/FAILED/OUT_OF_MEMORY/");
    rpc.submit_sh("hungry", "kill -9 $$");
    let hungry = rpc.job("wait", "hungry");
    assert!(hungry["state"] == "failed" && hungry["reason"].as_str().unwrap().contains("memory"), "{hungry:#}");
}

#[test]
fn a_reused_id_does_not_attach_to_an_old_job() {
    let site = Faulty::up(&["slurm"]);
    let mut rpc = site.user.connect();
    for key in ["first", "second"] {
        rpc.submit(key, json!({"command": ["true"], "hold": true, "name": "same"}));
    }
    let submitted = std::time::Instant::now();
    site.user.run(&["stop"]).ok();
    site.forget_all_jobs();
    // Within a second or so, a job without a token could be ours with its comment edited.
    until("Slurm's clock has moved on", || submitted.elapsed().as_secs() >= 3);
    assert_eq!(site.user.sh("sbatch --parsable -J same --wrap 'sleep 600'"), "1");

    let mut rpc = site.user.connect();
    assert_eq!(id_of(&rpc.submit_sh("third", "exit 9")), "2");
    rpc.job("cancel", "first");
    assert_eq!(
        ["first", "second", "third"].map(|key| rpc.outcome(key)),
        ["lost null null", "lost null null", "failed 9 null"]
    );
    assert_eq!(rpc.job("status", "2")["key"], "third");
    assert_eq!(rpc.reaches("1", "running")["kind"], "external");
}

#[test]
fn jobs_that_are_changed_behind_our_back_are_still_followed() {
    let site = Faulty::up(&["slurm"]);
    let mut rpc = site.user.connect();
    let edited =
        id_of(&rpc.submit("edited", script("scontrol update job=$SLURM_JOB_ID comment=mine; touch edited; sleep 600")));
    let ended = id_of(&rpc.submit_sh("ended", "exit 3"));
    let array = id_of(&rpc.submit(
        "array",
        json!({"command": ["sh", "-c", "[ $RMPROXY_ARRAY_INDEX = 2 ] && sleep 600"], "array": "1-2"}),
    ));
    site.await_file("edited");
    rpc.reaches("edited", "running");
    assert_eq!(["ended", "array[1]"].map(|job| rpc.outcome(job)), ["failed 3 null", "failed 1 null"]);
    let submitted = std::time::Instant::now();
    until("Slurm's clock has moved on", || {
        submitted.elapsed().as_secs() >= 3 && site.bed.sh("squeue -h -t failed").lines().count() == 2
    });
    site.bed.sh(&format!("scontrol requeue {edited},{ended},{array}_1"));

    let refreshed = |rpc: &mut Rpc, job: &str| rpc.call("job.status", json!({"job": job, "refresh": true}));
    for job in ["edited", &ended, "array[1]"] {
        until(&format!("{job} waits again"), || refreshed(&mut rpc, job)["state"] == "queued");
        assert_eq!(refreshed(&mut rpc, job)["attempt"], 2);
    }
    assert_eq!(rpc.outcome("ended"), "failed 3 null");
    rpc.job("cancel", &ended);
    assert_eq!(rpc.job("wait", &ended)["state"], "cancelled");
}

#[test]
fn a_child_of_a_failed_parent_is_cancelled_also_when_slurm_has_forgotten_both() {
    let site = Faulty::up(&["slurm"]);
    let mut rpc = site.user.connect();
    let parent = id_of(&rpc.submit_sh("parent", &format!("{UNTIL_GO}; exit 1")));
    rpc.submit("child", json!({"command": ["true"], "after": [{"job": parent}]}));
    site.user.kill_daemon();
    site.user.write("go", "");
    site.await_empty_queue();
    site.forget_all_jobs();
    assert_eq!(site.user.connect().outcome("child"), "cancelled null null");
}

#[test]
fn an_array_from_elsewhere_includes_the_elements_that_only_accounting_knows() {
    let site = Faulty::up(&["slurm-acct"]);
    let id = site.user.sh(&format!("sbatch --parsable -a 1-2 --wrap '[ $SLURM_ARRAY_TASK_ID = 2 ] && {UNTIL_GO}'"));
    until("accounting has the failure", || site.bed.sh("sacct -anX -o state").contains("FAILED"));
    // As if Slurm had purged the failed element.
    site.wrap("squeue", "real \"$@\" | grep -v FAILED");
    let mut rpc = site.user.connect();
    assert_eq!(rpc.job("status", &id)["array"]["counts"], json!({"running": 1, "failed": 1}));
    site.user.write("go", "");
    assert_eq!(rpc.outcome(&id), "failed 1 null");
}

#[test]
fn no_verb_reaches_the_job_that_took_over_an_id() {
    let site = Faulty::up(&["slurm"]);
    site.user.profile("slurm", "poll: {interval: 1h, min_interval: 1h}\n");
    let mut rpc = site.user.connect();
    rpc.submit("first", json!({"command": ["true"], "hold": true}));
    rpc.submit("second", json!({"command": ["true"], "hold": true}));
    let submitted = std::time::Instant::now();
    // The next poll is then an hour away.
    rpc.call("job.status", json!({"job": "first", "refresh": true}));
    site.forget_all_jobs();
    until("Slurm's clock has moved on", || submitted.elapsed().as_secs() >= 3);
    assert_eq!(site.user.sh("for _ in 1 2; do sbatch --parsable -H -J other --wrap true; done"), "1\n2");
    for (method, job) in [("job.cancel", "first"), ("job.release", "second")] {
        let refusal = rpc.refusal(method, json!({"job": job}), "unknown_job");
        assert!(refusal.to_string().contains("now belongs to"), "{refusal:#}");
    }
    assert_eq!(site.bed.sh("squeue -h -t all -o '%T %r'"), "PENDING JobHeldUser\nPENDING JobHeldUser");
}

#[test]
fn a_script_that_ran_unseen_was_not_cancelled_before_it_started() {
    let site = Faulty::up(&["slurm"]);
    let mut rpc = site.user.connect();
    let id = id_of(
        &rpc.submit("unseen", json!({"script_text": "#!/bin/sh\necho ran; touch ready; sleep 600", "hold": true})),
    );
    site.user.kill_daemon();
    site.bed.sh(&format!("scontrol release {id}"));
    site.await_file("ready");
    site.bed.sh(&format!("scancel {id}"));
    site.await_empty_queue();
    site.forget_all_jobs();
    assert_eq!(site.user.connect().job("wait", "unseen")["state"], "cancelled");
    assert_eq!(site.user.json(&["explain", "unseen"])["summary"], format!("job {id} was cancelled while it ran"));
    assert!(site.user.run(&["logs", "unseen"]).ok().starts_with("ran\n"));
}

#[test]
fn an_exit_code_above_128_is_no_signal() {
    let site = Faulty::up(&["slurm"]);
    let mut rpc = site.user.connect();
    for (code, expected) in [("exit 132", "failed 132 null"), ("ulimit -c 0; kill -ILL $$", "failed 132 4")] {
        for launcher in ["none", "srun", "openmpi"] {
            let key = format!("{launcher}-{}", code.len());
            rpc.submit(&key, json!({"command": ["sh", "-c", code], "launcher": launcher}));
            let outcome = rpc.outcome(&key);
            // On a busy machine Open MPI may end before it has said how its rank did.
            let is_untold = launcher == "openmpi" && !rpc.output(&key, "stderr").contains("Exit code:");
            assert_eq!(outcome, if is_untold { "failed 132 4" } else { expected }, "{launcher}: {code}");
        }
    }
    rpc.submit("hydra", json!({"command": ["sh", "-c", "exit 132"], "launcher": "hydra"}));
    assert_eq!(rpc.outcome("hydra"), "failed 132 null");
    assert_eq!(site.user.json(&["explain", "hydra"])["cause"], "exit_code");
    rpc.submit("script", script("exit 132"));
    assert_eq!(rpc.outcome("script"), "failed 132 null");
}
