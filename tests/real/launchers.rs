//! What starts the ranks.

use crate::site::{Site, sorted};

#[test]
fn each_launcher_starts_the_ranks() {
    let site = Site::up(&["slurm"]);
    assert_eq!(
        site.ok("run -N 2 -n 4 --launcher none -- sh -c 'echo $SLURM_NTASKS ${SLURM_STEP_ID-no step}'"),
        "4 no step"
    );

    let output =
        site.ok("run -N 2 -c 2 --launcher srun --labels -- sh -c 'echo $SLURMD_NODENAME $SLURM_CPUS_PER_TASK'");
    assert_eq!(sorted(&output), ["0: n1 2", "1: n2 2"]);

    site.build_hello_mpi(&site.home);
    let world = ["rank 0 of 2 on n1", "rank 1 of 2 on n2"];
    let nodes = "-N 2 -C ib --env OMPI_MCA_hwloc_base_binding_policy=none";
    for line in ["--launcher mpirun -- ./hello_mpi", "-- mpirun ./hello_mpi"] {
        assert_eq!(sorted(&site.ok(&format!("run {nodes} {line}"))), world, "{line}");
    }
}
