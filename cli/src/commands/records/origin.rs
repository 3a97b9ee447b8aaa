//! Where a submit comes from, and the way back from a job's record to today's spec.

use crate::{
    arguments::{Options, Submission},
    job_source,
};
use rmproxy_adapters::job::changed;
use rmproxy_client::project::{Project, git_state};
use rmproxy_protocol::{Result, Spec, hashing, record::Origin};
use std::path::{Component, Path, PathBuf};
use tokio::task::JoinHandle;

/// No spec or script is larger.
const MAX_FILE_BYTES: usize = 16 << 20;

pub(in crate::commands) fn command_line() -> Vec<String> {
    let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    ["proxyctl".to_owned()].into_iter().chain(words).collect()
}

/// A pipe is not read, since that would empty it.
pub(in crate::commands) fn hash_of(file: &Path) -> Option<String> {
    let name = file.to_str().filter(|_| file.is_file())?;
    job_source::read(name, MAX_FILE_BYTES).ok().map(|bytes| hashing::of_bytes(&bytes))
}

/// Starts to ask git, which then works while ssh logs in.
pub(in crate::commands) fn of_submission(options: &Options, submission: &Submission) -> JoinHandle<Origin> {
    let words = Spec { outputs: submission.outputs.clone(), ..submission.source.words() };
    let flags = changed(&words, &submission.flags.changes()).ok();
    let origin = here(options, submission.source.file());
    with_git(options, Origin { flags: flags.filter(|_| origin.file.is_some()).map(Box::new), ..origin })
}

/// That of a command in the current folder, which names `file`.
pub(in crate::commands) fn here(options: &Options, file: Option<&str>) -> Origin {
    let sha256 = file.and_then(|file| hash_of(file.as_ref()));
    Origin {
        command_line: command_line(),
        project: options.project.as_ref().and_then(|project| project.identity().ok()),
        folder: match &options.project {
            Some(project) => project.current_folder(),
            None => std::env::current_dir().ok().and_then(|folder| folder.into_os_string().into_string().ok()),
        },
        file: file.filter(|_| sha256.is_some()).map(String::from),
        sha256,
        ..Origin::default()
    }
}

/// Outside a project, the files of this machine are not those that run on a host.
pub(in crate::commands) fn with_git(options: &Options, origin: Origin) -> JoinHandle<Origin> {
    let project = options.project.clone();
    let own = origin.folder.as_ref().filter(|_| options.host().is_none()).map(PathBuf::from);
    let folder = project.as_ref().map(|project| project.root.clone()).or(own);
    tokio::spawn(async move {
        let Some(folder) = folder else { return Origin { git: None, ..origin } };
        Origin { git: git_state(&folder, project.as_ref()).await, ..origin }
    })
}

/// The folder here that a job was submitted from.
pub(in crate::commands) struct Place {
    /// As seen from that folder.
    project: Option<Project>,
    folder: PathBuf,
    is_remote: bool,
}

impl Place {
    /// `None` if the job came from another project.
    pub(in crate::commands) fn of(options: &Options, origin: &Origin) -> Option<Self> {
        let (folder, is_remote) = (origin.folder.as_deref()?, options.host().is_some());
        let Some(theirs) = &origin.project else {
            return Some(Self { project: None, folder: folder.into(), is_remote });
        };
        let project = options.project.as_ref().filter(|ours| ours.file.remote == theirs.remote)?.seen_from(folder)?;
        Some(Self { folder: project.root.join(folder), project: Some(project), is_remote })
    }

    /// The file that was named so. The name comes from the cluster, which must not choose any file of this machine
    /// to be sent to it: the file has to be in the project, or else below the current folder and not hidden.
    pub(in crate::commands) fn find(&self, name: &str) -> Option<PathBuf> {
        let file = Some(self.folder.join(name)).filter(|file| file.is_file())?;
        match &self.project {
            _ if !self.is_remote => Some(file),
            Some(project) => project.file_at(name),
            None => {
                let (real, here) = (file.canonicalize().ok()?, Path::new(".").canonicalize().ok()?);
                let is_hidden = |part: Component| part.as_os_str().as_encoded_bytes().starts_with(b".");
                (!real.strip_prefix(here).ok()?.components().any(is_hidden)).then_some(file)
            }
        }
    }

    pub(in crate::commands) fn read(&self, file: &Path) -> Result<Spec> {
        job_source::read_file(&file.to_string_lossy(), self.is_remote)
    }

    /// Gives the spec the `cwd` that a submit from this folder would.
    pub(in crate::commands) fn set_cwd(&self, spec: &mut Spec) {
        match &self.project {
            Some(project) => project.place(spec),
            None if self.is_remote => {}
            None => {
                let cwd = spec.cwd.take_if(|cwd| !cwd.starts_with('~'));
                spec.cwd = spec.cwd.take().or(cwd.map(|cwd| self.folder.join(cwd).to_string_lossy().into()));
            }
        }
    }
}
