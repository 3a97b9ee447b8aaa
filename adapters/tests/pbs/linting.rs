//! Lints `#PBS` scripts. No qsub takes part: the errors follow captures of OpenPBS, and the manuals.

use expect_test::expect;
use proptest::{prelude::*, test_runner::RngSeed};
use rmproxy_adapters::{
    lint::{self, Context},
    scheduler::SchedulerKind,
};

fn context(scheduler: &str) -> Context<'static> {
    let scheduler = SchedulerKind::all().find(|kind| kind.to_string() == scheduler);
    Context { scheduler, version: None, folder_exists: &|folder| folder != "logs" }
}

fn found(scheduler: &str, text: &str) -> String {
    let found = lint::script(text, &context(scheduler)).diagnostics;
    let line = |it: &rmproxy_protocol::Diagnostic| {
        format!("{} {:?} {}: {}\n", it.range.unwrap().start.line, it.severity, it.code, it.message)
    };
    found.iter().map(line).collect()
}

const PRO: &str =
    "#!/bin/sh\n  #PBS -l select=2:ncpus=8:mem=16gb,\\\nplace=scatter\n#PBS -VJ 1-9 -lwalltime=100:00:00\n";
const TORQUE: &str = "#!/bin/sh\n#PBS -l nodes=2:ppn=8,walltime=100:00:00\n#PBS -t 1-9 -o out.$PBS_JOBID\n";

#[test]
fn each_style_is_clean_at_home_and_named_on_the_other() {
    for (scheduler, text) in [("pbs", PRO), ("none", PRO), ("torque", TORQUE), ("none", TORQUE)] {
        assert_eq!(found(scheduler, text), "", "{scheduler}");
    }
    expect![[r#"
        2 Warning other_pbs: `nodes` with `ppn` is Torque's way, which PBS Pro converts unless the site forbids it
        3 Warning other_pbs: -t is an option of Torque, and this is PBS Pro
        3 Warning unexpanded_variable: qsub takes "$PBS_JOBID" as it stands: no shell reads a directive
        2 Warning other_pbs: `select` is PBS Pro's way, and this is Torque
        4 Warning other_pbs: an array with -J is PBS Pro's way, and this is Torque
    "#]]
    .assert_eq(&(found("pbs", TORQUE) + &found("torque", PRO)));
}

#[test]
fn a_remark_after_a_directive_is_doubted_on_pbs_pro() {
    let text = "#!/bin/sh\n#PBS -A 'a # b' -P c#d\n#PBS -j oe # don't split\n";
    expect![[r#"
        3 Warning trailing_remark: some releases of PBS Pro refuse a remark after a directive
    "#]]
    .assert_eq(&found("pbs", text));
    assert_eq!(found("torque", "#!/bin/sh\n#PBS -j oe # join\n"), "");
}

#[test]
fn only_what_is_certain_is_requested() {
    let (pro, torque) =
        (lint::script(PRO, &context("pbs")).requested, lint::script(TORQUE, &context("torque")).requested);
    assert_eq!((pro.nodes.unwrap().value, pro.cpus_per_node.unwrap().value), (2, 8));
    assert_eq!(pro.memory_per_node.unwrap().value, rmproxy_protocol::Memory::from_mebibytes(16_384));
    assert_eq!((torque.nodes, torque.cpus_per_node.unwrap().value), (None, 8));
    assert_eq!(torque.time.unwrap().value.seconds(), 360_000);
    assert_eq!(lint::script(&PRO.replace("scatter", "free"), &context("pbs")).requested.nodes, None);
}

#[test]
fn mistakes_are_errors_only_where_the_refusal_is_known() {
    let text = "#PBS -l walltime=soon,mem=1.5gb\n#PBS -l walltime=30,mem=4000\n#PBS -N 'my job' -Q x\n\
                #PBS -o a b/bare.out\n#PBS -o logs/out -e ~/err -A $X\n#PBS -J 1-1 -r n\ndate\n#PBS -q late\r\n";
    expect![[r#"
        1 Note missing_shebang: the first line does not start with `#!`, so the job gets a default shell
        1 Error invalid_time: "soon" is not a time
        1 Error invalid_size: "1.5gb" is not a size
        2 Warning bare_time: qsub reads "30" as seconds
        2 Warning bare_size: qsub reads "4000" as bytes
        3 Error invalid_value: "my job" is not a job name
        3 Warning unknown_option: "-Q" is not a known option of qsub
        4 Error stray_word: "b/bare.out" is not an option of qsub
        5 Warning missing_folder: the folder "logs" does not exist, so the job's output cannot be delivered
        5 Warning unexpanded_tilde: qsub takes "~" as it stands: no shell reads a directive
        5 Warning unexpanded_variable: qsub takes "$X" as it stands: no shell reads a directive
        6 Error invalid_value: "1-1" is not a range of two or more indices
        6 Error conflicting_options: PBS refuses an array that is not rerunnable
        8 Warning misplaced_directive: qsub ignores directives after the first command, on line 7
        8 Error windows_line_ends: the script has Windows line ends (CRLF), which qsub refuses

        1 Note missing_shebang: the first line does not start with `#!`, so the job gets a default shell
        1 Warning invalid_time: "soon" is not a time
        1 Warning invalid_size: "1.5gb" is not a size
        2 Warning bare_time: qsub reads "30" as seconds
        2 Warning bare_size: qsub reads "4000" as bytes
        3 Warning unknown_option: "-Q" is not a known option of qsub
        4 Warning stray_word: "b/bare.out" is not an option of qsub
        5 Warning missing_folder: the folder "logs" does not exist, so the job's output cannot be delivered
        5 Warning unexpanded_tilde: qsub takes "~" as it stands: no shell reads a directive
        5 Warning unexpanded_variable: qsub takes "$X" as it stands: no shell reads a directive
        6 Warning other_pbs: an array with -J is PBS Pro's way, and this is Torque
        8 Warning misplaced_directive: qsub ignores directives after the first command, on line 7
        8 Error windows_line_ends: the script has Windows line ends (CRLF), which qsub refuses
    "#]]
    .assert_eq(&format!("{}\n{}", found("pbs", text), found("torque", text)));
}

#[test]
fn directives_of_another_scheduler_are_named() {
    expect![[r#"
        2 Warning foreign_directive: #PBS lines are another scheduler's: sbatch obeys some of them, and skips others
        2 Warning foreign_directive: #SBATCH lines are another scheduler's: qsub ignores them
    "#]]
    .assert_eq(&(found("slurm", PRO) + &found("pbs", "#!/bin/sh\n#SBATCH -N 2\n")));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_read(text in r#"(#PBS |-l |-V|-J|-o|--|select=|mem=|walltime=|[-–é“ 19:=,+'"$\\\n\r]){0,30}"#) {
        for scheduler in ["pbs", "torque"] {
            for range in lint::script(&text, &context(scheduler)).diagnostics.iter().filter_map(|it| it.range) {
                prop_assert!((range.start.line, range.start.column) <= (range.end.line, range.end.column));
            }
            lint::fixed(&text, &context(scheduler));
        }
    }
}
