//! The environment of a cluster's commands. The daemon has that of whoever started it, so the scheduler may exist
//! only after a profile's `setup`, or in a login shell.

use super::{
    Surroundings,
    login::{Shell, Start},
};
use crate::{
    limits,
    state::Installation,
    sys::{
        file_threads::blocking_on,
        inheritance::{RawEnvironment, as_text, read_variables},
        process::{Environment, Invocation, own_environment},
        programs::{find_program, locate_program},
    },
};
use rmproxy_adapters::{Ending, Output, profile::Profile, scheduler::SchedulerKind, setup_script};
use rmproxy_protocol::{ErrorKind, Result};
use std::{path::Path, sync::Arc};

#[derive(Clone)]
pub(crate) struct SiteEnvironment {
    variables: Arc<Environment>,
    /// What setting up added to the daemon's own environment. Of a search path, only the new folders.
    added: Environment,
    /// The site variables that the profile's `setup` sets, whatever a client has.
    pub(super) pinned: Environment,
    has_setup: bool,
    /// The folder of the scheduler's commands, if they were looked for and found.
    pub(super) programs: Option<String>,
}

impl SiteEnvironment {
    pub(super) fn own() -> Self {
        Self::of(Arc::new(own_environment()))
    }

    pub(super) fn of(variables: Arc<Environment>) -> Self {
        Self { variables, added: Environment::new(), pinned: Environment::new(), has_setup: false, programs: None }
    }

    pub(super) async fn for_profile(shared: &Surroundings, profile: &Profile) -> Result<Self> {
        if !profile.setup.is_empty() {
            return Ok(Self::after_setup(&shared.places.home, profile).await?.located(profile).await);
        }
        let own = Self::own().located(profile).await;
        if own.programs.is_some() || profile.programs().is_empty() {
            return Ok(own);
        }
        Ok(shared.login_environment().await?.located(profile).await)
    }

    async fn located(self, profile: &Profile) -> Self {
        Self { programs: folder_of_programs(profile, &self.search_path()).await, ..self }
    }

    async fn after_setup(home: &Path, profile: &Profile) -> Result<Self> {
        let script = format!("{}\nenv -0", setup_script(profile));
        // Sites write `source` and `module` for bash.
        let shell = locate_program("bash", std::env::var("PATH").ok().as_deref()).await.map_or("/bin/sh", |_| "bash");
        let (names, own) = (profile.site_variables(), own_environment());
        // Without the site variables first, to see which of them it sets. It may also need one, as in `. $SGE_ROOT/...`.
        let mut before = own.clone();
        before.retain(|name, _| !names.contains(name));
        let mut output = run_shell(home, shell, &script, &before).await;
        if matches!(output.ending, Ending::Exited(1..)) && before != own {
            before = own;
            output = run_shell(home, shell, &script, &before).await;
        }
        let variables = read_variables(&output.stdout);
        if !output.succeeded() || variables.is_empty() {
            let failure = output.failure(ErrorKind::InvalidProfile);
            let message = format!("the profile's `setup` failed: {failure}");
            return Err(rmproxy_protocol::Error { message, ..failure }
                .hint("run its commands by hand, and correct the profile"));
        }
        let environment = Self::changed_to(&variables);
        let mut pinned = Environment::clone(&environment.variables);
        pinned.retain(|name, value| names.contains(name) && before.get(name) != Some(value));
        let mut variables = Environment::clone(&environment.variables);
        for (name, value) in own_environment().into_iter().filter(|(name, _)| names.contains(name)) {
            variables.entry(name).or_insert(value);
        }
        Ok(Self { variables: Arc::new(variables), pinned, has_setup: true, ..environment })
    }

    pub(super) async fn of_login_shell(home: &Path) -> Result<Self> {
        let shell = Shell { home: home.into(), env: own_environment(), umask: None, inheritance: Arc::default() };
        match shell.ask(Start::Login).await {
            Ok(passed) => Ok(Self::changed_to(&passed.variables)),
            // Not knowing must not make `local` the default on a login node.
            Err(Ending::Interrupted(why)) => Err(ErrorKind::SchedulerUnavailable
                .error(format!("your login shell {why}, so it is not known which scheduler is installed"))
                .hint("write a profile with `scheduler` and `setup`, or name a cluster with --cluster")),
            Err(_) => Ok(Self::own()),
        }
    }

    fn changed_to(variables: &RawEnvironment) -> Self {
        let own = own_environment();
        let variables: Environment = variables.iter().filter_map(|(name, value)| as_text(name, value)).collect();
        let is_added =
            |name: &String, value| own.get(name) != Some(value) && !["_", "PWD", "OLDPWD", "SHLVL"].contains(&&**name);
        let added = variables.iter().filter(|(name, value)| is_added(name, value)).map(|(name, value)| {
            let before = own.get(name).filter(|_| name.ends_with("PATH"));
            (name.clone(), before.map_or(value.clone(), |before| folders_not_in(before, value)))
        });
        Self { added: added.collect(), ..Self::of(Arc::new(variables)) }
    }

    /// The same, with commands that talk to `installation`.
    pub(super) fn pointed_at(mut self, profile: &Profile, installation: &Installation) -> Self {
        let is_another = site_variables_in(profile, &self.variables) != installation.variables;
        let (names, path) = (profile.site_variables(), self.search_path());
        let variables = Arc::make_mut(&mut self.variables);
        variables.retain(|name, _| !names.contains(name));
        variables.extend(installation.variables.clone());
        if let Some(folder) = &installation.programs
            && self.programs.as_ref().is_none_or(|own| is_another && own != folder)
        {
            variables.insert("PATH".into(), format!("{folder}:{path}"));
            self.programs = Some(folder.clone());
        }
        self
    }

    pub(crate) fn variables(&self) -> &Environment {
        &self.variables
    }

    /// Whether a client can run the scheduler's commands as it is.
    pub(super) fn is_at_hand_for(&self, client: &Environment) -> bool {
        let has =
            |(folder, path): (&String, &String)| path.split(':').any(|other| Path::new(other) == Path::new(folder));
        !self.has_setup && self.programs.as_ref().zip(client.get("PATH")).is_some_and(has)
    }

    /// A client's environment, with what it lacks to use the cluster. Its own values win.
    ///
    /// For the caller that `Catalog::logged_in` gives, this is the user's login environment for the cluster.
    pub(crate) fn extend(&self, client: &Environment) -> Environment {
        let mut env = client.clone();
        if self.is_at_hand_for(client) {
            return env;
        }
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
        profile.programs().is_empty() || folder_of_programs(profile, &self.search_path()).await.is_some()
    }
}

/// The variables of `env` that choose an installation, by the names that all of the scheduler's commands read.
pub(super) fn site_variables_in(profile: &Profile, env: &Environment) -> Environment {
    let value = |name: &str| env.get(name).or_else(|| env.get(SchedulerKind::fallback_variable(name)?)).cloned();
    profile.site_variables().into_iter().filter_map(|name| value(&name).map(|value| (name, value))).collect()
}

/// Where the profile's commands are, if `path` has them all. Sites and users wrap a few in an earlier folder, so it is
/// the last folder that supplies one.
pub(super) async fn folder_of_programs(profile: &Profile, path: &str) -> Option<String> {
    let (programs, searched) = (profile.programs(), path.to_owned());
    if programs.is_empty() {
        return None;
    }
    blocking_on(path, move || {
        let found: Vec<_> = programs.iter().map(|name| find_program(name, Some(&searched))).collect::<Option<_>>()?;
        let position = |folder: &&Path| searched.split(':').position(|other| Path::new(other) == *folder);
        let folder = found.iter().filter_map(|program| program.parent()).max_by_key(position)?;
        Some(folder.to_string_lossy().into_owned())
    })
    .await
}

/// Asks `id`: a static binary cannot read the password database safely, and USER is wrong after `su`.
pub(super) async fn user_name(home: &Path) -> String {
    let output = run_shell(home, "/bin/sh", "id -un", &own_environment()).await;
    if output.succeeded() { output.stdout_text().trim().into() } else { rustix::process::getuid().as_raw().to_string() }
}

fn folders_not_in(path: &str, other: &str) -> String {
    other.split(':').filter(|folder| !path.split(':').any(|known| known == *folder)).collect::<Vec<_>>().join(":")
}

async fn run_shell(home: &Path, shell: &str, code: &str, env: &Environment) -> Output {
    let invocation = Invocation {
        program: shell.into(),
        path: env.get("PATH").cloned(),
        args: vec!["-c".into(), code.into()],
        stdin: None,
        env: env.clone(),
        cwd: home.to_string_lossy().into(),
        umask: None,
        inheritance: Default::default(),
    };
    invocation.run(limits::LOGIN_SHELL_TIMEOUT).await
}
