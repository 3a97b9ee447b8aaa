//! `job.diff`.

use super::{files, show::Stored};
use crate::{
    daemon::{Daemon, find},
    runs::Run,
    submit::shared_cwd,
    sys::file_threads::{blocking_on, computing},
};
use rmproxy_protocol::{
    Diagnostic, JobKind, Result,
    record::{DiffParams, FileChange, JobDiff, SettingChange},
};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

/// The fields of a spec that are compared as files, and their names as such.
pub(super) const TEXTS: [(&str, &str); 3] =
    [("script_text", "(script)"), ("parameters_text", "(parameters)"), ("stdin_text", "(stdin)")];

pub(crate) async fn diff(daemon: &Daemon, params: DiffParams) -> Result<JobDiff> {
    let cluster = params.cluster.as_deref();
    let from = Stored::of(daemon, &find(daemon, cluster, &params.from).await?).await?;
    let to = Stored::of(daemon, &find(daemon, cluster, &params.to).await?).await?;
    let (mut old, mut new, mut diagnostics) = (settings(&from), settings(&to), Vec::new());
    for (side, other) in [(&from, &mut new), (&to, &mut old)] {
        let name = side.job.label();
        if side.spec.is_none() {
            diagnostics.push(Diagnostic::warning("not_recorded", format!("no spec is recorded for job {name}")));
            other.retain(|name, _| ["cluster", "cwd"].contains(&name.as_str()));
        } else if side.job.kind == JobKind::Script && side.script().is_none() {
            diagnostics.push(Diagnostic::warning("not_recorded", format!("no script is recorded for job {name}")));
            other.remove("script_text");
        }
    }
    let texts = TEXTS.map(|(field, name)| (name, old.remove(field), new.remove(field)));
    let texts = computing(move || {
        let compare = |(name, old, new): &(&str, Option<Value>, Option<Value>)| {
            let [old, new] = [old, new].map(|text| text.as_ref().and_then(Value::as_str));
            files::of_texts(name, old, new)
        };
        texts.iter().filter_map(compare).collect::<Vec<_>>()
    });
    let mut changes = texts.await;
    let code = code(&from, &to, &mut diagnostics).await?;
    // A script or a table that is a file of the project would come twice.
    changes.retain(|text| text.diff.is_none() || code.iter().all(|file| file.diff != text.diff));
    changes.extend(code);
    let names: BTreeSet<_> = old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)).collect();
    let value = |side: &BTreeMap<String, Value>, name: &String| side.get(name).cloned().unwrap_or_default();
    let setting = |name: &String| SettingChange { name: name.clone(), from: value(&old, name), to: value(&new, name) };
    let settings = names.into_iter().map(setting).collect();
    Ok(JobDiff { from: from.job, to: to.job, settings, files: changes, diagnostics })
}

/// By dotted names, such as `env.SEED`.
pub(super) fn settings(stored: &Stored) -> BTreeMap<String, Value> {
    let Stored { job, spec, submission } = stored;
    let mut all = spec.as_ref().map_or(json!({}), |spec| json!(spec));
    (all["cluster"], all["cwd"]) = (json!(job.cluster), json!(shared_cwd(job)));
    all["script_text"] = json!(stored.script().filter(|_| job.kind == JobKind::Script));
    all["git"] = json!({"commit": submission.origin.as_ref().and_then(|origin| Some(&origin.git.as_ref()?.commit))});
    for (name, list) in [("modules", &submission.modules), ("loaded_modules", &submission.loaded_modules)] {
        if !list.is_empty() {
            all[name] = json!(list);
        }
    }
    let (mut settings, mut open) = (BTreeMap::new(), vec![(String::new(), all)]);
    while let Some((name, value)) = open.pop() {
        match value {
            Value::Null => {}
            Value::Object(fields) if !fields.is_empty() => {
                let dotted = |field: String| if name.is_empty() { field } else { format!("{name}.{field}") };
                open.extend(fields.into_iter().map(|(field, value)| (dotted(field), value)));
            }
            value => _ = settings.insert(name, value),
        }
    }
    settings
}

async fn code(from: &Stored, to: &Stored, diagnostics: &mut Vec<Diagnostic>) -> Result<Vec<FileChange>> {
    let sources = from.submission.sources.clone().zip(to.submission.sources.clone());
    let mut why = "a shared folder keeps no earlier text; `runs: frozen` in .rmproxy.yaml does";
    if let (Some(old), Some(new)) = (from.job.frozen.as_deref().map(Run::of), to.job.frozen.as_deref().map(Run::of)) {
        let sources = sources.clone();
        let comparing = blocking_on(old.folder.clone(), move || {
            (old.exists() && new.exists()).then(|| files::of_runs(&old, &new, sources.as_ref())).transpose()
        });
        if let Some((changes, notes)) = comparing.await? {
            diagnostics.extend(notes);
            return Ok(changes);
        }
        why = "a run has been removed";
    }
    let Some((old, new)) = sources else {
        let unknown = if from.submission.sources.is_none() { from } else { to };
        let message =
            format!("the files are not compared, since those of job {} were not recorded", unknown.job.label());
        let hint = Some("they are recorded for each submit in a project".into());
        diagnostics.push(Diagnostic { hint, ..Diagnostic::note("not_recorded", message) });
        return Ok(Vec::new());
    };
    let changes = files::of_hashes(&old, &new);
    if !changes.is_empty() {
        diagnostics.push(Diagnostic::note("names_only", format!("only the names of the files are known: {why}")));
    }
    Ok(changes)
}
