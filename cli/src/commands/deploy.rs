//! `deploy`: copies a daemon to where `--host` looks for it.

use crate::{
    arguments::Options,
    deploying::{self, Daemon},
    exit::Outcome,
    terminal::{self, text},
};
use rmproxy_protocol::ErrorKind;
use std::path::PathBuf;

pub(super) fn deploy(options: &Options, binary: Option<PathBuf>) -> Outcome {
    let refuse = |message: &str, hint: &str| Err(ErrorKind::InvalidParams.error(message).hint(hint).into());
    let Some(ssh) = options.through_ssh()? else {
        return refuse("`deploy` needs a host", "name the login node with --host");
    };
    if !deploying::has_place(options) {
        return refuse("--remote-path names no folder to deploy to", "give a path such as '~/bin/proxyctl'");
    }
    let daemons = match binary {
        Some(binary) => vec![Daemon::open(binary)?],
        None => Daemon::packaged()?,
    };
    let installed = ssh.block_on(deploying::install(&ssh, &daemons))?;
    if options.json { terminal::print_json(&installed) } else { terminal::print(&text::line(&installed.to_string())) }
}
