//! `init --project`: makes the current folder a project.

use crate::{
    arguments::Options,
    exit::Outcome,
    terminal::{self, text},
};
use rmproxy_client::project::Project;
use rmproxy_protocol::{ErrorKind, project::FILE_NAME};
use std::{fs::File, io::Write};

const ADVICE: &str = "\
# Each job runs in its own copy of the remote folder, and its results come to runs/ID-NAME/.
runs: frozen
# Large inputs, which runs use in place:
# share: [data/]
# What is not sent, beside what .gitignore matches:
# exclude: [notes/]
";

/// An empty `remote` stands for the folder's own name in the home on the cluster.
pub(super) fn create(options: &Options, remote: &str, force: bool, dry_run: bool) -> Outcome {
    let cannot = |error| ErrorKind::Storage.error(format!("cannot write {FILE_NAME}: {error}"));
    let here = std::env::current_dir().map_err(cannot)?;
    if std::env::home_dir().is_some_and(|home| home.starts_with(&here)) {
        let message = format!("a project in {} would send your whole home to the cluster", here.display());
        return Err(ErrorKind::InvalidParams.error(message).hint("run this in the folder of your code").into());
    }
    let name = here.file_name().unwrap_or_default().to_string_lossy();
    let name = name.trim_start_matches('.').replace('$', "_");
    let remote = match (remote, options.host()) {
        // This folder may itself be ~/NAME.
        ("", None) => format!("~/{name}-build"),
        ("", Some(_)) => format!("~/{name}"),
        // The shell has put this machine's home for a `~`.
        (given, _) => match std::env::home_dir().and_then(|home| given.strip_prefix(home.to_str()?)?.strip_prefix('/'))
        {
            Some(rest) => format!("~/{rest}"),
            None => given.into(),
        },
    };
    let cluster = options.cluster();
    let keys = [("host", options.host()), ("cluster", cluster.as_deref()), ("remote", Some(remote.as_str()))];
    let lines = keys.into_iter().filter_map(|(key, value)| Some(format!("{key}: {}\n", scalar(value?))));
    let contents = lines.collect::<String>() + ADVICE;
    Project::check_file(&contents)?;
    let path = here.join(FILE_NAME);
    if !dry_run {
        if path.exists() && !force {
            let hint = "add the line `runs: frozen` to it for frozen runs, or pass --force to replace it";
            return Err(ErrorKind::InvalidState.error(format!("{} already exists", path.display())).hint(hint).into());
        }
        File::create(&path).and_then(|mut file| file.write_all(contents.as_bytes())).map_err(cannot)?;
    }
    if options.json {
        terminal::print_json(&serde_json::json!({"path": path.to_string_lossy(), "text": contents}))
    } else if dry_run {
        terminal::print_file(&contents)
    } else {
        let place = options.host().map_or(remote.clone(), |host| format!("{host}:{remote}"));
        terminal::print(&text::line(&format!("wrote {FILE_NAME}: `proxyctl run` now sends this folder to {place}")))
    }
}

/// A text as YAML. It is quoted unless it is surely read as itself.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || "~/".contains(c))
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "~/._-@".contains(c))
        && !["~", "null", "true", "false"].contains(&text.to_ascii_lowercase().as_str());
    if is_plain { text.into() } else { serde_json::Value::from(text).to_string() }
}
