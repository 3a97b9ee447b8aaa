//! Takes the steps of a history with the real binary, and checks the promises of `docs/projects.md` after each.

use super::{
    steps::{Action, Side, Step, VERBS},
    tree::{self, Entry, Tree, is_within},
};
use crate::{copying::travelling, support::Ran, user::User};
use serde_json::json;
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::PathBuf,
};

/// Warnings that excuse no difference between the sides.
const HARMLESS_WARNINGS: [&str; 2] = ["may be another job's", "no file matches the output"];

/// How many paths were compared after commands that promised to make them equal.
#[derive(Default)]
pub(super) struct Checked {
    pub synced_paths: usize,
    pub fetched_paths: usize,
}

/// What a laptop's commands have done to its paths.
#[derive(Default)]
struct Past {
    /// What its syncs wrote on the cluster, and so must delete there once it is deleted here.
    sent: Tree,
    /// Its files as a fetch or a `get` last left them, which a sync does not send back.
    fetched: Tree,
}

pub(super) struct World {
    user: User,
    /// The contents of which a user or a job has overwritten or deleted a copy.
    given_up: BTreeSet<Entry>,
    pasts: BTreeMap<Side, Past>,
    /// The `outputs` of each job so far. A job's key is its place here.
    jobs: Vec<&'static str>,
    pub checked: Checked,
}

impl World {
    pub(super) fn new() -> Self {
        let user = travelling();
        user.sh("mkdir -p cluster/project");
        for laptop in [Side::Ann, Side::Bob] {
            user.write(
                &format!("{}/project/.rmproxy.yaml", laptop.machine()),
                "host: login\nremote: cluster/project\n",
            );
        }
        let mut world =
            Self { user, given_up: [].into(), pasts: [].into(), jobs: Vec::new(), checked: Checked::default() };
        world.run_job(Side::Ann, "true", "*");
        world
    }

    /// The error says which promise was broken.
    pub(super) fn take(&mut self, Step { side, action }: &Step) -> Result<(), String> {
        let (side, before) = (*side, self.copies());
        let (here, there) = (self.tree(side), self.tree(Side::Cluster));
        let flag = |force: &bool| if *force { "--force" } else { "" };
        let line = match action {
            Action::Change(code) => {
                self.user.sh(&format!("set -e; {VERBS} cd {}/project; {code}", side.machine()));
                self.give_up_what_is_gone(before);
                return Ok(());
            }
            Action::Job { code, outputs } => {
                self.run_job(side, code, outputs);
                self.give_up_what_is_gone(before);
                return Ok(());
            }
            Action::Sync { force } => format!("sync {}", flag(force)),
            Action::Fetch { force } => format!("fetch {} job{}", flag(force), self.jobs.len() - 1),
            Action::Put(path) => format!("put {path}"),
            Action::Get(path) => format!("get {path}"),
        };
        let ran = self.proxyctl(side, &line);
        let verdict = self.check_nothing_is_lost(&before).and_then(|()| match (action, ran.code) {
            (Action::Sync { .. }, 0) if !has_warning(&ran) => self.check_synced(side),
            (Action::Fetch { force }, 0) if !has_warning(&ran) => self.check_fetched(side, *force, &ran),
            (Action::Sync { force: true }, 125) => Err("nothing overrules this conflict".into()),
            (_, 0 | 125) => Ok(()),
            _ => Err("this is no exit code of proxyctl's".into()),
        });
        self.remember(side, action, &here, &there);
        verdict.map_err(|what| format!("{what}\n{ran:#?}\nbefore it, here: {here:?}\nand there: {there:?}"))
    }

    fn project(&self, side: Side) -> PathBuf {
        self.user.path(side.machine()).join("project")
    }

    /// The user's files in a side's project.
    fn tree(&self, side: Side) -> Tree {
        tree::read(&self.project(side), |name| !name.starts_with('.'))
    }

    /// How often each content exists: in the projects, among the copies that `proxyctl` keeps, and on the other disks.
    fn copies(&self) -> BTreeMap<Entry, usize> {
        let mut copies = BTreeMap::new();
        for side in Side::ALL {
            let kept = self.project(side).join(".rmproxy/replaced");
            let roots = [self.user.path(side.machine()), kept].into_iter().filter(|root| root.exists());
            let entries = roots.flat_map(|root| tree::read(&root, |name| !name.starts_with('.')).into_values());
            entries.filter(|entry| *entry != Entry::Folder).for_each(|entry| *copies.entry(entry).or_default() += 1);
        }
        copies
    }

    fn proxyctl(&self, side: Side, line: &str) -> Ran {
        Ran::of(self.user.typed(line).current_dir(self.project(side)))
    }

    fn run_job(&mut self, side: Side, code: &str, outputs: &'static str) {
        let command = ["sh", "-ec", &format!("{VERBS} {code}")];
        let [stdout, stderr] = ["job.out", "job.err"].map(|name| self.user.path(name));
        let spec = json!({"command": command, "outputs": [outputs], "stdout": stdout, "stderr": stderr});
        let (spec, key) = (self.user.write("job.json", spec.to_string()), self.jobs.len());
        self.proxyctl(side, &format!("run --no-sync --no-fetch --key job{key} {}", spec.display())).ok();
        self.jobs.push(outputs);
    }

    fn give_up_what_is_gone(&mut self, before: BTreeMap<Entry, usize>) {
        let after = self.copies();
        let fewer = before.into_iter().filter(|(content, count)| after.get(content).unwrap_or(&0) < count);
        self.given_up.extend(fewer.map(|(content, _)| content));
    }

    fn check_nothing_is_lost(&self, before: &BTreeMap<Entry, usize>) -> Result<(), String> {
        let after = self.copies();
        let lost = before.keys().find(|content| !after.contains_key(content) && !self.given_up.contains(content));
        lost.map_or(Ok(()), |content| Err(format!("the last copy of {content:?} was destroyed")))
    }

    fn check_synced(&mut self, side: Side) -> Result<(), String> {
        let (here, there) = (self.tree(side), self.tree(Side::Cluster));
        let (remote, past) = (self.project(Side::Cluster), self.pasts.entry(side).or_default());
        let was_fetched = |path: &str| past.fetched.get(path).is_some_and(|entry| here.get(path) == Some(entry));
        for (path, entry) in here.iter().filter(|(path, _)| !was_fetched(path)) {
            self.checked.synced_paths += 1;
            // A link to a folder serves as one: users link a folder of results to scratch space.
            let is_linked_folder = *entry == Entry::Folder && remote.join(path).is_dir();
            if there.get(path) != Some(entry) && !is_linked_folder {
                return Err(format!("{path} is {entry:?} here, and {:?} there", there.get(path)));
            }
        }
        let stays = past.sent.iter().find(|(path, entry)| !here.contains_key(*path) && there.get(*path) == Some(entry));
        stays.map_or(Ok(()), |(path, _)| Err(format!("{path} was sent and then deleted here, and is still there")))
    }

    /// An output that is a link arrives as its file, so the sides are compared by what a reader gets.
    fn check_fetched(&mut self, side: Side, force: bool, ran: &Ran) -> Result<(), String> {
        let (outputs, here, there) = (self.jobs[self.jobs.len() - 1], self.tree(side), self.tree(Side::Cluster));
        for (path, entry) in there.iter().filter(|(path, _)| outputs == "*" || is_within(path, outputs)) {
            let read = |side| fs::read_to_string(self.project(side).join(path)).ok();
            let (ours, theirs) = (read(side), read(Side::Cluster));
            let is_kept = !force && ran.stderr.contains(&format!(" {path}: changed only here"));
            if theirs.is_none() || is_kept || matches!(entry, Entry::Link(_)) && here.get(path) == Some(entry) {
                continue;
            }
            self.checked.fetched_paths += 1;
            if ours != theirs {
                return Err(format!("{path} reads {ours:?} here, and {theirs:?} there"));
            }
        }
        Ok(())
    }

    fn remember(&mut self, side: Side, action: &Action, here_before: &Tree, there_before: &Tree) {
        let (here, there) = (self.tree(side), self.tree(Side::Cluster));
        let past = self.pasts.entry(side).or_default();
        // A path stays the sync's own only while each command finds it on both sides as it was sent.
        past.sent.retain(|path, entry| there.get(path) == Some(entry) && here.get(path) == Some(entry));
        for (path, entry) in &here {
            let (is_equal, has_arrived) = (there.get(path) == Some(entry), here_before.get(path) != Some(entry));
            match action {
                Action::Sync { .. } if is_equal && there_before.get(path) != Some(entry) => {
                    past.fetched.remove(path);
                    if *entry != Entry::Folder {
                        past.sent.insert(path.clone(), entry.clone());
                    }
                }
                Action::Fetch { .. } | Action::Get(_) if (has_arrived || is_equal) && !past.sent.contains_key(path) => {
                    past.fetched.insert(path.clone(), entry.clone());
                }
                _ => {}
            }
        }
    }
}

fn has_warning(ran: &Ran) -> bool {
    let is_harmless = |line: &str| HARMLESS_WARNINGS.iter().any(|words| line.contains(words));
    ran.stderr.lines().any(|line| line.starts_with("warning:") && !is_harmless(line))
}
