use super::*;

const TIMED_OUT: &str =
    "echo 'sbatch: error: Batch job submission failed: Socket timed out on send/recv operation' >&2; exit 1";

fn counting() -> Value {
    json!({"command": ["sh", "-c", "echo $RMPROXY_KEY >>runs"]})
}

#[test]
fn a_job_that_sbatch_queued_without_saying_so_is_adopted_and_runs_once() {
    let site = Faulty::up(&["slurm"]);
    let mut rpc = site.user.connect();
    for (key, fault) in
        [("timed-out", TIMED_OUT), ("hung", "sleep 600"), ("killed", "kill -9 $$"), ("garbled", "echo hm")]
    {
        site.wrap("sbatch", &format!("real \"$@\" >/dev/null; {fault}"));
        // Held, so that only its token can give it away.
        let spec = json!({"script_text": "#!/bin/sh\n#SBATCH --comment=mine\necho ran >>runs\n", "hold": true});
        rpc.submit(key, spec.clone());
        let id = id_of(&rpc.reaches(key, "held"));
        assert_eq!(id_of(&rpc.submit(key, spec)), id);
        rpc.job("release", key);
        assert_eq!((rpc.outcome(key), site.jobs_with_key(key)), ("completed 0 null".into(), 1), "{key}");
    }
    assert_eq!(site.user.read("runs"), "ran\n".repeat(4));
}

#[test]
fn an_unclear_submit_says_so_and_ends_lost_or_cancelled_but_is_never_repeated() {
    let site = Faulty::up(&["slurm"]);
    let mut rpc = site.user.connect();
    site.wrap("sbatch", &format!("echo called >>calls; {TIMED_OUT}"));
    let job = rpc.submit("never", counting());
    assert!(job["state"] == "submitting" && job["reason"].as_str().unwrap().contains("Socket timed out"), "{job:#}");
    assert_eq!(rpc.outcome("never"), "lost null null");
    assert_eq!(rpc.submit("never", counting())["state"], "lost");
    assert_eq!(site.user.read("calls"), "called\n");

    site.user.profile("slurm", "poll: {interval: 2s, min_interval: 200ms}\n");
    site.wrap("sbatch", &format!("cat >script; ({UNTIL_GO}; real \"$@\" <script) >/dev/null 2>&1 &\n{TIMED_OUT}"));
    rpc.submit("late", json!({"command": ["sleep", "600"]}));
    assert_eq!(rpc.job("cancel", "late")["state"], "submitting");
    site.user.kill_daemon();
    site.user.write("go", "");
    assert_eq!(site.user.connect().job("wait", "late")["state"], "cancelled");
}

#[test]
fn a_daemon_killed_at_any_step_of_a_submit_doubles_nothing() {
    let site = Faulty::up(&["slurm"]);
    let kill = "kill -9 $PPID";
    let steps = [
        ("before", format!("{kill}; exit 1"), "lost null null", 0),
        ("during", format!("{kill}; sleep 0.5; real \"$@\""), "completed 0 null", 1),
        ("unread", format!("real \"$@\" >/dev/null; {kill}"), "completed 0 null", 1),
        ("unsaved", format!("real \"$@\"; {kill}"), "completed 0 null", 1),
    ];
    for (key, step, outcome, jobs) in steps {
        site.wrap("sbatch", &step);
        let mut doomed = site.user.connect();
        let request = doomed.send("job.submit", json!({"key": key, "spec": counting()}));
        assert_eq!(doomed.receive(|reply| reply["id"] == request), None);
        site.wrap("sbatch", "real \"$@\"");
        let mut rpc = site.user.connect();
        rpc.submit(key, counting());
        rpc.reaches(key, outcome.split(' ').next().unwrap());
        assert_eq!((rpc.outcome(key), site.jobs_with_key(key)), (outcome.into(), jobs), "{key}");
    }
    site.user.connect().submit("answered", counting());
    site.user.kill_daemon();
    assert_eq!(site.user.connect().outcome("answered"), "completed 0 null");
    assert_eq!(site.user.read("runs"), "during\nunread\nunsaved\nanswered\n");
}

#[test]
fn a_lost_reply_and_two_daemons_with_one_key_give_one_job() {
    let site = Faulty::up(&["slurm"]);
    site.wrap("sbatch", &format!("touch entered; {UNTIL_GO}; real \"$@\""));
    let mut leaving = site.user.connect();
    leaving.send("job.submit", json!({"key": "left", "spec": counting()}));
    site.await_file("entered");
    drop(leaving);
    let mut clients = [site.user.connect(), site.user.connect_elsewhere()];
    assert_eq!(clients[1].job("status", "left")["state"], "submitting");
    site.user.write("go", "");
    for key in ["left", "a", "b", "c", "d", "e", "f"] {
        let sent = clients.each_mut().map(|client| client.send("job.submit", json!({"key": key, "spec": counting()})));
        let ids = [0, 1].map(|at| id_of(&clients[at].reply(sent[at])["result"]));
        assert_eq!((&ids[0], site.jobs_with_key(key)), (&ids[1], 1));
        assert_eq!(clients.each_mut().map(|client| client.outcome(key)), ["completed 0 null"; 2]);
    }
    assert_eq!(site.user.read("runs"), "left\na\nb\nc\nd\ne\nf\n");

    let refused = json!({"key": "again", "no_lint": true, "spec": {"command": ["true"], "queue": "nope"}});
    let events = clients[0].call("events.subscribe", json!({}));
    clients[0].refusal("job.submit", refused, "scheduler_refused");
    while clients[0].item(&events) != json!({"type": "withdrawn", "key": "again"}) {}
    clients[1].submit("again", counting());
    assert_eq!(clients[0].outcome("again"), "completed 0 null");
}
