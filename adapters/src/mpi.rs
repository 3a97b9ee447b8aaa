//! What is known about MPIs: their libraries' names, where they keep their programs, and what they say of themselves.

use crate::scheduler::SchedulerKind;
use rmproxy_protocol::MpiKind;

/// Who starts an MPI's ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MpiFamily {
    /// Versions 4 and 5.
    OpenMpi,
    Hydra,
}

impl MpiFamily {
    pub const ALL: [Self; 2] = [Self::OpenMpi, Self::Hydra];

    /// Cray's MPICH has no launcher of its own.
    pub fn of(kind: MpiKind) -> Option<Self> {
        match kind {
            MpiKind::OpenMpi => Some(Self::OpenMpi),
            MpiKind::Mpich | MpiKind::IntelMpi => Some(Self::Hydra),
            MpiKind::CrayMpich | MpiKind::Other => None,
        }
    }

    /// The name of its launcher in a spec.
    pub(crate) fn launcher(self) -> &'static str {
        match self {
            Self::OpenMpi => "openmpi",
            Self::Hydra => "hydra",
        }
    }

    /// A program that only this family has.
    pub fn marker_program(self) -> &'static str {
        match self {
            Self::OpenMpi => "ompi_info",
            Self::Hydra => "mpiexec.hydra",
        }
    }

    /// The names of its launcher and its C compiler, best first. Debian adds a suffix, and the plain name may be another MPI's.
    pub fn programs(self) -> (&'static [&'static str], &'static [&'static str]) {
        match self {
            Self::OpenMpi => (&["mpirun.openmpi", "mpirun"], &["mpicc.openmpi", "mpicc"]),
            Self::Hydra => (&["mpiexec.hydra"], &["mpicc.mpich", "mpicc"]),
        }
    }
}

/// The MPI that a program is linked with.
#[derive(Clone, Debug)]
pub struct LinkedMpi {
    pub kind: MpiKind,
    /// Its path, or its name if it was not found.
    pub library: String,
    pub launcher: OwnLauncher,
    /// It speaks PMIx to `srun`, and not PMI-2.
    pub speaks_pmix: bool,
    /// The `mpirun` on the job's PATH, if that belongs to another installation.
    pub foreign_mpirun: Option<String>,
    /// The program is Python, and it is mpi4py that is linked with this MPI.
    pub is_in_python: bool,
    /// The program could load it, but shows no sign of doing so.
    pub is_optional: bool,
}

impl LinkedMpi {
    pub(crate) fn describe(&self) -> String {
        let subject = if self.is_in_python { "the program's mpi4py" } else { "the program" };
        format!("{subject} is linked with {} ({})", self.kind, self.library)
    }
}

/// The launcher that was installed with a library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OwnLauncher {
    At(String),
    /// Only the job will know which installation it has.
    OnJobsPath,
    Missing,
    /// The file at this path starts nothing: see [`is_stub`].
    Stub(String),
}

/// Whether a launcher's text is that of the script which Spack puts in the place of Open MPI's `mpirun` at a Slurm
/// site. It names the variant that would bring the real one, and exits.
pub fn is_stub(text: &[u8]) -> bool {
    text.starts_with(b"#!") && String::from_utf8_lossy(text).contains("~legacylaunchers")
}

pub fn describe_stub(path: &str) -> String {
    format!("{path} is a stub that Spack put there to have srun used")
}

/// The MPI that has a library of this name, which in turn `needs` these.
pub fn kind_of_library(name: &str, needs: &[String]) -> Option<MpiKind> {
    let (stem, version) = name.split_once(".so")?;
    let is_cray = |compiler: &str| {
        ["cray", "gnu", "intel", "nvidia", "aocc", "amd"].iter().any(|known| compiler.starts_with(known))
    };
    match (stem, version.split('.').nth(1)) {
        // Open MPI 1.10 has the same number as MPICH.
        ("libmpi", _) if needs.iter().any(|need| need.starts_with("libopen-pal")) => Some(MpiKind::OpenMpi),
        ("libmpi", Some("20" | "40")) | ("libmpi_ibm", _) => Some(MpiKind::OpenMpi),
        ("libmpi", Some("12")) | ("libmpich", _) => Some(MpiKind::Mpich),
        _ => {
            let compiler = stem.strip_prefix("libmpi_").or(stem.strip_prefix("libmpich_"))?;
            is_cray(compiler).then_some(MpiKind::CrayMpich)
        }
    }
}

/// What an MPI says that it was built with.
#[derive(Debug, Default, PartialEq)]
pub struct MpiBuild {
    pub version: Option<String>,
    /// The schedulers whose allocations it reads, by its own names. `None` if it did not say.
    readers: Option<Vec<String>>,
    starters: Option<Vec<String>>,
}

impl MpiBuild {
    /// Reads the plain output of `ompi_info` and `prte_info`, or of `mpiexec -info`. Not every `prte_info` has `--parsable`.
    pub fn read(text: &str) -> Self {
        let mut build = Self::default();
        for (key, value) in text.lines().filter_map(|line| line.split_once(':')) {
            let mut words = value.split_whitespace().map(String::from);
            match key.trim() {
                "Open MPI" | "Version" if build.version.is_none() => build.version = words.next(),
                "MCA ras" => build.readers.get_or_insert_default().extend(words.next()),
                "MCA plm" => build.starters.get_or_insert_default().extend(words.next()),
                "Resource management kernels available" => build.readers = Some(words.collect()),
                "Launchers available" => build.starters = Some(words.collect()),
                _ => {}
            }
        }
        build
    }

    /// Whether it reads the allocation, and whether it starts ranks through the scheduler. `None` is not known.
    pub fn against(&self, scheduler: SchedulerKind) -> (Option<bool>, Option<bool>) {
        let names: &[&str] = match &*scheduler.to_string() {
            "slurm" => &["slurm"],
            "gridengine" => &["gridengine", "sge"],
            "pbs" | "torque" => &["tm", "pbs"],
            "lsf" => &["lsf"],
            _ => return (None, None),
        };
        let has = |list: &Option<Vec<String>>, names: &[&str]| {
            list.as_ref().map(|list| list.iter().any(|name| names.contains(&name.as_str())))
        };
        // Open MPI's ssh component calls qrsh, in a build that knows Grid Engine.
        let calls_qrsh = names.contains(&"gridengine")
            && has(&self.readers, &["gridengine"]) == Some(true)
            && has(&self.starters, &["rsh", "ssh"]) == Some(true);
        (has(&self.readers, names), has(&self.starters, names).map(|has| has || calls_qrsh))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use expect_test::expect;
    use proptest::{prelude::*, test_runner::RngSeed};

    #[test]
    fn libraries_are_known_by_name() {
        let names = "libmpi.so.40 libmpi.so.12 libmpich.so.12 libmpi_gnu_123.so.12 libmpi_mpifh.so.40 libm.so.6";
        let kinds: Vec<_> = names.split(' ').map(|name| kind_of_library(name, &[])).collect();
        expect!["[Some(OpenMpi), Some(Mpich), Some(Mpich), Some(CrayMpich), None, None]"]
            .assert_eq(&format!("{kinds:?}"));
        assert_eq!(kind_of_library("libmpi.so.12", &["libopen-pal.so.13".into()]), Some(MpiKind::OpenMpi));
    }

    /// Lines of Debian 12's Open MPI and MPICH, and of conda-forge's Open MPI.
    #[test]
    fn builds_are_held_against_schedulers() {
        let texts = [
            "  Open MPI: 4.1.4\n MCA plm: slurm (MCA v2.1.0)\n MCA plm: rsh (MCA v2.1.0)\n MCA ras: slurm (MCA v2.1.0)\n MCA ras: gridengine (MCA v2.1.0)",
            "  Open MPI: 5.0.11\n MCA plm: slurm (MCA v2.1.0)\n MCA plm: ssh (MCA v2.1.0)\n MCA ras: pbs (MCA v2.1.0)\n MCA ras: slurm (MCA v2.1.0)",
            " Version:   4.0.2\n Launchers available:  ssh rsh fork slurm ll lsf sge manual persist\n Resource management kernels available:   user slurm ll lsf sge pbs cobalt",
            "unknown option",
        ];
        let row = |text| {
            let build = MpiBuild::read(text);
            let cells = ["slurm", "gridengine", "pbs", "lsf"].map(|name| match build.against(name.parse().unwrap()) {
                (Some(reads), Some(starts)) => format!("{name} {reads}/{starts}"),
                _ => "?".into(),
            });
            format!("{:?}: {}\n", build.version, cells.join(", "))
        };
        expect![[r#"
            Some("4.1.4"): slurm true/true, gridengine true/true, pbs false/false, lsf false/false
            Some("5.0.11"): slurm true/true, gridengine false/false, pbs true/false, lsf false/false
            Some("4.0.2"): slurm true/true, gridengine true/true, pbs true/false, lsf true/true
            None: ?, ?, ?, ?
        "#]]
        .assert_eq(&texts.map(row).concat());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn other_lines_say_nothing(text in "([a-zé :.]{0,20}\n){0,5}") {
            prop_assert_eq!(MpiBuild::read(&text), MpiBuild::default());
        }
    }
}
