//! `job.url`: finds the URL that a server such as Jupyter has printed, with its token.

use crate::{
    daemon::{Daemon, find},
    sys::file_threads::blocking_on,
};
use rmproxy_adapters::profile::inside::Ability;
use rmproxy_protocol::{
    Result,
    channel::{ServerUrl, UrlParams},
};
use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
};

/// So much of a log's start is searched, and so much of its end.
const SEARCHED_BYTES: u64 = 64 << 10;

pub(crate) async fn url(daemon: &Daemon, params: UrlParams) -> Result<ServerUrl> {
    daemon.catalog.recent().await?.locks().inside.allow_any(&[Ability::Tunnels])?;
    let job = find(daemon, params.cluster.as_deref(), &params.job).await?.describe();
    let mut log = String::new();
    for path in job.stdout.into_iter().chain(job.stderr) {
        log += &blocking_on(path.clone(), move || both_ends(&path)).await.unwrap_or_default();
    }
    Ok(ServerUrl { url: find_url(&log, params.port.get(), params.local_port.get()) })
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

/// The last URL with this port, or better the last that has a query, where tokens are.
fn find_url(log: &str, port: u16, local_port: u16) -> Option<String> {
    let words = log.split(|c: char| !c.is_ascii_graphic() || "\"'<>()`".contains(c));
    let urls = words.filter_map(|word| {
        let (before, rest) = word.split_once("://")?;
        let scheme = ["https", "http"].into_iter().find(|scheme| before.ends_with(scheme))?;
        let (host, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let path = path.strip_prefix('/').unwrap_or(path);
        // Jupyter hides a token that it was given.
        let path = path.strip_suffix("?token=...").unwrap_or(path);
        host.ends_with(&format!(":{port}")).then(|| format!("{scheme}://127.0.0.1:{local_port}/{path}"))
    });
    urls.max_by_key(|url| url.contains('?'))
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
}
