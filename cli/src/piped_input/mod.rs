//! Gives a job what is piped into `run` or `submit`. A standard input that was only inherited is left alone.

#[cfg(unix)]
mod reading;
#[cfg(unix)]
mod source;

use crate::terminal;
use rmproxy_client::link::Link;
use rmproxy_protocol::{Spec, messages::Feature};

/// Sets `stdin_text`, or warns that the input will not arrive.
pub(crate) fn attach(spec: &mut Spec) {
    let is_overridden = |field: &str| spec.clusters.values().any(|entry| entry.0.contains_key(field));
    if spec.stdin.is_some() || spec.stdin_text.is_some() || is_overridden("stdin") {
        return;
    }
    #[cfg(unix)]
    {
        let is_script = spec.command.is_none() || is_overridden("script") || is_overridden("script_text");
        spec.stdin_text = take(spec.command.as_deref().filter(|_| !is_script));
    }
}

/// Leaves the input out for a daemon that would refuse it.
pub(crate) fn fit(link: &Link, spec: &mut Spec) {
    if spec.stdin_text.is_some() && link.require(Feature::StdinText).is_err() {
        spec.stdin_text = None;
        warn("proxyctl on the host is too old for that, and `proxyctl deploy` renews it");
    }
}

fn warn(why: &str) {
    terminal::warn(&format!("the job does not get this command's standard input: {why}"));
    terminal::labelled("hint", terminal::BUSY, "keep the input in a file on the cluster, and give --stdin FILE");
}

/// `command` is `None` for a batch script.
#[cfg(unix)]
fn take(command: Option<&[String]>) -> Option<String> {
    use source::Source;
    /// Programs that have nothing to work on but their input, unless they are given a file.
    const FILTERS: &str = "cat wc sort uniq head tail tac md5sum sha256sum bc sh bash python python3";

    let source = source::of_stdin()?;
    let Some([program, arguments @ ..]) = command else {
        if source == Source::Pipeline && reading::is_waiting() {
            warn("it is a batch script, which is submitted as it is");
        }
        return None;
    };
    if source == Source::Shared {
        let is_filter = FILTERS.split(' ').any(|it| it == program) && arguments.iter().all(|it| it.starts_with('-'));
        if is_filter && reading::is_waiting() {
            warn("the shell that started it may read that too");
        }
        return None;
    }
    reading::read(source, warn).inspect_err(|why| warn(why)).ok().filter(|text| !text.is_empty())
}
