//! From the command line to the job.

use crate::user::User;
use expect_test::expect;

#[test]
fn arguments_and_variables_arrive_as_typed() {
    let user = User::new();
    let words = ["two words", "it's", "\"$HOME\"", "100%", "a\nb", "é", "", "--json", "--", "*"];
    let mut command = user.typed(r#"run --env 'V=$(id) =' -- sh -c 'printf "<%s>" "$V" "$@"' sh"#);
    let printed = String::from_utf8(command.args(words).output().unwrap().stdout).unwrap();
    assert_eq!(printed, format!("<$(id) =><{}>", words.join("><")));
}

#[test]
fn flags_override_a_spec_from_windows() {
    let user = User::new();
    user.write("JOB.YML", "\u{feff}name: a\r\ncommand: [sh, -c, 'echo $A$B']\r\nenv: {A: a, B: b}\r\n");
    assert_eq!(user.ok("run JOB.YML --env B=c -n 2 --key k"), "ac\nac\n");
    assert_eq!(user.result("status k")["name"], "a");
    assert_eq!(user.ok("run JOB.YML -- printenv B"), "b\n");
}

#[test]
fn a_script_gets_its_arguments() {
    let user = User::new();
    user.write("job.sh", "#!/bin/sh\necho \"$*\"\n");
    assert_eq!(user.ok("run job.sh -J name first -n 4 -- last"), "first -n 4 -- last\n");
    assert_eq!(user.ok("run job.sh --its-own"), "--its-own\n");
    assert_eq!(user.ok("run --cwd / job.sh -- -n 4"), "-n 4\n");
}

#[test]
fn a_key_runs_once() {
    let user = User::new();
    let job = "--key once -- sh -c 'echo ran >> log; cat log'";
    let id = user.ok(&format!("submit {job}"));
    assert_eq!(user.ok(&format!("submit {job}")), id);
    assert_eq!(user.ok(&format!("run {job}")), "ran\n");
    assert_eq!(user.result("status once")["id"], id.trim());
    let conflict = user.attempt("submit --json --key once -- true");
    assert!(conflict.code == 125 && conflict.stdout.contains(r#""kind":"key_conflict""#), "{}", conflict.stdout);
}

#[test]
fn a_dry_run_prints_the_script_and_submits_nothing() {
    let user = User::new();
    let script = user.ok("submit --dry-run -- echo marker");
    assert!(script.starts_with("#!") && script.contains("marker"), "{script}");
    assert_eq!(user.result("status")["jobs"], serde_json::json!([]));
}

#[test]
fn mistakes_name_their_cause_and_fix() {
    let user = User::new();
    user.write("typo.yaml", "command: [a]\nnodez: 2\n");
    let mistakes = [
        "run",
        "run typo.yaml",
        "run typo.yaml --nodez 2",
        "run hostname",
        "run /bin/sh",
        "run /dev/zero",
        "run -t 30 -- true",
        "run --after 1:ok -- true",
        "rpc job.list [",
    ];
    expect![[r#"
        error: there is nothing to run
        hint: give a spec, a batch script, or `-- PROGRAM [ARGS]`
        error: typo.yaml:2:1: unknown key "nodez"; did you mean `nodes`?
        hint: write `nodes`
        error: "--nodez" is not an option, and a spec takes no arguments
        hint: `proxyctl submit --help` lists the options
        error: cannot read hostname: No such file or directory (os error 2)
        hint: to run a program rather than a batch script, put `--` before it: `-- hostname ...`
        error: /bin/sh is a program, not a batch script
        hint: to run a program rather than a batch script, put `--` before it: `-- /bin/sh ...`
        error: /dev/zero is larger than 4 MiB
        hint: keep the script's data in a file of its own
        error: invalid value '30' for '--time <TIME>': the time "30" is ambiguous: add a unit, as in 30m or 30h

        For more information, try '--help'.
        error: invalid value '1:ok' for '--after <JOB[:success|failure|any]>': "ok" is not a condition: write JOB:success, JOB:failure or JOB:any

        For more information, try '--help'.
        error: the parameters are not a JSON object: invalid type: sequence, expected a map at line 1 column 0
        hint: write them as in '{"job": "4711"}', in 16 MiB at most
    "#]].assert_eq(&mistakes.map(|line| user.refused(line)).concat());
}
