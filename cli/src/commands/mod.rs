//! One file for each family of commands.

mod build;
mod cluster;
mod control;
mod copying;
mod daemon;
mod deploy;
mod doctor;
mod explain;
mod follow;
mod follow_file;
mod get;
mod growing;
mod lint;
mod project;
mod put;
mod rpc;
mod status;
mod submit;

pub(crate) use growing::Growth;

use crate::{
    arguments::{Arguments, Command, Options, Request},
    exit::{self, Exit, Outcome},
    terminal,
};
use clap::CommandFactory;
use rmproxy_protocol::{
    ErrorKind,
    doctor::DoctorParams,
    messages::{InitParams, Stream},
    methods::{JobCancel, JobHold, JobRelease, JobRequeue, JobResume, JobSuspend},
};
use std::pin::Pin;

pub(crate) fn execute(options: &Options, command: Command) -> Outcome {
    match command {
        Command::Request(request) => {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let runtime = runtime.map_err(|error| ErrorKind::Internal.error(format!("cannot start: {error}")))?;
            runtime.block_on(ask(options, request))
        }
        Command::Deploy { binary } => deploy::deploy(options, binary),
        Command::Connect => daemon::connect(options),
        #[cfg(feature = "server")]
        Command::Serve { on_demand } => daemon::serve(options, on_demand),
        #[cfg(feature = "server")]
        Command::LocalQueue => Ok(rmproxy_server::serve(rmproxy_server::Role::LocalQueue)?),
        Command::Stop => daemon::stop(options),
        Command::Disconnect => daemon::disconnect(options),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "proxyctl", &mut script);
            terminal::pass_on(Stream::Stdout, &script)
        }
    }
}

async fn ask(options: &Options, request: Request) -> Outcome {
    let work: Pin<Box<dyn Future<Output = Outcome>>> = match request {
        Request::Run(job) | Request::Submit(job) if job.dry_run => return submit::preview(options, *job).await,
        // These have more to do at a Ctrl-C than to leave.
        Request::Run(job) => return submit::run(options, *job).await,
        Request::Submit(job) => return submit::submit(options, *job).await,
        Request::Grow(growth) => return growing::grow(options, growth).await,
        Request::Shrink { allocations } => Box::pin(growing::shrink(options, allocations)),
        Request::Resubmit(again) => return submit::resubmit(options, *again).await,
        Request::Explain { job } => Box::pin(explain::explain(options, job)),
        Request::Status(selection) => Box::pin(status::status(options, selection)),
        Request::Wait { job } => Box::pin(follow::wait(options, job)),
        Request::Logs(logs) => Box::pin(follow::logs(options, logs)),
        Request::Cancel(named) => Box::pin(control::apply::<JobCancel>(options, named.jobs)),
        Request::Hold(named) => Box::pin(control::apply::<JobHold>(options, named.jobs)),
        Request::Release(named) => Box::pin(control::apply::<JobRelease>(options, named.jobs)),
        Request::Suspend(named) => Box::pin(control::apply::<JobSuspend>(options, named.jobs)),
        Request::Resume(named) => Box::pin(control::apply::<JobResume>(options, named.jobs)),
        Request::Requeue(named) => Box::pin(control::apply::<JobRequeue>(options, named.jobs)),
        Request::Signal { signal, jobs } => Box::pin(control::signal(options, signal, jobs.jobs)),
        Request::Lint(arguments) => Box::pin(lint::lint(options, arguments)),
        Request::Sync { force, dry_run } => Box::pin(project::sync(options, force, dry_run)),
        Request::Fetch { job, wait, force } => Box::pin(project::fetch(options, job, wait, force)),
        Request::Put(copying) => Box::pin(put::put(options, copying.paths)),
        Request::Get(copying) => Box::pin(get::get(options, copying.paths)),
        Request::Nodes => Box::pin(cluster::nodes(options)),
        Request::Queues => Box::pin(cluster::queues(options)),
        Request::Clusters => Box::pin(cluster::clusters(options)),
        Request::Init { name, force, dry_run } => {
            Box::pin(cluster::init(options, InitParams { cluster: options.cluster(), name, force, dry_run }))
        }
        Request::Doctor { run, modules, queue, account, timeout } => Box::pin(doctor::doctor(
            options,
            DoctorParams { cluster: options.cluster(), run, modules, queue, account, timeout },
        )),
        Request::Rpc { method, params } => Box::pin(rpc::call(options, method, rpc::read_params(params.as_deref())?)),
    };
    interruptible(work).await
}

/// Drops `work` at a Ctrl-C. Dying of the signal would leave the spinner on the screen and ssh running.
async fn interruptible<T>(work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    tokio::select! {
        biased;
        Ok(()) = tokio::signal::ctrl_c() => { terminal::acknowledge_interrupt(); Err(Exit::Code(exit::INTERRUPTED)) }
        outcome = work => outcome,
    }
}

fn was_interrupted<T>(outcome: &Outcome<T>) -> bool {
    matches!(outcome, Err(Exit::Code(exit::INTERRUPTED)))
}

/// Does `action` for each item although some fail, and fails if any did.
async fn for_each<T>(options: &Options, items: Vec<T>, mut action: impl AsyncFnMut(T) -> Outcome) -> Outcome {
    let mut outcome = Ok(());
    for item in items {
        match action(item).await {
            Err(Exit::Failed(error)) if error.kind != ErrorKind::Connection => {
                terminal::report(&error, options.json);
                outcome = Err(Exit::Code(exit::OWN_FAILURE));
            }
            other => other?,
        }
    }
    outcome
}
