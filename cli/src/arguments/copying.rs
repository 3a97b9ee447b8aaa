//! The arguments of `put` and `get`.

use clap::Args;

#[derive(Args)]
pub(crate) struct Copying {
    /// What to copy and, last, where to [default: the working directory of the other side]
    #[arg(required = true, value_name = "PATH", value_hint = clap::ValueHint::AnyPath)]
    pub paths: Vec<String>,
    /// Accepted out of habit: folders are always copied whole
    #[arg(short, long, hide = true)]
    recursive: bool,
}
