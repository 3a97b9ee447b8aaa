//! What users, jobs and `proxyctl` do in a history. Each step makes sense in any state, so any can be left out.

use fastrand::Rng;
use std::fmt;

/// Few, so that the sides collide, and nested, so that each is now a file and now a folder.
const PATHS: [&str; 9] = ["a", "b", "src", "src/a", "src/b", "out", "out/a", "out/b", "out/b/c"];
const OUTPUTS: [&str; 3] = ["out", "out", "*"];

/// The shell functions that changes are written in. None writes through a link.
pub(super) const VERBS: &str = r#"
folder() { case $1 in */*) folder "${1%/*}" ;; esac; test -d "$1" -a ! -L "$1" || { rm -f "$1"; mkdir "$1"; }; }
clear() { case $1 in */*) folder "${1%/*}" ;; esac; rm -rf "$1"; }
edit() { case $1 in */*) folder "${1%/*}" ;; esac; test -f "$1" -a ! -L "$1" || clear "$1"; echo "$2" >"$1"; }
present() { test "$(realpath -qm "$(dirname "$1")")" = "$(realpath -ms "$(dirname "$1")")" && test -e "$1" -o -L "$1"; }
delete() { if present "$1"; then rm -r "$1"; fi; }
rename() { if present "$1"; then mv "$1" ../moving; clear "$2"; mv ../moving "$2"; fi; }
link() { clear "$1"; ln -s "$2" "$1"; }
move_to_disk() { if present "$1"; then mv "$1" "../$2"; ln -sr "../$2" "$1"; fi; }
"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Side {
    Ann,
    Bob,
    Cluster,
}

impl Side {
    pub(super) const ALL: [Self; 3] = [Self::Ann, Self::Bob, Self::Cluster];

    /// It holds the side's `project`, and beside that what was moved to another disk.
    pub(super) fn machine(self) -> &'static str {
        match self {
            Self::Ann => "ann",
            Self::Bob => "bob",
            Self::Cluster => "cluster",
        }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    /// A user runs this shell code.
    Change(String),
    /// A job does, on the cluster. The next fetches are of this job.
    Job {
        code: String,
        outputs: &'static str,
    },
    Sync {
        force: bool,
    },
    Fetch {
        force: bool,
    },
    Put(&'static str),
    Get(&'static str),
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub side: Side,
    pub action: Action,
}

impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let flag = |force: &bool| if *force { " --force" } else { "" };
        write!(out, "{:>7}$ ", self.side.machine())?;
        match &self.action {
            Action::Change(code) => write!(out, "{code}"),
            Action::Job { code, outputs } => write!(out, "a job with `outputs: ['{outputs}']` runs: {code}"),
            Action::Sync { force } => write!(out, "proxyctl sync{}", flag(force)),
            Action::Fetch { force } => write!(out, "proxyctl fetch{}", flag(force)),
            Action::Put(path) => write!(out, "proxyctl put {path}"),
            Action::Get(path) => write!(out, "proxyctl get {path}"),
        }
    }
}

pub(super) fn draw(seed: u64, count: usize) -> Vec<Step> {
    let mut chance = Rng::with_seed(seed);
    (0..count).map(|number| draw_step(&mut chance, number)).collect()
}

/// Every content is new, and as long as the others, so that a file's size never gives a change away.
fn draw_step(chance: &mut Rng, number: usize) -> Step {
    let (content, force) = (format!("v{number:03}"), chance.u8(..3) == 0);
    let [path, other] = [(); 2].map(|()| chance.choice(PATHS).unwrap());
    let action = match chance.u8(..100) {
        0..24 => Action::Change(format!("edit {path} {content}")),
        24..31 => Action::Change(format!("delete {path}")),
        31..37 => Action::Change(format!("rename {path} {other}")),
        37..39 => Action::Change(format!("folder {path}")),
        39..41 => Action::Change(format!("link {path} {}", chance.choice(["a", "src", &content]).unwrap())),
        41..44 => Action::Change(format!("move_to_disk {path} disk-{content}")),
        44..50 => {
            let code = format!("edit {other} {content}-1; edit out/a {content}-2");
            Action::Job { code, outputs: chance.choice(OUTPUTS).unwrap() }
        }
        50..78 => Action::Sync { force },
        78..94 => Action::Fetch { force },
        94..97 => Action::Put(path),
        _ => Action::Get(path),
    };
    // One laptop does more, so that its record gets a long past.
    let sides = [Side::Ann, Side::Ann, Side::Bob, Side::Cluster];
    let choices = if matches!(action, Action::Change(_)) { &sides[..] } else { &sides[..3] };
    Step { side: *chance.choice(choices).unwrap(), action }
}
