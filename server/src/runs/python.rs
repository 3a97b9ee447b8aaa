//! Finds the project's own packages in the Python environments that a job may use.
//!
//! An environment is shared between runs, and an editable install in it points at the shared folder. `PYTHONPATH`
//! comes before it, so that is where the run's copy goes.

use super::{Entry, Manifest, RunJob, names::Names, objects::first_and_more, paths::Roots};
use crate::sys::files::{absolute, names_in};
use rmproxy_protocol::Diagnostic;
use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

/// The folders of the project that editable installs import from.
pub(super) fn editable_folders(
    shared: &Path,
    manifest: &Manifest,
    job: &RunJob,
    names: &Names,
    diagnostics: &mut Vec<Diagnostic>,
) -> BTreeSet<PathBuf> {
    let (roots, mut folders, mut unfrozen) = (Roots::of(shared), BTreeSet::new(), Vec::new());
    for prefix in environments(shared, manifest, job, names) {
        for packages in site_packages(&prefix) {
            let installs = Installs::read(&packages, &roots);
            unfrozen.extend(installs.copied);
            if installs.folders.is_empty() || installs.has_renamed {
                unfrozen.extend(installs.editable);
            }
            folders.extend(installs.folders.into_iter().filter(|folder| !manifest.shares(folder)));
        }
    }
    diagnostics.extend(first_and_more(&unfrozen).map(|packages| {
        let message =
            format!("Python's package {packages} is not frozen: a later sync or build can change it under this job");
        let hint = "install it with `pip install -e .`, from a folder that has the package's name, or use PYTHONPATH";
        Diagnostic { hint: Some(hint.into()), ..Diagnostic::warning("package_not_frozen", message) }
    }));
    folders
}

/// The names of the packages that the job's environments import from `folder`.
pub(super) fn editable_packages(folder: &Path, manifest: &Manifest, job: &RunJob, names: &Names) -> Vec<String> {
    let (roots, prefixes) = (Roots::of(folder), environments(folder, manifest, job, names));
    let all = prefixes.iter().flat_map(|prefix| site_packages(prefix));
    all.flat_map(|packages| Installs::read(&packages, &roots).editable).collect()
}

fn site_packages(prefix: &Path) -> Vec<PathBuf> {
    let pattern = format!("{}/lib/python3*/site-packages", glob::Pattern::escape(&prefix.to_string_lossy()));
    glob::glob(&pattern).into_iter().flatten().flatten().collect()
}

/// Folders that may be environments: the project's, the active one, the user's own, and those that the job names.
fn environments(shared: &Path, manifest: &Manifest, job: &RunJob, names: &Names) -> BTreeSet<PathBuf> {
    let own = manifest.entries.iter().filter(|(_, entry)| **entry == Entry::Shared).map(|(path, _)| shared.join(path));
    let mut found: Vec<_> = own.chain([job.home.join(".local")]).collect();
    found.extend(["VIRTUAL_ENV", "CONDA_PREFIX"].iter().filter_map(|name| job.env.get(*name)).map(PathBuf::from));
    for word in names.words.iter().map(String::as_str).chain(names.indirect_words()) {
        let prefix = ["/bin/activate", "/bin/python"].iter().find_map(|end| Some(word.rsplit_once(end)?.0));
        found.extend(prefix.map(|it| absolute(&it.replacen("$HOME", "~", 1), &job.cwd.to_string_lossy(), &job.home)));
    }
    // `conda activate NAME`.
    if ["conda", "mamba", "micromamba"].iter().any(|tool| names.words.contains(*tool)) {
        for tool in [".conda", "miniconda3", "miniforge3", "anaconda3", "mambaforge", "micromamba"] {
            let all = job.home.join(tool).join("envs");
            let named = names_in(&all).into_iter().flatten().filter(|name| names.words.contains(name));
            found.extend(named.map(|name| all.join(name)));
        }
    }
    found.iter().filter_map(|prefix| prefix.canonicalize().ok()).collect()
}

/// What one `site-packages` has of the project.
#[derive(Default)]
struct Installs {
    folders: Vec<PathBuf>,
    /// A package is imported from a folder of another name, which no search path can do.
    has_renamed: bool,
    /// The names of distributions.
    editable: Vec<String>,
    copied: Vec<String>,
}

impl Installs {
    fn read(packages: &Path, roots: &Roots) -> Self {
        let mut installs = Self::default();
        for name in names_in(packages).unwrap_or_default() {
            let text = |path: PathBuf| fs::read_to_string(path).unwrap_or_default();
            if name.ends_with(".pth") {
                let lines = text(packages.join(&name));
                installs.folders.extend(lines.lines().filter_map(|line| roots.inside(line.trim().as_ref())));
            } else if name.starts_with("__editable__") && name.ends_with("_finder.py") {
                installs.add_mapping(&text(packages.join(&name)), roots);
            } else if name.ends_with(".dist-info") {
                let origin =
                    serde_json::from_str::<serde_json::Value>(&text(packages.join(&name).join("direct_url.json")));
                let Ok(origin) = origin else { continue };
                let folder = origin["url"].as_str().and_then(|url| url.strip_prefix("file://"));
                if origin["dir_info"].is_object() && folder.is_some_and(|it| roots.inside(it.as_ref()).is_some()) {
                    let is_editable = origin["dir_info"]["editable"] == true;
                    let list = if is_editable { &mut installs.editable } else { &mut installs.copied };
                    list.extend(name.split('-').next().map(String::from));
                }
            }
        }
        installs
    }

    /// Reads setuptools' `MAPPING = {'package': '/its/folder'}`.
    fn add_mapping(&mut self, finder: &str, roots: &Roots) {
        let line = finder.lines().find(|line| line.starts_with("MAPPING")).unwrap_or_default();
        let texts: Vec<_> = line.split('\'').skip(1).step_by(2).collect();
        for pair in texts.chunks_exact(2) {
            let (package, Some(folder)) = (pair[0].replace('.', "/"), roots.inside(pair[1].as_ref())) else { continue };
            match folder.ancestors().nth(package.split('/').count()).filter(|_| folder.ends_with(&package)) {
                Some(above) => self.folders.push(above.into()),
                None => self.has_renamed = true,
            }
        }
    }
}
