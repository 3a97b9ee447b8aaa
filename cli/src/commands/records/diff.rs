//! `diff`: how two jobs differ, as a unified diff.

use super::{coloured, connect};
use crate::{
    arguments::{Diff, Options},
    exit::Outcome,
    terminal::{self, text},
};
use rmproxy_protocol::{
    methods::JobCompare,
    record::{Change, DiffParams, FileChange, JobDiff, SettingChange},
};

pub(in crate::commands) async fn diff(options: &Options, Diff { from, to, name_only }: Diff) -> Outcome {
    let params = DiffParams { cluster: options.cluster(), from, to };
    let found = connect(options).await?.insist::<JobCompare>(&params).await?;
    if options.json {
        return terminal::print_json(&found);
    }
    let JobDiff { from, to, settings, files, diagnostics } = &found;
    let (from, to, mut lines) = (from.label(), to.label(), String::new());
    if !settings.is_empty() {
        lines += &format!("--- {from} (settings)\n+++ {to} (settings)\n");
    }
    for SettingChange { name, from, to } in settings {
        for (sign, value) in [('-', from), ('+', to)].into_iter().filter(|(_, value)| !value.is_null()) {
            lines += &format!("{sign}{}: {value}\n", text::line(name));
        }
    }
    for FileChange { path, change, diff } in files {
        let path = text::line(path);
        let side = |job: &str, absent| match path.starts_with('(') {
            _ if *change == absent => "/dev/null".into(),
            true => format!("{job} {path}"),
            false => format!("{job}/{path}"),
        };
        lines += &match diff.as_ref().filter(|_| !name_only) {
            Some(hunks) => format!("--- {}\n+++ {}\n{hunks}", side(&from, Change::Added), side(&to, Change::Removed)),
            None => format!("{change}: {path}\n"),
        };
    }
    match (lines.is_empty(), diagnostics.is_empty()) {
        (true, true) => terminal::note(&format!("jobs {from} and {to} have the same settings and code")),
        (true, false) => terminal::note(&format!("jobs {from} and {to} do not differ in what is recorded")),
        (false, _) => terminal::print(&coloured(&lines))?,
    }
    terminal::diagnose(diagnostics);
    Ok(())
}
