//! Asks git for the commit and the uncommitted changes of a folder. A `.git` is never synced, so only a client can.

use super::Project;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rmproxy_protocol::record::{Git, MAX_GIT_PATHS, MAX_PATCH_BYTES};
use std::{path::Path, process::Stdio, time::Duration};
use tokio::{
    io::AsyncReadExt,
    process::Command,
    time::{Instant, timeout_at},
};

/// A submit waits so long for a slow repository, and then records what is known.
const PATIENCE: Duration = Duration::from_secs(2);
/// No setting of the user's may change the format, or run another program.
const DIFF: [&str; 9] = [
    "diff",
    "--relative",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--no-renames",
    "--src-prefix=a/",
    "--dst-prefix=b/",
    "HEAD",
];

/// `None` without git, a repository or a commit. What a project excludes from a sync is left out here too.
pub async fn git_state(folder: &Path, project: Option<&Project>) -> Option<Git> {
    folder.ancestors().find(|above| above.join(".git").exists())?;
    let mut rules = GitignoreBuilder::new(".");
    for line in project.iter().flat_map(|project| &project.file.exclude) {
        rules.add_line(None, line).ok()?;
    }
    let (excluded, deadline) = (rules.build().ok()?, Instant::now() + PATIENCE);
    let asked = async {
        tokio::join!(git(folder, &["rev-parse", "HEAD", "--abbrev-ref", "HEAD"]), git(folder, &["ls-files", "-z"]))
    };
    let (head, tracked) = timeout_at(deadline, asked).await.ok()?;
    // If the repository ignores the whole folder, its commit says nothing about the files.
    let (head, _) = head.filter(|_| tracked.is_some_and(|(paths, _)| !paths.is_empty()))?;
    let (commit, branch) = head.trim().split_once('\n')?;
    let changes = timeout_at(deadline, changes(folder, &excluded)).await.ok().flatten();
    let branch = Some(branch.to_owned()).filter(|branch| branch != "HEAD");
    Some(Git { commit: commit.into(), branch, ..changes.unwrap_or(Git { truncated: true, ..Git::default() }) })
}

/// All but the commit and the branch.
async fn changes(folder: &Path, excluded: &Gitignore) -> Option<Git> {
    let list_changed = [&DIFF[..], &["--name-only", "-z", "--", "."]].concat();
    let (changed, untracked) = tokio::join!(
        git(folder, &list_changed),
        git(folder, &["ls-files", "--others", "--exclude-standard", "--directory", "--no-empty-directory", "-z"]),
    );
    let mut truncated = false;
    let [changed, untracked] = [changed?, untracked?].map(|(list, is_cut)| {
        let is_sent = |path: &&str| !excluded.matched_path_or_any_parents(path, path.ends_with('/')).is_ignore();
        let mut paths = list.split_terminator('\0').filter(is_sent).map(String::from);
        let first: Vec<_> = paths.by_ref().take(MAX_GIT_PATHS).collect();
        truncated |= is_cut || paths.next().is_some();
        first
    });
    let names = DIFF.into_iter().chain(["--"]).chain(changed.iter().map(String::as_str)).collect::<Vec<_>>();
    let (patch, is_cut) = match changed.is_empty() {
        true => Default::default(),
        false => git(folder, &names).await.unwrap_or((String::new(), true)),
    };
    Some(Git { changed, untracked, patch, truncated: truncated || is_cut, ..Git::default() })
}

/// The start of what git prints, and whether there was more.
async fn git(folder: &Path, arguments: &[&str]) -> Option<(String, bool)> {
    let mut command = Command::new("git");
    command.args(["--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false"]).args(arguments);
    command.current_dir(folder).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let (mut child, mut bytes) = (command.spawn().ok()?, Vec::new());
    child.stdout.take()?.take(MAX_PATCH_BYTES as u64 + 1).read_to_end(&mut bytes).await.ok()?;
    let mut text = String::from_utf8_lossy(&bytes).into_owned();
    let is_cut = text.len() > MAX_PATCH_BYTES;
    if is_cut {
        let last_end = text.as_bytes()[..MAX_PATCH_BYTES].iter().rposition(|byte| b"\n\0".contains(byte));
        text.truncate(last_end.map_or(0, |end| end + 1));
    }
    (is_cut || child.wait().await.ok()?.success()).then_some((text, is_cut))
}
