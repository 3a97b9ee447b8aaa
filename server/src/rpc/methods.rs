//! Connects each method of the protocol to the code that does it.

use super::{
    session::client_left,
    table::{Call, Table},
};
use crate::{
    build, control, daemon::Daemon, doctor, explain, files, grow, inside, inventory, lint, output, project, records,
    status, submit, sweep, upload,
};
use jsonrpsee::{Methods, RpcModule};
use rmproxy_protocol::{
    ErrorKind, VERSION, Verb,
    messages::{DaemonInfo, Empty, JobParams, SignalParams},
    methods::*,
    schema,
};
use std::{future::ready, sync::Arc};

/// Methods whose replies can be of any size.
pub(super) const LARGE: &[&str] = &[
    JobListing::NAME,
    JobPreview::NAME,
    JobPreviewResubmit::NAME,
    ClusterNodes::NAME,
    ClusterQueues::NAME,
    Discover::NAME,
];
/// More such methods, which wait for a file system and so take turns among themselves.
pub(super) const FILE_READS: &[&str] = &[
    FsList::NAME,
    FsStat::NAME,
    FsRead::NAME,
    FetchPlanning::NAME,
    JobShow::NAME,
    JobCompare::NAME,
    JobSource::NAME,
    JobLatestSpec::NAME,
    JobSweep::NAME,
];

pub(crate) fn methods(daemon: Arc<Daemon>) -> Methods {
    let mut table = Table(RpcModule::from_arc(daemon));
    table.add::<JobSubmit, _>(|daemon, call, params| async move {
        submit::submit(&daemon, daemon.catalog.logged_in(call.session.caller()).await, params).await
    });
    table.add_query::<JobPreview, _>(|daemon, call, params| async move {
        submit::preview(&daemon, daemon.catalog.logged_in(call.session.caller()).await, params).await
    });
    table.add_query_as::<JobStatus, _, _>(|daemon, _, params| async move { status::status(&daemon, params).await });
    table.add_query::<JobListing, _>(|daemon, _, params| async move { status::list(&daemon, params).await });
    table.add_as::<JobWait, _, _>(|daemon, call, params| async move {
        let waiting = async {
            let job = status::wait(&daemon, params).await?;
            call.take_turn_to_reply().await;
            Ok(job)
        };
        // Pinned here, since `run_until_cancelled` would keep two copies of it.
        let waited = call.session.closed.run_until_cancelled(std::pin::pin!(waiting)).await;
        waited.unwrap_or_else(|| Err(client_left()))
    });
    table.add_query::<JobExplain, _>(|daemon, _, params| async move { explain::explain(&daemon, params).await });
    table.add::<JobResubmit, _>(|daemon, call, params| async move {
        submit::resubmit(&daemon, daemon.catalog.logged_in(call.session.caller()).await, params).await
    });
    table.add_query::<JobPreviewResubmit, _>(|daemon, call, params| async move {
        submit::preview_resubmit(&daemon, daemon.catalog.logged_in(call.session.caller()).await, params).await
    });
    table.add_file_work::<JobShow, _>(|daemon, _, params| async move { records::show(&daemon, params).await });
    table.add_file_work::<JobCompare, _>(|daemon, _, params| async move { records::diff(&daemon, params).await });
    table.add_file_work::<JobSource, _>(|daemon, _, params| async move { records::source(&daemon, params).await });
    table.add_file_work::<JobLatestSpec, _>(
        |daemon, _, params| async move { records::latest_spec(&daemon, params).await },
    );
    table.add::<RunsClean, _>(|daemon, _, params| async move { records::clean(&daemon, params).await });
    table.add_verb::<JobCancel>(Verb::Cancel);
    table.add_verb::<JobHold>(Verb::Hold);
    table.add_verb::<JobRelease>(Verb::Release);
    table.add_verb::<JobSuspend>(Verb::Suspend);
    table.add_verb::<JobResume>(Verb::Resume);
    table.add_verb::<JobRequeue>(Verb::Requeue);
    table.add::<JobSignal, _>(|daemon, _, SignalParams { cluster, job, signal }| async move {
        control::control(&daemon, JobParams { cluster, job }, Verb::Signal, Some(signal)).await
    });
    table.add::<JobControl, _>(|daemon, _, params| async move { control::control_many(&daemon, params).await });
    table.add::<JobUpdate, _>(|daemon, _, params| async move { control::update(&daemon, params).await });
    table.add_file_work::<JobSweep, _>(|daemon, _, params| sweep::sweep(daemon, params));
    table.add::<JobGrow, _>(
        |daemon, call, params| async move { grow::grow(&daemon, params, &call.session.closed).await },
    );
    table.add::<JobShrink, _>(|daemon, _, params| async move { grow::shrink(&daemon, params).await });
    table.add_subscription::<EventsSubscribe, _, _>(status::events);
    table.add_subscription::<OutputSubscribe, _, _>(output::output);
    table
        .add::<SessionConfigure, _>(|_, call, params| async move { call.session.configure(params).map(|()| Empty {}) });
    table.add::<ClusterListing, _>(|daemon, _, params| inventory::list_clusters(daemon, params));
    table.add_query::<ClusterNodes, _>(|daemon, _, params| async move { inventory::nodes(&daemon, params).await });
    table.add_query::<ClusterQueues, _>(|daemon, _, params| async move { inventory::queues(&daemon, params).await });
    table.add::<ClusterInit, _>(|daemon, _, params| async move { inventory::init(&daemon, params).await });
    table.add::<ClusterDoctor, _>(|daemon, call, params| async move {
        doctor::doctor(&daemon, daemon.catalog.logged_in(call.session.caller()).await, params, &call.session.closed)
            .await
    });
    table.add_query::<ScriptLint, _>(|daemon, call, params| async move {
        let caller = daemon.catalog.logged_in(call.session.caller()).await;
        lint::lint(daemon, caller, params).await
    });
    table.add_query::<ScriptComplete, _>(|daemon, _, params| lint::complete(daemon, params));
    table.add_query::<ScriptHover, _>(|daemon, _, params| lint::hover(daemon, params));
    table.add_query::<SpecRead, _>(|_, _, params| lint::read_spec(params));
    table.add::<DaemonDescribe, _>(|daemon, _, _| async move { Ok(describe(&daemon)) });
    table.add::<DaemonStop, _>(|daemon, call, _| async move {
        let info = describe(&daemon);
        tokio::spawn(async move {
            call.replied.cancelled().await;
            // With the whole outbox free, the reply has been written.
            let flushed = call.session.outbox.reserve_many(crate::limits::OUTBOX_LINES);
            _ = tokio::time::timeout(crate::limits::PATIENCE, flushed).await;
            daemon.stopping.cancel();
        });
        Ok(info)
    });
    table.add::<Discover, _>(|_, _, _| async {
        serde_json::from_str(schema::OPENRPC).map_err(|error| ErrorKind::Internal.error(error.to_string()))
    });
    add_files(&mut table);
    add_channels(&mut table);
    super::debug::add(&mut table);
    super::dap::add(&mut table);
    table.0.into()
}

fn add_files(table: &mut Table) {
    table
        .add_file_work::<FsList, _>(|daemon, call, params| files::methods::list(daemon, call.session.caller(), params));
    table
        .add_file_work::<FsStat, _>(|daemon, call, params| files::methods::stat(daemon, call.session.caller(), params));
    table.add_file_work::<FsRead, _>(|daemon, call, params| async move {
        if params.binary && call.attachments.is_none() {
            return Err(ErrorKind::InvalidParams.error("binary: a batch can have no attachments"));
        }
        let (part, bytes) = files::methods::read(daemon, call.session.caller(), params).await?;
        if let Some(attachments) = call.attachments {
            *attachments.reply.lock() = bytes;
        }
        Ok(part)
    });
    table.add_file_work::<FsWrite, _>(|daemon, Call { session, .. }, params| {
        upload::write(daemon, session.caller(), session.writes.clone(), params)
    });
    table.add_file_work::<FsWriteParts, _>(|daemon, Call { session, attachments, .. }, params| {
        let attachment = attachments.map(|it| std::mem::take(&mut *it.request.lock())).unwrap_or_default();
        upload::write_parts(daemon, session.caller(), session.writes.clone(), params, attachment)
    });
    table.add_file_work::<FsMkdir, _>(|daemon, Call { session, .. }, params| {
        upload::mkdir(daemon, session.caller(), session.writes.clone(), params.path)
    });
    table.add_subscription::<FsSubscribe, _, _>(output::follow_file);
    table.add_file_work::<SyncList, _>(|_, call, params| upload::sync::list(call.session.writes.clone(), params));
    table.add_file_work::<SyncBegin, _>(|daemon, call, params| {
        upload::sync::begin(daemon, call.session.writes.clone(), params)
    });
    table.add_file_work::<SyncCompare, _>(|daemon, call, params| {
        upload::sync::compare(daemon, call.session.writes.clone(), params)
    });
    table.add_file_work::<SyncFinish, _>(|_, Call { session, .. }, params| {
        upload::sync::finish(session.writes.clone(), session.caller().umask, params)
    });
    table.add_subscription::<BuildSubscribe, _, _>(build::build);
    table.add_subscription::<ReservationSubscribe, _, _>(project::reserve);
    table.add_file_work::<FetchPlanning, _>(|daemon, _, params| project::plan_fetch(daemon, params));
    table.add::<FetchRecord, _>(|daemon, _, params| project::record_fetched(daemon, params));
}

fn add_channels(table: &mut Table) {
    table.add_query::<JobEnter, _>(|daemon, _, params| async move { inside::enter(&daemon, params).await });
    table.add::<JobAllocate, _>(|daemon, call, params| async move {
        submit::allocate(&daemon, daemon.catalog.logged_in(call.session.caller()).await, params).await
    });
    table.add_query::<JobUsage, _>(|daemon, _, params| async move { inside::usage(&daemon, params).await });
    table.add_subscription::<UsageSubscribe, _, _>(inside::subscribe_to_usage);
    table.add_query::<JobStacks, _>(|daemon, _, params| async move { inside::stacks(&daemon, params).await });
    table.add_query::<JobUrl, _>(|daemon, _, params| async move { inside::url(&daemon, params).await });
    table.add_query::<JobPorts, _>(|daemon, _, params| async move { inside::ports(&daemon, params).await });
    table.add_subscription::<ChannelSubscribe, _, _>(inside::subscribe);
    table.add::<ChannelWrite, _>(|daemon, Call { attachments, .. }, params| {
        let attachment = attachments.map(|it| std::mem::take(&mut *it.request.lock())).unwrap_or_default();
        ready(inside::write(&daemon, params, &attachment))
    });
    table.add::<ChannelAck, _>(|daemon, _, params| ready(inside::acknowledge(&daemon, params)));
    table.add::<ChannelResize, _>(|daemon, _, params| ready(inside::resize(&daemon, params)));
    table.add::<ChannelSignal, _>(|daemon, _, params| ready(inside::signal(&daemon, params)));
    table.add::<ChannelClose, _>(|daemon, _, params| ready(inside::close(&daemon, params)));
}

fn describe(daemon: &Daemon) -> DaemonInfo {
    DaemonInfo {
        version: VERSION.into(),
        pid: std::process::id(),
        host: daemon.places.host.clone(),
        socket: daemon.socket.to_string_lossy().into(),
        state_dir: daemon.places.state.to_string_lossy().into(),
        log: daemon.store.log().to_string_lossy().into(),
    }
}
