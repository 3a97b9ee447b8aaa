//! `build.subscribe`: runs a spec's `build` on this host, for as long as its client listens.

mod places;
mod running;

use crate::{
    daemon::Daemon,
    limits,
    project::{Mirror, Turn, exposed},
    stream::Feed,
    submit::target,
    sys::{
        file_threads::blocking_on, files::absolute, inheritance::Inheritance, process::Environment,
        programs::find_program,
    },
};
use rmproxy_adapters::{
    build_script,
    compilers::{MessageReader, folders_entered},
    job::CheckedSpec,
};
use rmproxy_protocol::{
    Error, ErrorKind, Result, Walltime,
    build::{BuildEnd, BuildItem, BuildParams},
    methods::BuildSubscribe,
};
use running::Running;
use std::{path::PathBuf, process::ExitStatus, sync::Arc, time::Duration};
use tokio::{io::AsyncReadExt, time::timeout};

/// All that running a build takes.
struct Build {
    script: String,
    cwd: PathBuf,
    /// The folders that its commands change to.
    entered: Vec<String>,
    /// A private folder for the script.
    runtime: PathBuf,
    env: Environment,
    umask: u32,
    inheritance: Inheritance,
    time: Walltime,
}

/// Checks the request, and returns the work of building.
pub(crate) async fn build(
    daemon: Arc<Daemon>,
    params: BuildParams,
    feed: Feed<BuildSubscribe>,
) -> Result<impl Future<Output = Option<()>>> {
    let mirror = params.project.as_ref().map(|project| Mirror::of(project, &daemon.places)).transpose()?;
    let build = prepare(&daemon, params, &feed).await?;
    let warning = match mirror.as_ref().filter(|_| build.is_some()) {
        Some(mirror) => exposed::by_build(&daemon, &mirror.root).await,
        None => None,
    };
    Ok(async move {
        if let Some(diagnostic) = warning {
            feed.reserve().await?.send(&BuildItem::Warning { diagnostic });
        }
        let end = match build {
            Some(build) => Box::pin(carry_out(build, mirror, &feed)).await,
            None => BuildEnd::default(),
        };
        feed.reserve().await?.send(&BuildItem::End(end));
        Some(())
    })
}

async fn prepare(daemon: &Daemon, params: BuildParams, feed: &Feed<BuildSubscribe>) -> Result<Option<Build>> {
    let cluster = daemon.catalog.current().await?.resolve(params.cluster.as_deref()).await?;
    let spec = Arc::new(params.spec);
    let spec = CheckedSpec::new(&spec, target(daemon, &cluster, &spec)?.as_ref())?;
    if spec.build.is_none() {
        return Ok(None);
    }
    let (caller, backend) = (daemon.catalog.logged_in(feed.caller()).await, cluster.backend().await?);
    let Some(resolved) = spec.resolve_build(&backend.profile.defaults)? else { return Ok(None) };
    let cwd = absolute(spec.directory(&backend.profile.defaults), &caller.cwd, &daemon.places.home);
    let probed = cwd.clone();
    if !blocking_on(&cwd, move || probed.is_dir()).await {
        let problem = format!("{} is not a folder", cwd.display());
        return Err(ErrorKind::InvalidSpec.in_field("cwd", problem).hint("check the path: it is one on the cluster"));
    }
    let site = &backend.runner.environment;
    let mut env = site.extend(&caller.env);
    if !resolved.inherit_env {
        env.retain(|name, _| ["HOME", "USER", "LOGNAME", "SHELL"].contains(&name.as_str()));
        env.extend(site.variables().get("PATH").map(|path| ("PATH".into(), path.clone())));
    }
    env.insert("PWD".into(), cwd.to_string_lossy().into());
    let script = build_script(&resolved, &backend.profile);
    let time = resolved.build.time().unwrap_or(limits::BUILD_TIME);
    let inheritance = caller.inheritance(|_| !resolved.inherit_env);
    let entered = folders_entered(&resolved.build.commands().join("\n"));
    Ok(Some(Build {
        script,
        cwd,
        entered,
        runtime: daemon.places.runtime.clone(),
        env,
        umask: caller.umask,
        inheritance,
        time,
    }))
}

async fn carry_out(build: Build, mirror: Option<Mirror>, feed: &Feed<BuildSubscribe>) -> BuildEnd {
    let (cwd, time) = (build.cwd.clone(), build.time);
    let folders = places::Folders { cwd: cwd.clone(), entered: build.entered.clone() };
    let reader = MessageReader::new(limits::BUILD_DIAGNOSTICS);
    let mut log = Log { feed, unsent: Vec::new(), line: String::new(), reader };
    let status = run(build, mirror.clone(), &mut log).await;
    log.read("\n");
    let found = log.reader.finish();
    let (diagnostics, unplaced) = blocking_on(cwd, move || places::locate(found, &folders, mirror.as_ref())).await;
    let exit_code = status.as_ref().ok().and_then(|status| status.as_ref()?.code());
    let error = match status {
        Err(error) => Some(error),
        Ok(None) => Some(
            ErrorKind::TimedOut
                .error(format!("the build was ended at its time limit of {time}"))
                .hint("give it longer, as in `build: {run: make, time: 1h}`"),
        ),
        Ok(Some(status)) if status.success() => None,
        Ok(Some(status)) => {
            let ending = status.code().map_or_else(|| status.to_string(), |code| format!("exit code {code}"));
            Some(ErrorKind::BuildFailed.error(format!("the build failed ({ending})")))
        }
    };
    BuildEnd { error, exit_code, diagnostics, unplaced }
}

/// `None` if the time ran out.
async fn run(build: Build, mirror: Option<Mirror>, log: &mut Log<'_>) -> Result<Option<ExitStatus>> {
    let turn = match Turn::take(&build.cwd) {
        Some(turn) => turn,
        None => {
            log.say("waiting for another build in this folder\n".into()).await;
            Turn::wait(&build.cwd).await
        }
    };
    let limit = Duration::from_secs(build.time.seconds());
    let started = blocking_on(build.cwd.clone(), move || {
        mirror.iter().for_each(Mirror::note_change);
        // People write their set-up for bash.
        let shell = find_program("bash", build.env.get("PATH").map(String::as_str));
        Running::start(&shell.unwrap_or_else(|| "/bin/sh".into()), &build, turn)
    });
    let (mut running, mut output) = started.await.map_err(cannot_run)?;
    let mut buffer = vec![0; limits::CHUNK_BYTES / 4];
    let building = async {
        loop {
            tokio::select! {
                Ok(length @ 1..) = output.read(&mut buffer) => log.add(&buffer[..length]).await,
                status = running.wait() => return status,
                () = tokio::time::sleep(limits::BUSY_TICK), if !log.unsent.is_empty() => log.flush().await,
            }
        }
    };
    let status = timeout(limit, building).await.ok();
    running.end().await;
    // A process that left the build's group may hold the pipe open, and even go on writing.
    let mut rest = output.take(limits::BUILD_LAST_BYTES);
    while let Ok(Ok(length @ 1..)) = timeout(limits::DRAIN, rest.read(&mut buffer)).await {
        log.add(&buffer[..length]).await;
    }
    log.flush().await;
    status.transpose().map_err(cannot_run)
}

fn cannot_run(cause: std::io::Error) -> Error {
    ErrorKind::BuildFailed.error(format!("cannot run the build: {cause}"))
}

/// The build's output on its way to the client, and the messages in it.
struct Log<'a> {
    feed: &'a Feed<BuildSubscribe>,
    unsent: Vec<u8>,
    /// The start of a line that was sent before its end came.
    line: String,
    reader: MessageReader,
}

impl Log<'_> {
    async fn add(&mut self, bytes: &[u8]) {
        self.unsent.extend(bytes);
        match self.unsent.iter().rposition(|byte| *byte == b'\n') {
            Some(last) => self.send(last + 1).await,
            None if self.unsent.len() > limits::CHUNK_BYTES => self.flush().await,
            None => {}
        }
    }

    async fn flush(&mut self) {
        self.send(self.unsent.len()).await;
    }

    async fn send(&mut self, length: usize) {
        if length > 0 {
            let text = String::from_utf8_lossy(&self.unsent[..length]).into_owned();
            self.say(text.clone()).await;
            self.unsent.drain(..length);
            self.read(&text);
        }
    }

    async fn say(&self, text: String) {
        if let Some(slot) = self.feed.reserve().await {
            slot.send(&BuildItem::Output { text });
        }
    }

    fn read(&mut self, text: &str) {
        for piece in text.split_inclusive('\n') {
            if self.line.len() < limits::CHUNK_BYTES {
                self.line += piece;
            }
            if piece.ends_with('\n') {
                self.reader.read(&std::mem::take(&mut self.line));
            }
        }
    }
}
