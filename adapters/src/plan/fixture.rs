//! Plans jobs written in YAML, for the tests of the planner, the launchers and the script.

use super::{Answers, Plan, PlanInput, plan};
use crate::{
    job::{CheckedSpec, JobFiles, ResolvedJob, UserScript, fields_of, with_defaults},
    output_path::OutputFiles,
    profile::Profile,
    query::{Output, Query},
    report::Token,
    scheduler::{Control, HistoryQuery, ListedJob, Prepared, Scheduler, Submission, Submitted},
    shell::JobShell,
};
use rmproxy_protocol::{Capabilities, ErrorKind, Node, Queue, Result, Spec, reading::from_yaml};
use serde_json::{Map, Value};

/// A scheduler whose submit command shows what it was asked for.
#[derive(Default)]
pub(crate) struct Mirror {
    pub launcher: &'static str,
    /// The job's fields, of which it also shows those that no scheduler is told about.
    pub fields: Map<String, Value>,
}

impl Scheduler for Mirror {
    fn capabilities(&self) -> Capabilities {
        Capabilities { unsupported_fields: vec!["qos".into()], ..Capabilities::default() }
    }

    fn job_shell(&self) -> JobShell {
        JobShell {
            id: "$ID".into(),
            index: "$INDEX".into(),
            restarts: "${RESTARTS:-0}".into(),
            node_features: Some(r#"printf '%s\n' $FEATURES"#.into()),
            ..JobShell::default()
        }
    }

    fn default_launcher(&self) -> &str {
        self.launcher
    }

    fn prepare(&self, job: &Submission) -> Result<Prepared> {
        let hidden = ["command", "script", "name", "bluegene", "env", "stdout", "stderr", "launcher", "launcher_args"];
        let mut fields = self.fields.clone();
        fields.retain(|field, _| !["nodes", "tasks", "tasks_per_node", "cpus_per_task"].contains(&field.as_str()));
        fields.retain(|field, _| !field.starts_with("parameters"));
        fields.extend(fields_of(job.attributes).into_iter().filter(|(field, _)| field != "scheduler_args"));
        let fields = fields.into_iter().filter(|(field, _)| !hidden.contains(&field.as_str()));
        let asked = fields.map(|(field, value)| format!("{field}={value}")).chain(job.interconnects.iter().cloned());
        Ok(Prepared {
            command: crate::query::Command::new("submit", asked),
            directives: vec!["#MIRROR directive".into()],
            ..Prepared::default()
        })
    }

    fn version(&self) -> Option<String> {
        None
    }
    fn read_submit(&self, _: &Output) -> Submitted {
        unreachable!()
    }
    fn poll(&self, _: Vec<String>) -> Query<Vec<ListedJob>> {
        unreachable!()
    }
    fn history(&self, _: Vec<HistoryQuery>) -> Query<Vec<ListedJob>> {
        unreachable!()
    }
    fn locate_output(&self, _: &str, _: Option<u32>) -> Query<OutputFiles> {
        unreachable!()
    }
    fn control(&self, _: Control) -> Query<()> {
        unreachable!()
    }
    fn nodes(&self) -> Query<Vec<Node>> {
        unreachable!()
    }
    fn queues(&self) -> Query<Vec<Queue>> {
        unreachable!()
    }
}

pub(crate) fn spec(yaml: &str) -> Spec {
    from_yaml(format!("{{{yaml}}}").as_bytes(), "job.yaml", ErrorKind::InvalidSpec).unwrap()
}

/// Plans a job in `cwd`, whose reports go to `inbox` there.
pub(crate) fn plan_in(cwd: &str, launcher: &'static str, profile: &str, spec: &Spec) -> Result<Plan> {
    plan_with(cwd, launcher, profile, spec, &Answers::default())
}

fn plan_with(cwd: &str, launcher: &'static str, profile: &str, spec: &Spec, answers: &Answers) -> Result<Plan> {
    let profile = Profile::load(&[("test.yaml".into(), format!("scheduler: slurm\n{profile}").into())]).unwrap();
    let job = resolve(spec, &profile, cwd, "#!/bin/sh\n")?;
    plan(&PlanInput {
        job: &job,
        profile: &profile,
        scheduler: &Mirror { launcher, fields: fields_of(&with_defaults(spec, &profile.defaults)?) },
        token: &Token { key: "key".parse().unwrap(), nonce: 1 },
        inbox: &format!("{cwd}/inbox"),
        after: &[],
        client_env: &Default::default(),
        umask: 0o022,
        has_bash: true,
        answers,
        warns_of_directives: true,
    })
}

/// `text` is that of the script, if the spec names one.
pub(crate) fn resolve(spec: &Spec, profile: &Profile, cwd: &str, text: &str) -> Result<ResolvedJob> {
    let script = spec.script.clone().map(|path| UserScript { path, text: text.into() });
    let files = JobFiles { cwd: cwd.into(), home: "/home/me".into(), script, table: None };
    ResolvedJob::new(CheckedSpec::new(&spec.clone().into(), None)?, &profile.defaults, files)
}

/// Each job, followed by what `show` says of its plan and by its diagnostics, or by its refusal.
pub(crate) fn outcomes(profile: &str, jobs: &[&str], show: fn(&Plan) -> String) -> String {
    outcomes_with(profile, &Answers::default(), jobs, show)
}

pub(crate) fn outcomes_with(profile: &str, answers: &Answers, jobs: &[&str], show: fn(&Plan) -> String) -> String {
    let outcome = |job: &&str| {
        let has_program = job.contains("command") || job.contains("script");
        let spec = spec(&if has_program { job.to_string() } else { format!("command: [./a], {job}") });
        let lines = match plan_with("/run", "srun", profile, &spec, answers) {
            Ok(plan) => {
                [show(&plan)].into_iter().chain(plan.diagnostics.into_iter().map(|note| note.message)).collect()
            }
            Err(error) => vec![format!("{:?}: {error} ({})", error.kind, error.hint.as_deref().unwrap())],
        };
        format!("{job}\n    {}\n", lines.join("\n    "))
    };
    jobs.iter().map(outcome).collect()
}

pub(crate) fn commands(plan: &Plan) -> String {
    let launch = shlex::try_join(plan.launch_command.iter().map(String::as_str)).unwrap();
    format!("{} | {launch}", plan.command.argv().join(" "))
}
