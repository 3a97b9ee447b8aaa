//! `dap`: relays an editor's Debug Adapter Protocol to the daemon's adapter, and does the part of a launch that needs
//! this machine's files.

mod framing;
mod launch;
mod relay;

use crate::{
    arguments::Options,
    exit::{self, Exit, Outcome},
    terminal,
};
use framing::Frame;
use rmproxy_client::link::Link;
use rmproxy_protocol::{
    Result,
    dap::{self, DapOpening, Request, Roots},
    messages::Feature,
};
use serde_json::{Value, json};
use std::{path::Path, time::Duration};
use tokio::{
    io::{BufReader, Stdin},
    sync::mpsc,
};
use tokio_util::sync::CancellationToken;

const HELP: &str = r#"An editor starts this in the project's folder, and sends one of:
  launch   {"spec": PATH or object, "in": JOB, "stopOnEntry": false}
  attach   {"job": JOB}

Ranks are threads, and paths are this machine's."#;

/// Requests that wait for the link. Beyond these, the editor waits.
const QUEUED_REQUESTS: usize = 64;
/// How long we try to end the session of an editor that has gone.
const LEAVING: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Dap {}

pub(super) async fn dap(options: &Options) -> Outcome {
    let mut input = BufReader::new(tokio::io::stdin());
    terminal::divert(|line| framing::write(dap::output("console", &format!("{line}\n"))));
    let outcome = serve(options, &mut input).await;
    if let Err(Exit::Failed(error)) = &outcome {
        // An editor shows standard error only in its log.
        eprintln!("error: {}", terminal::text::line(&dap::with_hint(error)));
        framing::write(dap::output("important", &format!("{}\n", dap::with_hint(error))));
        framing::write(dap::event("terminated", json!({})));
        return Err(Exit::Code(exit::OWN_FAILURE));
    }
    outcome
}

async fn serve(options: &Options, input: &mut BufReader<Stdin>) -> Outcome {
    let Some(first) = next_request(input).await? else { return Ok(()) };
    let connected = options.connect().await.and_then(|link| link.require(Feature::Dap).map(|()| link));
    let mut link = connected.inspect_err(|error| framing::write(first.response(Err(error.clone()))))?;
    let roots = options
        .project
        .as_ref()
        .map(|project| Roots { local: project.root.to_string_lossy().into(), remote: project.file.remote.clone() });
    let opening = DapOpening { cluster: options.cluster(), roots, shares_files: options.host().is_none() };
    let ((to_daemon, unsent), (to_launcher, launches)) =
        (mpsc::channel(QUEUED_REQUESTS), mpsc::channel(QUEUED_REQUESTS));
    let (leaving, shared, mut failure) = (CancellationToken::new(), link.share(), None);
    let reading = async {
        let mut next = Some(first);
        while let Some(mut request) = next {
            resolve_links(&mut request);
            if matches!(&*request.command, "disconnect" | "terminate") {
                leaving.cancel();
            }
            // What ends a session goes after the launch that it may overtake, or the job would be left behind.
            let is_in_turn = matches!(&*request.command, "launch" | "disconnect" | "terminate");
            _ = if is_in_turn { &to_launcher } else { &to_daemon }.send(request).await;
            next = tokio::select! {
                read = next_request(input) => read.map_err(|error| failure = Some(error)).unwrap_or_default(),
                _ = super::inside::told_to_end() => None,
                Ok(()) = tokio::signal::ctrl_c() => None,
            };
        }
        leaving.cancel();
        _ = to_launcher.send(Request { seq: relay::OWN_SEQ, command: "disconnect".into(), arguments: json!({}) }).await;
        tokio::time::sleep(LEAVING).await;
    };
    tokio::select! {
        () = reading => {}
        relayed = relay::relay(shared, opening, unsent) => relayed?,
        launched = launch_each(options, &mut link, launches, &to_daemon, &leaving) => launched?,
    }
    failure.map_or(Ok(()), |error| Err(error.into()))
}

/// Keeps the link up, and lends it to the launch.
async fn launch_each(
    options: &Options,
    link: &mut Link,
    mut requests: mpsc::Receiver<Request>,
    to_daemon: &mpsc::Sender<Request>,
    leaving: &CancellationToken,
) -> Result<()> {
    let mut has_launched = false;
    while let Some(mut request) = link.keep_up(requests.recv()).await? {
        // The daemon refuses a second launch, for which nothing must be submitted.
        if request.command == "launch" && !has_launched {
            match launch::submit(options, link, &request, leaving).await {
                Ok(arguments) => (request.arguments, has_launched) = (arguments, true),
                Err(error) => {
                    framing::write(request.response(Err(error)));
                    continue;
                }
            }
        }
        _ = link.keep_up(to_daemon.send(request)).await?;
    }
    Ok(())
}

/// What is no request cannot be answered, so it is reported in the console.
async fn next_request(input: &mut BufReader<Stdin>) -> Result<Option<Request>> {
    loop {
        let error = match framing::read(input).await? {
            Frame::End => return Ok(None),
            Frame::Unreadable(error) => error,
            Frame::Message(message) => match Request::read(&message) {
                Ok(request) => return Ok(Some(request)),
                Err(error) => error,
            },
        };
        framing::write(dap::output("important", &format!("{}\n", dap::with_hint(&error))));
    }
}

/// The project's folder is known without symbolic links, and an editor may have reached it through one.
fn resolve_links(request: &mut Request) {
    if let Some(Value::String(path)) = request.arguments.pointer_mut("/source/path").filter(|_| cfg!(unix))
        && let (Some(folder), Some(name)) = (Path::new(path).parent(), Path::new(path).file_name())
        && let Ok(folder) = folder.canonicalize()
    {
        *path = folder.join(name).to_string_lossy().into();
    }
}
