//! What sites configure in Slurm: a filter that refuses jobs, private data, a limit on jobs, and comments.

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

#[test]
fn doctor_passes_and_jobs_run_where_nodes_are_private() {
    let site = Faulty::up(&["slurm"]);
    site.bed.sh("echo PrivateData=nodes >>$SLURM_CONF; scontrol reconfigure");
    let report = site.user.run(&["doctor"]).ok();
    assert!(report.contains("hides its nodes"), "{report}");
    assert!(site.user.run(&["nodes"]).stderr.contains("PrivateData"));
    site.user.write("job.sh", "#!/bin/sh\n#SBATCH -N 2\nexit 3\n");
    assert_eq!(site.user.run(&["run", "job.sh"]).code, 3);
}

#[test]
fn a_full_queue_is_a_refusal_in_sbatchs_words() {
    let site = Faulty::up(&["slurm"]);
    site.user.profile("slurm", "poll: {interval: 2s, min_interval: 200ms}\ncommand_timeout: 1h\n");
    site.stop_controller();
    site.bed.sh("echo MaxJobCount=8 >>$SLURM_CONF; sed -i 's/^SchedulerParameters=/&max_array_tasks=4,/' $SLURM_CONF");
    site.start_controller("");
    let mut rpc = site.user.connect();
    let array = rpc.submit("array", json!({"command": ["true"], "array": "1-12", "hold": true}));
    let warning = array["diagnostics"].as_array().unwrap().iter().find(|it| it["code"] == "elements_not_submitted");
    assert!(warning.is_some_and(|it| it["message"].to_string().contains("unable to accept job")), "{array:#}");

    let ran = site.user.run(&["submit", "--key", "once", "--hold", "-a", "1-4", "--", "true"]);
    assert!(ran.code == 125 && ran.stderr.contains("unable to accept job"), "{ran:#?}");
    assert!(ran.stderr.contains("MaxJobCount") && !site.user.state("jobs/once").exists(), "{ran:#?}");
    assert_eq!(site.jobs_with_key("once"), 0);
}

#[test]
fn a_comment_that_the_site_parses_keeps_its_meaning() {
    let site = Faulty::up(&["slurm"]);
    site.user.write("job.sh", "#!/bin/sh\n#SBATCH --comment='{\"idle_minutes\": 90}'\n");
    // With no reply, only the token in the comment says which job it is.
    site.wrap("sbatch", "real \"$@\" >/dev/null");
    site.user.run(&["run", "--key", "parsed", "job.sh"]).ok();
    let comment: Value = serde_json::from_str(&site.bed.sh("squeue -h -t all -o %k")).unwrap();
    assert_eq!((&comment["idle_minutes"], site.jobs_with_key("parsed")), (&json!(90), 1));
}

#[test]
fn a_wrappers_refusal_arrives_with_its_words_and_frees_the_key() {
    let site = Faulty::up(&["slurm"]);
    for stream in [1, 2] {
        site.wrap("sbatch", &format!("echo 'ERROR: project abc has no hours left' >&{stream}; exit 1"));
        let ran = site.user.run(&["submit", "--key", "once", "--", "true"]);
        assert!(ran.code == 125 && ran.stderr.contains("project abc has no hours left"), "{ran:#?}");
    }
    site.wrap("sbatch", "real \"$@\"");
    assert_eq!(site.user.run(&["run", "--key", "once", "--", "echo", "ran"]).ok(), "ran\n");
}

#[test]
fn a_job_whose_comment_the_site_overwrites_is_listed_once() {
    let site = Faulty::up(&["slurm"]);
    site.user.profile("slurm", "poll: {interval: 2s, min_interval: 200ms}\n");
    site.wrap("sbatch", &format!("real \"$@\" --comment=site >id; touch queued; {UNTIL_GO}; cat id"));
    let (mut submitter, mut rpc) = (site.user.connect(), site.user.connect());
    let request = submitter.send("job.submit", json!({"key": "once", "spec": {"command": ["true"], "hold": true}}));
    site.await_file("queued");
    assert_eq!(site.bed.sh("squeue -h -o %k").trim(), "site");
    rpc.call("job.list", json!({"refresh": true}));
    site.user.write("go", "");
    assert!(submitter.receive(|reply| reply["id"] == request).is_some());
    let listed = rpc.call("job.list", json!({"refresh": true}));
    assert_eq!(listed["jobs"].as_array().unwrap().len(), 1, "{listed:#}");
}
