//! The layout of `--help`: commands by task, and a job's everyday flags first.
//!
//! It is applied only once help has been asked for, so it costs other commands nothing and cannot change their parsing.

use super::Arguments;
use clap::{Arg, ArgAction, Command, CommandFactory, builder::Resettable, error::ErrorKind};
use std::convert::identity;

/// Each heading, with its commands.
const TASKS: [(&str, &str); 8] = [
    ("Run jobs", "run submit alloc resubmit lint"),
    ("Follow jobs", "status logs wait explain top"),
    ("Work inside a job, and debug", "shell exec forward stacks debug"),
    ("Control jobs", "cancel hold release update suspend resume requeue signal grow shrink"),
    ("Projects and files", "sync fetch show diff clean put get"),
    ("Look at the cluster", "nodes queues clusters"),
    ("Set up", "deploy init doctor completions disconnect stop"),
    ("For editors and programs", "connect rpc dap serve"),
];

/// The flags that most jobs need, each with the option of `sbatch` that does the same.
const EVERYDAY: [(&str, &str); 14] = [
    ("nodes", "-N, --nodes"),
    ("tasks", "-n, --ntasks"),
    ("tasks_per_node", "--ntasks-per-node"),
    ("cpus_per_task", "-c, --cpus-per-task"),
    ("gpus_per_node", "--gpus-per-node"),
    ("time", "-t, --time"),
    ("memory", "--mem"),
    ("queue", "-p, --partition"),
    ("account", "-A, --account"),
    ("name", "-J, --job-name"),
    ("array", "-a, --array"),
    ("after", "--dependency"),
    ("cwd", "--chdir"),
    ("stdout", "-o, --output"),
];

/// Lays `error` out anew if it is a page of help.
pub(crate) fn arranged(error: clap::Error) -> clap::Error {
    if !matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand) {
        return error;
    }
    let root = whole().mut_subcommands(|command| match command.get_name() {
        "run" | "submit" => everyday_first(bluegene_last(command)),
        _ => bluegene_last(command),
    });
    by_task(root).try_get_matches().err().unwrap_or(error)
}

/// The command line with every command's flags, which parsing leaves out until it has come to that command.
pub(crate) fn whole() -> Command {
    Arguments::command().mut_subcommands(|command| {
        // A command that is built can no longer be changed, so a copy is.
        let mut built = command.clone().disable_help_flag(true);
        built.build();
        let flags = Vec::from_iter(built.get_arguments().cloned());
        let groups = Vec::from_iter(built.get_groups().cloned());
        let command = command.defer(identity).args(flags).groups(groups);
        command
            .after_help(built.get_after_help().cloned().map_or(Resettable::Reset, Resettable::Value))
            .override_usage(built.get_overridden_usage().cloned().map_or(Resettable::Reset, Resettable::Value))
    })
}

/// clap has one heading for all commands, so each task's list is drawn as a page of its own.
fn by_task(root: Command) -> Command {
    let header = *root.get_styles().get_header();
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n\n");
    for (heading, names) in TASKS {
        let commands = names.split(' ').filter_map(|name| root.find_subcommand(name).cloned()).enumerate();
        let page = Command::new("proxyctl").help_template("{subcommands}").max_term_width(super::HELP_WIDTH);
        let mut page = page.disable_help_subcommand(true).subcommands(commands.map(|(at, it)| it.display_order(at)));
        template += &format!("{header}{heading}:{header:#}\n{}\n", page.render_help().ansi());
    }
    root.help_template(format!("{template}{header}Global options:{header:#}\n{{options}}{{after-help}}"))
}

/// Leaves BlueGene's flags to `--help`, and out of `-h`.
fn bluegene_last(command: Command) -> Command {
    command.mut_args(|flag| if flag.get_help_heading() == Some("BlueGene") { flag.hide_short_help(true) } else { flag })
}

/// Headings appear in the order of their first flags, and `mut_arg` moves a flag to the end.
fn everyday_first(mut command: Command) -> Command {
    let others = command.get_arguments().filter(|flag| !flag.is_positional()).map(|flag| flag.get_id().clone());
    let others = Vec::from_iter(others.filter(|id| EVERYDAY.iter().all(|(everyday, _)| id != everyday)));
    for (id, sbatch) in EVERYDAY {
        command = command.mut_arg(id, |flag| {
            let help = format!("{} [sbatch: {sbatch}]", flag.get_help().cloned().unwrap_or_default());
            // Its full form is so wide that every description would start on a line of its own.
            let flag = if id == "after" { flag.value_name("JOB[:WHEN]") } else { flag };
            flag.help(help).help_heading("Everyday options")
        });
    }
    for id in others {
        command = command
            .mut_arg(id, |flag| if flag.get_help_heading().is_none() { flag.help_heading("Submission") } else { flag });
    }
    // clap's own would come first, under a heading of its own.
    let help = Arg::new("help").short('h').long("help").action(ArgAction::Help).help_heading("Global options");
    command.disable_help_flag(true).arg(help.help("Print help; --help adds BlueGene's options"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_belongs_to_one_task() {
        let root = Arguments::command();
        for command in root.get_subcommands().filter(|command| !command.is_hide_set()) {
            let listed = TASKS.iter().flat_map(|(_, names)| names.split(' ')).filter(|it| *it == command.get_name());
            assert_eq!(listed.count(), 1, "{} in TASKS", command.get_name());
        }
    }
}
