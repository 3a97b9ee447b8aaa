//! The PMI through which `srun` joins an MPI's ranks into one world: Slurm's option `--mpi`.

use super::ranks::{Ranks, option_value};
use crate::{
    job::invalid,
    mpi::{LinkedMpi, MpiFamily, OwnLauncher},
    scheduler::MpiPlugins,
};
use rmproxy_protocol::{Diagnostic, MpiKind, Result, reading::quoted};

/// The value for `--mpi`, if srun needs one. A job that the installed plug-ins cannot start is refused.
pub(super) fn choose(ranks: &Ranks) -> Result<Option<String>> {
    let plugins = ranks.input.mpi_plugins;
    if let Some((field, given)) = chosen_by_user(ranks) {
        let Some(plugins) = plugins.filter(|plugins| !plugins.has(given)) else { return Ok(None) };
        let fix =
            if field == "env" { "change or unset SLURM_MPI_TYPE" } else { "give --mpi one of those, or leave it out" };
        return Err(invalid(field, plugins.describe_lack(given), fix));
    }
    let Some((mpi, needed)) = ranks.mpi().and_then(|mpi| Some((mpi, needed(ranks, mpi)?))) else { return Ok(None) };
    let Some(plugins) = plugins else { return Ok(Some(needed.into())) };
    match (&plugins.default, plugins.speaking(needed)) {
        // The site may have chosen among several versions.
        (Some(default), _) if default.starts_with(needed) => Ok(None),
        (_, Some(plugin)) => Ok(Some(plugin.into())),
        // An MPI does not always show all that it speaks, and a site that has chosen a plug-in knows best.
        (Some(_), None) => Ok(None),
        (None, None) if mpi.is_optional => Ok(None),
        (None, None) => {
            let problem = format!("under srun, {} needs {needed}, and {}", mpi.kind, plugins.describe_lack(needed));
            let way = match (&mpi.launcher, MpiFamily::of(mpi.kind)) {
                (OwnLauncher::At(_) | OwnLauncher::OnJobsPath, Some(own)) => {
                    format!("use the launcher `{}`", own.launcher())
                }
                _ => "use an MPI that has a launcher of its own".into(),
            };
            Err(invalid("launcher", problem, format!("{way}, or name a plug-in with --launcher-arg=--mpi=NAME")))
        }
    }
}

/// Cray's MPICH comes with a Slurm that is set up for it.
fn needed(ranks: &Ranks, mpi: &LinkedMpi) -> Option<&'static str> {
    let speaks_pmix = match mpi.kind {
        MpiKind::CrayMpich => return None,
        MpiKind::IntelMpi => ranks.variable("I_MPI_PMI_LIBRARY").is_some_and(|path| path.contains("libpmix")),
        _ => mpi.speaks_pmix,
    };
    Some(if speaks_pmix { "pmix" } else { "pmi2" })
}

/// The field that has the choice, and the plug-in.
fn chosen_by_user<'a>(ranks: &'a Ranks) -> Option<(&'static str, &'a str)> {
    let option = option_value(&ranks.input.work.launcher_args, "mpi").map(|given| ("launcher_args", given));
    option.or_else(|| Some(("env", ranks.variable("SLURM_MPI_TYPE").filter(|given| !given.is_empty())?)))
}

/// Why srun and this MPI will not understand each other.
pub(super) fn mismatch(ranks: &Ranks, mpi: &LinkedMpi) -> Option<String> {
    let needed = needed(ranks, mpi)?;
    if mpi.kind == MpiKind::IntelMpi {
        // That library decides which PMI it speaks.
        let is_unset = ranks.variable("I_MPI_PMI_LIBRARY").is_none();
        return is_unset.then(|| "under srun it needs I_MPI_PMI_LIBRARY, the path of Slurm's libpmi2.so".into());
    } else if let Some((_, given)) = chosen_by_user(ranks) {
        return (!given.starts_with(needed))
            .then(|| format!("it needs --mpi={needed} where srun is given {}", quoted(given)));
    }
    let default = ranks.input.mpi_plugins.filter(|plugins| plugins.speaking(needed).is_none())?.default.as_ref()?;
    Some(format!("this Slurm lacks the plug-in {needed}, so srun takes the site's {default}"))
}

/// Warns of the first `srun --mpi=NAME` in a user's shell code whose plug-in is not installed.
pub(crate) fn check_own_srun(code: &str, plugins: Option<&MpiPlugins>) -> Option<Diagnostic> {
    let plugins = plugins?;
    let joined = code.replace("\\\n", " ");
    let lines = joined.lines().filter(|line| line.contains("--mpi"));
    let lack =
        lines.filter_map(plugin_named_in).find(|name| !plugins.has(name)).map(|name| plugins.describe_lack(&name))?;
    let hint = Some("give --mpi one of those, or start the program with its MPI's own mpirun".into());
    Some(Diagnostic { hint, ..Diagnostic::warning("missing_mpi_plugin", format!("the job's srun will fail: {lack}")) })
}

fn plugin_named_in(line: &str) -> Option<String> {
    let words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
    let words: Vec<_> = words.skip_while(|word| word.rsplit('/').next() != Some("srun")).collect();
    let is_plain = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    option_value(&words, "mpi").filter(is_plain).map(String::from)
}
