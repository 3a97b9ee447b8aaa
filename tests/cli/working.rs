//! Edit, build, run, fetch.

use crate::laptop::Laptop;

const JOB: &str = "build: cp source built\ncommand: [sh, -c, 'mkdir -p out; tee out/result <built']\noutputs: [out]\n";

fn with_job() -> Laptop {
    let laptop = Laptop::new();
    laptop.write("job.yaml", JOB);
    laptop.write("source", "one");
    laptop
}

#[test]
fn an_edit_comes_back_as_a_result() {
    let laptop = with_job();
    for text in ["one", "two"] {
        laptop.write("source", text);
        assert_eq!(laptop.ok("run job.yaml"), text);
        assert_eq!(laptop.here("cat out/result"), text);
        assert_eq!(laptop.sync(), (0, 0));
    }
    laptop.here("rm -r out");
    assert_eq!((laptop.sync(), laptop.there("cat out/result").as_str()), ((0, 0), "two"));
}

#[test]
fn each_step_can_be_left_out() {
    let laptop = with_job();
    let ran = laptop.attempt("run --dry-run job.yaml");
    assert!(ran.code == 0 && !ran.stderr.contains("warning"), "{ran:#?}");
    assert_eq!(laptop.remote_files(), "");
    assert_eq!(laptop.ok("run --key first --no-fetch job.yaml"), "one");
    laptop.here("test ! -e out; printf two >source");
    assert_eq!(laptop.ok("run --key first job.yaml"), "one");
    assert_eq!(laptop.ok("run --no-sync job.yaml"), "one");
    assert_eq!(laptop.ok("run --no-build job.yaml"), "one");
    assert_eq!(laptop.there("cat source"), "two");
}

#[test]
fn a_failed_build_submits_nothing_and_names_local_files() {
    let laptop = Laptop::new();
    laptop.write("src/a.c", "int main(void) {\n  return missing;\n}\n");
    laptop.write("src/b.c", "#error stop\n");
    laptop.write("cases/job.yaml", "build: 'cd ../src; cc -c a.c $PWD/b.c | cat'\ncommand: ['true']\n");
    let ran = laptop.attempt_in("cases", "submit job.yaml");
    assert_eq!((ran.code, ran.stdout.as_str()), (125, ""), "{ran:#?}");
    for words in
        ["\n../src/a.c:2:10: error: ", "\n../src/b.c:1:2: error: ", "/laptop/heat/src/b.c:1:2:", "not submitted"]
    {
        assert!(ran.stderr.contains(words), "{words}: {}", ran.stderr);
    }
    assert!(laptop.ok("--json status").contains(r#""jobs":[]"#));
}

#[test]
fn a_job_runs_in_the_counterpart_of_the_current_folder() {
    let laptop = Laptop::new();
    laptop.here("mkdir -p cases/a cases/b");
    laptop.write("job.yaml", "command: [pwd]\nclusters: {local: {cwd: cases, build: touch built}}\n");
    let root = laptop.there("pwd");
    assert_eq!(laptop.attempt_in("cases/a", "run -- pwd").ok(), format!("{root}/cases/a\n"));
    assert_eq!(laptop.attempt_in("cases", "run --cwd b -- pwd").ok(), format!("{root}/cases/b\n"));
    assert_eq!(laptop.ok("run job.yaml"), format!("{root}/cases\n"));
    laptop.there("test -e cases/built");
}

#[test]
fn a_submitted_jobs_outputs_are_fetched_later_and_spare_local_changes() {
    let laptop = with_job();
    let job = laptop.ok("submit job.yaml");
    laptop.ok(&format!("fetch --wait {job}"));
    assert_eq!(laptop.here("cat out/result; printf mine >out/result"), "one");
    assert!(laptop.attempt(&format!("fetch {job}")).stderr.contains("changed only here"));

    laptop.there("printf later | tee out/result >out/more");
    assert!(laptop.refused(&format!("fetch {job}")).contains("out/result: changed here and on the cluster"));
    assert_eq!(laptop.here("cat out/result out/more"), "minelater");
    laptop.ok(&format!("fetch --force {job}"));
    assert_eq!(laptop.here("cat out/result"), "later");
}

#[test]
fn a_fetch_says_that_a_job_never_ran() {
    let laptop = with_job();
    let job = laptop.ok("submit --hold job.yaml");
    laptop.ok(&format!("cancel {job}"));
    assert!(laptop.attempt(&format!("fetch --wait {job}")).stderr.contains("was cancelled before it ran"));
}

#[test]
fn a_run_does_not_replace_a_file_that_the_user_wrote() {
    let laptop = with_job();
    laptop.ok("run job.yaml");
    laptop.here("printf ' and notes' >>out/result");
    assert!(laptop.refused("run job.yaml").contains("out/result: not from an earlier fetch"));
    assert_eq!(laptop.here("cat out/result"), "one and notes");
    laptop.ok("run --force job.yaml");
    laptop.write("source", "two");
    laptop.ok("run job.yaml");
    assert_eq!(laptop.here("cat out/result"), "two");
}

#[test]
fn an_output_that_was_purged_is_sent_back_only_by_force() {
    let laptop = with_job();
    laptop.ok("run job.yaml");
    laptop.there("rm -r out");
    assert_eq!(laptop.sync(), (0, 0));
    laptop.ok("sync --force");
    assert_eq!(laptop.there("cat out/result"), "one");
}

#[test]
fn an_output_from_outside_the_jobs_time_gets_a_warning() {
    let laptop = with_job();
    assert!(!laptop.attempt("run --key a job.yaml").stderr.contains("warning"));
    for (time, words) in [("1 hour ago", "before the job was submitted"), ("1 hour", "after the job ended")] {
        laptop.here("rm out/result");
        laptop.there(&format!("touch -d '{time}' out/result"));
        let ran = laptop.attempt("fetch a");
        assert!(ran.code == 0 && ran.stderr.contains(words), "{ran:#?}");
    }
}

#[test]
fn a_failed_job_keeps_its_code_and_brings_its_outputs() {
    let laptop = Laptop::new();
    laptop.write("job.yaml", "command: [sh, -c, 'echo why >a.log; exit 3']\noutputs: ['*.log', absent]\n");
    let ran = laptop.attempt("run job.yaml");
    assert!(ran.code == 3 && ran.stderr.contains("no file matches the output \"absent\""), "{ran:#?}");
    assert_eq!(laptop.here("cat a.log"), "why");
}

#[test]
fn nothing_fetched_lands_outside_the_project() {
    let laptop = Laptop::new();
    laptop.write(".gitignore", "out\nend\n");
    laptop.here("mkdir ../outside; echo old >../outside/file; ln -s ../outside out; ln -s ../outside/file end");
    laptop
        .there("mkdir out .git; echo new | tee out/file end ../above .git/config .rmproxy.yaml; ln -s ../above alias");
    laptop.write("job.yaml", "command: ['true']\noutputs: [., ../above, .git/config]\n");
    let message = laptop.refused("run --force job.yaml");
    assert!(message.contains("outside the project") && message.contains("symbolic link"), "{message}");
    assert_eq!(laptop.here("ls ..; cat ../outside/* alias; test ! -L alias -a ! -e .git"), "heat\noutside\nold\nnew");
    laptop.here("grep -q login .rmproxy.yaml");

    laptop.write("job.yaml", "command: ['true']\noutputs: [/above]\n");
    assert!(laptop.refused("run job.yaml").contains("`outputs`"));
}
