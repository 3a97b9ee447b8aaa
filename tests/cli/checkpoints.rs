//! Jobs that save before their time limit, and run again.

use crate::user::{User, end};

/// The signal comes after 4 s. The program is done in the attempt `$1`, and exits with `$2` when it has saved.
const SAVING: &str = "-t 1h --checkpoint-before 59m56s -- sh saving";

fn user() -> User {
    let user = User::new();
    let program = r#"trap "echo saved; exit $2" USR1; echo "attempt $RMPROXY_ATTEMPT"
        while [ "$RMPROXY_ATTEMPT" -lt "$1" ]; do sleep 0.05; done"#;
    user.write("saving", program);
    user
}

#[test]
fn run_follows_every_attempt_and_a_dependent_job_waits_for_the_last() {
    let user = user();
    // With `setup`, the script is run by bash.
    let runs = ["--key a", "--key b --setup true"].map(|options| user.start(&format!("run {options} {SAVING} 3 0")));
    for mut run in runs {
        assert_eq!(run.line(), "attempt 1\n");
        assert_eq!(user.ok("run --after a -- sh -c 'cat sh-*.out | grep -c \"attempt 3\" >/dev/null'"), "");
        let ran = run.finish();
        assert_eq!((ran.code, ran.stdout.as_str()), (0, "saved\nattempt 2\nsaved\nattempt 3\n"), "{ran:#?}");
        assert!(ran.stderr.contains("attempt 2 stopped after USR1; the job will run again"), "{ran:#?}");
    }
    assert_eq!(user.result("status b")["attempt"], 3);
}

#[test]
fn a_job_whose_restarts_run_out_has_not_completed() {
    let user = user();
    user.ok(&format!("submit --key a --max-restarts 1 --saved-exit-code 85 {SAVING} 9 85"));
    user.ok("submit --key child --after a -- true");
    assert_eq!(user.attempt("wait a").code, 124);
    let job = user.result("status a");
    assert!(job["attempt"] == 2 && job["reason"].as_str().unwrap().contains("no restart is left"), "{job:#}");
    assert_eq!(end(&user, "child"), "cancelled");
    assert!(user.ok("explain a").contains("to go on from its last checkpoint"));
}

#[test]
fn a_program_that_does_not_save_is_not_run_again() {
    let user = user();
    let deaf = user.start("run -t 1h --checkpoint-before 59m58s -- sleep 600");
    let failing = user.start(&format!("run {SAVING} 9 7"));
    for (run, code) in [(deaf, 138), (failing, 7)] {
        let ran = run.finish();
        assert!(ran.code == code && ran.stderr.contains("so it is not run again"), "{ran:#?}");
    }
}

#[test]
fn an_element_that_saves_and_goes_on_is_requeued_at_the_end_of_its_time() {
    let user = user();
    user.write("on", "trap 'echo saved' USR1; while [ $RMPROXY_ATTEMPT = 1 ]; do sleep 0.05; done; echo finished");
    assert_eq!(user.ok("run --key a -a 1-2 -t 16s --checkpoint-before 12s -- sh on"), "saved\nfinished\n".repeat(2));
    assert_eq!(user.result("status a[2]")["attempt"], 2);
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    let user = user();
    user.write("job.sh", "#!/bin/sh\n");
    for (options, said) in [
        ("--checkpoint -- true", "`checkpoint`: the job has no time limit"),
        ("-t 5m --checkpoint-before 5m -- true", "`checkpoint.before`"),
        ("-t 1h --checkpoint-signal KILL -- true", "`checkpoint.signal`"),
        ("-t 1h --checkpoint-signal USR2 --launcher hydra -n 2 -- true", "use one of: USR1"),
        ("-t 1h --checkpoint job.sh", "`checkpoint`: a batch script"),
    ] {
        let refusal = user.refused(&format!("submit {options}"));
        assert!(refusal.contains(said), "{options}: {refusal}");
    }
}

#[test]
fn each_failure_names_the_next_flag() {
    let user = user();
    let refusal = user.refused("submit -t 1h --checkpoint-signal TERM --launcher openmpi -n 2 -- true");
    assert!(refusal.contains("--launcher fork"), "{refusal}");
    let ran = user.attempt(&format!("run --key a {SAVING} 2 1"));
    assert!(
        ran.stderr.contains("--checkpoint-signal") && ran.stderr.contains("resubmit 1 --saved-exit-code 1"),
        "{ran:#?}"
    );
    user.ok("resubmit a --key b --saved-exit-code 1");
    assert_eq!(end(&user, "b"), "completed");
}

#[test]
fn a_program_that_stops_by_itself_runs_until_its_work_is_finished() {
    let user = user();
    let run = |options: &str, code: &str| {
        user.attempt(&format!(
            "run -t 1h --checkpoint-until 'test -e done' {options} -- sh -c 'echo $RMPROXY_ATTEMPT; {code}'"
        ))
    };
    let failing = run("", "exit 3");
    assert_eq!((failing.code, &*failing.stdout), (3, "1\n"), "{failing:#?}");
    let endless = run("--max-restarts 1", "true");
    assert_eq!((endless.code, &*endless.stdout), (124, "1\n2\n"), "{endless:#?}");
    assert_eq!(run("--saved-exit-code 85", "test $RMPROXY_ATTEMPT = 3 || exit 85; touch done").ok(), "1\n2\n3\n");
}
