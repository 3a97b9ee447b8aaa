//! Many jobs at once, `update`, free GPUs and waiting jobs, on Slurm and Grid Engine.

use crate::{
    site::{GATE, Site},
    support::until,
};
use serde_json::{Value, json};

const POLL: &str = "poll: {interval: 500ms, min_interval: 200ms, nodes_interval: 10ms}\n";

/// Has each call of these commands add its name to the file `calls`.
fn count(site: &Site, commands: &[&str]) {
    for command in commands {
        let real = site.sh(&format!("command -v {command}"));
        let text = format!("#!/bin/sh\necho {command} \"$*\" >>\"$HOME/calls\"\nexec {real} \"$@\"\n");
        site.program(&format!("bin/{command}"), &text);
    }
}

/// What `line` prints, and how many of the counted commands it runs whose line holds `words`.
fn cost(site: &Site, line: &str, words: &str) -> (usize, usize) {
    site.write("calls", "");
    let printed = site.ok(line).lines().count();
    (printed, site.read("calls").lines().filter(|call| call.contains(words)).count())
}

fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[test]
fn on_slurm() {
    let site = Site::without_profile(&["slurm"]);
    site.profile("slurm", &format!("scheduler: slurm\n{POLL}"));
    count(&site, &["scancel", "scontrol", "squeue"]);
    site.ok(&format!("submit --key gpu --gpus-per-node 1 --launcher none -- sh -c '{GATE}'"));
    site.ok("wait --started gpu");
    let mut free = column(&site.result("nodes")["nodes"], "gpus_free").as_array().unwrap().clone();
    free.sort_by_key(Value::as_u64);
    assert_eq!(free, [0, 0, 1, 2]);

    let ids: Vec<_> = (0..5).map(|n| site.ok(&format!("submit -J w{n} --after gpu:any -- touch ran"))).collect();
    site.ok("submit --key array -J array --array 1-3 -q debug -t 5m --after gpu:any -- touch ran");
    let outside = site.sh("sbatch --parsable --hold -J desktop -o %x.log --wrap true");
    assert_eq!(column(&site.result("queues")["queues"], "jobs_waiting"), json!([6, 3]));
    assert_eq!(cost(&site, "hold --all", "scontrol hold"), (6, 1));
    site.slurm_shows(&ids[4], "Reason=JobHeldUser");
    assert_eq!(cost(&site, &format!("release {}", ids.join(" ")), "scontrol release"), (5, 1));
    assert!(!site.read("calls").contains("--jobs="), "{}", site.read("calls"));

    // Each needs its own order: `debug` allows 30 minutes.
    site.write("job.sh", "#!/bin/sh\n#SBATCH -J old -o %x.out -t 60 --comment=mine\necho hello\n");
    let id = site.ok("submit --key script --hold job.sh");
    let submitted = site.sh(&format!("squeue -h -j {id} -o %V"));
    assert!(site.ok("update script -t 90s -q debug -J new").contains("2m and the queue debug and the name new"));
    site.slurm_shows(&id, &format!("TimeLimit=00:02:00 Partition=debug JobName=new SubmitTime={submitted}"));
    assert!(site.refused("update script -t 2h").contains("`proxyctl queues`"));
    assert!(site.refused("update script -t 1m -q nowhere").contains("only the time could be changed"));
    site.ok("update script -t 2h -q batch");
    site.ok("update array -t 10m -J renamed");
    site.ok(&format!("update {outside} -J session"));
    assert!(site.result(&format!("status {outside}"))["stdout"].as_str().unwrap().ends_with("/desktop.log"));
    assert!(site.refused("update gpu -t 1h").contains("its state is running"));
    site.kill_daemon();
    site.ok("release script");
    let job = site.result("wait script");
    assert_eq!(json!([job["name"], job["queue"], job["time_limit_seconds"]]), json!(["new", "batch", 7200]));
    assert_eq!([site.ok("logs script"), site.sh("cat old.out")], ["hello", "hello"]);

    site.write("calls", "");
    let all = site.typed("cancel --all");
    assert!(all.stdout.lines().count() == 7 && all.stderr.contains(&format!("proxyctl: {outside};")), "{all:#?}");
    assert_eq!(site.read("calls").matches("scancel").count(), 1);
    assert_eq!(site.typed(&format!("wait gpu array {}", ids.join(" "))).code, 123);
    assert_eq!(site.result("status --state cancelled")["jobs"].as_array().unwrap().len(), 7);
    assert!(!site.path("ran").exists());
    assert_eq!(site.ok("cancel --name session"), format!("cancelled job {outside} (session)"));

    let custom = include_str!("../../profiles/slurm-as-custom.yaml");
    site.profile("custom", &format!("{custom}\n{POLL}"));
    let id = site.ok("--cluster custom submit --key custom -N 4 -n 4 -t 5m --scheduler-arg --begin=now+1hour -- true");
    site.ok("update custom -t 7m");
    site.slurm_shows(&id, "TimeLimit=00:07:00");
    assert!(site.refused("update custom -J other").contains("custom.control.update.name"));
}

#[test]
fn on_grid_engine() {
    let site = Site::without_profile(&["sge"]);
    site.profile("ge", &format!("scheduler: gridengine\n{POLL}"));
    let complexes = site.bed.path("complexes").display().to_string();
    site.bed.sh(&format!(
        "{{ qconf -sc; echo 'gpu gpu INT <= YES JOB 0 0'; }} >{complexes} && qconf -Mc {complexes} &&
        qconf -aattr exechost complex_values gpu=4 localhost"
    ));
    count(&site, &["qdel", "qhold", "qrls"]);
    site.ok(&format!("submit --key gpu --gpus-per-node 1 -- sh -c '{GATE}'"));
    site.ok("wait --started gpu");
    until("a GPU is taken", || site.result("nodes")["nodes"][0]["gpus_free"] == 3);

    (0..3).for_each(|n| _ = site.ok(&format!("submit -J w{n} --after gpu:any -- true")));
    site.ok("submit -J warray --array 1-3 -q ib.q --after gpu:any -- true");
    assert_eq!(column(&site.result("queues")["queues"], "jobs_waiting"), json!([6, 3]));
    assert_eq!(cost(&site, "hold --name 'w*'", "qhold"), (4, 1));
    assert_eq!(cost(&site, "release --state held", "qrls"), (4, 1));

    site.write("job.sh", "#!/bin/sh\n#$ -cwd -N old -l h_rt=600,h_vmem=1G\necho $QUEUE\n");
    let id = site.ok("submit --key script --hold job.sh");
    site.ok("update script -t 90s -q myri.q -J 'new name'");
    let shown = site.sh(&format!("qstat -j {id}"));
    assert!(["h_rt=90", "h_vmem=1G", "new_name", "rmproxy="].iter().all(|it| shown.contains(it)), "{shown}");
    assert!(site.refused("update script -q nowhere.q").contains("nowhere.q"));
    site.kill_daemon();
    site.ok("release script");
    assert_eq!(site.result("wait script")["name"], "new name");
    assert_eq!(site.ok("logs script"), "myri.q");

    assert_eq!(cost(&site, "cancel --all", "qdel"), (5, 1));
    until("all are cancelled", || site.result("status --state cancelled")["jobs"].as_array().unwrap().len() == 5);
}
