//! Plans jobs written in YAML, for the tests of the planner, the launchers and the script.

use super::{Findings, Plan, Request, fields_of, plan};
use crate::{
    Output, OutputFiles, Query,
    profile::Profile,
    report::Token,
    scheduler::{Control, JobVariables, Prepared, Scheduler, Sighting, Submission, Submitted, UserScript, Wanted},
};
use rmproxy_protocol::{Capabilities, ErrorKind, Node, Queue, Result, Spec, reading::from_yaml};

/// A scheduler whose submit command shows what it was asked for.
pub(crate) struct Mirror {
    pub launcher: &'static str,
}

impl Scheduler for Mirror {
    fn capabilities(&self) -> Capabilities {
        Capabilities { unsupported_fields: vec!["qos".into()], ..Capabilities::default() }
    }

    fn job_variables(&self) -> JobVariables {
        JobVariables {
            id: "$ID".into(),
            index: "$INDEX".into(),
            restarts: "${RESTARTS:-0}".into(),
            node_features: Some(r#"printf '%s\n' $FEATURES"#.into()),
            ..JobVariables::default()
        }
    }

    fn default_launcher(&self) -> &str {
        self.launcher
    }

    fn prepare(&self, job: &Submission) -> Result<Prepared> {
        let hidden = ["command", "script", "name", "bluegene", "env", "stdout", "stderr", "launcher", "launcher_args"];
        let fields = fields_of(job.spec).into_iter().filter(|(field, _)| !hidden.contains(&field.as_str()));
        let asked = fields.map(|(field, value)| format!("{field}={value}")).chain(job.interconnects.iter().cloned());
        Ok(Prepared {
            command: crate::Command::new("submit", asked),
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
    fn poll(&self, _: Vec<String>) -> Query<Vec<Sighting>> {
        unreachable!()
    }
    fn history(&self, _: Vec<Wanted>) -> Query<Vec<Sighting>> {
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
    plan_with(cwd, launcher, profile, spec, &Findings::default())
}

fn plan_with(cwd: &str, launcher: &'static str, profile: &str, spec: &Spec, findings: &Findings) -> Result<Plan> {
    let profile = Profile::load(&[("test.yaml".into(), format!("scheduler: slurm\n{profile}").into())]).unwrap();
    let script = spec.script.as_ref().map(|path| UserScript { path: path.clone(), text: "#!/bin/sh\n".into() });
    plan(&Request {
        spec,
        profile: &profile,
        scheduler: &Mirror { launcher },
        token: &Token { key: "key".parse().unwrap(), nonce: 1 },
        cwd,
        home: "/home/me",
        inbox: &format!("{cwd}/inbox"),
        script: script.as_ref(),
        after: &[],
        client_env: &Default::default(),
        umask: 0o022,
        has_program: &|program| program == "bash",
        findings,
    })
}

/// Each job, followed by what `show` says of its plan and by its diagnostics, or by its refusal.
pub(crate) fn outcomes(profile: &str, jobs: &[&str], show: fn(&Plan) -> String) -> String {
    outcomes_with(profile, &Findings::default(), jobs, show)
}

pub(crate) fn outcomes_with(profile: &str, findings: &Findings, jobs: &[&str], show: fn(&Plan) -> String) -> String {
    let outcome = |job: &&str| {
        let has_program = job.contains("command") || job.contains("script");
        let spec = spec(&if has_program { job.to_string() } else { format!("command: [./a], {job}") });
        let lines = match plan_with("/run", "srun", profile, &spec, findings) {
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
