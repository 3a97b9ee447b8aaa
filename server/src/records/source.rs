//! `job.source`.

use super::{
    diff::{TEXTS, settings},
    files::text_of,
    show::Stored,
};
use crate::{
    daemon::{Daemon, find},
    limits,
    runs::{Entry, Run},
    sys::file_threads::blocking_on,
};
use rmproxy_protocol::{
    ErrorKind, Result,
    reading::quoted,
    record::{SourceParams, SourceText},
};
use std::path::Path;

pub(crate) async fn source(daemon: &Daemon, SourceParams { cluster, job, path }: SourceParams) -> Result<SourceText> {
    let stored = Stored::of(daemon, &find(daemon, cluster.as_deref(), &job).await?).await?;
    if let Some((field, _)) = TEXTS.iter().find(|(_, name)| *name == path) {
        let text = settings(&stored).remove(*field).and_then(|text| text.as_str().map(String::from));
        return Ok(SourceText { text });
    }
    let lacking = format!("job {} has no text of {}", stored.job.label(), quoted(&path));
    let refuse = move |why: &str| ErrorKind::Unsupported.error(format!("{lacking}: {why}"));
    let Some(run) = stored.job.frozen.as_deref().map(Run::of) else {
        return Err(refuse("it ran in a shared folder").hint("`runs: frozen` in .rmproxy.yaml keeps each job's files"));
    };
    blocking_on(run.folder.clone(), move || {
        let entries = run.manifest()?.entries;
        let mut folders = Path::new(&path).ancestors().filter_map(Path::to_str);
        if folders.any(|above| entries.get(above) == Some(&Entry::Shared)) {
            return Err(refuse("the project lists it under `share`"));
        }
        let Some(entry) = entries.get(&path).filter(|entry| !matches!(entry, Entry::Folder(_))) else {
            return Ok(SourceText { text: None });
        };
        let unfit = || refuse(&format!("it is binary, over {} MiB or damaged", limits::COMPARED_FILE_BYTES >> 20));
        Ok(SourceText { text: Some(text_of(&run, Some(entry)).ok_or_else(unfit)?) })
    })
    .await
}
