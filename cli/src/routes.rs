//! The way to the daemon that the options name.

use crate::{
    arguments::Options,
    deploying::offer,
    exit::{Exit, Outcome},
    local_daemon, terminal,
};
use rmproxy_client::link::{Link, Route, ssh::Ssh};
use rmproxy_protocol::Result;

impl Options {
    pub(crate) async fn connect(&self) -> Result<Link> {
        self.connect_offering(|ssh| ssh).await
    }

    /// For a command that scripts repeat, and that takes nothing from the login's environment.
    pub(crate) async fn connect_keeping_session(&self) -> Result<Link> {
        self.connect_offering(Ssh::keeping_session).await
    }

    /// On a terminal, it offers to install or upgrade the host's daemon.
    async fn connect_offering(&self, adjust: fn(Ssh) -> Ssh) -> Result<Link> {
        let opened = open(self.through_ssh()?.map(adjust)).await;
        if self.host().is_none() || !Box::pin(offer::make(self, &opened)).await? {
            return opened;
        }
        drop(opened);
        open(self.through_ssh()?.map(adjust)).await
    }

    /// `None` without a host.
    pub(crate) fn through_ssh(&self) -> Result<Option<Ssh>> {
        self.host().map(|host| Ssh::new(host, self.ssh(), self.remote_path(), terminal::show)).transpose()
    }
}

async fn open(ssh: Option<Ssh>) -> Result<Link> {
    let local = Route::Local(|| Box::pin(local_daemon::connect()));
    Link::open(ssh.map_or(local, |ssh| Route::Ssh(ssh.into())), terminal::show).await
}

/// Connects again if `failure` is a broken connection, and passes any other on. Safe to drop.
pub(crate) async fn recover(link: &mut Link, failure: Exit) -> Outcome {
    match failure {
        Exit::Failed(error) => Ok(link.recover(error).await?),
        ended => Err(ended),
    }
}
