//! `deploy`: copies a binary to where `--host` looks for it.

use crate::{
    arguments::Options,
    exit::Outcome,
    terminal::{self, text},
};
use rmproxy_client::link::ssh::{CANNOT_RUN, DEPLOYED, SSH_FAILED};
use rmproxy_protocol::{Error, ErrorKind, Result};
use std::{
    fs::File,
    io::{self, Read, Seek},
    path::{Path, PathBuf},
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
/// The installer's exit code for a host that the binary is not for.
const OTHER_SYSTEM: i32 = 3;
/// Starts the script's own lines, which sets them apart from what start-up files print.
const MARK: &str = "rmproxy-deploy ";

pub(super) fn deploy(options: &Options, binary: Option<PathBuf>) -> Outcome {
    let refuse = |message: &str, hint: &str| Err(ErrorKind::InvalidParams.error(message).hint(hint).into());
    let Some(ssh) = options.through_ssh()? else {
        return refuse("`deploy` needs a host", "name the login node with --host");
    };
    if options.remote_path().is_some_and(|path| !path.contains('/')) {
        return refuse("--remote-path names no folder to deploy to", "give a path such as '~/bin/proxyctl'");
    }
    let binary = match binary {
        Some(binary) => binary,
        None if cfg!(feature = "server") => {
            std::env::current_exe().map_err(|error| unreadable("this program", error))?
        }
        None => return refuse("this build of proxyctl has no daemon to deploy", &static_build(None)),
    };
    let Binary { file, size, architecture } = open(&binary)?;
    let ran = ssh.run_script(&installer(size, architecture), file)?;
    let output = String::from_utf8_lossy(&ran.stdout);
    let answer = |name: &str| {
        let mark = format!("{MARK}{name} ");
        output.lines().find_map(|line| Some(line.split_once(&mark)?.1))
    };
    let (host, system) = (&ssh.host, answer("system").unwrap_or("an unknown system"));
    let unfit = |why: String| {
        let hint = match system.strip_prefix("Linux ") {
            Some(architecture) => static_build(Some(architecture)),
            None => "the daemon runs on Linux only".into(),
        };
        Err(ErrorKind::Unsupported
            .error(format!("{} {why}, so nothing was changed", binary.display()))
            .hint(hint)
            .into())
    };
    match (ran.status.code(), answer("path"), answer("version")) {
        (Some(0), Some(path), Some(version)) if options.json => {
            terminal::print_json(&serde_json::json!({"host": host, "path": path, "version": version}))
        }
        (Some(0), Some(path), Some(version)) => {
            terminal::print(&text::line(&format!("installed proxyctl {version} at {host}:{path}")))
        }
        (Some(SSH_FAILED), None, _) => Err(ssh.failure(ran.status).into()),
        (Some(OTHER_SYSTEM), Some(_), _) => {
            unfit(format!("is for Linux {}, but {host} is {system}", architecture.unwrap_or("on another processor")))
        }
        (Some(CANNOT_RUN), ..) => unfit(format!("does not run as proxyctl's daemon on {host} ({system})")),
        (_, path, _) => {
            let message = format!("cannot write {} on {host}", path.unwrap_or("proxyctl"));
            Err(ErrorKind::Storage.error(message).hint("check your quota, or choose a file with --remote-path").into())
        }
    }
}

fn static_build(architecture: Option<&str>) -> String {
    let known = ARCHITECTURES.iter().find(|(name, ..)| Some(*name) == architecture.or(Some("x86_64")));
    let target = format!("{}-unknown-linux-gnu", known.map_or("ARCHITECTURE", |(.., rust)| rust));
    format!(
        "on Linux, build a static one for the host's architecture with\n\
         RUSTFLAGS='-C target-feature=+crt-static' cargo build --release --target {target}\n\
         and deploy it with --binary target/{target}/release/proxyctl"
    )
}

struct Binary {
    file: File,
    size: u64,
    /// For one that we do not know, the trial run on the host is the only check.
    architecture: Option<&'static str>,
}

fn open(binary: &Path) -> Result<Binary> {
    let mut start = Vec::new();
    let opened = File::open(binary).and_then(|mut file| {
        (&file).take(ELF_MACHINE.end as u64).read_to_end(&mut start)?;
        file.rewind()?;
        Ok((file.metadata()?.len(), file))
    });
    let (size, file) = opened.map_err(|error| unreadable(binary.display(), error))?;
    if !start.starts_with(b"\x7fELF") {
        let message = format!("{} is not a Linux program", binary.display());
        return Err(ErrorKind::Unsupported.error(message).hint(static_build(None)));
    }
    let known = ARCHITECTURES.iter().find(|(_, machine, _)| start.get(ELF_MACHINE) == Some(machine));
    Ok(Binary { file, size, architecture: known.map(|(name, ..)| *name) })
}

fn unreadable(binary: impl std::fmt::Display, error: io::Error) -> Error {
    ErrorKind::Storage
        .error(format!("cannot read {binary}: {error}"))
        .hint("name a Linux build of proxyctl with --binary")
}

/// The copy replaces the old binary only once it is whole and has been seen to run.
fn installer(size: u64, architecture: Option<&str>) -> String {
    let architecture = architecture.unwrap_or("*");
    [
        &format!(r#"p=${{1:-{DEPLOYED}}}; t=$p.new.$$; echo "{MARK}path $p"; echo "{MARK}system $(uname -sm)""#),
        &format!(r#"case $(uname -sm) in "Linux "{architecture}) ;; *) exit {OTHER_SYSTEM};; esac"#),
        r#"test -d "$p" && echo "$p is a folder" >&2 && exit 1"#,
        r#"clean() { rm -f "$t"; }; trap clean EXIT; trap "exit 1" HUP PIPE TERM"#,
        &format!(r#"mkdir -p "${{p%/*}}" && cat >"$t" && test $(wc -c <"$t") -eq {size} && chmod 755 "$t" || exit 1"#),
        &format!(r#"v=$("$t" --version) && test "${{v%% *}}" = proxyctl || exit {CANNOT_RUN}"#),
        &format!(r#""$t" serve --help >/dev/null || exit {CANNOT_RUN}"#),
        &format!(r#"mv -f "$t" "$p" && echo "{MARK}version ${{v#* }}""#),
    ]
    .join("; ")
}
