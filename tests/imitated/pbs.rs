//! The PBS and Torque adapters from end to end, over the stand-in's commands. No real server takes part.

use crate::{
    support::{Ran, until},
    user::{User, end, state},
};
use std::fs::remove_file;

/// It has words that a lost reply has too.
pub(crate) const REFUSAL: &str =
    "Your project timed out.\n1. Open the portal\n2. Renew it\n3. Wait a day\n4. Submit again";

/// Runs `test` for a user of each.
pub(crate) fn on_both(test: impl Fn(&User, &str) + Sync) {
    let test = &test;
    std::thread::scope(|scope| {
        for scheduler in ["pbs", "torque"] {
            let thread = std::thread::Builder::new().name(scheduler.into());
            thread.spawn_scoped(scope, move || test(&user(scheduler), scheduler)).unwrap();
        }
    });
}

pub(crate) fn commands_of(scheduler: &str) -> String {
    format!("{}/tests/stand-ins/batch/{scheduler}/bin", env!("CARGO_MANIFEST_DIR"))
}

pub(crate) fn user(scheduler: &str) -> User {
    let user = User::new();
    let bin = commands_of(scheduler);
    let setup = format!("export PATH='{bin}':$PATH STAND_IN_BATCH_DIR=$HOME/batch");
    let rest = "default: true\npoll: {interval: 1s, min_interval: 300ms}\ninterconnects: {ib: {}, eth: {}}";
    user.write("batch/lock", "");
    user.profile("local", "scheduler: local\n");
    user.profile("big", &format!("scheduler: {scheduler}\nsetup: [{setup:?}]\n{rest}\n"));
    user
}

#[test]
fn both_conform() {
    on_both(|user, _| user.conforms("big", &[]));
}

#[test]
fn a_job_learns_its_interconnect_and_gets_the_environment_only_on_request() {
    on_both(|user, _| {
        // A node's own PATH may start with another scheduler's commands.
        for name in ["qstat", "pbsnodes"] {
            user.program(&format!("batch/node-bin/{name}"), "#!/bin/sh\nexit 1\n");
        }
        let run = |more: &str| {
            let line = format!("run {more} -- sh -c 'echo $RMPROXY_INTERCONNECT ${{SECRET-none}}'");
            Ran::of(user.typed(&line).env("SECRET", "x")).ok()
        };
        assert_eq!(run("--interconnect any"), "ib none\n", "the third fabric is not one of the profile's");
        assert_eq!(run("--interconnect eth"), "eth none\n");
        assert_eq!(run("--inherit-env"), "x\n");
        assert!(user.refused("submit --no-lint -q nowhere -- true").contains("Unknown queue"));
        assert!(user.ok("queues").contains("small") && user.ok("nodes").contains("node1"));
    });
}

#[test]
fn a_script_keeps_its_directives_and_is_named_as_qsub_names_it() {
    on_both(|user, scheduler| {
        let array = if scheduler == "pbs" { "-J 2-4:2" } else { "-t 2,4" };
        user.write("job.sh", format!("#PBS {array} -q small\n#PBS -v A=1\necho $PBS_QUEUE $A $B\n"));
        let id = user.ok("submit --env B=2 job.sh");
        assert_eq!((id.as_str(), end(user, "101[].head.example").as_str()), ("101\n", "completed"));
        assert_eq!(user.ok("logs 101[4].head"), "small 1 2\n");
        assert!(user.refused("status 101.elsewhere").contains("no job"));
    });
}

#[test]
fn arrays_are_held_cancelled_and_waited_for() {
    on_both(|user, _| {
        user.ok("submit --key parent --hold --array 1-3%1 -- sh -c 'touch up$RMPROXY_ARRAY_INDEX; until test -e $RMPROXY_ARRAY_INDEX; do sleep 0.1; done'");
        user.ok("submit --key child --after parent:any -- true");
        user.ok("cancel parent[2]");
        user.ok("release parent");
        until("the first element runs", || state(user, "parent[1]") == "running");
        user.ok("hold parent");
        user.open_gate("1");
        assert_eq!(
            [end(user, "parent[1]"), state(user, "parent[3]"), state(user, "child")],
            ["completed", "held", "queued"]
        );
        user.ok("release parent");
        until("the last element runs", || user.path("up3").exists() && state(user, "parent[3]") == "running");
        user.ok("signal -s KILL parent");
        assert_eq!(["parent[2]", "parent[3]", "child"].map(|job| end(user, job)), ["cancelled", "failed", "completed"]);
    });
}

#[test]
fn a_cancel_reaches_the_running_and_the_waiting_elements() {
    on_both(|user, _| {
        user.ok("submit --key sweep --array 1-2%1 -- sleep 60");
        until("the first element runs", || state(user, "sweep[1]") == "running");
        user.ok("cancel sweep");
        assert_eq!(["sweep[1]", "sweep[2]"].map(|job| end(user, job)), ["cancelled"; 2]);
    });
}

#[test]
fn each_is_detected_and_gets_its_section_in_a_new_profile() {
    on_both(|user, scheduler| {
        remove_file(user.path(".config/rmproxy/clusters/big.yaml")).unwrap();
        let mut init = user.typed("init --dry-run");
        init.env("PATH", format!("{}:/usr/bin:/bin", commands_of(scheduler)));
        let profile = Ran::of(init.env("STAND_IN_BATCH_DIR", user.path("batch"))).ok();
        assert!(profile.contains(&format!("\nscheduler: {scheduler}\n")), "{profile}");
        assert!(profile.contains(&format!("\n# {scheduler}:\n")), "{profile}");
    });
}

#[test]
fn a_job_times_out_and_a_foreign_one_is_followed() {
    on_both(|user, scheduler| {
        user.ok("submit --key late -t 1s -- sleep 60");
        let qsub = commands_of(scheduler) + "/qsub";
        let id = user.sh(&format!("echo 'echo foreign; exit 4' | STAND_IN_BATCH_DIR=batch '{qsub}'"));
        assert_eq!((user.attempt(&format!("wait {id}")).code, end(user, "late").as_str()), (4, "timeout"));
        assert_eq!(user.ok(&format!("logs {id}")), "foreign\n");
    });
}

#[test]
fn a_job_whose_reply_was_lost_runs_once() {
    on_both(|user, _| {
        user.write("batch/lose-reply", "");
        user.write("job.sh", "echo ran >>runs\nexit 7\n");
        user.attempt("submit --key once job.sh");
        user.attempt("submit --key once job.sh");
        assert_eq!((user.attempt("wait once").code, user.read("runs").as_str()), (7, "ran\n"));
    });
}

#[test]
fn a_server_that_is_down_changes_no_job() {
    on_both(|user, _| {
        user.ok("submit --key waiting --hold -- true");
        assert_eq!(state(user, "waiting"), "held");
        let down = user.write("batch/down", "");
        assert!(user.refused("submit -- true").contains("cannot connect"));
        until("the poll fails", || user.attempt("status").stderr.contains("cannot connect"));
        assert_eq!(state(user, "waiting"), "held");
        remove_file(down).unwrap();
        user.ok("release waiting");
        assert_eq!(end(user, "waiting"), "completed");
    });
}

#[test]
fn without_history_a_job_reports_by_itself() {
    let user = user("pbs");
    user.write("batch/no-history", "");
    assert_eq!(user.attempt("run -- sh -c 'exit 3'").code, 3);
    user.ok("submit --key waiting --hold -- true");
    assert_eq!(state(&user, "waiting"), "held");
    user.ok("cancel waiting");
    assert_eq!(end(&user, "waiting"), "cancelled");
}

#[test]
fn without_history_a_timeout_is_one_and_a_script_that_ended_is_not_queued() {
    on_both(|user, scheduler| {
        user.write("batch/no-history", "");
        user.profile("big", &user.read(".config/rmproxy/clusters/big.yaml").replace("poll: {", "poll: {grace: 1h, "));
        user.write("job.sh", "echo ran\n");
        user.ok("submit --key late -t 3s -- sleep 60");
        let ran = user.attempt("run --key script job.sh");
        let job = user.result("status script");
        assert_eq!((ran.stdout.as_str(), job["state"].as_str()), ("ran\n", Some("lost")), "{ran:#?}");
        assert!(job["reason"].as_str().unwrap().starts_with("it ran and has ended"), "{job:#}");
        assert!(ran.stderr.contains("was lost: it ran and has ended"), "{ran:#?}");
        assert_eq!(ran.stderr.matches("it ran and has ended").count(), 1, "{ran:#?}");
        assert_eq!(end(user, "late"), "timeout");
        user.ok("submit --key long -- sleep 60");
        until("the job runs", || state(user, "long") == "running");
        user.ok("cancel long");
        until("the cancel is known, without the grace period", || state(user, "long") == "cancelled");
        let setting = if scheduler == "pbs" { "job_history_enable = true" } else { "keep_completed = 300" };
        assert!(user.attempt("doctor").stdout.contains(setting));
    });
}

#[test]
fn a_sites_refusal_arrives_whole_and_frees_the_key() {
    on_both(|user, _| {
        let refuse = user.write("batch/refuse", REFUSAL);
        let said = user.refused("submit --key once -- true");
        assert!(REFUSAL.lines().all(|line| said.contains(line)), "{said}");
        remove_file(refuse).unwrap();
        assert_eq!(user.ok("run --key once -- echo ran"), "ran\n");
    });
}

#[test]
fn a_cancel_counts_although_pbs_did_not_mark_the_job_as_deleted() {
    let user = user("pbs");
    user.write("batch/unmarked-deletes", "");
    user.write("job.sh", "sleep 60\n");
    user.ok("submit --key script job.sh");
    user.ok("submit --key command -- sleep 60");
    for job in ["script", "command"] {
        until("the job runs", || state(&user, job) == "running");
        user.ok(&format!("cancel {job}"));
        assert_eq!(end(&user, job), "cancelled");
    }
}

#[test]
fn the_jobs_after_a_deleted_one_fare_as_their_conditions_say() {
    let user = user("pbs");
    let submit = |lines: &[&str]| lines.iter().for_each(|line| _ = user.ok(&format!("submit --key {line} -- true")));
    submit(&["a --hold", "b --after a", "c --after b:any", "d --after a:failure"]);
    user.ok("cancel a");
    assert_eq!(["b", "c", "d"].map(|job| end(&user, job)), ["cancelled", "completed", "completed"]);

    submit(&["e --hold", "f --after e", "g --after f:any"]);
    user.ok("cancel f");
    assert_eq!([end(&user, "g"), state(&user, "e")], ["completed", "held"]);

    submit(&["h --after e", "i --after e:any"]);
    let id = user.result("status e")["id"].as_str().unwrap().to_owned();
    user.sh(&format!("STAND_IN_BATCH_DIR=batch '{}/qdel' {id}", commands_of("pbs")));
    assert_eq!(["h", "i"].map(|job| end(&user, job)), ["cancelled", "completed"]);
}

#[test]
fn on_torque_the_jobs_after_a_cancelled_one_fare_as_their_conditions_say() {
    let user = user("torque");
    for line in ["a --hold", "b --after a", "c --after b", "d --after b:any"] {
        user.ok(&format!("submit --key {line} -- sh -c 'echo $RMPROXY_KEY >>ran'"));
    }
    user.ok("submit --key e --after a:failure -- true");
    user.ok("submit --key f --after b:failure -- true");
    user.ok("cancel a");
    assert_eq!(["b", "c"].map(|job| end(&user, job)), ["cancelled"; 2]);
    assert_eq!(["d", "e", "f"].map(|job| end(&user, job)), ["completed"; 3]);
    assert_eq!(user.read("ran").trim(), "d");
}

fn submit_all(user: &User, lines: &[&str]) {
    lines.iter().for_each(|line| _ = user.ok(&format!("submit --key {line}")));
}

#[test]
fn a_clean_up_job_runs_when_the_server_deletes_its_parent() {
    on_both(|user, _| {
        submit_all(user, &["a --hold -- false", "b --after a -- true", "any --after b:any --array 1-2 -- true"]);
        let noted = user.attempt("submit --key failure --after b:failure -- true");
        assert!(noted.stderr.contains("starts only when rmproxy's daemon has seen"), "{noted:#?}");
        submit_all(user, &["held --after b:failure --hold -- true"]);
        until("it says what it waits for", || user.result("status failure")["reason"].to_string().contains("daemon"));
        user.ok("release a");
        assert_eq!(["b", "any", "failure"].map(|job| end(user, job)), ["cancelled", "completed", "completed"]);
        assert_eq!(state(user, "held"), "held");
        user.ok("release held");
        assert_eq!(end(user, "held"), "completed");
    });
}

#[test]
fn a_clean_up_job_waits_for_a_parent_that_runs_and_is_cancelled_if_that_had_to_fail() {
    on_both(|user, _| {
        submit_all(
            user,
            &["a --hold -- true", "b --after a -- sh -c 'until test -e go; do sleep 0.1; done; touch done'"],
        );
        submit_all(user, &["any --after b:any -- test -e done", "failure --after b:failure --array 1-2 -- true"]);
        user.ok("release a");
        until("the parent runs", || state(user, "b") == "running");
        let late = user.attempt("submit --key late --after b:any -- test -e done");
        assert!(!late.stderr.contains("daemon"), "a parent that has started is left to the server: {late:#?}");
        user.open_gate("go");
        assert_eq!(["any", "late", "failure"].map(|job| end(user, job)), ["completed", "completed", "cancelled"]);
    });
}

#[test]
fn a_clean_up_job_outlasts_the_daemon_a_plain_qdel_and_a_refused_release() {
    on_both(|user, scheduler| {
        submit_all(user, &["a --hold -- true", "b --after a -- true", "c --after b:failure -- true"]);
        let id = user.result("status b")["id"].as_str().unwrap().to_owned();
        user.kill_daemon();
        user.sh(&format!("STAND_IN_BATCH_DIR=batch '{}/qdel' {id}", commands_of(scheduler)));
        let refuse = user.write("batch/refuse", "not today");
        until("the refusal is shown", || user.result("status c")["diagnostics"].to_string().contains("not today"));
        remove_file(refuse).unwrap();
        assert_eq!([end(user, "c"), state(user, "a")], ["completed", "held"]);
    });
}

/// An `mpirun` that starts one rank on the second host as Open MPI does over rsh, with the variables that `-x` names.
/// Its daemon there must find the program that started it, and that host has a temporary folder of its own.
const MPIRUN: &str = r#"#!/bin/sh
[ "$1" != --version ] || exec echo 'mpirun (Open MPI) 4.1.4'
while [ "$1" != ./rank ]; do [ "$1" != -x ] || named="$named $2='$(printenv "$2")'"; shift; done
umask 027; ulimit -S -s 4321
case ${OMPI_MCA_plm_rsh_agent%% *} in "${TMPDIR:-/tmp}"/*) exit 139 ;; esac
exec $OMPI_MCA_plm_rsh_agent node2 "cd '$PWD'; $named ./rank"
"#;

#[test]
fn ranks_on_other_hosts_get_the_jobs_variables_stack_limit_and_umask() {
    on_both(|user, _| {
        user.program("mpi/mpirun", MPIRUN);
        user.program("mpi/mpirun.openmpi", MPIRUN);
        user.program(
            "rank",
            "#!/bin/sh\necho $STAND_IN_HOST $SOLVER ${CUDA_VISIBLE_DEVICES-no} $(ulimit -s) $(umask)\n",
        );
        let setup = "export PATH=$HOME/mpi:$PATH SOLVER=fast CUDA_VISIBLE_DEVICES=1";
        user.write(
            "job.yaml",
            format!("command: [./rank]\nnodes: 2\ntasks: 2\nlauncher: openmpi\nsetup: ['{setup}']\n"),
        );
        assert_eq!(user.ok("run job.yaml"), "node2 fast no 4321 0027\n");
    });
}

#[test]
fn spare_slots_leave_no_node_without_a_rank() {
    on_both(|user, scheduler| {
        user.program("mpi/mpiexec.hydra", "#!/bin/sh\ncut -d : -f 2 \"$HYDRA_HOST_FILE\"\n");
        let size = if scheduler == "pbs" { "-lselect=2:ncpus=2:mpiprocs=2,place=scatter" } else { "-lnodes=2:ppn=2" };
        let rest = "command: ['true']\ntasks: 2\nlauncher: hydra\nsetup: ['PATH=$HOME/mpi:$PATH']";
        user.write("job.yaml", format!("{rest}\nscheduler_args: ['{size}']\n"));
        assert_eq!(user.ok("run job.yaml"), "1\n1\n");
    });
}

#[test]
fn output_is_found_in_a_folder_and_under_a_variable() {
    on_both(|user, _| {
        user.sh("mkdir logs");
        for path in ["logs/", "logs", "'logs/$PBS_JOBID.out'"] {
            user.write("job.sh", format!("#PBS -j oe -o {path}\necho ran\n"));
            assert_eq!(user.ok("run job.sh"), "ran\n", "{path}");
        }
    });
}

#[test]
fn ranks_without_a_number_of_nodes_start_under_pbs_sched() {
    let lines = user("torque").ok("run -n 6 --launcher none -- sh -c 'cat $PBS_NODEFILE'");
    assert_eq!(lines, "node1\n".repeat(3) + &"node2\n".repeat(3));
}

#[test]
fn unequal_nodes_start_under_pbs_sched() {
    let user = user("torque");
    let hosts = |size: &str| user.ok(&format!("run {size} --launcher none -- sh -c 'echo $(cat $PBS_NODEFILE)'"));
    assert_eq!(hosts("-N 2 -n 3"), "node1 node1 node2 node2\n");
    assert_eq!(hosts("-N 2 -n 5"), "node1 node1 node1 node2 node2\n");
}

#[test]
fn a_job_grows_and_shrinks() {
    on_both(|user, _| {
        user.ok("submit --key parent --elastic --launcher none -- sh -c 'a=$(proxyctl grow --key more) && echo $a && proxyctl shrink more'");
        assert_eq!((end(user, "parent"), end(user, "more")), ("completed".into(), "completed".into()));
        assert!(user.ok("logs parent").starts_with("more "));
    });
}
