//! Tables of parameters, and the files that an array leaves.

use crate::user::{GATE, User, end};
use serde_json::json;

#[test]
fn cells_reach_the_program_as_they_were_typed() {
    let user = User::new();
    let cells = ["$(touch run) `touch run`", "it's; \"so\"", "two\n#SBATCH lines", "", "-n {b} * é\\", "\u{1b}[2J"];
    let rows: String = cells.iter().map(|cell| format!("\"{}\";x\r\n;\r\n", cell.replace('"', "\"\""))).collect();
    user.write("study/sweep.csv", format!("\u{feff}a;b\r\n{rows}"));
    user.write("show", r#"printf '%s|%s|%s\n' "$a" "$1" "$early""#);
    user.write("study/job.yaml", "command: [sh, show, '{a}{b}']\nparameters: sweep.csv\nsetup: ['export early=$b']");
    let expected: String = cells.iter().map(|cell| format!("{cell}|{cell}x|x\n")).collect();
    assert_eq!(user.ok("run study/job.yaml"), expected);
    assert_eq!(user.ok("run --parameters study/sweep.csv -- sh show {a}{b}"), expected.replace("|x\n", "|\n"));
    assert_eq!(user.sh("find . -name run -type f"), "");
}

#[test]
fn a_job_keeps_its_table() {
    let user = User::new();
    let mut rpc = user.connect();
    user.write("t.csv", "code\n0\n3\n");
    let spec = json!({"command": ["sh", "-c", "echo $code; exit $code"], "parameters": "t.csv"});
    let id = rpc.submit("a", spec.clone())["id"].take();
    assert_eq!(rpc.outcome("a"), "failed 3 null");
    user.write("t.csv", "code\n5\n0\n");
    assert_eq!(rpc.submit("a", spec)["id"], id);
    user.ok("resubmit a --failed --key same");
    let edited = user.attempt("resubmit a --failed --key edited --parameters t.csv");
    assert!(edited.code == 0 && edited.stderr.contains("row 1, which is not run again, has changed"), "{edited:#?}");
    rpc.submit("text", json!({"command": ["echo", "{index}:{x}"], "parameters_text": "x\r\nu\r\nv", "array": 2}));
    let outputs = ["same[2]", "edited[2]", "text[2]"].map(|element| rpc.output(element, "stdout"));
    assert_eq!(outputs, ["3\n", "0\n", "2:v\n"]);
}

#[test]
fn a_table_that_cannot_be_used_is_refused_with_the_cause() {
    let user = User::new();
    user.write("t.csv", "a,b\n1,2\n");
    user.write("old.csv", b"town\nK\xf6ln\n");
    user.write("large.csv", "a\n".repeat(2 << 20));
    user.write("job.sh", "#!/bin/sh\n");
    user.write("cell.yaml", "outputs: ['{a}.csv']");
    user.write("index.yaml", "outputs: ['{index}.csv']");
    for (options, said) in [
        ("absent.csv -- true", "absent.csv"),
        ("old.csv -- true", "old.csv:2: this is not UTF-8"),
        ("large.csv -- true", "larger than 2 MiB"),
        ("t.csv -a 0-1 -- true", "has no row 0"),
        ("t.csv --env a=1 -- true", "also a column"),
        ("t.csv -- bash -e -c 'echo {a}'", "write \"$a\""),
        ("t.csv job.sh", "a batch script"),
        ("t.csv --stdout {a}.out -- true", "write {index}"),
        ("t.csv cell.yaml -- true", "write *"),
        ("t.csv index.yaml -- true", "write *"),
    ] {
        let refusal = user.refused(&format!("submit --parameters {options}"));
        assert!(refusal.contains(said), "{options}: {refusal}");
    }
}

#[test]
fn an_array_leaves_no_file_for_each_element() {
    let user = User::new();
    user.write("work/.keep", "");
    let code = "printf $RMPROXY_ARRAY_INDEX; [ $RMPROXY_ARRAY_INDEX != 7 ] || { echo broken >&2; exit 3; }";
    let ran = user.attempt(&format!("run --key a --cwd work -a 1-40 -- sh -c '{code}'"));
    assert_eq!((ran.code, ran.stdout), (3, (1..=40).map(|index| index.to_string()).collect()));
    assert_eq!(user.sh("ls work"), "sh-1.err\nsh-1.out");
    assert_eq!(user.read("work/sh-1.err"), "\n==> a[7]: 7 bytes <==\nbroken\n");
    assert_eq!(user.result("status a[7]")["stderr"], user.path("work/sh-1.err").to_str().unwrap());
    assert!(user.ok("explain a").contains("broken"));
    let files = user.sh("cd .local/state/rmproxy; find inbox jobs -type f");
    assert!(files.lines().count() <= 4, "{files}");
    user.kill_daemon();
    assert_eq!(user.ok("logs a[23]"), "23");
}

#[test]
fn an_element_is_followed_while_it_runs_and_keeps_what_cannot_be_moved() {
    let user = User::new();
    let mut run = user.start(&format!("run -a 5 -- sh -c '{GATE}; echo first; gate go; echo last'"));
    assert_eq!(run.line(), "first\n");
    user.open_gate("go");
    assert_eq!(run.finish().ok(), "last\n");

    assert_eq!(user.ok("run -a 1 -J large -- sh -c 'yes | head -c 5000000'").len(), 5_000_000);
    assert_eq!(user.read("large-2_1.out").len(), 5_000_000);

    user.ok("submit --key locked -J locked --hold -a 1 -- echo kept");
    user.sh("mkdir locked-3.out.lock; touch -d '5 minutes ago' locked-3.out.lock");
    user.ok("release locked");
    assert_eq!((end(&user, "locked"), user.read("locked-3_1.out")), ("completed".into(), "kept\n".into()));
    assert_eq!(user.ok("logs locked[1]"), "kept\n");
}

#[test]
fn the_status_of_a_large_array_is_a_summary_unless_all_is_asked_for() {
    let user = User::new();
    user.ok("submit --key small --hold -a 1-200 -- true");
    user.ok("submit --key large --hold -a 1-201 -- true");
    let elements = |text: String| text.lines().filter(|line| line.contains("] ")).count();
    assert_eq!(elements(user.ok("status small")), 200);
    let summary = user.attempt("status large");
    assert!(summary.stdout.contains("201 held") && summary.stderr.contains("status --all large"), "{summary:#?}");
    assert_eq!(elements(summary.stdout), 0);
    assert_eq!(elements(user.ok("status --all large")), 201);
    assert_eq!(user.result("status large")["array"]["elements"][200]["index"], 201);
}

#[test]
fn the_elements_of_a_large_table_share_one_script_and_leave_none() {
    let user = User::new();
    let rows: String = (1..=3_000).map(|row| format!("value{row}\n")).collect();
    user.write("t.csv", format!("a\n{rows}"));
    user.ok(&format!("submit --key a --parameters t.csv -- sh -c '{GATE}; echo $a; gate go'"));
    let mut rpc = user.connect();
    rpc.reaches("a[1]", "running");
    rpc.reaches("a[2]", "running");
    assert_eq!(user.sh("stat -c %i run/*.spool/*.script | sort -u | wc -l"), "1");
    rpc.job("hold", "a");
    rpc.job("release", "a[2999]");
    user.open_gate("go");
    assert_eq!(rpc.output("a[2999]", "stdout"), "value2999\n");
    rpc.job("cancel", "a");
    crate::support::until("the spool is empty", || user.sh("ls run/*.spool").is_empty());
}
