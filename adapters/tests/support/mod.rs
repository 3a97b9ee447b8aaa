//! Jobs to give any adapter, and its results as text.

use rmproxy_adapters::{
    Ending, Output,
    job::{CheckedSpec, JobFiles, ResolvedJob, UserScript},
    plan::{self, Plan, PlanInput},
    profile::Profile,
    report::Token,
    scheduler::{ListedJob, Mark, Parent, Scheduler},
};
use rmproxy_protocol::{Error, ErrorKind, Result, Spec, reading::from_yaml};
use std::{collections::BTreeMap, fmt::Write};

pub(crate) fn output(program: &str, code: i32, stdout: &str, stderr: &str) -> Output {
    Output { program: program.into(), ending: Ending::Exited(code), stdout: stdout.into(), stderr: stderr.into() }
}

pub(crate) fn token() -> Token {
    Token { key: "k".parse().unwrap(), nonce: 1 }
}

#[derive(Default)]
pub(crate) struct Job<'a> {
    /// In YAML.
    pub spec: &'a str,
    pub script: Option<&'a str>,
    /// By default, job.sh.
    pub script_name: Option<&'a str>,
    pub env: &'a [(&'a str, &'a str)],
    pub after: &'a [Parent],
    /// The linter has spoken of its directives.
    pub is_linted: bool,
}

impl Job<'_> {
    pub(crate) fn plan(&self, scheduler: &dyn Scheduler, profile: &Profile, cwd: &str) -> Result<Plan> {
        let mut spec: Spec = from_yaml(format!("{{{}}}", self.spec).as_bytes(), "spec", ErrorKind::InvalidSpec)?;
        let name = self.script_name.unwrap_or("job.sh");
        let script = self.script.map(|text| UserScript { path: format!("{cwd}/{name}"), text: text.into() });
        spec.script = script.as_ref().map(|script| script.path.clone());
        let client_env: BTreeMap<String, String> =
            self.env.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let home = client_env.get("HOME").map_or(cwd, String::as_str).into();
        let files = JobFiles { cwd: cwd.into(), home, script, table: None };
        let job = ResolvedJob::new(CheckedSpec::new(&spec.into(), None)?, &profile.defaults, files)?;
        plan::plan(&PlanInput {
            job: &job,
            profile,
            scheduler,
            token: &token(),
            inbox: "/nonexistent",
            after: self.after,
            client_env: &client_env,
            umask: 0o022,
            has_bash: true,
            answers: &Default::default(),
            warns_of_directives: !self.is_linted,
        })
    }

    /// The directives, the command, and what is known of a script job.
    pub(crate) fn show(&self, scheduler: &dyn Scheduler, profile: &Profile) -> String {
        let plan = match self.plan(scheduler, profile, "/run") {
            Ok(plan) => plan,
            Err(error) => return show_error(&error),
        };
        let ours = plan.script.lines().skip(1).take_while(|line| self.script.is_none() && !line.is_empty());
        let mut text: String = ours.flat_map(|line| [line, "\n"]).collect();
        writeln!(text, "{:?}", plan.command.argv()).unwrap();
        if self.script.is_some() {
            let files = plan.output.map(|files| [files.stdout, files.stderr].map(|path| path.resolve(None, None)));
            let array = plan.array.map(|indices| indices.to_string());
            writeln!(text, "name {:?}, array {array:?}, files {files:?}", plan.native_name).unwrap();
        }
        plan.diagnostics.iter().for_each(|said| writeln!(text, "{}: {}", said.code, said.message).unwrap());
        text
    }
}

pub(crate) fn show_error(error: &Error) -> String {
    format!("{:?}: {} [{}]\n", error.kind, error.message, error.hint.as_deref().unwrap_or_default())
}

pub(crate) fn show_jobs(jobs: &[ListedJob]) -> String {
    let line = |job: &ListedJob| {
        let indices = job.indices.as_ref().map(|indices| format!("[{indices}]")).unwrap_or_default();
        let mark = if let Mark::Token(token) = &job.mark { token.to_string() } else { format!("{:?}", job.mark) };
        let status = serde_json::to_string(&job.status).unwrap().replace('"', "");
        format!("{}{indices} {:?} {mark} {status}\n", job.id, job.name)
    };
    jobs.iter().map(line).collect()
}
