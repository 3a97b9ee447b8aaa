use crate::{replay::*, support::Job};
use expect_test::expect;
use proptest::{prelude::*, test_runner::RngSeed};
use rmproxy_adapters::{
    profile::InterconnectProfile,
    scheduler::{Parent, Submitted},
};
use rmproxy_protocol::Condition;

/// The qsub command without what every job has, or the refusal.
fn submit(spec: &str, script: Option<&str>, after: &[Parent]) -> String {
    let mut profile = profile();
    for name in ["ib", "myri"] {
        let network = InterconnectProfile { matches: format!("mpi_{name}"), env: [].into(), launcher_args: Vec::new() };
        profile.interconnects.insert(name.into(), network);
    }
    let spec = if script.is_some() { spec.into() } else { format!("command: [a], {spec}") };
    let job = Job {
        spec: &spec,
        script,
        script_name: Some("01_run.sh"),
        env: &[("HOME", "/elsewhere")],
        after,
        is_linted: false,
    };
    let planned = job.plan(&*open_as(&profile, "testbed"), &profile, "/run");
    let plan = match planned {
        Ok(plan) => plan,
        Err(error) => return format!("{error}\n"),
    };
    let usual = [
        " -cwd -j y -o :/run/a-$JOB_ID.err",
        " -terse",
        " -N a",
        " -ac rmproxy=rmproxy:k:00000001",
        " -ac rmproxy_kind=command -b n -C  -S /bin/sh",
    ];
    let mut text = usual.iter().fold(plan.command.argv().join(" "), |line, words| line.replace(words, ""));
    if script.is_some() {
        let files = plan.output.map(|files| [files.stdout, files.stderr].map(|path| path.resolve(None, None)));
        text += &format!("\n    writes {files:?}");
    }
    text.extend(plan.diagnostics.iter().map(|said| format!("\n    {}", said.message)));
    text + "\n"
}

#[test]
fn fields_become_options_or_are_refused_by_name() {
    let specs = [
        "time: 90s, queue: all.q, account: lab, hold: true, exclusive: true, inherit_env: true",
        "tasks: 16, memory_per_cpu: 2G",
        "tasks: 16, memory: 2G",
        "cpus_per_task: 8, memory: 32G",
        "nodes: 2, tasks_per_node: 4, cpus_per_task: 2, memory: 8G",
        "nodes: 2, tasks_per_node: 4",
        "nodes: 2, tasks: 3",
        "tasks: 2, gpus_per_task: 1",
        "cpus_per_task: 4, gpus_per_node: 1",
        "tasks: 4, interconnect: any",
        "tasks: 4, interconnect: myri",
        "cpus_per_task: 4, interconnect: ib",
        "array: '3,7%1'",
        "array: 0-3",
        "array: '1,2,5'",
        "name: 'relax 1/12', stderr: /dev/null",
        "name: All, stderr: 'a,b'",
        "account: 'a -V'",
        "qos: high",
        "scheduler_args: [-sync, 'y']",
    ];
    expect![[r#"
        time: 90s, queue: all.q, account: lab, hold: true, exclusive: true, inherit_env: true
            qsub -l h_rt=90 -l excl=true -q all.q -A lab -h -V
        tasks: 16, memory_per_cpu: 2G
            qsub -l h_vmem=2048M -pe mpi_ib 16
        tasks: 16, memory: 2G
            `memory`: it is not known how many of the job's slots a node will get
        cpus_per_task: 8, memory: 32G
            qsub -l h_vmem=4096M -pe smp 8
        nodes: 2, tasks_per_node: 4, cpus_per_task: 2, memory: 8G
            qsub -l h_vmem=1024M -pe mpi_8 16
        nodes: 2, tasks_per_node: 4
            `tasks_per_node`: no parallel environment here is sure to give 8 slots, 4 on each host
        nodes: 2, tasks: 3
            `tasks`: Grid Engine cannot share 3 tasks unevenly among nodes
        tasks: 2, gpus_per_task: 1
            qsub -l gpu=1 -pe mpi_ib 2
        cpus_per_task: 4, gpus_per_node: 1
            `gpus_per_node`: this cluster counts GPUs for each slot, and 1 cannot be shared among 4
        tasks: 4, interconnect: any
            qsub -pe mpi_[im]* 4
        tasks: 4, interconnect: myri
            qsub -pe mpi_myri 4
        cpus_per_task: 4, interconnect: ib
            `interconnect`: mpi_ib places slots by the rule $fill_up, which does not give this shape
        array: '3,7%1'
            qsub -t 3-7:4 -tc 1 -cwd -j y -o :/run/a-$JOB_ID_$TASK_ID.err
        array: 0-3
            `array`: Grid Engine's indices start at 1
        array: '1,2,5'
            `array`: Grid Engine runs only evenly spaced indices
        name: 'relax 1/12', stderr: /dev/null
            qsub -cwd -j y -o :/dev/null -N relax_1_12
        name: All, stderr: 'a,b'
            qsub -cwd -j y -o :/dev/null -N _All
        account: 'a -V'
            `account`: Grid Engine cannot take "a -V"
        qos: high
            `qos`: this cluster (gridengine) does not support it
        scheduler_args: [-sync, 'y']
            with the qsub option -sync y, the job could not be followed
    "#]]
    .assert_eq(&specs.map(|spec| format!("{spec}\n    {}", submit(spec, None, &[]))).concat());
}

#[test]
fn a_script_gets_only_what_the_spec_says() {
    let jobs = [
        ("", "#!/bin/sh\n"),
        ("", "set -e\n#$ -cwd -N mine -t 1-3 # -j y\n#$ -o logs/ -e $HOME/$JOB_NAME.$TASK_ID.err\n#$cmd\n"),
        ("", "#$ -o logs\n"),
        ("tasks: 4, stdout: 'a:{id}', env: {A: 'x,y'}", "#$ -pe make 2 -j y -wd sub\n"),
        ("", "#!/bin/sh\r\n"),
        ("env: {A: \"x\\ny\"}", ""),
    ];
    expect![[r#"
        qsub -N _01_run.sh /run/01_run.sh
            writes Some(["/home/_01_run.sh.o{id}", "/home/_01_run.sh.e{id}"])
        qsub -N mine /run/01_run.sh
            writes Some(["/run/logs/mine.o{id}.{index}", "/home/mine.{index}.err"])
        qsub -N _01_run.sh /run/01_run.sh
            writes None
        qsub -pe make 4 -v A -o :/run/a:$JOB_ID -N _01_run.sh /run/01_run.sh
            writes Some(["/run/a:{id}", "/run/a:{id}"])
        `script`: its lines end in CR LF, so Grid Engine cannot start it
        `env`: Grid Engine would cut "A" at its line break
    "#]]
    .assert_eq(&jobs.map(|(spec, script)| submit(spec, Some(script), &[])).concat());
}

#[test]
fn a_condition_that_cannot_be_checked_is_refused() {
    let parent = Parent {
        id: "7".into(),
        is_array: false,
        index: None,
        on: Condition::Success,
        is_command: true,
        is_conditional: false,
    };
    let jobs = [
        (None, parent.clone()),
        (Some(""), parent.clone()),
        (None, Parent { is_array: true, ..parent.clone() }),
        (Some("#$ -hold_jid 5"), Parent { on: Condition::Any, ..parent }),
    ];
    expect![[r#"
        qsub -hold_jid 7
        `after`: Grid Engine waits for any end, and how job 7 ends cannot be checked: a batch script is submitted as it is
        `after`: Grid Engine waits for any end, and how job 7 ends cannot be checked: an array's cancelled elements leave no record
        qsub -hold_jid 5,7 -N _01_run.sh /run/01_run.sh
            writes Some(["/home/_01_run.sh.o{id}", "/home/_01_run.sh.e{id}"])
    "#]].assert_eq(&jobs.map(|(script, parent)| submit("", script, &[parent])).concat());
}

#[test]
fn a_submit_is_refused_only_when_that_is_certain() {
    let replies = [
        (0, "JSV: checked 2 things\n12.1-9:2\n", ""),
        (0, "Your job 13 (\"n\") has been submitted\n", ""),
        (1, "", "Unable to run job: Job was rejected because job requests unknown queue \"x\"\nExiting.\n"),
        (1, "", "Unable to run job: unable to contact qmaster using port 6444 on host \"m\"\nExiting.\n"),
        (1, "", "Unable to run job: failed receiving gdi request response for mid=1\nExiting.\n"),
        (1, "", "Unable to run job: No project.\nSee the wiki.\nExiting.\n"),
        (1, "", "Unable to run job: a timeout is required\nExiting.\n"),
        (1, "Submits are closed until Monday.\n", ""),
        (0, "", ""),
    ];
    let show = |(code, stdout, stderr)| match open().read_submit(&output(code, stdout, stderr)) {
        Submitted::Accepted { id, .. } => format!("accepted {id}\n"),
        Submitted::Refused(error) => format!("{:?} {error}\n", error.kind),
        Submitted::Unclear(why) => format!("unclear {why}\n"),
        Submitted::RefusedUnlessListed(error) => format!("unless listed, {error}\n"),
    };
    expect![[r#"
        accepted 12
        accepted 13
        SchedulerRefused qsub: Job was rejected because job requests unknown queue "x"
        SchedulerUnavailable qsub: unable to contact qmaster using port 6444 on host "m"
        unclear qsub: failed receiving gdi request response for mid=1
        SchedulerRefused qsub: No project. See the wiki.
        unless listed, qsub: a timeout is required
        unless listed, qsub: Submits are closed until Monday.
        unclear q exited with code 0 and said nothing
    "#]]
    .assert_eq(&replies.map(show).concat());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_directives_are_submitted_or_refused(script in r#"(#\$( ?(-[oetNj]|-wd|-pe|[$~:/'"é1-]{1,4}|\$HOME)){0,5}\n){0,3}"#) {
        let result = submit("", Some(&script), &[]);
        prop_assert!(result.starts_with("qsub ") || result.starts_with("`-t`"), "{}", result);
    }

    #[test]
    fn an_accepted_id_is_a_number(reply in "(Your job )?[0-9.:é \n-]{0,12}") {
        if let Submitted::Accepted { id, .. } = open().read_submit(&output(0, &reply, "")) {
            prop_assert!(id.parse::<u64>().is_ok());
        }
    }
}
