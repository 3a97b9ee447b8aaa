//! The table of methods. The daemon, the client and the OpenRPC document all come from it.

use crate::{
    Job,
    allocation::*,
    build::*,
    channel::*,
    control::*,
    dap::*,
    debug::*,
    doctor::*,
    explain::*,
    files::*,
    growing::*,
    lint::*,
    messages::*,
    record::*,
    runs::*,
    schema::Describer,
    stacks::{Stacks, StacksParams},
    sweep::*,
    sync::*,
    usage::*,
};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

pub trait Method: 'static {
    const NAME: &str;
    type Params: Serialize + DeserializeOwned + JsonSchema + Send;
    type Result: Serialize + DeserializeOwned + JsonSchema + Clone + Send;
}

/// A method after whose reply notifications follow.
pub trait Subscription: Method<Result = SubscriptionId> {
    /// The `method` of the notifications.
    const NOTIFICATION: &str;
    type Unsubscribe: Method<Params = UnsubscribeParams, Result = bool>;
    type Item: Serialize + DeserializeOwned + JsonSchema + Send;
}

macro_rules! methods {
    ($($type:ident $name:literal ($params:ty) -> $result:ty, $summary:literal;)*) => {
        $(
            #[doc = $summary]
            pub struct $type;

            impl Method for $type {
                const NAME: &str = $name;
                type Params = $params;
                type Result = $result;
            }
        )*

        pub(crate) fn describe(describer: &mut Describer) {
            $(describer.method::<$type>($summary);)*
            describer.items::<EventsSubscribe>();
            describer.items::<OutputSubscribe>();
            describer.items::<FsSubscribe>();
            describer.items::<BuildSubscribe>();
            describer.items::<ReservationSubscribe>();
            describer.items::<ChannelSubscribe>();
            describer.items::<UsageSubscribe>();
            describer.items::<DebugSubscribe>();
            describer.items::<DapSubscribe>();
        }
    };
}

methods! {
    JobSubmit "job.submit" (SubmitParams) -> Job, "Submits a job. The same key and spec give the same job.";
    JobPreview "job.preview" (PreviewParams) -> Preview, "Shows what a submit would run, and runs nothing.";
    JobStatus "job.status" (StatusParams) -> Job, "The job as last known, with the age of that knowledge.";
    JobListing "job.list" (ListParams) -> JobList, "The user's jobs, newest first.";
    JobWait "job.wait" (JobParams) -> Job, "Answers when the job is final.";
    JobExplain "job.explain" (ExplainParams) -> Explanation, "Says why a job waits or ended, and what to do next.";
    JobResubmit "job.resubmit" (ResubmitParams) -> Job, "Submits a job again from its stored spec, with changes.";
    JobPreviewResubmit "job.preview_resubmit" (ResubmitParams) -> Preview, "Shows what a resubmit would run, and runs nothing.";
    JobShow "job.show" (ShowParams) -> JobRecord, "What a job ran: its spec, script, modules and commit.";
    JobCompare "job.diff" (DiffParams) -> JobDiff, "How two jobs differ in settings and code.";
    JobSource "job.source" (SourceParams) -> SourceText, "The text of a file as a job had it.";
    JobLatestSpec "job.latest_spec" (LatestSpecParams) -> LatestSpec, "Today's spec, with the flags of a job's submit.";
    RunsClean "runs.clean" (CleanParams) -> Cleaning, "Lists the frozen runs that can go, and on request removes them.";
    JobCancel "job.cancel" (JobParams) -> Job, "Cancels a job. A finished job is returned as it is.";
    JobHold "job.hold" (JobParams) -> Job, "Keeps a queued job from starting.";
    JobRelease "job.release" (JobParams) -> Job, "Lets a held job start.";
    JobSuspend "job.suspend" (JobParams) -> Job, "Pauses a running job.";
    JobResume "job.resume" (JobParams) -> Job, "Continues a suspended job.";
    JobRequeue "job.requeue" (JobParams) -> Job, "Stops a running job and queues its next attempt.";
    JobSignal "job.signal" (SignalParams) -> Job, "Sends a signal to a running job.";
    JobControl "job.control" (ControlParams) -> ControlReport, "Cancels, holds or releases many jobs at once.";
    JobUpdate "job.update" (UpdateParams) -> Job, "Changes the time limit, queue or name of a job that waits.";
    JobSweep "job.sweep" (SweepParams) -> Sweep, "An array and its retries as one table, with failures by cause.";
    JobGrow "job.grow" (GrowParams) -> Grant, "Gets a running job more hosts, and answers when it has them.";
    JobShrink "job.shrink" (ShrinkParams) -> Job, "Gives back the hosts of one `job.grow`.";
    EventsSubscribe "events.subscribe" (EventsParams) -> SubscriptionId, "A snapshot, then jobs as they change.";
    EventsUnsubscribe "events.unsubscribe" (UnsubscribeParams) -> bool, "Ends a subscription to events.";
    OutputSubscribe "output.subscribe" (OutputParams) -> SubscriptionId, "A job's output in chunks, then an end.";
    OutputUnsubscribe "output.unsubscribe" (UnsubscribeParams) -> bool, "Ends a subscription to output.";
    SessionConfigure "session.configure" (SessionParams) -> Empty, "Sets what this connection's jobs inherit.";
    ClusterListing "cluster.list" (ClusterParams) -> ClusterList, "The clusters, with capabilities and health.";
    ClusterNodes "cluster.nodes" (ClusterParams) -> NodeList, "A cluster's nodes.";
    ClusterQueues "cluster.queues" (ClusterParams) -> QueueList, "A cluster's queues and their limits.";
    ClusterInit "cluster.init" (InitParams) -> NewProfile, "Writes a commented profile from the live cluster.";
    ClusterDoctor "cluster.doctor" (DoctorParams) -> DoctorReport, "Checks a cluster, on request with real jobs.";
    ScriptLint "script.lint" (LintParams) -> LintReport, "Says what is wrong with a script, a spec or a profile.";
    ScriptComplete "script.complete" (CursorParams) -> Completions, "What can be written at a position.";
    ScriptHover "script.hover" (CursorParams) -> Hover, "Explains what is written at a position.";
    SpecRead "spec.read" (SpecReadParams) -> ParsedSpec, "Turns the text of a spec's file into a spec.";
    FsList "fs.list" (FileListParams) -> FileList, "What a folder holds.";
    FsStat "fs.stat" (FileStatParams) -> FileInfo, "Describes a file, on request with its hash.";
    FsRead "fs.read" (FileReadParams) -> FilePart, "A part of a file.";
    FsWrite "fs.write" (FileWriteParams) -> Written, "Writes a file in one or more parts. It appears whole.";
    FsWriteParts "fs.write_parts" (WritePartsParams) -> Replaced, "Writes many parts, from the attachment or old files.";
    FsMkdir "fs.mkdir" (FolderParams) -> FileInfo, "Makes a folder and those above it, unless they exist.";
    FsSubscribe "fs.subscribe" (FileFollowParams) -> SubscriptionId, "A growing file in chunks, then an end.";
    FsUnsubscribe "fs.unsubscribe" (UnsubscribeParams) -> bool, "Ends a subscription to a file.";
    SyncList "sync.list" (ListingParams) -> Empty, "Adds files to the next `sync.begin`, which cannot hold them all.";
    SyncBegin "sync.begin" (SyncParams) -> SyncPlan, "Compares a list of local files with the remote folder.";
    SyncCompare "sync.compare" (CompareParams) -> SyncPlan, "Completes a plan with the hashes that it asked for.";
    SyncFinish "sync.finish" (FinishParams) -> Synced, "Ends a sync, after its files were written.";
    BuildSubscribe "build.subscribe" (BuildParams) -> SubscriptionId, "Runs a spec's build: its output, then an end.";
    BuildUnsubscribe "build.unsubscribe" (UnsubscribeParams) -> bool, "Ends a build.";
    ReservationSubscribe "reservation.subscribe" (ReserveParams) -> SubscriptionId, "Reserves a remote folder for a sync, a build and a frozen submit.";
    ReservationUnsubscribe "reservation.unsubscribe" (UnsubscribeParams) -> bool, "Gives up a reservation.";
    FetchPlanning "fetch.plan" (FetchParams) -> FetchPlan, "Says which of a job's outputs to fetch.";
    FetchRecord "fetch.record" (FetchedParams) -> Empty, "Notes fetched files, so that no sync sends them back.";
    JobAllocate "job.allocate" (AllocateParams) -> Job, "Submits a job that holds nodes for later runs.";
    JobUsage "job.usage" (JobParams) -> Sample, "What a running job uses now, by rank and node.";
    UsageSubscribe "usage.subscribe" (UsageParams) -> SubscriptionId, "Samples of a running job. A slow reader gets fewer.";
    UsageUnsubscribe "usage.unsubscribe" (UnsubscribeParams) -> bool, "Ends a subscription to samples.";
    JobStacks "job.stacks" (StacksParams) -> Stacks, "Where a running job's ranks are, with equal stacks merged.";
    JobEnter "job.enter" (JobParams) -> JobNodes, "Makes a way into a running job, and lists its nodes.";
    JobUrl "job.url" (UrlParams) -> ServerUrl, "The URL that a job's server has printed, as it opens through a tunnel.";
    JobPorts "job.ports" (JobParams) -> ServerPorts, "The ports of the URLs that a job has printed.";
    ChannelSubscribe "channel.subscribe" (ChannelParams) -> SubscriptionId, "Opens or rejoins a channel: its output, then an end.";
    ChannelUnsubscribe "channel.unsubscribe" (UnsubscribeParams) -> bool, "Leaves a channel, which stays open for a while.";
    ChannelWrite "channel.write" (ChannelWriteParams) -> Empty, "Sends input to a channel's program or server.";
    ChannelAck "channel.ack" (ChannelAckParams) -> Empty, "Acknowledges a channel's output, which makes room for more.";
    ChannelResize "channel.resize" (ChannelResizeParams) -> Empty, "Changes the size of a channel's terminal.";
    ChannelSignal "channel.signal" (ChannelSignalParams) -> Empty, "Sends a signal to a channel's program.";
    ChannelClose "channel.close" (ChannelCloseParams) -> Empty, "Ends a channel and its program, and forgets it.";
    DebugSubscribe "debug.subscribe" (DebugParams) -> SubscriptionId, "Opens or rejoins a debug session: its states, then an end.";
    DebugUnsubscribe "debug.unsubscribe" (UnsubscribeParams) -> bool, "Leaves a debug session, which stays open for a while.";
    DebugStatus "debug.status" (DebugSessionParams) -> DebugState, "Where the ranks are, and the breakpoints.";
    DebugBreak "debug.break" (DebugBreakParams) -> Breakpoint, "Sets a breakpoint.";
    DebugReplace "debug.replace" (DebugReplaceParams) -> BreakpointList, "Replaces the breakpoints of a file.";
    DebugDelete "debug.delete" (DebugDeleteParams) -> BreakpointList, "Deletes breakpoints, and lists the rest.";
    DebugResume "debug.resume" (DebugResumeParams) -> DebugState, "Continues or steps ranks, and answers as soon as they run.";
    DebugPause "debug.pause" (DebugRanksParams) -> DebugState, "Stops ranks.";
    DebugWait "debug.wait" (DebugWaitParams) -> DebugState, "Answers when ranks are stopped, blocked or have ended.";
    DebugStacks "debug.stacks" (DebugRanksParams) -> crate::stacks::Stacks, "The ranks' stacks, merged.";
    DebugFrames "debug.frames" (DebugFrameParams) -> RankFrames, "The stack of one thread of a rank.";
    DebugVariables "debug.variables" (DebugFrameParams) -> Variables, "The arguments and local variables of a frame.";
    DebugChildren "debug.children" (DebugChildrenParams) -> Variables, "The fields or elements of a value.";
    DebugEvaluate "debug.evaluate" (DebugEvaluateParams) -> Evaluation, "An expression's values, with ranks grouped by value.";
    DebugGdb "debug.gdb" (DebugGdbParams) -> GdbOutputs, "Runs a command of gdb on ranks, and merges what it prints.";
    DebugQuit "debug.quit" (DebugQuitParams) -> DebugEnd, "Ends a debug session.";
    DapSubscribe "dap.subscribe" (DapParams) -> SubscriptionId, "Starts or rejoins a debug adapter: its messages, then an end.";
    DapUnsubscribe "dap.unsubscribe" (UnsubscribeParams) -> bool, "Leaves a debug adapter, which waits for a while.";
    DapSend "dap.send" (DapSendParams) -> Empty, "Gives a debug adapter a request of the Debug Adapter Protocol.";
    DaemonDescribe "daemon.info" (Empty) -> DaemonInfo, "Says which daemon answers, and where its files are.";
    DaemonStop "daemon.stop" (Empty) -> DaemonInfo, "Ends the daemon. Jobs go on.";
    Discover "rpc.discover" (Empty) -> serde_json::Value, "The OpenRPC document.";
}

impl Subscription for EventsSubscribe {
    const NOTIFICATION: &str = "events";
    type Unsubscribe = EventsUnsubscribe;
    type Item = Event;
}

impl Subscription for OutputSubscribe {
    const NOTIFICATION: &str = "output";
    type Unsubscribe = OutputUnsubscribe;
    type Item = OutputItem;
}

impl Subscription for FsSubscribe {
    const NOTIFICATION: &str = "fs";
    type Unsubscribe = FsUnsubscribe;
    type Item = FileItem;
}

impl Subscription for BuildSubscribe {
    const NOTIFICATION: &str = "build";
    type Unsubscribe = BuildUnsubscribe;
    type Item = BuildItem;
}

impl Subscription for ReservationSubscribe {
    const NOTIFICATION: &str = "reservation";
    type Unsubscribe = ReservationUnsubscribe;
    type Item = ReserveItem;
}

impl Subscription for ChannelSubscribe {
    const NOTIFICATION: &str = "channel";
    type Unsubscribe = ChannelUnsubscribe;
    type Item = ChannelItem;
}

impl Subscription for UsageSubscribe {
    const NOTIFICATION: &str = "usage";
    type Unsubscribe = UsageUnsubscribe;
    type Item = UsageItem;
}

impl Subscription for DebugSubscribe {
    const NOTIFICATION: &str = "debug";
    type Unsubscribe = DebugUnsubscribe;
    type Item = DebugItem;
}

impl Subscription for DapSubscribe {
    const NOTIFICATION: &str = "dap";
    type Unsubscribe = DapUnsubscribe;
    type Item = DapItem;
}
