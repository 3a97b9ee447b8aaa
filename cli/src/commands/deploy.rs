//! `deploy`: copies a binary to where `--host` looks for it.

use crate::{
    arguments::Options,
    exit::Outcome,
    link::ssh::{CANNOT_RUN, DEPLOYED, SSH_FAILED, Ssh},
    terminal::{self, text},
};
use rmproxy_protocol::{Error, ErrorKind, Result};
use std::{
    fs::File,
    io::{self, Read, Seek},
    path::{Path, PathBuf},
    process::Stdio,
};

const STATIC_BUILD: &str = "build a static one for the host's architecture with\n\
    RUSTFLAGS='-C target-feature=+crt-static' cargo build --release --target x86_64-unknown-linux-gnu\n\
    and deploy it with --binary target/x86_64-unknown-linux-gnu/release/proxyctl";
/// Starts the script's own lines, which sets them apart from what start-up files print.
const MARK: &str = "rmproxy-deploy ";

pub(super) fn deploy(options: &Options, binary: Option<PathBuf>) -> Outcome {
    let refuse = |message: &str, hint: &str| Err(ErrorKind::InvalidParams.error(message).hint(hint).into());
    let Some(ssh) = Ssh::from_options(options)? else {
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
        None => return refuse("this build of proxyctl has no daemon to deploy", STATIC_BUILD),
    };
    let (file, size) = open(&binary)?;
    let ran = ssh.script(&installer(size)).stdin(file).stderr(Stdio::inherit()).output();
    let ran = ran.map_err(|error| ssh.cannot_start(error))?;
    let output = String::from_utf8_lossy(&ran.stdout);
    let answer = |name: &str| {
        let mark = format!("{MARK}{name} ");
        output.lines().find_map(|line| Some(line.split_once(&mark)?.1))
    };
    let host = &ssh.host;
    match (ran.status.code(), answer("path"), answer("version")) {
        (Some(0), Some(path), Some(version)) if options.json => {
            terminal::print_json(&serde_json::json!({"host": host, "path": path, "version": version}))
        }
        (Some(0), Some(path), Some(version)) => {
            terminal::print(&text::line(&format!("installed proxyctl {version} at {host}:{path}")))
        }
        (Some(SSH_FAILED), None, _) => Err(ssh.failure(ran.status).into()),
        (Some(CANNOT_RUN), ..) => {
            let system = answer("system").unwrap_or("an unknown system");
            let message = format!("{} does not run as proxyctl's daemon on {host} ({system})", binary.display());
            Err(ErrorKind::Unsupported.error(message + ", so nothing was changed").hint(STATIC_BUILD).into())
        }
        (_, path, _) => {
            let message = format!("cannot write {} on {host}", path.unwrap_or("proxyctl"));
            Err(ErrorKind::Storage.error(message).hint("check your quota, or choose a file with --remote-path").into())
        }
    }
}

fn open(binary: &Path) -> Result<(File, u64)> {
    let mut start = Vec::new();
    let opened = File::open(binary).and_then(|mut file| {
        (&file).take(4).read_to_end(&mut start)?;
        file.rewind()?;
        Ok((file.metadata()?.len(), file))
    });
    let (size, file) = opened.map_err(|error| unreadable(binary.display(), error))?;
    if start != b"\x7fELF" {
        let message = format!("{} is not a Linux program", binary.display());
        return Err(ErrorKind::Unsupported.error(message).hint(STATIC_BUILD));
    }
    Ok((file, size))
}

fn unreadable(binary: impl std::fmt::Display, error: io::Error) -> Error {
    ErrorKind::Storage
        .error(format!("cannot read {binary}: {error}"))
        .hint("name a Linux build of proxyctl with --binary")
}

/// The copy replaces the old binary only once it is whole and has been seen to run.
fn installer(size: u64) -> String {
    [
        &format!(r#"p=${{1:-{DEPLOYED}}}; t=$p.new.$$; echo "{MARK}path $p"; echo "{MARK}system $(uname -sm)""#),
        r#"test -d "$p" && echo "$p is a folder" >&2 && exit 1"#,
        r#"clean() { rm -f "$t"; }; trap clean EXIT; trap "exit 1" HUP PIPE TERM"#,
        &format!(r#"mkdir -p "${{p%/*}}" && cat >"$t" && test $(wc -c <"$t") -eq {size} && chmod 755 "$t" || exit 1"#),
        &format!(r#"v=$("$t" --version) && test "${{v%% *}}" = proxyctl || exit {CANNOT_RUN}"#),
        &format!(r#""$t" serve --help >/dev/null || exit {CANNOT_RUN}"#),
        &format!(r#"mv -f "$t" "$p" && echo "{MARK}version ${{v#* }}""#),
    ]
    .join("; ")
}
