//! Likely slips: each gets what was meant, or a word about it before the queue.

use crate::{
    laptop::Laptop,
    support::Ran,
    user::{User, end},
};
use std::process::Stdio;

/// Runs shell code in which `$0` is `proxyctl`.
fn in_shell(user: &User, shell: &str, code: &str) -> Ran {
    Ran::of(user.command(shell).args(["-c", code]).arg(&user.binary))
}

#[test]
fn a_program_in_the_place_of_a_script_is_sent_behind_two_dashes() {
    let laptop = Laptop::new();
    laptop.write("x.py", "print(1)\n");
    laptop.here("cp /bin/true here");
    laptop.there("cp /bin/true there");
    for line in ["-n 2 ./here", "-n 2 ./there", "python3 x.py", "hostname"] {
        let said = laptop.refused(&format!("run {line}"));
        assert!(said.contains("put `--` before it") && !said.contains("#!"), "{line}: {said}");
    }
    assert!(laptop.refused("run x.py").contains("`-- python3 x.py`"));
}

#[test]
fn a_schedulers_option_is_answered_with_ours() {
    let user = User::new();
    user.write("job.yaml", "command: ['true']\n");
    user.write("job.sh", "#!/bin/sh\necho \"$@\"\n");
    for (line, said) in [
        ("run --gres=gpu:2 -- true", "use --gpus-per-node 2"),
        ("--cluster local submit -J a --mail-type END job.sh", "--scheduler-arg=--mail-type --scheduler-arg=END"),
        ("submit --exclusive -w n1 -- true", "--scheduler-arg=-w --scheduler-arg=n1"),
        ("submit job.yaml --dependency=afterok:7", "use --after 7"),
        ("submit -hold_jid 7 job.sh", "use --after 7:any"),
        ("submit -pe smp 4 job.sh", "--tasks 4"),
        ("alloc -l walltime=1:00:00", "use --time 1:00:00"),
        ("resubmit 7 --output o", "use --stdout o"),
        ("submit -t 1-10 job.sh", "use --array 1-10"),
        ("submit -N heat job.sh", "use --name heat"),
        ("run -np 4 -- true", "use --tasks 4"),
        ("submit --nonsense job.sh", "unexpected argument"),
    ] {
        let refusal = user.refused(line);
        assert!(refusal.contains(said), "{line}: {refusal}");
    }
    assert_eq!(user.ok("run --wrapper nice --wrapper -n1 -- echo -pe -cwd"), "-pe -cwd\n");
    assert_eq!(user.ok("run job.sh first -pe -cwd"), "first -pe -cwd\n");
}

#[test]
fn an_element_gets_its_index_in_its_words() {
    let user = User::new();
    user.sh("echo one >in1; echo two >in2");
    let ran = user.attempt("run -a 1-2 --stdin in{index} -- sh -c 'echo $0 {index} {{index}} $(cat)' f{index}.h5");
    assert_eq!(ran.stdout, "f1.h5 1 {index} one\nf2.h5 2 {index} two\n");
    assert!(!ran.stderr.contains("warning"), "{ran:#?}");
    assert_eq!(user.ok("run -a 1 -- echo 'for index in a: f({index})'"), "for index in a: f({index})\n");
}

#[test]
fn a_slip_gets_a_warning_from_the_daemon_and_a_correct_job_none() {
    let user = User::new();
    user.write("t.csv", "dt,n\ns,steps\n1,10\n2,20\ntotal,30\n");
    user.write("plain.py", "print(1)\n");
    user.program("solver", "#!/bin/sh\n");
    let warnings = |line: &str| {
        let job = user.result(&format!("submit --hold {line}"));
        let found = job["diagnostics"].as_array().into_iter().flatten().filter(|it| it["severity"] == "warning");
        found.map(|it| format!("{} ({})\n", it["message"], it["hint"])).collect::<String>()
    };
    for (line, said) in [
        ("-- ./solvre", "does not exist"),
        ("-- solvre", "is not on the PATH"),
        ("-- solver", "write ./solver"),
        ("-- ./plain.py", "put python3 before it"),
        ("-- python3 absent.py", "absent.py"),
        ("--wrapper absent -- ./solver", "`wrapper`"),
        ("-- './solver -v'", "a word of its own"),
        ("-- A=1 ./solver", "--env"),
        ("-- ./solver > out", "--stdout"),
        ("-- ./solver *.dat", "sh -c"),
        ("--env PATH=$HOME/bin:$PATH -- ./solver", "--setup"),
        ("-- ./solver {index}", "not an array"),
        ("--parameters t.csv -- ./solver", "t.csv:2: row 1"),
        ("--parameters t.csv -- ./solver", "t.csv:5: row 4"),
    ] {
        let found = warnings(line);
        assert!(found.contains(said), "{line}: {found}");
    }
    let parent = user.ok("submit --hold -- true");
    for line in [
        "-- ./solver in.dat",
        "-- sh -c './solver *.dat > $HOME/out'",
        "--setup 'PATH=/opt/bin:$PATH' -- solvre",
        &format!("--after {parent} -- ./built-by-the-parent"),
        "--wrapper env -- in-a-container",
        "--parameters t.csv -a 2-3 -- ./solver {dt}",
        "--no-lint -- ./solvre > out",
    ] {
        assert_eq!(warnings(line), "", "{line}");
    }
    user.write("job.yaml", "name: a\ncommand: [./solver, '>', out]\n");
    let linted = user.ok("lint job.yaml");
    assert!(linted.contains("shell_syntax") && linted.contains("job.yaml:2:"), "{linted}");
}

#[test]
fn piped_input_reaches_the_program_as_it_is() {
    let user = User::new();
    let text = "-n 100% \\n 'é' $HOME `x`\r\n#$ -q a\n\u{1b}[0m\n".repeat(3_000) + "unended";
    user.write("in", &text);
    for shell in ["/bin/sh", "/bin/bash"] {
        for code in ["cat in | \"$0\" run -- cat", "\"$0\" run -- cat <in", "cat in | timeout 600 \"$0\" run -- cat"] {
            assert!(in_shell(&user, shell, code).ok() == text, "{shell}: {code}");
        }
    }
    assert_eq!(in_shell(&user, "/bin/sh", "echo x | \"$0\" run --key a -n 2 -- cat").ok(), "x\nx\n");
    let again = user.ok("resubmit a");
    assert_eq!(end(&user, again.trim()), "completed");
    assert_eq!(user.ok(&format!("logs {again}")), "x\nx\n");

    for (code, why) in [
        ("yes | \"$0\" run -- cat", "larger than 512 KiB"),
        ("printf 'a\\0' | \"$0\" run -- cat", "not UTF-8 text"),
        ("echo x | { \"$0\" run -- cat; true; }", "may read that too"),
        ("until test -e over; do sleep 1; done | { exec \"$0\" run -- touch over; }", "nothing came within"),
    ] {
        let ran = in_shell(&user, "/bin/sh", code);
        assert!(ran.code == 0 && ran.stdout.is_empty() && ran.stderr.contains(why), "{code}: {ran:#?}");
    }
}

#[test]
fn a_piped_table_is_not_taken_for_the_programs_input() {
    let code = "printf 'a\\nvalue\\n' | \"$0\" run --parameters /dev/stdin -- printenv a";
    assert_eq!(in_shell(&User::new(), "/bin/sh", code).ok(), "value\n");
}

#[test]
fn an_inherited_input_is_neither_taken_nor_waited_for() {
    let user = User::new();
    user.write("list", "a\nb\nc\n");
    let each = "while read -r word; do timeout 600 \"$0\" run -- echo $word; done";
    for shell in ["/bin/sh", "/bin/bash"] {
        for code in [format!("cat list | {each}"), format!("{each} <list")] {
            let ran = in_shell(&user, shell, &code);
            assert!(ran.stdout == "a\nb\nc\n" && !ran.stderr.contains("warning"), "{shell}: {code}: {ran:#?}");
        }
    }
    let mut command = user.typed("run -- echo hello");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _idle = child.stdin.take();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.stdout, b"hello\n");
    assert!(!String::from_utf8_lossy(&output.stderr).contains("warning"));
}

#[test]
fn a_rank_knows_its_place_with_and_without_a_launcher() {
    let user = User::new();
    let host = user.sh("uname -n");
    let show =
        "-- sh -c 'echo $RMPROXY_RANK $RMPROXY_SIZE $RMPROXY_LOCAL_RANK $RMPROXY_LOCAL_SIZE $RMPROXY_FIRST_HOST'";
    assert_eq!(user.ok(&format!("run {show}")), format!("0 1 0 1 {host}\n"));
    let two = user.ok(&format!("run -n 2 {show}"));
    assert!(["0 2 0 2", "1 2 1 2"].iter().all(|place| two.contains(&format!("{place} {host}\n"))), "{two}");
}

#[test]
fn torch_gives_each_job_a_port_and_torchrun_its_workers() {
    let user = User::new();
    let show = "-- sh -c 'echo $RANK $WORLD_SIZE $LOCAL_RANK $LOCAL_WORLD_SIZE $GROUP_RANK $MASTER_ADDR $MASTER_PORT'";
    let port = |output: &str| output.split_whitespace().last().unwrap().parse::<u16>().unwrap();
    let first = user.ok(&format!("run --launcher torch -n 2 {show}"));
    let lines = ["0 2 0 2", "1 2 1 2"].map(|place| format!("{place} 0 127.0.0.1 {}\n", port(&first)));
    assert!(lines.iter().all(|line| first.contains(line)), "{first}");
    let left_over = Ran::of(user.typed(&format!("run --launcher torch {show}")).env("MASTER_PORT", "77")).ok();
    assert!(![77, port(&first)].contains(&port(&left_over)), "{left_over}");
    assert_eq!(port(&user.ok(&format!("run --launcher torch --env MASTER_PORT=77 {show}"))), 77);

    user.program("bin/torchrun", "#!/bin/sh\necho $PET_NNODES $PET_NODE_RANK $PET_NPROC_PER_NODE $OMP_NUM_THREADS\n");
    assert_eq!(user.ok("run --launcher torch -n 2 -- torchrun a.py"), "1 0 2 1\n");
}

#[test]
fn a_build_that_lacks_its_environment_is_told_a_way_that_works() {
    let user = User::new();
    user.program("bin/python3", "#!/bin/sh\nmkdir -p \"$3/bin\" && echo export VENV=on >\"$3/bin/activate\"\n");
    let spec = |setup: &str| format!("command: [printenv, VENV]\nbuild: python3 -m venv .venv\nsetup: [{setup}]\n");
    user.write("job.yaml", spec("source .venv/bin/activate"));
    let said = user.refused("run job.yaml");
    let step = said.lines().map(str::trim).find(|line| line.starts_with("test -d")).unwrap_or_else(|| panic!("{said}"));
    user.write("job.yaml", spec(&format!("'{step}', source .venv/bin/activate")));
    assert_eq!(user.ok("run job.yaml"), "on\n");
}

#[test]
fn stop_and_disconnect_go_to_the_projects_host() {
    let laptop = Laptop::new();
    laptop.0.program("bin/ssh", "#!/bin/sh\ntest \"$1\" = -G || echo \"$*\" >>~/asked\nexit 255\n");
    laptop.refused("stop");
    assert!(laptop.0.read("asked").contains("login"));
    assert!(laptop.ok("disconnect").contains("to login"));
}
