//! The Linux builds that can be deployed: this program, and those that its package carries.

use rmproxy_protocol::{Error, ErrorKind, Result, VERSION};
use std::{
    fs::File,
    io::{self, Read, Seek},
    path::PathBuf,
};

/// What `uname -m` calls it, its number in an ELF header as the file has it, and Rust's name.
const ARCHITECTURES: [(&str, [u8; 2], &str); 6] = [
    ("x86_64", [62, 0], "x86_64"),
    ("aarch64", [183, 0], "aarch64"),
    ("ppc64le", [21, 0], "powerpc64le"),
    ("ppc64", [0, 21], "powerpc64"),
    ("riscv64", [243, 0], "riscv64gc"),
    ("s390x", [0, 22], "s390x"),
];
const ELF_MACHINE: std::ops::Range<usize> = 18..20;
/// Where daemons are looked for, from this program's folder: as in a release's folder, and as a wheel installs them.
const FOLDERS: [&str; 2] = [".", "../share/rmproxy"];

/// An open Linux build of `proxyctl`.
pub(crate) struct Daemon {
    pub(super) path: PathBuf,
    pub(super) file: File,
    pub(super) size: u64,
    /// For one that we do not know, the trial run on the host is the only check.
    pub(super) architecture: Option<&'static str>,
}

impl Daemon {
    pub(crate) fn open(path: PathBuf) -> Result<Self> {
        let mut start = Vec::new();
        let opened = File::open(&path).and_then(|mut file| {
            (&file).take(ELF_MACHINE.end as u64).read_to_end(&mut start)?;
            file.rewind()?;
            Ok((file.metadata()?.len(), file))
        });
        let (size, file) = opened.map_err(|error| unreadable(path.display(), error))?;
        if !start.starts_with(b"\x7fELF") {
            let message = format!("{} is not a Linux program", path.display());
            return Err(ErrorKind::Unsupported.error(message).hint(static_build(None)));
        }
        let known = ARCHITECTURES.iter().find(|(_, machine, _)| start.get(ELF_MACHINE) == Some(machine));
        Ok(Self { path, file, size, architecture: known.map(|(name, ..)| *name) })
    }

    /// At least one, and this program first. The version in their names keeps out what another release left behind.
    pub(crate) fn packaged() -> Result<Vec<Self>> {
        // `uv tool` and pipx start us through a link, which macOS does not resolve.
        let own = std::env::current_exe().and_then(|own| own.canonicalize());
        let own = own.map_err(|error| unreadable("this program", error))?;
        let carried = FOLDERS.iter().flat_map(|folder| {
            ARCHITECTURES.map(|(name, ..)| own.with_file_name(format!("{folder}/proxyctl-{VERSION}-linux-{name}")))
        });
        let paths = cfg!(feature = "server").then(|| own.clone()).into_iter().chain(carried.filter(|it| it.is_file()));
        let daemons = paths.map(Self::open).collect::<Result<Vec<_>>>()?;
        if daemons.is_empty() {
            let message = "this build of proxyctl has no daemon to deploy";
            return Err(ErrorKind::InvalidParams.error(message).hint(static_build(None)));
        }
        Ok(daemons)
    }

    /// `system` is what `uname -sm` prints.
    pub(super) fn fits(&self, system: &str) -> bool {
        system.strip_prefix("Linux ").is_some_and(|machine| self.architecture.is_none_or(|own| own == machine))
    }
}

/// How to get a daemon for this architecture.
pub(super) fn static_build(architecture: Option<&str>) -> String {
    let known = ARCHITECTURES.iter().find(|(name, ..)| Some(*name) == architecture.or(Some("x86_64")));
    let target = format!("{}-unknown-linux-gnu", known.map_or("ARCHITECTURE", |(.., rust)| rust));
    format!(
        "on Linux, build a static one for the host's architecture with\n\
         RUSTFLAGS='-C target-feature=+crt-static' cargo build --release --target {target}\n\
         and deploy it with --binary target/{target}/release/proxyctl"
    )
}

fn unreadable(binary: impl std::fmt::Display, error: io::Error) -> Error {
    ErrorKind::Storage
        .error(format!("cannot read {binary}: {error}"))
        .hint("name a Linux build of proxyctl with --binary")
}
