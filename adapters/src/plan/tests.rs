use super::fixture::{commands, outcomes, plan_in, spec};
use crate::job::check;
use expect_test::expect;
use rmproxy_protocol::Spec;

#[test]
fn sizes_choose_the_launcher() {
    let jobs = [
        "tasks: 1",
        "tasks: 4",
        "nodes: 2",
        "nodes: 2, tasks_per_node: 3, cpus_per_task: 2",
        "tasks_per_node: 2",
        "labels: true",
        "tasks: 2, launcher: MPIRUN, launcher_args: [-v], wrapper: [~/trace, -f]",
        "tasks: 2, launcher: none",
        "tasks: 2, launcher: fork",
        "tasks: 2, command: [mpirun, ./a]",
        "tasks: 2, command: [./a, ':']",
        "tasks: 2000, launcher: fork",
        "nodes: 4, tasks: 2",
        "nodes: 2, tasks: 5, tasks_per_node: 2",
        "nodes: 4000000000, tasks_per_node: 2",
        "launcher: srn",
        "launcher: bluegene",
        "launcher: none, launcher_args: [-v]",
        "bluegene: {mode: vn}",
    ];
    expect![[r#"
        tasks: 1
            submit tasks=1 | ./a
        tasks: 4
            submit tasks=4 | srun '--ntasks=4' ./a
        nodes: 2
            submit nodes=2 tasks=2 | srun '--ntasks=2' ./a
        nodes: 2, tasks_per_node: 3, cpus_per_task: 2
            submit cpus_per_task=2 nodes=2 tasks=6 tasks_per_node=3 | srun '--ntasks=6' '--ntasks-per-node=3' '--cpus-per-task=2' ./a
        tasks_per_node: 2
            submit nodes=1 tasks=2 tasks_per_node=2 | srun '--ntasks=2' '--ntasks-per-node=2' ./a
        labels: true
            submit labels=true | srun '--ntasks=1' --label ./a
        tasks: 2, launcher: MPIRUN, launcher_args: [-v], wrapper: [~/trace, -f]
            submit tasks=2 wrapper=["~/trace","-f"] | mpirun -n 2 -v /home/me/trace -f ./a
        tasks: 2, launcher: none
            submit tasks=2 | ./a
        tasks: 2, launcher: fork
            submit tasks=2 | ./a
            `fork` starts all ranks on the job's first node
        tasks: 2, command: [mpirun, ./a]
            submit tasks=2 | mpirun ./a
            the command is run once, because mpirun starts the ranks itself
        tasks: 2, command: [./a, ':']
            InvalidSpec: `command`: srun would read the argument ":" as the start of a second program (start the program from a script of your own)
        tasks: 2000, launcher: fork
            InvalidSpec: `tasks`: the launcher `fork` starts at most 1024 ranks, and the job has 2000 (ask for fewer, or choose a cluster)
        nodes: 4, tasks: 2
            InvalidSpec: `nodes`: 4 nodes need at least 4 tasks, and the job has 2 (ask for fewer nodes or more tasks)
        nodes: 2, tasks: 5, tasks_per_node: 2
            InvalidSpec: `tasks`: 5 tasks do not fit: 2 nodes x 2 tasks_per_node = 4 (give two of `nodes`, `tasks` and `tasks_per_node`)
        nodes: 4000000000, tasks_per_node: 2
            InvalidSpec: `nodes`: 4000000000 nodes x 2 tasks is too many (ask for fewer)
        launcher: srn
            InvalidSpec: `launcher`: this cluster has no launcher "srn"; did you mean `srun`? (use one of: auto, none, fork, srun, mpirun, openmpi, hydra, torch)
        launcher: bluegene
            Unsupported: `launcher`: this cluster has no launcher "bluegene" (use one of: auto, none, fork, srun, mpirun, openmpi, hydra, torch)
        launcher: none, launcher_args: [-v]
            InvalidSpec: `launcher_args`: the launcher `none` takes no arguments (leave them out, or choose a `launcher` such as mpirun)
        bluegene: {mode: vn}
            Unsupported: `bluegene`: this cluster is not a BlueGene (leave it out, or add `bluegene: {generation: p}` to the profile, with l, p or q)
    "#]].assert_eq(&outcomes("", &jobs, commands));
}

#[test]
fn defaults_fill_gaps_in_command_jobs_only() {
    let profile = "defaults: {nodes: 2, memory: 1G, queue: main, modules: [gcc], launcher_args: [-v]}";
    let jobs = ["queue: fast", "tasks: 1, memory_per_cpu: 2G, modules: [fftw]", "script: job.sh"];
    expect![[r#"
        queue: fast
            submit memory="1G" modules=["gcc"] nodes=2 queue="fast" tasks=2 | srun '--ntasks=2' -v ./a
        tasks: 1, memory_per_cpu: 2G, modules: [fftw]
            submit memory_per_cpu="2G" modules=["gcc","fftw"] queue="main" tasks=1 | ./a
        script: job.sh
            submit | 
    "#]]
    .assert_eq(&outcomes(profile, &jobs, commands));
}

#[test]
fn mistakes_name_their_field() {
    let jobs = [
        "command: null",
        "command: []",
        "command: [-x]",
        "command: [a], script: b",
        r#"command: [a, "\0"]"#,
        "command: [a], script_args: [b]",
        "script: a, modules: [gcc]",
        "script: a, bluegene: {mode: vn}",
        "script_text: a, script_name: ../b",
        "env: {1A: b}",
        "env: {'': b}",
        "env: {RMPROXY_KEY: b}",
        "queue: ''",
        "memory: 1G, memory_per_cpu: 1G",
        "qos: high",
        "interconnect: any",
    ];
    expect![[r#"
        command: null
            InvalidSpec: the spec has no `command`, `script` or `script_text` (give exactly one, as in `command: [./a.out]`)
        command: []
            InvalidSpec: `command`: it names no program (give the program, then its arguments)
        command: [-x]
            InvalidSpec: `command`: "-x" is an option, not a program (start with the program)
        command: [a], script: b
            InvalidSpec: the spec has both `command` and `script` (give exactly one, as in `command: [./a.out]`)
        command: [a, "\0"]
            InvalidSpec: `command`: it holds a NUL character, which no program can be given (remove it)
        command: [a], script_args: [b]
            InvalidSpec: `script_args`: the job has no script (put the arguments in `command`)
        script: a, modules: [gcc]
            InvalidSpec: `modules`: a batch script is submitted as it is, so this cannot apply (do it in the script, or give a `command` instead)
        script: a, bluegene: {mode: vn}
            InvalidSpec: `bluegene.mode`: a batch script is submitted as it is, so this cannot apply (do it in the script, or give a `command` instead)
        script_text: a, script_name: ../b
            InvalidSpec: `script_name`: "../b" is not a file name (leave the folder out)
        env: {1A: b}
            InvalidSpec: `env`: "1A" is not a variable's name (use letters, digits and _, and do not start with a digit)
        env: {'': b}
            InvalidSpec: `env`: "" is not a variable's name (use letters, digits and _, and do not start with a digit)
        env: {RMPROXY_KEY: b}
            InvalidSpec: `env`: "RMPROXY_KEY" is set by the job's script (choose another name)
        queue: ''
            InvalidSpec: `queue`: it is empty (give it a value, or leave it out)
        memory: 1G, memory_per_cpu: 1G
            InvalidSpec: `memory`: it cannot be combined with `memory_per_cpu` (give only one of them)
        qos: high
            Unsupported: `qos`: this cluster (slurm) does not support it (remove it from the job, or choose another cluster)
        interconnect: any
            InvalidSpec: `interconnect`: this cluster's profile names no interconnects (describe them under `interconnects` in the profile)
    "#]].assert_eq(&outcomes("", &jobs, commands));
}

#[test]
fn oversized_text_is_refused() {
    let refusal = |command| check(&Spec { command: Some(command), ..Spec::default() }).unwrap_err().message;
    assert!(refusal(vec!["a".repeat(128 << 10)]).ends_with("131072 bytes, and the limit is 131071"));
    assert!(refusal(vec!["a".repeat(1 << 10); 1_025]).ends_with("the limit is 1048576"));
}

#[test]
fn output_paths() {
    let jobs = [
        "name: my run",
        "array: 1-3",
        "stdout: '~/{id}/%j.log', stderr: /dev/null",
        "array: 1-3, stdout: logs.d/out, stderr: /dev/null",
        "array: 1-3, stdout: a.tar.log, stderr: '{index}{id}'",
        "stdout: '{index}.log'",
        "stdout: logs/",
    ];
    let show = |plan: &super::Plan| {
        let output = plan.output.as_ref().unwrap();
        format!("{} {}", output.stdout.resolve(Some("42"), Some(7)), output.stderr.resolve(Some("42"), Some(7)))
    };
    expect![[r#"
        name: my run
            /run/my_run-42.out /run/my_run-42.err
        array: 1-3
            /run/a-42_7.out /run/a-42_7.err
        stdout: '~/{id}/%j.log', stderr: /dev/null
            /home/me/42/%j.log /dev/null
            `stdout`: %j stays as it is; write {id} or {index} for the job's own
        array: 1-3, stdout: logs.d/out, stderr: /dev/null
            /run/logs.d/out_7 /dev/null
            `stdout`: each element writes to its own file, "logs.d/out_{index}"
        array: 1-3, stdout: a.tar.log, stderr: '{index}{id}'
            /run/a.tar_7.log /run/742
            `stdout`: each element writes to its own file, "a.tar_{index}.log"
        stdout: '{index}.log'
            InvalidSpec: `stdout`: it has {index}, but the job is not an array (remove it, or add `array`)
        stdout: logs/
            InvalidSpec: `stdout`: "logs/" is a folder (add a file name, as in {id}.log)
    "#]]
    .assert_eq(&outcomes("", &jobs, show));
}

#[test]
fn interconnects_become_their_matches() {
    let profile = "interconnects: {infiniband: {match: ib}, myri: }";
    let jobs = ["interconnect: any", "interconnect: [myri, myri]", "interconnect: infinband", "interconnect: []"];
    expect![[r#"
        interconnect: any
            submit interconnect="any" ib myri | ./a
        interconnect: [myri, myri]
            submit interconnect=["myri","myri"] myri | ./a
        interconnect: infinband
            InvalidSpec: `interconnect`: the profile has no "infinband"; did you mean `infiniband`? (use `any`, or choose from infiniband, myri)
        interconnect: []
            InvalidSpec: `interconnect`: the list is empty (use `any`, or choose from infiniband, myri)
    "#]].assert_eq(&outcomes(profile, &jobs, commands));
}

#[test]
fn a_script_job_keeps_its_text_and_gets_its_variables_from_the_submit_command() {
    let plan = plan_in("/run", "srun", "defaults: {env: {B: c}}", &spec("script: job.sh, env: {A: b}")).unwrap();
    assert_eq!((&*plan.script, plan.command.env), ("#!/bin/sh\n", vec![("A".into(), "b".into())]));
}
