//! Finds the MPI that a Python program gets through mpi4py, without running Python. It blocks.

use super::{
    linkage::{self, MpiLibrary},
    text::head,
};
use crate::sys::process::Environment;
use std::{
    fs,
    path::{Path, PathBuf},
};

fn is_python(word: &str) -> bool {
    let version = word.rsplit('/').next().and_then(|name| name.strip_prefix("python"));
    version.is_some_and(|version| version.chars().all(|c| c.is_ascii_digit() || ".t".contains(c)))
}

/// The Python that runs the program `name`, which is at `path`, as a path or as a name on the PATH.
pub(super) fn interpreter(name: &str, path: &Path) -> Option<String> {
    if is_python(name) {
        return Some(name.into());
    }
    let text = head(path);
    let line = String::from_utf8_lossy(text.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?);
    line.split_whitespace().find(|word| is_python(word)).map(String::from)
}

/// Whether the command's words, or the Python file among them, name mpi4py. `program` is the path of the first word.
pub(super) fn names_mpi4py(program: &Path, arguments: &[String], cwd: &Path) -> bool {
    let file = arguments.iter().find(|word| word.ends_with(".py")).map(|name| cwd.join(name));
    let has_it = |path: &Path| String::from_utf8_lossy(&head(path)).contains("mpi4py");
    arguments.iter().any(|word| word.contains("mpi4py")) || has_it(program) || file.is_some_and(|file| has_it(&file))
}

/// The MPI of the first mpi4py on the search path of the Python at `python`.
pub(super) fn find_mpi(python: &Path, env: &Environment, cwd: &Path, home: &Path) -> Option<MpiLibrary> {
    let (prefixes, folders) = search_path(python, env, cwd, home)?;
    let package = folders.iter().map(|folder| folder.join("mpi4py")).find(|package| package.is_dir())?;
    let names = fs::read_dir(&package).ok()?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let extension = names.filter(|name| name.starts_with("MPI.") && name.ends_with(".so")).min()?;
    let libraries = env.get("LD_LIBRARY_PATH").map_or("", String::as_str);
    // A wheel has an extension for each MPI, and takes the one for the library that it finds when it is imported.
    if ["MPI.mpich.", "MPI.openmpi."].iter().any(|start| extension.starts_with(start)) {
        let own = prefixes.iter().filter(|prefix| *prefix != Path::new("/usr")).map(|prefix| prefix.join("lib"));
        return linkage::first_installed(&own.collect::<Vec<_>>(), libraries, cwd);
    }
    linkage::find_mpi(&package.join(extension), libraries, cwd)
}

/// The installations that this Python takes packages from, and its folders of packages, both in its own order.
fn search_path(python: &Path, env: &Environment, cwd: &Path, home: &Path) -> Option<(Vec<PathBuf>, Vec<PathBuf>)> {
    let real = python.canonicalize().ok()?;
    let (own, base) = (python.parent()?.parent()?, real.parent()?.parent()?);
    let settings = String::from_utf8_lossy(&head(&own.join("pyvenv.cfg"))).replace(' ', "").to_lowercase();
    let mut prefixes = Vec::from_iter((!settings.is_empty()).then(|| own.to_owned()));
    if settings.is_empty() || settings.contains("include-system-site-packages=true") {
        prefixes.extend((!env.contains_key("PYTHONNOUSERSITE")).then(|| home.join(".local")));
        prefixes.extend((base == Path::new("/usr")).then(|| "/usr/local".into()));
        prefixes.push(base.into());
    }
    let name = real.file_name()?.to_str()?;
    let listed = env.get("PYTHONPATH").into_iter().flat_map(|list| list.split(':'));
    let mut folders: Vec<_> = listed.map(|folder| cwd.join(folder)).collect();
    for prefix in &prefixes {
        // A virtual environment may have a copy of Python, whose name has no version.
        let version = if name.contains('.') { name } else { "python3*" };
        let pattern = format!("{}/lib*/{version}/*-packages", glob::Pattern::escape(prefix.to_str()?));
        folders.extend(glob::glob(&pattern).ok()?.flatten());
        // Debian's own packages are there.
        folders.push(prefix.join("lib/python3/dist-packages"));
    }
    Some((prefixes, folders))
}
