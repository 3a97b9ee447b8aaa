//! The LSF adapter from end to end, over the stand-in's commands. No real LSF takes part.

use crate::{
    pbs::REFUSAL,
    support::until,
    user::{User, end, state},
};
use std::fs::remove_file;

pub(crate) fn user() -> User {
    let user = User::new();
    let bin = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stand-ins/batch/lsf/bin");
    let setup = format!("export PATH='{bin}':$PATH STAND_IN_BATCH_DIR=$HOME/lsf LSB_DISPLAY_YEAR=Y");
    let rest = "default: true\npoll: {interval: 300ms, min_interval: 100ms}\ninterconnects: {ib: {}, eth: {}}";
    user.write("lsf/lock", "");
    user.profile("local", "scheduler: local\n");
    user.profile("lsf", &format!("setup: [{setup:?}]\n{rest}\n"));
    user
}

#[test]
fn it_conforms() {
    user().conforms("lsf", &[]);
}

#[test]
fn a_command_job_gives_its_output_code_and_interconnect() {
    let user = user();
    let ran = user.attempt("run --interconnect any -- sh -c 'echo $RMPROXY_INTERCONNECT ${LSB_NTRIES-none}; exit 3'");
    assert_eq!((ran.code, ran.stdout.as_str()), (3, "ib none\n"), "{}", ran.stderr);
    assert!(user.refused("submit -q nowhere -- true").contains("has no queue"));
    assert!(user.refused("submit --no-lint -q nowhere -- true").contains("No such queue"));
}

#[test]
fn a_script_is_read_with_its_directives() {
    let user = user();
    user.write(
        "job.sh",
        "#!/bin/sh\n#BSUB -J \"sweep[2-4:2]\" -q short\n#BSUB -o out.%I\necho $LSB_QUEUE $LSB_JOBINDEX\n",
    );
    user.ok("submit --key sweep job.sh");
    assert_eq!(end(&user, "sweep"), "completed");
    assert_eq!(user.ok("logs 'sweep[4]'"), "short 4\n");
}

#[test]
fn held_elements_are_cancelled_and_released_and_settle_their_dependants() {
    let user = user();
    user.ok("submit --key parent --hold --array 1-2 -- true");
    user.ok("submit --key child --after parent -- true");
    assert_eq!(state(&user, "parent"), "held");
    user.ok("hold child");
    user.ok("release child");
    user.ok("cancel 'parent[1]'");
    user.ok("release parent");
    assert_eq!(
        ["'parent[1]'", "'parent[2]'", "child"].map(|job| end(&user, job)),
        ["cancelled", "completed", "cancelled"]
    );
}

#[test]
fn a_running_job_is_suspended_cancelled_or_timed_out() {
    let user = user();
    // Only here: with short minutes, any job that has a limit reaches it on a busy machine.
    let profile = user.read(".config/rmproxy/clusters/lsf.yaml");
    user.profile("lsf", &profile.replace("export ", "export STAND_IN_LSF_MINUTE=1 "));
    user.ok("submit --key late -t 1m -- sleep 60");
    user.ok("submit --key long -- sleep 60");
    until("the job runs", || state(&user, "long") == "running");
    user.ok("suspend long");
    assert_eq!(state(&user, "long"), "suspended");
    user.ok("resume long");
    user.ok("cancel long");
    assert_eq!([end(&user, "long"), end(&user, "late")], ["cancelled", "timeout"]);
}

#[test]
fn a_job_whose_reply_was_lost_runs_once_and_is_found_in_the_history() {
    let user = user();
    user.write("lsf/lose-reply", "");
    user.write("lsf/forget", "");
    user.write("job.sh", "#BSUB -o /dev/null\necho ran >>runs\nexit 7\n");
    user.attempt("submit --key once job.sh");
    user.attempt("submit --key once job.sh");
    assert_eq!((user.attempt("wait once").code, user.read("runs").as_str()), (7, "ran\n"));
}

#[test]
fn an_esubs_refusal_arrives_whole_and_frees_the_key() {
    let user = user();
    let refuse = user.write("lsf/refuse", REFUSAL);
    let said = user.refused("submit --key once -- true");
    assert!(REFUSAL.lines().all(|line| said.contains(line)), "{said}");
    remove_file(refuse).unwrap();
    assert_eq!(user.ok("run --key once -- echo ran"), "ran\n");
}

#[test]
fn a_submit_is_refused_while_lsf_is_down() {
    let user = user();
    user.ok("queues");
    let down = user.write("lsf/down", "");
    assert!(user.refused("submit -- true").contains("LSF is down"));
    remove_file(down).unwrap();
    assert_eq!(user.ok("run -- echo back"), "back\n");
}

#[test]
fn a_job_grows_and_shrinks() {
    let user = user();
    user.ok("submit --key parent --elastic --launcher none -- sh -c 'a=$(proxyctl grow --key more) && echo $a && proxyctl shrink more'");
    assert_eq!((end(&user, "parent"), end(&user, "more")), ("completed".into(), "completed".into()));
    assert!(user.ok("logs parent").starts_with("more "));
}
