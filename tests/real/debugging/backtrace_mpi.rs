//! `--backtrace` of MPI programs: in each language and MPI on `local`, and on Slurm through sshd.

use super::backtrace::{C, crash_of, explained, line_in, ranks_at, typed};
use crate::{
    site::{EAGER, GATE, Site},
    support::{Sandbox, until},
};
use serde_json::{Value, json};

/// Each language's file, its text, and the signal that it dies of.
const PROGRAMS: [(&str, &str, &str); 3] = [
    ("crash.c", C, "SIGSEGV"),
    ("crash.cpp", include_str!("../../programs/crashing_mpi.cpp"), "SIGABRT"),
    ("crash.f90", include_str!("../../programs/crashing_mpi.f90"), "SIGSEGV"),
];
/// Builds each of them with each MPI, in the current folder.
const BUILD: &str = "for mpi in openmpi mpich; do
    mpicc.$mpi -g -DWITH_MPI src/crash.c -o crash-c-$mpi &&
    mpicxx.$mpi -g src/crash.cpp -o crash-cpp-$mpi &&
    mpif90.$mpi -g -fcheck=bounds src/crash.f90 -o crash-f90-$mpi || exit
done";
const WORLD: &str = "-N 2 -n 3 --tasks-per-node 2";

fn write_sources(user: &Sandbox) {
    PROGRAMS.iter().for_each(|(name, source, _)| _ = user.write(&format!("src/{name}"), source));
}

/// The last rank has crashed in one of `PROGRAMS`, and the `others` were sending to it. It gives the crash.
#[track_caller]
fn check(user: &Sandbox, job: &str, (_, source, signal): (&str, &str, &str), others: &str) -> Value {
    let mut found = crash_of(user, job, signal, line_in(source, "crash"));
    assert_eq!(ranks_at(&found, line_in(source, "sending")), [others], "{found:#}");
    assert_eq!(found["backtrace"]["groups"][0]["frames"][0]["function"], "MPI_Ssend", "{found:#}");
    found["backtrace"]["crash"].take()
}

/// `size` makes `last` the last rank, and `others` the rest.
fn check_each_language_and_mpi(user: &Sandbox, size: &str, last: &str, others: &str) {
    for (mpi, program @ (name, source, signal)) in
        ["openmpi", "mpich"].into_iter().flat_map(|it| PROGRAMS.map(|p| (it, p)))
    {
        let key = format!("{name}-{mpi}").replace('.', "-");
        let ran = typed(user, &format!("run --backtrace {size} --key {key} -- ./{key} segv"));
        let crash = check(user, &key, program, others);
        assert_eq!(crash["place"]["file"], json!(user.path("src").join(name)));
        let told = format!("rank {last} on {} died of {signal}", crash["host"].as_str().unwrap());
        let sending = format!("{name}:{}", line_in(source, "sending"));
        assert!(ran.stderr.contains(&told) && ran.stderr.contains(&sending), "{ran:#?}");
    }
}

#[test]
fn on_local_each_language_and_mpi_crashes_at_its_line() {
    let mut user = Sandbox::new();
    user.env.extend(["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"].map(|name| (name.into(), "1".into())));
    write_sources(&user);
    user.sh(BUILD);
    check_each_language_and_mpi(&user, "-n 2", "1", "0");

    // The user's own line of the launcher, which is offered a backtrace, and ends as it did without.
    let plain = typed(&user, "run --key plain -n 2 -- mpirun.openmpi -np 2 --oversubscribe ./crash-c-openmpi segv");
    assert!(plain.stderr.contains(" --backtrace`"), "{plain:#?}");
    typed(&user, "resubmit plain --backtrace --key again").ok();
    assert_eq!(typed(&user, "wait again").code, plain.code);
    check(&user, "again", PROGRAMS[0], "0");
    let ran = typed(&user, "run --backtrace -n 2 -- ./crash-f90-openmpi");
    let told = format!("had a Fortran runtime error in crashing (crash.f90:{})", line_in(PROGRAMS[2].1, "bounds"));
    assert!(ran.code == 2 && ran.stderr.contains(&told), "{ran:#?}");
    let ran = typed(&user, "run --backtrace -n 2 -t 10s -- ./crash-c-mpich deadlock");
    assert!(ran.stderr.contains("check for a deadlock"), "{ran:#?}");
    // Open MPI's handler finds no room on the stack.
    let ran = typed(&user, "run --backtrace -n 2 -- ./crash-c-openmpi overflow");
    assert!(ran.stderr.contains("(a stack overflow) in recurse"), "{ran:#?}");
    // Hydra exits with the signal's own number.
    let plain = typed(&user, "run -n 2 -- ./crash-cpp-mpich");
    assert!(plain.stderr.contains(" --backtrace`"), "{plain:#?}");
}

#[test]
fn on_slurm_through_sshd_the_paths_are_the_laptops() {
    let mut site = Site::without_profile(&["slurm", "sshd"]);
    let ssh = format!("ssh -F {}", site.env["TESTBED_SSH_CONFIG"]);
    site.user.env.insert("RMPROXY_SSH".into(), ssh);
    site.sh("mkdir heat");
    site.user.home.push("heat");
    write_sources(&site);
    site.write(".rmproxy.yaml", format!("host: testbed\nremote: {}/heat\n", site.env["TESTBED_WORK"]));
    site.ok("deploy");
    site.ok("sync");
    site.run(&["exec", "--", "sh", "-c", BUILD]).ok();
    check_each_language_and_mpi(&site, WORLD, "2", "0-1");
    assert!(site.ok("explain crash-c-mpich").contains(&format!("src/crash.c:{}", line_in(C, "crash"))));
    // Hydra's exit code says nothing once it has several nodes.
    let plain = typed(&site, &format!("run {WORLD} -- ./crash-c-mpich segv"));
    assert!(plain.stderr.contains(" --backtrace`"), "{plain:#?}");
    typed(&site, &format!("run --backtrace {WORLD} --key killed -- ./crash-c-mpich kill"));
    crash_of(&site, "killed", "SIGKILL", line_in(C, "kill"));
    site.ok("stop");
    site.ok("disconnect");
}

#[test]
fn on_slurm_no_daemon_is_needed_and_scripts_and_allocations_are_traced() {
    let site = Site::up(&["slurm"]);
    site.write("crash.c", C);
    site.sh("mpicc.openmpi -g -DWITH_MPI crash.c -o crash");
    let check_world = |job| {
        let crash = check(&site, job, PROGRAMS[0], "0-1");
        assert_eq!((&crash["rank"], &crash["host"]), (&json!(2), &json!("n2")), "{job}");
    };

    site.ok(&format!("submit --backtrace {WORLD} --key alone --setup '{GATE}' -- ./crash segv"));
    site.ok("stop");
    site.write("go", "");
    until("the job has ended", || site.sh("squeue -h").is_empty());
    check_world("alone");

    site.write("job.sh", "#!/bin/sh\n#SBATCH -N 2 -n 3 --ntasks-per-node 2\nsrun -K --mpi=pmix \\\n  ./crash $1\n");
    typed(&site, "run --backtrace --key script job.sh segv");
    check_world("script");

    typed(&site, &format!("run --backtrace {WORLD} --key aborts -- ./crash mpi_abort"));
    let summary = explained(&site, "aborts")["summary"].to_string();
    let told = format!("rank 2 on n2 called MPI_Abort in fail (crash.c:{})", line_in(C, "mpi_abort"));
    assert!(summary.contains(&told), "{summary}");

    // The script's limit is Slurm's secret, so it is SIGTERM that has the stacks recorded.
    let id = site.ok("submit --backtrace --key hangs job.sh hang");
    until("stacks shows that it hangs", || {
        let shown = site.typed("stacks hangs").stdout;
        shown.contains("ranks 0-1") && shown.contains("wait_for_ever")
    });
    site.ok(&format!("cancel {id}"));
    assert!(typed(&site, "wait hangs").stderr.contains("where the ranks were"));
    let found = explained(&site, "hangs");
    assert_eq!([line_in(C, "sending"), line_in(C, "waiting")].map(|line| ranks_at(&found, line)), [["0-1"], ["2"]]);

    // As a default it applies to each run, and not to their allocation.
    site.profile("slurm", &format!("{EAGER}defaults: {{backtrace: true}}\n"));
    site.ok("stop");
    site.ok("alloc --key nodes -N 2 --tasks-per-node 2");
    let ran = typed(&site, &format!("run {WORLD} --in nodes --key within -- ./crash segv"));
    assert!(!ran.stderr.contains("runs without"), "{ran:#?}");
    check_world("within");
}
