//! `proxyctl`: a client of the protocol like any other, and the way to start the daemon.

mod arguments;
mod commands;
mod exit;
mod job_flags;
mod job_source;
mod link;
mod terminal;
mod watch;

use arguments::Arguments;
use clap::Parser;
use exit::Exit;
use std::process::ExitCode;

fn main() -> ExitCode {
    let Arguments { options, command } = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { exit::OWN_FAILURE.into() } else { ExitCode::SUCCESS };
        }
    };
    let outcome = commands::execute(&options, command);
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
