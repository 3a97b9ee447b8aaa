//! Which launcher a job gets, why, and what is wrong with one that was forced.

use super::{
    native, pmi,
    ranks::{LaunchInput, Ranks, has_option},
    torch,
};
use crate::{
    job::invalid,
    mpi::{LinkedMpi, MpiFamily, OwnLauncher, describe_stub},
    profile::{BUILT_IN_LAUNCHERS, Generation, Profile},
    scheduler::Scheduler,
};
use rmproxy_protocol::{
    Diagnostic, ErrorKind, Result,
    reading::{near_match, quoted},
};

/// A command that starts with one of these starts its own ranks.
const LAUNCHER_PROGRAMS: [&str; 7] = ["srun", "mpirun", "mpiexec", "orterun", "prterun", "aprun", "jsrun"];

/// Options that give away which launcher they are for. Those of `mpirun` suit both MPIs.
const DIALECTS: [(&str, &[&str]); 4] = [
    ("openmpi", &["mca", "gmca", "prtemca", "pmixmca", "oversubscribe", "report-bindings", "allow-run-as-root"]),
    ("hydra", &["genv", "genvlist", "genvall", "iface", "rmk", "launcher", "bootstrap"]),
    ("mpirun", &["map-by", "bind-to"]),
    (
        "srun",
        &[
            "mpi",
            "cpu-bind",
            "gpu-bind",
            "mem-bind",
            "distribution",
            "hint",
            "exact",
            "overlap",
            "unbuffered",
            "kill-on-bad-exit",
        ],
    ),
];

pub(super) struct Choice {
    pub name: String,
    /// It follows the word "because".
    pub reason: String,
}

fn dialect(options: &[String]) -> Option<&'static str> {
    DIALECTS.iter().find(|(_, names)| has_option(options, names)).map(|(launcher, _)| *launcher)
}

/// The launcher that `options` are for, if `launcher` would not understand them.
pub(super) fn meant_for_another(launcher: &str, options: &[String]) -> Option<&'static str> {
    dialect(options).filter(|meant| match (launcher, *meant) {
        ("mpirun", "openmpi" | "hydra") | ("openmpi" | "hydra", "mpirun") => false,
        _ => launcher != *meant && ["srun", "mpirun", "openmpi", "hydra"].contains(&launcher),
    })
}

/// Whether the job asks for what only an MPI's own launcher does.
fn needs_mpirun(ranks: &Ranks) -> bool {
    ranks.labels() || ranks.input.job.is_explicit("bind") || ranks.option_lists().any(|list| dialect(list).is_some())
}

/// The launchers that work on a cluster.
pub(crate) fn names<'a>(bluegene: Option<Generation>, profile: &'a Profile, scheduler: &dyn Scheduler) -> Vec<&'a str> {
    let works = |name: &&str| match *name {
        "auto" | "none" => true,
        _ if bluegene.is_some() => *name == "bluegene",
        "srun" => scheduler.default_launcher() == "srun",
        "native" => scheduler.job_shell().rank_starter.is_some(),
        other => other != "bluegene",
    };
    let torch = Some(torch::NAME).filter(|name| torch::is_named(name, profile));
    BUILT_IN_LAUNCHERS
        .into_iter()
        .chain(torch)
        .filter(works)
        .chain(profile.launchers.keys().map(String::as_str))
        .collect()
}

/// The name of the command's program, if that starts the ranks itself.
pub(super) fn own_launcher<'a>(ranks: &'a Ranks) -> Option<&'a str> {
    let program = ranks.command.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    (launcher_name(program).is_some() || native::is_the_command(ranks)).then_some(program)
}

/// Which of `LAUNCHER_PROGRAMS` a word is, without its folder and Debian's suffix.
pub(super) fn launcher_name(word: &str) -> Option<&str> {
    let program = word.rsplit('/').next()?;
    let stem = program.strip_suffix(".openmpi").or(program.strip_suffix(".mpich")).or(program.strip_suffix(".hydra"));
    Some(stem.unwrap_or(program)).filter(|name| LAUNCHER_PROGRAMS.contains(name))
}

pub(super) fn choose(ranks: &Ranks, machine: Option<Generation>, diagnostics: &mut Vec<Diagnostic>) -> Result<Choice> {
    let names = names(machine, ranks.input.profile, ranks.input.scheduler);
    let known = |field: &str, wanted: &str| {
        let wanted = if machine == Some(Generation::Q) && wanted.trim() == "srun" { "bluegene" } else { wanted.trim() };
        names.iter().copied().find(|name| name.eq_ignore_ascii_case(wanted)).ok_or_else(|| {
            let wanted = wanted.to_ascii_lowercase();
            let meant = near_match(&wanted, names.iter().copied());
            let question = meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
            let problem = format!("this cluster has no launcher {}{question}", quoted(&wanted));
            let kind =
                if BUILT_IN_LAUNCHERS.contains(&&*wanted) { ErrorKind::Unsupported } else { ErrorKind::InvalidSpec };
            kind.in_field(field, problem).hint(format!("use one of: {}", names.join(", ")))
        })
    };
    let chosen = |name: &str, reason: &str| Ok(Choice { name: name.into(), reason: reason.into() });
    let LaunchInput { job, work, profile, .. } = *ranks.input;
    let wanted = known("launcher", &work.launcher)?;
    if wanted != "auto" {
        return chosen(wanted, if job.is_explicit("launcher") { "the job names it" } else { "the profile names it" });
    }
    if let Some(program) = own_launcher(ranks) {
        let message = format!("the command is run once, because {program} starts the ranks itself");
        diagnostics.push(Diagnostic::note("own_launcher", message));
        return chosen("none", "the command starts the ranks itself");
    } else if machine.is_some() {
        return chosen("bluegene", "the cluster is a BlueGene");
    }
    if ranks.is_elastic() {
        if let Some(OwnLauncher::Stub(path)) = ranks.mpi().map(|mpi| &mpi.launcher) {
            let problem = format!("the job needs its MPI's own launcher, and {}", describe_stub(path));
            return Err(invalid("elastic", problem, "use an Open MPI that Spack built with +legacylaunchers"));
        }
        let own = ranks.mpi().and_then(|mpi| MpiFamily::of(mpi.kind));
        return chosen(own.map_or("mpirun", MpiFamily::launcher), "an elastic job needs its MPI's own launcher");
    }
    let has_srun = names.contains(&"srun");
    // A program that may not use its MPI at all counts on the variables of srun or `fork`.
    let keeps_default = ranks.input.scheduler.default_launcher() != "mpirun";
    if let Some(mpi) = ranks.mpi().filter(|mpi| !(mpi.is_optional && keeps_default)) {
        let linked = mpi.describe();
        let own =
            MpiFamily::of(mpi.kind).filter(|_| matches!(mpi.launcher, OwnLauncher::At(_) | OwnLauncher::OnJobsPath));
        if let Some((name, _)) = profile.launchers.iter().find(|(_, launcher)| launcher.mpi == Some(mpi.kind)) {
            return chosen(name, &format!("{linked}, for which the profile has it"));
        } else if has_srun && dialect(&ranks.input.work.launcher_args) == Some("srun") {
            return chosen("srun", &format!("`launcher_args` has options of srun, and {linked}"));
        } else if native::starts(ranks, mpi.kind) && ranks.count > 1 && !needs_mpirun(ranks) {
            return chosen("native", &format!("{linked}, which the scheduler's own command can start"));
        } else if native::is_only_way(ranks) {
            return chosen("native", &format!("{linked}, and the profile has no other way to the job's nodes"));
        } else if let Some(family) = own {
            return chosen(family.launcher(), &linked);
        }
    }
    let meant = ranks.option_lists().filter_map(dialect).find(|meant| *meant != "srun");
    let is_plain = !ranks.labels() && !job.is_explicit("launcher_args") && !job.is_explicit("bind");
    let unknown = match (ranks.mpi(), ranks.input.no_linkage) {
        (Some(mpi), _) if mpi.is_optional => "the program does not name mpi4py".into(),
        (Some(LinkedMpi { launcher: OwnLauncher::Stub(path), .. }), _) => describe_stub(path),
        (Some(mpi), _) => format!("no launcher is installed with {} ({})", mpi.kind, mpi.library),
        (None, Some(why)) => why.into(),
        (None, None) => "the program's MPI is not known".into(),
    };
    let fallback = profile.fallback_launcher.as_ref().or(profile.defaults.launcher.as_ref());
    let fallback = fallback.map(|name| known("fallback_launcher", name)).transpose()?.filter(|name| *name != "auto");
    match (meant, fallback) {
        (None, _) if ranks.count == 1 && is_plain && !ranks.input.shell.launches_one_rank => {
            chosen("none", "the job has one rank")
        }
        (_, Some(name)) if ranks.option_lists().all(|options| meant_for_another(name, options).is_none()) => {
            chosen(name, &format!("{unknown}, and this is the profile's launcher"))
        }
        (Some(name), _) if ranks.mpi().is_none_or(|mpi| mpi.is_optional) => {
            chosen(name, &format!("{unknown}, and the job has options for it"))
        }
        _ => chosen(
            ranks.input.scheduler.default_launcher(),
            &format!("{unknown}, and this is the scheduler's launcher"),
        ),
    }
}

/// Says so if `launcher` will not give the program one world.
pub(super) fn mismatch(ranks: &Ranks, launcher: &str, mpi: &LinkedMpi) -> Option<Diagnostic> {
    let own = MpiFamily::of(mpi.kind).map(MpiFamily::launcher);
    let stub = match &mpi.launcher {
        OwnLauncher::Stub(path) if mpi.foreign_mpirun.is_none() => Some(describe_stub(path)),
        _ => None,
    };
    let starts_mpirun = ranks.command.first().is_some_and(|path| path.ends_with("mpirun") || path.ends_with("mpiexec"));
    let trouble = match launcher {
        _ if mpi.is_optional => return None,
        "mpirun" | "openmpi" if stub.is_some() => stub?,
        "none" if starts_mpirun => stub?,
        "fork" => "`fork` knows no MPI".into(),
        "native" if native::starts(ranks, mpi.kind) => return None,
        "native" => "the profile's `custom.launch.mpis` does not say that `native` can start it".into(),
        "openmpi" | "hydra" if own != Some(launcher) => format!("`{launcher}` is another MPI's launcher"),
        "mpirun" => format!("{} belongs to another MPI", mpi.foreign_mpirun.as_ref()?),
        "srun" => pmi::mismatch(ranks, mpi)?,
        defined => {
            let kind = ranks.input.profile.launchers.get(defined)?.mpi.filter(|kind| *kind != mpi.kind)?;
            format!("`{defined}` is for {kind}")
        }
    };
    let message = format!("{}, and {trouble}: its ranks may fail, or each run alone", mpi.describe());
    Some(Diagnostic::warning("launcher_mismatch", message))
}
