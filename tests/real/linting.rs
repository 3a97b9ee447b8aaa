//! The linter's verdicts on a real Slurm.

use crate::{site::Site, support::until};
use expect_test::expect;
use serde_json::json;

#[test]
fn only_what_can_never_run_is_refused() {
    let site = Site::up(&["slurm"]);
    site.bed.sh("scontrol create PartitionName=secret Nodes=n1 Hidden=YES");
    let refused =
        ["-N 99", "-q debgu", "-q debug -t 1h", "-n 17", "--cpus-per-task 5", "--memory 5G", "--gpus-per-node 3"];
    let said = refused.map(|flags| {
        site.refused(&format!("submit --hold {flags} -- true")).lines().take(2).collect::<Vec<_>>().join("\n")
    });
    expect![[r#"
        error: the job asks for 99 nodes, and the default queue `batch` has 4
        hint: ask for less; `proxyctl queues` and `proxyctl nodes` show what there is
        error: the cluster has no queue "debgu"
        hint: did you mean `debug`?
        error: the job asks for 1h, and queue `debug` allows at most 30m
        hint: ask for less, or use another queue: batch, secret
        error: the job asks for 17 CPUs, and the default queue `batch` has 16
        hint: ask for less; `proxyctl queues` and `proxyctl nodes` show what there is
        error: the job asks for 5 CPUs on a node, and the default queue `batch` has nodes with at most 4
        hint: ask for less; `proxyctl queues` and `proxyctl nodes` show what there is
        error: the job asks for 5G on a node, and the default queue `batch` has nodes with at most 4G
        hint: ask for less; `proxyctl queues` and `proxyctl nodes` show what there is
        error: the job asks for 3 GPUs on a node, and the default queue `batch` has nodes with at most 2
        hint: ask for less; `proxyctl queues` and `proxyctl nodes` show what there is"#]]
    .assert_eq(&said.join("\n"));
    assert_eq!(site.sh("squeue -h"), "");
    for flags in
        ["-N 4 -n 16", "-q debug,batch -t 1h", "-q secret", "-q debug -t 30m", "--memory 4G", "-N 99 --no-lint"]
    {
        let ran = site.typed(&format!("submit --hold {flags} -- true"));
        assert!(ran.code == 0 && !ran.stderr.contains("asks for"), "{flags}: {ran:#?}");
    }

    site.write("job.sh", "#!/bin/sh\n#SBATCH -p debug -t 60\ntrue\n#SBATCH -N 2\n");
    expect![[r#"
        error[time_over_limit]: the job asks for 1h, and queue `debug` allows at most 30m
         --> job.sh:2:21
          |
        2 | #SBATCH -p debug -t 60
          |                     ^^
          |
          = help: ask for less, or use another queue: batch, secret

        warning[misplaced_directive]: sbatch ignores directives after the first command, on line 3
         --> job.sh:4:1
          |
        4 | #SBATCH -N 2
          | ^^^^^^^^^^^^
          |
          = help: move it above line 3
          = help: `proxyctl lint --fix` will move it above the first command

        error: the job was not submitted
        hint: correct it; --no-lint skips these checks
    "#]]
    .assert_eq(&site.refused("submit job.sh"));
    site.ok("submit --hold -t 5m job.sh");
    let job = site.result("submit --hold -q batch job.sh");
    assert_eq!(job["diagnostics"].as_array().unwrap().len(), 1, "{job:#}");
    site.bed.sh("scontrol update PartitionName=debug MaxTime=60");
    until("the new limit counts", || site.typed("submit --hold job.sh").code == 0);
}

#[test]
fn keystrokes_and_submits_ask_nothing_once_facts_are_known() {
    let site = Site::up(&["slurm-acct"]);
    site.bed.sh("sacctmgr -i add account physics && sacctmgr -i add user testbed account=physics");
    let log = site.write("calls", "");
    let spy = site.program("spy/sinfo", &format!("#!/bin/sh\necho >>{}\nexec /usr/bin/sinfo \"$@\"\n", log.display()));
    site.profile("slurm", &format!("setup: ['PATH={}:$PATH']", spy.parent().unwrap().display()));
    let mut rpc = site.connect();
    site.ok("submit --hold -- true");
    assert_eq!(site.read("calls"), "");
    let params = json!({"text": "#!/bin/sh\n#SBATCH -p debgu\ntrue\n"});
    until("facts are known", || rpc.call("script.lint", params.clone())["diagnostics"][0]["code"] == "unknown_queue");
    let offered = ["-p ", "--partition=batch,d", "-A ", "--constraint="].map(|typed| {
        let position = json!({"line": 2, "column": 9 + typed.len()});
        let reply =
            rpc.call("script.complete", json!({"text": format!("#!/bin/sh\n#SBATCH {typed}"), "position": position}));
        reply["items"].as_array().unwrap().iter().map(|item| format!("{} ", item["text"])).collect::<String>() + "|\n"
    });
    expect![[r#"
        "batch" "debug" |
        "debug" |
        "physics" |
        "ib" "myri" |
    "#]]
    .assert_eq(&offered.concat());
    site.ok("submit --hold -N 2 -q debug -- true");
    assert_eq!(site.read("calls"), "\n\n");
}

#[test]
fn a_scheduler_that_fails_drops_only_the_live_checks() {
    let site = Site::up(&["slurm"]);
    let broken = site.program("broken/sinfo", "#!/bin/sh\necho 'Unable to contact slurm controller' >&2\nexit 1\n");
    site.profile("slurm", &format!("setup: ['PATH={}:$PATH']", broken.parent().unwrap().display()));
    site.write("job.yaml", "command: [a]\nqueue: debug\n");
    assert!(site.ok("lint job.yaml").contains("cluster_not_checked"));
    site.ok("submit --hold job.yaml");
}

#[test]
fn lint_submit_and_a_dry_run_give_one_verdict() {
    let site = Site::up(&["slurm"]);
    let script = |text: &str| ("job.sh", format!("#!/bin/sh\n{text}\n"));
    let spec = |text: &str| ("job.yaml", format!("command: ['true']\n{text}\n"));
    for ((file, text), refusal) in [
        (script("#SBATCH -o /nodir/x"), Some("/nodir")),
        (script("#SBATCH -e /etc/passwd/x"), Some("/etc/passwd")),
        (script("#SBATCH --clusters=other"), Some("cannot be followed")),
        (script("#SBATCH --wait"), Some("cannot be followed")),
        (script("#SBATCH --array=1-5000"), Some("above this cluster's highest")),
        (script("#SBATCH -t 1h"), Some("is not a time")),
        (script("#SBATCH -p debgu"), Some("has no queue")),
        (spec("stdout: /nodir/x"), Some("/nodir")),
        (spec("launcher: bluegene"), Some("has no launcher")),
        (script("#SBATCH -o out.%j"), None),
        (script("cat >next.sh <<END\n#SBATCH --wait -t 1h\nEND"), None),
        (spec("stdout: new/x"), None),
    ] {
        site.write(file, &text);
        for (command, failure) in [("lint", 1), ("submit --dry-run", 125), ("submit --hold", 125)] {
            assert!(!site.path("new").exists(), "only a submit makes a folder");
            let ran = site.typed(&format!("{command} {file}"));
            let said = format!("{}{}", ran.stderr, if command == "lint" { &ran.stdout } else { "" });
            let is_right = match refusal {
                Some(words) => ran.code == failure && said.contains(words),
                None => ran.code == 0 && !said.contains("warning"),
            };
            assert!(is_right, "{command} of {text}: {ran:#?}");
        }
    }
    assert_eq!(site.sh("squeue -h | wc -l"), "3");

    site.write("job.sh", "#!/bin/sh\n#SBATCH -N 1\n#SBATCH -J a -o /nodir/x\n");
    let report = site.connect().call("script.lint", json!({"path": "job.sh"}));
    let error = report["diagnostics"].as_array().unwrap().iter().find(|it| it["severity"] == "error").unwrap();
    assert_eq!(error["range"]["start"], json!({"line": 3, "column": 14}), "{report:#}");
}

#[test]
fn an_option_of_sbatch_after_the_script_gets_a_warning() {
    let site = Site::up(&["slurm"]);
    site.write("a.sh", "#!/bin/sh\necho \"$@\"\n");
    let ran = site.typed("run a.sh --gres=gpu:1");
    assert_eq!((ran.code, ran.stdout.as_str()), (0, "--gres=gpu:1\n"));
    assert!(ran.stderr.contains("\"--gres=gpu:1\" goes to the script") && ran.stderr.contains("--scheduler-arg"));
    assert!(!site.typed("submit --hold a.sh --steps=5 --output out").stderr.contains("warning"));
}
