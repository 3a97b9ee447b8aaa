//! What each rank is told about its place, under every launcher, and PyTorch's variables. PyTorch itself is not run.

use crate::site::{EAGER, GATE, Site, sorted};
use std::collections::BTreeSet;

const PLACE: &str = "#!/bin/sh\n\
    echo $RMPROXY_RANK/$RMPROXY_SIZE $RMPROXY_LOCAL_RANK/$RMPROXY_LOCAL_SIZE $RMPROXY_FIRST_HOST $(uname -n)\n";
const TORCH: &str = "#!/bin/sh\n\
    echo $RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $MASTER_ADDR $(uname -n) ${CUDA_VISIBLE_DEVICES-} $MASTER_PORT\n";
const OWN_LAUNCHER: &str = "launchers: {mine: {command: [mpiexec.hydra, -n, '{tasks}', -ppn, '2']}}";

fn with_programs(site: Site) -> Site {
    site.program("place", PLACE);
    site.program("torch", TORCH);
    site
}

/// The ranks' lines without the port, which must be one for all.
#[track_caller]
fn without_port(output: &str) -> (Vec<&str>, u16) {
    let (lines, ports): (Vec<_>, BTreeSet<_>) = sorted(output).iter().filter_map(|line| line.rsplit_once(' ')).unzip();
    assert_eq!(ports.len(), 1, "{output}");
    (lines, ports.first().unwrap().parse().unwrap())
}

#[test]
fn on_slurm_and_in_an_allocation() {
    let site = with_programs(Site::up(&["slurm"]));
    site.profile("slurm", &format!("{EAGER}{OWN_LAUNCHER}"));
    let on_two = ["0/4 0/2 n1 n1", "1/4 1/2 n1 n1", "2/4 0/2 n1 n2", "3/4 1/2 n1 n2"];
    let run = |line: &str| site.ok(&format!("run -N 2 --tasks-per-node 2 -C ib {line}"));
    for launcher in ["auto", "openmpi", "hydra", "mpirun", "mine"] {
        assert_eq!(sorted(&run(&format!("--launcher {launcher} -- ./place"))), on_two, "{launcher}");
    }
    // srun finds a program in the job's folder, and passes functions on. The shell before each rank keeps both.
    assert_eq!(sorted(&run("-- place")), on_two);
    assert_eq!(run("--setup 'f() { echo f; }; export -f f' -- bash -c f"), "f\nf\nf\nf");
    assert_eq!(site.sh(&format!("echo x | {} run -n 2 -- cat", site.binary.display())), "x\nx");

    let torch = site.ok("run --launcher torch -N 2 -n 4 --gpus-per-task 1 -- ./torch");
    assert_eq!(without_port(&torch).0, on_two.map(|line| format!("{line} 0,1")));
    site.program(
        "torchrun",
        "#!/bin/sh\necho $PET_NODE_RANK/$PET_NNODES $PET_NPROC_PER_NODE $PET_MASTER_ADDR $PET_MASTER_PORT\n",
    );
    assert_eq!(without_port(&run("--launcher torch -- ./torchrun")).0, ["0/2 2 n1", "1/2 2 n1"]);
    let failed = site.typed("run --launcher torch -n 2 -t 5m -- sh -c 'test $RANK = 1 && exit 3; sleep 999'");
    assert!(failed.stderr.contains("rank 1 exited with code 3"), "{failed:#?}");

    // The first node is taken, so rank 0 is not beside the run's script.
    let held = site.typed("alloc --key dev -N 2 --tasks-per-node 2 -C ib -t 1h");
    assert!(held.code == 0 && !held.stderr.contains("warning"), "{held:#?}");
    site.ok(&format!("submit --in dev -n 2 -- sh -c '{GATE}'"));
    let on_second = ["0/2 0/2 n2 n2", "1/2 1/2 n2 n2"];
    for launcher in ["srun", "openmpi", "hydra"] {
        assert_eq!(sorted(&site.ok(&format!("run --in dev -n 2 --launcher {launcher} -- ./place"))), on_second);
    }
    assert_eq!(site.ok("run --in dev -- ./place"), "0/1 0/1 n2 n2");
    assert_eq!(without_port(&site.ok("run --in dev -n 2 --launcher torch -- ./torch")).0, on_second);
}

#[test]
fn on_grid_engine() {
    let site = with_programs(Site::without_profile(&["sge"]));
    let host = site.sh("uname -n");
    let on_one = [0, 1].map(|rank| format!("{rank}/2 {rank}/2 {host} {host}"));
    let run = |line: &str| site.ok(&format!("--cluster gridengine run {line}"));
    for launcher in ["auto", "openmpi", "hydra", "fork"] {
        assert_eq!(sorted(&run(&format!("-n 2 --launcher {launcher} -- ./place"))), on_one, "{launcher}");
    }
    assert_eq!(run("-- ./place"), format!("0/1 0/1 {host} {host}"));
    assert_eq!(without_port(&run("-n 2 --launcher torch -- ./torch")).0, on_one);
}
