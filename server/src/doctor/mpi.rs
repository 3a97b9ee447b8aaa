//! Each installed MPI against the scheduler: what it says of itself, and what a real job shows.

use super::{
    Finding, check, fine,
    trial::{Trial, defect},
};
use crate::{
    cluster::Backend,
    limits,
    mpi::{Installation, with_modules},
    sys::{
        file_threads::blocking_on,
        process::{Caller, Environment, Invocation},
    },
};
use futures_util::future::join_all;
use rmproxy_adapters::{
    Output,
    mpi::{MpiBuild, MpiFamily, describe_stub},
    scheduler::{MpiPlugins, SchedulerKind},
};
use rmproxy_protocol::{
    Error, ErrorKind, MpiKind, NodeState, Result, Spec, State,
    doctor::{Check, InstalledMpi},
};
use std::{collections::BTreeSet, num::NonZeroU32, path::PathBuf};

const TWO: Option<NonZeroU32> = NonZeroU32::new(2);

#[derive(Default)]
pub(super) struct Survey {
    pub installed: Vec<InstalledMpi>,
    /// With the modules loaded.
    env: Environment,
    /// Those beside the profile's.
    modules: Vec<String>,
}

impl Survey {
    /// Looks at the MPIs on the PATH that a job with `modules` has.
    pub(super) async fn new(backend: &Backend, caller: &Caller, modules: &[String]) -> (Self, Vec<Check>) {
        if backend.capabilities.bluegene.is_some() {
            return (Self::default(), Vec::new());
        }
        let env = match with_modules(backend, caller, true, &[&backend.profile.defaults.modules, modules].concat())
            .await
        {
            Ok(env) => env,
            Err(error) if modules.is_empty() => {
                let finding = Finding::Doubtful(error.message, "check the profile's `defaults.modules`");
                return (Self::default(), vec![check("mpi", Ok(finding))]);
            }
            Err(error) => return (Self::default(), vec![check("mpi", Err(error.hint("`module avail` lists them")))]),
        };
        let mut survey = Self { installed: Vec::new(), env, modules: modules.into() };
        let path = survey.env.get("PATH").cloned().unwrap_or_default();
        let look = move || Installation::all_on(&path).iter().map(|it| (questions(it), it.has_stub_launcher())).unzip();
        let (found, stubs): (Vec<_>, Vec<_>) =
            blocking_on(survey.env.get("PATH").cloned().unwrap_or_default(), look).await;
        let scheduler = backend.profile.scheduler;
        survey.installed = join_all(found.into_iter().map(|found| survey.ask(found, scheduler))).await;
        let plugins = backend.ask(|scheduler| scheduler.mpi_plugins()).await.unwrap_or_default();
        let verdicts = survey.installed.iter().zip(stubs).map(|(mpi, is_stub)| match is_stub {
            true => Ok(judge_stub(mpi, plugins.as_ref())),
            false => judge(mpi, backend),
        });
        let mut checks: Vec<_> = verdicts.map(|verdict| check("mpi", verdict)).collect();
        if checks.is_empty() {
            checks.push(check(
                "mpi",
                Ok(Finding::Skipped("none is on the PATH; --module looks at one in a module".into())),
            ));
        }
        checks.extend(plugins.and_then(|plugins| survey.judge_srun(&plugins)).map(|it| check("mpi_plugins", Ok(it))));
        (survey, checks)
    }

    /// `None` if srun can start every MPI that was found.
    fn judge_srun(&self, plugins: &MpiPlugins) -> Option<Finding> {
        if let Some(chosen) = self.env.get("SLURM_MPI_TYPE").filter(|name| !name.is_empty() && !plugins.has(name)) {
            let trouble = format!("every srun fails, because of SLURM_MPI_TYPE: {}", plugins.describe_lack(chosen));
            return Some(Finding::Doubtful(trouble, "unset that variable, or set it to one of those"));
        }
        let needed = |mpi: &InstalledMpi| if mpi.kind == MpiKind::OpenMpi { "pmix" } else { "pmi2" };
        let mpi = self.installed.iter().find(|mpi| plugins.speaking(needed(mpi)).is_none())?;
        Some(Finding::Doubtful(
            format!("srun may not be able to start {}: {}", title(mpi), plugins.describe_lack(needed(mpi))),
            "leave `launcher` at auto, and in a script of your own start such a program with its mpirun",
        ))
    }

    async fn ask(&self, (mpi, commands): (InstalledMpi, Vec<Vec<String>>), scheduler: SchedulerKind) -> InstalledMpi {
        let outputs = join_all(commands.iter().map(|command| self.run(command, "/", None))).await;
        let build = MpiBuild::read(&outputs.iter().map(Output::stdout_text).collect::<String>());
        let (reads_allocation, launches_through_scheduler) = build.against(scheduler);
        InstalledMpi { version: build.version, reads_allocation, launches_through_scheduler, ..mpi }
    }

    async fn run(&self, command: &[String], cwd: &str, stdin: Option<&str>) -> Output {
        let invocation = Invocation {
            program: command.first().cloned().unwrap_or_default(),
            path: self.env.get("PATH").cloned(),
            args: command.iter().skip(1).cloned().collect(),
            stdin: stdin.map(Into::into),
            env: self.env.clone(),
            cwd: cwd.into(),
            umask: None,
            inheritance: Default::default(),
        };
        invocation.run(limits::MPI_TOOL_TIMEOUT).await
    }

    pub(super) async fn prove(&self, trial: &Trial<'_>) -> Vec<Check> {
        let proofs = self.installed.iter().enumerate().map(async |(number, mpi)| {
            let proof = self.two_ranks(trial, mpi, &format!("./mpi{number}")).await;
            check("mpi_job", proof.map_err(|error| Error { message: format!("{}: {error}", title(mpi)), ..error }))
        });
        join_all(proofs).await
    }

    async fn two_ranks(&self, trial: &Trial<'_>, mpi: &InstalledMpi, program: &str) -> Result<Finding> {
        let untried = |why: &str| ErrorKind::Unsupported.error(format!("not tried, because {why}"));
        let compiler = mpi.compiler.as_ref().ok_or_else(|| untried("it has no mpicc"))?;
        let shell = trial.backend.scheduler.job_shell();
        let is_told_hosts =
            shell.hosts_for_mpi().or(shell.fallback_hosts.as_ref()).is_some_and(|hosts| hosts.start.is_some());
        if mpi.launches_through_scheduler == Some(false) && !is_told_hosts {
            return Err(untried("it would go round the scheduler, with ssh"));
        } else if mpi.kind == MpiKind::OpenMpi && rustix::process::geteuid().is_root() {
            return Err(untried("it refuses to run as root"));
        }
        let base = trial.base();
        let compile = [compiler, "-o", program, "-x", "c", "-"].map(String::from);
        let compiled = self.run(&compile, base.cwd.as_deref().unwrap_or("/"), Some(include_str!("hello.c"))).await;
        if !compiled.succeeded() {
            return Err(untried(&format!("its compiler does not work: {}", compiled.failure(ErrorKind::Unsupported))));
        }
        let takes = |field: &str| !trial.backend.capabilities.unsupported_fields.iter().any(|name| name == field);
        let nodes = trial.backend.nodes().await.unwrap_or_default();
        let usable = nodes.iter().filter(|node| {
            let is_in_queue =
                base.queue.as_ref().is_none_or(|queue| node.queues.is_empty() || node.queues.contains(queue));
            is_in_queue && matches!(node.state, NodeState::Idle | NodeState::Mixed | NodeState::Allocated)
        });
        let has_starter = trial.backend.scheduler.job_shell().rank_starter.is_some();
        let can_spread =
            takes("nodes") && (has_starter || is_told_hosts || mpi.launches_through_scheduler == Some(true));
        let spec = Spec {
            command: Some(vec![program.into()]),
            launcher: Some("auto".into()),
            tasks: TWO,
            nodes: TWO.filter(|_| can_spread && usable.count() > 1),
            modules: self.modules.clone(),
            // The MPI was found on this PATH.
            inherit_env: takes("inherit_env").then_some(true),
            ..base
        };
        let job = match trial.submit(spec.clone()).await {
            // Not every scheduler can promise a shape.
            Err(error) if error.kind == ErrorKind::Unsupported && spec.nodes.is_some() => {
                trial.submit(Spec { nodes: None, ..spec }).await?
            }
            other => other?,
        };
        if !trial.gets_its_turn(&job).await? {
            let trouble = format!("{}: not proved, because its job of 2 ranks did not start", title(mpi));
            return Ok(Finding::Doubtful(trouble, "try a --queue that has two slots free"));
        }
        let ended = trial.expect(&job, State::Completed, Some(0)).await?;
        let text = trial.read(ended.stdout.as_deref(), "rank 1 of 2").await;
        let host_of = |rank| text.split_once(&format!("rank {rank} of 2 on "))?.1.split_whitespace().next();
        let hosts = [0, 1].map(host_of).into_iter().collect::<Option<BTreeSet<_>>>();
        let hosts =
            hosts.ok_or_else(|| defect("its 2 ranks did not form one world".into()).scheduler_output(text.trim()))?;
        fine(format!("{}: 2 ranks formed one world on {}", title(mpi), Vec::from_iter(hosts).join(" and ")))
    }
}

/// What the files say, and the commands that tell the rest. It blocks.
fn questions(found: &Installation) -> (InstalledMpi, Vec<Vec<String>>) {
    let text = |path: PathBuf| path.display().to_string();
    let launcher = text(found.launcher.clone());
    let commands = match found.family {
        // Version 5 leaves launching to PRRTE, which may be a package of its own.
        MpiFamily::OpenMpi => {
            let prte_info = found.beside(&["prte_info"]).map_or("prte_info".into(), text);
            let prte_info = found.beside(&["orted"]).is_none().then_some(prte_info);
            found.beside(&["ompi_info"]).map(text).into_iter().chain(prte_info).map(|tool| vec![tool]).collect()
        }
        MpiFamily::Hydra => vec![vec![launcher.clone(), "-info".into()]],
    };
    let (kind, compiler) = (found.kind(), found.compiler().map(text));
    (
        InstalledMpi {
            kind,
            version: None,
            launcher,
            compiler,
            reads_allocation: None,
            launches_through_scheduler: None,
        },
        commands,
    )
}

fn title(mpi: &InstalledMpi) -> String {
    mpi.version.as_ref().map_or(mpi.kind.to_string(), |version| format!("{} {version}", mpi.kind))
}

/// Whether a custom scheduler's profile says that its own command starts this MPI.
fn has_native_start(mpi: &InstalledMpi, backend: &Backend) -> bool {
    backend.scheduler.job_shell().rank_starter.is_some_and(|starter| starter.mpis.contains(&mpi.kind))
}

fn judge(mpi: &InstalledMpi, backend: &Backend) -> Result<Finding> {
    let (name, scheduler) = (format!("{} ({})", title(mpi), mpi.launcher), backend.profile.scheduler);
    let doubtful = |trouble: String| {
        Ok(Finding::Doubtful(
            trouble,
            "jobs on one node are not affected; for more, use an MPI that was built for this scheduler",
        ))
    };
    match (mpi.reads_allocation, mpi.launches_through_scheduler) {
        (Some(true), Some(true)) => fine(format!("{name} reads the allocation, and launches through {scheduler}")),
        (Some(false), _) | (_, Some(false)) if backend.scheduler.job_shell().fallback_hosts.is_some() => fine(format!(
            "{name} was built without full support for {scheduler}: a command job shows it the hosts, \
             and a script of your own must give it a host file"
        )),
        (Some(true), Some(false)) => {
            doubtful(format!("{name} reads the allocation, but launches with ssh, out of the sight of {scheduler}"))
        }
        (Some(false), _) => doubtful(format!("{name} does not read the allocation of {scheduler}")),
        _ if scheduler == SchedulerKind::LOCAL => fine(format!("{name} starts its ranks on this machine")),
        _ if has_native_start(mpi, backend) => fine(format!("{name} is started by the profile's `start_ranks`")),
        _ if backend.scheduler.job_shell().hosts_for_mpi().is_some() => {
            fine(format!("{name} is given its hosts by the profile"))
        }
        _ if backend.scheduler.job_shell().rank_starter.is_some() => Ok(Finding::Doubtful(
            format!("{name} is started by the profile's `start_ranks`, under which its ranks may each run alone"),
            "`doctor --run` tries it: if it works, add it to `custom.launch.mpis`; if not, add `custom.launch.hosts`",
        )),
        _ => Ok(Finding::Skipped(format!("{name} does not say whether it knows this scheduler"))),
    }
}

fn judge_stub(mpi: &InstalledMpi, plugins: Option<&MpiPlugins>) -> Finding {
    let way = match plugins {
        Some(plugins) if plugins.speaking("pmix").is_some() || plugins.default.is_some() => {
            "`auto` takes srun for it. Call srun in your own scripts too; an elastic job needs a build with +legacylaunchers"
        }
        _ => "no srun with PMIx was found either: use an Open MPI that Spack built with +legacylaunchers",
    };
    Finding::Doubtful(format!("{} has no mpirun: {}", title(mpi), describe_stub(&mpi.launcher)), way)
}
