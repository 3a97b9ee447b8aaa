//! The text of source files: from the project here, or else from the cluster.

use crate::job_source;
use rmproxy_client::{link::SharedLink, project::Sources};
use rmproxy_protocol::{ErrorKind, Result, files::FileReadParams, methods::FsRead};
use std::collections::HashMap;

/// Lines beyond this are not shown.
const MAX_FILE_BYTES: usize = 4 << 20;
const LONGEST_LINE: usize = 300;

pub(super) struct SourceFiles {
    link: SharedLink,
    sources: Sources,
    /// Each is read once, so that its lines stay those of the program while the user edits it.
    read: HashMap<String, Result<String>>,
}

impl SourceFiles {
    pub(super) fn new(link: SharedLink, sources: Sources) -> Self {
        Self { link, sources, read: HashMap::new() }
    }

    /// Up to `count` lines from `first`, of the file with this path on the cluster or in the project.
    pub(super) async fn numbered(&mut self, file: &str, first: u32, count: u32) -> Result<Vec<String>> {
        if !self.read.contains_key(file) {
            let text = self.fetch(file).await;
            self.read.insert(file.into(), text);
        }
        let lines = (1u64..).zip(self.read[file].as_ref().map_err(Clone::clone)?.lines());
        let wanted = lines.skip(first.saturating_sub(1) as usize).take(count as usize);
        Ok(wanted.map(|(number, line)| format!("{number:6}  {line:.LONGEST_LINE$}").trim_end().into()).collect())
    }

    async fn fetch(&self, file: &str) -> Result<String> {
        let local = self.sources.local(file).or_else(|| self.sources.in_root(file)).filter(|path| path.is_file());
        if let Some(bytes) = local.and_then(|path| job_source::read(path.to_str()?, MAX_FILE_BYTES).ok()) {
            return Ok(String::from_utf8_lossy(&bytes).into());
        }
        let (client, mut bytes) = (self.link.client().await, Vec::new());
        while bytes.len() < MAX_FILE_BYTES {
            let params = FileReadParams {
                path: file.into(),
                offset: bytes.len() as u64,
                length: None,
                version: None,
                binary: true,
            };
            let (part, attached) =
                client.call_attached::<FsRead>(&params, &[]).await.map_err(|error| match error.kind {
                    ErrorKind::NotFound => error.hint("give the file's whole path, or list a function"),
                    _ => error,
                })?;
            bytes.extend_from_slice(&attached);
            if attached.is_empty() || part.next_offset >= part.size {
                break;
            }
        }
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}
