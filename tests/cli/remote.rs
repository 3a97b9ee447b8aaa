//! `--host`, through a stand-in for `ssh` that runs the command here and can be made to fail.

use crate::{
    support::send_signal,
    user::{GATE, User},
};
use rustix::process::Signal;
use std::fs;

/// Notes each login's pid, prints a banner, and fails as the file `fault` says.
const SSH: &str = r#"#!/bin/bash
test "$1" = -G && exit 255
echo $$ >> logins
if test -e fault; then . ./fault; fi
printf 'Welcome! [no newline]'
mkdir -p remote && cd remote
PATH=/usr/bin:/bin exec bash -c "${@: -1}"
"#;
pub(crate) const HOST: &str = "--host login --ssh ./ssh";

pub(crate) fn with_ssh() -> User {
    let user = User::new();
    user.program("ssh", SSH);
    user
}

fn with_proxyctl_on_the_host() -> User {
    let user = with_ssh();
    fs::create_dir_all(user.path(".local/share/rmproxy/bin")).unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_proxyctl"), user.path(".local/share/rmproxy/bin/proxyctl")).unwrap();
    user
}

fn logins(user: &User) -> Vec<u32> {
    user.read("logins").lines().map(|pid| pid.parse().unwrap()).collect()
}

fn drop_link(user: &User) {
    send_signal(*logins(user).last().unwrap(), Signal::KILL);
}

#[test]
fn deploy_puts_the_binary_where_it_is_found() {
    let user = with_ssh();
    assert!(user.refused(&format!("{HOST} status")).contains("proxyctl --host login deploy"));
    user.ok(&format!("{HOST} deploy"));
    assert_eq!(user.ok(&format!("{HOST} run -- echo hi")), "hi\n");

    assert!(user.refused(&format!("{HOST} deploy --binary /bin/true")).contains("crt-static"));
    assert_eq!(fs::read_dir(user.path(".local/share/rmproxy/bin")).unwrap().count(), 1);
    assert!(user.ok(&format!("{HOST} stop")).starts_with("stopped the daemon"));
}

#[test]
fn deploy_refuses_a_binary_for_another_architecture_before_it_writes() {
    let user = with_ssh();
    let mut header = fs::read("/bin/true").unwrap();
    header[18..20].copy_from_slice(&[21, 0]);
    user.write("power", header);
    let message = user.refused(&format!("{HOST} deploy --binary power"));
    let here = std::env::consts::ARCH;
    assert!(message.contains(&format!("power is for Linux ppc64le, but login is Linux {here}")), "{message}");
    assert!(message.contains(&format!("--target {here}-unknown-linux-gnu")), "{message}");
    user.write("short", b"\x7fELF");
    assert!(user.refused(&format!("{HOST} deploy --binary short")).contains("does not run"));
    user.write("mac", b"\xcf\xfa\xed\xfe");
    assert!(user.refused(&format!("{HOST} deploy --binary mac")).contains("not a Linux program"));
    assert!(!user.path(".local/share/rmproxy/bin/proxyctl").exists());
}

#[test]
fn a_remote_path_stays_text() {
    let user = with_ssh();
    let path = r#"--remote-path "~/it's a \$(b)!/proxyctl""#;
    user.ok(&format!("{HOST} {path} deploy"));
    assert!(user.path("it's a $(b)!/proxyctl").exists());
    assert_eq!(user.ok(&format!("{HOST} {path} run -- echo hi")), "hi\n");
}

#[test]
fn a_destination_cannot_pass_for_an_option() {
    let user = with_ssh();
    assert!(user.refused("--host=-v --ssh ./ssh status").contains("--host"));
    assert!(!user.path("logins").exists());
}

#[test]
fn a_local_script_is_sent_along_and_any_other_is_remote() {
    let user = with_proxyctl_on_the_host();
    user.write("here.sh", "#!/bin/sh\necho \"sent to ${PWD##*/}\"\n");
    assert_eq!(user.ok(&format!("{HOST} run here.sh")), "sent to remote\n");
    user.write("remote/there.sh", "#!/bin/sh\necho found\n");
    assert_eq!(user.ok(&format!("{HOST} run there.sh")), "found\n");
}

#[test]
fn a_first_connection_is_not_retried() {
    let user = with_proxyctl_on_the_host();
    user.write("fault", "echo 'ssh: connect to host login port 22: Connection refused' >&2; exit 255");
    let message = user.refused(&format!("{HOST} run -- true"));
    assert!(message.contains("Connection refused") && message.contains("`./ssh login`"), "{message}");
    assert_eq!(logins(&user).len(), 1);
}

#[test]
fn run_rides_out_a_dropped_link_but_not_a_refused_login() {
    let user = with_proxyctl_on_the_host();
    let mut run = user.start(&format!("{HOST} run --key k -- sh -c '{GATE}; echo 1; gate ../a; echo 2; gate ../b'"));
    assert_eq!(run.line(), "1\n");
    user.write("fault", "rm fault; echo 'ssh: connect to host login port 22: Network is unreachable' >&2; exit 255");
    drop_link(&user);
    user.open_gate("a");
    assert_eq!(run.line(), "2\n");

    user.write("fault", "echo 'me@login: Permission denied (password).' >&2; exit 255");
    drop_link(&user);
    let printed = run.finish();
    assert_eq!((printed.code, printed.stdout.as_str(), logins(&user).len()), (125, "", 4));
    user.open_gate("b");
    user.ok("wait k");
}

#[test]
fn a_submit_whose_reply_is_lost_gives_one_job() {
    let user = with_proxyctl_on_the_host();
    user.write("fault", r#"rm fault; head -n 1 | bash -c "${@: -1}" | grep --line-buffered hello; exit 255"#);
    assert_eq!(user.ok(&format!("{HOST} run -- echo hi")), "hi\n");
    assert_eq!((logins(&user).len(), user.result("status")["jobs"].as_array().unwrap().len()), (2, 1));
}

#[test]
fn ssh_survives_the_ctrl_c_that_cancels() {
    let user = with_proxyctl_on_the_host();
    // ssh leaves its signal mask alone, but the `sh` of the remote command would clear it.
    let connect = "exec .local/share/rmproxy/bin/proxyctl connect";
    user.program("ssh", &format!("#!/bin/bash\ntest $1 = -G && exit 255\necho $$ >> logins\n{connect}\n"));
    let mut run = user.start(&format!("{HOST} run --key k -- sh -c 'echo up; sleep 600'"));
    assert_eq!(run.line(), "up\n");
    run.press_ctrl_c();
    assert_eq!((run.finish().code, logins(&user).len()), (130, 1));
    assert_eq!(user.result("status k")["state"], "cancelled");
}
