//! Any scheduler that a profile's `custom` section describes.

mod check;
mod control;
mod fields;
mod in_job;
mod jobs;
mod listing;
mod machine;
mod output;
mod pattern;
mod request;
mod section;
mod submit_reply;
mod template;

pub use section::CustomProfile;

use super::{registry::Registration, *};
use rmproxy_protocol::ErrorKind;
use std::sync::Arc;

pub(super) const REGISTRATION: Registration = Registration {
    name: "custom",
    programs: &[],
    recognise: || Query::ready(false),
    site_variables: &[],
    dialect: None,
    open,
};

#[derive(Clone)]
struct Custom {
    profile: Arc<CustomProfile>,
    user: String,
    version: Option<String>,
}

fn open(site: &Site) -> Query<Arc<dyn Scheduler>> {
    let Some(profile) = site.profile.custom.clone() else {
        let error = ErrorKind::InvalidProfile.error("`scheduler: custom` needs a profile with a `custom` section");
        return Query::Done(Err(error.hint("start from one that is shipped: `proxyctl init --from task-spooler`")));
    };
    let custom = Custom { profile: Arc::new(profile), user: site.user.into(), version: None };
    let Some(pattern) = custom.profile.version.pattern.clone() else { return Query::ready(Arc::new(custom)) };
    // The version is only shown, so a command that fails costs nothing else.
    Query::read(custom.command(&custom.profile.version.command, &[]), move |output| {
        let said = format!("{}\n{}", output.stdout_text(), output.stderr_text());
        let version = said.lines().find_map(|line| pattern.read(line)?.get("version"));
        Ok(Arc::new(Custom { version, ..custom }) as Arc<dyn Scheduler>)
    })
}

impl Custom {
    /// One of the profile's commands, with its `env`, and with `values` and the user in its placeholders.
    fn command(&self, words: &[String], values: &[(&str, &str)]) -> Command {
        self.with_env(template::command(words, &[&[("user", &*self.user)], values].concat()))
    }

    fn with_env(&self, command: Command) -> Command {
        Command { env: self.profile.env.clone().into_iter().collect(), ..command }
    }
}

impl Scheduler for Custom {
    fn version(&self) -> Option<String> {
        self.version.clone()
    }

    fn capabilities(&self) -> Capabilities {
        let CustomProfile { submit, control, history, .. } = &*self.profile;
        let keys = fields::KEYS.iter().map(|key| key.0);
        let unsaid = keys.filter(|key| !fields::CONDITIONAL.contains(key) && submit.carrier(key, true).is_none());
        let lists = [("scheduler_args", "options"), ("script_args", "script_args")];
        let lists = lists.into_iter().filter(|(_, placeholder)| !submit.always_says(placeholder)).map(|list| list.0);
        Capabilities {
            verbs: Verb::ALL.iter().copied().filter(|verb| !control.of(*verb).command.is_empty()).collect(),
            unsupported_fields: unsaid.chain(lists).chain(["interconnect", "bluegene"]).map(String::from).collect(),
            accounting: !history.command.is_empty(),
            ..Capabilities::default()
        }
    }

    fn job_shell(&self) -> JobShell {
        let (launch, hosts) = (&self.profile.launch, self.profile.launch.hosts());
        JobShell {
            mpi_needs_hosts: hosts.is_some(),
            hosts: hosts.unwrap_or_default(),
            rank_starter: launch.rank_starter(),
            ..self.profile.job.variables()
        }
    }

    fn default_launcher(&self) -> &str {
        let launch = &self.profile.launch;
        // Without hosts, an mpirun would keep all ranks on the first node.
        let is_preferred = launch.hosts().is_none() || !launch.mpis.is_empty();
        if launch.rank_starter().is_some() && is_preferred { "native" } else { "mpirun" }
    }

    fn prepare(&self, job: &Submission) -> Result<Prepared> {
        let mut prepared = self.profile.submit.prepare(&self.user, job)?;
        prepared.command = self.with_env(prepared.command);
        // Last, because schedulers stop reading directives at the first command.
        prepared.directives.extend(self.profile.job.id_lookup(job.token, &self.user).filter(|_| job.script.is_none()));
        Ok(prepared)
    }

    fn attach_script(&self, command: Command, script: &str) -> Command {
        Command { stdin: (!self.profile.submit.always_says("script")).then(|| script.into()), ..command }
    }

    fn read_submit(&self, output: &Output) -> Submitted {
        self.profile.submit.read_reply(output)
    }

    fn poll(&self, _: Vec<String>) -> Query<Vec<ListedJob>> {
        self.list("status", &self.profile.status, &[])
    }

    fn history(&self, wanted: Vec<HistoryQuery>) -> Query<Vec<ListedJob>> {
        self.remembered(&wanted)
    }

    fn locate_output(&self, id: &str, index: Option<u32>) -> Query<OutputFiles> {
        self.output_files(id, index)
    }

    fn control(&self, control: Control) -> Query<()> {
        self.apply(control)
    }

    fn update(&self, update: Update) -> Query<Setting> {
        self.change(update)
    }

    fn nodes(&self) -> Query<Vec<Node>> {
        self.list_nodes()
    }

    fn queues(&self) -> Query<Vec<Queue>> {
        self.list_queues()
    }
}

#[cfg(test)]
mod tests;
