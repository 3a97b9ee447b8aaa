//! Real MPIs: the launcher that `auto` finds, what reaches the ranks, labels, and `doctor`.

use crate::site::{Site, sorted};
use serde_json::{Value, json};

const PROGRAMS: [&str; 2] = ["./openmpi", "./mpich"];

pub(crate) fn site(part: &str) -> Site {
    let site = if part == "slurm" { Site::up(&[part]) } else { Site::without_profile(&[part]) };
    site.write("hello.c", include_str!("../programs/hello_mpi.c"));
    site.sh("mpicc.openmpi hello.c -o openmpi && mpicc.mpich hello.c -o mpich");
    site
}

#[track_caller]
pub(crate) fn forms_one_world(site: &Site, line: &str) -> String {
    let output = site.ok(line);
    let ranks: Vec<_> = sorted(&output).iter().filter_map(|line| line.split(" on ").next()).collect();
    assert_eq!(ranks, ["rank 0 of 4", "rank 1 of 4", "rank 2 of 4", "rank 3 of 4"], "{line}");
    output
}

pub(crate) fn preview(site: &Site, line: &str) -> (String, String) {
    let preview = site.result(&format!("submit --dry-run -n 4 {line}"));
    let join = |list: &str, pick: fn(&Value) -> &Value| {
        preview[list].as_array().unwrap().iter().map(|item| pick(item).as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    (join("launch_command", |word| word), join("diagnostics", |diagnostic| &diagnostic["message"]))
}

#[test]
fn both_mpis_form_one_world_on_two_nodes_with_nothing_configured() {
    let site = site("slurm");
    for program in PROGRAMS {
        for options in ["", "--launcher srun", "--tasks-per-node 2 -c 2"] {
            // Without `-C`, Slurm passes over a node that still cleans up after the last job.
            let output = forms_one_world(&site, &format!("run -N 2 -n 4 -C ib {options} -- {program}"));
            assert!(output.contains("on n1") && output.contains("on n2"), "{options} {program}: {output}");
        }
    }
    let (command, said) = preview(&site, "-- ./mpich");
    assert_eq!(command, "/usr/bin/mpiexec.hydra -n 4 ./mpich");
    assert!(said.starts_with("the launcher is `hydra`, because the program is linked with MPICH (/"), "{said}");
    assert_eq!(preview(&site, "--launcher srun -- ./mpich").0, "srun --ntasks=4 --mpi=pmi2 ./mpich");
    assert_eq!(preview(&site, "--wrapper apptainer -- ./mpich").0, "srun --ntasks=4 apptainer ./mpich");
    assert!(preview(&site, "-- python3").1.contains("the scheduler's launcher"));
    assert!(preview(&site, "--launcher mpirun -- ./mpich").1.contains("mpirun belongs to another MPI"));
    assert!(!preview(&site, "--launcher mpirun -- ./openmpi").1.contains("another MPI"));

    let ran = site.typed("run -n 2 --launcher-arg=--mpi=none -- ./mpich");
    assert!(ran.stderr.contains("it needs --mpi=pmi2") && ran.stdout.matches("rank 0 of 1").count() == 2, "{ran:#?}");
}

#[test]
fn the_mpi_is_found_behind_a_program_that_starts_it() {
    let site = site("slurm");
    site.program("pin", "#!/bin/sh\nexec \"$@\"\n");
    for starter in ["env A=1 nice -n 1", "./pin"] {
        forms_one_world(&site, &format!("run -N 2 -n 4 -- {starter} ./mpich"));
    }
    for elsewhere in ["env apptainer exec image", "env LD_LIBRARY_PATH=/opt/lib"] {
        let (command, _) = preview(&site, &format!("-- {elsewhere} ./mpich"));
        assert_eq!(command, format!("srun --ntasks=4 {elsewhere} ./mpich"));
    }
    assert_eq!(preview(&site, "-- ./mpich ./openmpi").0, "/usr/bin/mpiexec.hydra -n 4 ./mpich ./openmpi");
}

#[test]
fn both_mpis_form_one_world_under_grid_engine_and_local() {
    let site = site("sge");
    for program in PROGRAMS {
        forms_one_world(&site, &format!("--cluster gridengine run -n 4 --inherit-env -- {program}"));
        forms_one_world(&site, &format!("--cluster local run -n 4 -- {program}"));
    }
}

#[test]
fn the_mpi_is_found_behind_another_library_and_in_a_module() {
    let site = site("slurm");
    site.sh("mkdir -p sw/mpi/bin sw/mpi/lib sw/app modules
        cp -L /usr/lib/*/libmpich.so.12 sw/mpi/lib && cp /usr/bin/mpiexec.hydra /usr/bin/hydra_pmi_proxy sw/mpi/bin
        mpicc.mpich -shared -fPIC -Dmain=hello hello.c -o sw/app/libhello.so
        echo 'int hello(int, char **); int main(int n, char **words) { return hello(n, words); }' >main.c
        cc main.c -o sw/app/app -Lsw/app -lhello -Wl,-rpath,'$ORIGIN'");
    let home = site.home.display();
    let module = format!(
        "#%Module\nprepend-path PATH {home}/sw/app:{home}/sw/mpi/bin\nprepend-path LD_LIBRARY_PATH {home}/sw/mpi/lib\n"
    );
    site.write("modules/app", module);
    let module = format!("--module {home}/modules/app");

    assert_eq!(preview(&site, "-- sw/app/app").0, "/usr/bin/mpiexec.hydra -n 4 sw/app/app");
    assert_eq!(preview(&site, &format!("{module} -- app")).0, format!("{home}/sw/mpi/bin/mpiexec.hydra -n 4 app"));
    forms_one_world(&site, &format!("run -N 2 -n 4 {module} -- app"));
    assert_eq!(
        site.result(&format!("doctor {module}"))["mpi"][0]["launcher"],
        format!("{home}/sw/mpi/bin/mpiexec.hydra")
    );
    assert!(preview(&site, "--module absent -- app").1.contains("the modules do not load"));

    let setup = format!("--setup 'touch {home}/ran'");
    assert_eq!(preview(&site, &format!("{setup} -- ./openmpi")).0, "mpirun -n 4 ./openmpi");
    assert!(!site.path("ran").exists());
    forms_one_world(&site, &format!("run -n 4 {setup} -- ./openmpi"));
}

#[test]
fn the_mpi_is_found_through_a_python_environment() {
    let site = Site::up(&["slurm"]);
    let conda = &site.env["TESTBED_MPI4PY"];
    let code = "from mpi4py import MPI\nimport os\nworld = MPI.COMM_WORLD\n\
        os.write(1, f'rank {world.rank} of {world.size} on {MPI.Get_processor_name()}\\n'.encode())\n";
    site.program("hello.py", &format!("#!/usr/bin/env python\n{code}"));
    site.write("indirect.py", "import hello\n");
    let job = "run -N 2 -n 4 -C ib --env FI_PROVIDER=tcp --env FI_TCP_IFACE=lo";
    let activated = format!("--env PATH={conda}/bin:$PATH");
    let (command, said) = preview(&site, &format!("{activated} -- ./hello.py"));
    assert_eq!(command, format!("{conda}/bin/mpiexec.hydra -n 4 ./hello.py"));
    assert!(said.contains("the program's mpi4py is linked with MPICH"), "{said}");
    for rest in [
        format!("-- {conda}/bin/python hello.py"),
        format!("{activated} -- python indirect.py"),
        format!("--setup 'PATH={conda}/bin:$PATH' -- python hello.py"),
    ] {
        let output = forms_one_world(&site, &format!("{job} {rest}"));
        assert!(output.contains("on n1") && output.contains("on n2"), "{rest}: {output}");
    }
}

#[test]
fn threads_variables_and_labels_reach_the_ranks_of_each_launcher() {
    let site = site("slurm");
    let defined = r#"launchers: {mine: {command: [mpiexec.hydra, -n, "{tasks}", -genvnone], tasks_per_node: [-ppn, "{tasks_per_node}"],
        env: [-genv, "{name}", "{value}"], labels: [-prepend-pattern, "<%r>"], label_format: "<{rank}>"}}"#;
    site.profile("slurm", &format!("{}{defined}", crate::site::EAGER));
    let launchers = [
        ("srun", "3: ", "n2"),
        ("openmpi", "[1,3]<stdout>:", "n2"),
        ("mpirun", "[1,3]<stdout>:", "n2"),
        ("hydra", "[3] ", "n2"),
        ("mine", "<3>", "n2"),
        ("fork", "3: ", "n1"),
    ];
    for (launcher, label, host) in launchers {
        let job =
            format!("--key {launcher} --launcher {launcher} -N 2 --tasks-per-node 2 -c 2 --labels --env \"A=b 'c'\"");
        site.ok(&format!("run -C ib {job} -- sh -c 'echo $(uname -n) $OMP_NUM_THREADS $A'"));
        assert_eq!(site.ok(&format!("logs {launcher} --rank 3")), format!("{label}{host} 2 b 'c'"));
    }
    assert!(site.refused("logs srun --rank 4").contains("has no rank 4"));
    assert_eq!(site.ok("run --key plain -c 2 --env OMP_NUM_THREADS=7 -- printenv OMP_NUM_THREADS"), "7");
    assert!(site.refused("logs plain --rank 0").contains("has no labels"));
}

#[test]
fn ranks_are_bound_as_asked() {
    let site = site("slurm");
    let show = "grep Cpus_allowed_list /proc/self/status";
    for launcher in ["openmpi", "hydra"] {
        let cpus = |bind| site.ok(&format!("--cluster local run -n 2 --launcher {launcher} --bind {bind} -- {show}"));
        assert_eq!(sorted(&cpus("none")), [site.sh(show), site.sh(show)], "{launcher}");
        let bound = cpus("core");
        assert_ne!(sorted(&bound)[0], sorted(&bound)[1], "{launcher}");
    }
    // The testbed's Slurm has no plug-in that binds.
    assert_eq!(site.ok("run --bind core -- printenv SLURM_CPU_BIND_TYPE"), "cores");
}

#[test]
fn doctor_holds_each_mpi_against_the_scheduler_and_proves_it() {
    let site = Site::up(&["slurm"]);
    let report = site.result("doctor --run --timeout 140s");
    let facts = |mpi: &Value| json!([mpi["kind"], mpi["reads_allocation"], mpi["launches_through_scheduler"]]);
    let found: Vec<_> = report["mpi"].as_array().unwrap().iter().map(facts).collect();
    assert_eq!(found, [json!(["openmpi", true, true]), json!(["mpich", true, true])]);
    let is_proof = |check: &&Value| {
        let message = check["message"].as_str().unwrap();
        check["name"] == "mpi_job" && message.contains("2 ranks formed one world on n") && message.contains(" and n")
    };
    assert_eq!(report["checks"].as_array().unwrap().iter().filter(is_proof).count(), 2, "{report:#}");
}
