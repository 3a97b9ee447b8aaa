use super::*;

fn an_outage_ends_no_job_and_blocks_nothing(begin: fn(&Faulty), end: fn(&Faulty)) {
    let site = Faulty::up(&["slurm"]);
    let mut rpc = site.user.connect();
    rpc.submit("script", script(&format!("touch script.ready; {UNTIL_GO}; exit 4")));
    rpc.submit_sh("command", "touch command.ready; until [ -e finish ]; do sleep 0.1; done");
    rpc.submit("unwanted", json!({"command": ["true"], "hold": true}));
    for key in ["script", "command"] {
        // Slurm lists a job as running while its launch still needs the controller.
        site.await_file(&format!("{key}.ready"));
        rpc.reaches(key, "running");
    }
    let events = rpc.call("events.subscribe", json!({}));
    begin(&site);
    while rpc.item(&events)["health"]["status"] != "unreachable" {}

    let (stuck, cancel) = (rpc.send("cluster.nodes", json!({})), rpc.send("job.cancel", json!({"job": "unwanted"})));
    rpc.call("job.submit", json!({"cluster": "local", "key": "elsewhere", "spec": {"command": ["true"]}}));
    site.user.write("finish", "");
    assert_eq!(["elsewhere", "command"].map(|key| rpc.outcome(key)), ["completed 0 null"; 2]);
    for request in [stuck, cancel] {
        assert_eq!(rpc.reply(request)["error"]["data"]["kind"], "scheduler_unavailable");
    }
    let job = rpc.job("status", "script");
    assert!(job["state"] == "running" && job["age_seconds"].as_f64() > Some(4.0), "{job:#}");
    assert!(health(&mut rpc)["message"].as_str().unwrap().contains("squeue"));

    end(&site);
    while rpc.item(&events)["health"]["status"] != "ok" {}
    site.user.write("go", "");
    assert_eq!(["script", "unwanted"].map(|key| rpc.outcome(key)), ["failed 4 null", "cancelled null null"]);
}

#[test]
fn a_frozen_controller_ends_no_job_and_blocks_nothing() {
    an_outage_ends_no_job_and_blocks_nothing(
        |site| send_signal(site.controller(), Signal::STOP),
        |site| send_signal(site.controller(), Signal::CONT),
    );
}

#[test]
fn a_dead_controller_ends_no_job_and_blocks_nothing() {
    an_outage_ends_no_job_and_blocks_nothing(Faulty::stop_controller, |site| site.start_controller(""));
}

#[test]
fn a_failed_or_empty_poll_ends_no_job() {
    let site = Faulty::up(&["slurm"]);
    site.user.profile("slurm", "poll: {interval: 1s, min_interval: 100ms}\n");
    let mut rpc = site.user.connect();
    rpc.submit("k", script(UNTIL_GO));
    rpc.reaches("k", "running");
    let timed_out = "echo 'slurm_load_jobs error: Socket timed out on send/recv operation' >&2";
    for fault in
        [&format!("{timed_out}; exit 1"), timed_out, "true", "real \"$@\" | head -n 1", "real \"$@\" | head -c 300"]
    {
        site.user.write("polls", "");
        site.wrap("squeue", &format!("echo >>polls; {fault}"));
        until("three polls were made", || {
            assert_eq!(rpc.job("status", "k")["state"], "running", "{fault}");
            site.user.read("polls").len() >= 3
        });
    }
    site.unwrap("squeue");
    site.user.write("go", "");
    assert_eq!((rpc.outcome("k"), site.jobs_with_key("k")), ("completed 0 null".into(), 1));
}

#[test]
fn a_command_job_is_followed_to_its_end_without_a_poll() {
    let site = Faulty::up(&["slurm"]);
    site.user.profile("slurm", "poll: {interval: 1h, min_interval: 1h}\n");
    site.wrap("squeue", "echo >>polls; real \"$@\"");
    assert_eq!(site.user.run(&["run", "--", "sh", "-c", "exit 3"]).code, 3);
    assert_eq!(site.user.read("polls"), "");
}

#[test]
fn a_refused_cancel_can_be_repeated_and_frozen_accounting_holds_up_no_poll() {
    let site = Faulty::up(&["slurm-acct"]);
    site.user.profile("slurm", "poll: {interval: 2s, min_interval: 200ms}\ncommand_timeout: 1h\n");
    let mut rpc = site.user.connect();
    let array = id_of(&rpc.submit("array", json!({"command": ["true"], "array": "1-3", "hold": true})));
    site.wrap("sacct", &format!("touch asked; {UNTIL_GO}; real \"$@\""));
    site.user.sh(&format!("scancel {array}_2"));
    rpc.call("events.subscribe", json!({}));
    site.await_file("asked");

    rpc.submit("k", script("sleep 600"));
    rpc.reaches("k", "running");
    site.wrap("scancel", "echo 'scancel: error: Job can not be altered now, try again later' >&2; exit 1");
    rpc.refusal("job.cancel", json!({"job": "k"}), "scheduler_refused");
    site.unwrap("scancel");
    rpc.job("cancel", "k");
    assert_eq!(rpc.job("wait", "k")["state"], "cancelled");
    site.user.write("go", "");
}
