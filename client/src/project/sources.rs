//! Finds the files here that a program on the cluster was built from.

use super::{Project, normal};
use crate::link::Link;
use rmproxy_protocol::{files::FileStatParams, methods::FsStat};
use std::path::{Path, PathBuf};

/// Maps the cluster's paths of source files to the project's. The default maps none.
#[derive(Clone, Default)]
pub struct Sources {
    project: Option<Project>,
    /// The remote folder, with and without symbolic links: compilers record either.
    roots: Vec<String>,
}

impl Sources {
    /// The request is sent at once, so it can share a round trip with the next one.
    pub fn find(project: Option<&Project>, link: &Link) -> impl Future<Output = Self> + use<> {
        let params = project.map(|project| FileStatParams { path: project.remote_root(), ..FileStatParams::default() });
        let (project, asked) = (project.cloned(), params.map(|params| link.client().call::<FsStat>(&params)));
        async move {
            let Some(Ok(root)) = futures_util::future::OptionFuture::from(asked).await else { return Self::default() };
            Self { project, roots: [root.path].into_iter().chain(root.real_path).collect() }
        }
    }

    /// The text with its paths into frozen runs leading into the remote folder. Python's frames have such paths.
    fn out_of_runs(&self, text: &str) -> String {
        let bases = self.roots.iter().flat_map(|root| [".runs/", "/.rmproxy/runs/"].map(|end| (root, end)));
        bases.fold(text.into(), |text: String, (root, end)| {
            let base = format!("{root}{end}");
            let mut pieces = text.split(&base);
            let start = pieces.next().unwrap_or_default().to_owned();
            pieces.fold(start, |done, piece| match piece.split_once('/') {
                Some((run, rest)) if !run.contains(' ') => format!("{done}{root}/{rest}"),
                _ => format!("{done}{base}{piece}"),
            })
        })
    }

    fn in_project(&self, remote: &str) -> Option<(&Project, String)> {
        let remote = &self.out_of_runs(remote);
        let below = |root: &String| normal("".as_ref(), Path::new(remote).strip_prefix(root).ok()?);
        self.project.as_ref().zip(self.roots.iter().find_map(below))
    }

    /// The absolute path here. `None` for a file outside the project.
    pub fn local(&self, remote: &str) -> Option<PathBuf> {
        self.in_project(remote).map(|(project, path)| project.root.join(path))
    }

    /// The file here for a path from the project's top folder.
    pub fn in_root(&self, path: &str) -> Option<PathBuf> {
        Some(self.project.as_ref()?.root.join(normal("".as_ref(), path.as_ref())?))
    }

    /// A file of the project, as it was typed here, by its path from the top folder: gdb matches the end of a path.
    /// Any other stays as it is.
    pub fn for_debugger(&self, typed: &str) -> String {
        let in_project = || {
            let file = std::path::absolute(typed).ok().filter(|file| file.is_file())?;
            let folder = self.project.as_ref()?.path_of_folder(file.parent()?)?;
            normal(folder.as_ref(), file.file_name()?.as_ref())
        };
        in_project().unwrap_or_else(|| typed.trim_start_matches("./").into())
    }

    /// The text with the project's files named as the user would type them here.
    pub fn in_text(&self, text: &str) -> String {
        let text = &self.out_of_runs(text);
        // One root may be a part of the other.
        let roots = self.roots.iter().map(|root| format!("{root}/"));
        match roots.filter(|root| text.contains(root)).max_by_key(String::len).zip(self.project.as_ref()) {
            Some((root, project)) => text.replace(&root, &project.shown("")),
            None => text.into(),
        }
    }

    /// The path as the user would type it here. `None` for a file outside the project.
    pub fn shown(&self, remote: &str) -> Option<String> {
        self.in_project(remote).map(|(project, path)| project.shown(&path))
    }
}
