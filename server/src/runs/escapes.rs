//! Warns of two ways in which a frozen job still reaches code that later edits change.

use super::{
    Entry, Manifest, Run, RunJob,
    names::{Names, last_name},
    objects::first_and_more,
    paths::{Roots, Spellings},
    python,
};
use rmproxy_protocol::{Diagnostic, Spec, project::FILE_NAME};

/// A user who edits on the cluster has a working copy there, beside the shared folder. Paths into it are not moved,
/// since it also has the files that are not synced.
pub(super) fn working_copy(
    run: &Run,
    manifest: &Manifest,
    job: &RunJob,
    names: &Names,
    script: Option<&str>,
) -> Option<Diagnostic> {
    let copy = job.typed_in.ancestors().find(|folder| folder.join(FILE_NAME).is_file())?;
    if Roots::of(copy).inside(&run.shared).is_some() || Roots::of(&run.shared).inside(copy).is_some() {
        return None;
    }
    let spellings = Spellings::new(run, &Roots::of(copy), &job.home);
    let lists = job.env.iter().filter(|(name, _)| name.ends_with("PATH")).map(|(_, list)| list);
    let files = names.texts.iter().map(|(_, text)| text).filter(|text| !text.contains('\0'));
    let texts = names.words.iter().chain(lists).chain(files).map(String::as_str).chain(script);
    let is_frozen = |path: &&str| path.is_empty() || manifest.entries.get(*path).is_some_and(|it| *it != Entry::Shared);
    let paths = texts.flat_map(|text| spellings.named_in(text)).map(|path| path.trim_end_matches('/'));
    let mut used: Vec<_> = paths.filter(is_frozen).map(|path| copy.join(path).to_string_lossy().into_owned()).collect();
    used.sort();
    used.dedup();
    used.extend(python::editable_packages(copy, manifest, job, names));
    let message = format!("the job uses {} from the folder that you edit, which is not frozen", first_and_more(&used)?);
    let hint = Some("use paths from the job's own directory, also in PATH and PYTHONPATH".into());
    Some(Diagnostic { hint, ..Diagnostic::warning("path_not_frozen", message) })
}

/// CMake's build folder names the sources and itself by their absolute paths.
pub(super) fn cmake_build(manifest: &Manifest, spec: &Spec, script: Option<&str>) -> Option<Diagnostic> {
    let code = spec.command.iter().flatten().chain(&spec.setup).map(String::as_str).chain(script);
    let lines = code.flat_map(str::lines).filter(|line| !line.trim_start().starts_with('#'));
    let builds = lines.flat_map(|line| line.split([';', '&', '|', '('])).any(|command| {
        let mut words = command.split_whitespace();
        matches!((words.next(), words.next()), (Some("make" | "ninja"), _) | (Some("cmake"), Some("--build")))
    });
    let (cache, _) = manifest.files().find(|(path, _)| builds && last_name(path) == "CMakeCache.txt")?;
    let message = format!("{cache} names the shared folder, so a build inside the job compiles what is there by then");
    let hint = Some("build before the submit, with the spec's `build`".into());
    Some(Diagnostic { hint, ..Diagnostic::warning("build_not_frozen", message) })
}
