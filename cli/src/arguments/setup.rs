//! The arguments of `init`, `doctor` and `lint`.

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  proxyctl --host login init --project\n  proxyctl init\n  proxyctl --host login init tambo --dry-run\n  proxyctl init --from flux"
)]
pub(crate) struct InitArguments {
    /// The profile's name [default: the cluster's]
    pub name: Option<String>,
    /// Write a shipped profile instead: flux, htcondor or task-spooler
    #[arg(long, value_name = "PROFILE")]
    pub from: Option<String>,
    /// Make this folder a project with frozen runs instead [default folder on the cluster: ~/ and this one's name]
    #[arg(long, value_name = "REMOTE", num_args = 0..=1, default_missing_value = "", conflicts_with_all = ["name", "from"])]
    pub project: Option<String>,
    /// Replace a profile of that name, or the project file
    #[arg(long)]
    pub force: bool,
    /// Print the file, and write nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
#[command(after_help = "Examples:\n  proxyctl doctor\n  proxyctl --host login doctor --run -q debug")]
pub(crate) struct DoctorArguments {
    /// Also submit a few tiny jobs, and clean up after them
    #[arg(long)]
    pub run: bool,
    /// Load this module first, to check the MPI in it (repeatable)
    #[arg(long = "module", value_name = "NAME")]
    pub modules: Vec<String>,
    /// The queue for those jobs
    #[arg(short, long, value_name = "NAME", requires = "run")]
    pub queue: Option<String>,
    /// The account for those jobs
    #[arg(short = 'A', long, value_name = "NAME", requires = "run")]
    pub account: Option<String>,
    /// Where those jobs run: a folder on the cluster that the compute nodes can write [default: your home]
    #[arg(long, alias = "cwd", value_name = "DIR", requires = "run")]
    pub folder: Option<String>,
    /// How long to wait for those jobs [default: 10m]
    #[arg(long, value_name = "TIME", requires = "run")]
    pub timeout: Option<rmproxy_protocol::Walltime>,
}

#[derive(Args)]
#[command(after_help = "Examples:\n  proxyctl lint job.sbatch job.yaml\n  proxyctl --host login lint --fix job.sbatch")]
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
