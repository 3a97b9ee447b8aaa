//! Reads a release's `commands.txt`, and tries its lines on a binary.

use crate::support::Ran;
use std::{
    path::Path,
    process::{Command, Stdio},
};

/// The command lines that the text stands for.
pub(crate) fn expand(text: &str) -> Vec<String> {
    let (mut names, mut lines) = (Vec::<(String, String)>::new(), Vec::new());
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let line = names.iter().fold(line.to_owned(), |line, (name, text)| line.replace(name, text));
        match line.split_once(": ").filter(|(name, _)| name.bytes().all(|byte| byte.is_ascii_uppercase())) {
            Some((name, text)) => names.push((format!("${name}"), text.into())),
            None => lines.extend(alternatives(&line)),
        }
    }
    lines
}

fn alternatives(line: &str) -> Vec<String> {
    let Some((before, rest)) = line.split_once('{') else { return vec![line.into()] };
    let (choices, after) = rest.split_once('}').expect("a { is closed");
    choices.split('|').flat_map(|choice| alternatives(&format!("{before}{choice}{after}"))).collect()
}

/// The lines that the binary's parser refuses, each with the reason.
pub(crate) fn refused(binary: &Path, lines: &[String]) -> Vec<String> {
    let home = tempfile::tempdir().unwrap();
    let refusal = |line: &String| {
        let ran = Ran::of(powerless(binary, home.path()).args(shlex::split(line).unwrap()));
        let is_usage_error = ran.stderr.contains("For more information, try '--help'");
        let is_parsed = !is_usage_error && matches!(ran.code, 0 | 125);
        (!is_parsed).then(|| format!("proxyctl {line}: {}", ran.stderr.lines().next().unwrap_or_default()))
    };
    lines.iter().filter_map(refusal).collect()
}

/// A command that fails as soon as it has read its arguments: it finds no `ssh`, and has no place for a socket.
pub(crate) fn powerless(binary: &Path, home: &Path) -> Command {
    let mut command = Command::new(binary);
    command.env_clear().env("HOME", home).env("PATH", home).env("RMPROXY_RUNTIME_DIR", "/dev/null/run");
    command.current_dir(home).stdin(Stdio::null());
    command
}
