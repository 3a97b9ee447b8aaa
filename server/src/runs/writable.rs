//! Chooses the files of which a run gets a copy of its own, which its job may rewrite. All others are read-only.

use super::{
    Patterns, Stored,
    names::{Names, last_name},
    normal,
};
use crate::limits;
use glob::Pattern;
use std::{collections::HashSet, path::Path};

/// The extensions of sources and of what is built from them, in lower case.
const CODE: &[&str] = &[
    "a", "c", "cc", "cmake", "cpp", "cu", "cuh", "cxx", "d", "f", "f03", "f08", "f77", "f90", "f95", "for", "go", "h",
    "hh", "hpp", "hxx", "inc", "java", "jl", "m", "make", "md", "mk", "mod", "o", "py", "pyx", "r", "rs", "sh", "so",
];

fn is_code(path: &str, stored: &Stored) -> bool {
    let extension = last_name(path).rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
    stored.is_executable() || path.contains("CMakeFiles/") || extension.is_some_and(|it| CODE.contains(&it.as_str()))
}

/// So many more files and bytes may be copied.
struct Budget(usize, u64);

impl Budget {
    fn take(&mut self, stored: &Stored) -> bool {
        let left = self.0.checked_sub(1).zip(self.1.checked_sub(stored.size));
        left.map(|(files, bytes)| *self = Self(files, bytes)).is_some()
    }
}

/// `outputs` start from `cwd`, which is the job's directory in the project.
pub(super) fn choose<'a>(names: &Names<'a>, listed: &Patterns, cwd: &Path, outputs: &[String]) -> HashSet<&'a str> {
    let outputs = outputs.iter().filter_map(|pattern| Pattern::new(normal(&cwd.join(pattern)).to_str()?).ok());
    let outputs: Vec<_> = outputs.collect();
    let is_output = |path: &str| outputs.iter().any(|it| Path::new(path).ancestors().any(|path| it.matches_path(path)));
    let indirect: HashSet<_> = names.indirect_words().map(last_name).collect();
    let mut named = Budget(limits::NAMED_COPIES, limits::NAMED_COPY_BYTES);
    let mut small = Budget(limits::SMALL_COPIES, limits::SMALL_COPY_BYTES);
    let is_chosen = |&&(path, stored): &&(&str, &Stored)| {
        let is_data = !is_code(path, stored);
        let is_named = (names.is_named_by_job(path) && !stored.is_executable())
            || (is_data && (indirect.contains(last_name(path)) || is_output(path)));
        listed.covers(path)
            || (is_named && named.take(stored))
            || (is_data && stored.size <= limits::SMALL_INPUT_BYTES && small.take(stored))
    };
    names.files.iter().filter(is_chosen).map(|(path, _)| *path).collect()
}
