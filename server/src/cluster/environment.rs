//! The environment of a cluster's commands. `ssh HOST COMMAND` has no login environment, so the
//! scheduler may exist only after a profile's `setup`, or in a login shell.

use super::Surroundings;
use crate::{
    limits,
    sys::{
        file_threads::blocking_on,
        process::{Environment, Invocation, own_environment},
        programs::{find_program, locate_program},
    },
};
use rmproxy_adapters::{Ending, Output, profile::Profile};
use rmproxy_protocol::{ErrorKind, Result};
use std::{path::Path, sync::Arc};

/// Separates what start-up files print from the variables.
const MARK: &str = "rmproxy-environment-follows";

#[derive(Clone)]
pub(crate) struct SiteEnvironment {
    variables: Arc<Environment>,
    /// What setting up added to the daemon's own environment. Of a search path, only the new folders.
    added: Environment,
}

impl SiteEnvironment {
    pub(super) fn own() -> Self {
        Self { variables: Arc::new(own_environment()), added: Environment::new() }
    }

    pub(super) async fn for_profile(shared: &Surroundings, profile: &Profile) -> Result<Self> {
        if !profile.setup.is_empty() {
            return Self::after_setup(&shared.places.home, &profile.setup).await;
        }
        let own = Self::own();
        if own.has(profile).await { Ok(own) } else { shared.login_environment().await }
    }

    async fn after_setup(home: &Path, setup: &[String]) -> Result<Self> {
        let steps = setup.iter().map(|step| format!("{{ {step}\n}} >&2 || exit\n"));
        let script = format!("{}echo {MARK}; env -0", steps.collect::<String>());
        // Sites write `source` and `module` for bash.
        let shell = locate_program("bash", std::env::var("PATH").ok().as_deref()).await;
        let output = run_shell(home, if shell.is_some() { "bash" } else { "/bin/sh" }, &["-c", &script], None).await;
        Self::from_output(&output).ok_or_else(|| {
            let failure = output.failure(ErrorKind::InvalidProfile);
            let message = format!("the profile's `setup` failed: {failure}");
            rmproxy_protocol::Error { message, ..failure }.hint("run its commands by hand, and correct the profile")
        })
    }

    pub(super) async fn of_login_shell(home: &Path) -> Result<Self> {
        let shell = std::env::var("SHELL").unwrap_or_else(|_| "/bin/sh".into());
        // On standard input, because csh takes no other option with -l.
        let output = run_shell(home, &shell, &["-l"], Some(format!("echo {MARK}; env -0\n"))).await;
        match (Self::from_output(&output), &output.ending) {
            (Some(environment), _) => Ok(environment),
            // Not knowing must not make `local` the default on a login node.
            (None, Ending::Interrupted(why)) => Err(ErrorKind::SchedulerUnavailable
                .error(format!("your login shell {why}, so it is not known which scheduler is installed"))
                .hint("write a profile with `scheduler` and `setup`, or name a cluster with --cluster")),
            (None, _) => Ok(Self::own()),
        }
    }

    fn from_output(output: &Output) -> Option<Self> {
        let (text, own) = (output.stdout_text(), own_environment());
        let listed = text.split_once(&format!("{MARK}\n"))?.1.split_inclusive('\0');
        let pairs = listed.filter_map(|pair| pair.strip_suffix('\0')?.split_once('='));
        let variables: Environment = pairs.map(|(name, value)| (name.into(), value.into())).collect();
        let is_added =
            |name: &String, value| own.get(name) != Some(value) && !["_", "PWD", "OLDPWD", "SHLVL"].contains(&&**name);
        let added = variables.iter().filter(|(name, value)| is_added(name, value)).map(|(name, value)| {
            let before = own.get(name).filter(|_| name.ends_with("PATH"));
            (name.clone(), before.map_or(value.clone(), |before| folders_not_in(before, value)))
        });
        Some(Self { added: added.collect(), variables: Arc::new(variables) })
    }

    pub(crate) fn variables(&self) -> &Environment {
        &self.variables
    }

    /// A client's environment, with what it lacks to use the cluster. Its own values win.
    pub(crate) fn extend(&self, client: &Environment) -> Environment {
        let mut env = client.clone();
        for (name, added) in &self.added {
            let value = env.entry(name.clone()).or_insert_with(|| added.clone());
            let missing = if name.ends_with("PATH") { folders_not_in(value, added) } else { String::new() };
            if !missing.is_empty() {
                *value = format!("{value}:{missing}");
            }
        }
        env
    }

    pub(crate) fn search_path(&self) -> String {
        self.variables.get("PATH").cloned().unwrap_or_default()
    }

    /// It blocks.
    pub(crate) fn has_program(&self, program: &str) -> bool {
        find_program(program, self.variables.get("PATH").map(String::as_str)).is_some()
    }

    pub(super) async fn has(&self, profile: &Profile) -> bool {
        let (this, programs) = (self.clone(), profile.programs());
        blocking_on(self.search_path(), move || programs.iter().all(|program| this.has_program(program))).await
    }
}

/// Asks `id`: a static binary cannot read the password database safely, and USER is wrong after `su`.
pub(super) async fn user_name(home: &Path) -> String {
    let output = run_shell(home, "/bin/sh", &["-c", "id -un"], None).await;
    if output.succeeded() { output.stdout_text().trim().into() } else { rustix::process::getuid().as_raw().to_string() }
}

fn folders_not_in(path: &str, other: &str) -> String {
    other.split(':').filter(|folder| !path.split(':').any(|known| known == *folder)).collect::<Vec<_>>().join(":")
}

async fn run_shell(home: &Path, shell: &str, args: &[&str], stdin: Option<String>) -> Output {
    let env = own_environment();
    let invocation = Invocation {
        program: shell.into(),
        path: env.get("PATH").cloned(),
        args: args.iter().map(|arg| arg.to_string()).collect(),
        stdin: stdin.map(String::into_bytes),
        env,
        cwd: home.to_string_lossy().into(),
        umask: None,
    };
    invocation.run(limits::LOGIN_SHELL_TIMEOUT).await
}
