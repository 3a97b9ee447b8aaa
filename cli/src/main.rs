//! `proxyctl`: a client of the protocol like any other, and the way to start the daemon.

mod arguments;
mod commands;
mod deploying;
mod exit;
mod foreign_flags;
mod interrupts;
mod job_flags;
mod job_source;
mod local_daemon;
mod piped_input;
mod routes;
mod terminal;
mod watch;

use arguments::{Arguments, Command, DaemonCommand};
use clap::Parser;
use exit::Exit;
use std::process::ExitCode;

/// glibc would give each thread a heap of its own, and hand each chunk of a log's pages back to the
/// kernel only to fault them in again.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn tune_allocator() {
    for (option, value) in
        [(libc::M_ARENA_MAX, 1), (libc::M_MMAP_THRESHOLD, 1 << 20), (libc::M_TRIM_THRESHOLD, 4 << 20)]
    {
        // SAFETY: no other thread runs yet.
        unsafe { libc::mallopt(option, value) };
    }
}

fn main() -> ExitCode {
    #[cfg(feature = "server")]
    if let Some(code) = rmproxy_agent::shim::run_if_named().or_else(rmproxy_agent::stacks::run_if_named) {
        return code;
    }
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    tune_allocator();
    // Before the arguments are parsed, whose code would stay in its memory.
    #[cfg(feature = "server")]
    if let Some(code) = rmproxy_agent::run_if_named() {
        return code;
    }
    // The hub's two ends have no user to tell of a failure: the command that needs them takes another way.
    if let Some(ended) = rmproxy_client::link::hub::run_if_named(tokio::io::stdout()) {
        return if ended.is_ok() { ExitCode::SUCCESS } else { exit::OWN_FAILURE.into() };
    }
    let parsed = Arguments::try_parse();
    if let Some(error) = foreign_flags::find(parsed.is_ok()) {
        terminal::report(&error, false);
        return exit::OWN_FAILURE.into();
    }
    let Arguments { mut options, mut command } = match parsed {
        Ok(arguments) => arguments,
        Err(usage) => {
            let usage = arguments::help::arranged(usage);
            let _ = usage.print();
            return if usage.use_stderr() { exit::OWN_FAILURE.into() } else { ExitCode::SUCCESS };
        }
    };
    // The other commands that submit a job read their standard input themselves.
    if let Command::Daemon(DaemonCommand::Run { submission, .. } | DaemonCommand::Submit(submission)) = &mut command {
        submission.source.takes_input = !submission.flags.names_stdin();
    }
    let outcome =
        options.enter_project(&command).map_err(Exit::from).and_then(|()| commands::execute(&options, command));
    terminal::spinner::hide();
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(Exit::Code(code)) => code.into(),
        Err(Exit::Failed(error)) => {
            terminal::report(&error, options.json);
            exit::OWN_FAILURE.into()
        }
    }
}
