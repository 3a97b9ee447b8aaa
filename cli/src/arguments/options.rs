//! The global options, and the defaults that a project gives them.

use super::Command;
use clap::Args;
use rmproxy_client::project::Project;
use std::{
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};

#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Options {
    /// The cluster's profile, or `local` [default: the installed scheduler]
    #[arg(long, global = true, env = "RMPROXY_CLUSTER", value_name = "NAME")]
    cluster: Option<String>,
    /// Work on this login node, through SSH
    #[arg(long, global = true, env = "RMPROXY_HOST", value_name = "SSH_DESTINATION")]
    host: Option<String>,
    /// The SSH command with its options, as in 'ssh -F FILE'
    #[arg(long, global = true, env = "RMPROXY_SSH", value_name = "COMMAND")]
    ssh: Option<String>,
    /// Where proxyctl is on the host [default: the deployed one, else on PATH]
    #[arg(long, global = true, env = "RMPROXY_REMOTE_PATH", value_name = "PATH")]
    remote_path: Option<String>,
    /// Print the protocol's own results, one per line
    #[arg(long, global = true)]
    pub json: bool,
    #[arg(skip)]
    pub project: Option<Project>,
}

impl Options {
    /// Takes what was not given from the project that the current folder is in.
    pub(crate) fn enter_project(&mut self, command: &Command) -> rmproxy_protocol::Result<()> {
        if !matches!(command, Command::Daemon(_) | Command::Deploy { .. } | Command::Stop | Command::Disconnect) {
            return Ok(());
        }
        let Some(project) = find_project()? else { return Ok(()) };
        // `--host ''` leaves the project, to work on this machine's own files.
        if self.host.as_deref() == Some("") && project.file.host.is_some() {
            return Ok(());
        }
        self.host = self.host.take().or(project.file.host.clone());
        // Another host has other clusters.
        if project.file.host.is_none() || self.host == project.file.host {
            self.cluster = self.cluster.take().or(project.file.cluster.clone());
        }
        self.project = Some(project);
        Ok(())
    }

    pub(crate) fn cluster(&self) -> Option<String> {
        given(&self.cluster).map(String::from)
    }

    /// The same for another cluster.
    pub(crate) fn on_cluster(&self, cluster: &str) -> Self {
        Self { cluster: Some(cluster.into()), ..self.clone() }
    }

    pub(crate) fn host(&self) -> Option<&str> {
        given(&self.host)
    }

    pub(crate) fn ssh(&self) -> &str {
        given(&self.ssh).unwrap_or("ssh")
    }

    pub(crate) fn remote_path(&self) -> Option<&str> {
        given(&self.remote_path)
    }
}

/// Says what it waits for if the current folder hangs. The search cannot be skipped, since a project names its host.
fn find_project() -> rmproxy_protocol::Result<Option<Project>> {
    const PATIENCE: Duration = Duration::from_secs(3);
    let (_searching, ended) = mpsc::channel::<()>();
    _ = std::thread::Builder::new().spawn(move || {
        if let (Err(RecvTimeoutError::Timeout), Ok(here)) = (ended.recv_timeout(PATIENCE), std::env::current_dir()) {
            let message =
                format!("waiting for {}, the current folder; the command may work from another", here.display());
            crate::terminal::note(&message);
        }
    });
    Project::find()
}

/// An empty value switches off a default that comes from the environment.
fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.is_empty())
}
