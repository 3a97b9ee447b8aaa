//! The programs that were installed with an MPI. It blocks.

use super::text::head;
use rmproxy_adapters::mpi::{MpiFamily, is_stub};
use rmproxy_protocol::MpiKind;
use std::path::{Path, PathBuf};

pub(crate) struct Installation {
    pub family: MpiFamily,
    pub launcher: PathBuf,
}

impl Installation {
    fn in_folder(bin: &Path, family: MpiFamily) -> Option<Self> {
        let launcher = first_in(bin, family.programs().0).filter(|_| bin.join(family.marker_program()).is_file())?;
        Some(Self { family, launcher })
    }

    /// The library may lie deep in `lib`, as in `lib/release` or `lib/x86_64-linux-gnu`.
    pub(super) fn of_library(library: &Path, family: MpiFamily) -> Option<Self> {
        let real = library.canonicalize().ok()?;
        let is_lib = |folder: &&Path| folder.ends_with("lib") || folder.ends_with("lib64");
        real.ancestors().filter(is_lib).find_map(|lib| Self::in_folder(&lib.with_file_name("bin"), family))
    }

    /// Each one once, in the order of the PATH.
    pub(crate) fn all_on(path: &str) -> Vec<Self> {
        let folders = path.split(':').map(Path::new).filter(|folder| folder.is_absolute());
        let mut all: Vec<Self> = Vec::new();
        for found in folders.flat_map(|bin| MpiFamily::ALL.map(|family| Self::in_folder(bin, family))).flatten() {
            if !all.iter().any(|known| known.includes(&found.launcher)) {
                all.push(found);
            }
        }
        all
    }

    /// Whether `launcher` is this one's under another name. Intel's `mpirun` is a script beside it.
    pub(super) fn includes(&self, launcher: &Path) -> bool {
        let (own, other) =
            (self.launcher.canonicalize().unwrap_or_default(), launcher.canonicalize().unwrap_or_default());
        own == other || (self.kind() == MpiKind::IntelMpi && own.parent() == other.parent())
    }

    pub(crate) fn kind(&self) -> MpiKind {
        match self.family {
            MpiFamily::OpenMpi => MpiKind::OpenMpi,
            MpiFamily::Hydra if self.beside(&["impi_info", "hydra_bstrap_proxy"]).is_some() => MpiKind::IntelMpi,
            MpiFamily::Hydra => MpiKind::Mpich,
        }
    }

    pub(crate) fn has_stub_launcher(&self) -> bool {
        is_stub(&head(&self.launcher))
    }

    pub(crate) fn compiler(&self) -> Option<PathBuf> {
        // Debian has the launchers of an MPI without its compiler, and then `mpicc` may lead to another MPI's.
        let is_alternative = |path: &PathBuf| path.read_link().is_ok_and(|to| to.starts_with("/etc/alternatives"));
        self.beside(self.family.programs().1).filter(|path| !is_alternative(path))
    }

    pub(crate) fn beside(&self, names: &[&str]) -> Option<PathBuf> {
        first_in(self.launcher.parent()?, names)
    }
}

fn first_in(folder: &Path, names: &[&str]) -> Option<PathBuf> {
    names.iter().map(|name| folder.join(name)).find(|path| path.is_file())
}
