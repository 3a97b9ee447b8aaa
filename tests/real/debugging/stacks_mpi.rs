//! `stacks` of MPI programs that hang: in each language and MPI on `local`, and on Slurm through sshd.

use super::stacks::{Running, build, calls, line_of};
use crate::{
    site::Site,
    support::{Sandbox, until},
};
use serde_json::{Value, json};

const C: &str = include_str!("../../programs/hanging_mpi.c");
const FORTRAN: &str = include_str!("../../programs/hanging_mpi.f90");
const PYTHON: &str = include_str!("../../programs/hanging_mpi.py");
const IN_C: [&str; 2] = ["MPI_Barrier < finish_step < main", "MPI_Recv < exchange < main"];
const IN_FORTRAN: [&str; 2] = ["MPI_Barrier < finish_step < heat", "MPI_Recv < halo::exchange < heat"];
const IN_PYTHON: [&str; 2] = ["MPI_Barrier < finish_step < <module>", "MPI_Mprobe < exchange < <module>"];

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

/// Builds each language's program with each MPI, in the current folder.
const BUILD: &str = "for mpi in openmpi mpich; do
    mpicc.$mpi -O2 -g src/hang.c -o c-$mpi &&
    mpicxx.$mpi -g -x c++ src/hang.c -o c++-$mpi &&
    mpif90.$mpi -g src/hang.f90 -o fortran-$mpi || exit
done";

fn write_sources(user: &Sandbox) {
    for (name, source) in [("hang.c", C), ("hang.f90", FORTRAN), ("hang.py", PYTHON)] {
        user.write(&format!("src/{name}"), source);
    }
}

/// Each job has the flags `size`, which make `others` the ranks besides rank 1.
fn check_each_language_and_mpi(user: &Sandbox, size: &str, others: &str) {
    let check = |command: &str, name: &str, source, stacks| {
        let mut found = hung(&Running::submit(user, &format!("{size} {command}")), source, others, stacks);
        assert_eq!(found["groups"][1]["frames"][1]["file"], json!(user.path("src").join(name)), "{command}");
        found["groups"][1]["threads"].take()
    };
    for mpi in ["openmpi", "mpich"] {
        for language in ["c", "c++"] {
            assert_eq!(check(&format!("-- ./{language}-{mpi}"), "hang.c", C, IN_C), Value::Null);
        }
        check(&format!("-- ./fortran-{mpi}"), "hang.f90", FORTRAN, IN_FORTRAN);
    }
    // Debian's mpi4py has Open MPI, and conda-forge's has MPICH.
    for python in ["/usr/bin/python3", "/opt/rmproxy-mpi4py/bin/python"] {
        let command = format!("--env FI_PROVIDER=tcp --env FI_TCP_IFACE=lo -- {python} src/hang.py");
        let threads = check(&command, "hang.py", PYTHON, IN_PYTHON);
        assert!(calls(&threads[0]).contains(" < monitor < "), "{threads:#}");
    }
}

#[test]
fn on_local_each_language_and_mpi_is_folded_to_the_users_call() {
    let mut user = Sandbox::new();
    user.env.extend(["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"].map(|name| (name.into(), "1".into())));
    write_sources(&user);
    user.sh(BUILD);
    check_each_language_and_mpi(&user, "-n 2", "0");
    // Its counter gives a loop of barriers away.
    Running::submit(&user, "-n 1 -- ./c-mpich loop").at("MPI_Barrier < main", "busy");
}

#[test]
fn on_slurm_through_sshd_the_paths_are_the_laptops() {
    let mut site = Site::without_profile(&["slurm", "sshd"]);
    let ssh = format!("ssh -F {}", site.env["TESTBED_SSH_CONFIG"]);
    site.user.env.insert("RMPROXY_SSH".into(), ssh);
    // The compiler records the folder behind the link.
    site.sh("mkdir $TESTBED_WORK/real heat; ln -s real $TESTBED_WORK/link");
    site.user.home.push("heat");
    site.write(".rmproxy.yaml", format!("host: testbed\nremote: {}/link/heat\n", site.env["TESTBED_WORK"]));
    write_sources(&site);
    site.ok("deploy");
    site.ok("sync");
    site.run(&["exec", "--", "sh", "-c", &format!("cd -P . && {BUILD}")]).ok();
    check_each_language_and_mpi(&site, "-N 2 -n 3", "0,2");

    let job = Running::submit(&site, "-N 2 -n 3 -- ./c-mpich");
    hung(&job, C, "0,2", IN_C);
    let shown = site.ok(&format!("stacks {}", job.id));
    let receive = format!("rank 1      MPI_Recv     <  exchange     src/hang.c:{} ", line_of(C, "receive"));
    assert!(shown.starts_with("ranks 0,2   MPI_Barrier") && shown.contains(&receive), "{shown}");
    drop(job);
    site.ok("stop");
    site.ok("disconnect");
}

#[test]
fn any_job_on_slurm_can_be_read_and_a_hidden_one_is_explained() {
    let site = Site::up(&["slurm"]);
    site.write("hang.c", C);
    site.sh("mpicc.openmpi -g hang.c -o hang");
    let id = site.sh("sbatch --parsable -N 2 -n 2 --wrap 'srun --mpi=pmix ./hang'").trim().into();
    let job = Running { user: &site, id };
    let found = hung(&job, C, "0", IN_C);
    assert_ne!(found["groups"][0]["host"], found["groups"][1]["host"]);
    // The step that `stacks` began also serves a command, on the node of the script.
    let first = site.sh(&format!("squeue -h -j {} -o %B", job.id));
    assert_eq!(site.ok(&format!("exec {} -- printenv SLURMD_NODENAME", job.id)), first.trim());
    assert_eq!(site.sh("squeue -h -s -o %j").matches("rmproxy-agent").count(), 1);
    drop(job);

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
        assert!(found["error"]["data"]["hint"].as_str().unwrap().contains("setuid"), "{found:#}");
    }
}

#[test]
fn a_job_that_has_shrunk_since_the_last_poll_is_entered_where_it_is_now() {
    let site = Site::up(&["slurm"]);
    site.profile("slurm", "scheduler: slurm\npoll: {interval: 5m, min_interval: 200ms}\n");
    let id = site.sh("sbatch --parsable -N 2 --wrap 'touch up; sleep 600'");
    until("the script runs", || site.path("up").exists());
    until("a poll has shown its nodes", || site.result(&format!("status {id}"))["node_list"].is_string());
    site.sh(&format!("scontrol update JobId={id} NumNodes=1"));
    let node = site.sh(&format!("squeue -h -j {id} -o %N"));
    let found = site.result(&format!("stacks {id}"));
    assert_eq!((&found["groups"][0]["host"], &found["unread"][0]), (&json!(node), &json!(null)), "{found:#}");
}
