//! The command line: the list of commands here, and their arguments in a file for each task.
//!
//! Doc comments are the text of `--help`.

mod copying;
pub(crate) mod help;
mod jobs;
mod options;
mod project;
mod records;
mod resubmitting;
mod setup;
mod submitting;

pub(crate) use copying::Copying;
pub(crate) use jobs::{Jobs, Logs, Selection, StreamName, Targets, Update, Waiting};
pub(crate) use options::Options;
pub(crate) use project::{FetchArguments, SyncArguments};
pub(crate) use records::{Clean, Diff, Show};
pub(crate) use resubmitting::Resubmission;
pub(crate) use setup::{DoctorArguments, InitArguments, Lint};
pub(crate) use submitting::{Steps, Submission};

use crate::commands::inside;
use clap::{Parser, Subcommand};
use rmproxy_protocol::{JobRef, Signal};
use std::path::PathBuf;
use submitting::{RUN_EXAMPLES, SUBMIT_EXAMPLES, usage};

const HELP_WIDTH: usize = 110;
const EXAMPLES: &str = "\
Examples:
  proxyctl --cluster local run -n 2 -- echo hello    try it on this machine
  proxyctl --host login run -N 2 -n 4 -- ./hello     run on a cluster, and stream the output
  proxyctl submit job.sbatch                         submit a batch script
  proxyctl status                                    list your jobs
  proxyctl run -h                                    the options of a command";

/// Run and watch MPI jobs on a cluster, over your own SSH
#[derive(Parser)]
#[command(name = "proxyctl", version, after_help = EXAMPLES, max_term_width = HELP_WIDTH)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    #[command(flatten)]
    Daemon(DaemonCommand),
    /// Install or upgrade proxyctl in your home on the --host
    #[command(after_help = "Examples:\n  proxyctl --host login deploy\n  proxyctl --host login deploy --binary FILE")]
    Deploy {
        /// A Linux build of proxyctl [default: this package's, for the host's architecture]
        #[arg(long, value_name = "FILE")]
        binary: Option<PathBuf>,
    },
    /// Speak JSON-RPC with the daemon on standard input and output
    #[command(after_help = r#"Example:
  echo '{"jsonrpc":"2.0","id":1,"method":"job.list"}' | proxyctl connect"#)]
    Connect {
        /// After a break: wait for the network to the --host, as commands do, but never repeat a refused login
        #[arg(long)]
        reconnect: bool,
    },
    /// Run the daemon in the foreground; other commands start one when they need it
    #[cfg(feature = "server")]
    Serve {
        #[arg(long, hide = true)]
        on_demand: bool,
    },
    #[cfg(feature = "server")]
    #[command(hide = true)]
    LocalQueue,
    #[cfg(feature = "server")]
    #[command(hide = true)]
    AllocationQueue { settings: String },
    /// End the daemon; jobs go on
    Stop,
    /// Close the SSH connection that commands to the --host share; jobs go on
    Disconnect,
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(proxyctl completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// The commands that the daemon answers. Only the chosen one's flags are built: all of them take half of a start-up.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum DaemonCommand {
    /// Submit a job, stream its output, and exit with its code
    #[command(after_help = RUN_EXAMPLES, override_usage = usage("run"))]
    Run {
        /// Forward a port of the job's first node to this machine, and print its URL (repeatable)
        #[arg(long, value_name = "[LOCAL:]PORT")]
        forward: Vec<inside::PortPair>,
        #[command(flatten)]
        submission: Box<Submission>,
    },
    /// Submit a job and print its id
    #[command(after_help = SUBMIT_EXAMPLES, override_usage = usage("submit"))]
    Submit(Box<Submission>),
    /// List active and recent jobs, or describe the named ones
    Status(Selection),
    /// Wait until jobs end or start, and exit with their code
    Wait(Waiting),
    /// Print a job's output
    #[command(
        after_help = "Examples:\n  proxyctl logs -f 4711\n  proxyctl logs --tail 20 --stream stderr '4712[7]'\n  \
        proxyctl logs -f 4711 --file solver.log\n\n\
        Ctrl-C leaves the job alone."
    )]
    Logs(Logs),
    /// Say why a job waits or how it ended, what it used, and what to do next
    #[command(after_help = "Examples:\n  proxyctl explain 4711\n  proxyctl explain '4712[7]'")]
    Explain {
        /// The job's id or key; JOB[7] is one element of an array [default: your latest job]
        job: Option<JobRef>,
    },
    /// Submit a job again, as it was or with today's code, and print the new id
    Resubmit(Box<Resubmission>),
    /// Print what a job ran: its command, spec, script, modules, git commit and uncommitted changes
    Show(Show),
    /// Print how two jobs differ in settings and code
    Diff(Diff),
    /// Free the space of frozen runs that have ended and were fetched
    Clean(Clean),
    /// Run a program on the login node, or inside a running job
    Exec(inside::Exec),
    /// Open a shell on the login node, inside a running job, or on new nodes
    Shell(Box<inside::Shell>),
    /// Hold nodes, so that runs with --in start at once
    Alloc(Box<inside::Alloc>),
    /// Show what a running job uses, and what it wastes
    Top(inside::Top),
    /// Show where each rank of a running job is, and which are stuck
    Stacks(inside::Stacks),
    /// Reach a job's server at a port of this machine, and print its URL
    Forward(inside::Forward),
    /// Step through all ranks of a new or a running job, with gdb on its nodes
    Debug(Box<crate::commands::Debug>),
    /// Speak the Debug Adapter Protocol on standard input and output, for an editor
    Dap(crate::commands::Dap),
    /// Cancel jobs
    #[command(after_help = "Examples:\n  proxyctl cancel 4711 '4712[7]'\n  proxyctl cancel --name 'mesh-*'\n  \
        proxyctl cancel --state queued,held\n  proxyctl cancel --all --dry-run")]
    Cancel(Targets),
    /// Keep queued jobs from starting
    Hold(Targets),
    /// Let held jobs start
    Release(Targets),
    /// Change the time limit, queue or name of a job that waits, and keep its place
    Update(Box<Update>),
    /// Pause running jobs
    Suspend(Jobs),
    /// Continue suspended jobs
    Resume(Jobs),
    /// Stop running jobs and queue them again
    Requeue(Jobs),
    /// Send a signal to running jobs
    #[command(after_help = "Example:\n  proxyctl signal -s USR1 4711")]
    Signal {
        /// A name such as USR1, or a number
        #[arg(short, long)]
        signal: Signal,
        #[command(flatten)]
        jobs: Jobs,
    },
    /// Get a running job more hosts, and print the allocation's id and their names
    #[command(
        after_help = "Examples:\n  proxyctl grow 4711 -N 2 --timeout 10m\n  proxyctl grow -n 8    (inside a job)\n\n\
        It prints one line, such as `jq4x7 n3,n4`. Ctrl-C withdraws the request."
    )]
    Grow(crate::commands::Growth),
    /// Give back the hosts of a `grow`
    Shrink {
        /// The ids that `grow` printed
        #[arg(required = true, value_name = "ALLOCATION")]
        allocations: Vec<JobRef>,
    },
    /// Say what is wrong with batch scripts, specs or profiles, and exit with 1 on errors
    Lint(Lint),
    /// Send the project's changed files to the cluster
    Sync(SyncArguments),
    /// Bring a job's results into the project
    Fetch(FetchArguments),
    /// Copy files and folders to the cluster; repeating it resumes
    #[command(
        override_usage = "proxyctl put [OPTIONS] LOCAL\n       proxyctl put [OPTIONS] LOCAL... REMOTE",
        after_help = "Examples:\n  proxyctl --host login put mesh.h5\n  proxyctl --host login put cases /scratch/me"
    )]
    Put(Copying),
    /// Copy files and folders from the cluster; repeating it resumes
    #[command(
        override_usage = "proxyctl get [OPTIONS] REMOTE\n       proxyctl get [OPTIONS] REMOTE... LOCAL",
        after_help = "Examples:\n  proxyctl --host login get run7/result.h5\n  proxyctl --host login get run7 archive\n  \
            proxyctl --host login get 'run*/result.csv' tables"
    )]
    Get(Copying),
    /// List the cluster's nodes
    Nodes,
    /// List the cluster's queues and their limits
    Queues,
    /// List the clusters and their health
    Clusters,
    /// Write a commented profile from the live cluster, or with --project make this folder a project
    Init(InitArguments),
    /// Check the cluster's profile, commands, controller and state directory, and say how to fix each
    Doctor(DoctorArguments),
    /// Call a method of the protocol and print its result
    #[command(after_help = r#"Examples:
  proxyctl rpc daemon.info
  proxyctl rpc job.status '{"job": "4711"}'
  proxyctl rpc events.subscribe"#)]
    Rpc {
        /// `rpc.discover` lists the methods
        method: String,
        /// A JSON object, or - to read it from standard input
        params: Option<String>,
    },
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_definition_is_consistent() {
        super::Arguments::command().debug_assert();
    }
}
