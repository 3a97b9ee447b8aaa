//! Whose variables and umask a job gets.

use crate::site::{Site, sorted};

#[test]
fn a_job_has_the_clients_surroundings_and_not_the_daemons() {
    let site = Site::up(&["slurm"]);
    site.sh("umask 022; OF_DAEMON=1 SQUEUE_PARTITION=debug opt/proxyctl status");
    site.write("show.sh", "#!/bin/sh\necho ${OF_DAEMON-no} ${OF_CLIENT-no} ${SET-no} $(umask)\n");
    let run = |job: &str| site.sh(&format!("umask 027; OF_CLIENT=yes opt/proxyctl run {job}"));
    assert_eq!(run("-- sh show.sh"), "no yes no 0027");
    assert_eq!(site.sh("stat -c %a sh-1.out"), "640");
    assert_eq!(run("--env SET=a,b show.sh"), "no yes a,b 0027");
    assert_eq!(run("--inherit-env=false --env SET=a,b --launcher srun -- sh show.sh"), "no no a,b 0027");
    assert_eq!(run("--inherit-env=false --env SET=a,b show.sh"), "no no a,b 0027");

    let variables = "SBATCH_WAIT=1 SBATCH_PARTITION=debug SBATCH_TIMELIMIT=20 SBATCH_JOB_NAME=theirs";
    let submit = |job: &str| site.sh(&format!("{variables} opt/proxyctl submit --hold -t 5m {job}"));
    site.slurm_shows(&submit("-- true"), "Partition=debug TimeLimit=00:05:00 JobName=true");
    site.slurm_shows(&submit("show.sh"), "Partition=debug TimeLimit=00:05:00 JobName=theirs");
}

#[test]
fn a_job_submitted_from_a_job_has_its_own_size() {
    let site = Site::up(&["slurm"]);
    site.write("inner.sh", "echo $SLURM_PROCID/$SLURM_NTASKS ${SLURM_ARRAY_TASK_ID-no} ${RMPROXY_ARRAY_INDEX-no}\n");
    let outer = "run -a 5 -c 3 --memory-per-cpu 10M --launcher srun";
    let output = site.ok(&format!("{outer} -- opt/proxyctl run -N 2 -n 3 --memory 50M -- sh inner.sh"));
    assert_eq!(sorted(&output), ["0/3 no no", "1/3 no no", "2/3 no no"]);
}

#[test]
fn a_job_has_the_clients_limits_and_not_the_daemons() {
    let site = Site::up(&["slurm"]);
    site.sh("ulimit -S -s 4096; ulimit -n 500; opt/proxyctl status");
    site.write("show.sh", "#!/bin/sh\necho $(ulimit -s) $(ulimit -n)\n");
    let run = |files, job| site.sh(&format!("ulimit -s unlimited; ulimit -S -n {files}; opt/proxyctl run {job}"));
    for job in ["show.sh", "-- sh show.sh", "--cluster local show.sh"] {
        assert_eq!(run(300, job), "unlimited 300", "{job}");
    }
    // More than the first daemon's hard limit.
    assert_eq!(run(900, "show.sh"), "unlimited 900");
}

#[test]
fn a_variable_that_is_not_utf8_reaches_the_job() {
    let site = Site::up(&["slurm"]);
    site.write("show.sh", "#!/bin/sh\nprintf %s \"$TOWN\" | od -An -tx1\n");
    let run = |job: &str| site.sh(&format!(r#"TOWN=$(printf 'K\366ln') opt/proxyctl run {job}"#));
    for job in ["show.sh", "-- sh show.sh", "--cluster local show.sh"] {
        assert_eq!(run(job), "4b f6 6c 6e", "{job}");
    }
    assert_eq!(run("--env TOWN=a show.sh"), "61");
    assert_eq!(run("--cluster local --inherit-env=false show.sh"), "");
}

/// The user's own shell has no module system, as with a scheduler that passes no variables on.
fn modules_load_without_a_login(part: &str) {
    let site = Site::up(&["slurm", part]);
    let show = "sh -c 'solver; echo $SOLVER_VERSION $SLURM_JOB_ID $SLURM_NODELIST'";
    assert_eq!(site.ok(&format!("run --cwd $TESTBED_SCRATCH --module solver -- {show}")), "solved\n1.0 1 n1");
    let ran = site.typed("run --cwd $TESTBED_SCRATCH --module absent -- echo ran");
    assert!(ran.code != 0 && ran.stdout.is_empty() && ran.stderr.contains("absent"), "{ran:#?}");
}

#[test]
fn environment_modules_load_without_a_login() {
    modules_load_without_a_login("site");
}

#[test]
fn lmod_loads_without_a_login() {
    modules_load_without_a_login("site-lmod");
}
