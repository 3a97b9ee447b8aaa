use super::{Around, open, planned};
use crate::{
    mpi::{LinkedMpi, OwnLauncher},
    plan::Answers,
};
use expect_test::expect;
use rmproxy_protocol::MpiKind;

const STARTER: &str = "start_ranks: [grid, run, '-n{tasks}', '-N{nodes}', '{command}'], rank_variable: RANK";

/// The line that starts the ranks, and the codes of the warnings.
fn launched(launch: &str, mpi: Option<MpiKind>, job: &str) -> String {
    let mpi = mpi.map(|kind| LinkedMpi {
        is_in_python: false,
        is_optional: false,
        kind,
        library: "libmpi.so".into(),
        launcher: OwnLauncher::At("/mpi/run".into()),
        speaks_pmix: false,
        foreign_mpirun: None,
    });
    let cluster = open(&format!("submit: {{options: {{tasks: ['-n{{tasks}}']}}}}\nlaunch: {{{STARTER}, {launch}}}"));
    let plan = planned(&cluster, job, &Around { answers: Answers { mpi, ..Answers::default() }, ..Around::default() });
    let plan = plan.unwrap();
    let codes = plan.diagnostics.iter().map(|diagnostic| format!(" ({})", diagnostic.code));
    format!("{}{}\n", plan.launch_command.join(" "), codes.collect::<String>())
}

#[test]
fn a_scheduler_with_only_start_ranks_gets_its_ranks_on_all_nodes() {
    let mpich = Some(MpiKind::Mpich);
    let lines = [
        launched("", None, "nodes: 2"),
        launched("", None, "tasks: 4"),
        launched("", mpich, "tasks: 4, tasks_per_node: 2"),
        launched("mpis: [mpich]", mpich, "nodes: 2"),
        launched("", mpich, "nodes: 1, tasks: 2"),
        launched("", mpich, "nodes: 2, launcher: mpirun"),
        launched("", None, "nodes: 2, command: [grid, run, a]"),
        launched("", None, "nodes: 2, command: [grid, info]"),
    ];
    expect![[r#"
        grid run -n2 -N2 a
        grid run -n4 a
        grid run -n4 -N2 a (launcher_mismatch)
        grid run -n2 -N2 a
        /mpi/run -n 2 a
        mpirun -n 2 a (unreached_nodes)
        grid run a (own_launcher)
        grid run -n2 -N2 grid info
    "#]]
    .assert_eq(&lines.concat());
}

#[test]
fn with_hosts_too_only_the_listed_mpis_go_through_start_ranks() {
    let both = "hosts: {variable: HOSTS}, mpis: [mpich]";
    let lines = [
        launched(both, Some(MpiKind::Mpich), "nodes: 2"),
        launched(both, Some(MpiKind::Mpich), "nodes: 2, labels: true"),
        launched(both, Some(MpiKind::OpenMpi), "nodes: 2"),
        launched(both, None, "nodes: 2"),
        launched("hosts: {variable: HOSTS}", None, "nodes: 2"),
    ];
    expect![[r#"
        grid run -n2 -N2 a
        /mpi/run -n 2 -prepend-rank a
        /mpi/run -n 2 a
        grid run -n2 -N2 a
        mpirun -n 2 a
    "#]]
    .assert_eq(&lines.concat());
}
