//! Frozen runs of real builds, as an ordinary user, through the real sshd to Slurm.

use crate::{ssh::Login, support::Ran};

const CMAKE: &str = "cmake_minimum_required(VERSION 3.13)
project(heat C)
add_subdirectory(lib)
add_executable(heat main.c)
target_link_libraries(heat steps)
add_executable(old_style main.c)
target_link_libraries(old_style steps -Wl,--disable-new-dtags)
";
const MAIN: &str = "#include <stdio.h>\nint steps(void);\nint main(void) { printf(\"%d\\n\", steps()); }\n";
const SETUP: &str = "from setuptools import setup\nsetup(name='model', version='1', packages=['model'])\n";
const JOB: &str = "\
build:
  - test -d build || cmake -B build
  - make -s -C build
  - test -d .venv || { /usr/bin/python3 -m venv --without-pip --system-site-packages .venv &&
    .venv/bin/python -m pip install -q --no-index --no-build-isolation --use-pep517 -e .; }
command: [sh, -c, 'build/heat; build/old_style; cd lib; ../.venv/bin/python -c \"import model\"']
hold: true
";

#[test]
fn queued_runs_keep_their_libraries_and_packages_and_cannot_write_to_each_other() {
    let Login(site) = &Login::up("slurm");
    let typed = |line: &str| {
        let code = format!(r#"cd heat && exec "$0" --ssh "ssh -F $TESTBED_SSH_CONFIG" {line}"#);
        Ran::of(site.command("sh").args(["-c", &code]).arg(&site.binary))
    };
    site.write("heat/CMakeLists.txt", CMAKE);
    site.write("heat/lib/CMakeLists.txt", "add_library(steps SHARED steps.c)\n");
    site.write("heat/main.c", MAIN);
    site.write("heat/setup.py", SETUP);
    site.write("heat/job.yaml", JOB);
    typed("--host login init --project").ok();
    typed("deploy").ok();
    for steps in 1..=2 {
        site.write("heat/lib/steps.c", format!("int steps(void) {{ return {steps}; }}\n"));
        site.write("heat/model/__init__.py", format!("print({steps})\n"));
        let ran = typed(&format!("submit --key k{steps} job.yaml"));
        assert!(ran.code == 0 && !ran.stderr.contains("warning:"), "{ran:#?}");
    }
    let script = "#!/bin/sh\n#SBATCH -J batch -o result.out\ncd $SLURM_SUBMIT_DIR; build/heat; echo r >>input.txt\n";
    site.write("heat/job.sbatch", script);
    site.write("heat/input.txt", "i\n");
    let batch = typed("submit --hold job.sbatch").ok().trim().to_owned();
    site.bed.sh("cd $TESTBED_WORK/../home/heat; echo 'print(9)' >model/__init__.py; rm -r build");

    typed(&format!("release k1 k2 {batch}")).ok();
    assert_eq!(typed("logs -f k1").ok(), "1\n1\n1\n");
    assert_eq!(typed("logs -f k2").ok(), "2\n2\n2\n");
    typed(&format!("fetch --wait {batch}")).ok();
    assert_eq!(site.sh(&format!("cd heat/runs/{batch}-batch; cat result.out input.txt ../../input.txt")), "2\ni\nr\ni");

    let rewrite = "run --no-fetch -- sh -c 'echo >>$(echo main.*)'";
    let ran = typed(rewrite);
    assert!(ran.code != 0 && ran.stderr.contains("Permission denied") && ran.stderr.contains("`writable`"), "{ran:#?}");
    site.sh("echo 'writable: [main.c]' >>heat/.rmproxy.yaml");
    typed(rewrite).ok();
}
