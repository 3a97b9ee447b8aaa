//! `--host`, through the real `ssh` and `sshd`.

use crate::site::{Site, sorted};
use std::fs;

const HOST: &str = r#"--host login --ssh "ssh -F $TESTBED_SSH_CONFIG""#;

/// A site whose start-up files talk, and whose daemon ends with the test.
pub(crate) struct Login(pub Site);

impl Login {
    pub(crate) fn up(slurm: &str) -> Self {
        let site = Site::without_profile(&[slurm, "sshd"]);
        site.sh(r#"echo 'echo Welcome; printf "{no line end"' >>"$TESTBED_WORK/../home/.bashrc""#);
        Self(site)
    }
}

impl Drop for Login {
    fn drop(&mut self) {
        self.0.typed(&format!("{HOST} stop"));
    }
}

fn an_mpi_job_runs_on_a_host_that_had_nothing(slurm: &str) {
    let Login(site) = &Login::up(slurm);
    site.build_hello_mpi(&site.bed.path("home"));
    let run = format!("{HOST} run -N 2 -n 4 -- ./hello_mpi");
    assert!(site.refused(&run).contains("proxyctl --host login deploy"));
    site.ok(&format!("{HOST} deploy"));

    let ran = site.typed(&format!("{run} 7"));
    let (ranks, mut hosts): (Vec<_>, Vec<_>) =
        sorted(&ran.stdout).into_iter().map(|line| line.split_once(" on ").expect(line)).unzip();
    hosts.dedup();
    assert_eq!(ranks, ["rank 0 of 4", "rank 1 of 4", "rank 2 of 4", "rank 3 of 4"], "{ran:#?}");
    assert_eq!((hosts, ran.code), (vec!["n1", "n2"], 7), "{ran:#?}");
    let job = &site.result(&format!("{HOST} status"))["jobs"][0];
    assert!(job["cluster"] == "slurm" && job["state"] == "failed" && job["exit_code"] == 7, "{job:#}");
    assert_eq!(site.bed.sh("squeue --noheader --states=all --format='%u %j %D'"), "testbed hello_mpi 2");
}

#[test]
fn a_table_on_either_machine_feeds_a_sweep() {
    let Login(site) = &Login::up("slurm");
    site.ok(&format!("{HOST} deploy"));
    let utf16 = "\u{feff}town\tn\r\nKöln\t1\r\n\t\r\n$HOME\t2\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    site.write("study/towns.txt", utf16.collect::<Vec<_>>());
    site.write("study/job.yaml", "command: [echo, '{town}', 'n={n}']\nparameters: towns.txt\n");
    assert_eq!(site.ok(&format!("{HOST} run study/job.yaml")), "Köln n=1\n$HOME n=2");
    fs::write(site.bed.path("home/there.csv"), "town;n\nRome;3\n").unwrap();
    assert_eq!(site.ok(&format!("{HOST} run --parameters there.csv study/job.yaml")), "Rome n=3");
}

#[test]
fn an_mpi_job_runs_without_accounting() {
    an_mpi_job_runs_on_a_host_that_had_nothing("slurm");
}

#[test]
fn an_mpi_job_runs_with_accounting() {
    an_mpi_job_runs_on_a_host_that_had_nothing("slurm-acct");
}

#[test]
fn specs_and_scripts_are_sent_along_and_the_rest_is_remote() {
    let Login(site) = &Login::up("slurm");
    let home = site.bed.path("home").display().to_string();
    site.ok(&format!("{HOST} deploy"));

    site.write("job.yaml", "command: [sh, -c, 'pwd; echo $A ${LOCAL-unset}']\nenv: {A: b}\n");
    let mut run = site.command("sh");
    run.args(["-c", &format!("LOCAL=1 opt/proxyctl {HOST} run job.yaml")]);
    assert_eq!(crate::support::Ran::of(&mut run).ok(), format!("{home}\nb unset\n"));

    site.write("here.sh", "#!/bin/sh\n#SBATCH -N 2\necho $SLURM_JOB_NAME $SLURM_JOB_NUM_NODES $PWD \"$1\"\n");
    assert_eq!(site.ok(&format!("{HOST} run here.sh 'a  b'")), format!("here.sh 2 {home} a  b"));
    fs::write(site.bed.path("home/there.sh"), "#!/bin/sh\necho there\n").unwrap();
    assert_eq!(site.ok(&format!("{HOST} run there.sh")), "there");

    let message = site.refused(&format!("{HOST} --remote-path /absent/proxyctl status"));
    assert!(message.contains("no proxyctl at the --remote-path"), "{message}");
    site.ok(&format!("{HOST} disconnect"));
    fs::write(site.bed.path("ssh/user_key.pub"), "").unwrap();
    let message = site.refused(&format!("{HOST} status"));
    site.bed.sh(r#"cd "$TESTBED_WORK/../ssh" && ssh-keygen -y -f user_key >user_key.pub"#);
    assert!(message.contains("Permission denied") && message.contains("cannot log in to login"), "{message}");
}
