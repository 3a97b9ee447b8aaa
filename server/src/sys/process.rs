//! Runs one program to its end, with a deadline and a cap on its output.

use super::{
    file_threads::{blocking_on, checkpoint},
    inheritance::Inheritance,
    programs::locate_program,
};
use crate::limits;

use rmproxy_adapters::{Ending, Output};
use rmproxy_protocol::{Diagnostic, Walltime};
use rustix::{
    fs::{MemfdFlags, memfd_create},
    process::{Pid, Signal, kill_process_group},
};
use std::{
    collections::BTreeMap,
    io::{self, Seek, Write},
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::Stdio,
    sync::Arc,
    time::Duration,
};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
};

/// So much of the end of a command's complaints is searched for the words at which it is stopped.
const LAST_WORDS_BYTES: usize = 1 << 10;

pub(crate) type Environment = BTreeMap<String, String>;

/// The client whose job a command submits, and whose surroundings the job inherits.
#[derive(Clone)]
pub(crate) struct Caller {
    pub env: Arc<Environment>,
    pub cwd: String,
    pub umask: u32,
    pub origin: Origin,
}

/// The process that has connected. Its client may since have set another environment or umask for its jobs.
#[derive(Clone, Default)]
pub(crate) struct Origin {
    /// The first that were configured, which `proxyctl` does with its own.
    pub env: Option<Arc<Environment>>,
    pub umask: Option<u32>,
    /// The client has since configured another environment.
    pub is_env_replaced: bool,
    pub inheritance: Arc<Inheritance>,
    /// It came through SSH, and has yet to get what the user's login shell sets.
    pub lacks_login: bool,
    /// What of that could not be found out, or cannot be passed on.
    pub login_warnings: Arc<[Diagnostic]>,
}

impl Caller {
    /// Whether its jobs get the variables of the process that has connected, and not a set that the client made up.
    pub(crate) fn has_original_env(&self) -> bool {
        self.origin.env.is_some() && !self.origin.is_env_replaced
    }

    /// What a child inherits from it, without the variables that `is_hidden` names.
    pub(crate) fn inheritance(&self, is_hidden: impl Fn(&str) -> bool) -> Inheritance {
        let mut inheritance = Inheritance::clone(&self.origin.inheritance);
        inheritance
            .raw_variables
            .retain(|(name, _)| self.has_original_env() && !is_hidden(&String::from_utf8_lossy(name)));
        inheritance
    }

    /// Whether the user is on this machine through SSH.
    pub(crate) fn is_remote(&self) -> bool {
        self.origin.env.as_ref().is_some_and(|env| env.contains_key("SSH_CONNECTION"))
    }
}

pub(crate) fn own_environment() -> Environment {
    let text =
        |(name, value): (std::ffi::OsString, std::ffi::OsString)| name.into_string().ok().zip(value.into_string().ok());
    std::env::vars_os().filter_map(text).collect()
}

pub(crate) struct Invocation {
    pub program: String,
    /// Where to look for the program. It need not be the PATH in `env`.
    pub path: Option<String>,
    pub args: Vec<String>,
    pub stdin: Option<Vec<u8>>,
    pub env: Environment,
    pub cwd: String,
    pub umask: Option<u32>,
    pub inheritance: Inheritance,
}

/// A running program and its standard streams.
pub(crate) struct Piped {
    pub process: Group,
    pub input: ChildStdin,
    pub output: ChildStdout,
    pub messages: ChildStderr,
}

impl Invocation {
    /// Dropping the future kills the program.
    pub(crate) async fn run(self, timeout: Duration) -> Output {
        self.run_with(timeout, true, &[]).await
    }

    /// For a submit command, which goes on if the daemon exits. It is killed when it complains with one of `stop_at`.
    pub(crate) async fn run_to_end(self, timeout: Duration, stop_at: &[&str]) -> Output {
        self.run_with(timeout, false, stop_at).await
    }

    async fn run_with(self, timeout: Duration, kill_on_drop: bool, stop_at: &[&str]) -> Output {
        let mut output =
            Output { program: self.program.clone(), ending: Ending::Exited(0), stdout: vec![], stderr: vec![] };
        output.ending = match self.start(timeout, kill_on_drop, Stdio::null).await {
            Ok(group) => finish(group, timeout, stop_at, &mut output).await,
            Err(ending) => ending,
        };
        output
    }

    /// For a program that is talked to for as long as it runs. It ends by itself with its input, also if the daemon dies.
    pub(crate) async fn start_piped(self, timeout: Duration) -> Result<Piped, String> {
        let mut process = self.start(timeout, false, Stdio::piped).await.map_err(|ending| match ending {
            Ending::NotStarted(why) | Ending::Interrupted(why) => why,
            Ending::Exited(code) => format!("exit code {code}"),
        })?;
        let child = &mut process.leader;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((input, output), messages) = pipes.ok_or("it has no pipes")?;
        Ok(Piped { process, input, output, messages })
    }

    /// `no_input` is the program's standard input if it was given none.
    async fn start(self, timeout: Duration, kill_on_drop: bool, no_input: fn() -> Stdio) -> Result<Group, Ending> {
        let found = tokio::time::timeout(timeout, locate_program(&self.program, self.path.as_deref())).await;
        let found = found.map_err(|_| Ending::NotStarted("a folder on the PATH does not answer".into()))?;
        let program = found.ok_or_else(|| Ending::NotStarted("it is not on the PATH".into()))?;
        let place = if self.cwd == "/" { program.clone() } else { self.cwd.clone().into() };
        let spawning =
            blocking_on(&place, move || self.spawn(program, no_input).map(|leader| Group { leader, kill_on_drop }));
        match tokio::time::timeout(timeout, spawning).await {
            Ok(spawned) => spawned.map_err(|error| Ending::NotStarted(error.to_string())),
            // Not `NotStarted`: the thread may be stuck in the very call that starts it.
            Err(_) => Err(Ending::Interrupted(format!("was held up by {}, which does not answer", place.display()))),
        }
    }

    fn spawn(self, program: PathBuf, no_input: fn() -> Stdio) -> io::Result<Child> {
        let mut command = Command::new(program);
        // A file, not a pipe: if the daemon dies now, the scheduler must not get half a script.
        let stdin = self.stdin.map(|bytes| {
            let mut file = std::fs::File::from(memfd_create("stdin", MemfdFlags::CLOEXEC)?);
            file.write_all(&bytes).and_then(|()| file.rewind()).map(|()| Stdio::from(file))
        });
        command.args(self.args).env_clear().envs(self.env).process_group(0);
        self.inheritance.pass_to(command.as_std_mut());
        command.stdin(stdin.transpose()?.unwrap_or_else(no_input)).stdout(Stdio::piped()).stderr(Stdio::piped());
        spawn_in(&mut command, &self.cwd, self.umask.unwrap_or(0o077))
    }
}

/// A program's process group. All of it is killed, because many sites wrap the scheduler's commands in scripts.
pub(crate) struct Group {
    leader: Child,
    kill_on_drop: bool,
}

impl Group {
    pub(crate) async fn wait_or_kill(mut self, patience: Duration) {
        self.kill_on_drop = tokio::time::timeout(patience, self.leader.wait()).await.is_err();
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // A leader that has been waited for has no id.
        let group = self.leader.id().filter(|_| self.kill_on_drop).and_then(|pid| Pid::from_raw(pid as i32));
        group.map(|group| kill_process_group(group, Signal::KILL));
    }
}

/// Setting the directory and umask in the child takes a full fork, which is nearly half of the daemon's
/// work for a submit. A thread that has its own can pass them on instead, except in most containers.
fn spawn_in(command: &mut Command, cwd: &str, umask: u32) -> io::Result<Child> {
    // SAFETY: it separates only this thread's directory and umask, and both are put back.
    if unsafe { libc::unshare(libc::CLONE_FS) } != 0 {
        set_umask(command.current_dir(cwd).as_std_mut(), umask);
        return command.spawn();
    }
    let own_cwd = std::env::current_dir().unwrap_or_else(|_| "/".into());
    std::env::set_current_dir(cwd)?;
    let own_umask = rustix::process::umask(rustix::fs::Mode::from_raw_mode(umask));
    // Entering the directory may have hung for longer than anybody waited.
    let child = checkpoint().and_then(|()| command.spawn());
    rustix::process::umask(own_umask);
    _ = std::env::set_current_dir(own_cwd);
    child
}

pub(crate) fn set_umask(command: &mut std::process::Command, umask: u32) {
    use std::os::unix::process::CommandExt;
    // SAFETY: `umask` is async-signal-safe.
    unsafe {
        command.pre_exec(move || {
            rustix::process::umask(rustix::fs::Mode::from_raw_mode(umask));
            Ok(())
        });
    }
}

async fn finish(mut group: Group, timeout: Duration, stop_at: &[&str], output: &mut Output) -> Ending {
    let child = &mut group.leader;
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let finishing = async {
        tokio::try_join!(collect(stdout, &[], &mut output.stdout), collect(stderr, stop_at, &mut output.stderr))?;
        child.wait().await
    };
    let ending = match tokio::time::timeout(timeout, finishing).await {
        Ok(Ok(status)) => {
            let killed =
                || Ending::Interrupted(format!("was killed by signal {}", status.signal().unwrap_or_default()));
            return status.code().map_or_else(killed, Ending::Exited);
        }
        Ok(Err(error)) if error.kind() == io::ErrorKind::Interrupted => Ending::retrying(),
        Ok(Err(error)) => Ending::Interrupted(format!("was stopped: {error}")),
        Err(_) => Ending::Interrupted(format!("did not answer within {}", Walltime::from_seconds(timeout.as_secs()))),
    };
    group.kill_on_drop = true;
    ending
}

/// Fails as `Interrupted` as soon as the latest output holds one of `stop_at`.
async fn collect(pipe: Option<impl AsyncRead + Unpin>, stop_at: &[&str], bytes: &mut Vec<u8>) -> io::Result<()> {
    let Some(mut pipe) = pipe.map(|pipe| pipe.take(limits::COMMAND_OUTPUT_BYTES)) else { return Ok(()) };
    while !stop_at.is_empty() && pipe.read_buf(bytes).await? > 0 {
        let said = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(LAST_WORDS_BYTES)..]);
        if stop_at.iter().any(|words| said.contains(words)) {
            return Err(io::ErrorKind::Interrupted.into());
        }
    }
    pipe.read_to_end(bytes).await?;
    if pipe.limit() == 0 {
        return Err(io::Error::other(format!("it printed more than {} MiB", limits::COMMAND_OUTPUT_BYTES >> 20)));
    }
    Ok(())
}
