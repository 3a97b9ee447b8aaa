//! Command jobs: each field of a spec, as Slurm and the program see it.

use crate::site::{EAGER, Site, sorted, with_and_without_accounting};
use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

#[test]
fn slurm_is_asked_for_what_the_spec_says() {
    let site = Site::up(&["slurm-acct"]);
    site.bed.sh("scontrol create reservation=course users=testbed nodes=n[1-2] starttime=now duration=60");
    let cases = [
        ("name: a, nodes: 2, tasks: 4, cpus_per_task: 2", "JobName=a NumNodes=2-2 NumTasks=4 CPUs/Task=2"),
        ("nodes: 2, tasks_per_node: 3", "JobName=true NumTasks=6 NtasksPerN:B:S:C=3:0:*:*"),
        ("time: 90s, memory: 1G, queue: debug", "TimeLimit=00:02:00 MinMemoryNode=1G Partition=debug"),
        ("time: 2d, memory_per_cpu: 100M, exclusive: true", "TimeLimit=2-00:00:00 MinMemoryCPU=100M OverSubscribe=NO"),
        ("gpus_per_node: 2", "TresPerNode=gres:gpu:2"),
        ("gpus_per_task: 1, gpu_type: tesla", "TresPerTask=gres:gpu:tesla:1"),
        ("account: physics, qos: normal, reservation: course", "Account=physics QOS=normal Reservation=course"),
        ("constraint: ib|myri, cwd: /tmp, stdout: ~/o, stderr: ~/e", "Features=ib|myri WorkDir=/tmp"),
        ("array: 1-9:2%2", "ArrayTaskId=1,3,5,7,9%2 ArrayTaskThrottle=2"),
        ("time: 1h, scheduler_args: [--nice=7, --time=5]", "Nice=7 TimeLimit=00:05:00"),
    ];
    for (fields, settings) in cases {
        site.write("job.yaml", format!("{{command: ['true'], hold: true, {fields}}}"));
        site.slurm_shows(&site.ok("submit job.yaml"), &format!("Reason=JobHeldUser {settings}"));
    }

    site.profile("slurm", &format!("{EAGER}defaults: {{queue: debug, time: 10m}}"));
    site.slurm_shows(&site.ok("submit --hold -t 3m -- true"), "Partition=debug TimeLimit=00:03:00");
    let message = site.refused("submit --no-lint -q absent -- true");
    assert!(message.to_lowercase().contains("invalid partition"), "{message}");
    assert_eq!(site.sh("squeue --noheader | wc -l"), (cases.len() + 1).to_string());
}

with_and_without_accounting!(a_program_gets_its_surroundings_and_gives_its_outcome);
fn a_program_gets_its_surroundings_and_gives_its_outcome(site: Site) {
    let networks = "interconnects: {fast: {match: ib, env: {NET: ucx}}, slow: {match: myri, env: {NET: mx}}}";
    site.profile("slurm", &format!("{EAGER}{networks}\nsetup: ['module() {{ export LOADED=$2; }}']"));
    site.write("sub/in.txt", "input\n");
    let spec = r#"
        command: [sh, -c, 'cat; echo $A $LOADED $SET_UP $WRAPPED $NET ${PWD##*/}; echo oops >&2; exit 3']
        cwd: sub
        nodes: 2
        time: 90s
        env: {A: b}
        modules: [gcc/13]
        setup: [export SET_UP=once]
        wrapper: [env, WRAPPED=yes]
        interconnect: slow
        stdin: in.txt
        stdout: out-{id}.txt
        stderr: 100%j-{id}
        scheduler_args: ["--comment=x\n1|y"]"#;
    site.write("job.yaml", spec);
    let ran = site.typed("run --key first job.yaml");
    let line = "b gcc/13 once yes mx sub";
    assert_eq!((ran.code, sorted(&ran.stdout)), (3, vec![line, line, "input", "input"]), "{ran:#?}");
    assert_eq!(site.read("sub/out-1.txt"), ran.stdout);
    assert_eq!(site.read("sub/100%j-1").matches("oops").count(), 2);
    assert_eq!(site.sh("ls sub"), "100%j-1\nin.txt\nout-1.txt");
    let job = site.reaches("1", "failed");
    assert!(job["key"] == "first" && job["interconnect"] == "slow" && job["exit_code"] == 3, "{job:#}");

    assert_eq!(site.typed("run --key first job.yaml").stdout, ran.stdout);
    assert_eq!(site.sh("squeue --noheader --states=all --format=%i"), "1");
    assert_eq!(site.typed("run -- ./absent").code, 127);
    assert_eq!(site.typed("run -- sh -c 'kill -s KILL $$'").code, 137);
}

#[test]
fn a_python_print_shows_while_the_job_runs() {
    let site = Site::up(&["slurm"]);
    let program = "import os, time\nprint('early')\nwhile not os.path.exists('go'): time.sleep(0.1)";
    for launcher in ["none", "srun"] {
        let mut run = site.proxyctl(&["run", "--launcher", launcher, "-t", "2m", "--", "python3", "-c", program]);
        let mut run = run.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(run.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "early");
        let gate = site.write("go", "");
        assert!(run.wait().unwrap().success());
        std::fs::remove_file(gate).unwrap();
    }
}
