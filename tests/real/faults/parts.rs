//! A submit that breaks between the parts of an array.

use super::*;

/// Its arrays have two elements at most, so that the job below has four parts.
fn site() -> Faulty {
    let site = Faulty::up(&["slurm"]);
    site.bed.sh("sed -i 's/^SchedulerParameters=/&max_array_tasks=2,/' $SLURM_CONF; scontrol reconfigure");
    site
}

fn counting() -> Value {
    json!({"command": ["sh", "-c", "echo $RMPROXY_ARRAY_INDEX >>$RMPROXY_KEY.runs"], "array": "1-8"})
}

/// `fault` takes the place of the second `sbatch`.
fn break_second_part(site: &Faulty, key: &str, fault: &str) {
    let is_second = format!("echo >>{key}.calls; [ $(wc -l <{key}.calls) = 2 ]");
    site.wrap("sbatch", &format!("if {is_second}; then {fault}; else real \"$@\"; fi"));
}

/// The counts at the job's end, and the elements that ran.
fn result(site: &Faulty, key: &str) -> (Value, String) {
    let counts = site.user.connect().job("wait", key)["array"]["counts"].take();
    (counts, site.user.sh(&format!("sort {key}.runs | tr -d '\\n'")))
}

fn submit_and_lose_the_daemon(site: &Faulty, key: &str) {
    let mut doomed = site.user.connect();
    let request = doomed.send("job.submit", json!({"key": key, "spec": counting()}));
    assert_eq!(doomed.receive(|reply| reply["id"] == request), None);
}

#[test]
fn a_repeat_submits_what_is_missing_and_nothing_twice() {
    let site = site();
    site.user.profile("slurm", "poll: {interval: 2s, min_interval: 200ms, grace: 20s}\n");
    let whole = (json!({"completed": 8}), "12345678".to_owned());

    break_second_part(&site, "typed", "real \"$@\" >/dev/null; kill -9 $PPID");
    let code = "echo $RMPROXY_ARRAY_INDEX >>$RMPROXY_KEY.runs";
    site.user.run(&["submit", "--key", "typed", "-a", "1-8%1", "--", "sh", "-c", code]).ok();
    assert_eq!(result(&site, "typed"), whole);

    break_second_part(&site, "garbled", "real \"$@\" >/dev/null; echo hm");
    site.user.connect().submit("garbled", counting());
    assert_eq!(result(&site, "garbled"), whole);

    break_second_part(&site, "before", "kill -9 $PPID");
    submit_and_lose_the_daemon(&site, "before");
    let mut clients = [site.user.connect(), site.user.connect_elsewhere()];
    let sent = clients.each_mut().map(|it| it.send("job.submit", json!({"key": "before", "spec": counting()})));
    assert_eq!([0, 1].map(|at| clients[at].reply(sent[at])["result"]["key"].take()), ["before"; 2]);
    assert_eq!(result(&site, "before"), (json!({"completed": 6, "lost": 2}), "125678".into()));
    site.user.connect().submit("before", counting());
    assert_eq!(["typed", "garbled", "before"].map(|key| site.user.read(&format!("{key}.calls")).len()), [4; 3]);
}

#[test]
fn parts_that_nobody_submits_end_as_that() {
    let site = site();
    break_second_part(&site, "left", "real \"$@\"; kill -9 $PPID");
    submit_and_lose_the_daemon(&site, "left");
    assert_eq!(result(&site, "left"), (json!({"completed": 4, "failed": 4}), "1234".into()));
    let mut rpc = site.user.connect();
    assert_eq!(rpc.submit("left", counting())["reason"], "it was never submitted: the submit was cut short");
    site.user.run(&["resubmit", "left", "--failed", "--key", "rest"]).ok();
    assert_eq!(result(&site, "rest"), (json!({"completed": 4}), "5678".into()));

    break_second_part(&site, "full", "echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1");
    let said = rpc.submit("full", counting())["diagnostics"].to_string();
    assert!(said.contains("the last 6 elements, from 3 on, were not submitted") && said.contains("QOSMax"), "{said}");
    assert_eq!(result(&site, "full"), (json!({"completed": 2, "failed": 6}), "12".into()));

    break_second_part(&site, "unwanted", &format!("touch entered; {UNTIL_GO}; real \"$@\""));
    let spec = json!({"command": ["true"], "array": "1-8", "hold": true});
    rpc.send("job.submit", json!({"key": "unwanted", "spec": spec}));
    site.await_file("entered");
    rpc.job("cancel", "unwanted");
    site.user.write("go", "");
    assert_eq!(rpc.job("wait", "unwanted")["array"]["counts"], json!({"cancelled": 8}));
    site.await_empty_queue();
    assert_eq!(site.user.read("unwanted.calls").len(), 2);
}
