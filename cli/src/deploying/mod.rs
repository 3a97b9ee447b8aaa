//! Installs the daemon that fits a host, in one login.

mod daemons;
pub(crate) mod offer;

pub(crate) use daemons::Daemon;

use crate::arguments::Options;
use rmproxy_client::link::ssh::{CANNOT_RUN, DEPLOYED, SSH_FAILED, Ssh};
use rmproxy_protocol::{Error, ErrorKind, Result};
use serde::Serialize;
use std::fmt;

/// The installer's exit code for a host that no daemon is for.
const OTHER_SYSTEM: i32 = 3;
/// Starts the script's own lines, which sets them apart from what start-up files print.
const MARK: &str = "rmproxy-deploy ";

#[derive(Serialize)]
pub(crate) struct Installed {
    host: String,
    path: String,
    version: String,
}

impl fmt::Display for Installed {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "installed proxyctl {} at {}:{}", self.version, self.host, self.path)
    }
}

/// False if `--remote-path` is a bare name, which the host looks up on its PATH.
pub(crate) fn has_place(options: &Options) -> bool {
    options.remote_path().is_none_or(|path| path.contains('/'))
}

/// Installs the first of `daemons` that is for the host's architecture.
pub(crate) async fn install(ssh: &Ssh, daemons: &[Daemon]) -> Result<Installed> {
    let (mut system, mut chosen) = (String::new(), None);
    let choose = |named: &str| {
        (system, chosen) = (named.to_owned(), daemons.iter().find(|daemon| daemon.fits(named)));
        chosen.map(|daemon| &daemon.file)
    };
    let ran = ssh.run_script(&installer(daemons), choose).await?;
    let output = String::from_utf8_lossy(&ran.stdout);
    let answer = |name: &str| {
        let mark = format!("{MARK}{name} ");
        output.lines().find_map(|line| Some(line.split_once(&mark)?.1))
    };
    let host = &ssh.host;
    let Some(chosen) = chosen else {
        return Err(unfit(&format!("{}, but {host} is {system}", described(daemons)), &system));
    };
    match (ran.status.code(), answer("path"), answer("version")) {
        (Some(0), Some(path), Some(version)) => {
            Ok(Installed { host: host.clone(), path: path.into(), version: version.into() })
        }
        (Some(SSH_FAILED), None, _) => Err(ssh.failure(ran.status)),
        (Some(CANNOT_RUN), ..) => {
            let binary = chosen.path.display();
            Err(unfit(&format!("{binary} does not run as proxyctl's daemon on {host} ({system})"), &system))
        }
        (_, path, _) => {
            let message = format!("cannot write {} on {host}", path.unwrap_or("proxyctl"));
            Err(ErrorKind::Storage.error(message).hint("check your quota, or choose a file with --remote-path"))
        }
    }
}

fn described(daemons: &[Daemon]) -> String {
    let mut architectures = Vec::from_iter(daemons.iter().map(|it| it.architecture.unwrap_or("on another processor")));
    architectures.sort_unstable();
    architectures.dedup();
    match daemons {
        [only] => format!("{} is for Linux {}", only.path.display(), architectures.concat()),
        _ => format!("this package's daemons are for Linux {}", architectures.join(" and ")),
    }
}

fn unfit(why: &str, system: &str) -> Error {
    let hint = match system.strip_prefix("Linux ") {
        Some(architecture) => daemons::static_build(Some(architecture)),
        None => "the daemon runs on Linux only".into(),
    };
    ErrorKind::Unsupported.error(format!("{why}, so nothing was changed")).hint(hint)
}

/// It chooses as `Daemon::fits` does. The copy replaces the old binary only once it is whole and has been seen to run.
fn installer(daemons: &[Daemon]) -> String {
    let size = |daemon: &Daemon| format!(r#""Linux "{}) n={};;"#, daemon.architecture.unwrap_or("*"), daemon.size);
    let sizes = Vec::from_iter(daemons.iter().map(size)).join(" ");
    [
        &format!(r#"p=${{1:-{DEPLOYED}}}; t=$p.new.$$; echo "{MARK}path $p""#),
        &format!("case $(uname -sm) in {sizes} *) exit {OTHER_SYSTEM};; esac"),
        r#"test -d "$p" && echo "$p is a folder" >&2 && exit 1"#,
        r#"clean() { rm -f "$t"; }; trap clean EXIT; trap "exit 1" HUP PIPE TERM"#,
        r#"mkdir -p "${p%/*}" && cat >"$t" && test $(wc -c <"$t") -eq $n && chmod 755 "$t" || exit 1"#,
        &format!(r#"v=$("$t" --version) && test "${{v%% *}}" = proxyctl || exit {CANNOT_RUN}"#),
        &format!(r#""$t" serve --help >/dev/null || exit {CANNOT_RUN}"#),
        &format!(r#"mv -f "$t" "$p" && echo "{MARK}version ${{v#* }}""#),
    ]
    .join("; ")
}
