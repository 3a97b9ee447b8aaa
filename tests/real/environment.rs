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
