//! The way to the daemon that the options name.

use crate::{
    arguments::Options,
    exit::{Exit, Outcome},
    local_daemon, terminal,
};
use rmproxy_client::link::{Link, Route, ssh::Ssh};
use rmproxy_protocol::Result;

impl Options {
    pub(crate) async fn connect(&self) -> Result<Link> {
        let local = Route::Local(|| Box::pin(local_daemon::connect()));
        Link::open(self.through_ssh()?.map_or(local, |ssh| Route::Ssh(ssh.into())), terminal::show).await
    }

    /// `None` without a host.
    pub(crate) fn through_ssh(&self) -> Result<Option<Ssh>> {
        self.host().map(|host| Ssh::new(host, self.ssh(), self.remote_path(), terminal::show)).transpose()
    }
}

/// Connects again if `failure` is a broken connection, and passes any other on. Safe to drop.
pub(crate) async fn recover(link: &mut Link, failure: Exit) -> Outcome {
    match failure {
        Exit::Failed(error) => Ok(link.recover(error).await?),
        ended => Err(ended),
    }
}
