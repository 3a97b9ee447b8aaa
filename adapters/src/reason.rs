//! The reasons for a job's end that we word ourselves, and that stand for a cause.
//!
//! A record stores a reason as text and nothing else, so these texts are part of the stored format: add to them, and
//! change none. Details may follow one.

use rmproxy_protocol::explain::Cause;

pub const NEVER_SUBMITTED: &str = "it was never submitted";
pub const OUT_OF_MEMORY: &str = "the job ran out of memory";
pub const OVER_MEMORY_LIMIT: &str = "it used more memory than it asked for";
pub const NODE_FAILED: &str = "a node failed";
pub const BOOT_FAILED: &str = "a node failed to boot";
pub const PREEMPTED: &str = "the job was preempted";
pub const TORQUE_OUTPUT_UNWRITABLE: &str = "Torque could not open its output files";
pub const PARENT_FAILED: &str = "a job that it waited for did not end as required";
pub const LOCAL_PARENT_FAILED: &str = "a job that it depends on did not end as required";
pub const PBS_PARENT_FAILED: &str = "a dependency can never be satisfied";
pub const SLURM_NOT_STARTED: &str =
    "Slurm could not start the script: check that the folder of its output files exists";
pub const PBS_NOT_STARTED: &str = "PBS could not start it";
pub const TORQUE_NOT_STARTED: &str = "Torque could not run it";
/// It comes with the state `running`, which is all that the job's files prove.
pub const ENDED_UNSEEN: &str = "it ran and has ended, but the scheduler keeps no history that would say how";
/// It comes with the state `queued`, while the daemon is all that the job waits for.
pub const DEFERRED: &str = "Dependency: rmproxy's daemon lets it start when its parents have ended";
pub const MISSED_DEADLINE: &str = "the job could not finish by its deadline";
/// For a job whose start nobody saw.
pub const CANCELLED_WHILE_RUNNING: &str = "it was cancelled while it ran";
/// How it ended follows.
pub const ALLOCATION_ENDED: &str = "its allocation";

const CAUSES: [(&str, Cause); 15] = [
    (CANCELLED_WHILE_RUNNING, Cause::Cancelled),
    (NEVER_SUBMITTED, Cause::Unknown),
    (OUT_OF_MEMORY, Cause::OutOfMemory),
    (OVER_MEMORY_LIMIT, Cause::OutOfMemory),
    (NODE_FAILED, Cause::NodeFailure),
    (BOOT_FAILED, Cause::NodeFailure),
    (PREEMPTED, Cause::Preempted),
    (TORQUE_OUTPUT_UNWRITABLE, Cause::OutputUnwritable),
    (PARENT_FAILED, Cause::DependencyFailed),
    (LOCAL_PARENT_FAILED, Cause::DependencyFailed),
    (PBS_PARENT_FAILED, Cause::DependencyFailed),
    (SLURM_NOT_STARTED, Cause::Unknown),
    (PBS_NOT_STARTED, Cause::Unknown),
    (TORQUE_NOT_STARTED, Cause::Unknown),
    (MISSED_DEADLINE, Cause::TimeLimit),
];

/// `None` for a scheduler's own words, and for a reason that stands for no cause.
pub(crate) fn cause_of(reason: &str) -> Option<Cause> {
    CAUSES.iter().find(|(text, _)| reason.starts_with(text)).map(|(_, cause)| *cause)
}
