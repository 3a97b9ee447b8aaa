//! A channel to a program, on pipes or on a terminal.

use crate::{
    channel::{Channel, Control, Output},
    keeper::{Group, Keeper},
    messages::Launch,
};
use pty_process::{OwnedReadPty, Pty, Size};
use rmproxy_protocol::{
    Error, ErrorKind,
    channel::{ChannelEnd, TerminalSize},
    messages::Stream,
    reading::quoted,
};
use rustix::{
    fs::Mode,
    process::{Pid, Signal},
};
use std::{
    ffi::OsString,
    io,
    os::{fd::AsFd, unix::process::ExitStatusExt},
    process::{ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};
use tokio::{
    io::AsyncReadExt,
    process::{Child, Command},
    sync::mpsc,
    time::timeout,
};

/// What a shell gives for a program that it cannot run, and for one that it cannot find.
const NOT_RUNNABLE: i32 = 126;
const NOT_FOUND: i32 = 127;
/// After its program has ended, a terminal that something in the background holds is read until it is this quiet...
const LAST_OUTPUT_WAIT: Duration = Duration::from_millis(100);
/// ...or has given more than a terminal can hold.
const LAST_OUTPUT_BYTES: u64 = 128 << 10;

struct Started {
    child: Child,
    group: Group,
    terminal: Option<Pty>,
}

pub(crate) async fn run(launch: Launch, channel: Channel, keeper: Arc<Keeper>) -> ChannelEnd {
    let node = channel.output.node().to_owned();
    // On a thread, since the program's folder may hang.
    let started = match tokio::task::spawn_blocking(move || start(&launch, &keeper, &node)).await {
        Ok(Ok(started)) => started,
        Ok(Err(end)) => return *end,
        Err(error) => return ErrorKind::Internal.error(error.to_string()).into(),
    };
    let Started { mut child, group, terminal } = started;
    let status = match terminal {
        Some(terminal) => on_terminal(&mut child, &group, terminal, channel).await,
        None => on_pipes(&mut child, &group, channel).await,
    };
    match status {
        Ok(status) => {
            group.release();
            ChannelEnd { exit_code: status.code(), signal: status.signal(), error: None }
        }
        Err(error) => ErrorKind::Internal.error(format!("cannot follow the program: {error}")).into(),
    }
}

fn start(launch: &Launch, keeper: &Arc<Keeper>, node: &str) -> Result<Started, Box<ChannelEnd>> {
    let Launch { program, cwd, .. } = launch;
    if let Err(cause) = rustix::fs::access(format!("{cwd}/."), rustix::fs::Access::EXEC_OK) {
        let error =
            ErrorKind::NotFound.error(format!("cannot enter {cwd} on {node}: {}", io::Error::from(cause).kind()));
        return Err(Box::new(error.hint("name a folder with --cwd; a project's is made by `proxyctl sync`").into()));
    }
    let started = spawn(launch).and_then(|(child, terminal)| {
        let leader = child.id().and_then(|pid| Pid::from_raw(pid.cast_signed())).ok_or(io::ErrorKind::Other)?;
        Ok(Started { group: keeper.keep(leader)?, child, terminal })
    });
    started.map_err(|cause| {
        let (code, error) = cannot_run(program, node, &cause);
        Box::new(ChannelEnd { exit_code: Some(code), ..error.into() })
    })
}

fn cannot_run(program: &str, node: &str, cause: &io::Error) -> (i32, Error) {
    if cause.kind() != io::ErrorKind::NotFound {
        return (NOT_RUNNABLE, ErrorKind::Storage.error(format!("cannot run {} on {node}: {cause}", quoted(program))));
    }
    let error = ErrorKind::NotFound.error(format!("there is no program {} on {node}", quoted(program)));
    (NOT_FOUND, error.hint("no shell reads the command; for pipes, patterns or `module`, use `-- bash -c '...'`"))
}

fn spawn(launch: &Launch) -> io::Result<(Child, Option<Pty>)> {
    let is_of_node = |name: &OsString| launch.node_variables.iter().any(|it| name == it.as_str());
    let of_node = std::env::vars_os().filter(|(name, _)| is_of_node(name));
    let env = launch.env.iter().map(|(name, value)| (name.into(), value.into())).chain(of_node);
    let umask = Mode::from_raw_mode(launch.umask);
    let ignored: &[_] = if launch.is_in_job { &[libc::SIGUSR1, libc::SIGUSR2] } else { &[] };
    let inherit = move || {
        rustix::process::umask(umask);
        // SAFETY: no handler is installed.
        ignored.iter().for_each(|signal| _ = unsafe { libc::signal(*signal, libc::SIG_IGN) });
    };
    let Some(size) = launch.terminal else {
        let mut command = Command::new(&launch.program);
        command.args(&launch.args).env_clear().envs(env).current_dir(&launch.cwd);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let prepare = move || {
            inherit();
            Ok(rustix::process::setsid().map(drop)?)
        };
        // SAFETY: it makes plain system calls.
        return Ok((unsafe { command.pre_exec(prepare) }.spawn()?, None));
    };
    let (terminal, device) = pty_process::open().map_err(io_error)?;
    terminal.resize(Size::new(size.rows, size.columns)).map_err(io_error)?;
    let command = pty_process::Command::new(&launch.program).args(&launch.args).env_clear().envs(env);
    let prepare = move || {
        inherit();
        Ok(())
    };
    // SAFETY: it makes plain system calls.
    let child = unsafe { command.current_dir(&launch.cwd).pre_exec(prepare) }.spawn(device).map_err(io_error)?;
    Ok((child, Some(terminal)))
}

fn io_error(error: pty_process::Error) -> io::Error {
    if let pty_process::Error::Io(error) = error { error } else { io::Error::other(error.to_string()) }
}

/// As under ssh, it lasts until the program has ended and nothing holds its output any more.
async fn on_pipes(child: &mut Child, group: &Group, channel: Channel) -> io::Result<ExitStatus> {
    let Channel { input, output, controls } = channel;
    let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        unreachable!("all three are piped");
    };
    let ending = async {
        _ = tokio::join!(output.copy_from(Stream::Stdout, stdout), output.copy_from(Stream::Stderr, stderr));
        child.wait().await
    };
    tokio::select! {
        status = ending => status,
        (_, never) = async { tokio::join!(input.copy_to(stdin), obey(controls, group, |_| ())) } => never,
    }
}

async fn on_terminal(child: &mut Child, group: &Group, terminal: Pty, channel: Channel) -> io::Result<ExitStatus> {
    let Channel { input, output, controls } = channel;
    let master = terminal.as_fd().try_clone_to_owned()?;
    let resize = |TerminalSize { rows: ws_row, columns: ws_col }| {
        _ = rustix::termios::tcsetwinsize(
            &master,
            rustix::termios::Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 },
        );
    };
    let (reader, writer) = terminal.into_split();
    tokio::select! {
        status = show_until_exit(child, reader, &output) => status,
        (_, never) = async { tokio::join!(input.copy_to(writer), obey(controls, group, resize)) } => never,
    }
}

async fn show_until_exit(child: &mut Child, mut terminal: OwnedReadPty, output: &Output) -> io::Result<ExitStatus> {
    let mut buffer = [0; 4 << 10];
    let status = loop {
        tokio::select! {
            status = child.wait() => break status,
            Ok(length @ 1..) = terminal.read(&mut buffer) => output.send(Stream::Stdout, &buffer[..length]).await,
        }
    };
    let mut rest = terminal.take(LAST_OUTPUT_BYTES);
    while let Ok(Ok(length @ 1..)) = timeout(LAST_OUTPUT_WAIT, rest.read(&mut buffer)).await {
        output.send(Stream::Stdout, &buffer[..length]).await;
    }
    status
}

/// It never returns.
async fn obey<T>(mut controls: mpsc::UnboundedReceiver<Control>, group: &Group, resize: impl Fn(TerminalSize)) -> T {
    while let Some(control) = controls.recv().await {
        match control {
            Control::Resize(size) => resize(size),
            Control::Signal(signal) => {
                Signal::from_named_raw(signal.number()).into_iter().for_each(|it| group.signal(it))
            }
        }
    }
    std::future::pending().await
}
