//! What starts the ranks.

use crate::{
    mpi::{self, forms_one_world, preview},
    site::{EAGER, Site, sorted},
    support::{Sandbox, until},
};

#[test]
fn each_launcher_starts_the_ranks() {
    let site = Site::up(&["slurm"]);
    assert_eq!(
        site.ok("run -N 2 -n 4 --launcher none -- sh -c 'echo $SLURM_NTASKS ${SLURM_STEP_ID-no step}'"),
        "4 no step"
    );

    let output =
        site.ok("run -N 2 -C ib -c 2 --launcher srun --labels -- sh -c 'echo $SLURMD_NODENAME $SLURM_CPUS_PER_TASK'");
    assert_eq!(sorted(&output), ["0: n1 2", "1: n2 2"]);

    site.build_hello_mpi(&site.home);
    let world = ["rank 0 of 2 on n1", "rank 1 of 2 on n2"];
    let nodes = "-N 2 -C ib --env OMPI_MCA_hwloc_base_binding_policy=none";
    for line in ["--launcher mpirun -- ./hello_mpi", "-- mpirun ./hello_mpi"] {
        assert_eq!(sorted(&site.ok(&format!("run {nodes} {line}"))), world, "{line}");
    }
}

/// The message of the first check of this name, which must be a warning.
#[track_caller]
fn doctor_warns(site: &Site, name: &str) -> String {
    let report = site.result("doctor");
    let check = report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name);
    assert_eq!(check.map(|check| &check["status"]), Some(&"warning".into()), "{report:#}");
    check.unwrap()["message"].as_str().unwrap().into()
}

/// The library is Debian's. The stub is written here, and has the word by which Spack's is known.
#[test]
fn an_mpirun_that_is_a_stub_is_passed_over_for_srun() {
    let mut site = mpi::site("slurm");
    site.program("spack/bin/mpirun", "#!/bin/sh\necho 'openmpi ~legacylaunchers has no mpirun'\nexit 2\n");
    site.sh("mkdir spack/lib && cp -L /usr/lib/*/libmpi.so.40 spack/lib && ln -s /usr/bin/ompi_info spack/bin");
    let path = format!("{}:{}", site.path("spack/bin").display(), site.env["PATH"]);
    let libraries = site.path("spack/lib").display().to_string();
    site.user.env.extend([("PATH".into(), path), ("LD_LIBRARY_PATH".into(), libraries)]);

    let (command, said) = preview(&site, "-- ./openmpi");
    assert!(command.starts_with("srun ") && said.contains("mpirun is a stub"), "{command}: {said}");
    forms_one_world(&site, "run -N 2 -n 4 -- ./openmpi");
    for forced in ["--launcher mpirun --", "-- mpirun"] {
        assert!(preview(&site, &format!("{forced} ./openmpi")).1.contains("is a stub"), "{forced}");
    }
    assert!(site.refused("submit --elastic -- ./openmpi").contains("+legacylaunchers"));
    assert!(doctor_warns(&site, "mpi").contains("is a stub"));
}

#[test]
fn a_plugin_that_srun_lacks_is_known_before_the_submit() {
    let mut site = mpi::site("slurm");
    site.sh(r#"mkdir plugins && ln -s "$(scontrol show config | sed -n 's/^PluginDir *= *//p')"/*.so plugins
        rm plugins/mpi_pmix*.so && { grep -v ^PluginDir "$SLURM_CONF"; echo "PluginDir=$PWD/plugins"; } >slurm.conf"#);
    let conf = site.path("slurm.conf").display().to_string();
    site.user.env.insert("SLURM_CONF".into(), conf);

    for options in ["--launcher srun", "--launcher-arg=--mpi=pmix", "--launcher srun --env SLURM_MPI_TYPE=pmix"] {
        let said = site.refused(&format!("submit -n 2 {options} -- ./openmpi"));
        assert!(said.contains("this Slurm has no MPI plug-in \"pmix\"") && said.contains("pmi2"), "{said}");
    }
    assert_eq!(site.sh("squeue -h -t all"), "");
    site.write("job.sh", "#!/bin/sh\nsrun --mpi=pmix ./openmpi\n");
    assert!(site.ok("lint job.sh").contains("missing_mpi_plugin"));
    assert!(site.typed("submit --hold job.sh").stderr.contains("the job's srun will fail"));
    assert!(doctor_warns(&site, "mpi_plugins").contains("Open MPI"));
    forms_one_world(&site, "run -n 4 -- ./openmpi");
    forms_one_world(&site, "run -n 4 --launcher srun -- ./mpich");
}

#[test]
fn the_sites_default_plugin_is_kept_where_it_suits() {
    let site = mpi::site("slurm");
    site.bed.sh("echo MpiDefault=pmi2 >>$SLURM_CONF && scontrol reconfigure");
    until("the default counts", || site.sh("scontrol show config | grep ^MpiDefault; true").ends_with("pmi2"));
    assert_eq!(preview(&site, "--launcher srun -- ./mpich").0, "srun --ntasks=4 ./mpich");
    assert_eq!(preview(&site, "--launcher srun -- ./openmpi").0, "srun --ntasks=4 --mpi=pmix ./openmpi");
    site.program("hidden", "#!/bin/sh\nexec ./mpich\n");
    forms_one_world(&site, "run -n 4 -- ./hidden");
}

/// The variables are those that Slurm sets from 23.11 on, so this also has effect on an earlier release.
#[test]
fn hydra_gives_no_option_of_srun_to_another_way_to_its_hosts() {
    let site = mpi::site("slurm");
    let rsh = site.program("rsh", "#!/bin/sh\ncase $1 in -*) exit 1 ;; esac\nshift\nexec sh -c \"$*\"\n");
    let way = ["-launcher", "rsh", "-launcher-exec", rsh.to_str().unwrap()];
    let defined = format!("launchers: {{mine: {{command: [mpiexec.hydra, -n, '{{tasks}}', {}]}}}}", way.join(", "));
    site.profile("slurm", &format!("{EAGER}{defined}"));
    let of_slurm = "--setup 'export HYDRA_BOOTSTRAP=slurm HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher' \
        --setup 'export I_MPI_HYDRA_BOOTSTRAP=slurm I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS=--external-launcher'";
    for options in [way.map(|word| format!("--launcher-arg={word}")).join(" "), "--launcher mine".into()] {
        forms_one_world(&site, &format!("run -N 2 -n 4 -t 1m {of_slurm} {options} -- ./mpich"));
    }
    let variables = site.ok(&format!("run --elastic --launcher none {of_slurm} -- env"));
    let mut of_hydra = variables.lines().filter(|line| line.starts_with("HYDRA_") || line.starts_with("I_MPI_"));
    assert!(!of_hydra.any(|line| line.ends_with("=slurm") || line.ends_with("--external-launcher")), "{variables}");
}

/// The MPIs are real, and Debian builds them without PBS's and LSF's libraries. The schedulers are the stand-in.
#[test]
fn an_mpi_without_support_for_the_scheduler_uses_all_granted_hosts() {
    for scheduler in ["pbs", "torque", "lsf"] {
        let user = Sandbox::new();
        user.write("batch/hosts", "127.0.0.2 127.0.0.3");
        let bin = format!("{}/tests/stand-ins/batch/{scheduler}/bin", env!("CARGO_MANIFEST_DIR"));
        let profile = serde_json::json!({
            "scheduler": scheduler,
            "setup": [format!("export PATH='{bin}':$PATH STAND_IN_BATCH_DIR=$HOME/batch")],
            "defaults": {"env": {
                "OMPI_ALLOW_RUN_AS_ROOT": "1",
                "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
                "OMPI_MCA_oob_tcp_if_include": "lo",
                "OMPI_MCA_rtc": "^hwloc",
                "HYDRA_IFACE": "lo",
            }},
        });
        user.profile("big", &profile.to_string());
        user.write("where", "grep -z ^STAND_IN_HOST= /proc/$PPID/environ | tr '\\0' '\\n' | cut -d = -f 2");
        for launcher in ["openmpi", "hydra"] {
            let line = format!("--cluster big run -N 2 -n 2 -c 2 --launcher {launcher} -- sh where");
            let output = user.run(&Vec::from_iter(line.split(' '))).ok();
            assert_eq!(sorted(&output), ["127.0.0.2", "127.0.0.3"], "{scheduler}, {launcher}");
        }
    }
}
