//! Frozen runs, and the warnings that jobs in a shared folder get.

use crate::{laptop::Laptop, support::until};
use serde_json::{Value, json};

const PROJECT: &str = "host: login\nremote: heat\nruns: frozen\n";

fn frozen(more: &str) -> Laptop {
    let laptop = Laptop::new();
    laptop.write(".rmproxy.yaml", format!("{PROJECT}{more}"));
    laptop
}

/// Releases a held job, and gives its output.
fn let_run(laptop: &Laptop, job: &str) -> String {
    laptop.ok(&format!("release {job}"));
    laptop.ok(&format!("logs -f {job}"))
}

fn run_folders(laptop: &Laptop) -> usize {
    laptop.0.sh("ls heat.runs 2>/dev/null | wc -l").parse().unwrap()
}

fn results(laptop: &Laptop, folder: &str) -> String {
    laptop.here(&format!("cd runs/{folder}; find . -type f ! -name .gitignore | cut -c 3- | sort")).replace('\n', " ")
}

#[test]
fn three_queued_runs_each_keep_their_constant_and_make_stays_incremental() {
    let laptop = frozen("");
    let rules = "heat: main.o steps.o\n\tcc -o heat main.o steps.o\nclean:\n\tfind . -name heat -delete\n";
    laptop.write("Makefile", rules);
    laptop.write("main.c", "#include <stdio.h>\nextern int steps;\nint main(void) { printf(\"%d\", steps); }\n");
    laptop.write("job.yaml", "build: make\ncommand: [./heat]\nhold: true\n");
    for steps in 1..=3 {
        laptop.write("steps.c", format!("int steps = {steps};\n"));
        let ran = laptop.attempt(&format!("submit --key k{steps} job.yaml"));
        assert!(ran.code == 0 && !ran.stderr.contains("warning"), "{ran:#?}");
        assert_eq!(ran.stderr.contains("main.c"), steps == 1, "{ran:#?}");
    }
    assert_eq!(laptop.0.sh("stat -c %i heat.runs/*/main.o | sort -u | wc -l"), "1");
    laptop.there("echo spoilt >heat; make -s clean");
    assert_eq!(["k1", "k2", "k3"].map(|job| let_run(&laptop, job)), ["1", "2", "3"]);
}

#[test]
fn a_program_may_rewrite_its_inputs_and_harms_no_other_run() {
    let laptop = frozen("writable: [big/]\n");
    for name in ["named.dat", "big/listed.dat", "unnamed.dat"] {
        laptop.write(name, vec![b'x'; 2 << 20]);
    }
    laptop.write("small.cfg", "x");
    laptop.write("job.sh", "#!/bin/sh -e\nfor f in named.dat b*/* *.cfg; do printf y >>$f; wc -c <$f; done\n");
    for key in ["a", "b"] {
        laptop.ok(&format!("submit --hold --key {key} job.sh"));
    }
    for key in ["a", "b"] {
        assert_eq!(let_run(&laptop, key), "2097153\n2097153\n2\n");
    }
    assert_eq!(laptop.there("cat small.cfg; wc -c <named.dat"), "x2097152");
    assert_eq!(laptop.0.sh("stat -c '%h %a' heat.runs/a.*/unnamed.dat"), "3 444");

    // Its owner can still force a write, and root needs no force.
    let ran = laptop.attempt("run -- sh -c 'chmod u+w un*; printf y >>$(echo un*)'");
    assert!(ran.stderr.contains("overwritten the read-only \"unnamed.dat\""), "{ran:#?}");
    let ran = laptop.attempt("run -- sh -c 'cat un* | wc -c'");
    assert!(ran.stdout == "2097152\n" && ran.stderr.contains("`writable`"), "{ran:#?}");
}

#[test]
fn among_many_files_a_lone_one_and_one_that_the_sources_name_are_writable() {
    let laptop = frozen("");
    (0..300).for_each(|number| laptop.write(&format!("cases/{number}.in"), "x"));
    laptop.write("z/deep/state", "x");
    laptop.write("src/io.c", "fopen(\"cases/99.in\", \"r+\");");
    assert_eq!(laptop.ok("run -- sh -c 'stat -c %h z/*/* cases/9[89].*'"), "1\n2\n1\n");
}

#[test]
fn a_path_into_the_working_copy_and_a_cmake_build_in_the_job_get_a_warning() {
    let laptop = frozen("");
    laptop.write(".rmproxy.yaml", "remote: heat\nruns: frozen\nexclude: [unsent]\n");
    laptop.here("touch value unsent; printf '#!/bin/sh\\ncd ${HOME}/laptop/heat\\n' >job.sh");
    let warns = |line: &str, part: &str| {
        let ran = laptop.attempt(&format!("submit {line}"));
        assert_eq!(ran.code, 0, "{ran:#?}");
        ran.stderr.contains(part)
    };
    let lines = ["job.sh", "-- sh -c 'cat ~/laptop/heat/value'", "-- sh -c 'cat value ~/laptop/heat/unsent'"];
    assert_eq!(lines.map(|line| warns(line, "the folder that you edit")), [true, true, false]);
    assert!(!warns("-- sh -c 'make -C build'", "warning"));
    laptop.there("mkdir build; touch build/CMakeCache.txt");
    assert!(warns("-- sh -c 'make -C build'", "build/CMakeCache.txt names the shared folder"));
    assert!(!warns("-- sh -c 'echo make # make sure'", "warning"));
}

#[test]
fn results_come_to_a_folder_of_their_own_and_go_no_further() {
    let laptop = frozen("exclude: ['!*.csv']\n");
    laptop.write("runs/mine.txt", "an input");
    laptop.write("input", "old");
    laptop
        .write("job.sh", "#!/bin/sh\nmkdir out; echo 1 >out/a.csv; echo new >input; truncate -s 101M big; echo said\n");
    let ran = laptop.attempt("run --name heat --stdout log --stderr log job.sh");
    assert!(ran.code == 0 && ran.stderr.contains("to runs/1-heat/"), "{ran:#?}");
    assert!(ran.stderr.contains("not fetched: \"big\" (101 MiB)"), "{ran:#?}");
    assert_eq!(results(&laptop, "1-heat"), "input log out/a.csv");
    assert_eq!(laptop.here("cat input runs/1-heat/input runs/1-heat/log"), "oldnew\nsaid");

    assert_eq!(laptop.sync(), (0, 0));
    assert_eq!(laptop.there("ls runs"), "mine.txt");
    assert_eq!(laptop.here("git init -q . 2>/dev/null; git status --porcelain -uall runs"), "?? runs/mine.txt");

    laptop.ok("run --name few --outputs 'out/*.csv' --stdout log --stderr ../outside.log job.sh");
    assert_eq!(results(&laptop, "2-few"), "log out/a.csv outside.log");
    laptop.ok("fetch 2 input");
    assert_eq!(results(&laptop, "2-few"), "input log out/a.csv outside.log");
    laptop.here("echo notes >>runs/2-few/log");
    assert!(laptop.attempt("fetch 2").stderr.contains("changed only here"));

    // As if another cluster's job had the same id and name.
    laptop.here("mv runs/1-heat runs/3-heat");
    laptop.ok("run --name heat --key later -- echo");
    assert_eq!(results(&laptop, "3-heat"), "input log out/a.csv");
    assert_eq!(results(&laptop, "3-heat-later.*"), "heat-3.err heat-3.out");
}

#[test]
fn results_are_fetched_while_the_job_runs_and_again_later() {
    let laptop = frozen("");
    let code = "echo 1 >progress; until test -e ~/gate; do sleep 0.02; done; echo 2 >>progress";
    laptop.ok(&format!("submit --name a -- sh -c '{code}'"));
    until("the job has written", || laptop.0.sh("cat heat.runs/*/progress 2>/dev/null || true") == "1");
    laptop.ok("fetch 1 'pro*'");
    assert_eq!(results(&laptop, "1-a"), "progress");
    laptop.0.open_gate("gate");
    laptop.ok("fetch --wait 1");
    assert_eq!(laptop.here("cat runs/1-a/progress"), "1\n2");
}

#[test]
fn paths_and_links_into_the_shared_folder_lead_into_the_run() {
    let laptop = frozen("share: [data/]\n");
    laptop.write("data/mesh", "m");
    laptop.write("value", "1");
    laptop.0.write("outside", "o");
    laptop.write("job.sh", "#!/bin/sh\ncd ~/heat; cat value absolute relative data/mesh\n");
    let root = laptop.there("ln -s $PWD/value absolute; ln -s ../outside relative; pwd");
    laptop.ok("submit --hold --key script job.sh");
    laptop.ok(&format!("submit --hold --key command -- cat {root}/value ../outside"));
    laptop.ok("submit --hold --key array --array 1-2 -- cat value");
    laptop.write("value", "2");
    assert!(!laptop.attempt("sync").stderr.contains("warning"));
    laptop.write("data/mesh", "n");
    let warning = laptop.attempt("sync").stderr;
    assert!(warning.contains("\"data/mesh\" under 3 unfinished jobs"), "{warning}");
    assert_eq!([let_run(&laptop, "script"), let_run(&laptop, "command")], ["11on", "1o"]);
    laptop.ok("release array");
    assert_eq!(laptop.ok("logs -f 'array[2]'"), "1");

    laptop.write("wrapper.sh", "cat $HOME/heat/value\n");
    assert!(laptop.attempt("run -- sh wrapper.sh").stderr.contains("named in \"wrapper.sh\""));
    assert!(laptop.attempt("run -- sh -c 'true; cat ../outside'").stderr.contains("\"../outside\" does not lead"));
    assert!(!laptop.attempt("run -- sh -c 'mkdir b; cd b; ls ../ ../value'").stderr.contains("warning"));
}

#[test]
fn only_a_new_job_makes_a_folder() {
    let laptop = frozen("");
    laptop.write("value", "1");
    laptop.ok("submit --dry-run -- cat value");
    laptop.refused("submit --after 99 -- cat value");
    let message = laptop.refused("submit --cwd absent -- true");
    assert!(message.contains("/heat/absent"), "{message}");
    laptop.there("mkdir old; truncate -s 11G old/result");
    assert!(laptop.refused("submit -- true").contains("`share: [\"old/\"]`"));
    laptop.there("rm -r old");
    assert_eq!(run_folders(&laptop), 0);
    for value in ["1", "2"] {
        laptop.write("value", value);
        assert_eq!(laptop.ok("run --key once -- cat value"), "1");
    }
    assert_eq!(run_folders(&laptop), 1);
}

#[test]
fn runs_are_inside_the_remote_folder_if_the_place_beside_it_is_taken() {
    let laptop = frozen("");
    laptop.0.write("heat.runs/mine", "");
    laptop.write("value", "1");
    for _ in 0..2 {
        assert_eq!(laptop.ok("run --no-fetch -- sh -c 'cat ~/heat/value; find . -name value'"), "1./value\n");
    }
    assert_eq!((run_folders(&laptop), laptop.there("ls .rmproxy/runs | wc -l").as_str()), (1, "2"));
}

#[test]
fn a_run_in_an_allocation_is_frozen() {
    let laptop = frozen("");
    laptop.ok("alloc --key dev");
    assert!(laptop.ok("run --in dev --key inside -- pwd").contains("/heat.runs/inside."));
    laptop.ok("cancel dev");
}

#[test]
fn submits_at_once_take_turns_from_the_sync_to_the_freeze() {
    let laptop = frozen("");
    let submit = |value: u32| laptop.ok(&format!("run --no-fetch --env N={value} job.yaml"));
    laptop.write("job.yaml", "build: echo $N >built\ncommand: [cat, built]\n");
    std::thread::scope(|scope| {
        let runs = [1, 2, 3, 4].map(|value| scope.spawn(move || submit(value)));
        assert_eq!(runs.map(|run| run.join().unwrap()), ["1\n", "2\n", "3\n", "4\n"]);
    });
}

#[test]
fn a_sync_that_does_not_wait_its_turn_is_noticed() {
    let laptop = Laptop::new();
    laptop.write("value", "1");
    laptop.sync();
    let (mut rpc, mut project) = (laptop.0.connect(), json!({"local": "other/heat", "remote": "heat"}));
    let subscription = rpc.call("reservation.subscribe", json!({"project": project}));
    project["reservation"] = rpc.item(&subscription)["reservation"].clone();
    laptop.write("value", "2");
    laptop.sync();
    let params = json!({"spec": {"command": ["true"], "cwd": "~/heat"}, "freeze": {"project": project}});
    rpc.refusal("job.submit", params, "file_changed");
    assert_eq!(run_folders(&laptop), 0);
}

#[test]
fn a_sync_or_build_in_a_shared_folder_names_the_unfinished_jobs() {
    let laptop = Laptop::new();
    laptop.write("value", "1");
    laptop.write("job.yaml", "name: heat\nbuild: cp value built\ncommand: [cat, built]\nhold: true\n");
    assert!(!laptop.attempt("submit job.yaml").stderr.contains("warning"));
    let warning = laptop.attempt("submit job.yaml").stderr;
    assert!(warning.contains("the build may change files under the unfinished job 1 (heat, held)"), "{warning}");
    laptop.write("value", "2");
    for line in ["sync --dry-run", "submit job.yaml"] {
        let warning = laptop.attempt(line).stderr;
        assert!(warning.contains("\"value\" under 2 unfinished jobs: 1 (heat, held), 2 (heat, held)"), "{warning}");
        assert!(warning.matches("warning").count() == 1 && warning.contains("runs: frozen"), "{warning}");
    }
    laptop.ok("cancel 1 2 3");
    laptop.write("value", "3");
    assert!(!laptop.attempt("sync").stderr.contains("warning"));
    laptop.there("echo r >result");
    laptop.ok("fetch 1 'res*'");
    assert_eq!(laptop.here("cat result"), "r");
}

#[test]
fn output_that_another_job_overwrote_has_a_note() {
    let laptop = Laptop::new();
    for word in ["first", "second"] {
        assert!(!laptop.attempt(&format!("run --stdout result.out -- echo {word}")).stderr.contains("warning"));
    }
    let ran = laptop.attempt("logs 1");
    assert!(ran.stderr.contains("result.out was overwritten by job 2"), "{ran:#?}");
    assert_eq!(laptop.attempt("logs 2").stderr, "");

    // A frozen run neither inherits that file nor shares its own.
    laptop.write(".rmproxy.yaml", PROJECT);
    laptop.ok("run --stdout result.out -- echo third");
    laptop.ok("run --stdout result.out -- echo fourth");
    let ran = laptop.attempt("logs 3");
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("third\n", ""));
}

#[test]
fn init_makes_a_project_with_frozen_runs() {
    let laptop = Laptop::new();
    assert!(laptop.refused("init --project").contains("already exists"));
    laptop.here("rm .rmproxy.yaml");
    assert!(laptop.0.refused("--host login init --project").contains("your whole home"));
    assert!(laptop.refused("--host 'a;b' init --project").contains("`host`"));
    assert!(laptop.ok("--host login init --project 'my: runs' --dry-run").contains("remote: \"my: runs\"\n"));
    laptop.ok("--host login init --project");
    let job: Value = serde_json::from_str(&laptop.ok("--json submit -- true")).unwrap();
    assert_eq!(job["frozen"]["shared"], laptop.there("pwd"));
    assert_eq!(job["frozen"]["folder"], job["cwd"]);
}
