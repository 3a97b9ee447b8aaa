//! Runs in an allocation on Slurm.

use super::Laptop;
use crate::{
    site::{GATE, sorted},
    support::{is_alive, pid_in, send_signal, until},
};
use rustix::process::Signal;

fn hosts(output: &str) -> String {
    sorted(output).iter().map(|line| line.rsplit(' ').next().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_launcher_runs_mpi_on_its_part_of_the_nodes() {
    let laptop = Laptop::up("slurm");
    laptop.write("hello.c", include_str!("../../programs/hello_mpi.c"));
    laptop.sh("mpicc.openmpi hello.c -o openmpi && mpicc.mpich hello.c -o mpich");
    let id = laptop.ok("alloc --key dev -N 3 --tasks-per-node 2 -t 1h");
    let launches = ["-- ./openmpi", "-- ./mpich", "--launcher srun -- ./openmpi", "--launcher srun -- ./mpich"];
    for launch in launches {
        assert_eq!(hosts(&laptop.ok(&format!("run --in dev -N 3 -n 3 {launch}"))), "n1 n2 n3", "{launch}");
    }
    laptop.write("job.sh", "#!/bin/sh\nsrun hostname\n");
    assert_eq!(hosts(&laptop.ok(&format!("run --in dev --cwd {} job.sh", laptop.home.display()))), "n1 n1 n2 n2 n3 n3");

    laptop.ok(&format!("submit --in dev --key first -n 2 -- sh -c '{GATE}'"));
    for launch in
        launches.into_iter().chain(["--launcher mpirun -- ./openmpi", "-- mpirun -n 3 ./openmpi", "-- srun ./openmpi"])
    {
        let launch = launch.replace("-- srun", "-- srun --mpi=pmix");
        let output = laptop.ok(&format!("run --in dev -n 3 {launch}"));
        assert!(hosts(&output) == "n2 n2 n3" && output.matches(" of 3 ").count() == 3, "{launch}: {output}");
    }
    assert_eq!(laptop.ok("run --in dev -- hostname"), "n2");
    assert!(laptop.refused("run --in dev -N 4 -- true").contains("has 6 CPUs on 3 nodes"));
    assert_eq!(laptop.sh("squeue -h --states=all -o %i"), id);
}

#[test]
fn runs_are_signalled_and_cancelled_one_by_one_and_outlive_link_and_daemon() {
    let laptop = Laptop::up("slurm");
    laptop.ok("alloc --key dev -N 3");
    for key in ["a", "b", "c"] {
        let code = format!("trap \"touch {key}.signalled\" USR1; echo waiting; echo $$ >{key}.pid; {GATE}; hostname");
        laptop.ok(&format!("submit --in dev --key {key} -- sh -c '{code}'"));
    }
    let pids = ["a", "b", "c"].map(|key| pid_in(&laptop, &format!("{key}.pid")));
    assert_eq!(laptop.ok("exec c -- hostname"), "n3");
    assert_eq!(laptop.result("top --once b")["ranks"][0]["host"], "n2");
    laptop.ok("signal -s USR1 b");
    until("the signal has arrived", || laptop.path("b.signalled").exists());
    laptop.ok("cancel c");
    laptop.reaches("c", "cancelled");
    until("its rank has ended", || !is_alive(pids[2]));

    let mut following = laptop.start("logs -f b");
    // A command that has yet to connect would take the cut for a failed login.
    following.line_with("waiting");
    send_signal(laptop.result("rpc daemon.info")["pid"].as_u64().unwrap() as u32, Signal::KILL);
    laptop.bed.link().cut();
    laptop.write("go", "");
    following.line_with("n2");
    assert_eq!(["a", "b"].map(|key| laptop.typed(&format!("wait {key}")).code), [0, 0]);
    assert!(!laptop.path("a.signalled").exists());

    laptop.ok("submit --in dev --key last -n 3 -- sh -c 'echo $$ >last.pid; exec sleep 600'");
    pid_in(&laptop, "last.pid");
    laptop.sh("scancel --me");
    assert_eq!(laptop.reaches("last", "cancelled")["reason"], "its allocation was cancelled");
}

#[test]
fn a_project_is_synced_built_run_and_fetched_in_an_allocation() {
    let laptop = Laptop::up("slurm");
    laptop.write("heat/.rmproxy.yaml", "host: distant\nremote: work/heat\n");
    laptop.write("heat/job.yaml", "build: cc main.c -o main\ncommand: [./main]\nstdout: out.txt\noutputs: [out.txt]\n");
    let typed = |line: &str| laptop.sh(&format!("cd heat && {} {line}", laptop.binary.display()));
    typed("alloc --key dev");
    for word in ["first", "second"] {
        laptop.write("heat/main.c", format!("int puts(const char *); int main(void) {{ puts(\"{word}\"); }}\n"));
        assert_eq!(typed("run --in dev job.yaml"), word);
        assert_eq!(laptop.read("heat/out.txt").trim(), word);
    }
    assert_eq!(typed("exec -- cat out.txt"), "second");
}

#[test]
fn a_run_gets_its_gpus_and_time_to_save() {
    let laptop = Laptop::up("slurm");
    laptop.ok("alloc --key dev -N 2 --tasks-per-node 4 --gpus-per-node 2");
    let seen =
        |flags: &str| laptop.typed(&format!("run --in dev {flags} -- sh -c 'echo $(hostname) $CUDA_VISIBLE_DEVICES'"));
    let each = seen("-n 4 --gpus-per-task 1");
    assert_eq!((sorted(&each.stdout), each.stderr.as_str()), (vec!["n1 0", "n1 1", "n2 0", "n2 1"], ""));
    assert_eq!(seen("--gpus-per-node 2").stdout, "n1 0,1\n");
    assert!(seen("-n 5 --gpus-per-task 1").stderr.contains("does not fit"));

    let code = format!("trap \"echo saved; exit\" TERM; touch up$SLURM_PROCID; {GATE}");
    laptop.ok(&format!("submit --in dev --key saving -n 2 -- sh -c '{code}'"));
    until("both ranks run", || laptop.path("up0").exists() && laptop.path("up1").exists());
    laptop.ok("cancel saving");
    laptop.reaches("saving", "cancelled");
    assert_eq!(laptop.ok("logs saving"), "saved\nsaved");
}
