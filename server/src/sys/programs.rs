//! Finds programs on a PATH, also while one of its folders hangs: a PATH often starts in the home.

use super::file_threads::{blocking_on, unless_hung};
use parking_lot::Mutex;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    pin::pin,
};

/// For each PATH, where its programs were last found.
static LAST_FOUND: Mutex<BTreeMap<String, BTreeMap<String, PathBuf>>> = Mutex::new(BTreeMap::new());

/// It blocks.
pub(crate) fn find_program(program: &str, path: Option<&str>) -> Option<PathBuf> {
    which::which_in(program, path, "/").ok()
}

/// Searches on a file thread. While that hangs, the program is taken from where it or another was last found.
pub(crate) async fn locate_program(program: &str, path: Option<&str>) -> Option<PathBuf> {
    let name = program.to_owned();
    let Some(path) = path.filter(|_| !program.contains('/')) else {
        return blocking_on(program, move || find_program(&name, None)).await;
    };
    let searched = path.to_owned();
    let mut search = pin!(blocking_on(path, move || {
        let found = find_program(&name, Some(&searched))?;
        LAST_FOUND.lock().entry(searched).or_default().insert(name, found.clone());
        Some(found)
    }));
    if let Some(found) = unless_hung(path.as_ref(), &mut search).await {
        return found;
    }
    let known = LAST_FOUND.lock().get(path).cloned().unwrap_or_default();
    if let Some(found) = known.get(program) {
        return Some(found.clone());
    }
    // A scheduler's commands are installed together.
    for candidate in BTreeSet::from_iter(known.values().map(|found| found.with_file_name(program))) {
        if is_there(&candidate).await {
            return Some(candidate);
        }
    }
    search.await
}

async fn is_there(program: &Path) -> bool {
    let probed = program.to_owned();
    unless_hung(program, blocking_on(program, move || which::which(probed).is_ok())).await == Some(true)
}
