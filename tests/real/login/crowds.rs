//! More commands at once than sshd allows sessions on a connection.

use super::{Laptop, finish};
use crate::support::until;
use std::{fs, os::unix::fs::PermissionsExt};

#[test]
fn two_dozen_runs_are_one_login_and_one_more_after_a_break() {
    let laptop = Laptop::with("");
    let runs = laptop.crowd(24);
    assert_eq!(laptop.logins(), 1);

    // These go through the hub, several windows in each direction.
    let bytes: Vec<_> = (0..9_000_000_u32).map(|n| (n ^ n >> 11).to_le_bytes()[0]).collect();
    laptop.site.write("large", &bytes);
    laptop.ok("put large there");
    laptop.ok("get there back");
    assert!(fs::read(laptop.site.path("back")).unwrap() == bytes);

    laptop.drop_connections();
    laptop.disperse(runs);
    assert_eq!(laptop.logins(), 2);
}

#[test]
fn a_crowd_on_the_users_own_master_leaves_room_for_their_sessions() {
    for master in ["auto", "yes"] {
        let laptop = Laptop::with(&format!("ControlMaster {master}\nControlPath ~/own"));
        let runs = laptop.crowd(12);
        let said =
            laptop.site.sh("for n in 1 2 3; do ssh -F ssh_config -o ControlMaster=no login sleep 1 & done 2>&1; wait");
        laptop.disperse(runs);
        assert_eq!((&*said, laptop.logins()), ("", 1), "{master}");
    }
}

#[test]
fn the_hub_outlives_the_command_that_started_it() {
    let laptop = Laptop::with("");
    let runs = laptop.crowd(4);
    let waiting = |count: usize| {
        let command = laptop.start("wait k0");
        let bridges = format!("ps -u testbed -o args= | grep -c '^{}.* connect$' || true", laptop.remote_home());
        until("it is connected", || laptop.site.bed.sh(&bridges) == count.to_string());
        command
    };
    let (mut first, second) = (waiting(5), waiting(6));
    first.kill().and_then(|()| first.wait()).unwrap();
    laptop.disperse(runs);
    let ran = finish(second);
    assert!(ran.code == 0 && !ran.stderr.contains("reconnecting"), "{ran:#?}");
}

#[test]
fn a_host_that_allows_two_sessions_serves_all_and_is_remembered() {
    let laptop = Laptop::with("");
    laptop.limit_sessions(2);
    let runs = laptop.crowd(12);
    laptop.disperse(runs);
    // An ssh that was refused a session may have logged in by itself before it was stopped. From now on none is refused.
    let logins = laptop.logins();
    let runs: Vec<_> = (0..12).map(|_| laptop.start("status")).collect();
    assert!(runs.into_iter().all(|run| finish(run).code == 0));
    assert!(laptop.logins() <= logins + 1, "{} logins after {logins}", laptop.logins());
    assert!(finish(laptop.start("doctor")).stdout.contains("MaxSessions"));
}

#[test]
fn a_host_that_allows_one_session_still_serves_all() {
    let laptop = Laptop::with("");
    laptop.limit_sessions(1);
    let runs = laptop.crowd(5);
    laptop.disperse(runs);
}

#[test]
fn a_proxyctl_without_the_hub_still_serves_all() {
    let laptop = Laptop::with("");
    let deployed = laptop.site.bed.path("home/.local/share/rmproxy/bin/proxyctl");
    fs::rename(&deployed, deployed.with_extension("new")).unwrap();
    fs::write(&deployed, "#!/bin/sh\ntest $1 = connect-many && exit 125\nexec \"$0.new\" \"$@\"\n").unwrap();
    fs::set_permissions(&deployed, fs::Permissions::from_mode(0o755)).unwrap();
    let runs = laptop.crowd(7);
    laptop.disperse(runs);
}
