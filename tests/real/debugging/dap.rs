//! `proxyctl dap`, driven by VS Code's test client. `tests/programs/dap_editor.cjs` has the scenarios, and checks every
//! message against the protocol's schema.

use super::desk::Desk;
use crate::support::{Ran, until};
use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

/// From `tests/testbed install`.
const TOOLS: &str = "/opt/rmproxy-dap";

fn play(desk: &Desk, scenario: &str) {
    let script = desk.write("editor.cjs", include_str!("../../programs/dap_editor.cjs"));
    let mut editor = desk.command("timeout");
    editor.args(["280", &format!("{TOOLS}/bin/node")]).arg(script).arg(&desk.binary).arg(scenario);
    editor.current_dir(desk.path("heat")).env("NODE_PATH", format!("{TOOLS}/client/node_modules"));
    editor.env("DAP_SCHEMA", format!("{TOOLS}/debugProtocol.json"));
    let mut editor = editor.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut has_passed = false;
    for order in BufReader::new(editor.stdout.take().unwrap()).lines() {
        match order.unwrap().as_str() {
            "stall" => desk.bed.link().stall(),
            "cut" => {
                desk.bed.link().cut();
                desk.bed.link().resume();
            }
            "passed" => has_passed = true,
            other => panic!("{other}"),
        }
        _ = writeln!(editor.stdin.as_mut().unwrap());
    }
    assert!(editor.wait().unwrap().success() && has_passed);
}

#[test]
fn an_editor_steps_ranks_across_a_dropped_link_and_takes_its_job_with_it() {
    let desk = Desk::up("slurm");
    play(&desk, "stepping");
    assert_eq!(desk.last_job_ends(), "completed");
    play(&desk, "crash");
    assert_eq!(desk.last_job_ends(), "cancelled");
    play(&desk, "vanishing");
    assert_eq!(desk.last_job_ends(), "cancelled");
}

#[test]
fn ranks_at_one_place_are_one_thread_whose_values_are_merged() {
    play(&Desk::up("local"), "grouping");
}

#[test]
fn mistakes_are_explained_and_an_attached_job_runs_on() {
    let desk = Desk::up("local");
    play(&desk, "mistakes");
    Ran::of(&mut desk.in_project("submit --key heat job.yaml -- ./relaxing wait")).ok();
    until("all ranks have begun", || desk.ok("--host distant logs heat").matches("begins").count() == 3);
    play(&desk, "attaching");
    desk.sh("touch $TESTBED_WORK/../home/work/heat/go");
    assert_eq!(desk.last_job_ends(), "completed");
}
