//! `stacks` of MPI programs that hang: in each language and MPI on `local`, and on Slurm through sshd.

use super::stacks::{Running, build, calls, line_of};
use crate::{site::Site, support::Sandbox};
use serde_json::{Value, json};

const C: &str = include_str!("../../programs/hanging_mpi.c");
const FORTRAN: &str = include_str!("../../programs/hanging_mpi.f90");
const PYTHON: &str = include_str!("../../programs/hanging_mpi.py");
const IN_C: [&str; 2] = ["MPI_Barrier < finish_step < main", "MPI_Recv < exchange < main"];

/// Waits until `others` poll in the barrier, and rank 1 for its message.
#[track_caller]
fn hung(job: &Running, source: &str, others: &str, stacks: [&str; 2]) -> Value {
    let found = job.until(|found| {
        [others, "1"].iter().zip(stacks).enumerate().all(|(index, (ranks, stack))| {
            let group = &found["groups"][index];
            calls(group) == stack && group["activities"] == json!([{"activity": "waiting", "ranks": ranks}])
        })
    });
    for (group, place) in found["groups"].as_array().unwrap().iter().zip(["barrier", "receive"]) {
        assert_eq!(group["frames"][1]["line"], line_of(source, place), "{found:#}");
    }
    assert!(found["groups"][2].is_null() && found["unread"] == json!([]), "{found:#}");
    found
}

fn local() -> Sandbox {
    let mut user = Sandbox::new();
    user.env.extend(["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"].map(|name| (name.into(), "1".into())));
    user
}

#[test]
fn c_and_fortran_are_folded_to_the_users_call_in_either_mpi() {
    let user = local();
    user.write("hang.c", C);
    user.write("hang.f90", FORTRAN);
    for mpi in ["openmpi", "mpich"] {
        user.sh(&format!("mpicc.{mpi} -O2 -g hang.c -o c; mpif90.{mpi} -g hang.f90 -o fortran"));
        let found = hung(&Running::submit(&user, "-n 2 -- ./c"), C, "0", IN_C);
        assert!(found["groups"][0]["threads"].is_null(), "{found:#}");
        let stacks = ["MPI_Barrier < finish_step < heat", "MPI_Recv < halo::exchange < heat"];
        hung(&Running::submit(&user, "-n 2 -- ./fortran"), FORTRAN, "0", stacks);
    }
    // Its counter gives a loop of barriers away.
    let job = Running::submit(&user, "-n 1 -- ./c loop");
    job.at("MPI_Barrier < main", "busy");
}

#[test]
fn python_has_its_own_frames_beside_the_native_ones() {
    let user = local();
    user.write("hang.py", PYTHON);
    let job = Running::submit(&user, "-n 2 --launcher openmpi -- /usr/bin/python3 hang.py");
    let found = hung(&job, PYTHON, "0", ["MPI_Barrier < finish_step < <module>", "MPI_Mprobe < exchange < <module>"]);
    assert_eq!(found["groups"][0]["frames"][1]["file"], json!(user.path("hang.py")));
    assert!(calls(&found["groups"][0]["threads"][0]).contains(" < monitor < Thread.run"), "{found:#}");
}

#[test]
fn on_slurm_through_sshd_the_paths_are_the_laptops() {
    let mut site = Site::without_profile(&["slurm", "sshd"]);
    let ssh = format!("ssh -F {}", site.env["TESTBED_SSH_CONFIG"]);
    site.user.env.insert("RMPROXY_SSH".into(), ssh);
    // The compiler records the folder behind the link.
    site.sh("mkdir $TESTBED_WORK/real; ln -s real $TESTBED_WORK/link");
    site.write("heat/.rmproxy.yaml", format!("host: testbed\nremote: {}/link/heat\n", site.env["TESTBED_WORK"]));
    site.write("heat/src/hang.c", C);
    site.write(
        "heat/job.yaml",
        "build: cd -P . && mpicc.openmpi -g src/hang.c\ncommand: [./a.out]\nnodes: 2\ntasks: 3\n",
    );
    let typed = |line: &str| site.sh(&format!("cd heat && {} {line}", site.binary.display()));
    typed("deploy");
    let id = typed("submit job.yaml").trim().to_owned();
    let shown = crate::support::eventually("the job hangs", || {
        Some(typed(&format!("stacks {id} || true")))
            .filter(|it| it.contains("ranks 0,2") && it.contains("MPI_Recv"))
            .filter(|it| it.contains("MPI_Barrier"))
    });
    let found: Value = serde_json::from_str(&typed(&format!("--json stacks {id}"))).unwrap();
    typed(&format!("cancel {id}"));
    typed("stop");
    typed("disconnect");
    let receive = format!("rank 1      MPI_Recv     <  exchange     src/hang.c:{} ", line_of(C, "receive"));
    assert!(shown.lines().nth(1).unwrap().starts_with(&receive), "{shown}");
    assert_eq!(found["groups"][1]["frames"][1]["file"], json!(site.path("heat/src/hang.c")));
}

#[test]
fn any_job_on_slurm_can_be_read_and_a_hidden_one_is_explained() {
    let site = Site::up(&["slurm"]);
    site.write("hang.c", C);
    site.sh("mpicc.openmpi -g hang.c -o hang");
    let id = site.sh("sbatch --parsable -N 2 -n 2 --wrap 'srun --mpi=pmix ./hang'").trim().into();
    let found = hung(&Running { user: &site, id }, C, "0", IN_C);
    assert_ne!(found["groups"][0]["host"], found["groups"][1]["host"]);

    let allocation = Running { user: &site, id: site.ok("alloc -N 2 -n 4") };
    assert!(site.refused(&format!("stacks {}", allocation.id)).contains("nothing runs"));
    let run = Running::submit(&site, &format!("--in {} -n 2 -- ./hang", allocation.id));
    hung(&run, C, "0", IN_C);
    assert_eq!(hung(&allocation, C, "0", IN_C)["groups"][0]["run"], json!(run.id));
    drop((run, allocation));

    build(&site, "-g");
    let one_ends = "sh -c 'test $SLURM_PROCID = 1 || exec ./waiting rest'";
    let job = Running::submit(&site, &format!("-n 2 --launcher srun -- {one_ends}"));
    job.until(|found| found["groups"][0]["ranks"] == "0" && found["unread"][0]["ranks"] == "1");
    for launcher in ["none", "srun"] {
        let job = Running::submit(&site, &format!("--launcher {launcher} -- ./waiting hidden"));
        let found = job.until(|found| found["error"]["message"].as_str().is_some_and(|it| it.contains("not dumpable")));
        assert!(found["error"]["hint"].as_str().unwrap().contains("setuid"), "{found:#}");
    }
}
