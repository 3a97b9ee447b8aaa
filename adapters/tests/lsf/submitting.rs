//! From a job to bsub's command line, and from bsub's reply to an outcome.

use crate::{
    replies::*,
    support::{Job, output, show_error},
};
use expect_test::expect;
use proptest::{prelude::*, test_runner::RngSeed};
use rmproxy_adapters::{
    profile::{InterconnectProfile, Profile},
    scheduler::{Parent, Scheduler, Submitted},
};
use rmproxy_protocol::Condition;

fn show(lsf: &dyn Scheduler, profile: &Profile, job: Job) -> String {
    let text = job.show(lsf, profile).replace("\", \"", " ");
    text.replace(" -o /dev/null -rn", "").replace(" -Jd rmproxy:k:00000001", "")
}

fn commands(lsf: &dyn Scheduler, profile: &Profile, specs: &[&str]) -> String {
    let one = |spec| show(lsf, profile, Job { spec: &format!("command: [a], {spec}"), ..Job::default() });
    specs.iter().map(one).collect()
}

#[test]
fn fields_become_options_or_are_refused_by_name() {
    let specs = [
        "memory: 80M",
        "nodes: 2, tasks: 8, cpus_per_task: 2, memory: 4G, time: 90m, gpus_per_task: 1, gpu_type: A100",
        "tasks: 8, memory_per_cpu: 1G, time: 10s, queue: q, account: p, reservation: r, exclusive: true, hold: true",
        "name: 'a[1] *', array: '1-9:2%3', constraint: avx2 || sse, inherit_env: false",
        "queue: q, memory: 1G, scheduler_args: [-q, other, -R, 'select[mg]', -Jd, mine]",
        "array: 0-3",
        "nodes: 4, tasks: 5",
        "qos: high",
        "constraint: 'a] rusage[mem=1'",
        "scheduler_args: [-K]",
        "scheduler_args: [-x, hostname]",
    ];
    expect![[r#"
        ["bsub -J a -M 80MB -R rusage[mem=80MB]"]
        ["bsub -J a -n 16 -M 8192MB -gpu num=4/host:gmodel=A100 -W 1:30 -R span[ptile=8] -R rusage[mem=4096MB]"]
        ranks_fill_slots: an Open MPI that was built for LSF puts a rank on each slot, and so crowds the first hosts: set `tasks_per_node`
        ["bsub -J a -n 8 -M 8192MB -W 0:01 -q q -P p -U r -x -H -R rusage[mem=1024MB/task]"]
        time_rounded: LSF counts whole minutes: the time limit of 10s becomes 1m
        ["bsub -J a_1___[1-9:2]%3 -R select[avx2 || sse] -env none"]
        ["bsub -q other -R select[mg] -J a -M 1024MB -R rusage[mem=1024MB] -Jd mine rmproxy:k:00000001"]
        InvalidSpec: `array`: LSF counts from 1 [start at 1, and subtract 1 in the program]
        InvalidSpec: `nodes`: LSF fills hosts evenly, and 5 tasks would take 3, not 4 [make `tasks` a multiple of `nodes`]
        Unsupported: `qos`: this cluster (lsf) does not support it [remove it from the job, or choose another cluster]
        InvalidSpec: `constraint`: "a] rusage[mem=1" is not what stands inside select[] [write it as `avx2 && ncpus>8`; other sections go in -R]
        InvalidSpec: `scheduler_args`: a job with bsub's -K cannot be followed [remove the option]
        InvalidSpec: `scheduler_args`: bsub would run "hostname" in place of the job [give an option and its value as two arguments]
    "#]].assert_eq(&commands(&*lsf(), &profile(), &specs));
}

#[test]
fn memory_and_interconnects_follow_the_site() {
    let mut profile = profile();
    for name in ["ib", "mx"] {
        let network = InterconnectProfile { matches: name.into(), env: [].into(), launcher_args: Vec::new() };
        profile.interconnects.insert(name.into(), network);
    }
    let mut text = commands(&*open_with(&profile, LSID, "A = 1").unwrap(), &profile, &["interconnect: any"]);
    profile.lsf = serde_json::from_str(r#"{"interconnect_resource": "fabric", "limit_memory_per": "slot"}"#).unwrap();
    let lsf = open_with(&profile, LSID, "\tRESOURCE_RESERVE_PER_TASK = Y").unwrap();
    text += &commands(&*lsf, &profile, &["interconnect: any", "cpus_per_task: 4, memory: 4G", "tasks: 4, memory: 4G"]);
    expect![[r#"
        ["bsub -J a -R select[ib || mx] -R same[ib:mx]"]
        ["bsub -J a -R select[fabric==ib || fabric==mx] -R same[fabric]"]
        ["bsub -J a -n 4 -M 1024MB -R span[hosts=1] -R rusage[mem=1024MB]"]
        ["bsub -J a -n 4 -M 4096MB -R rusage[mem=4096MB/host]"]
    "#]]
    .assert_eq(&text);
}

#[test]
fn a_script_keeps_its_own_options() {
    let parent =
        |index, on| Parent { id: "7".into(), is_array: true, index, on, is_command: true, is_conditional: false };
    let after = [parent(None, Condition::Failure), parent(Some(2), Condition::Success)];
    let jobs: [(_, _, &[_]); 7] = [
        ("", "#BSUB -J \"a[1-9]%3\" # nine\ntrue\n  # BSUB -oo logs/%J.%I -Jd 'my notes'", &[]),
        ("memory: 1G, stdout: 'o.{id}'", "#BSUB -n4 -R 'span[hosts=1]' -o old -e /err", &[]),
        ("env: {A: b}, inherit_env: false", "#BSUB -w done(3)", &after),
        ("memory: 1G", "#BSUB -R \"rusage[tmp=1:mem=4000]\"", &[]),
        ("", "true\n#BSUB -Is", &[]),
        ("", "#BSUB -q a\r\n", &[]),
        ("script_args: [x]", "true", &[]),
    ];
    let shown = jobs.map(|(spec, text, after)| {
        show(&*lsf(), &profile(), Job { spec, script: Some(text), after, ..Job::default() })
    });
    expect![[r#"
        ["bsub -J a[1-9]%3 -Jd my notes rmproxy:k:00000001"]
        name "a", array Some("1-9"), files Some(["/run/logs/{id}.{index} /run/logs/{id}.{index}"])
        ["bsub -J job.sh -M 4096MB -R span[hosts=1] -R rusage[mem=1024MB] -o /run/o.%J"]
        name "job.sh", array None, files Some(["/run/o.{id} /err"])
        ["bsub -J job.sh -w (done(3)) && ended(7) && numexit(7,>0) && done(7[2]) -ti -env A"]
        name "job.sh", array None, files None
        output_mailed: "/run/job.sh" names no output file, so LSF mails the output: set `stdout`, or #BSUB -o
        ["bsub -J job.sh -M 1024MB -R rusage[tmp=1] -R rusage[mem=1024MB]"]
        name "job.sh", array None, files None
        output_mailed: "/run/job.sh" names no output file, so LSF mails the output: set `stdout`, or #BSUB -o
        InvalidSpec: /run/job.sh:2: a job with bsub's -Is cannot be followed [remove the option]
        InvalidSpec: `script`: /run/job.sh has Windows line ends or a byte-order mark [convert it with `dos2unix`]
        Unsupported: `script_args`: this cluster (lsf) does not support it [remove it from the job, or choose another cluster]
    "#]].assert_eq(&shown.concat());
}

#[test]
fn a_reply_is_judged_by_its_words() {
    let replies = [
        (0, "Cannot connect to LSF. Please wait ...\nJob <109> is submitted to queue <normal>.\n", ""),
        (0, "Job <110> is submitted to default queue <normal>.\n", "Using project x\n"),
        (0, "", "Name a project.\nRequest aborted by esub. Job not submitted.\n"),
        (255, "", "LSF is down. Please wait ...\nLSF is down; try later. Job not submitted.\n"),
        (255, "", "batch system daemon not responding ... still trying\nLSF is down; try later. Job not submitted.\n"),
        (255, "", "Failed in an LSF library call: Communication time out. Job not submitted.\n"),
        (0, "", ""),
    ];
    let shown = replies.map(|(code, stdout, stderr)| match lsf().read_submit(&output("bsub", code, stdout, stderr)) {
        Submitted::Accepted { id, diagnostics } => format!("job {id}, {} messages\n", diagnostics.len()),
        Submitted::Refused(error) => show_error(&error),
        Submitted::Unclear(why) => format!("unclear: {why}\n"),
        doubtful @ Submitted::RefusedUnlessListed(_) => format!("{doubtful:?}"),
    });
    expect![[r#"
        job 109, 0 messages
        job 110, 1 messages
        SchedulerRefused: LSF refused the job: Name a project. Request aborted by esub. Job not submitted. [set `account` to one of your projects]
        SchedulerUnavailable: bsub: LSF is down; try later. Job not submitted. [no job was queued: try again when LSF answers]
        unclear: bsub: LSF is down; try later. Job not submitted.
        unclear: bsub: Failed in an LSF library call: Communication time out. Job not submitted.
        unclear: bsub exited with code 0 and said nothing
    "#]].assert_eq(&shown.concat());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn a_script_reaches_bsub_as_it_is(text in "(#BSUB (-[JoRnw] )?[-a1é%\\[\\]'\"# ]{0,9}\n){1,4}") {
        if let Ok(plan) = (Job { script: Some(&text), ..Job::default() }).plan(&*lsf(), &profile(), "/run") {
            prop_assert_eq!(plan.command.stdin, Some(text.into_bytes()));
        }
    }

    #[test]
    fn text_adds_no_directive(text in "[a '\"\\\\]{0,3}\n ?#BSUB -K") {
        let spec = format!("command: [a, {text:?}], setup: [{text:?}], env: {{A: {text:?}}}");
        let plan = Job { spec: &spec, ..Job::default() }.plan(&*lsf(), &profile(), "/run").unwrap();
        prop_assert!(!plan.script.lines().any(|line| line.trim_start().starts_with("#BSUB")));
    }

    #[test]
    fn the_id_is_found_among_banners(before in "[ -~]{0,30}", after in "[ -~]{0,30}") {
        let stdout = format!("{before}\nJob <5> is submitted to queue <q>.\n{after}");
        let reply = lsf().read_submit(&output("bsub", 0, &stdout, &before));
        prop_assert!(matches!(&reply, Submitted::Accepted { id, .. } if id == "5"), "{:?}", reply);
    }
}

#[test]
fn tasks_per_node_is_only_a_ceiling_beside_nodes_and_tasks() {
    let job = Job { spec: "command: [a], nodes: 4, tasks: 4, tasks_per_node: 2", ..Job::default() };
    let shown = job.show(&*lsf(), &profile());
    assert!(shown.contains("span[ptile=1]"), "{shown}");
}
