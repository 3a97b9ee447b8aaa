//! The table of methods. The daemon, the client and the OpenRPC document all come from it.

use crate::{Job, doctor::*, explain::*, growing::*, lint::*, messages::*, schema::Describer};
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
    JobCancel "job.cancel" (JobParams) -> Job, "Cancels a job. A finished job is returned as it is.";
    JobHold "job.hold" (JobParams) -> Job, "Keeps a queued job from starting.";
    JobRelease "job.release" (JobParams) -> Job, "Lets a held job start.";
    JobSuspend "job.suspend" (JobParams) -> Job, "Pauses a running job.";
    JobResume "job.resume" (JobParams) -> Job, "Continues a suspended job.";
    JobRequeue "job.requeue" (JobParams) -> Job, "Stops a running job and queues its next attempt.";
    JobSignal "job.signal" (SignalParams) -> Job, "Sends a signal to a running job.";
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
