//! Which code and files a resubmitted job gets, and the jobs that come back with it.

use crate::{
    laptop::Laptop,
    records::{assert_has, frozen, result},
    user::{GATE, User, end},
};
use serde_json::json;

const JOB: &str =
    "build: cp source built\ncommand: [sh, -c, 'echo $(cat built input) $A $B; echo r >>input']\nenv: {A: 1}\n";

fn with_job(laptop: Laptop) -> Laptop {
    laptop.write("cases/job.yaml", JOB);
    laptop.here("echo one >cases/source; echo i >cases/input");
    assert_eq!(laptop.attempt_in("cases", "run --key k job.yaml --env B=b").ok(), "one i 1 b\n");
    laptop
}

fn edit(laptop: &Laptop) {
    laptop.here("echo two >cases/source; sed -i 's/A: 1/A: 2/' cases/job.yaml");
}

#[test]
fn a_frozen_run_is_repeated_exactly_or_with_todays_code_and_says_which() {
    let laptop = with_job(frozen());
    let ran = laptop.attempt("resubmit k --follow");
    assert!(ran.stdout == "one i 1 b\n" && !ran.stderr.contains("warning"), "{ran:#?}");
    assert_eq!(laptop.here("cat runs/2-sh/cases/input"), "i\nr");

    edit(&laptop);
    let ran = laptop.attempt("resubmit k --latest --dry-run");
    assert_has(&(ran.stdout + &ran.stderr), &["export A=2", "would first sync today's cases/"]);
    let ran = laptop.attempt("resubmit k --follow");
    assert_eq!(ran.stdout, "one i 1 b\n");
    assert_has(
        &ran.stderr,
        &["runs job 1's code, without your changes to", "cases/source", "cases/job.yaml", "--latest"],
    );

    let ran = laptop.attempt("resubmit k --latest --follow --key new --env B=c");
    assert_eq!(ran.stdout, "two i 2 c\n", "{ran:#?}");
    assert_has(&ran.stderr, &["today's code, which differs from job 1's in cases/job.yaml, cases/source"]);
    laptop.here("echo three >cases/source");
    assert_eq!(laptop.ok("resubmit k --latest --key new --env B=c"), "4\n");
    assert_eq!(laptop.ok("resubmit new --latest --follow"), "three i 2 c\n");
    let ran = laptop.attempt("resubmit k --follow");
    assert_eq!((ran.stdout.as_str(), ran.stderr.matches("warning").count()), ("one i 1 b\n", 1), "{ran:#?}");
    assert_eq!(result(&laptop, "status new")["retry_of"], "k");
    assert_has(&laptop.0.refused("resubmit k --latest"), &["a project that this folder is not in"]);
}

#[test]
fn a_shared_folder_says_what_has_changed_on_either_side() {
    let laptop = with_job(Laptop::new());
    laptop.there("echo i >cases/input");
    edit(&laptop);
    let ran = laptop.attempt("resubmit k --exact --follow");
    assert_eq!(ran.stdout, "one i 1 b\n", "{ran:#?}");
    assert_has(&ran.stderr, &["the files on the cluster, without your changes to", "cases/source"]);
    assert_has(&laptop.refused("resubmit k --exact"), &["cannot be repeated exactly", "cases/input"]);
    assert_eq!(laptop.ok("resubmit k --latest --follow --key new"), "two i r 2 b\n");
    assert_has(&laptop.attempt("resubmit k --follow").stderr, &["no exact repeat of job 1", "cases/source"]);
    assert_has(&laptop.ok("diff k new"), &["changed: cases/source"]);
}

#[test]
fn a_fixed_script_runs_when_it_is_asked_for() {
    let laptop = Laptop::new();
    laptop.0.write("elsewhere/job.sh", "#!/bin/sh\necho broken $1; exit 3\n");
    let typed = |line: &str| laptop.attempt_in("../../elsewhere", &format!("--host login {line}"));
    assert_eq!(typed("run --key sent job.sh x").code, 3);
    assert_eq!(laptop.0.attempt("run --key here elsewhere/job.sh y").code, 3);
    laptop.0.write("elsewhere/job.sh", "#!/bin/sh\necho fixed $1\n");

    let ran = typed("resubmit sent --follow");
    assert!(ran.code == 3 && ran.stdout == "broken x\n" && ran.stderr.contains("your changes to job.sh"), "{ran:#?}");
    assert_eq!(typed("resubmit sent --latest --follow").ok(), "fixed x\n");
    // The cluster's record does not get to name a file outside the current folder.
    assert_has(&laptop.refused("resubmit sent --latest"), &["--from FILE"]);
    assert_eq!(laptop.ok("resubmit sent --from ../../elsewhere/job.sh --follow"), "fixed x\n");

    let ran = laptop.0.attempt("resubmit here --follow");
    assert!(ran.stdout == "fixed y\n" && ran.stderr.contains("it runs job.sh as changed"), "{ran:#?}");
    assert_eq!(laptop.0.attempt("resubmit here --exact --follow").stdout, "broken y\n");
}

#[test]
fn a_job_after_another_gets_its_files_and_keeps_its_own_code_while_no_daemon_runs() {
    let laptop = frozen();
    laptop.here("echo old >code; echo i >input");
    let go = laptop.0.path("go");
    let writes = "mkdir -p 'a b/empty'; echo s >'a b/state'; echo r >>input; ln -s input link; chmod +x code; \
                  echo o >old; touch -t 200101010000 old; echo parent";
    laptop.write("first.sh", format!("#!/bin/sh\n{GATE}; gate {}\n{writes}\n", go.display()));
    laptop.ok("submit --key parent -o log first.sh");
    laptop.here("echo new >code");
    laptop.write(
        "next.sh",
        "#!/bin/bash\n# Reads.\n\ntest -d 'a b/empty' && echo $(cat code link 'a b/state' old) $LINENO\n",
    );
    laptop.ok("submit --key script --after parent -o log next.sh");
    laptop.ok("submit --key array --after parent -a 1-3 -- sh -c 'echo c >>input; cat log'");
    laptop.ok("submit --key fresh --after parent --fresh -- test ! -e old");
    laptop.write("job.py", "#!/usr/bin/python3\n");
    assert_has(&laptop.refused("submit --after parent job.py"), &["only a shell script", "--fresh"]);
    laptop.0.ok("stop");
    laptop.0.open_gate("go");
    crate::support::until("the script has run", || {
        !laptop.0.sh("cat heat.runs/script.*/log 2>/dev/null || true").is_empty()
    });

    assert_eq!(laptop.ok("logs -f script"), "new i r s o 4\n");
    assert_eq!([end(&laptop.0, "array"), end(&laptop.0, "fresh")], ["completed", "completed"]);
    assert_eq!(laptop.0.sh("echo $(cat heat.runs/array.*/input) / $(cat heat.runs/parent.*/input)"), "i r c c c / i r");
    assert_eq!(result(&laptop, "show script")["goes_on_from"], json!(["1"]));
    assert_eq!(laptop.ok("resubmit script --follow"), "new i r s o 4\n");
}

#[test]
fn edits_between_two_jobs_outrank_what_the_first_one_wrote_and_built() {
    let laptop = frozen();
    laptop.write("Makefile", "heat: heat.c\n\t@cp heat.c heat; chmod +x heat\n");
    let command = "make -s; echo $(./heat) $(cat edited reset); echo w | tee -a edited >>reset";
    laptop.write("job.yaml", format!("build: echo r >reset\ncommand: [sh, -c, '{command}']\n"));
    laptop.here("echo 'echo old' >heat.c; echo 1 >edited");
    laptop.ok("submit --key a --hold job.yaml");
    laptop.here("echo 'echo new' >heat.c; echo 2 >edited");
    assert_has(&laptop.attempt("submit --key b --after a job.yaml").stderr, &["lacks your changes to heat.c"]);
    laptop.ok("submit --key c --after b job.yaml");
    laptop.ok("release a");
    let ran = laptop.attempt("logs -f b");
    assert_eq!(ran.stdout, "new 2 r w\n", "{ran:#?}");
    assert_has(&ran.stderr, &["keeps your newer edited", "job 1 built heat before your change to heat.c"]);
    let ran = laptop.attempt("logs -f c");
    assert!(ran.stdout == "new 2 w r w w\n" && !ran.stderr.contains("proxyctl:"), "{ran:#?}");
}

#[test]
fn a_checkpointed_job_goes_on_from_its_state() {
    let laptop = frozen();
    let counts = "command: [sh, -c, 'echo x >>state; wc -l <state; exit 1']\ntime: 1h\n";
    laptop.write("job.yaml", format!("{counts}checkpoint: {{}}\n"));
    laptop.write("plain.yaml", counts);
    let printed = |line: &str| laptop.attempt(line).stdout;
    assert_eq!(printed("run --key a job.yaml"), "1\n");
    assert_eq!(printed("resubmit a --key b --follow"), "2\n");
    assert_eq!(printed("resubmit b --latest --follow"), "3\n");
    assert_eq!(printed("resubmit b --fresh --follow"), "1\n");
    assert_eq!(printed("run --key p plain.yaml"), "1\n");
    assert_eq!(printed("resubmit p --follow"), "1\n");
    assert_eq!(printed("resubmit p --continue --follow"), "2\n");
    laptop.ok("clean a --yes");
    assert_has(&laptop.refused("resubmit a --latest"), &["no job can go on from its files", "--fresh"]);
}

#[test]
fn dependents_come_back_after_the_retry_once_and_only_when_all_their_parents_can_succeed() {
    let user = User::new();
    user.ok("submit --key sweep --hold -a 1-3 -- sh -c 'test $RMPROXY_ARRAY_INDEX != 2 -o -e fixed'");
    user.ok("submit --key other --hold -- test -e fixed");
    user.ok("submit --key merge --after sweep -- sh -c 'echo merge >>order'");
    user.ok("submit --key plot --after merge -- sh -c 'echo plot >>order'");
    user.ok("submit --key both --after sweep --after other -- sh -c 'echo both >>order'");
    user.ok("submit --key unwanted --after sweep -- sh -c 'echo unwanted >>order'");
    user.ok("cancel unwanted");
    user.ok("release sweep other");
    ["sweep", "other", "merge", "plot", "both"].into_iter().for_each(|job| _ = end(&user, job));
    assert_has(user.result("explain merge")["advice"][0].as_str().unwrap(), &["`proxyctl resubmit 1 --failed`"]);
    assert_has(&user.attempt("resubmit sweep --failed --dry-run").stderr, &["job 4 waited for it, and would be"]);

    user.write("fixed", "");
    for _ in 0..2 {
        let ran = user.attempt("resubmit sweep --failed --hold --key retry");
        assert_eq!(ran.stdout, "7\n", "{ran:#?}");
        let back = ["job 3 waited for it, and is back as job 8", "job 4 waited for it, and is back as job 9"];
        assert_has(&ran.stderr, &back);
        assert_has(&ran.stderr, &["job 5 waited for it, and is not back: it also needs job 2", "stays cancelled"]);
    }
    assert_eq!(user.result("explain 8")["blocked_by"], json!(["7"]));
    user.ok("release retry");
    assert_eq!(end(&user, "9"), "completed");
    assert_has(&user.attempt("resubmit other --failed").stderr, &["job 5 waited for it, and is back as job 11"]);
    assert_eq!((end(&user, "11").as_str(), user.sh("cat order").as_str()), ("completed", "merge\nplot\nboth"));
}

#[test]
fn a_dependent_of_a_retried_sweep_gets_the_files_of_every_try() {
    let laptop = frozen();
    laptop.write("work.sh", "test $RMPROXY_ARRAY_INDEX != 2 && echo old >part$RMPROXY_ARRAY_INDEX\n");
    laptop.ok("submit --key sweep --hold -a 1-3 -- sh work.sh");
    laptop.ok("submit --key merge --after sweep -- sh -c 'echo $(cat part*)'");
    laptop.ok("release sweep");
    assert_eq!([end(&laptop.0, "sweep"), end(&laptop.0, "merge")], ["failed", "cancelled"]);
    laptop.write("work.sh", "echo new >part$RMPROXY_ARRAY_INDEX\n");
    let said = laptop.attempt("resubmit sweep --failed --latest --key retry").stderr;
    assert_has(&said, &["warning: job 2 waited for it, and is back as job 4, without the later changes to work.sh"]);
    assert_eq!(laptop.ok("logs -f 4"), "old new old\n");
    assert_eq!(laptop.ok("run --after retry -- sh -c 'echo $(cat part*)'"), "old new old\n");
}

#[test]
fn without_a_record_of_flags_a_script_keeps_the_settings_and_a_spec_has_its_own() {
    let user = Laptop::new().0;
    let spec = r##"{"script_text": "#!/bin/sh\nexit 3\n", "env": {"SEED": "first"}}"##;
    user.ok(&format!(r#"rpc job.submit '{{"key": "a", "spec": {spec}}}'"#));
    assert_eq!(user.attempt("wait a").code, 3);
    user.write("job.sh", "#!/bin/sh\necho $SEED\n");
    user.write("job.json", r##"{"script_text": "#!/bin/sh\necho $SEED\n", "env": {"SEED": "edited"}}"##);
    assert_eq!(user.ok("resubmit a --from job.sh --follow"), "first\n");
    assert_eq!(user.ok("resubmit a --from job.json --follow"), "edited\n");
}
