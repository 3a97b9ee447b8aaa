//! `lint`. The files are this machine's, also with `--host`.

use crate::{
    arguments::{Lint, Options},
    exit::{self, Exit, Outcome},
    job_source,
    terminal::{self, drawing::Source},
};
use rmproxy_adapters::lint;
use rmproxy_client::link::Link;
use rmproxy_protocol::{
    Diagnostic, ErrorKind, Result, Severity, lint::LintParams, methods::ScriptLint, reading::MAX_YAML_BYTES,
};
use std::{fs, io::Write};

/// A fix can bring the next mistake to light.
const FIX_ROUNDS: usize = 10;

pub(super) async fn lint(options: &Options, arguments: Lint) -> Outcome {
    let mut linter = Linter { options, arguments: &arguments, link: options.connect().await };
    let mut has_errors = false;
    super::for_each(options, arguments.files.clone(), async |file| {
        let (source, diagnostics) = linter.file(file).await?;
        has_errors |= diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error);
        if options.json {
            return terminal::print_json(&serde_json::json!({"file": source.name, "diagnostics": diagnostics}));
        }
        terminal::drawing::shortened(&diagnostics)
            .iter()
            .try_for_each(|found| terminal::print(&(terminal::drawing::draw(found, &source) + "\n")))
    })
    .await?;
    if has_errors { Err(Exit::Code(exit::CHECK_FAILED)) } else { Ok(()) }
}

struct Linter<'a> {
    options: &'a Options,
    arguments: &'a Lint,
    link: Result<Link>,
}

impl Linter<'_> {
    async fn file(&mut self, name: String) -> Result<(Source, Vec<Diagnostic>)> {
        let bytes = job_source::read(&name, MAX_YAML_BYTES)?;
        if bytes.len() > MAX_YAML_BYTES {
            let message = format!("{name} is larger than {} MiB", MAX_YAML_BYTES >> 20);
            return Err(ErrorKind::LimitExceeded.error(message).hint("check that this is the file you meant"));
        }
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        if let Some(unreadable) = lint::check_encoding(&bytes, self.arguments.kind.unwrap_or(lint::kind_of(&name, "")))
        {
            return Ok((Source { name, text: String::new() }, vec![unreadable]));
        }
        let mut diagnostics = self.text(&name, &text).await?;
        if self.arguments.fix && diagnostics.iter().any(|diagnostic| diagnostic.fix.is_some()) {
            if text.as_bytes() != bytes {
                let message = format!("{name} is not UTF-8, so --fix leaves it as it is");
                return Err(ErrorKind::InvalidSpec.error(message).hint("save it with the encoding UTF-8"));
            }
            let mut titles = Vec::new();
            for _ in 0..FIX_ROUNDS {
                let fixed = lint::apply_fixes(&text, &diagnostics);
                if fixed == text {
                    break;
                }
                titles.extend(diagnostics.iter().filter_map(|found| Some(found.fix.as_ref()?.title.clone())));
                diagnostics = self.text(&name, &fixed).await?;
                text = fixed;
            }
            rewrite(&name, &text).map_err(|error| ErrorKind::Storage.error(format!("cannot write {name}: {error}")))?;
            titles.dedup();
            terminal::note(&format!("fixed {name}: {}", titles.join("; ")));
        }
        Ok((Source { name, text }, diagnostics))
    }

    async fn text(&mut self, name: &str, text: &str) -> Result<Vec<Diagnostic>> {
        let name = std::path::absolute(name).map_or(name.into(), |path| path.to_string_lossy().into_owned());
        let kind = self.arguments.kind.unwrap_or_else(|| lint::kind_of(&name, text));
        let params = LintParams {
            cluster: self.options.cluster(),
            text: Some(text.into()),
            kind: Some(kind),
            name: Some(name.clone()),
            cwd: self.options.host().is_none().then(|| ".".into()),
            refresh: Some(true),
            path: None,
        };
        let answer = match &mut self.link {
            Ok(link) => link.call::<ScriptLint>(&params).await,
            Err(error) => Err(error.clone()),
        };
        match answer {
            Err(error) if error.kind == ErrorKind::Connection || self.link.is_err() => {
                let mut diagnostics = lint::without_cluster(kind, text, &name);
                diagnostics.push(lint::cluster::not_checked(&error));
                Ok(diagnostics)
            }
            answer => Ok(answer?.diagnostics),
        }
    }
}

/// A link stays a link, and a crash leaves the old file or the new one.
fn rewrite(name: &str, text: &str) -> std::io::Result<()> {
    let path = fs::canonicalize(name)?;
    let found = fs::metadata(&path)?;
    if !found.is_file() || found.permissions().readonly() {
        return Err(std::io::Error::other("it is not a file that may be written"));
    }
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(text.as_bytes())?;
    // The group decides who else can read it. Only its members can give it, so this may fail.
    #[cfg(unix)]
    let _ = std::os::unix::fs::fchown(new.as_file(), None, Some(std::os::unix::fs::MetadataExt::gid(&found)));
    new.as_file().set_permissions(found.permissions())?;
    new.as_file().sync_all()?;
    new.persist(&path).map(drop).map_err(|failed| failed.error)
}
