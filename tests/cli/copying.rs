//! `put`, `get` and `logs --file`, through a stand-in for `ssh` whose link can break.

use crate::user::{GATE, User};
use rmproxy_protocol::hashing::partial_name;
use std::{fs, os::unix::fs::symlink};

/// Works in the folder `remote`. The files `cut-up` and `cut-down` make the next connection end after 3 MB.
const SSH: &str = r#"#!/bin/bash
mkdir -p ~/remote && cd ~/remote
cut() { stdbuf -o0 head -c 3000000; }
case ${*: -1} in *connect*) ;; *) exit 0 ;; esac
if rm ~/cut-up 2>/dev/null; then cut | bash -c "${*: -1}"
elif rm ~/cut-down 2>/dev/null; then bash -c "${*: -1}" | cut
else exec bash -c "${*: -1}"
fi
"#;

/// One whose `--host` needs no other option.
pub(crate) fn travelling() -> User {
    let user = User::new();
    user.program("bin/ssh", SSH);
    symlink(&user.binary, user.path("bin/proxyctl")).unwrap();
    user
}

pub(crate) fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

#[test]
fn a_folder_goes_there_and_back() {
    let user = travelling();
    user.write("case/mesh.bin", noise(1 << 20));
    user.write("case/sub/it's é\n$(x).txt", "é".repeat(200_000) + "\r\n");
    user.write("case/nothing", "");
    user.sh("mkdir case/empty; echo true >case/go; chmod +x case/go");
    for _ in 0..2 {
        user.ok("--host login put case login:inputs");
    }
    user.ok("--host login get inputs/case back");
    user.sh("diff -r case remote/inputs/case && diff -r case back/case && back/case/go");
    assert_eq!(user.result("--host login get inputs/case back")["unchanged"], 1);

    user.ok("--host login put case/go other");
    user.ok("--host login put case/go case/nothing two");
    user.ok("--host login get other");
    user.ok("--host login get two/go third");
    user.sh("cmp other case/go && cmp third case/go && test -f remote/two/nothing");
}

#[test]
fn mistakes_are_named_and_change_nothing() {
    let user = travelling();
    user.sh("mkdir a b remote; echo 1 >a/x; echo 2 >b/x; echo 3 >remote/y; mkfifo remote/pipe pipe");
    for (line, words) in [
        ("put absent", "cannot read absent"),
        ("put pipe", "not a file"),
        ("put a/x b/x there", "two files"),
        ("put a/x pipe", "not a regular file"),
        ("get absent", "remote/absent does not exist"),
        ("get pipe", "not a file"),
        ("get y pipe", "not a regular file"),
        ("logs --file absent", "does not exist"),
    ] {
        let message = user.refused(&format!("--host login {line}"));
        assert!(message.contains(words), "{line}: {message}");
    }
    assert_eq!(user.sh("ls -A remote"), "pipe\ny");
}

#[test]
fn a_broken_link_costs_only_what_was_under_way() {
    let user = travelling();
    user.write("large", noise(5 << 20));
    // Replies overtake each other, so how much is kept varies.
    for (cut, line) in [("cut-up", "put large"), ("cut-down", "get large back")] {
        user.write(cut, "");
        let ran = user.attempt(&format!("--host login {line}"));
        assert!(ran.code == 0 && ran.stderr.contains("resuming") && ran.stderr.contains(" MiB\n"), "{ran:#?}");
    }
    user.sh("cmp large remote/large && cmp large back");
    assert_eq!(user.sh("find . -name '.rmproxy-part-*'"), "");
}

#[test]
fn only_the_start_of_the_same_file_is_resumed() {
    let (user, bytes) = (travelling(), noise(2 << 20));
    user.write("large", &bytes);
    for (start, is_resumed) in [(&bytes[..9_000], true), (&bytes[..], true), (&bytes[1..9_000], false)] {
        user.sh("rm -f remote/large back");
        user.write(&format!("remote/{}", partial_name(b"large")), start);
        user.write(&partial_name(b"back"), start);
        for line in ["put large", "get large back"] {
            let ran = user.attempt(&format!("--host login {line}"));
            assert_eq!((ran.code, ran.stderr.contains("resuming")), (0, is_resumed), "{ran:#?}");
        }
        assert!(fs::read(user.path("back")).unwrap() == bytes);
    }
}

#[test]
fn get_neither_makes_links_nor_writes_through_them() {
    let user = travelling();
    user.sh(
        "mkdir -p remote/r/sub outside r; echo new | tee remote/r/a remote/r/b remote/r/sub/c; echo old >outside/b",
    );
    user.sh("ln -s a remote/r/alias; ln -s .. remote/r/up; ln -s ../outside r/sub; ln -s ../outside/b r/b");
    symlink("../outside/b", user.path("r").join(partial_name(b"a"))).unwrap();
    assert!(user.refused("--host login get r").contains("symbolic link"));
    assert_eq!(user.sh("cat outside/* r/a r/alias; find r -type l | sort"), "old\nnew\nnew\nr/b\nr/sub");
}

#[test]
fn a_solvers_own_log_is_followed_to_the_jobs_end() {
    let user = User::new();
    user.write("case/job.sh", format!("{GATE}; echo one >solver.log; gate ../go; echo two >>solver.log"));
    let job = user.ok("submit --cwd case -- sh job.sh");
    let mut logs = user.start(&format!("logs -f {job} --file solver.log"));
    assert_eq!(logs.line(), "one\n");
    user.open_gate("go");
    assert_eq!(logs.finish().ok(), "two\n");
    assert_eq!(user.ok("logs --file case/solver.log --tail 1"), "two\n");
}

#[test]
fn a_file_is_followed_across_a_daemons_death() {
    let user = User::new();
    user.write("log", "one\n");
    let mut logs = user.start("logs -f --file log");
    assert_eq!(logs.line(), "one\n");
    user.kill_daemon();
    user.sh("echo two >>log");
    assert_eq!(logs.line(), "two\n");
    logs.press_ctrl_c();
    assert_eq!(logs.finish().code, 130);
}
