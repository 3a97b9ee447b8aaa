//! A Slurm that answers from text.

pub(crate) use crate::support::*;
use rmproxy_adapters::{
    Command, Output,
    profile::Profile,
    scheduler::{Scheduler, Site},
};
use std::sync::Arc;

pub(crate) const CURRENT: &str = "SLURM_VERSION = 22.05.8\nClusterName = main\nMaxArraySize = 1001\n";
pub(crate) const ACCOUNTING: &str =
    "AccountingStorageType = accounting_storage/slurmdbd\nAccountingStoreFlags = job_comment\n";

/// The fields that a command asks for, and their separator.
fn format_of(command: &Command) -> (Vec<String>, String) {
    let all = command.args.join(" ");
    let separator = all[all.find('|').unwrap()..][..8].to_owned();
    let format = command.args.iter().find(|argument| argument.to_lowercase().starts_with("--format=")).unwrap();
    let names = format[9..].replace(":0", "").replace(&separator, ",");
    (names.split(',').filter(|name| !name.is_empty()).map(String::from).collect(), separator)
}

/// Prints the fields that `command` asks for, from rows whose columns `header` names.
pub(crate) fn table<'a>(command: &Command, header: &str, rows: impl IntoIterator<Item = Vec<&'a str>>) -> Output {
    let (fields, separator) = format_of(command);
    let mut stdout = format!("{}{separator}\n", fields.join(&separator));
    for row in rows {
        for field in &fields {
            let value = header.split('|').position(|name| name == field).map_or("", |column| row[column]);
            stdout.extend([value, &separator]);
        }
        stdout.push('\n');
    }
    output(&command.program, 0, &stdout, "")
}

pub(crate) fn rows(text: &str) -> impl Iterator<Item = Vec<&str>> {
    text.lines().map(|line| line.trim_start().split('|').collect())
}

pub(crate) fn profile() -> Profile {
    Profile::detected("slurm".parse().unwrap())
}

pub(crate) fn open_with(profile: &Profile, config: &str, sinfo: impl Fn(&Command) -> Output) -> Arc<dyn Scheduler> {
    let answer = |command: &Command| match command.program.as_str() {
        "scontrol" => output("scontrol", 0, config, ""),
        "sacct" => output("sacct", 0, "Comment JobID WorkDir", ""),
        _ => sinfo(command),
    };
    profile.scheduler.open(&Site { profile, user: "testbed" }).answer_with(answer).unwrap()
}

pub(crate) fn open(config: &str) -> Arc<dyn Scheduler> {
    open_with(&profile(), config, |command| panic!("unexpected {command:?}"))
}
