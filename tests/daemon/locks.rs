//! A site's locks against a user's profiles, flags and variables.

use crate::support::{Ran, Sandbox};

/// A site that installed proxyctl under a prefix. The user's RMPROXY_SITE_PATH points elsewhere.
fn installed(locked: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.binary = sandbox.install(&sandbox.binary, "prefix/bin/proxyctl");
    lock(&sandbox, locked);
    sandbox
}

fn lock(sandbox: &Sandbox, locked: &str) {
    let locked = locked.replace('~', &sandbox.home.display().to_string());
    sandbox.write("prefix/etc/rmproxy/clusters/big.yaml", format!("scheduler: slurm\nlocked:\n  {locked}\n"));
}

fn typed(sandbox: &Sandbox, line: &str) -> Ran {
    sandbox.run(&line.split(' ').collect::<Vec<_>>())
}

#[track_caller]
fn is_refused(sandbox: &Sandbox, line: &str, words: &str) {
    let ran = typed(sandbox, line);
    assert!(ran.code == 125 && ran.stderr.contains(words), "{ran:#?}");
}

#[test]
fn local_is_capped_under_any_name() {
    let sandbox = installed("local: {cores: 1, time: 1h}");
    sandbox.profile("mine", "scheduler: local\nlocal:\n  cores: 64\n");
    is_refused(&sandbox, "--cluster mine run -n 2 -- true", "needs 2 cores, and the site limits `local` to 1");
    is_refused(&sandbox, "--cluster mine run -t 2h -- true", "the site limits `local` to 1h");
    let told = "mine.yaml:3: `local.cores` gives way to the site's lock, which is at most 1";
    for line in ["--cluster mine run --exclusive -- true", "status"] {
        let ran = typed(&sandbox, line);
        assert!(ran.code == 0 && ran.stderr.contains(told), "{ran:#?}");
    }
    assert_eq!(sandbox.json(&["--cluster", "mine", "nodes"])["nodes"][0]["cpus"], 1);
    let report = typed(&sandbox, "--cluster mine doctor").ok();
    assert!(report.contains("local.cores at most 1, local jobs at most 1h") && report.contains(told), "{report}");

    lock(&sandbox, "local: {time: 1s}");
    assert_eq!(typed(&sandbox, "run -- sleep 600").code, 124);
}

#[test]
fn local_is_switched_off_at_once_and_its_jobs_can_still_be_cancelled() {
    let sandbox = installed("local: {enabled: true}");
    typed(&sandbox, "submit --key k -- sleep 600").ok();
    lock(&sandbox, "local: {enabled: false}");
    sandbox.write("site/loose.yaml", "scheduler: local\nlocked: {local: {enabled: true}}\n");
    sandbox.write("job.sh", "#!/bin/sh\ntrue\n");
    for line in ["run -- true", "--cluster loose run -- true", "submit job.sh", "resubmit --force k"] {
        is_refused(&sandbox, line, "the site has switched `local` off");
    }
    typed(&sandbox, "cancel k").ok();
    assert_eq!(typed(&sandbox, "wait k").code, 123);
}

#[test]
fn the_state_stays_where_the_site_says() {
    let mut sandbox = installed("state_directory: ~/scratch/{user}-{uid}");
    assert!(!typed(&sandbox, "run --key first -- true").stderr.contains("XDG_STATE_HOME"));
    sandbox.env.insert("XDG_STATE_HOME".into(), sandbox.path("elsewhere").display().to_string());
    sandbox.env.insert("USER".into(), "other".into());
    sandbox.write("site/a.yaml", format!("locked:\n  state_directory: {}/{{uid}}\n", sandbox.path("mine").display()));
    let ran = typed(&sandbox, "--cluster local run --key second -- true");
    assert!(ran.code == 0 && ran.stderr.contains("XDG_STATE_HOME is not used"), "{ran:#?}");
    assert_eq!(sandbox.sh("ls scratch/$(id -un)-$(id -u)/jobs"), "first\nsecond");
    assert!(["elsewhere", "mine", ".local/state"].iter().all(|name| !sandbox.path(name).exists()));
}

#[test]
fn a_mistake_in_the_locks_lifts_none() {
    let sandbox = installed("local: {enabled: false}");
    let mut connected = sandbox.connect();
    connected.daemon_pid();
    lock(&sandbox, "local: {enabeld: false}");
    is_refused(&sandbox, "run -- true", "big.yaml:3");
    connected.refusal("job.submit", serde_json::json!({"spec": {"command": ["true"]}}), "unsupported");
    lock(&sandbox, "local: {enabled: false}");
}
