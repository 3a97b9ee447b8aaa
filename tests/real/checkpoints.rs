//! Jobs that save before their time limit, and have Slurm run them again.

use crate::{
    site::{Site, with_and_without_accounting},
    support::{Ran, is_alive, until},
};

/// Types a command. Meanwhile it spares requeued jobs the two minutes for which Slurm keeps them waiting.
fn hurried(site: &Site, line: &str) -> Ran {
    std::thread::scope(|scope| {
        let typing = scope.spawn(|| site.typed(line));
        until("the command ends", || {
            // A node refuses a job in the second in which it has ended that job.
            // One that was hurried can still show its old reason, and then starts during the pause.
            site.bed
                .sh("ids=$(squeue -h -r -o '%i %T %r' | sed -n 's/ PENDING BeginTime//p'); [ -z \"$ids\" ] || sleep 2
                for id in $ids; do scontrol update job=$id StartTime=now || true; done");
            typing.is_finished()
        });
        typing.join().unwrap()
    })
}

#[test]
fn all_ranks_of_each_launcher_save_and_the_job_goes_on() {
    let site = Site::up(&["slurm"]);
    site.write("saving.c", include_str!("../programs/saving_mpi.c"));
    site.sh("mpicc.openmpi saving.c -o openmpi && mpicc.mpich saving.c -o mpich");
    for (launcher, program) in [("srun", "openmpi"), ("openmpi", "openmpi"), ("hydra", "mpich")] {
        let checkpoint = "{signal: USR1, before: 59m48s, max_restarts: 3}";
        let spec = format!("{{command: [./{program}, 1], nodes: 2, time: 1h, checkpoint: {checkpoint}}}");
        site.write("job.yaml", spec);
        let ran = hurried(&site, &format!("run --key {launcher} --launcher {launcher} job.yaml"));
        assert_eq!((ran.code, ran.stdout.as_str()), (0, "2 ranks saved\n2 ranks finished\n"), "{launcher}: {ran:#?}");
        assert_eq!(site.reaches(launcher, "completed")["attempt"], 2);
        site.sh("rm saved");
    }
}

const SAVING: &str = r#"-t 1h --checkpoint-before 59m55s -- sh -c 'trap "echo saved $RMPROXY_ATTEMPT; exit 0" USR1
    while [ $RMPROXY_ATTEMPT -lt ${RMPROXY_ARRAY_INDEX:-9} ]; do sleep 0.1; done; echo finished'"#;

with_and_without_accounting!(a_job_whose_restarts_run_out_has_timed_out);
fn a_job_whose_restarts_run_out_has_timed_out(site: Site) {
    let id = site.ok(&format!("submit --key a --max-restarts 1 {SAVING}"));
    site.ok("submit --key child --after a -- true");
    assert_eq!(hurried(&site, "wait a").code, 124);
    let job = site.reaches("a", "timeout");
    assert!(job["attempt"] == 2 && job["reason"].as_str().unwrap().contains("no restart is left"), "{job:#}");
    assert_eq!(site.ok("logs a"), "saved 1\nsaved 2");
    site.reaches("child", "cancelled");
    site.slurm_shows(&id, "JobState=FAILED Restarts=1");
}

#[test]
fn each_element_restarts_by_itself_also_past_slurms_limit() {
    let site = Site::up(&["slurm"]);
    site.ok(&format!("submit --key a -a 1,2,5000 --max-restarts 1 {SAVING}"));
    assert_eq!(hurried(&site, "wait a").code, 124);
    let logs = ["1", "2", "5000"].map(|index| site.ok(&format!("logs 'a[{index}]'")));
    assert_eq!(logs, ["finished", "saved 1\nfinished", "saved 1\nsaved 2"]);
    assert_eq!(site.sh("ls -A | grep -e sh- -e .rmproxy-"), "sh-1.err\nsh-1.out");
}

#[test]
fn the_ranks_of_an_element_get_the_signal_once_while_other_elements_wait() {
    let site = Site::up(&["slurm"]);
    site.write("count", "trap 'echo saved' USR1; [ $RMPROXY_ATTEMPT = 2 ] || for i in $(seq 14); do sleep 1; done");
    site.ok("submit --key a -a 1-3 --hold -n 2 -t 1h --checkpoint-before 59m55s -- sh count");
    site.ok("release 'a[2]'");
    assert_eq!((hurried(&site, "wait 'a[2]'").code, site.ok("logs 'a[2]'")), (0, "saved\nsaved".into()));
    assert_eq!(site.result("status 'a[2]'")["attempt"], 2);
}

#[test]
fn a_cancel_or_a_refused_requeue_ends_the_job() {
    let site = Site::up(&["slurm"]);
    let slow = "trap 'touch saving' USR1; trap 'exit 0' TERM; while :; do sleep 0.1; done";
    let id = site.ok(&format!("submit --key a -t 1h --checkpoint-before 59m55s -- sh -c \"{slow}\""));
    until("the program saves", || site.path("saving").exists());
    site.ok("cancel a");
    site.reaches("a", "cancelled");
    site.slurm_shows(&id, "Restarts=0");

    let id = site.ok(&format!("submit --key b --hold {SAVING}"));
    site.sh(&format!("scontrol update job={id} Requeue=0"));
    site.ok("release b");
    assert_eq!(site.reaches("b", "timeout")["reason"], "it is not finished, and could not be requeued");
}

#[test]
fn nothing_outlives_its_attempt() {
    let site = Site::up(&["slurm"]);
    // Each rank ignores both signals, leaves an orphan, and names the processes of earlier attempts that still run.
    let stubborn = r#"trap '' USR1 TERM
        for pid in $(cat pids.$((RMPROXY_ATTEMPT - 1)) 2>/dev/null); do grep -qs . /proc/$pid/cmdline && echo $pid; done
        (setsid sleep 300 >/dev/null 2>&1 & echo $! $$ $PPID >>pids.$RMPROXY_ATTEMPT)
        [ $RMPROXY_ATTEMPT = 2 ] || exec sleep 300"#;
    site.write("stubborn", stubborn);
    for launcher in ["openmpi", "none"] {
        let tasks = if launcher == "none" { 1 } else { 2 };
        // The script keeps to the first limit, and Slurm to the second.
        let flags = format!("--launcher {launcher} -n {tasks} -t 14s --checkpoint-before 4s --scheduler-arg=--time=60");
        let ran = hurried(&site, &format!("run --key {launcher} {flags} -- sh stubborn"));
        assert_eq!((ran.code, ran.stdout.as_str()), (0, ""), "{launcher}: {ran:#?}");
        assert_eq!(site.reaches(launcher, "completed")["attempt"], 2);
        let pids = site.sh("cut -d' ' -f1,2 pids.1 pids.2; rm pids.*");
        assert!(pids.split_whitespace().all(|pid| !is_alive(pid.parse().unwrap())), "{launcher}: {pids}");
    }
}

#[test]
fn grid_engine_refuses_it_by_name() {
    let site = Site::without_profile(&["sge"]);
    assert!(site.refused("submit -t 1h --checkpoint -- true").contains("`checkpoint`: this cluster (gridengine)"));
    assert!(site.ok("--json clusters").contains("\"checkpoint\""));
}
