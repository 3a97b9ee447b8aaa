//! What shims and the agent ask of a node's tracer: a line of JSON each way, on a Unix socket without a file.
//!
//! Any user can reach such a socket, or take its name, so each side checks that the other is the same user.

use super::is_tracer;
use crate::{proc, stacks::Capture};
use rustix::{net::sockopt::socket_peercred, process::geteuid};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    io::{self, BufRead, BufReader, Read, Write},
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixListener, UnixStream},
    },
    time::Duration,
};

/// A shim gives up only on a tracer that is stopped or stuck, but a user waits for the agent.
const SHIMS_PATIENCE: Duration = Duration::from_secs(60);
const PATIENCE: Duration = Duration::from_secs(10);
const REQUEST_BYTES: u64 = 100;

/// Each names a process.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Request {
    Trace(i32),
    Capture(i32),
    LetGo(i32),
}

pub(super) fn address(name: &str) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("rmproxy-tracer-{name}"))
}

fn check_user(stream: &UnixStream) -> io::Result<()> {
    let is_own = socket_peercred(stream)?.uid == geteuid();
    if is_own { Ok(()) } else { Err(io::Error::other("another user has the tracer's socket")) }
}

/// The outer error is for no answer, and the inner one is the tracer's.
pub(super) fn ask<T: DeserializeOwned>(address: &SocketAddr, request: &Request) -> io::Result<io::Result<T>> {
    let stream = UnixStream::connect_addr(address)?;
    check_user(&stream)?;
    stream.set_read_timeout(Some(if matches!(request, Request::Trace(_)) { SHIMS_PATIENCE } else { PATIENCE }))?;
    send(&stream, request)?;
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line)?;
    let answer: Result<T, (Option<i32>, String)> = serde_json::from_str(&line)?;
    Ok(answer.map_err(|(code, message)| code.map_or_else(|| io::Error::other(message), io::Error::from_raw_os_error)))
}

fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line)
}

/// The next request of this user's, and the stream for its answer.
pub(super) fn accept(listener: &UnixListener) -> io::Result<(Request, UnixStream)> {
    let (stream, _) = listener.accept()?;
    check_user(&stream)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let mut line = String::new();
    BufReader::new((&stream).take(REQUEST_BYTES)).read_line(&mut line)?;
    Ok((serde_json::from_str(&line)?, stream))
}

pub(super) fn answer(stream: &UnixStream, result: io::Result<impl Serialize>) {
    _ = send(stream, &result.map_err(|error| (error.raw_os_error(), error.to_string())));
}

fn ask_tracer<T: DeserializeOwned>(tracer: i32, request: &Request) -> Option<io::Result<T>> {
    let silent = |_| Err(io::Error::other("the tracer of --backtrace does not answer, as when the job is suspended"));
    is_tracer(tracer).then(|| ask(&address(&tracer.to_string())?, request).unwrap_or_else(silent))
}

/// The threads of a process, from the one that traces it. `None` if that is not the tracer of `backtrace`. It blocks.
pub(crate) fn capture_through_shim(tracer: i32, pid: i32) -> Option<io::Result<Capture>> {
    ask_tracer(tracer, &Request::Capture(pid))
}

/// Frees a process for a debugger, if the tracer of `backtrace` has it. That takes it back when the debugger has left.
/// It blocks.
pub(crate) fn let_go(pid: i32) -> io::Result<()> {
    proc::tracer(pid).and_then(|tracer| ask_tracer(tracer, &Request::LetGo(pid))).unwrap_or(Ok(()))
}
