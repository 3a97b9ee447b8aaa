//! One running attempt of a local job or element.

use super::{fork::fork, placing::Placer};
use crate::{
    limits,
    sys::{
        inheritance::Inheritance,
        process::Environment,
        process_tree::{self, Processes},
    },
};
use jiff::Timestamp;
use rmproxy_adapters::{
    allocation::Placement,
    scheduler::local::{LocalJob, TOKEN_VARIABLE},
};
use rmproxy_protocol::{Signal, State};
use serde::{Deserialize, Serialize};
use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

/// It is also noted in the spool, so that a new queue can take over if this one is killed.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Run {
    pub id: u64,
    pub index: Option<u32>,
    pub attempt: u32,
    pub pid: i32,
    birth: u64,
    pub started: Timestamp,
    /// When it reaches its time limit. A suspension moves it.
    deadline: Option<Timestamp>,
    pub suspended: Option<Timestamp>,
    /// It has been told to end, to become this state, and is killed at that time.
    pub ending: Option<(State, Timestamp)>,
    /// Its part of an allocation's nodes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub placement: Placement,
    /// Its script is told to end first, and tells the ranks. srun would answer a TERM of its own by killing them.
    #[serde(skip)]
    asks_script_first: bool,
}

/// What a job gets from its client. It is kept in memory only, and not in the note of each run.
pub(super) struct Inherited {
    pub script: String,
    pub env: Environment,
    pub umask: u32,
    pub inheritance: Inheritance,
}

fn shared_script(spool: &Path, id: u64) -> PathBuf {
    spool.join(format!("{id}.script"))
}

impl Run {
    /// `report_start` is called in the job's own process, once its files are open.
    pub(super) fn start(
        job: &LocalJob,
        inherited: &Inherited,
        spool: &Path,
        (id, index, attempt): (u64, Option<u32>, u32),
        placed: Option<(&Placer, Placement)>,
        report_start: impl FnOnce(),
    ) -> io::Result<Self> {
        let started = Timestamp::now();
        let deadline = job.time_limit_seconds.and_then(|limit| started.checked_add(Duration::from_secs(limit)).ok());
        let mut run = Self {
            id,
            index,
            attempt,
            pid: 0,
            birth: 0,
            started,
            deadline,
            suspended: None,
            ending: None,
            placement: Vec::new(),
            asks_script_first: placed.is_some() && job.output.is_none(),
        };
        let mut command = run.command(job, inherited, spool);
        if let Some((placer, placement)) = placed {
            let host_file = run.file(spool, "hosts");
            command = command
                .and_then(|mut command| placer.show(job, &placement, &host_file, &mut command).map(|()| command));
            run.placement = placement;
        }
        let forked = command.and_then(|command| fork(|| run.execute(command, job, inherited.umask, report_start)));
        run.pid = forked.inspect_err(|_| run.forget(spool))?;
        run.birth = process_tree::inspect(run.pid).map_or(0, |(_, birth)| birth);
        run.note(job, spool);
        Ok(run)
    }

    fn command(&self, job: &LocalJob, inherited: &Inherited, spool: &Path) -> io::Result<Command> {
        let script = self.file(spool, "script");
        fs::create_dir_all(spool).and_then(|()| self.place_script(&inherited.script, spool, &script))?;
        // The `#!` line is read here, because /tmp may forbid executing files.
        let first_line =
            inherited.script.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or("/bin/sh").trim();
        let mut words = first_line.splitn(2, [' ', '\t']).map(str::trim);
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).arg(script).args(&job.args).env_clear();
        let login = crate::sys::process::own_environment()
            .into_iter()
            .filter(|(name, _)| ["HOME", "USER", "LOGNAME"].contains(&&**name));
        command.envs(login).envs(&inherited.env).env_remove("RMPROXY_ARRAY_INDEX");
        inherited.inheritance.pass_to(&mut command);
        command.env("RMPROXY_JOB_ID", job.id(self.id)).env("RMPROXY_RESTARTS", (self.attempt - 1).to_string());
        command.env(TOKEN_VARIABLE, job.token.to_string());
        command.envs(self.index.map(|index| ("RMPROXY_ARRAY_INDEX", index.to_string())));
        Ok(command)
    }

    /// Opens the job's files and runs its script, in the job's own process. It returns only if that fails.
    fn execute(&self, mut command: Command, job: &LocalJob, umask: u32, report_start: impl FnOnce()) {
        let Ok((stdout, stderr)) = self.open_output(job, umask).map(Option::unzip) else { return };
        let or_null = |file: Option<File>| file.map_or_else(Stdio::null, Stdio::from);
        let execute = || {
            command.stdin(or_null(job.stdin.as_ref().map(File::open).transpose()?));
            command.stdout(or_null(stdout)).stderr(or_null(stderr.as_ref().map(File::try_clone).transpose()?));
            if stderr.is_none() && !self.placement.is_empty() {
                // Until the script has opened its own files, the allocation's log gets its complaints.
                command.stderr(Stdio::inherit());
            }
            std::env::set_current_dir(&job.cwd)?;
            report_start();
            rustix::process::umask(rustix::fs::Mode::from_raw_mode(umask));
            Err::<(), _>(command.exec())
        };
        if let (Err(error), Some(mut file)) = (execute(), stderr) {
            _ = writeln!(file, "rmproxy: cannot start the job's script: {error}");
        }
    }

    /// The elements of an array get links to one file, since a sweep's script holds its whole table.
    fn place_script(&self, text: &str, spool: &Path, script: &Path) -> io::Result<()> {
        if self.index.is_none() {
            return fs::write(script, text);
        }
        let shared = shared_script(spool, self.id);
        _ = fs::remove_file(script);
        if fs::hard_link(&shared, script).is_err() {
            fs::write(script, text)?;
            // Only a file that is whole is shared. Without links, each element gets a copy.
            _ = fs::hard_link(script, &shared);
        }
        Ok(())
    }

    /// Removes what the elements of a job that has ended shared.
    pub(super) fn forget_job(spool: &Path, id: u64) {
        _ = fs::remove_file(shared_script(spool, id));
    }

    fn open_output(&self, job: &LocalJob, umask: u32) -> io::Result<Option<(File, File)>> {
        let Some(output) = &job.output else { return Ok(None) };
        let open = |path: &rmproxy_adapters::OutputPath| {
            let path = path.resolve(Some(&job.id(self.id)), self.index);
            let is_new = !Path::new(&path).exists();
            let file = File::options().create(true).append(true).open(path)?;
            if is_new {
                file.set_permissions(fs::Permissions::from_mode(0o666 & !umask))?;
            } else if self.attempt == 1 && file.metadata()?.is_file() {
                file.set_len(0)?;
            }
            io::Result::Ok(file)
        };
        Ok(Some((open(&output.stdout)?, open(&output.stderr)?)))
    }

    fn file(&self, spool: &Path, extension: &str) -> PathBuf {
        spool.join(format!("{}-{}.{extension}", self.id, self.index.unwrap_or_default()))
    }

    pub(super) fn note(&self, job: &LocalJob, spool: &Path) {
        _ = fs::write(self.file(spool, "json"), serde_json::to_vec(&(self, job)).unwrap_or_default());
    }

    /// Its script has left a mark beside itself, after a checkpoint.
    pub(super) fn asks_to_run_again(&self, spool: &Path) -> bool {
        self.file(spool, "again").exists()
    }

    pub(super) fn forget(&self, spool: &Path) {
        for extension in ["script", "json", "again", "hosts"] {
            _ = fs::remove_file(self.file(spool, extension));
        }
    }

    /// The runs that an earlier queue left alive. All else is cleared from the spool.
    pub(super) fn left_in(spool: &Path) -> Vec<(Self, LocalJob)> {
        let paths: Vec<_> =
            crate::sys::files::names_in(spool).unwrap_or_default().iter().map(|name| spool.join(name)).collect();
        let noted =
            paths.iter().filter_map(|path| serde_json::from_slice::<(Self, LocalJob)>(&fs::read(path).ok()?).ok());
        let alive: Vec<_> = noted.filter(|(run, _)| run.is_alive()).collect();
        for path in paths
            .iter()
            .filter(|path| !alive.iter().any(|(run, _)| run.file(spool, "json") == path.with_extension("json")))
        {
            _ = fs::remove_file(path);
        }
        alive
    }

    /// `None` outside an allocation.
    pub(super) fn node_list(&self) -> Option<String> {
        let hosts: Vec<_> = self.placement.iter().map(|share| share.host.as_str()).collect();
        (!hosts.is_empty()).then(|| hosts.join(","))
    }

    pub(super) fn is_alive(&self) -> bool {
        process_tree::inspect(self.pid).is_some_and(|(_, birth)| birth == self.birth)
    }

    pub(super) fn suspend(&mut self, processes: &Processes) {
        processes.signal_tree(self.pid, Signal::STOP);
        self.suspended.get_or_insert_with(Timestamp::now);
    }

    pub(super) fn resume(&mut self, processes: &Processes) {
        processes.signal_tree(self.pid, Signal::CONT);
        if let Some(since) = self.suspended.take() {
            self.deadline =
                self.deadline.and_then(|time| time.checked_add(Timestamp::now().duration_since(since)).ok());
        }
    }

    /// As Slurm does: CONT, TERM, and after a while KILL.
    pub(super) fn end_as(&mut self, state: State, processes: &Processes) {
        match &mut self.ending {
            Some((reason, _)) if *reason == State::Queued => *reason = state,
            Some(_) => {}
            None if self.asks_script_first && self.suspended.is_none() => {
                process_tree::send(self.pid, Signal::TERM);
                self.ending = Timestamp::now().checked_add(limits::KILL_WAIT).ok().map(|time| (state, time));
            }
            None => {
                self.resume(processes);
                // The script first, and its children as they are then: it may be starting the program.
                process_tree::send(self.pid, Signal::TERM);
                let processes = Processes::list();
                processes.children(self.pid).iter().for_each(|&child| processes.signal_tree(child, Signal::TERM));
                self.ending = Timestamp::now().checked_add(limits::KILL_WAIT).ok().map(|time| (state, time));
            }
        }
    }

    /// When it next needs the queue to act.
    pub(super) fn next_deadline(&self) -> Option<Timestamp> {
        self.ending.map(|(_, kill)| kill).or(self.deadline.filter(|_| self.suspended.is_none()))
    }

    pub(super) fn keep_time(&mut self) {
        match self.ending {
            _ if self.next_deadline().is_none_or(|time| time > Timestamp::now()) => {}
            Some((state, _)) if self.asks_script_first => {
                (self.asks_script_first, self.ending) = (false, None);
                self.end_as(state, &Processes::list());
            }
            Some(_) => Processes::list().signal_tree(self.pid, Signal::KILL),
            None => self.end_as(State::Timeout, &Processes::list()),
        }
    }
}
