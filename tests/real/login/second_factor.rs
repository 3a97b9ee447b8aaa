//! A password and a one-time code, typed on a real terminal for the real PAM.

use super::Laptop;
use crate::{site::GATE, support::until};
use std::{
    fs,
    io::Write,
    process::{Child, Stdio},
};

const PASSWORD: &str = "open sesame";
/// The first of the testbed's codes.
const CODES: [&str; 2] = ["755224", "287082"];

/// A terminal in which shell code runs. Its function `p` is `proxyctl` with the host.
struct Terminal<'a> {
    laptop: &'a Laptop,
    script: Child,
    /// How much of the screen was seen.
    seen: usize,
}

impl<'a> Terminal<'a> {
    fn open(laptop: &'a Laptop, code: &str) -> Self {
        let p = r#"p() { opt/proxyctl --host two-factor --ssh 'ssh -F ssh_config' --cluster local "$@"; }"#;
        laptop.site.write("day", format!("trap : INT; {p}\n{code}\necho \"ended with $?\"; stty -a; echo closing"));
        laptop.site.write("screen", "");
        let mut script = laptop.site.command("script");
        script.args(["--quiet", "--flush", "--command", "exec sh day", "screen"]);
        Self { laptop, script: script.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap(), seen: 0 }
    }

    #[track_caller]
    fn shows(&mut self, text: &str) {
        let find = || self.laptop.site.read("screen").get(self.seen..).and_then(|new| new.find(text));
        until(&format!("the terminal shows {text:?}"), || find().is_some());
        self.seen += find().unwrap() + text.len();
    }

    #[track_caller]
    fn answer(&mut self, prompt: &str, keys: &str) {
        self.shows(prompt);
        self.script.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    fn log_in(&mut self, code: &str) {
        self.answer("Password: ", &format!("{PASSWORD}\n"));
        self.answer("for `testbed': ", &format!("{code}\n"));
    }

    /// All that it showed. The terminal must echo again, and never have echoed the password.
    #[track_caller]
    fn ends_with(mut self, code: i32) -> String {
        self.shows("closing");
        let screen = self.laptop.site.read("screen");
        assert!(screen.contains(&format!("ended with {code}\r")), "{screen}");
        assert!(screen.split_whitespace().any(|flag| flag == "echo") && !screen.contains(PASSWORD), "{screen}");
        screen
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.laptop.site.read("screen"));
        }
        _ = self.script.kill().and_then(|()| self.script.wait());
    }
}

/// Connections, logins and failed authentications.
fn counts(laptop: &Laptop) -> [usize; 3] {
    let log = fs::read_to_string(laptop.site.bed.path("log/two-factor.log")).unwrap();
    ["Connection from", "Accepted keyboard-interactive", "Failed keyboard-interactive"]
        .map(|it| log.matches(it).count())
}

#[test]
fn one_password_and_code_serve_every_command_and_a_later_terminal() {
    let laptop = Laptop::at("two-factor", "");
    let crowd = format!("for n in $(seq 12); do p run -- sh -c '{GATE}; echo ran' & done; wait");
    let mut terminal = Terminal::open(&laptop, &format!("{crowd}; p deploy && p status"));
    terminal.log_in(CODES[0]);
    laptop.await_jobs(12);
    laptop.finish_job();
    assert_eq!(terminal.ends_with(0).matches("ran\r").count(), 12);
    Terminal::open(&laptop, "p stop").ends_with(0);
    assert_eq!(counts(&laptop), [1, 1, 0]);
}

#[test]
fn a_wrong_code_is_asked_for_again_and_a_used_one_is_wrong() {
    let laptop = Laptop::at("two-factor", "");
    let mut terminal = Terminal::open(&laptop, "p deploy && p disconnect && p status");
    for code in ["000000", CODES[0], CODES[0], CODES[1]] {
        terminal.log_in(code);
    }
    terminal.ends_with(0);
    assert_eq!(counts(&laptop), [2, 2, 2]);
}

#[test]
fn a_refusal_ends_the_commands_that_waited_for_that_login() {
    let laptop = Laptop::at("two-factor", "NumberOfPasswordPrompts 1");
    let mut terminal = Terminal::open(&laptop, "p status & p status & p status; s=$?; wait; (exit $s)");
    until("two commands wait", || laptop.site.read("screen").matches("waiting for another").count() == 2);
    terminal.log_in("000000");
    let screen = terminal.ends_with(125);
    assert!(screen.contains("Permission denied") && screen.matches("not tried again").count() == 2, "{screen}");
    assert_eq!(counts(&laptop), [1, 0, 1]);
}

#[test]
fn ctrl_c_at_a_prompt_sends_no_answer_and_the_next_command_logs_in() {
    let laptop = Laptop::at("two-factor", "");
    for command in ["status", "run -- true", "deploy"] {
        let mut terminal = Terminal::open(&laptop, &format!("p {command}; s=$?; {SSH_IS_GONE}; (exit $s)"));
        terminal.answer("Password: ", "\x03");
        terminal.ends_with(130);
    }
    assert_eq!(counts(&laptop), [3, 0, 0]);
    let mut terminal = Terminal::open(&laptop, "p status");
    terminal.log_in(CODES[0]);
    terminal.ends_with(0);
}

/// Waits until this terminal has no ssh.
const SSH_IS_GONE: &str = "while ps -o comm= -t $(tty) | grep -qx ssh; do sleep 0.1; done";

#[test]
fn a_run_asks_again_after_a_break_and_goes_on() {
    let laptop = Laptop::at("two-factor", "");
    let mut terminal = Terminal::open(&laptop, &format!("p run -- sh -c 'echo first; {GATE}; echo second'"));
    terminal.log_in(CODES[0]);
    terminal.shows("first\r");
    crate::support::send_signal(laptop.our_master(), rustix::process::Signal::KILL);
    terminal.log_in(CODES[1]);
    laptop.finish_job();
    assert_eq!((terminal.ends_with(0).matches("second\r").count(), counts(&laptop)), (1, [2, 2, 0]));
}
