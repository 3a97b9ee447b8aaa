//! Paths into the shared folder: telling them, and turning them into a run's.

use super::Run;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rmproxy_protocol::{
    ErrorKind, Result,
    project::{FILE_NAME, STATE_FOLDER},
};
use std::path::{Component, Path, PathBuf};

/// Without `.` and `..`, whatever links there are.
pub(crate) fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir { _ = normal.pop() } else { normal.push(part) }
    }
    normal
}

/// A key of the project file that is written like a .gitignore.
pub(crate) struct Patterns(Gitignore);

impl Patterns {
    pub(crate) fn new(key: &str, lines: &[String]) -> Result<Self> {
        let refuse = |error| ErrorKind::InvalidParams.error(format!("{FILE_NAME}: `{key}`: {error}"));
        let mut rules = GitignoreBuilder::new(".");
        for line in lines {
            let anchored = line.strip_prefix("./").map(|rest| format!("/{rest}"));
            rules.add_line(None, anchored.as_ref().unwrap_or(line)).map_err(refuse)?;
        }
        rules.build().map(Self).map_err(refuse)
    }

    pub(super) fn matches(&self, path: &str, is_folder: bool) -> bool {
        self.0.matched(path, is_folder).is_ignore()
    }

    /// Whether a file of the project, or a folder above it, matches.
    pub(crate) fn covers(&self, file: &str) -> bool {
        self.0.matched_path_or_any_parents(file.trim_start_matches('/'), false).is_ignore()
    }
}

/// The shared folder with and without symbolic links: programs record either.
pub(super) struct Roots(Vec<PathBuf>);

impl Roots {
    pub(super) fn of(shared: &Path) -> Self {
        Self([shared.to_owned()].into_iter().chain(shared.canonicalize().ok().filter(|real| real != shared)).collect())
    }

    /// The path in the project of an absolute path.
    pub(super) fn inside(&self, path: &Path) -> Option<PathBuf> {
        let path = normal(path);
        let inside = self.0.iter().find_map(|root| path.strip_prefix(root).ok())?;
        (!inside.starts_with(STATE_FOLDER)).then(|| inside.into())
    }
}

/// The ways in which a user's text can name the shared folder, each with its like for the run.
pub(super) struct Spellings(Vec<(String, String)>);

impl Spellings {
    pub(super) fn new(run: &Run, roots: &Roots, home: &Path) -> Self {
        let (text, mut pairs) = (|path: &Path| path.to_string_lossy().into_owned(), Vec::new());
        for root in &roots.0 {
            pairs.push((text(root), text(&run.folder)));
            for start in ["~", "$HOME", "${HOME}", "\"$HOME\"", "\"${HOME}\""] {
                let from_home = |path: &Path| Some(format!("{start}/{}", path.strip_prefix(home).ok()?.display()));
                let new = from_home(&run.folder).unwrap_or(text(&run.folder));
                pairs.extend(from_home(root).map(|old| (old, new)));
            }
        }
        // What is added must need no quoting, whatever quotes it lands in.
        pairs.retain(|(old, new)| {
            let common = old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count();
            new.chars().skip(common).all(is_path_character)
        });
        Self(pairs)
    }

    /// The text with its paths into the shared folder leading into the run.
    pub(super) fn moved(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (old, new)| {
            let (mut moved, mut done) = (String::new(), 0);
            for start in occurrences(&text, old) {
                moved.extend([&text[done..start], new]);
                done = start + old.len();
            }
            moved + &text[done..]
        })
    }

    /// The paths in the project that a text names through the shared folder.
    pub(super) fn named_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let rests = self.0.iter().flat_map(|(old, _)| occurrences(text, old).map(|start| &text[start + old.len()..]));
        rests.filter_map(|rest| rest.trim_start_matches('/').split(|c| !is_path_character(c)).next())
    }
}

pub(super) fn is_path_character(c: char) -> bool {
    c.is_alphanumeric() || "/_-.+@".contains(c)
}

/// Where `folder` stands as a whole path, or as the start of one.
fn occurrences<'a>(text: &'a str, folder: &'a str) -> impl Iterator<Item = usize> {
    text.match_indices(folder).map(|(start, _)| start).filter(move |start| {
        let (before, after) = (&text[..*start], &text[start + folder.len()..]);
        let starts_path = !before.ends_with(|c| is_path_character(c) || "})~".contains(c))
            || [" -I", " -L", ":-"].iter().any(|option| before.ends_with(option));
        let ends_name = match after.strip_prefix('/') {
            Some(below) => !below.starts_with(STATE_FOLDER),
            None => !after.starts_with(|c| is_path_character(c) || "${*?[".contains(c)),
        };
        starts_path && ends_name
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    fn spellings(folder: &str) -> Spellings {
        let run = Run { folder: folder.into(), shared: "/nowhere/me/heat".into() };
        Spellings::new(&run, &Roots::of(&run.shared), "/nowhere/me".as_ref())
    }

    #[test]
    fn the_shared_folder_is_found_in_every_spelling_and_only_as_a_whole() {
        let spellings = spellings("/nowhere/me/heat.runs/k.1");
        for (text, expected) in [
            ("cd /nowhere/me/heat; ./a", "cd /nowhere/me/heat.runs/k.1; ./a"),
            ("--in=~/heat/x \"$HOME/heat\"", "--in=~/heat.runs/k.1/x \"$HOME/heat.runs/k.1\""),
            ("PATH=$PATH:${HOME}/heat/bin", "PATH=$PATH:${HOME}/heat.runs/k.1/bin"),
        ] {
            assert_eq!(spellings.moved(text), expected);
        }
        let others = "~/heat2 ~/heat.old ~/heat$N /mnt/nowhere/me/heat ${X}/nowhere/me/heat ~/heat/.rmproxy/replaced";
        assert_eq!(spellings.moved(others), others);
    }

    #[test]
    fn runs_elsewhere_in_the_home_are_reached_from_there() {
        let spellings = spellings("/nowhere/me/work/heat.runs/k.1");
        assert_eq!(spellings.moved("~/heat $HOME/heat"), "~/work/heat.runs/k.1 $HOME/work/heat.runs/k.1");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_moved_text_names_the_shared_folder_no_more(text in "(~|/nowhere/me|\\$HOME|/heat|/| |é|:|x){0,12}") {
            for folder in ["/nowhere/me/heat.runs/k.1", "/nowhere/me/heat/.rmproxy/runs/k.1", "/scratch/k.1"] {
                let spellings = spellings(folder);
                let moved = spellings.moved(&text);
                prop_assert_eq!(spellings.named_in(&moved).count(), 0);
                prop_assert_eq!(spellings.named_in(&text).count() == 0, moved == text);
            }
        }
    }
}
