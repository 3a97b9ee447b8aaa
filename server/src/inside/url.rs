//! `job.url` and `job.ports`: find the URL that a server such as Jupyter has printed, with its token.

use crate::{
    daemon::{Daemon, find},
    sys::file_threads::blocking_on,
};
use rmproxy_adapters::profile::inside::Ability;
use rmproxy_protocol::{
    JobRef, Result,
    channel::{ServerPorts, ServerUrl, UrlParams},
    messages::JobParams,
};
use std::{
    collections::HashSet,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
};

/// So much of a log's start is searched, and so much of its end.
const SEARCHED_BYTES: u64 = 64 << 10;
const MOST_PORTS: usize = 16;

pub(crate) async fn url(daemon: &Daemon, params: UrlParams) -> Result<ServerUrl> {
    let log = log_of(daemon, params.cluster.as_deref(), &params.job).await?;
    Ok(ServerUrl { url: find_url(&log, params.port.get(), params.local_port.get()) })
}

pub(crate) async fn ports(daemon: &Daemon, params: JobParams) -> Result<ServerPorts> {
    Ok(ServerPorts { ports: find_ports(&log_of(daemon, params.cluster.as_deref(), &params.job).await?) })
}

async fn log_of(daemon: &Daemon, cluster: Option<&str>, job: &JobRef) -> Result<String> {
    daemon.catalog.recent().await?.locks().inside.allow_any(&[Ability::Tunnels])?;
    let job = find(daemon, cluster, job).await?.describe();
    let mut log = String::new();
    for path in job.stdout.into_iter().chain(job.stderr) {
        log += &blocking_on(path.clone(), move || both_ends(&path)).await.unwrap_or_default();
    }
    Ok(log)
}

/// Whole lines only, since half a token is worse than none.
fn both_ends(path: &str) -> io::Result<String> {
    let (mut file, mut text) = (File::open(path)?, String::new());
    let length = file.metadata()?.len();
    for start in [0, length.saturating_sub(SEARCHED_BYTES)] {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(start)).and_then(|_| (&mut file).take(SEARCHED_BYTES).read_to_end(&mut bytes))?;
        text +=
            &String::from_utf8_lossy(&bytes[..bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1)]);
    }
    Ok(text)
}

/// The scheme, the port and the path of each URL that names a port.
fn urls_in(log: &str) -> impl DoubleEndedIterator<Item = (&str, u16, &str)> {
    log.split(|c: char| !c.is_ascii_graphic() || "\"'<>()`".contains(c)).filter_map(|word| {
        let (before, rest) = word.split_once("://")?;
        let scheme = ["https", "http"].into_iter().find(|scheme| before.ends_with(scheme))?;
        let (host, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let path = path.strip_prefix('/').unwrap_or(path);
        // Jupyter hides a token that it was given.
        let path = path.strip_suffix("?token=...").unwrap_or(path);
        Some((scheme, host.rsplit_once(':')?.1.parse().ok().filter(|port| *port != 0)?, path))
    })
}

/// The last URL with this port, or better the last that has a query, where tokens are.
fn find_url(log: &str, port: u16, local_port: u16) -> Option<String> {
    let urls = urls_in(log).filter(|(_, printed, _)| *printed == port);
    urls.map(|(scheme, _, path)| format!("{scheme}://127.0.0.1:{local_port}/{path}"))
        .max_by_key(|url| url.contains('?'))
}

fn find_ports(log: &str) -> Vec<u16> {
    let mut seen = HashSet::new();
    urls_in(log).rev().map(|(_, port, _)| port).filter(|port| seen.insert(*port)).take(MOST_PORTS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_keeps_its_path_and_token_and_gets_the_local_port() {
        let found = |log| find_url(log, 8888, 9000);
        let log =
            "[I ServerApp] http://n1:8888/lab?token=a1\n http://127.0.0.1:18888/?token=other\nhttp://n1:8888/api\n";
        assert_eq!(found(log).unwrap(), "http://127.0.0.1:9000/lab?token=a1");
        assert_eq!(
            found("at \x1b[1mhttps://localhost:8888\x1b[0m (Ctrl-C ends it)").unwrap(),
            "https://127.0.0.1:9000/"
        );
        assert_eq!(found("http://localhost:8888/lab?token=...").unwrap(), "http://127.0.0.1:9000/lab");
        assert_eq!(found("file://host:8888/x http://:88 ://"), None);
    }

    #[test]
    fn ports_come_once_each_and_the_latest_first() {
        let log =
            "http://n1:8888/a http://n1:6006 https://example.org/ http://n1:99999/ http://n1:0/ http://[::1]:8888/";
        assert_eq!(find_ports(log), [8888, 6006]);
    }
}
