use super::check;
use proptest::{prelude::*, test_runner::RngSeed};
use rmproxy_protocol::{ErrorKind, Spec, reading::from_yaml};

/// The codes for a command line as a shell splits it, in a job with more `fields`.
fn codes(line: &str, fields: &str) -> String {
    let spec: Spec = from_yaml(format!("{{{fields}}}").as_bytes(), "job.yaml", ErrorKind::InvalidSpec).unwrap();
    let found = check(&Spec { command: shlex::split(line), ..spec }, &Spec::default(), &["dt".into()]);
    Vec::from_iter(found.into_iter().map(|it| it.code)).join(" ")
}

#[test]
fn shell_syntax_that_no_shell_reads_is_found() {
    for line in [
        "echo hi > out.txt",
        "./a -v >>log",
        "./a < in.txt",
        "./a 2>&1",
        "./a | tee log",
        "./a && ./b",
        "./a ; ./b",
        "./a &",
        "cat *.dat",
        "ls *",
        "python3 x.py --input data/run_*",
        "grep x *.log",
        "grep x f > found",
        "./a $HOME/in",
        "./a --seed=${SEED}",
        "./a $dt",
        "echo 'rank $RMPROXY_RANK'",
        "./a $(hostname)",
        "./a ~/in.txt",
        "sh -c true > out",
        "python3 x.py test > out",
    ] {
        assert_eq!(codes(line, ""), "shell_syntax", "{line}");
    }
    for fields in ["env: {PATH: '$HOME/bin:$PATH'}", "env: {A: ~/data}", "stdout: $SCRATCH/log"] {
        assert_eq!(codes("./a", fields), "shell_syntax", "{fields}");
    }
}

#[test]
fn placeholders_that_nothing_fills_in_are_found() {
    for (line, fields) in [
        ("echo {index}", ""),
        ("sh -c 'echo {index}'", ""),
        ("./a out-{id}.h5", ""),
        ("./a {rank}", "tasks: 2"),
        ("./a {TASK_ID}", "array: 1-2"),
        ("./a in_%a.txt", "array: 1-2"),
        ("./a", "array: 1-2, env: {SEED: '{index}'}"),
        ("./a", "array: 1-2, setup: ['cd case{index}']"),
        ("./a", "array: 1-2, name: 'run-{index}'"),
        ("./a", "stdin: 'in{index}'"),
        ("./a", "stdout: '{job_id}.log'"),
    ] {
        assert_eq!(codes(line, fields), "unfilled_placeholder", "{line}, {fields}");
    }
}

#[test]
fn programs_are_told_what_they_need() {
    for (line, fields, code) in [
        ("torchrun a.py", "nodes: 2", "lone_torchrun"),
        ("gmx_mpi mdrun -cpi", "checkpoint: {}", "not_continued"),
        ("gmx mdrun -cpi -maxh 1", "checkpoint: {}", "not_continued"),
        ("srun sh -c 'echo $RMPROXY_RANK'", "", "no_rank_variables"),
        ("./a", "name: 'a[1-10]'", "array_as_name"),
    ] {
        assert_eq!(codes(line, fields), code, "{line}, {fields}");
    }
}

#[test]
fn correct_jobs_get_no_warning() {
    for line in [
        "sh -c 'cat *.dat | sort > $HOME/out'",
        "/bin/bash -lc 'echo ${index} $(date +%j)'",
        "bash -e -c 'ls $1' bash '*.dat'",
        "apptainer exec a.sif bash -c '$HOME/a'",
        "python3.12 -c 'for index in range(2): print(f\"{index} {rank}\")'",
        "perl -ne 'print$ENV{HOME}' f",
        "awk -F '|' '{ print $NF }' f",
        "grep '>' reads.fa",
        "grep -c '>chr1' reads.fa",
        "sed -e 's/a*/$HOME/' -e '$d' f",
        "find . -name *.dat -exec cat {} ;",
        "expr 2 * 3 > 1",
        "cut -d ; -f 1 f",
        "tr | ;",
        "date +%A",
        "printf '%a\\n' 1",
        "./a --pattern *.dat --exclude=*.tmp --sep | f",
        "./a --cmd 'echo $HOME' --title '$E_k$' $ABC$ 5$ a*b .* '<pad>' '>=3' '>5' 50% a%20b",
        "~/bin/a {} {1,2} '{\"id\":1}' ${oc.env:USER}",
        "srun -o %j.log ./a",
        "torchrun --nproc-per-node 4 a.py",
        "gmx mdrun -maxh 1",
    ] {
        assert_eq!(codes(line, ""), "", "{line}");
    }
    for (line, fields) in [
        ("./a {index} {{index}}", "array: 1-2, stdin: 'in{index}', stdout: '{id}_{index}.log'"),
        ("./a {rank}", "parameters: t.csv"),
        ("./a", "env: {LD_LIBRARY_PATH: $ORIGIN/lib, PS1: '$PWD> ', PRICE: 5$}, name: 2024-05"),
        ("./a", "setup: ['export A=${index:-1}']"),
        ("torchrun a.py", "nodes: 2, launcher: torch"),
        ("gmx mdrun -cpi", "checkpoint: {signal: TERM, saved_exit_code: 1}"),
        ("gmx mdrun -cpi -maxh 1", "checkpoint: {until: test -e confout.gro}"),
    ] {
        assert_eq!(codes(line, fields), "", "{line}, {fields}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_words_get_only_warnings(words in prop::collection::vec("(sh|-c|grep|index|[$%{}()<>*aAé\\[\\]1 -]){0,8}", 1..5)) {
        let (first, env) = (Some(words[0].clone()), [("A".into(), words[0].clone())].into());
        let spec = Spec { name: first.clone(), stdout: first, env, command: Some(words), ..Spec::default() };
        prop_assert!(check(&spec, &Spec::default(), &[]).iter().all(|it| it.severity == rmproxy_protocol::Severity::Warning));
    }
}
