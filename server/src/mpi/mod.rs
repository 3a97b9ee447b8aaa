//! Finds out which MPI a program is linked with, and which are installed. No program of the user's is run.

mod installation;
mod linkage;
mod surroundings;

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
        inspect(&program.name).or_else(|why| {
            // What starts the real program may also bring its MPI, whose launcher is then out of reach.
            let has_launcher = |mpi: &LinkedMpi| matches!(mpi.launcher, OwnLauncher::At(_)) || program.has_setup;
            program.arguments.iter().flat_map(inspect).find(has_launcher).ok_or(why)
        })
    });
    unless_hung(&place, inspecting)
        .await
        .unwrap_or_else(|| Err("the program or a library of it does not answer".into()))
}

fn inspect(name: &str, program: &Program, env: &Environment, cwd: &Path, home: &Path) -> Result<LinkedMpi, String> {
    let find = |name: &Path| which::which_in(name, env.get("PATH"), cwd).ok();
    let named = name.strip_prefix("~/").map_or(PathBuf::from(name), |rest| home.join(rest));
    let shown = quoted(name);
    let path = find(&named).ok_or_else(|| format!("{shown} is not found on the login node"))?;
    let search_path = env.get("LD_LIBRARY_PATH").map_or("", String::as_str);
    let library = linkage::find_mpi(&path, search_path, cwd).ok_or_else(|| format!("{shown} is linked with no MPI"))?;

    // The job's `setup` is not run here, and may bring another installation of the same MPI.
    let path = library.path.filter(|_| library.is_pinned || !program.has_setup);
    let family = MpiFamily::of(library.kind);
    let installation = path.as_deref().zip(family).and_then(|(path, family)| Installation::of_library(path, family));
    let own = installation.as_ref().map(|found| &found.launcher);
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
        launcher: match (own, &path) {
            (Some(own), _) => OwnLauncher::At(own.display().to_string()),
            (None, None) => OwnLauncher::OnJobsPath,
            (None, Some(_)) => OwnLauncher::Missing,
        },
        library: path.map_or(library.name, |path| path.display().to_string()),
        speaks_pmix,
        foreign_mpirun: mpirun.filter(|_| !program.has_setup).map(|path| path.display().to_string()),
    })
}
