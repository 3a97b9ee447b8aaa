//! The binary on a real Grid Engine.

use crate::{
    site::{Site, sorted},
    support::eventually,
};
use serde_json::{Value, json};

/// Jobs inherit the testbed's variables, which keep MPI on the loopback interface.
const PROFILE: &str = "scheduler: gridengine
poll: {interval: 500ms, min_interval: 200ms}
defaults: {inherit_env: true}
interconnects: {ib: {match: mpi_ib}, myri: {match: mpi_myri}}
";

fn site() -> Site {
    let site = Site::without_profile(&["sge"]);
    site.profile("ge", PROFILE);
    site
}

fn submit(site: &Site, line: &str) -> String {
    site.ok(&format!("submit {line}"))
}

fn await_empty_queue(site: &Site) {
    eventually("the queue is empty", || site.sh("qstat").trim().is_empty().then_some(()));
}

fn reason(job: &Value) -> &str {
    job["reason"].as_str().unwrap_or_default()
}

#[test]
fn it_conforms() {
    site().conforms("ge", &[]);
}

#[test]
fn it_is_detected_beside_a_slurm_that_has_no_configuration() {
    let site = Site::without_profile(&["sge"]);
    let clusters = site.result("clusters");
    let names: Vec<_> = clusters["clusters"].as_array().unwrap().iter().map(|cluster| &cluster["name"]).collect();
    assert_eq!(names, ["gridengine", "local"]);
    assert_eq!(site.ok("run -- sh -c 'echo $ENVIRONMENT'"), "BATCH");
    assert_eq!(site.result("nodes")["nodes"][0]["queues"], json!(["ib.q", "myri.q"]));
    assert_eq!(site.result("queues")["queues"][1]["cpus"], 4);
    site.ok("init");
    assert!(site.sh("grep -rh 'choose from' --include=*.yaml .").contains("mpi_ib mpi_myri"));
}

#[test]
fn output_is_found_in_the_home_of_the_account_when_the_variable_names_another() {
    let site = site();
    // Testbeds share that home and count their jobs alike, so the script's name is this one's own.
    let name = format!("at-home-{}", site.sh("echo $SGE_QMASTER_PORT-$$").trim());
    site.write(&format!("{name}.sh"), "#!/bin/sh\npwd\n");
    let home = site.ok(&format!("run {name}.sh"));
    assert_ne!(home, site.sh("echo $HOME").trim());
    assert_eq!(site.sh(&format!("cat {home}/{name}.sh.o* && rm {home}/{name}.sh.[oe]*")).trim(), home);
}

#[test]
fn both_mpis_run_in_a_parallel_environment() {
    let site = site();
    site.build_hello_mpi(&site.home);
    site.sh("mpicc.mpich hello_mpi.c -o hello_mpich && mkdir mpich && ln -s $(command -v mpiexec.hydra) mpich/mpirun");
    site.sh("ln -s $(command -v hydra_pmi_proxy) mpich/");
    for line in ["-- ./hello_mpi", "--setup 'PATH=$PWD/mpich:$PATH' -- ./hello_mpich", "-c 2 -- ./hello_mpi"] {
        let output = site.ok(&format!("run -n 2 {line}"));
        let ranks: Vec<_> = sorted(&output).iter().map(|line| &line[..11]).collect();
        assert_eq!(ranks, ["rank 0 of 2", "rank 1 of 2"], "{line}");
    }
    // The limit is the job's whole memory only if each slot asked for its share.
    assert_eq!(site.ok("run -c 4 --memory 2G -- sh -c 'echo $NSLOTS $(ulimit -v)'"), "4 2097152");
}

#[test]
fn a_job_gets_the_interconnect_that_is_free() {
    let site = site();
    let show = "-n 2 --launcher none -- sh -c 'echo $PE $RMPROXY_INTERCONNECT'";
    for (busy, free) in [("ib", "myri"), ("myri", "ib")] {
        let blocker = submit(&site, &format!("--interconnect {busy} -n 4 --launcher none -- sleep 300"));
        site.reaches(&blocker, "running");
        assert_eq!(site.ok(&format!("run --interconnect any {show}")), format!("mpi_{free} {free}"));
        site.ok(&format!("cancel {blocker}"));
        site.reaches(&blocker, "cancelled");
    }
}

#[test]
fn the_codes_99_and_100_neither_rerun_nor_wedge_a_command() {
    let site = site();
    for code in [99, 100] {
        assert_eq!(site.typed(&format!("run -- sh -c 'echo {code} >>runs; exit {code}'")).code, code);
        assert_eq!(site.typed(&format!("run --setup 'exit {code}' -- true")).code, code);
    }
    await_empty_queue(&site);
    assert_eq!(site.sh("cat runs").trim(), "99\n100");
}

#[test]
fn an_error_state_ends_the_wait_and_says_what_remains() {
    let site = site();
    site.sh("mkdir doomed");
    let id = submit(&site, "--hold --stderr doomed/log -- true");
    site.sh("rm -r doomed");
    site.ok(&format!("release {id}"));
    let command = site.reaches(&id, "failed");
    assert!(reason(&command).contains("doomed/log"), "{command:#}");
    await_empty_queue(&site);

    site.write("stop.sh", "#!/bin/sh\n#$ -cwd\nexit 100\n");
    let id = submit(&site, "stop.sh");
    let script = site.reaches(&id, "failed");
    assert!(reason(&script).ends_with(&format!("until `qdel {id}`")) && script["exit_code"] == 100, "{script:#}");
    assert!(site.sh("qstat").contains("Eqw"));
}

#[test]
fn a_time_limit_a_cancel_and_a_kill_are_told_apart() {
    let site = site();
    let [late, cancelled, killed] = ["--time 2s", "", ""].map(|flag| submit(&site, &format!("{flag} -- sleep 300")));
    site.reaches(&cancelled, "running");
    for (verb, state, letter) in [("suspend", "suspended", "s"), ("resume", "running", "r")] {
        site.ok(&format!("{verb} {cancelled}"));
        eventually(state, || (site.reaches(&cancelled, state)["native_state"] == letter).then_some(()));
    }
    assert!(site.refused(&format!("requeue {cancelled}")).contains("-r y"));
    site.ok(&format!("cancel {cancelled}"));
    site.reaches(&killed, "running");
    site.sh(&format!("qdel {killed}"));
    site.reaches(&late, "timeout");
    site.reaches(&cancelled, "cancelled");
    assert_eq!(site.reaches(&killed, "failed")["signal"], 9);
}

#[test]
fn a_requeued_job_runs_again() {
    let site = site();
    let id = submit(&site, "--scheduler-arg=-r --scheduler-arg=y -- sh -c '[ $RMPROXY_ATTEMPT = 2 ] || sleep 300'");
    site.reaches(&id, "running");
    site.ok(&format!("requeue {id}"));
    assert_eq!(site.reaches(&id, "completed")["attempt"], 2);
}

#[test]
fn a_child_runs_only_if_its_parent_ends_as_required() {
    let site = site();
    // Its task succeeds, and leaves a record of its own.
    let parent = submit(&site, "--hold -n 2 --launcher none -- sh -c 'qrsh -inherit localhost true; exit 3'");
    let child = |parent: &str, on: &str| {
        let spec = json!({"command": ["touch", on], "after": [{"job": parent, "on": on}]});
        site.write("child.json", spec.to_string());
        submit(&site, "child.json")
    };
    let [success, failure, any] = ["success", "failure", "any"].map(|on| child(&parent, on));
    let grandchild = child(&success, "success");
    eventually("the child waits", || reason(&site.reaches(&any, "queued")).contains("waits for").then_some(()));
    site.ok(&format!("release {parent}"));
    for (id, state) in [(success, "cancelled"), (grandchild, "cancelled"), (failure, "completed"), (any, "completed")] {
        site.reaches(&id, state);
    }
    assert_eq!(site.sh("ls success failure any 2>/dev/null || true").trim(), "any\nfailure");
}

#[test]
fn a_script_keeps_its_directives_and_its_output_is_found() {
    let site = site();
    site.sh("mkdir logs");
    let script =
        "#!/bin/sh\n#$ -cwd -j y\n#$ -o logs\necho \"$JOB_NAME $A\"\nuntil [ -e go ]; do sleep 1; done\nexit 4\n";
    site.write("01 run.sh", script);
    let id = submit(&site, "--env 'A=1,2 $x' '01 run.sh'");
    eventually("it has written", || (site.typed(&format!("logs {id}")).stdout == "_01_run.sh 1,2 $x\n").then_some(()));
    site.write("go", "");
    assert_eq!(site.reaches(&id, "failed")["exit_code"], 4);

    site.write("array.sh", "#!/bin/sh\n#$ -t 2-6:2 -cwd\necho $SGE_TASK_ID\n");
    let id = submit(&site, "array.sh");
    assert_eq!(site.reaches(&id, "completed")["array"]["counts"], json!({"completed": 3}));
    assert_eq!(site.ok(&format!("logs '{id}[4]'")), "4");
}

#[test]
fn a_verifiers_refusal_arrives_whole_and_frees_the_key() {
    let site = site();
    let verifier = "#!/bin/sh
        while read -r word _; do
            case $word in
            START) echo STARTED ;;
            BEGIN) echo 'LOG INFO See the wiki'; echo 'RESULT STATE REJECT Every job needs a timeout' ;;
            QUIT) exit ;;
            esac
        done";
    site.write(".sge_request", format!("-jsv {}\n", site.program("verify", verifier).display()));
    let said = site.refused("submit --key once -- true");
    assert!(said.contains("See the wiki") && said.contains("Every job needs a timeout"), "{said}");
    site.sh("rm .sge_request");
    assert_eq!(site.ok("run --key once -- echo ran"), "ran");
}
