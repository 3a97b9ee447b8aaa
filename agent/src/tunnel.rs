//! A channel to a TCP port on this node's loopback.

use crate::channel::Channel;
use rmproxy_protocol::{ErrorKind, Result, channel::Port, messages::Stream};
use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};
use tokio::{net::TcpStream, time::Instant};

const RETRY: Duration = Duration::from_millis(100);

/// Returns when both directions have ended.
pub(crate) async fn run(port: Port, Channel { input, output, .. }: Channel) -> Result<()> {
    let (reader, writer) = connect(port, output.node()).await?.into_split();
    let receiving = async {
        output.copy_from(Stream::Stdout, reader).await?;
        output.send_eof().await;
        std::io::Result::Ok(())
    };
    let sending = async {
        input.copy_to(writer).await;
        Ok(())
    };
    // A reset ends both directions at once. It is how many servers say goodbye, and so no error.
    _ = tokio::try_join!(receiving, sending);
    Ok(())
}

async fn connect(Port { number, wait_seconds }: Port, node: &str) -> Result<TcpStream> {
    let deadline = Instant::now() + Duration::from_secs(wait_seconds.into());
    // A server that is told `localhost` may take either.
    let addresses: [SocketAddr; 2] =
        [(Ipv4Addr::LOCALHOST, number.get()).into(), (Ipv6Addr::LOCALHOST, number.get()).into()];
    loop {
        match TcpStream::connect(&addresses[..]).await {
            // Linux can connect a socket to itself, if nothing listens on the port that it has picked for it.
            Ok(stream) if stream.local_addr().ok() != stream.peer_addr().ok() => {
                _ = stream.set_nodelay(true);
                return Ok(stream);
            }
            _ if Instant::now() < deadline => tokio::time::sleep(RETRY).await,
            _ => {
                let message = format!("nothing listens on 127.0.0.1:{number} on {node}");
                return Err(ErrorKind::NotFound.error(message).hint("check the server's port in the job's output"));
            }
        }
    }
}
