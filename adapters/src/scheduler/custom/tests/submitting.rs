use super::open;
use crate::{
    launcher::hosts::preparation,
    mpi::MpiFamily,
    plan::{
        PlanInput,
        fixture::{resolve, spec},
        plan,
    },
    report::Token,
    shell::Hosts,
};
use expect_test::expect;

fn submitted(job: &str) -> String {
    let (profile, scheduler) = open("");
    let spec = spec(&if job.contains("script") { job.into() } else { format!("command: [a], {job}") });
    let planned = resolve(&spec, &profile, "/run", "#GRID own\n").and_then(|job| {
        plan(&PlanInput {
            job: &job,
            profile: &profile,
            scheduler: &*scheduler,
            token: &Token { key: "key".parse().unwrap(), nonce: 1 },
            inbox: "/inbox",
            after: &[],
            client_env: &Default::default(),
            umask: 0o022,
            has_bash: false,
            answers: &Default::default(),
            warns_of_directives: true,
        })
    });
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
