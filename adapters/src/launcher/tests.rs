use crate::{
    mpi::{LinkedMpi, OwnLauncher},
    plan::{Findings, Plan, fixture::outcomes_with},
    profile::Profile,
};
use expect_test::expect;
use rmproxy_protocol::{MpiKind, Node};

const FABRICS: &str = "interconnects: {ib: {launcher_args: [--mca, pml, ucx]}, eth: }";

fn linked(kind: MpiKind, launcher: OwnLauncher) -> Findings {
    let (speaks_pmix, foreign_mpirun) = (kind == MpiKind::OpenMpi, Some("/usr/bin/mpirun".into()));
    Findings {
        mpi: Some(LinkedMpi { kind, library: "libmpi.so".into(), launcher, speaks_pmix, foreign_mpirun }),
        ..Findings::default()
    }
}

fn line(plan: &Plan) -> String {
    plan.launch_command.join(" ")
}

fn explained(plan: &Plan) -> String {
    format!("{} # {}", line(plan), plan.launcher_choice.as_ref().unwrap().message)
}

#[test]
fn each_launcher_maps_the_spec() {
    let jobs = ["auto", "srun"].map(|launcher| {
        format!("launcher: {launcher}, nodes: 2, tasks_per_node: 2, cpus_per_task: 3, bind: core, labels: true")
    });
    let jobs =
        [&*jobs[0], &jobs[1], "tasks: 4, bind: socket", "tasks: 4, bind: core, launcher_args: [--bind-to, l3cache]"];
    let outcomes = [MpiKind::OpenMpi, MpiKind::Mpich, MpiKind::IntelMpi]
        .map(|kind| outcomes_with("", &linked(kind, OwnLauncher::At("/mpi/run".into())), &jobs, line));
    expect![[""]].assert_eq(&outcomes.join("\n"));
}

#[test]
fn the_choice_is_explained_and_a_mismatch_is_warned_of() {
    let jobs = [
        "tasks: 2",
        "tasks: 2, launcher: openmpi",
        "tasks: 2, launcher: mpirun",
        "tasks: 2, launcher: fork, bind: core",
        "tasks: 2, launcher_args: [--mpi=pmix]",
        "tasks: 2, interconnect: any",
    ];
    let outcomes = [
        outcomes_with(FABRICS, &linked(MpiKind::Mpich, OwnLauncher::OnJobsPath), &jobs, explained),
        outcomes_with(FABRICS, &linked(MpiKind::Mpich, OwnLauncher::Missing), &jobs[..1], explained),
        outcomes_with(FABRICS, &Findings::default(), &[jobs[0], jobs[5]], explained),
        outcomes_with("fallback_launcher: hydra", &Findings::default(), &jobs[..1], explained),
    ];
    expect![[""]].assert_eq(&outcomes.join("\n"));
}

#[test]
fn the_examples_of_defined_launchers_map_the_spec() {
    let jobs = ["nodes: 2, tasks_per_node: 2, cpus_per_task: 3, bind: core, labels: true", "tasks: 2, bind: numa"];
    let outcomes = [include_str!("../../../profiles/cray-pals.yaml"), include_str!("../../../profiles/jsrun.yaml")]
        .map(|text| {
            let profile = &text[text.find("fallback_launcher").unwrap()..];
            outcomes_with(profile, &linked(MpiKind::CrayMpich, OwnLauncher::Missing), &jobs, line)
        });
    expect![[""]].assert_eq(&outcomes.join("\n"));
}

#[test]
fn a_mistake_in_a_defined_launcher_names_its_line() {
    let refusal = |launcher| {
        let text = format!("scheduler: slurm\nlaunchers:\n  {launcher}");
        format!("{}\n", Profile::load(&[("p.yaml".into(), text.into())]).unwrap_err())
    };
    let launchers = [
        "srun: {command: [a]}",
        "a: {}",
        "a:\n    command: [a, '{ranks}']",
        "a: {command: [a], label_format: '{rank}'}",
    ];
    expect![[""]].assert_eq(&launchers.map(refusal).concat());
}

#[test]
fn a_size_that_fits_no_interconnect_is_refused() {
    let node = |feature: &str| Node { cpus: Some(4), features: vec![feature.into()], ..Node::default() };
    let findings = Findings { nodes: ["ib", "eth", "eth"].map(node).into(), ..Findings::default() };
    let jobs =
        ["nodes: 2, interconnect: any", "nodes: 3, interconnect: any", "tasks: 3, cpus_per_task: 2, interconnect: ib"];
    expect![[""]].assert_eq(&outcomes_with("interconnects: {ib: , eth: }", &findings, &jobs, line));
}
