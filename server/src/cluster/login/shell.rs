//! Runs the user's shell, and reads what a program that it starts would inherit.

use crate::{
    limits,
    sys::{
        file_threads::blocking_on,
        inheritance::{Inheritance, Limit, RawEnvironment, read_limits, read_variables},
        process::{Environment, set_umask},
    },
};
use rmproxy_adapters::Ending;
use rustix::process::{Pid, Signal, kill_process_group};
use std::{
    io,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
    time::timeout,
};

/// Separates what start-up files print from the answer's parts.
const MARK: &str = "rmproxy-environment-follows";
/// A user with no login file has all their settings in `.bashrc`, and release 0.1.0 gave those to jobs.
const LONE_BASHRC: &str = "[ -e ~/.bash_profile ] || [ -e ~/.bash_login ] || [ -e ~/.profile ] || . ~/.bashrc";

/// Which start-up files the shell reads.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::cluster) enum Start {
    /// Those of `ssh HOST COMMAND`.
    Command,
    /// Those of a login, without the parts for people.
    Login,
    /// Those of `ssh HOST`.
    InteractiveLogin,
}

/// What a shell is started with.
#[derive(Clone)]
pub(in crate::cluster) struct Shell {
    pub home: PathBuf,
    pub env: Environment,
    pub umask: Option<u32>,
    pub inheritance: Arc<Inheritance>,
}

/// What it then passes on.
pub(in crate::cluster) struct Passed {
    pub variables: RawEnvironment,
    pub limits: Vec<Limit>,
    pub umask: Option<u32>,
    pub group: Option<Group>,
}

/// A primary group.
pub(in crate::cluster) struct Group {
    pub id: u32,
    pub name: String,
}

impl Shell {
    pub(in crate::cluster) fn program(&self) -> &str {
        self.env.get("SHELL").filter(|shell| !shell.is_empty()).map_or("/bin/sh", String::as_str)
    }

    /// The error is `Interrupted` only if the shell hung.
    pub(in crate::cluster) async fn ask(&self, start: Start) -> Result<Passed, Ending> {
        let hung = || Ending::Interrupted(format!("did not finish within {} s", limits::LOGIN_SHELL_TIMEOUT.as_secs()));
        let shell = self.clone();
        let spawning = timeout(limits::LOGIN_SHELL_TIMEOUT, blocking_on(&self.home, move || shell.spawn(start)));
        let mut child = spawning.await.map_err(|_| hung())?.map_err(|error| Ending::NotStarted(error.to_string()))?;
        // Also on its input, for csh, and for a start-up file that ends in `exec zsh`.
        if let Some(mut input) = child.stdin.take() {
            _ = input.write_all(format!(" {}\n", self.question()).as_bytes()).await;
        }
        let Ok(finished) = timeout(limits::LOGIN_SHELL_TIMEOUT, output_until_exit(&mut child)).await else {
            child.id().and_then(|pid| Pid::from_raw(pid as i32)).map(|group| kill_process_group(group, Signal::KILL));
            return Err(hung());
        };
        let (code, output) = finished.map_err(|error| Ending::NotStarted(error.to_string()))?;
        read_answer(&output).filter(|_| code == 0).ok_or(Ending::Exited(code))
    }

    fn is_csh(&self) -> bool {
        self.program().ends_with("csh")
    }

    /// Code for every shell. `env` goes past aliases, and `exec` past the logout files.
    fn question(&self) -> String {
        let no_history = if self.is_csh() { "unset savehist; " } else { "" };
        let settings = "umask; /usr/bin/env cat /proc/self/limits; /usr/bin/env id -gn; /usr/bin/env id -g";
        format!("{no_history}echo {MARK}; {settings}; echo {MARK}; exec /usr/bin/env -0")
    }

    fn spawn(&self, start: Start) -> io::Result<Child> {
        let (mut command, question) = (Command::new(self.program()), self.question());
        let name = Path::new(self.program()).file_name().unwrap_or_default().to_string_lossy();
        match start {
            Start::Command => command.args(["-c", &question]),
            // csh takes no other option with -l.
            Start::Login => command.arg("-l"),
            Start::InteractiveLogin if self.is_csh() => command.arg0(format!("-{name}")).arg("-i"),
            Start::InteractiveLogin if name == "bash" => {
                command.args(["-l", "-i", "-c", &format!("{LONE_BASHRC}; {question}")])
            }
            Start::InteractiveLogin => command.args(["-l", "-i", "-c", &question]),
        };
        command.env_clear().envs(&self.env).current_dir(&self.home).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        self.inheritance.pass_to(command.as_std_mut());
        set_umask(command.as_std_mut(), self.umask.unwrap_or(0o022));
        // SAFETY: it makes one plain system call. Without it, the shell would reach for the terminal of `proxyctl serve`.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        command.spawn()
    }
}

/// It does not wait for the end of the output, which an agent that a start-up file has started keeps open.
async fn output_until_exit(child: &mut Child) -> io::Result<(i32, Vec<u8>)> {
    let pipe = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let (mut pipe, mut output) = (pipe.take(limits::LOGIN_OUTPUT_BYTES), Vec::new());
    let status = loop {
        tokio::select! {
            status = child.wait() => break status?,
            read = pipe.read_buf(&mut output) => if read? == 0 { break child.wait().await? },
        }
    };
    while let Ok(Ok(1..)) = timeout(limits::HUNG_TICK, pipe.read_buf(&mut output)).await {}
    Ok((status.code().unwrap_or(-1), output))
}

fn read_answer(output: &[u8]) -> Option<Passed> {
    let (before, variables) = split_at_last_mark(output)?;
    let settings = String::from_utf8_lossy(split_at_last_mark(before)?.1);
    Some(Passed {
        variables: read_variables(variables),
        limits: read_limits(&settings),
        umask: settings.lines().find_map(|line| u32::from_str_radix(line, 8).ok()).filter(|umask| *umask <= 0o777),
        group: read_group(&settings),
    })
}

fn read_group(settings: &str) -> Option<Group> {
    let mut lines = settings.lines().rev();
    Some(Group { id: lines.next()?.parse().ok()?, name: lines.next()?.into() })
}

/// Whether a start-up file took the code on the shell's input for a person's answer, and made this value of it.
pub(super) fn holds_question(value: &[u8]) -> bool {
    value.windows(MARK.len()).any(|window| window == MARK.as_bytes())
}

fn split_at_last_mark(output: &[u8]) -> Option<(&[u8], &[u8])> {
    let mark = format!("{MARK}\n");
    let start = output.windows(mark.len()).rposition(|window| window == mark.as_bytes())?;
    Some((&output[..start], &output[start + mark.len()..]))
}
