//! Which daemon `deploy` picks, and when a command offers to install or upgrade it.

use crate::{
    remote::{HOST, with_ssh},
    support::{Ran, Terminal},
    user::User,
};
use rmproxy_protocol::VERSION;
use std::fs;

const DEPLOYED: &str = ".local/share/rmproxy/bin/proxyctl";

/// Types a command, with `answer` at its question, and gives the screen when it has ended with `code`.
#[track_caller]
fn typed(user: &User, line: &str, answer: Option<&str>, code: u8) -> String {
    let terminal = Terminal::open(user);
    terminal.enter(&format!("trap : INT; $P {HOST} {line}; echo \"ended $?.\""));
    if let Some(keys) = answer {
        terminal.shows("[Y/n]");
        terminal.press(keys);
    }
    terminal.shows(&format!("ended {code}."))
}

#[test]
fn the_daemon_for_the_hosts_architecture_is_taken_from_the_package() {
    let user = with_ssh();
    let program = user.install(&user.binary, "venv/bin/proxyctl");
    // It cannot run here, so the stand-in for `chmod` shows what was sent.
    let mut power = fs::read("/bin/true").unwrap();
    power[18..20].copy_from_slice(&[21, 0]);
    user.write(&format!("venv/share/rmproxy/proxyctl-{VERSION}-linux-ppc64le"), &power);
    user.write("venv/share/rmproxy/proxyctl-0.1.0-linux-s390x", "left behind");
    user.program("host/chmod", "#!/bin/sh\ncp \"$2\" ~/sent\nexec /bin/chmod \"$@\"\n");
    user.program("ssh", &user.read("ssh").replace("PATH=", "PATH=~/host:"));
    let deploy_on = |system: &str| {
        user.program("host/uname", &format!("#!/bin/sh\necho {system}\n"));
        Ran::of(user.command("sh").args(["-c", &format!("{} {HOST} deploy", program.display())]))
    };

    assert!(deploy_on("Linux ppc64le").stderr.contains("-linux-ppc64le does not run"));
    assert_eq!(fs::read(user.path("sent")).unwrap(), power);
    let refusal = deploy_on("Linux s390x").stderr;
    assert!(refusal.contains("ppc64le") && refusal.contains("but login is Linux s390x"), "{refusal}");
    assert!(deploy_on("Darwin arm64").stderr.contains("Linux only"));
    assert!(!user.path(DEPLOYED).exists());
    assert!(deploy_on(&format!("Linux {}", std::env::consts::ARCH)).ok().starts_with("installed"));
    assert_eq!(user.read("logins").lines().count(), 4);
}

#[test]
fn a_first_command_offers_to_install_only_to_someone_who_can_answer() {
    let user = with_ssh();
    for unattended in ["status </dev/null", "status 2>errors", "--json status", "status & wait $!"] {
        assert!(!typed(&user, unattended, None, 125).contains("[Y/n]"));
    }
    assert!(typed(&user, "status", Some("what\rn\r"), 125).contains("proxyctl --host login deploy"));
    typed(&user, "status", Some("\x04"), 125);
    typed(&user, "run -- true", Some("\x03"), 130);
    assert!(!user.path(DEPLOYED).exists());

    let screen = typed(&user, "run -- expr 6 \\* 7", Some("\r"), 0);
    assert!(screen.contains("installed proxyctl") && screen.contains("\n42\n"), "{screen}");
    assert!(!screen.contains("not found"), "{screen}");
    assert!(!typed(&user, "status", None, 0).contains("[Y/n]"));
}

#[test]
fn an_older_daemon_is_upgraded_on_request_and_a_newer_one_is_left() {
    let user = with_ssh();
    let settings = r#"test "$1" = -G && printf 'user me\nhostname login\nport 22\ncontrolmaster false\n' && exit"#;
    user.program("ssh", &user.read("ssh").replace(r#"test "$1" = -G && exit 255"#, settings));
    let host_has = |version: &str| {
        let rename = format!("sed -u '/\"hello\"/s/{VERSION}/{version}/'");
        user.program(DEPLOYED, &format!("#!/bin/sh\n{} \"$@\" | {rename}\n", user.binary.display()));
    };
    host_has("99.0.0");
    typed(&user, "status", None, 0);
    host_has("0.1.0");
    typed(&user, "status >captured", None, 0);
    assert!(typed(&user, "status", Some("y\r"), 0).contains("login has proxyctl 0.1.0. Upgrade"));
    assert_eq!(fs::metadata(user.path(DEPLOYED)).unwrap().len(), fs::metadata(&user.binary).unwrap().len());

    host_has("0.1.0");
    assert!(typed(&user, "run -- expr 6 \\* 7", Some("n\r"), 0).contains("\n42\n"));
    typed(&user, "status", None, 0);
    assert!(user.read(DEPLOYED).starts_with("#!/bin/sh"));
}
