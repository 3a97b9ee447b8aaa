//! Two Slurm clusters behind one login node, between which the shell's variables choose.

use crate::site::{GATE, Site};
use serde_json::Value;

const THERE: &str = "SLURM_CLUSTERS=second";

fn two_clusters() -> Site {
    let site = Site::up(&["slurm-acct", "second-cluster"]);
    site.write("where.sh", "#!/bin/sh\necho $SLURM_CLUSTER_NAME\n");
    site.write("waits.sh", format!("#!/bin/sh\n{GATE}\n"));
    site
}

#[test]
fn a_job_goes_where_sbatch_would_send_it() {
    let site = two_clusters();
    site.sh(&format!("{THERE} opt/proxyctl status"));
    let shells = ["", THERE, "SBATCH_CLUSTERS=second", "SLURM_CLUSTERS=testbed SBATCH_CLUSTERS=second"];
    for (variables, cluster) in shells.into_iter().zip(["testbed", "second", "second", "testbed"]) {
        let by_sbatch = site.sh(&format!("{variables} sbatch --quiet --wait -o plain.out where.sh; cat plain.out"));
        let ours = site.sh(&format!("{variables} opt/proxyctl run --key on-{cluster}-{} where.sh", variables.len()));
        assert_eq!([by_sbatch, ours], [cluster; 2], "{variables}");
    }
    for (job, variables, cluster) in [("on-second-21", "", "second"), ("on-testbed-0", THERE, "testbed")] {
        site.sh(&format!("{variables} opt/proxyctl resubmit {job} --key again-{cluster}"));
        site.reaches(&format!("again-{cluster}"), "completed");
        assert_eq!(site.ok(&format!("logs again-{cluster}")), cluster);
    }

    let message = site.sh("! SLURM_CLUSTERS=second,testbed opt/proxyctl run where.sh 2>&1");
    assert!(message.contains("name a single cluster"), "{message}");

    site.profile("fixed", "scheduler: slurm\nsetup: [export SLURM_CLUSTERS=testbed]\n");
    let said = site.sh(&format!("{THERE} opt/proxyctl --cluster fixed run where.sh 2>&1"));
    assert!(said.contains("SLURM_CLUSTERS=second has no effect") && said.lines().any(|it| it == "testbed"), "{said}");
    let report = site.sh(&format!("{THERE} opt/proxyctl --cluster fixed doctor"));
    assert!(report.contains("SLURM_CLUSTERS=second has no effect"), "{report}");
}

#[test]
fn a_job_remembers_its_cluster_across_daemons_and_shells() {
    let site = two_clusters();
    let result = |variables: &str, line: &str| -> Value {
        serde_json::from_str(&site.sh(&format!("{variables} opt/proxyctl --json {line}"))).unwrap()
    };
    let (there, here) = (result(THERE, "submit --key there waits.sh"), result("", "submit --key here waits.sh"));
    assert_eq!([&there["id"], &here["id"]], ["1", "1"]);
    assert_ne!(there["cluster"], here["cluster"]);
    let state_on = |cluster| site.sh(&format!("squeue -M {cluster} --noheader --states=all -j 1 -o %T"));

    site.kill_daemon();
    assert_eq!(site.reaches("there", "running")["node_list"], "m1");
    assert_eq!(site.reaches("here", "running")["node_list"], "n1");
    assert_eq!([result(THERE, "status 1")["key"].take(), result("", "status 1")["key"].take()], ["there", "here"]);

    site.kill_daemon();
    site.ok("cancel there");
    site.reaches("there", "cancelled");
    assert!(!state_on("second").ends_with("RUNNING") && state_on("testbed").ends_with("RUNNING"));
    site.write("go", "");
    site.reaches("here", "completed");
}
