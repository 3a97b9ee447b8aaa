use crate::replay::*;
use expect_test::expect;
use proptest::{prelude::*, test_runner::RngSeed};
use rmproxy_adapters::{
    Ending, Output,
    profile::InterconnectProfile,
    scheduler::{Parent, Submitted},
};
use rmproxy_protocol::Condition;

fn show<'a>(jobs: impl IntoIterator<Item = Job<'a>>) -> String {
    let mut profile = profile();
    for name in ["ib", "myri"] {
        let interconnect = InterconnectProfile { matches: name.into(), env: [].into(), launcher_args: vec![] };
        profile.interconnects.insert(name.into(), interconnect);
    }
    jobs.into_iter().map(|job| job.show(&*open(CURRENT), &profile)).collect()
}

fn command(spec: &str) -> Job<'_> {
    Job { spec, ..Job::default() }
}

fn script(text: &str) -> Job<'_> {
    Job { script: Some(text), ..Job::default() }
}

#[test]
fn every_field_becomes_a_directive() {
    let parent = |id: &str, index, on| Parent {
        id: id.into(),
        is_array: false,
        index,
        on,
        is_command: true,
        is_conditional: false,
    };
    let spec = "command: [a.out], nodes: 2, tasks: 4, cpus_per_task: 2, gpus_per_node: 1, gpu_type: a100, time: 1d90s,
        memory: 1.5G, queue: main, account: a1, qos: low, reservation: r, constraint: a|b, interconnect: any,
        exclusive: true, hold: true, array: 1-9:2%3, inherit_env: false, stderr: '100%-{id}-{index}', name: my job,
        scheduler_args: [--comment, mine]";
    let after = &[parent("7", None, Condition::Success), parent("8", Some(2), Condition::Failure)];
    expect![[r##"
        #SBATCH --job-name="my job"
        #SBATCH --nodes=2
        #SBATCH --ntasks=4
        #SBATCH --cpus-per-task=2
        #SBATCH --gres=gpu:a100:1
        #SBATCH --time=1-00:02:00
        #SBATCH --mem=1536M
        #SBATCH --partition=main
        #SBATCH --account=a1
        #SBATCH --qos=low
        #SBATCH --reservation=r
        #SBATCH --constraint="(a|b)&[ib|myri]"
        #SBATCH --exclusive
        #SBATCH --hold
        #SBATCH --array=1-9:2%3
        #SBATCH --dependency=afterok:7,afternotok:8_2
        #SBATCH --kill-on-invalid-dep=yes
        #SBATCH --output=/run/100%%-%A-%a
        #SBATCH --open-mode=append
        #SBATCH --export=NONE
        export SLURM_EXPORT_ENV=ALL
        ["sbatch", "--comment", "mine", "--comment=mine rmproxy:k:00000001", "--parsable", "--ignore-pbs"]
        time_rounded: Slurm counts whole minutes: the time limit of 1d1m30s becomes 1d2m
    "##]]
    .assert_eq(&show([Job { spec, after, ..Job::default() }]));
}

#[test]
fn text_that_a_directive_cannot_carry_goes_on_the_command_line() {
    expect![[r##"
        #SBATCH --open-mode=append
        #SBATCH --comment=rmproxy:k:00000001
        ["sbatch", "--job-name=say \"hetjob\"", "--output=/run/a\\\\b%", "--parsable", "--ignore-pbs"]
    "##]]
    .assert_eq(&show([command(r#"command: [a], name: "say \"hetjob\"", stderr: 'a\b%'"#)]));
}

#[test]
fn what_slurm_cannot_do_is_refused_by_name() {
    expect![[r#"
        InvalidSpec: `stderr`: Slurm cannot put the job's id into "/run/a\\b-{id}", which has a backslash [set `stderr` to a path without a backslash]
        InvalidSpec: `constraint`: Slurm takes one pair of brackets, and `interconnect` needs [ib|myri] [name one interconnect, or write "[x|y]" without brackets]
        InvalidSpec: `scheduler_args`: a job with --wait cannot be followed [remove it: `proxyctl run` and `proxyctl wait` wait for a job]
        InvalidSpec: `scheduler_args`: a job with --test-only cannot be followed [remove it: `proxyctl submit --dry-run` shows a job without submitting it]
        InvalidSpec: `scheduler_args`: a job with --clusters cannot be followed [give that cluster a profile with `setup: [export SLURM_CLUSTERS=NAME]`]
        InvalidSpec: `scheduler_args`: --array does not go with `command` [use the field `array`]
        InvalidSpec: `scheduler_args`: --mail-type needs a value []
        InvalidSpec: `scheduler_args`: "user" is not an option of sbatch [write options as --name=value with plain hyphens, and put `#` before a remark]
    "#]].assert_eq(&show(
        [
            r"command: [a], stderr: 'a\b-{id}'",
            "command: [a], constraint: '[x|y]', interconnect: any",
            "command: [a], scheduler_args: [-vW]",
            "command: [a], scheduler_args: [--test]",
            "command: [a], scheduler_args: [-M, other]",
            "command: [a], scheduler_args: [-a1-3]",
            "command: [a], scheduler_args: [--mail-type]",
            "command: [a], scheduler_args: [--exclusive, user]",
        ]
        .map(command),
    ));
}

#[test]
fn a_script_is_read_as_sbatch_reads_it() {
    expect![[r#"
        ["sbatch", "--comment=rmproxy:k:00000001", "--parsable", "/run/job.sh"]
        name "job.sh", array None, files Some(["/run/slurm-{id}.out", "/run/slurm-{id}.out"])
        ["sbatch", "--comment=it's rmproxy:k:00000001", "--parsable", "/run/job.sh"]
        name "a b", array Some("0-4:2"), files Some(["/run/sub/a b-{id}_{index}.out", "/run/sub/a b-{id}_{index}.out"])
        ["sbatch", "--comment=rmproxy:k:00000001", "--parsable", "/run/job.sh"]
        name "job.sh", array None, files None
        ["sbatch", "--comment=rmproxy:k:00000001", "--parsable", "/run/job.sh"]
        name "one", array None, files Some(["/run/slurm-{id}.out", "/dev/null"])
        ["sbatch", "--comment=rmproxy:k:00000001", "--parsable", "/run/job.sh"]
        name "job.sh", array None, files None
        foreign_directive: sbatch also obeys #PBS and #BSUB lines such as line 2, unless given --ignore-pbs
        ["sbatch", "--comment=rmproxy:k:00000001", "--parsable", "/run/job.sh"]
        name "job.sh", array None, files Some(["/run/slurm-{id}.out", "/run/slurm-{id}.out"])
        ignored_directive: line 3 has no effect: sbatch reads no directive after the first command, on line 2
        ["sbatch", "--comment=rmproxy:k:00000001", "--parsable", "/run/job.sh"]
        name "job.sh", array None, files Some(["/run/slurm-{id}.out", "/run/slurm-{id}.out"])
        ignored_directive: line 2 has no effect: #SBATCH must start the line
        ["sbatch", "--comment=rmproxy:k:00000001", "--parsable", "/run/job.sh"]
        name "job.sh", array None, files Some(["/logs/testbed", "/logs/testbed"])
        ["sbatch", "--job-name=n", "--time=00:05:00", "--comment=rmproxy:k:00000001", "--export=A", "--parsable", "/run/job.sh", "-x"]
        name "n", array None, files Some(["/run/slurm-{id}.out", "/run/slurm-{id}.out"])
        scheduler_option_as_argument: "-x" goes to the script as an argument, and the scheduler does not see it
    "#]].assert_eq(&show([
        script("#!/bin/sh\n"),
        script("#!/bin/sh\n\n# x\n#SBATCH -HJ 'a b' --out=%x-%A_%a.out # -e no\n#SBATCH -a 0-4:2%1 -D sub --comment=\"it's\"\n"),
        script("#!/bin/sh\n#SBATCH -o %N.out\n"),
        script("#!/bin/sh\n#SBATCH -J one -e none\n#SBATCH hetjob\n#SBATCH -J two\n"),
        script("#!/bin/sh\n#PBS -o elsewhere\n"),
        script("#!/bin/bash\nset -euo pipefail\n#SBATCH --time=10"),
        script("#!/bin/bash\n #SBATCH --time=10"),
        Job { env: &[("SBATCH_OUTPUT", "/logs/%u")], ..script("#!/bin/sh\n#SBATCH -o x\n") },
        Job { spec: "name: n, time: 5m, script_args: [-x], env: {A: b}", ..script("#!/bin/sh\n#SBATCH --export=NONE\n") },
    ]));
}

#[test]
fn a_folder_that_slurm_reads_as_a_pattern_gets_a_warning() {
    let plan = script("#!/bin/sh\n#SBATCH -o x\n").plan(&*open(CURRENT), &profile(), "/100%j").unwrap();
    assert_eq!(plan.diagnostics[0].code, "pattern_in_cwd");
}

#[test]
fn a_faulty_script_is_refused_with_the_cause() {
    expect![[r#"
        InvalidSpec: the script "job.sh" has Windows line ends (CRLF), which sbatch refuses [save it with LF line ends, or run dos2unix on it]
        InvalidSpec: the script "job.sh" starts with a byte order mark, which hides `#!` from sbatch [save it as UTF-8 without BOM, or run dos2unix on it]
        InvalidSpec: the script "job.sh" does not start with `#!`, so sbatch refuses it [make `#!/bin/bash` its very first line]
        InvalidSpec: job.sh:2:13: a job with --wait cannot be followed [remove it: `proxyctl run` and `proxyctl wait` wait for a job]
        InvalidSpec: job.sh:2:22: "(sets" is not an option of sbatch [write options as --name=value with plain hyphens, and put `#` before a remark]
        InvalidSpec: job.sh:2:9: "–N" is not an option of sbatch [write options as --name=value with plain hyphens, and put `#` before a remark]
        InvalidSpec: job.sh:2:14: this quote is never closed []
    "#]].assert_eq(&show(
        [
            "#!/bin/sh\r\ntrue\r\n",
            "\u{feff}#!/bin/sh\n",
            "true\n",
            "#!/bin/sh\n#SBATCH -N1 --wait\n",
            "#!/bin/sh\n#SBATCH --job-name=x (sets the name)\n",
            "#!/bin/sh\n#SBATCH –N 2\n",
            "#!/bin/sh\n#SBATCH -J it's\n",
        ]
        .map(script),
    ));
}

#[test]
fn sbatch_sees_neither_an_enclosing_job_nor_variables_that_beat_the_spec() {
    let env = &[("SLURM_JOB_ID", "1"), ("SLURM_MEM_PER_CPU", "1"), ("SLURM_MPI_TYPE", "pmix")];
    let job = Job { env, ..command("command: [a], time: 1m") };
    let sbatch = job.plan(&*open(CURRENT), &profile(), "/run").unwrap().command;
    for name in
        ["SLURM_JOB_ID", "SLURM_MEM_PER_CPU", "SBATCH_WAIT", "SBATCH_TIMELIMIT", "SBATCH_ARRAY_INX", "SBATCH_ERROR"]
    {
        assert!(sbatch.unsets(name), "{name}");
    }
    for name in ["SLURM_MPI_TYPE", "SBATCH_ACCOUNT", "PATH"] {
        assert!(!sbatch.unsets(name), "{name}");
    }
}

#[test]
fn a_reply_is_accepted_refused_or_unclear() {
    let failed = |why| output("sbatch", 1, "", &format!("sbatch: error: Batch job submission failed: {why}\n"));
    let filtered = |lines: &[&str]| {
        let lines = [lines, &["Batch job submission failed: Unspecified error"]].concat();
        output("sbatch", 1, "", &format!("sbatch: error: {}\n", lines.join("\nsbatch: error: ")))
    };
    let replies = [
        output("sbatch", 0, "Welcome\n12;main\n3 jobs left\n", "sbatch: Warning: can't run 1 processes on 2 nodes\n"),
        output("sbatch", 0, "Submitted batch job 12 on cluster main\n", ""),
        output("sbatch", 0, "2026\n12\n", ""),
        output("sbatch", 0, "", ""),
        output("sbatch", 137, "", "sbatch: error: retrying\n"),
        output("sbatch", 1, "", "Segmentation fault\n"),
        output("sbatch", 255, "", "sbatch: unrecognized option '--bad'\nTry \"sbatch --help\" for more information\n"),
        Output { ending: Ending::Interrupted("did not answer in 60s".into()), ..output("sbatch", 0, "", "") },
        failed("Socket timed out on send/recv operation"),
        failed("Unable to contact slurm controller (receive failure)"),
        failed("Unable to contact slurm controller (connect failure)"),
        failed("Invalid partition name specified"),
        output("sbatch", 1, "ERROR: project abc has no hours left\n", ""),
        output("sbatch", 1, "", "sbatch: you must give an account\n"),
        output("sbatch", 1, "", "ssh: Connection reset by peer\n"),
        output("sbatch", 1, "", ""),
        filtered(&["Licence server connection failure"]),
        filtered(&["No hours are left.", "To get more:", "one", "two", "three", "four"]),
    ];
    let show = |reply| match open(CURRENT).read_submit(&reply) {
        Submitted::Refused(error) => show_error(&error),
        Submitted::RefusedUnlessListed(error) => format!("unless listed: {}", show_error(&error)),
        other => format!("{other:?}\n"),
    };
    expect![[r#"
        Accepted { id: "12", diagnostics: [Diagnostic { severity: Warning, code: "scheduler_message", message: "can't run 1 processes on 2 nodes", hint: None, range: None, fix: None, field: None }] }
        Accepted { id: "12", diagnostics: [] }
        Unclear("sbatch succeeded, but its reply does not name one job")
        Unclear("sbatch succeeded, but its reply does not name one job")
        Unclear("sbatch: error: retrying")
        unless listed: SchedulerRefused: Slurm refused the job: Segmentation fault []
        SchedulerRefused: Slurm refused the job: unrecognized option '--bad' []
        Unclear("sbatch did not answer in 60s")
        Unclear("sbatch: error: Batch job submission failed: Socket timed out on send/recv operation")
        Unclear("sbatch: error: Batch job submission failed: Unable to contact slurm controller (receive failure)")
        SchedulerUnavailable: sbatch: error: Batch job submission failed: Unable to contact slurm controller (connect failure) [no job was queued: try again when Slurm answers]
        SchedulerRefused: Slurm refused the job: Invalid partition name specified [`proxyctl queues` lists the partitions; choose one with `queue`]
        unless listed: SchedulerRefused: Slurm refused the job: ERROR: project abc has no hours left []
        unless listed: SchedulerRefused: Slurm refused the job: you must give an account []
        Unclear("sbatch: ssh: Connection reset by peer")
        Unclear("sbatch exited with code 1 and said nothing")
        unless listed: SchedulerRefused: Slurm refused the job: Licence server connection failure []
        unless listed: SchedulerRefused: Slurm refused the job: No hours are left. To get more: one; two; four []
    "#]].assert_eq(&replies.map(show).concat());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_directives_keep_the_token_or_are_refused(lines in r#"(#SBATCH( (-[oJaHé]|--comment=|-)?[a-c1%j'"\\# é-]{0,5}){0,2}\n){0,3}"#) {
        if let Ok(plan) = script(&format!("#!/bin/sh\n{lines}")).plan(&*open(CURRENT), &profile(), "/run") {
            prop_assert!(plan.command.args[0].starts_with("--comment=") && plan.command.args[0].ends_with(&token().to_string()));
        }
    }
}

#[test]
fn directives_that_the_linter_has_judged_get_no_second_warning() {
    let text = "#!/bin/sh\n#PBS -q a\ntrue\n#SBATCH --nodes=2\n";
    let warnings = |is_linted| {
        let plan = Job { is_linted, ..script(text) }.plan(&*open(CURRENT), &profile(), "/run").unwrap();
        plan.diagnostics.into_iter().map(|warning| warning.code).collect::<Vec<_>>()
    };
    assert_eq!(warnings(false), ["ignored_directive", "foreign_directive"]);
    assert!(warnings(true).is_empty());
}
