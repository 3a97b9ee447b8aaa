//! Finding Slurm, and describing the cluster.

use crate::site::{EAGER, Site};
use serde_json::{Value, json};

fn columns(rows: &Value, names: &[&str]) -> Value {
    rows.as_array().unwrap().iter().map(|row| names.iter().map(|name| row[name].clone()).collect::<Value>()).collect()
}

#[test]
fn slurm_is_detected_and_described() {
    let site = Site::without_profile(&["slurm"]);
    site.bed.sh("scontrol update nodename=n4 state=drain reason='bad | fan'");
    assert_eq!(site.ok("run -- printenv SLURM_CLUSTER_NAME"), "testbed");
    site.sh("until test -z \"$(squeue --noheader)\"; do sleep 0.1; done");

    let nodes = site.result("nodes");
    let expected = json!([
        ["n1", "idle", null, 4, 4096, 2, ["ib"], ["batch", "debug"]],
        ["n2", "idle", null, 4, 4096, 2, ["ib"], ["batch"]],
        ["n3", "idle", null, 4, 4096, 0, ["myri"], ["batch", "debug"]],
        ["n4", "drained", "bad | fan", 4, 4096, 0, ["myri"], ["batch"]],
    ]);
    let names = ["name", "state", "reason", "cpus", "memory_mib", "gpus", "features", "queues"];
    assert_eq!(columns(&nodes["nodes"], &names), expected);
    let queues =
        columns(&site.result("queues")["queues"], &["name", "default", "max_time_seconds", "nodes", "nodes_idle"]);
    assert_eq!(queues, json!([["batch", true, null, 4, 3], ["debug", false, 1800, 2, 2]]));

    site.ok("init main");
    let profile = site.read(".config/rmproxy/clusters/main.yaml");
    assert!(profile.contains("scheduler: slurm") && profile.contains("debug"), "{profile}");
    assert_eq!(site.ok("--cluster main run -- printenv SLURM_CLUSTER_NAME"), "testbed");
}

/// A site where Slurm's commands and their configuration exist only after `. ~/slurm.sh`.
fn with_slurm_hidden() -> Site {
    let mut site = Site::without_profile(&["slurm"]);
    let configuration = site.user.env.remove("SLURM_CONF").unwrap();
    site.write("slurm.sh", format!("echo Loading Slurm\nexport PATH=$HOME/slurm:$PATH SLURM_CONF={configuration}\n"));
    site.sh("mkdir -p bin slurm && ln -s /usr/bin/* bin && cd bin && rm -f q* && \
        mv sacct sbatch scancel scontrol sinfo squeue srun ../slurm");
    site.user.env.insert("PATH".into(), site.user.path("bin").display().to_string());
    site
}

#[test]
fn a_profiles_setup_makes_slurm_available() {
    let site = with_slurm_hidden();
    site.profile("main", &format!("{EAGER}default: true\nsetup: [. ./absent.sh]"));
    assert!(site.refused("run -- true").contains("`setup` failed"));
    site.profile("main", &format!("{EAGER}default: true\nsetup: [. ~/slurm.sh]"));
    assert_eq!(site.ok("run -N 2 -- printenv SLURM_CLUSTER_NAME"), "Loading Slurm\ntestbed\ntestbed");
    site.write("job.sh", "#!/bin/sh\nsrun printenv SLURM_CLUSTER_NAME\n");
    assert_eq!(site.ok("run job.sh"), "testbed");
}

#[test]
fn slurm_is_found_in_the_login_shell() {
    let mut site = with_slurm_hidden();
    site.user.env.insert("SHELL".into(), "/bin/bash".into());
    site.write(".bash_profile", "PATH=$HOME/bin\n. ~/slurm.sh\n");
    assert_eq!(site.ok("run -N 2 -- printenv SLURM_CLUSTER_NAME"), "testbed\ntestbed");
}
