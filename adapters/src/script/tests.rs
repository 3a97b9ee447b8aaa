//! These run the scripts, under each shell that `sh` commonly is.

use crate::{
    plan::fixture::{plan_in, spec},
    report::Report,
};
use expect_test::expect_file;
use proptest::{prelude::*, test_runner::RngSeed};
use rmproxy_protocol::Spec;
use std::{
    fs,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

const SHELLS: [&str; 3] = ["sh", "bash --posix", "bash"];

struct Job {
    _root: tempfile::TempDir,
    cwd: PathBuf,
    script: String,
    command: Command,
}

impl Job {
    fn new(shell: &str, profile: &str, yaml: &str) -> Self {
        Self::in_folder("run", shell, profile, spec(yaml))
    }

    fn in_folder(folder: &str, shell: &str, profile: &str, mut spec: Spec) -> Self {
        let root = tempfile::tempdir().unwrap();
        let cwd = root.path().join(folder);
        fs::create_dir_all(cwd.join("inbox")).unwrap();
        spec.stdout.get_or_insert("log".into());
        spec.stderr.get_or_insert("log".into());
        let script = plan_in(cwd.to_str().unwrap(), "fork", profile, &spec).unwrap().script;
        fs::write(root.path().join("job.sh"), &script).unwrap();
        let mut command = Command::new("env");
        // Tests that run in the background inherit INT and QUIT ignored, and a shell cannot trap them then.
        command.arg("--default-signal").args(shell.split(' ')).arg("job.sh").current_dir(&root).process_group(0);
        command.env("ID", "42").env("INDEX", "7").env_remove("PYTHONUNBUFFERED").stderr(Stdio::null());
        Self { _root: root, cwd, script, command }
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.cwd.join(file)).unwrap_or_default()
    }

    fn sorted_log(&self) -> String {
        let log = self.read("log");
        let mut lines: Vec<_> = log.lines().collect();
        lines.sort_unstable();
        lines.join("|")
    }

    /// From the job's id on.
    fn reports(&self) -> Vec<String> {
        let names = fs::read_dir(self.cwd.join("inbox")).unwrap().map(|entry| entry.unwrap().file_name());
        let reports = names.map(|name| name.into_string().unwrap()).flat_map(|name| match Report::parse(&name) {
            Some(report) => vec![report.to_string()],
            None => {
                let log = self.read(&format!("inbox/{name}"));
                log.split_terminator('\n').filter_map(Report::parse_line).map(|line| line.0.to_string()).collect()
            }
        });
        let mut reports: Vec<_> = reports.map(|report| report.replace("1,key,00000001,", "")).collect();
        reports.sort_unstable();
        reports
    }

    fn run(&mut self) -> i32 {
        self.command.status().unwrap().code().unwrap()
    }

    fn start_until(&mut self, line: &str, count: usize) -> Child {
        let child = self.command.spawn().unwrap();
        self.await_lines(line, count);
        child
    }

    fn await_lines(&self, line: &str, count: usize) {
        let deadline = Instant::now() + Duration::from_secs(30);
        while self.read("log").matches(line).count() < count {
            assert!(Instant::now() < deadline, "no {count} of {line:?} in {:?}", self.read("log"));
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

/// `target` is a pid, or with a minus a process group.
fn send(signals: &[&str], target: impl ToString) {
    let kills: Vec<_> = signals.iter().map(|signal| format!("kill -s {signal} -- {}", target.to_string())).collect();
    assert!(Command::new("sh").args(["-c", &kills.join(" && ")]).status().unwrap().success());
}

/// A program that sets `traps`, says `up`, and waits for up to a minute.
fn waiting(traps: &str) -> String {
    format!(r#"command: [sh, -c, "{traps}; echo up; for i in $(seq 3000); do sleep 0.02 & wait; done 2>/dev/null"]"#)
}

#[test]
fn a_whole_script() {
    let job = spec("command: [./a.out, two words], tasks: 4, modules: [gcc], env: {A: b}, stdin: in.txt");
    expect_file!["example.txt"].assert_eq(&plan_in("/run", "srun", "", &job).unwrap().script);
}

#[test]
fn a_job_reports_its_start_and_exit_and_appends_after_a_requeue() {
    let yaml = "array: 7, stdin: in, command: [sh, -c, 'cat; echo $RMPROXY_KEY $RMPROXY_JOB_ID \
        $RMPROXY_ARRAY_INDEX $RMPROXY_ATTEMPT $PYTHONUNBUFFERED >&2; exit 3']";
    for shell in SHELLS {
        let mut job = Job::new(shell, "", yaml);
        fs::write(job.cwd.join("in"), "input\n").unwrap();
        fs::write(job.cwd.join("log_7"), "of an earlier job\n").unwrap();
        assert_eq!(job.run(), 3);
        job.command.env("RESTARTS", "1");
        assert_eq!(job.run(), 3);
        assert_eq!(job.read("log_7"), "input\nkey 42 7 1 1\ninput\nkey 42 7 2 1\n");
        assert_eq!(job.reports(), ["42,7,1,exit,3,", "42,7,1,start,", "42,7,2,exit,3,", "42,7,2,start,"]);
    }
}

#[test]
fn an_element_finds_its_row_in_a_large_table_however_the_script_is_read() {
    let cell = |row: u32| format!("{row} it's $(é)\n    {}) set -- wrong ;;", row + 1);
    let table: String = (1..=5_000).map(|row| format!("\"{}\"\n", cell(row))).collect();
    let spec = Spec { parameters_text: Some(format!("a\n{table}")), ..spec("command: [printf, '%s', '{a}']") };
    for shell in SHELLS {
        let mut job = Job::in_folder("run", shell, "", spec.clone());
        let (file, whole) = (job.cwd.with_file_name("job.sh"), job.script.clone());
        // Schedulers add lines of their own. The shell would stop at the stray `fi` if it read the table.
        let unreadable = whole.replacen("\n    1) set", "\nfi\n    1) set", 1);
        fs::write(&file, format!("{}{unreadable}\nexit\n", "# added\n".repeat(50))).unwrap();
        let steps = whole.lines().find_map(|line| line.strip_prefix("if rmproxy_find_row \"$0\"")).unwrap();
        let firsts: Vec<u32> = steps.split(' ').skip(1).step_by(2).map_while(|row| row.parse().ok()).collect();
        assert!(firsts.len() > 3, "{steps}");
        for row in [1, firsts[1] - 1, firsts[1], firsts[2] + 1, 5_000] {
            job.command.env("INDEX", row.to_string());
            assert_eq!((job.run(), job.read(&format!("log_{row}"))), (0, cell(row)), "{shell}");
        }
        fs::write(&file, whole).unwrap();
        let piped =
            Command::new("sh").args(["-c", &format!("cat \"$0\" | ID=42 INDEX=4321 {shell}")]).arg(file).status();
        assert_eq!((piped.unwrap().code(), job.read("log_4321")), (Some(0), cell(4_321)), "{shell}");
    }
}

#[test]
fn a_job_without_its_inbox_reports_beside_its_output() {
    for shell in SHELLS {
        let mut job = Job::new(shell, "", "command: [echo, hello]");
        fs::remove_dir(job.cwd.join("inbox")).unwrap();
        assert_eq!((job.run(), &*job.read("log")), (0, "hello\n"));
        fs::rename(job.cwd.join(".rmproxy-key-00000001"), job.cwd.join("inbox")).unwrap();
        assert_eq!(job.reports(), ["42,,1,exit,0,", "42,,1,start,"]);
    }
}

#[test]
fn a_code_above_128_is_marked_if_no_signal_is_behind_it() {
    let cases = [("exit 132", "+132"), ("sleep 0.1; exit 134", "+134"), ("kill -ILL $$", "132"), ("kill -9 $$", "137")];
    for (shell, (code, reported)) in SHELLS.into_iter().flat_map(|shell| cases.map(|case| (shell, case))) {
        let mut job = Job::new(shell, "", &format!("tasks: 2, command: [sh, -c, 'ulimit -c 0; {code}']"));
        assert_eq!((job.run(), &*job.read("log")), (reported.parse().unwrap(), ""), "{shell}");
        assert_eq!(job.reports(), [&format!("42,,1,exit,{reported},"), "42,,1,start,"], "{shell}");
    }
}

#[test]
fn a_job_that_cannot_start_still_reports_its_exit() {
    let cases = [
        ("setup: ['false', echo no], command: [echo, no]", "ended with code 1 at: false\n"),
        ("setup: [exit 5], command: [echo, no]", "ended with code 5 at: exit 5\n"),
        ("setup: ['if'], command: [echo, no]", " at: if\n"),
        ("modules: [absent], command: [echo, no]", " at: module load absent\n"),
        ("command: [./absent]", "./absent"),
        ("command: [cat], stdin: absent", "run/absent"),
        ("command: [echo], stdout: absent/log", ""),
    ];
    for (shell, (yaml, said)) in SHELLS.into_iter().flat_map(|shell| cases.map(|case| (shell, case))) {
        let mut job = Job::new(shell, "", yaml);
        let (code, log) = (job.run(), job.read("log"));
        assert!(code != 0 && log.contains(said) && !log.starts_with("no"), "{shell}, {yaml}: {code} {log}");
        assert_eq!(job.reports()[0], format!("42,,1,exit,{code},"), "{shell}, {yaml}");
    }
}

#[test]
fn setup_may_change_the_shell_as_a_batch_script_would() {
    let profile = r#"setup: ['module() { export LOADED="$*"; }']"#;
    let yaml = r#"modules: [gcc/13], tasks: 2, env: {PATH: /absent}, command: [/bin/sh, -c, 'echo $LOADED; exit 3'],
        setup: ["set -eu -- a b\nIFS=:\ntrap 'echo cleaned' EXIT"]"#;
    for shell in SHELLS {
        let mut job = Job::new(shell, profile, yaml);
        assert_eq!((job.run(), &*job.read("log")), (3, "load gcc/13\nload gcc/13\ncleaned\n"));
        assert_eq!(job.reports()[0], "42,,1,exit,3,");
    }
}

#[test]
fn forked_ranks_are_labelled_and_a_failure_is_the_jobs() {
    let yaml = "tasks: 3, labels: true, \
        command: [sh, -c, 'echo of $RMPROXY_SIZE; printf unended >&2; exit $((RMPROXY_RANK * 4))']";
    for shell in SHELLS {
        let mut job = Job::new(shell, "", yaml);
        assert_eq!((job.run(), &*job.sorted_log()), (4, "0: of 3|0: unended|1: of 3|1: unended|2: of 3|2: unended"));
    }
}

#[test]
fn signals_to_the_script_reach_every_rank_once() {
    let traps = "trap 'echo usr1' USR1; trap 'echo int' INT; trap 'echo quit' QUIT; \
        trap 'echo alrm' ALRM; trap 'echo winch' WINCH; trap 'echo term; exit 9' TERM";
    for shell in SHELLS {
        let mut job = Job::new(shell, "", &format!("tasks: 2, {}", waiting(traps)));
        let mut child = job.start_until("up", 2);
        for signal in ["USR1", "INT", "QUIT", "ALRM", "WINCH", "TERM"] {
            send(&[signal], child.id());
            job.await_lines(&signal.to_lowercase(), 2);
        }
        assert_eq!(child.wait().unwrap().code(), Some(9));
        assert_eq!(job.sorted_log(), "alrm|alrm|int|int|quit|quit|term|term|up|up|usr1|usr1|winch|winch", "{shell}");
        assert_eq!(job.reports()[0], "42,,1,exit,9,TERM");
    }
}

/// The races that this looks for show once in dozens of runs. `RMPROXY_STRESS_RUNS` asks for more.
#[test]
fn signals_that_come_together_lose_neither_the_term_nor_the_code() {
    let runs = std::env::var("RMPROXY_STRESS_RUNS").map_or(10, |runs| runs.parse().unwrap());
    for (run, shell) in SHELLS.repeat(runs).into_iter().enumerate() {
        let (code, signals) = [(0, ["CONT", "TERM"]), (7, ["TERM", "CONT"])][run % 2];
        let mut job = Job::new(shell, "", &waiting(&format!("trap 'exit {code}' TERM")));
        let mut child = job.start_until("up", 1);
        // A stopped job gets both at the same instant.
        let stop = if run % 4 == 3 { &["STOP"][..] } else { &[] };
        send(&[stop, &signals].concat(), -i64::from(child.id()));
        // A process that is forked between the STOP and the CONT can get only the first.
        while !stop.is_empty() && child.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(100));
            send(&["CONT"], -i64::from(child.id()));
        }
        assert_eq!(child.wait().unwrap().code(), Some(code), "{shell}, run {run}");
        assert_eq!(job.reports()[0], format!("42,,1,exit,{code},TERM"), "{shell}, run {run}");
    }
}

#[test]
fn the_program_inherits_no_pipe_and_no_ignored_signal() {
    let yaml = "command: [sh, -c, 'ls /proc/$$/fd; grep SigIgn /proc/$$/status']";
    let logs = SHELLS.map(|shell| {
        let mut job = Job::new(shell, "", yaml);
        assert_eq!(job.run(), 0);
        job.read("log")
    });
    assert!(logs.iter().all(|log| *log == logs[0]), "{logs:?}");
}

#[test]
fn the_schedulers_own_term_is_not_sent_again() {
    for shell in SHELLS {
        let mut job = Job::new(shell, "", &waiting("trap 'echo term' TERM; trap 'echo usr1' USR1; trap 'exit 0' USR2"));
        let mut child = job.start_until("up", 1);
        send(&["CONT", "TERM", "USR1"], child.id());
        job.await_lines("usr1", 1);
        send(&["USR2"], child.id());
        assert_eq!((child.wait().unwrap().code(), &*job.read("log")), (Some(0), "up\nusr1\n"), "{shell}");
        assert_eq!(job.reports()[0], "42,,1,exit,0,TERM");
    }
}

#[test]
fn a_job_takes_the_settings_of_the_interconnect_that_all_its_nodes_share() {
    let profile = "interconnects: {fast: {match: ib, env: {NET: ucx}}, slow: {match: eth, env: {NET: tcp}}}";
    let run = |features| {
        let mut job = Job::new("sh", profile, "interconnect: any, command: [printenv, NET]");
        job.command.env("FEATURES", features);
        (job.run(), job.read("log"), job.reports().remove(1))
    };
    assert_eq!(run("gpu,ib ib"), (0, "ucx\n".into(), "42,,1,start,fast".into()));
    assert_eq!(run("eth,ib eth,ib2"), (0, "tcp\n".into(), "42,,1,start,slow".into()));
    let mixed = "rmproxy: the job's nodes share none of the interconnects fast, slow; their features are:\nib\neth\n";
    assert_eq!(run("ib eth"), (1, mixed.into(), "42,,1,start,".into()));
    assert_eq!(run("").0, 1);
}

#[test]
fn the_bluegene_line_suits_the_stand_in() {
    let mpirun = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/stand-ins/bluegene-mpirun");
    let yaml = "nodes: 2, labels: true, env: {A: b}, bluegene: {mode: vn, mapping: TXYZ, verbose: 1}, \
        command: [/usr/bin/printenv, A, BLUEGENE_SIZE]";
    for (generation, ranks) in [("l", 4), ("p", 8)] {
        let mut job = Job::new("sh", &format!("bluegene: {{generation: {generation}, mpirun: {mpirun:?}}}"), yaml);
        job.command.env("BLUEGENE_GENERATION", generation).env("SLURM_JOB_NUM_NODES", "2");
        let expected: Vec<_> = (0..ranks).map(|rank| format!("{rank}: {ranks}|{rank}: b")).collect();
        assert_eq!((job.run(), job.sorted_log()), (0, expected.join("|")));
        job.command.env("SLURM_JOB_NUM_NODES", "1");
        assert_eq!(job.run(), 64);
    }
}

const AWKWARD: &str = r#"([ '"`$%\\*;=é\n\r\t\x01\x1b\u{9b}a-]|\n#\$ -q a|\n#PBS -q a|\$\(echo\)|\{id\})"#;

fn awkward(count: &str) -> impl Strategy<Value = String> + use<> {
    proptest::string::string_regex(&format!("{AWKWARD}{count}")).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 48, ..ProptestConfig::default() })]

    #[test]
    fn text_reaches_the_program_as_typed_and_starts_no_line(
        shell in proptest::sample::select(&SHELLS[..]),
        (folder, file, program) in (awkward("{1,5}"), awkward("{0,5}"), awkward("{0,5}")),
        (argument, value) in (awkward("{0,8}"), awkward("{0,8}")),
    ) {
        let (stdout, program) = (format!("o{file}"), format!("./p{program}"));
        let spec = Spec {
            name: Some(format!("n{value}")),
            command: Some(vec![program.clone(), "show".into(), argument.clone()]),
            env: [("VALUE".into(), value.clone())].into(),
            setup: vec!["export SETUP='\n#$ -q a'".into()],
            stdout: Some(stdout.clone()),
            ..Spec::default()
        };
        let mut job = Job::in_folder(&folder, shell, "", spec);
        // A link, because a file that another test's child holds open for writing cannot be run.
        std::os::unix::fs::symlink("/bin/sh", job.cwd.join(&program)).unwrap();
        fs::write(job.cwd.join("show"), r#"printf '%s|' "$1" "$VALUE" "$SETUP""#).unwrap();
        prop_assert_eq!(job.run(), 0, "{}", job.read("log"));
        prop_assert_eq!(job.read(&stdout.replace("{id}", "42")), format!("{argument}|{value}|\n#$ -q a|"));
        prop_assert_eq!(job.reports().len(), 2);
        prop_assert!(job.script.lines().all(|line| !line.starts_with("#$") && !line.starts_with("#PBS")));
        prop_assert!(job.script.chars().all(|c| !c.is_control() || c == '\n' || c == '\t'));
    }
}
