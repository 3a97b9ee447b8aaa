//! What sites configure in Slurm: a filter that refuses jobs, and private data.

use super::*;

const FILTER: &str = r#"
function slurm_job_submit(job)
    if job.name ~= "unwelcome" then return slurm.SUCCESS end
    slurm.log_user("Your grant has timed out.\nAsk the service desk for more hours.")
    return slurm.ERROR
end
function slurm_job_modify() return slurm.SUCCESS end
"#;

#[test]
fn a_filters_refusal_arrives_with_its_words_and_frees_the_key() {
    let site = Faulty::up(&["slurm"]);
    let filter = site.user.write("filter.lua", FILTER);
    site.bed.sh(&format!("cp {} $(dirname $SLURM_CONF)/job_submit.lua", filter.display()));
    site.bed.sh("echo JobSubmitPlugins=lua >>$SLURM_CONF; scontrol reconfigure");
    let ran = site.user.run(&["submit", "--key", "once", "--name", "unwelcome", "--", "true"]);
    assert!(
        ran.code == 125 && ran.stderr.contains("has timed out.") && ran.stderr.contains("service desk"),
        "{ran:#?}"
    );

    // The same verdict for a job that was queued.
    site.wrap(
        "sbatch",
        "real \"$@\" >/dev/null; echo 'sbatch: error: Batch job submission failed: Unspecified error' >&2; exit 1",
    );
    assert_eq!(site.user.run(&["run", "--key", "once", "--", "echo", "ran"]).ok(), "ran\n");
    assert_eq!(site.jobs_with_key("once"), 1);
}

#[test]
fn jobs_are_followed_where_partitions_are_private() {
    let site = Faulty::up(&["slurm"]);
    site.bed.sh("echo PrivateData=jobs,partitions >>$SLURM_CONF; scontrol reconfigure");
    site.user.write("job.sh", "#!/bin/sh\nexit 3\n");
    assert_eq!(site.user.run(&["run", "job.sh"]).code, 3);
}
