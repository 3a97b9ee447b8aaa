//! A launcher that the profile describes.

use super::{hydra, launch::Launch, ranks::Ranks, variables};
use crate::{job::invalid, profile::LauncherProfile};
use rmproxy_protocol::Result;

pub(super) fn launch(defined: &LauncherProfile, name: &str, ranks: &Ranks) -> Result<Launch> {
    let Ranks { input, attributes, .. } = *ranks;
    let lacks = |field: &str| {
        let fix = format!("leave it out, or add it to `launchers.{name}` in the profile");
        invalid(field, format!("the launcher `{name}` has no option for this"), fix)
    };
    let bind =
        input.work.bind.map(|bind| defined.bind.as_ref().and_then(|all| all.get(&bind)).ok_or_else(|| lacks("bind")));
    let labels = ranks.labels().then(|| defined.labels.as_ref().ok_or_else(|| lacks("labels")));
    let lists = [
        defined.command.as_ref(),
        attributes.tasks_per_node.and(defined.tasks_per_node.as_ref()),
        attributes.cpus_per_task.and(defined.cpus_per_task.as_ref()),
        bind.transpose()?,
        labels.transpose()?,
    ];
    let fill = |word: &String| {
        word.replace("{tasks}", &ranks.count.to_string())
            .replace("{cpus_per_task}", &ranks.threads().to_string())
            .replace("{tasks_per_node}", &attributes.tasks_per_node.map_or(1, u32::from).to_string())
    };
    let launcher: Vec<_> = lists.into_iter().flatten().flatten().map(fill).collect();
    let passing = defined.env.iter().map(|option| variables::pass_on(ranks, option));
    Ok(Launch {
        preparation: hydra::without_srun(ranks, &launcher).into_iter().chain(passing).collect(),
        launcher,
        command: ranks.arguments_of(name)?,
        label_formats: defined.label_format.iter().cloned().collect(),
        ..Launch::default()
    })
}
