//! What overrides what: a cluster's entry a spec's fields, and the fields a script's directives.

use crate::site::Site;

const SPEC: &str = "\
command: [sh, -c, 'echo $WHERE ${ONLY-none} $SLURM_JOB_PARTITION$PBS_QUEUE']
queue: debug
constraint: ib
time: 5m
env: {WHERE: anywhere, ONLY: slurm}
clusters:
  pbs:
    queue: small
    constraint: null
    env: {WHERE: pbs, ONLY: null}
  big:
    env: {WHERE: big}
  slurm:
    time: 7m
";

fn with_both() -> Site {
    let site = Site::up(&["slurm"]);
    // The repository may be closed to the testbed's user.
    site.bed.sh(&format!("cp -r '{}/tests/stand-ins/batch' $TESTBED_WORK", env!("CARGO_MANIFEST_DIR")));
    site.write("batch/lock", "");
    let setup =
        format!("export PATH={}:$PATH STAND_IN_BATCH_DIR=$HOME/batch", site.bed.path("work/batch/pbs/bin").display());
    site.profile("big", &format!("scheduler: pbs\nsetup: [{setup:?}]\npoll: {{interval: 1s, min_interval: 300ms}}\n"));
    site
}

#[test]
fn one_spec_moves_between_slurm_and_pbs() {
    let site = with_both();
    site.write("job.yaml", SPEC);
    for _repeated in 0..2 {
        assert_eq!(site.ok("--cluster slurm run --key s job.yaml"), "anywhere slurm debug");
        assert_eq!(site.ok("--cluster big run --key p job.yaml"), "big none small");
    }
    site.slurm_shows("1", "TimeLimit=00:07:00 Features=ib");
    assert_eq!(site.result("status")["jobs"].as_array().unwrap().len(), 2);

    assert_eq!(site.ok("--cluster big run job.yaml --env WHERE=flag --env ONLY=back"), "flag back small");
    assert_eq!(site.ok("--cluster big run job.yaml -- echo other"), "other");
    site.slurm_shows(&site.ok("--cluster slurm submit job.yaml -t 9m"), "TimeLimit=00:09:00");
    site.slurm_shows(&site.ok("resubmit s"), "TimeLimit=00:07:00");
    site.slurm_shows(&site.ok("resubmit s -t 11m"), "TimeLimit=00:11:00");
    let preview = site.typed("--cluster big submit --dry-run job.yaml");
    assert!(preview.stderr.contains("for pbs, then those for big"), "{preview:#?}");

    site.write("slip.yaml", SPEC.replace("  slurm:", "  slrum:"));
    let warned = site.typed("--cluster slurm submit slip.yaml");
    assert!(warned.code == 0 && warned.stderr.contains("did you mean `slurm`?"), "{warned:#?}");

    let found = |text: String| {
        site.write("lint.yaml", text);
        let report: serde_json::Value =
            serde_json::from_str(&site.typed("--json --cluster slurm lint lint.yaml").stdout).unwrap();
        let all = report["diagnostics"].as_array().unwrap().iter();
        all.map(|it| format!("{} {}", it["range"]["start"]["line"], it["code"].as_str().unwrap())).collect::<Vec<_>>()
    };
    assert_eq!(found(SPEC.into()), [""; 0]);
    assert_eq!(found(SPEC.replace("time: 7m", "queue: nowhere")), ["14 unknown_queue"]);
    assert_eq!(found(SPEC.replace("  slurm:", "  slrum:")), ["13 unknown_cluster"]);
    assert_eq!(found(SPEC.replace("queue: small", "qeue: small")), ["8 unknown_key"]);
    assert_eq!(found(SPEC.replace("WHERE: big", "1x: big")), ["12 invalid_field"]);
}

#[test]
fn a_field_overrides_a_directive_that_asks_for_the_same_in_another_way() {
    let site = Site::up(&["slurm"]);
    for (directives, options, shown, gone) in [
        ("--mem=100G", "--memory-per-cpu 10M", "MinMemoryCPU=10M", "MinMemoryNode"),
        ("--mem-per-cpu \"1G\" -c 2", "--memory 20M", "MinMemoryNode=20M CPUs/Task=2", "MinMemoryCPU"),
        ("--mem=1G", "--scheduler-arg=--mem-per-cpu=10M", "MinMemoryCPU=10M", "MinMemoryNode"),
        ("--gpus=4", "--gpus-per-node 1", "NumTasks=1", "TresPerJob"),
        ("-G 4", "-n 1 --gpus-per-task 1", "NumTasks=1", "TresPerJob"),
        ("--gres=gpu:2", "-n 1 --gpus-per-task 1", "NumTasks=1", "TresPerNode"),
        ("--gres=gpu:1 --cpus-per-gpu=3", "-c 2", "CPUs/Task=2", "CpusPerTres"),
        ("--oversubscribe", "--exclusive", "OverSubscribe=NO", "OverSubscribe=YES"),
        ("-t 60 --time-min=30", "-t 5m", "TimeLimit=00:05:00", "TimeMin=00:30"),
    ] {
        let text = format!("#!/bin/sh\n#SBATCH {directives}\necho \"$@\"\n");
        site.write("job.sh", &text);
        let job = site.result(&format!("submit --hold -n 1 {} job.sh", options.trim_start_matches("-n 1")));
        assert_eq!(job["diagnostics"][0]["code"], "directive_replaced", "{directives}: {job:#}");
        let id = job["id"].as_str().unwrap();
        site.slurm_shows(id, &format!("JobName=job.sh {shown}"));
        assert!(!site.sh(&format!("scontrol show job {id}")).contains(gone), "{directives}");
        assert_eq!(site.read("job.sh"), text);
    }
    site.write("job.sh", "#!/bin/sh\n#SBATCH --mem=1G\necho \"$@\" $SLURM_MEM_PER_CPU\n");
    assert_eq!(site.ok("run --key copied --memory-per-cpu 10M job.sh job.sh"), "job.sh 10");
    site.slurm_shows(&site.ok("resubmit copied"), "MinMemoryCPU=10M JobName=job.sh");
    let id = site.ok("submit --hold --memory 1G --scheduler-arg=--mem-per-cpu=10M -- true");
    site.slurm_shows(&id, "MinMemoryCPU=10M");
}
