//! What a frozen file is, judged by its name and mode.

use super::{Stored, names::last_name};

/// Extensions, in lower case.
const COMPILED: &[&str] = &[
    "c", "cc", "cmake", "cpp", "cu", "cuh", "cxx", "f", "f03", "f08", "f77", "f90", "f95", "for", "go", "h", "hh",
    "hpp", "hxx", "inc", "java", "mk", "pyx", "rs",
];
const INTERPRETED: &[&str] = &["jl", "m", "py", "r", "sh"];
const OTHER_CODE: &[&str] = &["a", "d", "make", "md", "mod", "o", "so"];

pub(super) fn extension(path: &str) -> &str {
    last_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

fn is_among(path: &str, extensions: &[&str]) -> bool {
    let own = extension(path);
    extensions.iter().any(|it| it.eq_ignore_ascii_case(own))
}

/// Whether a build reads it.
pub(super) fn is_build_input(path: &str) -> bool {
    let is_recipe = ["Makefile", "makefile", "GNUmakefile", "CMakeLists.txt"].contains(&last_name(path));
    (is_recipe || is_among(path, COMPILED)) && !path.contains("CMakeFiles/")
}

pub(super) fn is_source(path: &str) -> bool {
    is_build_input(path) || is_among(path, INTERPRETED)
}

/// Whether it is a source, or built from one.
pub(super) fn is_code(path: &str, stored: &Stored) -> bool {
    stored.is_executable() || path.contains("CMakeFiles/") || is_source(path) || is_among(path, OTHER_CODE)
}
