use crate::support::{Sandbox, until};
use serde_json::json;

#[test]
fn local_conforms() {
    Sandbox::new().conforms("local", &[]);
}

#[test]
fn each_fault_is_named_with_its_fix_and_nothing_is_submitted() {
    let mut sandbox = Sandbox::new();
    sandbox.program("site-bin/scontrol", "#!/bin/sh\necho 'Unable to contact slurm controller' >&2; exit 1\n");
    sandbox.env.insert("SHELL".into(), "/bin/false".into());
    let failure = |profile: &str| {
        sandbox.profile("big", profile);
        let ran = sandbox.run(&["--cluster", "big", "doctor", "--run"]);
        assert!(ran.code == 1 && ran.stdout.contains("none was submitted"), "{ran:#?}");
        let lines = ran.stdout.lines().skip_while(|line| !line.starts_with("failed")).take(3);
        lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    };
    let said = failure("scheduler: slurm\nsetpu: []\n");
    assert!(said.starts_with("failed profile") && said.contains("fix: write `setup`"), "{said}");
    let setup =
        |more: &str| format!("scheduler: slurm\nsetup: ['{more}ln -sf /usr/bin/env site-bin; PATH=$HOME/site-bin']\n");
    let said = failure(&setup(""));
    assert!(said.starts_with("failed commands not on the PATH: sbatch, squeue fix:"), "{said}");
    let said = failure(&setup("ln -sf scontrol site-bin/sbatch; ln -sf scontrol site-bin/squeue; "));
    assert!(said.starts_with("failed controller scontrol: Unable to contact") && said.contains("fix:"), "{said}");
}

#[test]
fn jobs_that_never_start_or_that_nobody_waits_for_are_cleaned_up() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    rpc.submit("blocker", json!({"command": ["sleep", "600"], "exclusive": true}));
    let unfinished =
        |rpc: &mut crate::support::Rpc| rpc.call("job.list", json!({"final": false}))["jobs"].as_array().unwrap().len();
    let report = rpc.call("cluster.doctor", json!({"run": true, "timeout": "1s"}));
    assert!(report["ok"] == false && report.to_string().contains("the time ran out while job"), "{report:#}");
    assert_eq!(unfinished(&mut rpc), 1);

    let mut leaving = sandbox.connect();
    leaving.send("cluster.doctor", json!({"run": true}));
    until("its jobs wait", || unfinished(&mut rpc) > 4);
    drop(leaving);
    until("all is cleaned up", || unfinished(&mut rpc) == 1 && !sandbox.sh("ls").contains("doctor"));
}
