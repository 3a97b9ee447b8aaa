//! What `job.update` has changed of a job. The intent is never rewritten, and release 0.1.0 does not read this file.

use super::{Store, append, later};
use crate::{
    state::Intent,
    sys::files::{cannot, if_present},
};
use rmproxy_adapters::{OutputFiles, report::Token};
use rmproxy_protocol::{Result, Spec, Walltime};
use serde::{Deserialize, Serialize};
use std::fs;

const FILE: &str = "changes";

/// One update. What it leaves out stays as it was.
#[serde_with::skip_serializing_none]
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Changes {
    pub time: Option<Walltime>,
    pub queue: Option<String>,
    pub name: Option<String>,
    pub native_name: Option<String>,
    /// The job now writes to `output`, or to a place that is not yet known.
    pub moves_output: bool,
    pub output: Option<OutputFiles>,
}

/// A line of the file. Release 0.1.0 leaves the file behind when it frees a key, so each line names its job.
#[derive(Serialize, Deserialize)]
struct Line {
    nonce: u32,
    changes: Changes,
}

impl Changes {
    pub(crate) fn apply_to(&self, intent: &mut Intent) {
        let Self { time, queue, name, native_name, moves_output, output } = self.clone();
        intent.time_limit_seconds = time.map(Walltime::seconds).or(intent.time_limit_seconds);
        intent.queue = queue.or(intent.queue.take());
        if let Some((name, native_name)) = name.zip(native_name) {
            (intent.name, intent.native_name) = (name, native_name);
        }
        if moves_output {
            intent.output = output;
        }
    }
}

impl Store {
    pub(crate) fn add_changes(&self, token: &Token, changes: &Changes) -> Result<()> {
        let line = serde_json::to_string(&Line { nonce: token.nonce, changes: changes.clone() });
        append(&self.folder(&token.key).join(FILE), line, true)
    }

    /// Oldest first.
    pub(super) fn changes(&self, token: &Token) -> Result<Vec<Changes>> {
        let path = self.folder(&token.key).join(FILE);
        let bytes = if_present(fs::read(&path)).map_err(cannot("read", &path))?.unwrap_or_default();
        let lines = bytes.split(|byte| *byte == b'\n').filter_map(|line| later::read::<Line>(line).ok());
        Ok(lines.filter(|line| line.nonce == token.nonce).map(|line| line.changes).collect())
    }

    /// The job's `spec`, as its updates have left it.
    pub(crate) fn updated(&self, token: &Token, spec: Spec) -> Result<Spec> {
        Ok(self.changes(token)?.into_iter().fold(spec, |spec, Changes { time, queue, name, .. }| Spec {
            time: time.or(spec.time),
            queue: queue.or(spec.queue.clone()),
            name: name.or(spec.name.clone()),
            ..spec
        }))
    }
}
