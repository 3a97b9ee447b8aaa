//! Finds the schedulers that a client's shell can use without a profile.

use super::{Surroundings, backend::Runner, environment::SiteEnvironment};
use crate::sys::{
    file_threads::blocking_on,
    files::names_in,
    process::{Caller, Environment},
};
use parking_lot::Mutex;
use rmproxy_adapters::{profile::Profile, scheduler::SchedulerKind};
use rmproxy_protocol::{Error, ErrorKind, Result};
use std::{path::Path, sync::Arc};
use tokio::sync::OnceCell;

/// For so many different shells, the answer is kept.
const MOST_KEPT: usize = 8;
/// What sites call a scheduler's module, besides the scheduler's own name.
const MODULE_NAMES: [(&str, &str); 4] =
    [("pbspro", "pbs"), ("openpbs", "pbs"), ("sge", "gridengine"), ("uge", "gridengine")];

#[derive(Clone, Default)]
pub(super) struct Detected {
    pub schedulers: Vec<SchedulerKind>,
    /// Where there is none: a module that would provide one, and that scheduler.
    module: Option<(String, SchedulerKind)>,
}

impl Detected {
    /// The scheduler that is a module which nothing loads, and the error that says so.
    pub(super) fn unloaded_module(&self, host: &str) -> Option<(SchedulerKind, Error)> {
        let (module, scheduler) = self.module.as_ref()?;
        let message = format!("the module {module} is not loaded, so no job can be submitted from {host}");
        let error = ErrorKind::UnknownCluster.error(message).hint(format!(
            "add `module load {module}` to your login files, or write `setup: [module load {module}]` in \
             ~/.config/rmproxy/clusters/{scheduler}.yaml; `--cluster local` does use this machine"
        ));
        Some((*scheduler, error))
    }
}

/// The answers, by the variables that they depend on.
#[derive(Default)]
pub(super) struct Detection(Mutex<Vec<(Environment, Arc<OnceCell<Detected>>)>>);

impl Detection {
    pub(super) async fn for_caller(&self, shared: &Surroundings, caller: Option<&Caller>) -> Result<Detected> {
        let shell = caller.and_then(|caller| caller.origin.env.clone());
        let answer = self.answer_for(shell.as_deref());
        let detecting = || async {
            let (mut searched, mut environments) = (Vec::new(), Vec::from_iter(shell.map(SiteEnvironment::of)));
            environments.push(SiteEnvironment::own());
            for position in 0..=environments.len() {
                let environment = match environments.get(position) {
                    Some(environment) => environment.clone(),
                    None => shared.login_environment().await?,
                };
                let schedulers = detect(shared, &environment).await?;
                if !schedulers.is_empty() {
                    return Ok(Detected { schedulers, module: None });
                }
                searched.extend(environment.variables().get("MODULEPATH").cloned());
            }
            let path = searched.join(":");
            Ok(Detected { schedulers: Vec::new(), module: blocking_on(path.clone(), move || find_module(&path)).await })
        };
        answer.get_or_try_init(detecting).await.cloned()
    }

    fn answer_for(&self, shell: Option<&Environment>) -> Arc<OnceCell<Detected>> {
        let matters = |name: &str| {
            ["PATH", "MODULEPATH"].contains(&name) || SchedulerKind::all().any(|it| it.site_variables().contains(&name))
        };
        let variables = shell.into_iter().flatten().filter(|(name, _)| matters(name));
        let key: Environment = variables.map(|(name, value)| (name.clone(), value.clone())).collect();
        let mut answers = self.0.lock();
        let answer =
            answers.extract_if(.., |(known, _)| *known == key).next().map(|(_, answer)| answer).unwrap_or_default();
        answers.insert(0, (key, answer.clone()));
        answers.truncate(MOST_KEPT);
        answer
    }
}

async fn detect(shared: &Surroundings, environment: &SiteEnvironment) -> Result<Vec<SchedulerKind>> {
    let mut found = Vec::new();
    for scheduler in SchedulerKind::all() {
        let profile = Profile::detected(scheduler);
        let runner = Runner::new(&shared.places, environment.clone(), &profile);
        if environment.has(&profile).await && runner.answer(scheduler.recognise()).await? {
            found.push(scheduler);
        }
    }
    Ok(found)
}

/// It blocks.
fn find_module(module_path: &str) -> Option<(String, SchedulerKind)> {
    let folders = module_path.split(':').filter(|folder| !folder.is_empty());
    folders.flat_map(|folder| names_in(Path::new(folder)).unwrap_or_default()).find_map(|file| {
        let module = file.strip_suffix(".lua").unwrap_or(&file);
        let name = module.split('-').next()?.to_lowercase();
        let name = MODULE_NAMES.iter().find(|(other, _)| *other == name).map_or(&*name, |(_, scheduler)| *scheduler);
        // `slurm-23.02` is Slurm, and `slurm-tools` is not.
        let is_whole = module.split_once('-').is_none_or(|(_, rest)| rest.starts_with(|c: char| c.is_ascii_digit()));
        let scheduler = name.parse::<SchedulerKind>().ok().filter(|it| is_whole && !it.programs().is_empty())?;
        Some((module.to_owned(), scheduler))
    })
}
