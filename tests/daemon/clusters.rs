use crate::support::Sandbox;
use serde_json::json;

#[test]
fn a_mistake_breaks_only_its_cluster_and_an_edit_mends_it_at_once() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    sandbox.write("site/mine.yaml", "scheduler: local\ndefaults:\n  env: {A: site, B: site}\n");
    sandbox.profile("mine", "# mine\ndefualts:\n  env: {B: user}\n");
    let request = json!({"cluster": "mine", "key": "k", "spec": {"command": ["sh", "-c", "echo $A $B"]}});
    let error = rpc.refusal("job.submit", request.clone(), "invalid_profile");
    assert!(
        error["message"]
            .as_str()
            .unwrap()
            .ends_with(r#"mine.yaml:2:1: unknown key "defualts"; did you mean `defaults`?"#),
        "{error}"
    );
    let clusters = rpc.call("cluster.list", json!({}));
    assert_eq!([0, 1].map(|at| &clusters["clusters"][at]["health"]["status"]), ["ok", "misconfigured"]);
    rpc.submit_sh("other", "true");

    sandbox.profile("mine", "\u{feff}defaults:\r\n  env: {B: user}\r\n");
    rpc.call("job.submit", request);
    assert_eq!(rpc.output("k", "stdout"), "site user\n");
    let error = rpc.refusal("cluster.nodes", json!({"cluster": "mien"}), "unknown_cluster");
    assert!(error["message"].as_str().unwrap().contains("did you mean `mine`"));
}

#[test]
fn a_broken_scheduler_never_sends_work_to_this_machine() {
    let sandbox = Sandbox::without_profiles(None);
    for program in ["sbatch", "squeue", "scontrol"] {
        sandbox.program(
            &format!("bin/{program}"),
            "#!/bin/sh\necho 'Unable to contact slurm controller (connect failure)' >&2; exit 1\n",
        );
    }
    let mut rpc = sandbox.connect();
    let request = json!({"spec": {"command": ["true"]}});
    let error = rpc.refusal("job.submit", request.clone(), "scheduler_unavailable");
    assert!(error["data"]["scheduler_output"].as_str().unwrap().contains("connect failure"));
    sandbox.profile("big", "scheduler: [");
    rpc.refusal("job.submit", request, "invalid_profile");
}

#[test]
fn init_writes_a_profile_that_loads_and_overwrites_none() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    rpc.refusal("cluster.init", json!({}), "invalid_state");
    rpc.refusal("cluster.init", json!({"name": "../x"}), "invalid_params");
    let written = rpc.call("cluster.init", json!({"name": "desk"}));
    assert_eq!(sandbox.read(".config/rmproxy/clusters/desk.yaml"), written["text"]);
    assert_eq!(rpc.call("cluster.queues", json!({"cluster": "desk"}))["queues"][0]["name"], "local");
}

#[test]
fn a_spec_is_read_for_a_client_without_yaml() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    let read = rpc.call("spec.read", json!({"text": "\u{feff}command: [echo, 007, no]\r\n\r\ntasks: 2\r\n"}));
    assert_eq!(read, json!({"spec": {"command": ["echo", "007", "no"], "tasks": 2}}));
    let error = rpc.refusal("spec.read", json!({"text": "nodez: 2", "name": "job.yaml"}), "invalid_spec");
    assert_eq!(error["message"], r#"job.yaml:1:1: unknown key "nodez"; did you mean `nodes`?"#);
}
