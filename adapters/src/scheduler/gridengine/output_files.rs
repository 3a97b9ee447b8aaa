//! Where a script writes.

use super::{details, installation::GridEngine};
use crate::{
    output_path::{OutputFiles, OutputPath, PathPart},
    query::{Command, Query},
};
use rmproxy_protocol::ErrorKind;

/// The options and facts from which Grid Engine makes the two paths.
#[derive(Clone, Default)]
pub(super) struct Streams {
    /// One that ends in / is a folder.
    pub stdout: Option<String>,
    pub stderr: Option<String>,
    pub is_merged: bool,
    pub is_array: bool,
    /// `None` is the home.
    pub cwd: Option<String>,
    pub home: Option<String>,
    pub name: String,
    pub user: String,
}

/// `None` if qsub would read part of the path as a list or a variable. It has no escapes.
pub(super) fn pattern(path: &OutputPath) -> Option<String> {
    let parts = path.0.iter().map(|part| match part {
        PathPart::Text(text) => (!text.contains([',', '$', '\n'])).then_some(text.as_str()),
        PathPart::Id => Some("$JOB_ID"),
        PathPart::Index => Some("$TASK_ID"),
    });
    parts.collect()
}

impl Streams {
    pub(super) fn files(&self) -> Option<OutputFiles> {
        let stdout = self.file(self.stdout.as_deref(), 'o')?;
        let stderr = if self.is_merged { stdout.clone() } else { self.file(self.stderr.as_deref(), 'e')? };
        Some(OutputFiles { stdout, stderr })
    }

    fn file(&self, given: Option<&str>, letter: char) -> Option<OutputPath> {
        let mut path = given.unwrap_or_default().to_owned();
        if path.is_empty() || path.ends_with('/') {
            path += &format!("$JOB_NAME.{letter}$JOB_ID{}", if self.is_array { ".$TASK_ID" } else { "" });
        }
        if !path.starts_with(['/', '~']) && !path.starts_with("$HOME") {
            path = format!("{}/{path}", self.cwd.as_deref().unwrap_or("$HOME").trim_end_matches('/'));
        }
        if let Some(rest) = path.strip_prefix('~') {
            path = format!("$HOME/{}", rest.strip_prefix('/')?);
        }
        if path.contains("$HOSTNAME") {
            return None;
        }
        let text = |text: &str| PathPart::Text(text.into());
        let variables = [
            ("JOB_ID", Some(PathPart::Id)),
            ("TASK_ID", Some(if self.is_array { PathPart::Index } else { text("undefined") })),
            ("JOB_NAME", Some(text(&self.name))),
            ("USER", Some(text(&self.user))),
            ("HOME", self.home.as_deref().map(text)),
        ];
        let mut pieces = path.split('$');
        let mut parts = vec![text(pieces.next()?)];
        for piece in pieces {
            parts.extend(match variables.iter().find(|(name, _)| piece.starts_with(name)) {
                Some((name, value)) => [value.clone()?, text(&piece[name.len()..])],
                None => [text("$"), text(piece)],
            });
        }
        Some(OutputPath(parts))
    }
}

/// Ends a path with / if it names a folder, which only the file system knows.
fn mark_folder(streams: Streams, stream: fn(&mut Streams) -> &mut Option<String>) -> Query<Streams> {
    let mut marked = streams.clone();
    let Some(path) = stream(&mut marked).as_deref().and_then(|given| streams.file(Some(given), 'o')) else {
        return Query::ready(streams);
    };
    stream(&mut marked).iter_mut().for_each(|path| path.push('/'));
    let test = Command::new("test", ["-d".into(), path.resolve(None, None)]);
    Query::read(test, |output| Ok(if output.succeeded() { marked } else { streams }))
}

pub(super) fn locate(engine: &GridEngine, id: &str) -> Query<OutputFiles> {
    let (id, user, home) = (id.to_owned(), engine.user.clone(), engine.home.clone());
    details::of(vec![id.clone()]).and_then(move |mut found| {
        let unknown = ErrorKind::UnknownJob.error(format!("Grid Engine does not say where job {id} writes"));
        let Some(details) = found.remove(&id) else { return Query::Done(Err(unknown)) };
        mark_folder(Streams { user, home, ..details.streams }, |streams| &mut streams.stdout)
            .and_then(|streams| mark_folder(streams, |streams| &mut streams.stderr))
            .and_then(|streams| Query::Done(streams.files().ok_or(unknown)))
    })
}
