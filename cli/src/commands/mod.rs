//! One file for each family of commands.

mod build;
mod cluster;
mod control;
mod copying;
mod daemon;
mod dap;
mod debug;
mod deploy;
mod doctor;
mod explain;
mod fetch;
mod follow;
mod follow_file;
mod growing;
pub(crate) mod inside;
mod lint;
mod new_project;
mod project;
mod records;
mod resubmit;
mod rpc;
mod status;
mod submit;

pub(crate) use dap::Dap;
pub(crate) use debug::Debug;
pub(crate) use growing::Growth;

use crate::{
    arguments::{Command, DaemonCommand, DoctorArguments, InitArguments, Options, SyncArguments, help},
    exit::{self, Exit, Outcome},
    terminal,
};
use rmproxy_protocol::{
    ErrorKind, Verb,
    doctor::DoctorParams,
    messages::{InitParams, Stream},
    methods::{JobCancel, JobHold, JobRelease, JobRequeue, JobResume, JobSuspend},
};
use std::pin::Pin;

pub(crate) fn execute(options: &Options, command: Command) -> Outcome {
    match command {
        Command::Daemon(request) => {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let runtime = runtime.map_err(|error| ErrorKind::Internal.error(format!("cannot start: {error}")))?;
            let outcome = runtime.block_on(ask(options, request));
            // A thread may be waiting for standard input.
            runtime.shutdown_background();
            outcome
        }
        Command::Deploy { binary } => deploy::deploy(options, binary),
        Command::Connect { reconnect } => daemon::connect(options, reconnect),
        #[cfg(feature = "server")]
        Command::Serve { on_demand } => daemon::serve(options, on_demand),
        #[cfg(feature = "server")]
        Command::LocalQueue => Ok(rmproxy_server::serve(rmproxy_server::Role::LocalQueue)?),
        #[cfg(feature = "server")]
        Command::AllocationQueue { settings } => {
            exit::like_program(Some(rmproxy_server::hold_allocation(&settings)?.into()), None)
        }
        Command::Stop => daemon::stop(options),
        Command::Disconnect => daemon::disconnect(options),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut help::whole(), "proxyctl", &mut script);
            terminal::pass_on(Stream::Stdout, &script)
        }
    }
}

async fn ask(options: &Options, request: DaemonCommand) -> Outcome {
    let work: Pin<Box<dyn Future<Output = Outcome>>> = match request {
        DaemonCommand::Run { submission: job, .. } | DaemonCommand::Submit(job) if job.dry_run => {
            return submit::preview(options, *job, None).await;
        }
        // These have more to do at a Ctrl-C than to leave.
        DaemonCommand::Run { forward, submission } => return submit::run(options, *submission, &forward).await,
        DaemonCommand::Exec(arguments) => return inside::exec(options, arguments).await,
        DaemonCommand::Shell(arguments) => return inside::shell(options, *arguments).await,
        DaemonCommand::Alloc(arguments) => return inside::alloc(options, *arguments).await,
        DaemonCommand::Top(arguments) => Box::pin(inside::top(options, arguments)),
        DaemonCommand::Stacks(arguments) => Box::pin(inside::stacks(options, arguments)),
        DaemonCommand::Forward(arguments) => return inside::forward(options, arguments).await,
        DaemonCommand::Debug(arguments) => return debug::debug(options, *arguments).await,
        DaemonCommand::Dap(_) => return dap::dap(options).await,
        DaemonCommand::Submit(job) => return submit::submit(options, *job).await,
        DaemonCommand::Grow(growth) => return growing::grow(options, growth).await,
        DaemonCommand::Shrink { allocations } => Box::pin(growing::shrink(options, allocations)),
        DaemonCommand::Resubmit(again) => return resubmit::resubmit(options, *again).await,
        DaemonCommand::Show(asked) => Box::pin(records::show(options, asked)),
        DaemonCommand::Diff(asked) => Box::pin(records::diff(options, asked)),
        DaemonCommand::Clean(asked) => Box::pin(records::clean(options, asked)),
        DaemonCommand::Explain { job } => Box::pin(explain::explain(options, job)),
        DaemonCommand::Status(selection) => Box::pin(status::status(options, selection)),
        DaemonCommand::Wait(waiting) => Box::pin(follow::wait(options, waiting)),
        DaemonCommand::Logs(logs) => Box::pin(follow::logs(options, logs)),
        DaemonCommand::Cancel(targets) => Box::pin(control::apply_to_many::<JobCancel>(options, Verb::Cancel, targets)),
        DaemonCommand::Hold(targets) => Box::pin(control::apply_to_many::<JobHold>(options, Verb::Hold, targets)),
        DaemonCommand::Release(targets) => {
            Box::pin(control::apply_to_many::<JobRelease>(options, Verb::Release, targets))
        }
        DaemonCommand::Update(update) => Box::pin(control::update(options, *update)),
        DaemonCommand::Suspend(named) => Box::pin(control::apply::<JobSuspend>(options, named.jobs)),
        DaemonCommand::Resume(named) => Box::pin(control::apply::<JobResume>(options, named.jobs)),
        DaemonCommand::Requeue(named) => Box::pin(control::apply::<JobRequeue>(options, named.jobs)),
        DaemonCommand::Signal { signal, jobs } => Box::pin(control::signal(options, signal, jobs.jobs)),
        DaemonCommand::Lint(arguments) => Box::pin(lint::lint(options, arguments)),
        DaemonCommand::Sync(SyncArguments { force, dry_run }) => Box::pin(project::sync(options, force, dry_run)),
        DaemonCommand::Fetch(arguments) => Box::pin(fetch::fetch(options, arguments)),
        DaemonCommand::Put(copying) => Box::pin(copying::put(options, copying.paths)),
        DaemonCommand::Get(copying) => Box::pin(copying::get(options, copying.paths)),
        DaemonCommand::Nodes => Box::pin(cluster::nodes(options)),
        DaemonCommand::Queues => Box::pin(cluster::queues(options)),
        DaemonCommand::Clusters => Box::pin(cluster::clusters(options)),
        DaemonCommand::Init(InitArguments { project: Some(remote), force, dry_run, .. }) => {
            return new_project::create(options, &remote, force, dry_run);
        }
        DaemonCommand::Init(InitArguments { name, from, force, dry_run, project: None }) => {
            Box::pin(cluster::init(options, InitParams { cluster: options.cluster(), name, from, force, dry_run }))
        }
        DaemonCommand::Doctor(DoctorArguments { run, modules, queue, account, folder, timeout }) => {
            Box::pin(doctor::doctor(
                options,
                DoctorParams { cluster: options.cluster(), run, modules, queue, account, folder, timeout },
            ))
        }
        DaemonCommand::Rpc { method, params } => {
            Box::pin(rpc::call(options, method, rpc::read_params(params.as_deref())?))
        }
    };
    interruptible(work).await
}

/// Drops `work` at a Ctrl-C. Dying of the signal would leave the spinner on the screen and ssh running.
async fn interruptible<T>(work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    tokio::select! {
        biased;
        Ok(()) = tokio::signal::ctrl_c() => {
            terminal::acknowledge_interrupt();
            crate::interrupts::mention_leftovers();
            Err(Exit::Code(exit::INTERRUPTED))
        }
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
