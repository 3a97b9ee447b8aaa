//! The command line. Doc comments here are the text of `--help`.

use crate::{commands::inside, job_flags::JobFlags, job_source::JobSource};
use clap::{
    Args, Parser, Subcommand, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use rmproxy_client::project::Project;
use rmproxy_protocol::{JobKey, JobRef, Signal, State};
use std::{
    path::PathBuf,
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};

const EXAMPLES: &str = "\
Examples:
  proxyctl --cluster local run -n 2 -- echo hello    try it on this machine
  proxyctl --host login deploy                       install it on a cluster, once
  proxyctl --host login run -N 2 -n 4 -- ./hello     run there, and stream the output
  proxyctl submit job.sbatch                         submit a batch script
  proxyctl status                                    list your jobs";

const SUBMIT_EXAMPLES: &str = "\
Examples:
  proxyctl submit -N 2 -n 8 -t 30m -- ./solver input.dat
  proxyctl submit job.yaml --time 4h
  proxyctl submit job.sbatch first second
  proxyctl submit --array 1-100%10 --after 4711 -- ./sweep
  proxyctl submit --dry-run job.yaml";

const RUN_EXAMPLES: &str = "\
Examples:
  proxyctl run -N 2 -n 4 -- ./hello_mpi
  proxyctl --host login run job.yaml > result.txt
  proxyctl run -n 256 --mode VN -- ./namd2 apoa1.conf

Ctrl-C cancels the job; a second one leaves without waiting.
The exit code is the job's, or 128+N after signal N, 122 if the job was lost, 123 if it was
cancelled, 124 if it ran out of time, 125 if proxyctl itself failed, and 130 after Ctrl-C.";

const SYNC_EXAMPLES: &str = "\
A project is a folder with a .rmproxy.yaml, such as:
  host: login
  remote: ~/heat
  exclude: [data/]

What .gitignore or `exclude` matches is not sent. `run` and `submit` sync by themselves.";

/// Run and watch MPI jobs on a cluster, over your own SSH
#[derive(Parser)]
#[command(name = "proxyctl", version, after_help = EXAMPLES, max_term_width = 110)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Options {
    /// The cluster's profile, or `local` [default: the installed scheduler]
    #[arg(long, global = true, env = "RMPROXY_CLUSTER", value_name = "NAME")]
    cluster: Option<String>,
    /// Work on this login node, through SSH
    #[arg(long, global = true, env = "RMPROXY_HOST", value_name = "SSH_DESTINATION")]
    host: Option<String>,
    /// The SSH command with its options, as in 'ssh -F FILE'
    #[arg(long, global = true, env = "RMPROXY_SSH", value_name = "COMMAND")]
    ssh: Option<String>,
    /// Where proxyctl is on the host [default: the deployed one, else on PATH]
    #[arg(long, global = true, env = "RMPROXY_REMOTE_PATH", value_name = "PATH")]
    remote_path: Option<String>,
    /// Print the protocol's own results, one per line
    #[arg(long, global = true)]
    pub json: bool,
    #[arg(skip)]
    pub project: Option<Project>,
}

impl Options {
    /// Takes what was not given from the project that the current folder is in.
    pub(crate) fn enter_project(&mut self, command: &Command) -> rmproxy_protocol::Result<()> {
        if !matches!(command, Command::Daemon(_) | Command::Deploy { .. } | Command::Stop | Command::Disconnect) {
            return Ok(());
        }
        let Some(project) = find_project()? else { return Ok(()) };
        // `--host ''` leaves the project, to work on this machine's own files.
        if self.host.as_deref() == Some("") && project.file.host.is_some() {
            return Ok(());
        }
        self.host = self.host.take().or(project.file.host.clone());
        // Another host has other clusters.
        if project.file.host.is_none() || self.host == project.file.host {
            self.cluster = self.cluster.take().or(project.file.cluster.clone());
        }
        self.project = Some(project);
        Ok(())
    }

    pub(crate) fn cluster(&self) -> Option<String> {
        given(&self.cluster).map(String::from)
    }

    pub(crate) fn host(&self) -> Option<&str> {
        given(&self.host)
    }

    pub(crate) fn ssh(&self) -> &str {
        given(&self.ssh).unwrap_or("ssh")
    }

    pub(crate) fn remote_path(&self) -> Option<&str> {
        given(&self.remote_path)
    }
}

/// Says what it waits for if the current folder hangs. The search cannot be skipped, since a project names its host.
fn find_project() -> rmproxy_protocol::Result<Option<Project>> {
    const PATIENCE: Duration = Duration::from_secs(3);
    let (_searching, ended) = mpsc::channel::<()>();
    _ = std::thread::Builder::new().spawn(move || {
        if let (Err(RecvTimeoutError::Timeout), Ok(here)) = (ended.recv_timeout(PATIENCE), std::env::current_dir()) {
            let message =
                format!("waiting for {}, the current folder; the command may work from another", here.display());
            crate::terminal::note(&message);
        }
    });
    Project::find()
}

/// An empty value switches off a default that comes from the environment.
fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.is_empty())
}

#[derive(Subcommand)]
pub(crate) enum Command {
    #[command(flatten)]
    Daemon(DaemonCommand),
    /// Install proxyctl in your home on the --host
    #[command(after_help = "Examples:\n  proxyctl --host login deploy\n  proxyctl --host login deploy --binary FILE")]
    Deploy {
        /// A Linux build of proxyctl [default: this one]
        #[arg(long, value_name = "FILE")]
        binary: Option<PathBuf>,
    },
    /// Speak JSON-RPC with the daemon on standard input and output
    #[command(after_help = r#"Example:
  echo '{"jsonrpc":"2.0","id":1,"method":"job.list"}' | proxyctl connect"#)]
    Connect,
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
    #[cfg(feature = "server")]
    #[command(hide = true)]
    Agent {
        #[arg(long, required_unless_present = "node_variable")]
        node: Option<String>,
        /// The variable that holds the node's name
        #[arg(long)]
        node_variable: Option<String>,
    },
    /// End the daemon; jobs go on
    Stop,
    /// Close the SSH connection that commands to the --host share; jobs go on
    Disconnect,
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(proxyctl completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// The commands that the daemon answers.
#[derive(Subcommand)]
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
    #[command(after_help = "Examples:\n  proxyctl status\n  proxyctl status 4711 '4712[7]'\n  \
        proxyctl status --state failed,timeout --limit 5")]
    Status(Selection),
    /// Wait until a job ends, and exit with its code
    #[command(after_help = "Example:\n  proxyctl wait 4711 && echo done\n\nCtrl-C leaves the job alone.")]
    Wait {
        /// The job's id or key
        job: JobRef,
    },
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
        /// The job's id or key; JOB[7] is one element of an array
        job: JobRef,
    },
    /// Submit a job again, with changes, and print the new id
    #[command(after_help = "Examples:\n  proxyctl resubmit 4711 --time 4h\n  proxyctl resubmit 4712 --failed\n  \
        proxyctl resubmit '4712[7]' --memory 8G")]
    Resubmit(Box<Resubmission>),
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
    #[command(after_help = "Example:\n  proxyctl cancel 4711 '4712[7]'")]
    Cancel(Jobs),
    /// Keep queued jobs from starting
    Hold(Jobs),
    /// Let held jobs start
    Release(Jobs),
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
    #[command(
        after_help = "Examples:\n  proxyctl lint job.sbatch job.yaml\n  proxyctl --host login lint --fix job.sbatch"
    )]
    Lint(Lint),
    /// Send the project's changed files to the cluster
    #[command(after_help = SYNC_EXAMPLES)]
    Sync {
        /// Replace and delete also what changed on the cluster, keeping a copy
        #[arg(long)]
        force: bool,
        /// List what would be done, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Bring a job's `outputs` into the project
    #[command(after_help = "Examples:\n  proxyctl fetch 4711\n  proxyctl fetch --wait 4711")]
    Fetch {
        /// The job's id or key
        job: JobRef,
        /// Wait until the job has ended
        #[arg(long)]
        wait: bool,
        /// Replace also what changed here, keeping a copy
        #[arg(long)]
        force: bool,
    },
    /// Copy files and folders to the cluster; repeating it resumes
    #[command(
        override_usage = "proxyctl put [OPTIONS] LOCAL\n       proxyctl put [OPTIONS] LOCAL... REMOTE",
        after_help = "Examples:\n  proxyctl --host login put mesh.h5\n  proxyctl --host login put cases /scratch/me"
    )]
    Put(Copying),
    /// Copy files and folders from the cluster; repeating it resumes
    #[command(
        override_usage = "proxyctl get [OPTIONS] REMOTE\n       proxyctl get [OPTIONS] REMOTE... LOCAL",
        after_help = "Examples:\n  proxyctl --host login get run7/result.h5\n  proxyctl --host login get run7 archive"
    )]
    Get(Copying),
    /// List the cluster's nodes
    Nodes,
    /// List the cluster's queues and their limits
    Queues,
    /// List the clusters and their health
    Clusters,
    /// Write a commented profile from the live cluster
    #[command(
        after_help = "Examples:\n  proxyctl init\n  proxyctl --host login init tambo --dry-run\n  proxyctl init --from flux"
    )]
    Init {
        /// The profile's name [default: the cluster's]
        name: Option<String>,
        /// Write a shipped profile instead: flux, htcondor or task-spooler
        #[arg(long, value_name = "PROFILE")]
        from: Option<String>,
        /// Replace a profile of that name
        #[arg(long)]
        force: bool,
        /// Print the profile, and write nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Check the cluster's profile, commands, controller and state directory, and say how to fix each
    #[command(after_help = "Examples:\n  proxyctl doctor\n  proxyctl --host login doctor --run -q debug")]
    Doctor {
        /// Also submit a few tiny jobs, and clean up after them
        #[arg(long)]
        run: bool,
        /// Load this module first, to check the MPI in it (repeatable)
        #[arg(long = "module", value_name = "NAME")]
        modules: Vec<String>,
        /// The queue for those jobs
        #[arg(short, long, value_name = "NAME", requires = "run")]
        queue: Option<String>,
        /// The account for those jobs
        #[arg(short = 'A', long, value_name = "NAME", requires = "run")]
        account: Option<String>,
        /// Where those jobs run: a folder on the cluster that the compute nodes can write [default: your home]
        #[arg(long, alias = "cwd", value_name = "DIR", requires = "run")]
        folder: Option<String>,
        /// How long to wait for those jobs [default: 10m]
        #[arg(long, value_name = "TIME", requires = "run")]
        timeout: Option<rmproxy_protocol::Walltime>,
    },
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

fn usage(command: &str) -> String {
    let forms = ["-- PROGRAM [ARGS]...", "SPEC.yaml", "SCRIPT [ARGS]..."];
    forms.map(|form| format!("proxyctl {command} [OPTIONS] {form}")).join("\n       ")
}

#[derive(Args)]
pub(crate) struct Submission {
    #[command(flatten)]
    pub source: JobSource,
    /// Your own name for this submission: repeating it gives the same job, not a second one
    #[arg(long)]
    pub key: Option<JobKey>,
    /// Run it in this allocation, and not through the queue
    #[arg(long = "in", value_name = "JOB")]
    pub within: Option<JobRef>,
    /// Print the batch script, and submit nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Submit the job whatever the linter would say
    #[arg(long)]
    pub no_lint: bool,
    #[command(flatten)]
    pub steps: Steps,
    #[command(flatten)]
    pub flags: JobFlags,
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Sync, build and fetch")]
pub(crate) struct Steps {
    /// Send none of the project's files
    #[arg(long)]
    pub no_sync: bool,
    /// Skip the spec's `build`
    #[arg(long)]
    pub no_build: bool,
    /// Leave the spec's `outputs` on the cluster, for `proxyctl fetch`
    #[arg(long)]
    pub no_fetch: bool,
    /// Replace and delete also files that changed on the other side, keeping a copy
    #[arg(long)]
    pub force: bool,
}

#[derive(Args)]
pub(crate) struct Copying {
    /// What to copy and, last, where to [default: the working directory of the other side]
    #[arg(required = true, value_name = "PATH", value_hint = clap::ValueHint::AnyPath)]
    pub paths: Vec<String>,
    /// Accepted out of habit: folders are always copied whole
    #[arg(short, long, hide = true)]
    recursive: bool,
}

#[derive(Args)]
pub(crate) struct Resubmission {
    /// The job's id or key; JOB[7] is one element of an array
    pub job: JobRef,
    /// Only the elements of an array that did not complete
    #[arg(long)]
    pub failed: bool,
    /// Also if the job is unfinished or lost, and so may run twice
    #[arg(long)]
    pub force: bool,
    /// Submit the job whatever the linter would say
    #[arg(long)]
    pub no_lint: bool,
    /// Your own name for the new job: repeating the command gives the same job, not another
    #[arg(long)]
    pub key: Option<JobKey>,
    #[command(flatten)]
    pub flags: JobFlags,
}

#[derive(Args)]
pub(crate) struct Lint {
    /// Files on this machine
    #[arg(required = true, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    pub files: Vec<String>,
    /// Rewrite the files with the fixes that are certain
    #[arg(long)]
    pub fix: bool,
    /// What the files are [default: by their names and keys]
    #[arg(long, value_parser = PossibleValuesParser::new(["script", "spec", "profile"])
        .try_map(|kind| serde_json::from_value::<rmproxy_protocol::lint::DocumentKind>(kind.into())))]
    pub kind: Option<rmproxy_protocol::lint::DocumentKind>,
}

#[derive(Args)]
pub(crate) struct Jobs {
    /// A job's id or key; JOB[7] is one element of an array
    #[arg(required = true, value_name = "JOB")]
    pub jobs: Vec<JobRef>,
}

#[derive(Args)]
pub(crate) struct Selection {
    /// A job's id or key; JOB[7] is one element of an array
    #[arg(value_name = "JOB", conflicts_with_all = ["states", "name", "limit"])]
    pub jobs: Vec<JobRef>,
    /// List older jobs too; with a JOB, every element of a large array
    #[arg(short, long)]
    pub all: bool,
    /// Only jobs in these states
    #[arg(long = "state", value_name = "STATE", value_delimiter = ',', ignore_case = true, value_parser = states())]
    pub states: Vec<State>,
    /// Only jobs whose name contains this text
    #[arg(long, value_name = "TEXT")]
    pub name: Option<String>,
    /// Only the newest N jobs
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: Option<u32>,
}

fn states() -> impl TypedValueParser<Value = State> {
    PossibleValuesParser::new(State::ALL.iter().map(State::to_string)).try_map(|name| name.parse::<State>())
}

#[derive(Args)]
pub(crate) struct Logs {
    /// The job's id or key; JOB[7] is one element of an array
    #[arg(required_unless_present = "file")]
    pub job: Option<JobRef>,
    /// Print this file on the cluster instead; with a JOB, the path starts from its directory
    #[arg(long, value_name = "PATH", conflicts_with_all = ["rank", "stream"])]
    pub file: Option<String>,
    /// Go on until the job ends
    #[arg(short, long)]
    pub follow: bool,
    /// Start N lines before the end
    #[arg(short = 'n', long, value_name = "N")]
    pub tail: Option<u32>,
    /// Print only the lines of this rank; the job needs --labels
    #[arg(long, value_name = "N")]
    pub rank: Option<u32>,
    /// Print only this stream, on standard output
    #[arg(long)]
    pub stream: Option<StreamName>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum StreamName {
    Stdout,
    Stderr,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_definition_is_consistent() {
        super::Arguments::command().debug_assert();
    }
}
