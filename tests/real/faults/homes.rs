//! Homes that the compute nodes cannot write, or that lack hard links.

use super::*;
use crate::support::{Fault, FaultyFs};

fn check<'a>(report: &'a Value, name: &str) -> &'a Value {
    let found = report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name);
    found.unwrap_or_else(|| panic!("no {name}: {report:#}"))
}

#[test]
fn outcomes_are_true_where_the_nodes_cannot_write_the_home() {
    let site = Faulty::up(&["slurm", "site"]);
    let scratch = site.bed.path("scratch");
    let job = |code: &str| json!({"command": ["sh", "-c", format!("{UNTIL_GO}; {code}")], "cwd": scratch});
    let mut rpc = site.user.connect();
    rpc.submit("fine", job("echo out"));
    rpc.submit("three", job("exit 3"));
    let mut array = job("exit $((RMPROXY_ARRAY_INDEX - 1))");
    array["array"] = "1-2".into();
    rpc.submit("array", array);
    site.user.kill_daemon();
    std::fs::write(scratch.join("go"), "").unwrap();
    site.await_empty_queue();
    site.forget_all_jobs();

    let mut rpc = site.user.connect();
    assert_eq!(
        ["fine", "three", "array[1]", "array[2]"].map(|job| rpc.outcome(job)),
        ["completed 0 null", "failed 3 null", "completed 0 null", "failed 1 null"]
    );
    assert_eq!((rpc.output("fine", "stdout"), rpc.output("fine", "stderr")), ("out\n".into(), String::new()));
    rpc.submit("watched", job("exit 132"));
    rpc.submit("killed", job("kill -KILL $$"));
    assert_eq!(["watched", "killed"].map(|job| rpc.outcome(job)), ["failed 132 null", "failed 137 9"]);
    until("the reports are cleared away", || {
        !site.user.sh(&format!("ls -A {}", scratch.display())).contains(".rmproxy")
    });
    let report = site.user.json(&["doctor"]);
    assert!(check(&report, "state_directory")["message"].to_string().contains("nodes cannot write"), "{report:#}");
}

#[test]
fn doctor_names_a_home_that_the_nodes_cannot_write_and_takes_another_folder() {
    let site = Faulty::up(&["slurm", "site"]);
    let ran = site.user.run(&["run", "--", "true"]);
    assert!(ran.code != 0 && ran.stderr.contains("doctor --run --folder"), "{ran:#?}");
    let failed_trial = || serde_json::from_str::<Value>(&site.user.run(&["--json", "doctor", "--run"]).stdout).unwrap();
    let report = failed_trial();
    let folder = check(&report, "folder");
    assert!(report["ok"] == false && folder["message"].to_string().contains("nodes cannot write"), "{report:#}");
    assert!(folder["hint"].to_string().contains("--folder") && !report.to_string().contains("adapter"), "{report:#}");

    let report = site.user.json(&["doctor", "--run", "--folder", site.bed.path("scratch").to_str().unwrap()]);
    assert!(report["ok"] == true && check(&report, "state_visible")["status"] == "warning", "{report:#}");
    assert_eq!(site.bed.path("scratch").read_dir().unwrap().count(), 0);

    // Each node has a mount namespace of its own, in which an empty folder now covers the home.
    site.bed.sh(&format!(
        "for node in n1 n2 n3 n4; do nsenter -m -t $(cat {}/$node.pid) mount -t tmpfs -o ro none {}; done",
        site.bed.path("slurm").display(),
        site.bed.path("home").display()
    ));
    let report = failed_trial();
    assert!(check(&report, "folder")["message"].to_string().contains("nodes do not have"), "{report:#}");
}

#[test]
fn jobs_run_at_most_once_from_a_home_on_afs_or_without_hard_links() {
    let site = Faulty::up(&["slurm"]);
    site.user.write(".local/state/kept", "");
    let disk = FaultyFs::mount(site.user.path(".local/state"));
    for (key, fault) in [("afs", Fault::Afs), ("smb", Fault::NoLinks)] {
        disk.on(fault, "");
        let mut daemons = [site.user.connect(), site.user.connect_elsewhere()];
        let request = json!({"key": key, "spec": {"command": ["sh", "-c", format!("{UNTIL_GO}; exit 3")]}});
        let sent = daemons.each_mut().map(|rpc| rpc.send("job.submit", request.clone()));
        for (rpc, request) in daemons.iter_mut().zip(sent) {
            let reply = rpc.reply(request);
            assert_eq!(reply["result"]["key"], key, "{reply:#}");
        }
        assert!(disk.strikes(fault) > 0 && site.user.state(&format!("active/{key}")).exists());
        site.user.write("go", "");
        assert_eq!((daemons[0].outcome(key), site.jobs_with_key(key)), ("failed 3 null".into(), 1));
        site.user.sh("rm go");
        disk.off(fault);
    }
    site.user.run(&["stop"]).ok();
}
