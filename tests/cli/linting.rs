//! `lint`, and what an editor asks, where there is no cluster.

use crate::user::User;
use expect_test::expect;
use serde_json::json;
use std::{fs, os::unix::fs::PermissionsExt};

const WINDOWS_SCRIPT: &str = "\u{feff}#!/bin/sh\r\n#SBATCH -N 1\r\necho é\r\n";

#[test]
fn mistakes_are_drawn_under_their_lines() {
    let user = User::new();
    user.write("a.yaml", "\u{feff}Name: é\r\ncommand: [a]\r\nafter: [{job: 1, onn: any}] # \u{202e}[2J\r\n");
    user.write("b.yaml", "\u{feff}time: 30  \r\n");
    user.write("c.yaml", "command: [é]\nmemory: 1G\nmemory_per_cpu: 1G\n");
    user.write("d.yaml", "scheduler: slurm\ndefaults:\n  array: 1-3\n");
    user.write("e.yaml", b"name: caf\xe9\n");
    user.write("f.json", r#"{"command": ["é"], "nodes": 0}"#);
    let ran = user.attempt("lint a.yaml b.yaml c.yaml d.yaml e.yaml f.json");
    assert_eq!(ran.code, 1, "{ran:#?}");
    user.write("escape.sh", "#!/bin/sh\n#SBATCH --time=\x1b[2J\ntrue\n");
    let escaped = user.attempt("lint escape.sh").stdout;
    assert!(escaped.contains(r"--time=\u{1b}[2J") && !escaped.contains('\x1b'), "{escaped}");
    expect![[r#"
        error[unknown_key]: unknown key "Name"
         --> a.yaml:1:1
          |
        1 | Name: é
          | ^^^^
          |
          = help: did you mean `name`?
          = help: `proxyctl lint --fix` will write `name`

        error[unknown_key]: unknown key "onn"
         --> a.yaml:3:18
          |
        3 | after: [{job: 1, onn: any}] # \u{202e}[2J
          |                  ^^^
          |
          = help: did you mean `on`?

        error[invalid_value]: the time "30" is ambiguous: add a unit, as in 30m or 30h
         --> b.yaml:1:7
          |
        1 | time: 30  
          |       ^^

        error[invalid_field]: `memory`: it cannot be combined with `memory_per_cpu`
         --> c.yaml:2:1
          |
        2 | memory: 1G
          | ^^^^^^
          |
          = help: give only one of them

        error[invalid_field]: `array` cannot have a default
         --> d.yaml:3:3
          |
        3 |   array: 1-3
          |   ^^^^^
          |
          = help: give it in the job's spec

        error[not_utf8]: line 1 is not UTF-8
        --> e.yaml
         = help: save the file again with the encoding UTF-8

        error[invalid_value]: this must be a whole number from 1
         --> f.json:1:29
          |
        1 | {"command": ["é"], "nodes": 0}
          |                             ^
          |
          = help: write it in digits, without quotes

    "#]]
    .assert_eq(&ran.stdout);
}

#[test]
fn fixes_change_nothing_else() {
    let user = User::new();
    user.write("job.yaml", "\u{feff}Command: [é]\r\n\"nodez\": 2 # two\r\nafter: [{job: 1, on: Any}]\r\n");
    let script = user.write("job.sh", WINDOWS_SCRIPT);
    fs::set_permissions(&script, fs::Permissions::from_mode(0o750)).unwrap();
    user.sh("ln -s job.sh link.sh");
    assert!(user.refused("submit job.sh").contains("proxyctl lint --fix"));
    assert_eq!(user.ok("lint --fix job.yaml link.sh"), "");
    assert_eq!(user.read("job.yaml"), "\u{feff}command: [é]\r\n\"nodes\": 2 # two\r\nafter: [{job: 1, on: any}]\r\n");
    assert_eq!(user.read("job.sh"), "#!/bin/sh\n#SBATCH -N 1\necho é\n");
    assert_eq!(fs::metadata(&script).unwrap().permissions().mode() & 0o777, 0o750);

    let latin = b"#!/bin/sh\r\necho caf\xe9\r\n";
    user.write("job.sh", latin);
    assert!(user.refused("lint --fix job.sh").contains("not UTF-8"));
    assert_eq!(fs::read(&script).unwrap(), latin);
}

#[test]
fn a_host_out_of_reach_drops_only_the_live_checks() {
    let user = User::new();
    user.write("job.yaml", "command: [a]\nqeue: debug\n");
    let ran = user.attempt("--host login --ssh false --json lint job.yaml");
    let report: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    let codes: Vec<_> = report["diagnostics"].as_array().unwrap().iter().map(|found| &found["code"]).collect();
    assert_eq!((ran.code, json!(codes)), (1, json!(["unknown_key", "cluster_not_checked"])));
}

#[test]
fn keys_values_and_directives_are_completed() {
    let user = User::new();
    let mut rpc = user.connect();
    let mut ask = |method: &str, kind: &str, text: &str| {
        let column = text.rsplit('\n').next().unwrap().chars().count() + 1;
        let position = json!({"line": text.split('\n').count(), "column": column});
        rpc.call(method, json!({"kind": kind, "text": text, "position": position}))
    };
    let cases = [
        ("spec", "name: a\r\ngpus"),
        ("spec", "bluegene:\n  ma"),
        ("spec", "after: [{job: 1, on: "),
        ("spec", "hold: t"),
        ("profile", "scheduler: l"),
        ("profile", "defaults:\n  nodes: 1\n  mem"),
        ("script", "#!/bin/sh\n#SBATCH --ntasks-per-n"),
        ("script", "#!/bin/sh\necho "),
    ];
    let offered = cases.map(|(kind, text)| {
        let items = ask("script.complete", kind, text)["items"].clone();
        items.as_array().unwrap().iter().map(|item| format!("{} ", item["text"])).collect::<String>() + "|\n"
    });
    expect![[r#"
        "gpus_per_node: " "gpus_per_task: " |
        "mapfile: " "mapping: " |
        "success" "failure" "any" |
        "true" |
        "lsf" "local" |
        "memory: " "memory_per_cpu: " |
        "--ntasks-per-node" |
        |
    "#]]
    .assert_eq(&offered.concat());
    assert_eq!(ask("script.hover", "spec", "queue: a")["text"], "The queue or partition.");
    assert!(ask("script.hover", "script", "#!/bin/sh\n#SBATCH --time")["text"].is_string());
}

#[test]
fn a_cause_on_every_line_is_one_diagnostic_with_one_fix() {
    let user = User::new();
    let script = |line: &str| format!("#!/bin/sh\n{}", line.repeat(2_500));
    for (code, wrong, right) in [
        ("windows_line_ends", "true\r\n", "true\n"),
        ("pasted_character", "#SBATCH --time\u{a0}10\n", "#SBATCH --time 10\n"),
        ("pasted_character", "#SBATCH --comment=“a”\u{feff}\n", "#SBATCH --comment=\"a\"\n"),
        ("unknown_option", "#SBATCH --timme=10\n", "#SBATCH --time=10\n"),
        ("indented_directive", " #SBATCH -n 1\n", "#SBATCH -n 1\n"),
    ] {
        user.write("job.sh", script(wrong));
        let report: serde_json::Value = serde_json::from_str(&user.attempt("--json lint job.sh").stdout).unwrap();
        let [found] = &report["diagnostics"].as_array().unwrap()[..] else { panic!("{code}: not one diagnostic") };
        assert_eq!((found["code"].as_str(), found["fix"]["edits"].as_array().map(Vec::len)), (Some(code), Some(1)));
        let is_counted = found["message"].as_str().unwrap().ends_with("(and 2499 more of this kind)");
        assert_eq!(is_counted, code != "windows_line_ends", "{}", found["message"]);
        user.ok("lint --fix job.sh");
        assert!(user.read("job.sh") == script(right), "{code} was not mended");
    }
}

#[test]
fn a_job_keeps_no_fix_that_holds_its_whole_script() {
    let user = User::new();
    user.write("job.sh", format!("#!/bin/sh\n{}", " #SBATCH -n 1\n".repeat(2_500)));
    let job = user.result("submit --hold job.sh");
    assert_eq!(job["diagnostics"][0]["code"], "indented_directive");
    assert!(job.to_string().len() < 2_000, "{job}");
}

#[test]
fn only_so_many_diagnostics_are_drawn_and_the_errors_are_among_them() {
    let user = User::new();
    let warnings = "#SBATCH --timme=1\n #SBATCH -n 1\n#SBATCH -J $x\n".repeat(20);
    user.write("job.sh", format!("#!/bin/sh\n{warnings}#SBATCH -n none\n"));
    let drawn = user.attempt("lint job.sh").stdout;
    assert_eq!((drawn.matches("warning[").count(), drawn.matches("error[").count()), (49, 1), "{drawn}");
    assert!(drawn.contains("11 more are not shown"), "{drawn}");
}
