//! Gives a client that came through SSH what the user's login shell would have given it.
//!
//! The shell runs once. What it changed is kept until a start-up file changes, and is laid over each session's own
//! variables, so that those of one login, such as its Kerberos ticket, stay that login's.

mod files;
mod shell;
mod warnings;

pub(super) use shell::{Shell, Start};

use crate::{
    limits,
    sys::{
        file_threads::{blocking_on, unless_hung},
        inheritance::{Inheritance, Limit, RawEnvironment, as_text},
        places::Places,
        process::{Caller, Environment, Origin},
    },
};
use files::StartupFiles;
use rmproxy_adapters::scheduler::SchedulerKind;
use rmproxy_protocol::Diagnostic;
use std::{collections::BTreeSet, sync::Arc};
use tokio::{sync::Mutex, time::Instant};

/// A shell's own bookkeeping, which says nothing about its start-up files.
const OF_THE_SHELL: [&str; 6] = ["_", "PWD", "OLDPWD", "SHLVL", "LINES", "COLUMNS"];
/// What sshd gives every session.
const OF_SSHD: [&str; 6] = ["HOME", "USER", "LOGNAME", "SHELL", "SSH_CLIENT", "SSH_CONNECTION"];
const PLAIN_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// The variable by which start-up files can tell that nobody is there.
const READING: &str = "RMPROXY_READING_LOGIN";

pub(super) struct LoginShell {
    places: Arc<Places>,
    last: Arc<Mutex<Option<Arc<Login>>>>,
}

/// One run of the login shell.
struct Login {
    shell: Option<String>,
    files: StartupFiles,
    began: Instant,
    changes: Changes,
    has_failed: bool,
    warnings: Arc<[Diagnostic]>,
}

/// How a login differs from a session without one.
#[derive(Default)]
struct Changes {
    set: RawEnvironment,
    removed: BTreeSet<String>,
    limits: Vec<Limit>,
    umask: Option<u32>,
}

impl LoginShell {
    pub(super) fn new(places: Places) -> Self {
        Self { places: Arc::new(places), last: Arc::default() }
    }

    /// The caller as it would be in the user's login shell. One that has a shell of its own stays as it is.
    pub(super) async fn log_in(&self, caller: Caller) -> Caller {
        let Some(env) = caller.origin.env.clone().filter(|_| caller.origin.lacks_login) else { return caller };
        let (places, last, origin) = (self.places.clone(), self.last.clone(), caller.origin.clone());
        let home = places.home.clone();
        // In a task of its own, so that a client that leaves does not waste the run.
        let asking = tokio::spawn(async move {
            let mut last = last.lock().await;
            if let Some(login) = last.clone()
                && login.shell.as_ref() == env.get("SHELL")
                && login.is_current(&home).await
            {
                return login;
            }
            let session = Shell { home, env: (*env).clone(), umask: origin.umask, inheritance: origin.inheritance };
            last.insert(Arc::new(Login::run(session, &places).await)).clone()
        });
        match asking.await {
            Ok(login) => login.apply(caller),
            Err(_) => caller,
        }
    }
}

impl Login {
    async fn run(session: Shell, places: &Places) -> Self {
        let (home, began) = (session.home.clone(), Instant::now());
        // Before the shell, so that an edit during its run is not missed.
        let files = blocking_on(&session.home, move || StartupFiles::find(&home)).await;
        let (mut fresh, undone) = before_startup_files(&session).await;
        fresh.env.entry("TERM".into()).or_insert_with(|| "dumb".into());
        fresh.env.insert(READING.into(), "1".into());
        let (passed, trouble) = match fresh.ask(Start::InteractiveLogin).await {
            Ok(passed) => (Some(passed), None),
            Err(ending) => {
                let passed = fresh.ask(Start::Login).await.ok();
                let trouble = warnings::of_failure(fresh.program(), &ending, passed.is_some());
                (passed, Some(trouble))
            }
        };
        tracing::info!(shell = fresh.program(), took = ?began.elapsed(), ok = trouble.is_none(), "read the login shell");
        let has_failed = trouble.is_some();
        let warnings =
            trouble.into_iter().chain(passed.iter().flat_map(|it| warnings::of_answer(it, places))).collect();
        let changes = passed.map(|passed| Changes::between(&fresh.env, undone, passed)).unwrap_or_default();
        Self { shell: session.env.get("SHELL").cloned(), files, began, changes, has_failed, warnings }
    }

    /// Whether it is recent, and no start-up file has changed. While the home hangs, that is assumed.
    async fn is_current(self: &Arc<Self>, home: &std::path::Path) -> bool {
        let lifetime = if self.has_failed { limits::LOGIN_RETRY } else { limits::LOGIN_LIFETIME };
        let this = self.clone();
        let has_changed = unless_hung(home, blocking_on(home, move || this.files.have_changed())).await;
        has_changed.is_none_or(|has_changed| !has_changed && self.began.elapsed() < lifetime)
    }

    fn apply(&self, caller: Caller) -> Caller {
        let (Changes { set, removed, limits, umask }, before) = (&self.changes, &caller.origin);
        let mut env = before.env.as_deref().cloned().unwrap_or_default();
        let mut inheritance = Inheritance::clone(&before.inheritance);
        let stays = |name: &[u8]| !set.contains_key(name) && !removed.contains(&*String::from_utf8_lossy(name));
        env.retain(|name, _| stays(name.as_bytes()));
        inheritance.raw_variables.retain(|(name, _)| stays(name));
        for (name, value) in set {
            match as_text(name, value) {
                Some((name, value)) => _ = env.insert(name, value),
                None => inheritance.raw_variables.push((name.clone(), value.clone())),
            }
        }
        if !limits.is_empty() {
            inheritance.limits.clone_from(limits);
        }
        // At a lower level, each `bash -c` in a job would take itself for a command of sshd, and read `.bashrc`.
        env.insert("SHLVL".into(), "1".into());
        let env = Arc::new(env);
        Caller {
            env: if caller.has_original_env() { env.clone() } else { caller.env.clone() },
            umask: umask.filter(|_| before.umask == Some(caller.umask)).unwrap_or(caller.umask),
            origin: Origin {
                env: Some(env),
                umask: umask.or(before.umask),
                is_env_replaced: before.is_env_replaced,
                inheritance: Arc::new(inheritance),
                lacks_login: false,
                login_warnings: self.warnings.clone(),
            },
            cwd: caller.cwd,
        }
    }
}

impl Changes {
    /// `undone` are the variables in which a session differs from `fresh`.
    fn between(fresh: &Environment, undone: BTreeSet<String>, passed: shell::Passed) -> Self {
        let is_kept =
            |name: &&String| passed.variables.contains_key(name.as_bytes()) || OF_THE_SHELL.contains(&&***name);
        let removed = fresh.keys().chain(&undone).filter(|name| !is_kept(name)).cloned().collect();
        let mut set = passed.variables;
        set.retain(|name, value| {
            let name = String::from_utf8_lossy(name);
            let is_same =
                fresh.get(&*name).is_some_and(|before| before.as_bytes() == value) && !undone.contains(&*name);
            !is_same && !shell::holds_question(value) && !OF_THE_SHELL.contains(&&*name)
        });
        Self { set, removed, limits: passed.limits, umask: passed.umask }
    }
}

/// The session as sshd made it, and the variables that `.bashrc` or its like have set since.
///
/// A login on top of those would be wrong: `/etc/profile` resets PATH, and a module that seems loaded is not loaded again.
async fn before_startup_files(session: &Shell) -> (Shell, BTreeSet<String>) {
    let is_kept = |name: &str| {
        OF_SSHD.contains(&name) || SchedulerKind::all().any(|scheduler| scheduler.site_variables().contains(&name))
    };
    let mut bare = Shell { inheritance: Arc::new(session.inheritance.without_variables()), ..session.clone() };
    bare.env.retain(|name, _| is_kept(name));
    bare.env.extend([("PATH".into(), PLAIN_PATH.into()), (READING.into(), "1".into())]);
    let after = bare.ask(Start::Command).await.map(|passed| passed.variables).unwrap_or_default();
    let mut set: Environment = after.iter().filter_map(|(name, value)| as_text(name, value)).collect();
    set.retain(|name, value| bare.env.get(name) != Some(value) && !is_kept(name) && !OF_THE_SHELL.contains(&&**name));

    let mut fresh = session.clone();
    fresh.env.retain(|name, _| !set.contains_key(name));
    for (name, alone) in set.iter().filter(|(name, _)| *name != "PATH") {
        let base = session.env.get(name).and_then(|value| base_of(value, alone));
        fresh.env.extend(base.map(|base| (name.clone(), base.into())));
    }
    if let Some((path, added)) = session.env.get("PATH").zip(set.get("PATH")) {
        let has = |path: &str, folder: &str| path.split(':').any(|other| other == folder);
        let kept: Vec<_> = path.split(':').filter(|folder| has(PLAIN_PATH, folder) || !has(added, folder)).collect();
        fresh.env.insert("PATH".into(), if kept.is_empty() { PLAIN_PATH.into() } else { kept.join(":") });
    }
    (fresh, set.into_keys().collect())
}

/// What a variable was before a start-up file extended it to `value`. Where it is unset, the file sets it to `alone`.
fn base_of<'a>(value: &'a str, alone: &str) -> Option<&'a str> {
    // `${X:+:$X}` and `module` write the separator only if there is something to separate.
    let without = |separator| !alone.starts_with(separator) && !alone.ends_with(separator);
    let is_joint = |separator| [':', ';'].contains(&separator) && without(separator);
    let after = value.strip_prefix(alone).map(|rest| rest.strip_prefix(is_joint).unwrap_or(rest));
    let before = value.strip_suffix(alone).map(|rest| rest.strip_suffix(is_joint).unwrap_or(rest));
    after.or(before).filter(|base| !base.is_empty())
}

#[cfg(test)]
mod tests {
    use super::base_of;

    #[test]
    fn the_base_is_what_a_startup_file_did_not_add() {
        for (value, alone) in [("/base/sub", "/sub"), ("/a:/base", "/a:"), ("/a:/base", "/a"), ("/base:/a", "/a")] {
            assert_eq!(base_of(value, alone), Some("/base"), "{value} {alone}");
        }
        assert_eq!([base_of("same", "same"), base_of("one", "other")], [None, None]);
    }
}
