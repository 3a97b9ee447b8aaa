//! Edit, build, run, fetch: through the real sshd, with real modules, Open MPI and Slurm.

use crate::{site::sorted, ssh::Login, support::Ran};
use std::fs;

const SOURCE: &str = include_str!("../programs/hello_mpi.c");
const JOB: &str = r#"
modules: [compiler]
build: $MPICC -o hello src/hello.c
command: [sh, -c, 'mkdir -p out; ./hello | tee out/$SLURM_PROCID.txt']
nodes: 2
tasks: 2
outputs: [out/*.txt]
"#;

#[test]
fn an_mpi_program_is_edited_built_run_and_fetched() {
    let Login(site) = &Login::up("slurm");
    let home = site.bed.path("home");
    fs::create_dir(home.join("modules")).unwrap();
    fs::write(home.join("modules/compiler"), "#%Module\nsetenv MPICC mpicc.openmpi\n").unwrap();
    site.sh(r#"echo 'export MODULEPATH=$HOME/modules' >>"$TESTBED_WORK/../home/.bashrc""#);
    site.write("heat/.rmproxy.yaml", "host: login\nremote: ~/work/heat\n");
    site.write("heat/.gitignore", "hello\n");
    site.write("heat/hello", "built for the laptop");
    site.write("heat/job.yaml", JOB);
    let typed = |line: &str| {
        let code = format!(r#"cd heat && exec "$0" --ssh "ssh -F $TESTBED_SSH_CONFIG" {line}"#);
        Ran::of(site.command("sh").args(["-c", &code]).arg(&site.binary))
    };
    typed("deploy").ok();

    site.write("heat/src/hello.c", format!("int broken = ;\n{SOURCE}"));
    let ran = typed("run job.yaml");
    assert!(ran.code == 125 && ran.stderr.contains("\n\nsrc/hello.c:1:14: error: "), "{ran:#?}");
    assert!(!home.join("work/heat/hello").exists());
    assert_eq!(site.bed.sh("squeue --noheader --states=all"), "");

    site.write("heat/src/hello.c", SOURCE);
    assert_eq!(sorted(&typed("run job.yaml").ok()), ["rank 0 of 2 on n1", "rank 1 of 2 on n2"]);
    assert_eq!(site.sh("cat heat/out/*"), "rank 0 of 2 on n1\nrank 1 of 2 on n2");

    site.write("heat/src/hello.c", SOURCE.replace("rank %d", "task %d"));
    let job = typed("submit job.yaml").ok();
    typed(&format!("fetch --wait {job}")).ok();
    assert_eq!(site.read("heat/out/1.txt"), "task 1 of 2 on n2\n");
    assert_eq!(typed(&format!("logs --file out/0.txt {job}")).ok(), "task 0 of 2 on n1\n");
    assert_eq!(site.read("heat/hello"), "built for the laptop");
}
