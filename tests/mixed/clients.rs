//! One build's client with the other's daemon, through a stand-in for `ssh`.

use crate::{
    builds::{Build, built, in_both_orders},
    releases::Release,
    support::{Ran, Sandbox},
};
use std::fs;

/// Runs the words after the host here, in the home.
const SSH: &str = r#"#!/bin/bash
[[ ${*: -1} == *connect* ]] || exit 255
until test "$1" = login; do shift || exit 255; done
cd && exec bash -c "${*:2}"
"#;

/// The options with which `client` reaches the daemon of `remote`.
fn reaching(home: &Sandbox, client: &Build, remote: &Build) -> String {
    home.program("bin/ssh", SSH);
    let options = format!("--host login --remote-path '{}'", remote.binary.display());
    assert_eq!(client.result(&format!("{options} rpc daemon.info"))["pid"], remote.result("rpc daemon.info")["pid"]);
    options
}

/// More than fits in one message.
fn noise(seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; 3 << 20];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

#[test]
fn a_job_is_run_and_looked_at() {
    in_both_orders(|home, client, remote| {
        let host = reaching(home, client, remote);
        let ran = client.attempt(&format!("{host} run --key job -- sh -c 'echo out; echo err >&2; exit 3'"));
        assert_eq!((ran.code, ran.stdout.as_str()), (3, "out\n"), "{ran:?}");
        assert!(ran.stderr.starts_with("err\n"), "{ran:?}");
        home.write("job.sh", "#!/bin/sh\necho script\n");
        assert_eq!(client.ok(&format!("{host} run job.sh")), "script\n");
        assert!(client.ok(&format!("{host} status")).contains("failed"));
        assert_eq!(client.result(&format!("{host} explain job"))["job"]["exit_code"], 3);
        assert!(client.attempt(&format!("{host} status nothing")).stderr.contains("no job nothing"));
    });
}

#[test]
fn files_go_there_and_back() {
    in_both_orders(|home, client, remote| {
        let host = reaching(home, client, remote);
        home.write("laptop/case/sub/é text", "text\n");
        home.sh("cd laptop/case; mkdir empty; touch nothing; echo true >go; chmod +x go");
        home.sh("mkdir there back");
        // The second round replaces a file.
        for seed in [1, 2] {
            home.write("laptop/case/mesh.bin", noise(seed));
            client.ok(&format!("{host} put laptop/case there"));
            client.ok(&format!("{host} get there/case back"));
            home.sh("diff -r laptop/case there/case && diff -r laptop/case back/case && test -x back/case/go");
        }
    });
}

#[test]
fn a_project_is_synced_built_run_and_fetched() {
    in_both_orders(|home, client, remote| {
        let host = reaching(home, client, remote);
        home.write("laptop/.rmproxy.yaml", "host: login\nremote: heat\n");
        home.write("laptop/job.yaml", "build: cp input built\ncommand: [cp, built, result]\noutputs: [result]\n");
        home.write("laptop/input", noise(1));
        home.sh("cd laptop; mkdir src; echo x >src/spare; ln -s input link");
        assert_eq!((client.sync(&host), client.sync(&host)), ((4, 0), (0, 0)));
        client.attempt_in("laptop", &format!("{host} run job.yaml")).ok();
        assert!(fs::read(home.path("laptop/result")).unwrap() == noise(1));

        home.write("laptop/input", noise(2));
        home.sh("rm laptop/src/spare");
        assert_eq!(client.sync(&host), (1, 1));
        client.attempt_in("laptop", &format!("{host} submit --key later job.yaml")).ok();
        client.attempt_in("laptop", &format!("{host} fetch --wait later")).ok();
        assert!(fs::read(home.path("laptop/result")).unwrap() == noise(2));

        home.sh("echo here >laptop/input; echo there >heat/input");
        let refused = client.attempt_in("laptop", &format!("{host} sync"));
        assert!(refused.code == 125 && refused.stderr.contains("input"), "{refused:?}");
        assert_eq!(home.read("heat/input"), "there\n");
    });
}

#[test]
fn the_sample_client_of_each_release_runs_a_job() {
    for release in Release::all() {
        let home = Sandbox::new();
        home.program("bin/ssh", SSH);
        std::os::unix::fs::symlink(&home.binary, home.path("bin/proxyctl")).unwrap();
        let mut client = home.command("python3");
        client.arg(built(&release).join("source/ide-samples/minimal/client.py"));
        let ran = Ran::of(client.args(["--host", "login", "--", "sh", "-c", "echo out; echo err >&2; exit 3"]));
        assert_eq!((ran.code, ran.stdout.as_str(), ran.stderr.as_str()), (3, "out\n", "err\n"));
    }
}
