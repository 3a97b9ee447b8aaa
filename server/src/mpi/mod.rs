//! Finds out which MPI a program is linked with, and which are installed. No program of the user's is run.

mod installation;
mod linkage;
mod python;
mod surroundings;
mod text;

pub(crate) use installation::Installation;
pub(crate) use surroundings::with_modules;

use crate::{
    cluster::Backend,
    sys::{
        file_threads::{blocking_on, unless_hung},
        process::{Caller, Environment},
    },
};
use rmproxy_adapters::{
    mpi::{LinkedMpi, MpiFamily, OwnLauncher},
    plan::Program,
};
use rmproxy_protocol::{MpiKind, reading::quoted};
use std::path::{Path, PathBuf};

/// The MPI of a job's program, or why it is not known. `caller.cwd` is the job's directory.
pub(crate) async fn linked(
    backend: &Backend,
    caller: &Caller,
    home: &Path,
    program: Program,
) -> Result<LinkedMpi, String> {
    if program.is_in_container {
        return Err("the program is in a container".into());
    }
    let mut env =
        with_modules(backend, caller, program.inherits_env, &program.modules).await.map_err(|error| error.message)?;
    env.extend(program.env.clone());
    let (cwd, home) = (PathBuf::from(&caller.cwd), home.to_owned());
    let place = program.name.strip_prefix("~/").map_or_else(|| cwd.join(&program.name), |rest| home.join(rest));
    let inspecting = blocking_on(&place, move || {
        let inspect = |name: &String| inspect(name, &program, &env, &cwd, &home);
        let first = inspect(&program.name);
        if first.as_ref().is_ok_and(|mpi| !mpi.is_optional) {
            return first;
        }
        // What starts the real program may also bring its MPI, whose launcher is then out of reach.
        let has_launcher =
            |mpi: &LinkedMpi| matches!(mpi.launcher, OwnLauncher::At(_) | OwnLauncher::Stub(_)) || program.has_setup;
        let later = program.arguments.iter().flat_map(inspect).filter(has_launcher).min_by_key(|mpi| mpi.is_optional);
        later.filter(|mpi| !mpi.is_optional || first.is_err()).map_or(first, Ok)
    });
    unless_hung(&place, inspecting)
        .await
        .unwrap_or_else(|| Err("the program or a library of it does not answer".into()))
}

fn inspect(name: &str, program: &Program, env: &Environment, cwd: &Path, home: &Path) -> Result<LinkedMpi, String> {
    let find = |name: &Path| which::which_in(name, env.get("PATH"), cwd).ok();
    let named = |name: &str| name.strip_prefix("~/").map_or(PathBuf::from(name), |rest| home.join(rest));
    let shown = quoted(name);
    let path = find(&named(name)).ok_or_else(|| format!("{shown} is not found on the login node"))?;
    let search_path = env.get("LD_LIBRARY_PATH").map_or("", String::as_str);
    let direct = linkage::find_mpi(&path, search_path, cwd);
    let is_in_python = direct.is_none();
    let through_mpi4py = || {
        // The job's `setup` may activate another Python.
        let python = python::interpreter(name, &path).filter(|python| python.contains('/') || !program.has_setup)?;
        python::find_mpi(&find(&named(&python))?, env, cwd, home)
    };
    let library = direct.or_else(through_mpi4py).ok_or_else(|| format!("{shown} is linked with no MPI"))?;
    let is_optional = is_in_python && !python::names_mpi4py(&path, &program.arguments, cwd);

    // The job's `setup` is not run here, and may bring another installation of the same MPI.
    let path = library.path.filter(|_| library.is_pinned || !program.has_setup);
    let family = MpiFamily::of(library.kind);
    let installation = path.as_deref().zip(family).and_then(|(path, family)| Installation::of_library(path, family));
    let has = |name: &str| library.needs.iter().any(|need| need.starts_with(name));
    let speaks_pmix = match library.kind {
        // Version 4 has this component if it was built with Slurm's own PMI.
        MpiKind::OpenMpi => !path.as_ref().is_some_and(|path| path.with_file_name("openmpi/mca_pmix_s2.so").exists()),
        _ => has("libpmix"),
    };
    let mpirun =
        find("mpirun".as_ref()).filter(|mpirun| installation.as_ref().is_some_and(|own| !own.includes(mpirun)));
    Ok(LinkedMpi {
        kind: installation.as_ref().map_or(library.kind, Installation::kind),
        launcher: match (&installation, &path) {
            (Some(own), _) if own.has_stub_launcher() => OwnLauncher::Stub(own.launcher.display().to_string()),
            (Some(own), _) => OwnLauncher::At(own.launcher.display().to_string()),
            (None, None) => OwnLauncher::OnJobsPath,
            (None, Some(_)) => OwnLauncher::Missing,
        },
        library: path.map_or(library.name, |path| path.display().to_string()),
        speaks_pmix,
        foreign_mpirun: mpirun.filter(|_| !program.has_setup).map(|path| path.display().to_string()),
        is_in_python,
        is_optional,
    })
}
