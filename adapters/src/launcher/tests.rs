use crate::{
    mpi::{LinkedMpi, OwnLauncher},
    plan::{Answers, Plan, fixture::outcomes_with},
    profile::Profile,
};
use expect_test::expect;
use rmproxy_protocol::{MpiKind, Node};

const FABRICS: &str = "interconnects: {ib: {launcher_args: [--mca, pml, ucx]}, eth: }";

fn linked(kind: MpiKind, launcher: OwnLauncher) -> Answers {
    let (speaks_pmix, foreign_mpirun) = (kind == MpiKind::OpenMpi, Some("/usr/bin/mpirun".into()));
    Answers {
        mpi: Some(LinkedMpi {
            kind,
            library: "libmpi.so".into(),
            launcher,
            speaks_pmix,
            foreign_mpirun,
            is_in_python: false,
            is_optional: false,
        }),
        ..Answers::default()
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
    expect![[r#"
        launcher: auto, nodes: 2, tasks_per_node: 2, cpus_per_task: 3, bind: core, labels: true
            /mpi/run -n 4 --map-by ppr:2:node:PE=3 --bind-to core --tag-output ./a
        launcher: srun, nodes: 2, tasks_per_node: 2, cpus_per_task: 3, bind: core, labels: true
            srun --ntasks=4 --ntasks-per-node=2 --cpus-per-task=3 --cpu-bind=cores --mpi=pmix --label ./a
        tasks: 4, bind: socket
            /mpi/run -n 4 --map-by socket --bind-to socket ./a
        tasks: 4, bind: core, launcher_args: [--bind-to, l3cache]
            /mpi/run -n 4 --bind-to l3cache ./a

        launcher: auto, nodes: 2, tasks_per_node: 2, cpus_per_task: 3, bind: core, labels: true
            /mpi/run -n 4 -ppn 2 -bind-to core:3 -prepend-rank ./a
        launcher: srun, nodes: 2, tasks_per_node: 2, cpus_per_task: 3, bind: core, labels: true
            srun --ntasks=4 --ntasks-per-node=2 --cpus-per-task=3 --cpu-bind=cores --mpi=pmi2 --label ./a
        tasks: 4, bind: socket
            /mpi/run -n 4 -bind-to socket ./a
        tasks: 4, bind: core, launcher_args: [--bind-to, l3cache]
            /mpi/run -n 4 --bind-to l3cache ./a

        launcher: auto, nodes: 2, tasks_per_node: 2, cpus_per_task: 3, bind: core, labels: true
            /mpi/run -n 4 -ppn 2 -prepend-rank ./a
        launcher: srun, nodes: 2, tasks_per_node: 2, cpus_per_task: 3, bind: core, labels: true
            srun --ntasks=4 --ntasks-per-node=2 --cpus-per-task=3 --cpu-bind=cores --mpi=pmi2 --label ./a
            the program is linked with Intel MPI (libmpi.so), and under srun it needs I_MPI_PMI_LIBRARY, the path of Slurm's libpmi2.so: its ranks may fail, or each run alone
        tasks: 4, bind: socket
            /mpi/run -n 4 ./a
        tasks: 4, bind: core, launcher_args: [--bind-to, l3cache]
            /mpi/run -n 4 --bind-to l3cache ./a
    "#]].assert_eq(&outcomes.join("\n"));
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
        outcomes_with(FABRICS, &Answers::default(), &[jobs[0], jobs[5]], explained),
        outcomes_with("fallback_launcher: hydra", &Answers::default(), &jobs[..1], explained),
    ];
    expect![[r#"
        tasks: 2
            mpiexec.hydra -n 2 ./a # the launcher is `hydra`, because the program is linked with MPICH (libmpi.so)
        tasks: 2, launcher: openmpi
            mpirun -n 2 ./a # the launcher is `openmpi`, because the job names it
            the program is linked with MPICH (libmpi.so), and `openmpi` is another MPI's launcher: its ranks may fail, or each run alone
        tasks: 2, launcher: mpirun
            mpirun -n 2 ./a # the launcher is `mpirun`, because the job names it
            the program is linked with MPICH (libmpi.so), and /usr/bin/mpirun belongs to another MPI: its ranks may fail, or each run alone
        tasks: 2, launcher: fork, bind: core
            InvalidSpec: `bind`: the launcher `fork` cannot bind ranks (leave it out, or choose a `launcher` that can, such as srun or mpirun)
        tasks: 2, launcher_args: [--mpi=pmix]
            srun --ntasks=2 --mpi=pmix ./a # the launcher is `srun`, because `launcher_args` has options of srun, and the program is linked with MPICH (libmpi.so)
            the program is linked with MPICH (libmpi.so), and it needs --mpi=pmi2 where srun is given "pmix": its ranks may fail, or each run alone
        tasks: 2, interconnect: any
            mpiexec.hydra -n 2 ./a # the launcher is `hydra`, because the program is linked with MPICH (libmpi.so)
            the `launcher_args` of the interconnect ib are left out: they are for `openmpi`, and the launcher is `hydra`

        tasks: 2
            srun --ntasks=2 --mpi=pmi2 ./a # the launcher is `srun`, because no launcher is installed with MPICH (libmpi.so), and this is the scheduler's launcher

        tasks: 2
            srun --ntasks=2 ./a # the launcher is `srun`, because the program's MPI is not known, and this is the scheduler's launcher
        tasks: 2, interconnect: any
            mpirun -n 2 ./a # the launcher is `openmpi`, because the program's MPI is not known, and the job has options for it

        tasks: 2
            mpiexec.hydra -n 2 ./a # the launcher is `hydra`, because the program's MPI is not known, and this is the profile's launcher
    "#]].assert_eq(&outcomes.join("\n"));
}

#[test]
fn the_examples_of_defined_launchers_map_the_spec() {
    let jobs = ["nodes: 2, tasks_per_node: 2, cpus_per_task: 3, bind: core, labels: true", "tasks: 2, bind: numa"];
    let outcomes = [include_str!("../../../profiles/cray-pals.yaml"), include_str!("../../../profiles/jsrun.yaml")]
        .map(|text| {
            let profile = &text[text.find("fallback_launcher").unwrap()..];
            outcomes_with(profile, &linked(MpiKind::CrayMpich, OwnLauncher::Missing), &jobs, line)
        });
    expect![[r#"
        nodes: 2, tasks_per_node: 2, cpus_per_task: 3, bind: core, labels: true
            mpiexec -n 4 --ppn 2 --depth 3 --cpu-bind depth --label ./a
        tasks: 2, bind: numa
            mpiexec -n 2 --cpu-bind numa ./a

        nodes: 2, tasks_per_node: 2, cpus_per_task: 3, bind: core, labels: true
            jsrun --nrs 4 --tasks_per_rs 1 --cpu_per_rs 3 --rs_per_host 2 --bind rs --stdio_mode prepended ./a
            the program is linked with Cray MPICH (libmpi.so), and `jsrun` is for Open MPI: its ranks may fail, or each run alone
        tasks: 2, bind: numa
            InvalidSpec: `bind`: the launcher `jsrun` has no option for this (leave it out, or add it to `launchers.jsrun` in the profile)
    "#]].assert_eq(&outcomes.join("\n"));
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
    expect![[r#"
        p.yaml:2: `launchers`: "srun" cannot name a launcher
        p.yaml:3: `launchers.a.command`: it names no program
        p.yaml:4: `launchers.a.command`: "{ranks}" may hold only {tasks}, {cpus_per_task}
        p.yaml:3: `launchers.a.label_format`: it needs one {rank}, text after it, and at most two *
    "#]]
    .assert_eq(&launchers.map(refusal).concat());
}

#[test]
fn a_size_that_fits_no_interconnect_is_refused() {
    let node = |feature: &str| Node { cpus: Some(4), features: vec![feature.into()], ..Node::default() };
    let findings = Answers { nodes: ["ib", "eth", "eth"].map(node).into(), ..Answers::default() };
    let jobs =
        ["nodes: 2, interconnect: any", "nodes: 3, interconnect: any", "tasks: 3, cpus_per_task: 2, interconnect: ib"];
    expect![[r#"
        nodes: 2, interconnect: any
            srun --ntasks=2 ./a
        nodes: 3, interconnect: any
            InvalidSpec: `interconnect`: no interconnect has 3 nodes with 3 CPUs: eth has 2 nodes with 8 CPUs, ib has 1 node with 4 CPUs (ask for a smaller job)
        tasks: 3, cpus_per_task: 2, interconnect: ib
            InvalidSpec: `interconnect`: no interconnect has 6 CPUs: ib has 1 node with 4 CPUs (ask for a smaller job)
    "#]].assert_eq(&outcomes_with("interconnects: {ib: , eth: }", &findings, &jobs, line));
}
