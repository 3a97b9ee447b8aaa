//! The control verbs.

use crate::{
    site::{Site, with_and_without_accounting},
    support::{eventually, until},
};
use std::fs;

const LISTENER: &str = "import os, signal, time
for s in signal.SIGUSR1, signal.SIGHUP: signal.signal(s, lambda s, _: print('got', s, flush=True))
print(os.getpid(), flush=True)
time.sleep(600)";

#[test]
fn signals_arrive_once_and_suspend_stops_the_program() {
    let site = Site::up(&["slurm"]);
    site.write("listener.py", LISTENER);
    site.write("step.sh", "#!/bin/sh\nsrun python3 listener.py\n");
    site.write("bare.sh", "#!/bin/sh\ntrap : USR1 HUP\npython3 listener.py\n");
    let jobs = [
        ("none", "--launcher none -- python3 listener.py"),
        ("bash", "--setup true -- python3 listener.py"),
        ("srun", "--launcher srun -- python3 listener.py"),
        ("array", "--launcher srun -a 1 -- python3 listener.py"),
        ("step", "step.sh"),
        ("bare", "bare.sh"),
    ];
    let exercise = |key: &str, job: &str| {
        site.ok(&format!("submit --key {key} {job}"));
        let output = || site.typed(&format!("logs {key}")).stdout;
        let pid = eventually("the program listens", || Some(output().split_once('\n')?.0.to_owned()));
        for (signal, said) in [("USR1", "got 10\n"), ("HUP", "got 1\n")] {
            site.ok(&format!("signal -s {signal} {key}"));
            until(&format!("{key} has {signal}"), || output().contains(said));
        }
        let is_stopped = || fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") T ");
        site.ok(&format!("suspend {key}"));
        site.reaches(key, "suspended");
        until(&format!("{key} is stopped"), is_stopped);
        site.ok(&format!("resume {key}"));
        site.reaches(key, "running");
        until(&format!("{key} goes on"), || !is_stopped());
        site.ok(&format!("cancel {key}"));
        assert_eq!(site.typed(&format!("wait {key}")).code, 123, "{key}");
        assert_eq!(output().matches("got 1").count(), 2, "{key}: {}", output());
    };
    std::thread::scope(|scope| jobs.into_iter().for_each(|(key, job)| _ = scope.spawn(move || exercise(key, job))));
}

with_and_without_accounting!(a_job_is_held_released_requeued_and_cancelled);
fn a_job_is_held_released_requeued_and_cancelled(site: Site) {
    let id = site.ok("submit --key wide -N 4 --exclusive -- sleep 600");
    site.reaches("wide", "running");
    site.ok(r#"submit --key next -- sh -c 'trap "exit 0" TERM; touch up; sleep 600 & wait'"#);
    until("the reason shows", || {
        site.result("status next")["reason"].as_str().is_some_and(|why| why.contains("esources"))
    });
    assert_eq!(site.result("hold next")["state"], "held");
    assert!(site.typed("--json suspend next").stdout.contains("invalid_state"));

    site.ok("requeue wide");
    assert_eq!(site.reaches("wide", "queued")["attempt"], 2);
    site.slurm_shows(&id, "Restarts=1");
    site.ok("cancel wide");
    site.reaches("wide", "cancelled");

    let id = site.result("release next")["id"].take();
    until("the program has set its trap", || site.path("up").exists());
    site.sh(&format!("scancel {id}"));
    assert_eq!(site.typed("wait next").code, 123, "the program exits with 0, yet the job was cancelled");

    for verb in ["cancel", "hold"] {
        assert!(site.refused(&format!("{verb} 9999999")).contains("9999999"));
    }
}

#[test]
fn a_hold_straight_after_a_requeue_reaches_what_slurm_still_cleans_up() {
    let site = Site::up(&["slurm"]);
    // Each is COMPLETING until Slurm's KILL.
    site.write("stubborn.sh", "#!/bin/sh\ntrap '' TERM\ntouch up$SLURM_ARRAY_TASK_ID\nsleep 600\n");
    let plain = site.ok("submit --key plain stubborn.sh");
    let array = site.ok("submit --key array -a 1-2%1 stubborn.sh");
    until("the scripts run", || site.path("up").exists() && site.path("up1").exists());
    for (key, running) in [("plain", "plain"), ("array", "array[1]")] {
        site.reaches(running, "running");
        site.ok(&format!("requeue {key}"));
        site.ok(&format!("hold {key}"));
    }
    site.await_clean_up();
    for id in [plain, format!("{array}_1")] {
        site.slurm_shows(&id, "JobState=PENDING Priority=0");
    }
}

#[test]
fn nodes_name_the_jobs_on_them() {
    let site = Site::up(&["slurm"]);
    site.ok("submit --key wide -N 2 -C myri --launcher none -- sleep 1000");
    let outside = site.sh("sbatch --parsable -w n1 --wrap 'sleep 1000'");
    let expected = serde_json::json!([[outside], [], ["wide"], ["wide"]]);
    crate::support::until("the nodes show the jobs", || {
        site.ok("status");
        let nodes = site.result("nodes");
        expected
            == nodes["nodes"].as_array().unwrap().iter().map(|node| node["jobs"].clone()).collect::<serde_json::Value>()
    });
    let clusters = site.result("--cluster slurm clusters");
    assert_eq!(clusters["clusters"][0]["capabilities"]["directive_prefix"], "#SBATCH");
}

#[test]
fn any_id_that_squeue_prints_names_its_job_and_a_piece_is_not_taken_for_the_whole() {
    let site = Site::up(&["slurm"]);
    site.write("het.sh", "#!/bin/sh\n#SBATCH -n 1\n#SBATCH hetjob\n#SBATCH -n 1\n");
    site.ok("submit --hold het.sh");
    site.sh("for indices in 1-9%2 1,3,8-9 4; do sbatch -H -a $indices --wrap true; done");
    let printed = site.sh("squeue -h -o %i");
    assert_eq!(crate::site::sorted(&printed), ["1+0", "1+1", "3_[1-9%2]", "4_[1,3,8-9]", "5_[4]"]);
    for (id, job) in [("1+0", "1"), ("1+1", "1"), ("3_[1-9%2]", "3"), ("4_[1,3,8-9]", "4"), ("5_[4]", "5[4]")] {
        assert_eq!(site.result(&format!("status '{id}'"))["id"], job);
    }
    assert_eq!(site.result("status 1.batch")["id"], "1");
    for piece in ["1+1", "1.0", "3_[1-2]"] {
        assert!(site.refused(&format!("cancel '{piece}'")).contains("only a piece"));
    }
    assert_eq!(site.sh("squeue -h -o %i"), printed);
    site.ok("cancel 1+0");
    site.reaches("1", "cancelled");

    site.ok("run --key sweep -a 1-2 -- true");
    let own_id = site.sh("squeue -h -t all -j 6_1 -o %A");
    assert_ne!(own_id, "6");
    for id in [own_id.as_str(), "6_1.batch"] {
        assert_eq!(site.result(&format!("status {id}"))["id"], "6[1]");
    }
}

#[test]
fn ids_that_grid_engine_prints_name_their_jobs() {
    let site = Site::without_profile(&["sge"]);
    let printed = site.sh("qsub -terse -h -t 1-3 -b y true");
    assert_eq!(printed, "1.1-3:1");
    assert_eq!(site.result("--cluster gridengine status 1.1-3:1")["id"], "1");
    assert!(site.refused("--cluster gridengine cancel 1.2-3:1").contains("only a piece"));
    assert_eq!(site.result("--cluster gridengine status 1.2")["id"], "1[2]");
}
