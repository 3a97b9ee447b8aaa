//! Runs a spec's `build`, and shows it on standard error with the names that its files have here.

use crate::{
    arguments::Options,
    exit::Outcome,
    terminal::{self, spinner},
};
use rmproxy_client::{link::Link, project::Project};
use rmproxy_protocol::{
    Error, Result, Severity, Spec,
    build::{BuildDiagnostic, BuildEnd, BuildItem, BuildParams},
    methods::BuildSubscribe,
};

const MOST_ERRORS: usize = 20;

/// `root` is the project's remote folder, if it is known. With `has_warned`, the sync has named the unfinished jobs.
pub(super) async fn build(
    link: &mut Link,
    options: &Options,
    project: Option<&Project>,
    spec: &Spec,
    root: Option<&str>,
    has_warned: bool,
) -> Outcome {
    let identity = project.map(Project::identity).transpose()?;
    let params = BuildParams { cluster: options.cluster(), spec: spec.clone(), project: identity };
    let folders = root.zip(project).map(|(root, project)| (format!("{root}/"), format!("{}/", project.root.display())));
    let end = loop {
        match watch(link, &params, folders.as_ref(), has_warned).await {
            Ok(end) => break end,
            // The daemon ends a build that nobody listens to, so it starts again.
            Err(error) => link.recover(error).await?,
        }
    };
    spinner::hide();
    let Some(error) = end.error else { return Ok(()) };
    let errors: Vec<_> = end.diagnostics.iter().filter(|found| found.severity == Severity::Error).collect();
    if !errors.is_empty() {
        terminal::say("");
    }
    for BuildDiagnostic { path, in_project, line, column, message, .. } in errors.into_iter().take(MOST_ERRORS) {
        let path = project.filter(|_| *in_project).map_or(path.clone(), |project| project.shown(path));
        let column = column.map(|column| format!(":{column}")).unwrap_or_default();
        terminal::say(&format!("{path}:{line}{column}: error: {message}"));
    }
    Err(Error { message: format!("{}, so the job was not submitted", error.message), ..error }.into())
}

async fn watch(
    link: &mut Link,
    params: &BuildParams,
    folders: Option<&(String, String)>,
    has_warned: bool,
) -> Result<BuildEnd> {
    let subscription = link.call::<BuildSubscribe>(params).await?;
    loop {
        spinner::show("building");
        match link.client().item::<BuildSubscribe>(subscription).await? {
            BuildItem::Output { text } => {
                let text = folders.map_or(text.clone(), |(remote, local)| text.replace(remote, local));
                // Of a line that a progress meter rewrote, the last state.
                for line in text.lines().filter_map(|line| line.trim_end().rsplit('\r').next()) {
                    terminal::say(&anstream::adapter::strip_str(line).to_string().replace('\t', "        "));
                }
            }
            BuildItem::End(end) => return Ok(end),
            BuildItem::Warning { diagnostic } if !has_warned => terminal::diagnose(&[diagnostic]),
            BuildItem::Warning { .. } | BuildItem::Unknown => {}
        }
    }
}
