//! `explain` and `resubmit` on a real Slurm and a real Grid Engine.

use crate::{
    site::{Site, with_and_without_accounting},
    support::eventually,
};
use serde_json::{Value, json};

const BUSY: &str = "timeout 4 sh -c 'while :; do :; done' || true";

#[track_caller]
fn explained_as(site: &Site, job: &str, cause: &str, words: &str) -> Value {
    eventually(&format!("{job} is explained as {cause}"), || {
        let found = site.json(&["explain", job]);
        let fits = found["cause"] == cause && found["summary"].as_str().unwrap().contains(words);
        assert!(fits || found["job"]["final"] == false, "{found:#}");
        fits.then_some(found)
    })
}

/// What goes wrong in the same way everywhere.
fn failures_are_named(site: &Site) {
    site.ok("submit --key typo -- nosuch-tool");
    site.ok("submit --key ranks -n 2 -- nosuch-tool");
    site.write("crash.sh", "#!/bin/sh\n#$ -S /bin/sh -cwd\nsh -c 'kill -SEGV $$'\nexit $?\n");
    site.ok("submit --key crash crash.sh");
    site.ok("submit --key homeless --hold -o gone/out -e gone/err -- true");
    site.sh("rmdir gone");
    site.ok("release homeless");
    explained_as(site, "typo", "command_not_found", "nosuch-tool");
    explained_as(site, "ranks", "command_not_found", "nosuch-tool");
    explained_as(site, "crash", "signal", "SIGSEGV");
    explained_as(site, "homeless", "output_unwritable", "gone does not exist");
}

with_and_without_accounting!(slurm_failures_are_explained_and_repeated);
fn slurm_failures_are_explained_and_repeated(site: Site) {
    failures_are_named(&site);
    site.write("sweep.sh", "#!/bin/sh\n#SBATCH -a 1-5%3\ncase $SLURM_ARRAY_TASK_ID in 1|2|5) exit 4; esac\n");
    assert_eq!(site.typed("run --key sweep --memory 100M sweep.sh").code, 4);
    let found = explained_as(&site, "sweep", "exit_code", "2 completed, 3 failed");
    assert!(found["usage"]["peak_memory"].is_null(), "nothing gathers it: {found:#}");
    let again = site.result("resubmit sweep --failed --memory-per-cpu 50M --hold");
    assert_eq!(again["array"]["indices"], "1-2,5");
    site.slurm_shows(again["id"].as_str().unwrap(), "ArrayTaskThrottle=3 MinMemoryCPU=50M");

    let outside = site.sh("sbatch --parsable --wrap 'nosuch-tool'");
    explained_as(&site, outside.trim(), "command_not_found", "nosuch-tool");
    assert!(site.refused(&format!("resubmit {outside}")).contains("not submitted through proxyctl"));
}

with_and_without_accounting!(a_failed_step_of_a_job_that_completed_is_named);
fn a_failed_step_of_a_job_that_completed_is_named(site: Site) {
    site.program("segv", "#!/bin/sh\nulimit -c 0\nkill -SEGV $$\n");
    site.write("job.sh", "#!/bin/sh\nsrun -J rmproxy-agent false 2>/dev/null\nsrun ./segv\necho done\n");
    site.ok("run --key steps job.sh");
    let has_accounting = site.sh("scontrol show config").contains("slurmdbd");
    let step = if has_accounting { "step 1 (segv) was killed by SIGSEGV" } else { "task 0 on n1: Segmentation fault" };
    eventually("the step is named", || {
        let found = site.result("explain steps");
        let summary = found["summary"].as_str().unwrap();
        assert!(found["cause"] == "completed" && summary.contains("but a step in it failed"), "{found:#}");
        summary.contains(step).then_some(())
    });
}

#[test]
fn slurm_says_why_jobs_wait_and_its_silence_is_survived() {
    let site = Site::up(&["slurm"]);
    let hog = site.ok("submit --key hog -N 4 --exclusive -t 1h --launcher none -- sleep 600");
    site.reaches("hog", "running");
    site.ok("submit --key next -N 4 -t 1h -- true");
    site.ok("submit --key child --after hog -- true");
    site.ok("submit --key long --hold -q debug -t 10m -- true");
    let long = site.result("status long")["id"].as_str().unwrap().to_owned();
    site.bed.sh("scontrol update partition=debug MaxTime=5");
    site.ok("release long");
    explained_as(&site, "long", "never_starts", "more time than its partition allows");
    assert_eq!(explained_as(&site, "child", "dependency", "(running) to complete")["blocked_by"], json!([hog]));
    eventually("there is a forecast", || {
        explained_as(&site, "next", "resources", "")["estimated_start"].as_str().map(drop)
    });
    let orphan = site.sh(&format!("sbatch --parsable -d afterok:{long} --wrap true"));
    site.ok("cancel long");
    let found = explained_as(&site, orphan.trim(), "dependency_failed", "can never start");
    assert_eq!(found["blocked_by"], json!([long]));

    site.ok("submit --key doomed --scheduler-arg --no-requeue -q debug -- sleep 600");
    site.ok("cancel next hog");
    let node = eventually("it has a node", || site.result("status doomed")["node_list"].as_str().map(String::from));
    site.bed.sh(&format!("scontrol update node={node} state=down reason=test"));
    explained_as(&site, "doomed", "node_failure", &node);

    site.ok("submit --key stuck --hold -- true");
    site.reaches("stuck", "held");
    let controller = format!("$(cat {})", site.bed.path("slurm/slurmctld.pid").display());
    site.ok("submit --key late --after stuck -- true");
    site.bed.sh(&format!("kill -STOP {controller}"));
    let shown = site.typed("explain late");
    site.bed.sh(&format!("kill -CONT {controller}"));
    assert!(shown.stdout.contains("waits for job") && shown.stdout.contains("from our records alone"), "{shown:#?}");
}

#[test]
fn slurm_gives_the_use_that_it_gathers() {
    let site = Site::up(&["slurm-acct"]);
    site.bed.sh("printf 'JobAcctGatherType=jobacct_gather/linux\\nJobAcctGatherFrequency=1\\n' >>$SLURM_CONF");
    site.bed.sh("scontrol reconfigure");
    site.write("busy.sh", format!("#!/bin/sh\n{BUSY}\n"));
    site.ok("run --key busy -t 2h --memory 1G busy.sh");
    let found = eventually("the use is recorded", || {
        Some(site.result("explain busy")).filter(|found| found["usage"]["peak_memory"].is_string())
    });
    assert!(found["usage"]["cpu_seconds"].is_number() && found["usage"]["requested_memory"] == "1G", "{found:#}");
    assert_eq!(found["suggested"], json!({"time": "5m"}), "so short a run says little about memory");
}

#[test]
fn grid_engine_jobs_are_explained_and_repeated() {
    let site = Site::without_profile(&["sge"]);
    // `explain` of a running job tries `ssh NODE`, and these nodes have no sshd.
    site.program("bin/ssh", "#!/bin/sh\nexit 255\n");
    site.profile(
        "ge",
        "scheduler: gridengine\npoll: {interval: 500ms, min_interval: 200ms}\ndefaults: {inherit_env: true}\n",
    );
    let parent = site.ok("submit --key parent --hold -- false");
    site.ok("submit --key child --after parent -- true");
    site.ok("submit --key slow -t 2s -- sleep 600");
    site.ok(&format!("submit --key busy -- sh -c \"{BUSY}\""));
    site.ok("submit --key sweep -a 1-5 -- sh -c 'case $RMPROXY_ARRAY_INDEX in 1|2|5) exit 4; esac'");
    assert_eq!(explained_as(&site, "child", "dependency", "(held) to complete")["blocked_by"], json!([parent]));
    site.ok("release parent");
    let later = site.sh("echo true | qsub -terse -a 203701010000");
    explained_as(&site, later.trim(), "begin_time", "has not come yet");
    let impossible = site.sh("echo true | qsub -terse -l arch=nosuch");
    explained_as(&site, impossible.trim(), "never_starts", "no queue could run it");
    failures_are_named(&site);
    explained_as(&site, "child", "dependency_failed", "ended as failed");
    assert_eq!(explained_as(&site, "slow", "time_limit", "2s")["suggested"], json!({"time": "4s"}));
    eventually("the use is recorded", || site.result("explain busy")["usage"]["cpu_seconds"].as_f64());

    site.reaches("sweep", "failed");
    site.bed.sh("qmod -d '*'");
    site.ok("submit --key closed -- true");
    explained_as(&site, "closed", "unavailable", "disabled");
    assert!(site.refused("resubmit sweep --failed").contains("for r in 1-2 5; do"));
    assert_eq!(site.result("resubmit sweep --array 1-2")["array"]["indices"], "1-2");
    assert_eq!(site.result("resubmit 'sweep[5]'")["array"]["indices"], "5");
}

#[test]
fn a_job_that_slurm_no_longer_lists_is_repeated_only_on_demand() {
    let site = Site::up(&["slurm"]);
    site.profile("slurm", "scheduler: slurm\npoll: {interval: 500ms, min_interval: 200ms, grace: 1s}\n");
    site.program("bin/squeue", "#!/bin/sh\n/usr/bin/squeue \"$@\" | grep -v rmproxy:ghost:\n");
    site.ok("submit --key ghost --hold -- true");
    let waited = site.typed("wait ghost");
    assert!(waited.code == 122 && waited.stderr.contains("nothing says how it ended"), "{waited:#?}");
    explained_as(&site, "ghost", "lost", "");
    assert!(site.refused("resubmit ghost").contains("may still run"));
    site.ok("resubmit ghost --force --key again");
    site.reaches("again", "completed");
}
