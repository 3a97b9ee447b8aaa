//! A home of its own for each test of the binary, and ways to talk to what runs there.
#![allow(dead_code, unused_imports, reason = "each test program uses its own part")]

mod conformance;
mod faulty_fs;
mod link;
mod rpc;
mod sandbox;
mod terminal;
mod testbed;
pub(crate) mod user;

pub(crate) use faulty_fs::{Fault, FaultyFs};
pub(crate) use link::Link;
pub(crate) use rpc::Rpc;
pub(crate) use sandbox::{Ran, Sandbox};
pub(crate) use terminal::{LAPTOP, Terminal};
pub(crate) use testbed::Testbed;

use std::time::{Duration, Instant};

/// Generous, since it only bounds a test that fails.
pub(crate) const PATIENCE: Duration = Duration::from_secs(150);

/// Waits until `probe` gives something.
#[track_caller]
pub(crate) fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let (began, mut pause) = (Instant::now(), Duration::from_millis(5));
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(200));
    }
}

#[track_caller]
pub(crate) fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

pub(crate) fn is_alive(pid: u32) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"));
    stat.is_ok_and(|stat| !stat.rsplit(") ").next().unwrap().starts_with('Z'))
}

pub(crate) fn send_signal(pid: u32, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

/// The process id that shell code has written, or will write, into a file of the user's.
#[track_caller]
pub(crate) fn pid_in(user: &Sandbox, file: &str) -> u32 {
    eventually(&format!("{file} holds a pid"), || user.read(file).strip_suffix('\n')?.parse().ok())
}

/// A port on loopback that is free now.
pub(crate) fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
