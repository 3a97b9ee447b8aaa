use super::{Around, open, planned};
use crate::{
    launcher::hosts::{preparation, use_every_host},
    mpi::MpiFamily,
    scheduler::custom::template::fill,
    shell::Hosts,
};
use expect_test::expect;
use proptest::{prelude::*, test_runner::RngSeed};

fn submitted(job: &str) -> String {
    let planned = planned(&open(""), job, &Around { script: "#GRID own\n", ..Around::default() });
    let outcome = planned.map_or_else(
        |error| error.message,
        |plan| {
            let input = String::from_utf8(plan.command.stdin.clone().unwrap()).unwrap();
            let directives: Vec<_> = input.lines().filter(|line| line.starts_with("#GRID")).collect();
            format!("{} {directives:?}", plan.command.argv().join(" "))
        },
    );
    format!("{job}\n    {outcome}\n")
}

#[test]
fn fields_become_words_and_directives_or_are_refused() {
    let jobs = [
        "nodes: 2, tasks_per_node: 3, queue: main, time: 90m",
        "name: '-1 {options} and more'",
        "queue: \"main\\n#GRID -x\"",
        "queue: -V",
        "account: ours",
        "array: 1-3, inherit_env: true",
        "array: '1-9:2'",
        "array: 1-3%2",
        "script: /job.sh, queue: main, stdout: 'a {name}'",
        "script: /job.sh, time: 1h",
        "script: /job.sh, stdout: '{id}.log'",
        "script: /job.sh, env: {A: b}",
    ];
    expect![[r##"
        nodes: 2, tasks_per_node: 3, queue: main, time: 90m
            gsub -N a-00000001 -l nodes=2:ppn=3 ["#GRID -l {time}=01:30:00", "#GRID -q main"]
        name: '-1 {options} and more'
            gsub -N j-1__op-00000001 []
        queue: "main\n#GRID -x"
            `queue`: the scheduler could read "main\n#GRID -x" as more than a value
        queue: -V
            `queue`: the scheduler could read "-V" as more than a value
        account: ours
            `account`: this cluster (custom) does not support it
        array: 1-3, inherit_env: true
            gsub -N a-00000001 -V -t 1-3 []
        array: '1-9:2'
            `array`: this cluster takes only a range without gaps
        array: 1-3%2
            `array`: this cluster's profile has no `array_throttle` in `custom.submit.options`
        script: /job.sh, queue: main, stdout: 'a {name}'
            gsub -N job.sh-00000001 -q main -o /run/a {name} ["#GRID own"]
        script: /job.sh, time: 1h
            `time`: this cluster's profile has no `time` in `custom.submit.options`
        script: /job.sh, stdout: '{id}.log'
            `stdout`: this cluster cannot put the id or the index into the name of a script's file
        script: /job.sh, env: {A: b}
            `env`: a script gets variables here only with the whole environment
    "##]]
    .assert_eq(&jobs.map(submitted).concat());
}

#[test]
fn any_list_of_hosts_becomes_both_host_files() {
    let files = |list: &str, spread| {
        let hosts = Hosts { list: format!("printf '{list}'"), spread, start: None, hidden: Vec::new() };
        let script = format!(
            "rmproxy_end() {{ echo \"ended at $rmproxy_step\"; exit; }}\n{}\n\
             cat \"$OMPI_MCA_orte_default_hostfile\" \"$HYDRA_HOST_FILE\"",
            preparation(&hosts, &MpiFamily::ALL, 5).join("\n")
        );
        let folder = tempfile::tempdir().unwrap();
        let output = std::process::Command::new("/bin/sh").args(["-c", &script]).env("TMPDIR", folder.path()).output();
        String::from_utf8(output.unwrap().stdout).unwrap().trim().replace('\n', ", ")
    };
    for list in [r"a\nb\na\n", "a 2 b 1", "a:2,b", r"a slots=2\r\n\nb\r\n"] {
        assert_eq!(files(list, false), "a slots=2, b slots=1, a:2, b:1", "{list}");
    }
    assert_eq!(files("a b", true), "a slots=3, b slots=3, a:3, b:3");
    let here = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    assert!(files(&format!("a {here}"), false).starts_with(&format!("{} slots=1, a slots=1", here.trim())));
    assert_eq!(files("", false), "ended at listing the hosts of the job");
}

#[test]
fn ranks_are_shared_out_only_where_a_host_would_get_none() {
    let files = |list: &str, spread, ranks| {
        let hosts = Hosts { list: format!("echo {list}"), spread, start: None, hidden: Vec::new() };
        let script = format!(
            "{}\n{}\necho $(cat \"$rmproxy_mpi/openmpi\" \"$HYDRA_HOST_FILE\") $OMPI_MCA_rmaps_base_mapping_policy",
            preparation(&hosts, &MpiFamily::ALL, ranks).join("\n"),
            use_every_host(ranks)
        );
        let folder = tempfile::tempdir().unwrap();
        let output = std::process::Command::new("/bin/sh").args(["-c", &script]).env("TMPDIR", folder.path()).output();
        String::from_utf8(output.unwrap().stdout).unwrap().trim().to_owned()
    };
    assert_eq!(files("n1:2 n2:2", false, 2), "n1 slots=1 n2 slots=1 n1:1 n2:1 node");
    assert_eq!(files("n1:2 n2:2", false, 3), "n1 slots=2 n2 slots=2 n1:2 n2:2");
    assert_eq!(files("a:1 b:12 c:4", false, 8), "a slots=1 b slots=4 c slots=3 a:1 b:4 c:3 node");
    assert!(files("a b c d", true, 5).ends_with(" a:2 b:1 c:1 d:1 node"));
    assert!(files("a:2 b:2 c:2", false, 2).ends_with("slots=1 a:1 b:1 node"));
    assert_eq!(files("a:8", false, 2), "a slots=8 a:8");
}

#[test]
fn a_jobs_hosts_may_be_ranges() {
    let hosts = open("launch: {hosts: {variable: HOSTS}}").1.job_shell().hosts;
    let counted = |list: &str| {
        let script = format!("{}\ncat \"$HYDRA_HOST_FILE\"", preparation(&hosts, &MpiFamily::ALL, 5).join("\n"));
        let folder = tempfile::tempdir().unwrap();
        let mut shell = std::process::Command::new("/bin/sh");
        let output = shell.args(["-c", &script]).env("TMPDIR", folder.path()).env("HOSTS", list).output();
        String::from_utf8(output.unwrap().stdout).unwrap().trim().replace('\n', " ")
    };
    assert_eq!(counted("f[0-2]"), "f0:1 f1:1 f2:1");
    assert_eq!(counted("a:3,f[08-10,12]-ib:2,b"), "a:3 f08-ib:2 f09-ib:2 f10-ib:2 f12-ib:2 b:1");
    assert_eq!(counted("r[1-2]n[1-2] slots=4\r\nr1n1 2"), "r1n1:6 r1n2:4 r2n1:4 r2n2:4");
}

#[test]
fn doubled_braces_are_braces() {
    let words = ["{{id}}", "{{id}", "{{{{id}}}}", "{{{id}}}", "{{a}}|{{b}}", "${A:-${{B}}", "}}", "{ {id} }"];
    let filled = ["{id}", "{id}", "{{id}}", "{7}", "{a}|{b}", "${A:-${B}}", "}}", "{ 7 }"];
    assert_eq!(words.map(|word| fill(word, &[("id", "7")])), filled);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn text_with_paired_braces_survives_their_doubling(text in r"(id|é|\{id\}|\{\}|\{\{id\}\}|\{a\{b\}c\}){0,5}") {
        prop_assert_eq!(fill(&text.replace('{', "{{").replace('}', "}}"), &[("id", "7")]), text);
    }
}
