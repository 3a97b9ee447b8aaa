//! The daemon on this machine, which only a build with the `server` feature has.

#[cfg(feature = "server")]
pub(crate) use with_server::{bridge, connect, stop};
#[cfg(not(feature = "server"))]
pub(crate) use without_server::{bridge, connect, stop};

#[cfg(feature = "server")]
mod with_server {
    use rmproxy_client::connection::Client;
    use rmproxy_protocol::{ErrorKind, Result, methods::SessionConfigure};
    pub(crate) use rmproxy_server::{bridge, stop};
    use tokio::net::UnixStream;

    pub(crate) async fn connect() -> Result<Client> {
        let socket = rmproxy_server::connect()?;
        let (reader, writer) = socket
            .set_nonblocking(true)
            .and_then(|()| UnixStream::from_std(socket))
            .map_err(|error| ErrorKind::Connection.error(format!("cannot use the daemon's socket: {error}")))?
            .into_split();
        let client = Client::new(reader, writer);
        client.call::<SessionConfigure>(&rmproxy_server::session()).await?;
        Ok(client)
    }
}

#[cfg(not(feature = "server"))]
mod without_server {
    use rmproxy_client::connection::Client;
    use rmproxy_protocol::{ErrorKind, Result, messages::DaemonInfo};

    fn absent<T>() -> Result<T> {
        Err(ErrorKind::Unsupported.error("this build of proxyctl has no daemon").hint("name a login node with --host"))
    }

    pub(crate) async fn connect() -> Result<Client> {
        absent()
    }

    pub(crate) fn bridge() -> Result<()> {
        absent()
    }

    pub(crate) fn stop() -> Result<Vec<DaemonInfo>> {
        absent()
    }
}
