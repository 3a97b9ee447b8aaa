//! Jobs that grow and shrink, and `MPI_Comm_spawn` onto their new hosts.

use crate::{
    site::{GATE, Site, sorted},
    support::{Ran, eventually, until},
};
use serde_json::{Value, json};

/// Builds the example, and gives the options that it needs to run.
fn with_open_mpi(site: &Site) -> String {
    site.write("grow.c", include_str!("../../examples/grow/grow.c"));
    site.sh("mpicc.openmpi -Wall -Werror grow.c -o grow");
    "--elastic -t 10m --env OMPI_MCA_hwloc_base_binding_policy=none --env OMPI_MCA_mpi_yield_when_idle=1".into()
}

fn with_mpich(site: &Site) -> String {
    site.write("grow.c", include_str!("../../examples/grow/grow.c"));
    let mpich = &site.env["TESTBED_MPICH"];
    assert!(std::path::Path::new(mpich).exists(), "{mpich} is missing: run `tests/testbed install`");
    site.sh(&format!("MPICH_CC=gcc {mpich}/bin/mpicc -Wall -Werror grow.c -o grow"));
    format!(
        "--elastic -t 10m --env FI_PROVIDER=tcp --env FI_TCP_IFACE=lo --setup 'export PATH={mpich}/bin:$PATH LD_LIBRARY_PATH={mpich}/lib'"
    )
}

/// Runs the example as the job `master`, and gives the pairs of a master's host and its worker's, and the last line.
fn run_example(site: &Site, options: &str, arguments: &str) -> (Vec<(String, String)>, String) {
    let output = site.ok(&format!("run --key master {options} -- ./grow {arguments}"));
    let pairs = |between: &str| -> Vec<_> {
        let pairs = sorted(&output).into_iter().filter_map(|line| line.split_once(between));
        pairs.map(|(master, worker)| (master.to_owned(), worker.to_owned())).collect()
    };
    let heard = pairs(" heard from a worker on ");
    assert_eq!(heard, pairs(" was granted "), "{output}");
    for allocation in site.result("status master")["allocations"].as_array().unwrap() {
        site.reaches(allocation.as_str().unwrap(), "completed");
    }
    (heard, output.lines().find(|line| line.starts_with("workers in all")).unwrap_or_default().into())
}

fn pairs(expected: &[(&str, &str)]) -> Vec<(String, String)> {
    expected.iter().map(|(master, worker)| (master.to_string(), worker.to_string())).collect()
}

/// Starts the job `parent`, which ends when the file `go` exists.
fn start_parent(site: &Site, options: &str) -> Value {
    site.ok(&format!("submit --key parent {options} -- sh -c '{GATE}'"));
    site.reaches("parent", "running")
}

fn await_empty_queue(site: &Site) {
    until("the queue is empty", || site.sh("squeue -h").is_empty());
}

#[test]
fn open_mpi_spawns_on_the_granted_hosts() {
    let site = Site::up(&["slurm"]);
    let ran = run_example(&site, &format!("{} -N 2", with_open_mpi(&site)), "2");
    assert_eq!(ran, (pairs(&[("n1", "n3"), ("n1", "n4")]), "workers in all: 2".into()));
}

#[test]
fn hydra_spawns_on_the_granted_hosts_round_after_round() {
    let site = Site::up(&["slurm"]);
    let ran = run_example(&site, &format!("{} -N 2", with_mpich(&site)), "2 1 2");
    assert_eq!(ran, (pairs(&[("n1", "n3"), ("n1", "n3"), ("n1", "n4"), ("n1", "n4")]), "workers in all: 4".into()));
}

#[test]
fn open_mpi_gets_the_hosts_that_it_kept_round_after_round() {
    let site = Site::up(&["slurm"]);
    let ran = run_example(&site, &format!("{} -N 2", with_open_mpi(&site)), "2 1 3");
    assert_eq!(ran, (pairs(&[[("n1", "n3"); 3], [("n1", "n4"); 3]].concat()), "workers in all: 6".into()));
    assert_eq!(site.result("status master")["allocations"].as_array().unwrap().len(), 1);
}

#[test]
fn workers_become_masters() {
    for build in [with_open_mpi, with_mpich] {
        let site = Site::up(&["slurm"]);
        let ran = run_example(&site, &build(&site), "1 3");
        assert_eq!(ran, (pairs(&[("n1", "n2"), ("n2", "n3"), ("n3", "n4")]), "workers in all: 3".into()));
    }
}

#[test]
fn open_mpi_keeps_released_hosts_unless_it_can_recover() {
    for (recovery, state) in [(0, "running"), (1, "completed")] {
        let site = Site::up(&["slurm"]);
        let options = format!("{} --env OMPI_MCA_orte_enable_recovery={recovery}", with_open_mpi(&site));
        // In the place of the example's `proxyctl`, to note what a shrink answers.
        site.program(
            "spy/proxyctl",
            "#!/bin/sh\nPATH=${PATH#*:}\n[ $1 = grow ] && exec proxyctl \"$@\"\nproxyctl --json \"$@\" >shrunk\n",
        );
        site.program("spied", "#!/bin/sh\nPATH=$PWD/spy:$PATH exec ./grow\n");
        assert!(site.ok(&format!("run {options} -- ./spied")).ends_with("workers in all: 1"));
        let shrunk: Value = serde_json::from_str(&site.read("shrunk")).unwrap();
        assert_eq!(shrunk["state"], state, "{shrunk:#}");
        assert_eq!(shrunk["diagnostics"].to_string().contains("release_deferred"), recovery == 0);
        await_empty_queue(&site);
    }
}

#[test]
fn an_allocation_is_like_its_parent_and_shows_under_it() {
    let site = Site::up(&["slurm"]);
    site.profile("slurm", &format!("{}interconnects: {{ib: {{}}, myri: {{}}}}\n", crate::site::EAGER));
    let id = start_parent(&site, "-t 5m -A physics --interconnect myri")["id"].as_str().unwrap().to_owned();
    for _ in 0..2 {
        assert_eq!(site.ok(&format!("grow {id} --key more")), "more n4");
    }
    assert!(site.refused("grow parent --key more -N 2").contains("already names"));
    assert!(site.refused("shrink parent").contains("not an allocation"));
    let more = site.result("status more");
    assert_eq!((&more["parent"], &more["interconnect"]), (&json!("parent"), &json!("myri")));
    assert!(more["time_limit_seconds"].as_u64().unwrap() <= 300);
    site.slurm_shows(more["id"].as_str().unwrap(), "Account=physics Partition=batch");
    assert_eq!(site.result("status parent")["allocations"], json!(["more"]));
    let table = site.ok("status");
    let rows: Vec<_> = table.lines().skip(1).collect();
    assert!(rows.len() == 2 && rows[0].starts_with(&id) && rows[1].starts_with("+ "), "{table}");

    let shrunk = site.typed("shrink more");
    assert_eq!((shrunk.code, shrunk.stderr.as_str()), (0, ""));
    site.reaches("more", "completed");
    site.ok("shrink more");
    site.ok("grow parent --key last");
    site.write("go", "");
    site.reaches("last", "completed");
    assert!(site.refused("grow parent").contains("not running"));
}

#[test]
fn calls_from_inside_run_side_by_side_and_leak_nothing() {
    let site = Site::up(&["slurm"]);
    site.write("inside", format!("for key in a b b c; do proxyctl grow --key $key & done; wait; {GATE}"));
    site.ok("submit --key parent --elastic --launcher none --env PRIVATE=1 -o granted -- sh inside");
    let granted = eventually("all are granted", || Some(site.read("granted")).filter(|all| all.lines().count() == 4));
    let mut lines = sorted(&granted);
    lines.dedup();
    let mut hosts: Vec<_> = lines.iter().map(|line| &line[2..]).collect();
    hosts.sort_unstable();
    assert_eq!(hosts, ["n2", "n3", "n4"], "{granted}");
    let holder = Ran::of(site.command("pgrep").arg("-of").arg(site.state("jobs/a/elastic/hold"))).ok();
    let variables = site.sh(&format!("tr '\\0' '\\n' </proc/{}/environ", holder.trim()));
    assert!(variables.contains("RMPROXY_KEY=a") && !variables.contains("PRIVATE"), "{variables}");
    assert!(!variables.contains("OMPI_MCA_plm=") && !variables.contains("OMPI_MCA_plm_rsh"), "{variables}");
    site.write("go", "");
    await_empty_queue(&site);
}

#[test]
fn a_request_is_withdrawn_at_its_deadline_and_with_its_parent() {
    let site = Site::up(&["slurm"]);
    start_parent(&site, "--elastic --launcher none");
    let late = site.typed("grow parent -N 4 --key late --timeout 2s");
    assert_eq!((late.code, late.stdout.as_str()), (124, ""), "{late:#?}");
    site.reaches("late", "cancelled");

    // The nodes stay taken, so only the parent can take the request out of the queue.
    let blocker = site.sh("sbatch --parsable -w n4 --wrap 'sleep 1000'");
    let mut asking = site.proxyctl(&["grow", "parent", "-N", "4", "--key", "waits"]).spawn().unwrap();
    until("the request waits", || site.result("status parent")["allocations"] == json!(["late", "waits"]));
    asking.kill().and_then(|()| asking.wait()).unwrap();
    site.kill_daemon();
    site.write("go", "");
    until("only the other job is left", || site.sh("squeue -h -o %i") == blocker);
    site.reaches("waits", "cancelled");
}

#[test]
fn a_signal_withdraws_a_request_even_if_it_comes_twice() {
    let site = Site::up(&["slurm"]);
    start_parent(&site, "");
    for (signal, code) in [("INT", 130), ("TERM", 143)] {
        let mut asking = site.proxyctl(&["grow", "parent", "-N", "4"]).spawn().unwrap();
        until("the request waits", || !site.sh("squeue -h -t pending").is_empty());
        site.sh(&format!("kill -{signal} {0}; sleep 0.005; kill -{signal} {0}", asking.id()));
        assert_eq!(asking.wait().unwrap().code(), Some(code));
        until("the request is gone", || site.sh("squeue -h -t pending").is_empty());
    }
}

#[test]
fn a_companion_ends_with_its_parent_while_no_daemon_runs() {
    for (options, is_killed) in [("--elastic --launcher none", false), ("--elastic --launcher none", true), ("", true)]
    {
        let site = Site::up(&["slurm"]);
        let parent = start_parent(&site, options);
        site.ok("grow parent --key more");
        site.kill_daemon();
        if is_killed {
            site.sh(&format!("scancel --full --signal=KILL {}", parent["id"].as_str().unwrap()));
        } else {
            site.write("go", "");
        }
        await_empty_queue(&site);
        site.reaches("more", "completed");
    }
}

#[test]
fn a_companion_does_not_outlast_the_time_limit_of_its_parent() {
    let site = Site::up(&["slurm"]);
    start_parent(&site, "--elastic --launcher none -t 1m");
    site.ok("grow parent --key more");
    site.reaches("more", "completed");
    assert_eq!(site.ok("logs more"), "the time of job parent is up");
}

/// These have one host, so the worker runs beside its master.
#[test]
fn grid_engine_and_local_grow_too() {
    let grid_engine =
        "scheduler: gridengine\npoll: {interval: 500ms, min_interval: 200ms}\ndefaults: {inherit_env: true}";
    for profile in [grid_engine, "scheduler: local\ndefault: true\nlocal: {cores: 2}"] {
        let site = Site::without_profile(&["sge"]);
        site.profile("cluster", profile);
        let options = with_open_mpi(&site);
        let output = site.ok(&format!("run --key master {options} -- ./grow"));
        assert!(output.ends_with("workers in all: 1"), "{output}");
        site.reaches(site.result("status master")["allocations"][0].as_str().unwrap(), "completed");
    }
}

#[test]
fn a_custom_scheduler_spawns_on_the_granted_hosts() {
    let site = Site::without_profile(&["slurm"]);
    site.profile("described", include_str!("../../profiles/slurm-as-custom.yaml"));
    let options = format!("--cluster described --exclusive {}", with_open_mpi(&site));
    assert_eq!(run_example(&site, &options, "2"), (pairs(&[("n1", "n2"), ("n1", "n3")]), "workers in all: 2".into()));
}
