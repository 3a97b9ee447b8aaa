//! `proxyctl debug`, from a pipe and on a terminal.

use super::desk::Desk;
use crate::support::{LAPTOP, Ran, Terminal, send_signal, until};
use rustix::process::Signal;

fn piped(desk: &Desk, arguments: &str, commands: &str) -> Ran {
    let commands = desk.write("commands", commands);
    Ran::of(&mut desk.in_project(&format!("debug {arguments} <{}", commands.display())))
}

/// Checks that the texts come in this order. Runs of spaces count as one.
#[track_caller]
fn has_in_order(ran: &Ran, texts: &[&str]) {
    let words = ran.stdout.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ") + "\n");
    let mut rest = &*String::from_iter(words);
    for text in texts {
        rest = rest
            .split_once(text)
            .unwrap_or_else(|| panic!("no {text:?} in its place:\n{}{}", ran.stdout, ran.stderr))
            .1;
    }
}

fn step_to_the_end(desk: &Desk) {
    let (first, call) = (Desk::line("first"), Desk::line("call"));
    let commands = format!(
        "break relaxing.c:{first} if step == 1\n\n# a comment\nc\nnext\nprint residual\nwhere\nup\np step\ninfo line\ndown\n\
         focus 1\nfinish\nlist\nbreak idle\ninfo breakpoints\nfocus all\ndelete\ncontinue\nprint unreached\n"
    );
    let ran = piped(desk, "job.yaml", &commands);
    has_in_order(
        &ran,
        &[
            "ranks 0-2 stopped in main at src/relaxing.c:",
            &format!("breakpoint 1 in relax at src/relaxing.c:{first} if step == 1\n"),
            &format!("ranks 0-2 breakpoint 1 in relax at src/relaxing.c:{first}\n{first} double residual ="),
            r"/* second \u{1b}[2J */",
            "rank 0 1\nrank 1 1.5\nrank 2 nan(",
            "min 1 (rank 0), max 1.5 (rank 1), NaN on rank 2\n",
            &format!("ranks 0-2 relax src/relaxing.c:{} < main src/relaxing.c:{call}\n", first + 1),
            &format!("ranks 0-2 #1 main src/relaxing.c:{call}\n"),
            "ranks 0-2 1\n",
            "of \"src/relaxing.c\"",
            "rank 1 stopped in main",
            "MPI_Barrier(MPI_COMM_WORLD);",
            "breakpoint 2 in idle at src/relaxing.c:20, on rank 1\n",
            "ranks 0-2 exited with code 0\n",
        ],
    );
    assert_eq!(ran.stdout.matches(" begins\n").count(), 3, "{ran:#?}");
    assert!(ran.code == 0 && !ran.stdout.contains('\x1b') && ran.stderr.contains("building"), "{ran:#?}");
}

/// The loop's second launch is not held, and the breakpoint with a typo fails the commands.
fn debug_a_batch_script(desk: &Desk, launcher: &str) {
    let launches = format!("for turn in 1 2; do\n  {launcher} ./relaxing\ndone\n");
    desk.write("heat/job.sh", format!("#!/bin/sh\n#SBATCH -N 2 -n 3\n{launches}echo done with $1\n"));
    let ran =
        piped(desk, "job.sh both", "break relax\nbreak relxing.c:3\ncontinue\nprint grid->rank\ndelete\ncontinue\n");
    has_in_order(&ran, &["ranks 0-2 stopped in main", "rank 0 0\nrank 1 1\nrank 2 2\n", "done with both"]);
    assert_eq!(ran.stdout.matches("begins\n").count(), 6, "{ran:#?}");
    assert!(ran.code == 1 && ran.stderr.contains("breakpoint 2 at relxing.c:3 was never in effect"), "{ran:#?}");
    assert_eq!(desk.last_job_ends(), "completed");
}

#[test]
fn scripts_step_ranks_on_slurm_and_catch_a_crash_in_an_allocation() {
    let desk = Desk::up("slurm");
    step_to_the_end(&desk);
    Ran::of(&mut desk.in_project("alloc --key dev -N 2 -n 4")).ok();
    let ran = piped(&desk, "--in dev job.yaml -- ./relaxing crash", "continue\nfocus 9\nfocus 1\nprint grid.rank\n");
    has_in_order(&ran, &[&format!("rank 1 SIGSEGV in main at src/relaxing.c:{}", Desk::line("crash")), "rank 1 1\n"]);
    assert!(ran.code == 1 && ran.stderr.contains("there is no rank 9"), "{ran:#?}");
    assert!(!ran.stderr.contains("CANCELLED"), "{ran:#?}");
    assert_eq!(desk.last_job_ends(), "cancelled");
    assert_eq!(desk.result("--host distant status dev")["state"], "running");
    Ran::of(&mut desk.in_project("cancel dev")).ok();
    debug_a_batch_script(&desk, "srun --mpi=pmix");
}

/// Types a command, and waits until the screen has a text once more than before, and then the prompt.
#[track_caller]
fn answers(terminal: &Terminal, keys: &str, text: &str, prompt: &str) {
    let before = terminal.text().matches(text).count();
    terminal.press(keys);
    until(&format!("the terminal shows {text:?} again"), || terminal.text().matches(text).count() > before);
    terminal.prompts(prompt);
}

#[test]
fn a_session_on_a_terminal_outlasts_ctrl_c_a_dropped_link_and_its_client() {
    let desk = Desk::up("slurm");
    let terminal = desk.terminal();
    terminal.enter("$P debug --hold job.yaml; echo left with $?");
    terminal.shows("held");
    answers(&terminal, "\x03", "left with 130", LAPTOP);
    assert_eq!(desk.last_job_ends(), "cancelled");
    answers(&terminal, "$P debug --key heat job.yaml -- ./relaxing wait\r", "stopped in main", "(all)");
    terminal.enter("continue");
    until("all ranks have begun", || terminal.text().matches("begins").count() == 3);
    answers(&terminal, "\x03", "paused", "(all)");
    answers(&terminal, "quit\x03", "`quit` ends the session and the job", "(all)");
    answers(&terminal, "focus 1\r", "rank 1 ", "(rank 1)");
    answers(&terminal, "6 * 7\x01print \r", "rank 1   42", "(rank 1)");
    answers(&terminal, "\x1b[A\r", "rank 1   42", "(rank 1)");
    answers(&terminal, "print 11\rprint 12\r", "rank 1   12", "(rank 1)");

    terminal.press("print 3 *");
    terminal.prompts("(rank 1) print 3 *");
    terminal.press("\x1a");
    terminal.prompts(LAPTOP);
    assert!(terminal.is_cooked());
    terminal.enter("fg");
    terminal.prompts("(rank 1) print 3 *");
    answers(&terminal, " 5\r", "rank 1   15", "(rank 1)");

    // Output and a new connection leave the line and its cursor as they were.
    terminal.press("print 10 + 1\x1b[D");
    terminal.prompts("(rank 1) print 10 + 1");
    let log = desk.result("--host distant status heat")["stdout"].as_str().unwrap().to_owned();
    desk.sh(&format!("echo meanwhile >>{log}"));
    terminal.shows("\nmeanwhile\n(rank 1) print 10 + 1");
    desk.bed.link().cut();
    terminal.shows("connected again");
    terminal.prompts("(rank 1) print 10 + 1");
    answers(&terminal, "9\r", "rank 1   101", "(rank 1)");
    assert_eq!(terminal.text().matches("meanwhile").count(), 1);
    answers(&terminal, "break relax\r", "breakpoint 1 in relax", "(rank 1)");

    send_signal(terminal.foreground(), Signal::KILL);
    let terminal = desk.terminal();
    answers(&terminal, "$P debug --attach heat; echo left with $?\r", "paused", "(all)");
    terminal.shows("`quit` ends the job");
    answers(&terminal, "\x12* 7\r", "ranks 0-2   42", "(all)");
    desk.sh("touch $TESTBED_WORK/../home/work/heat/go");
    answers(&terminal, "c\r", "breakpoint 1 in relax", "(all)");
    // That command waits only a few seconds for the others. With them in focus, it waits until they are blocked.
    answers(&terminal, "focus 0,2\r", "(ranks 0,2)", "(ranks 0,2)");
    answers(&terminal, "c\r", "waiting in MPI_Barrier", "(ranks 0,2)");
    answers(&terminal, "\x04", "left with 0", LAPTOP);
    assert!(terminal.is_cooked());
    assert_eq!(desk.last_job_ends(), "cancelled");
}

#[test]
fn scripts_step_mpich_on_local_and_leave_an_attached_job_running() {
    let desk = Desk::up("local");
    step_to_the_end(&desk);
    // Rank 0 waits in the barrier, until the second step takes the others through it.
    let call = Desk::line("call");
    let commands = format!("break {call}\ncontinue\ndelete\nfocus 0\nnext 2\nfocus all\nnext 2\n");
    let ran = piped(&desk, "job.yaml", &commands);
    has_in_order(
        &ran,
        &["rank 0 waiting in MPI_Barrier", &format!("ranks 0-2 stopped in main at src/relaxing.c:{}\n", call - 1)],
    );

    Ran::of(&mut desk.in_project("submit --key heat job.yaml -- ./relaxing wait")).ok();
    until("all ranks have begun", || desk.ok("--host distant logs heat").matches("begins").count() == 3);
    let ran = piped(&desk, "--attach heat", "\u{feff}where\r\nprint rank\r\nquit");
    has_in_order(&ran, &["idle src/relaxing.c:", "rank 0 0\nrank 1 1\nrank 2 2\n"]);
    assert_eq!(ran.code, 0, "{ran:#?}");
    assert!(piped(&desk, "--attach heat --ranks 1", "print rank\n").ok().ends_with("\nrank 1   1\n"));
    desk.sh("touch $TESTBED_WORK/../home/work/heat/go");
    assert_eq!(desk.last_job_ends(), "completed");
    debug_a_batch_script(&desk, "mpiexec.mpich -n 3");
    has_in_order(&piped(&desk, "-- mpiexec.mpich -n 2 ./relaxing", "quit"), &["ranks 0-1 stopped in main"]);
    let ran = piped(&desk, "--attach heat", "");
    assert!(ran.code == 125 && ran.stderr.contains("error: "), "{ran:#?}");
}
