//! Keeps a job waiting without a link to its parent, until the daemon lets it go.
//!
//! When these servers delete a job because its own dependency failed, they also delete jobs that should then run: PBS
//! all that are linked to it, and Torque those with `afternotok`. Such a job gets a start time that never comes. Unlike
//! a hold, that leaves `qhold` and `qrls` to the user, and needs no other job.

use super::{client, id::native, job_row, record::Record};
use crate::query::Query;
use jiff::Timestamp;
use rmproxy_protocol::ErrorKind;

/// Values of `-a`.
pub(super) const NEVER: &str = "209912310000";
const LONG_AGO: &str = "200001010000";

/// A day before `NEVER`, which qsub reads in its own time zone.
const NEARLY_NEVER: Timestamp = Timestamp::constant(4_102_272_000, 0);

/// Whether nothing but that start time keeps the job waiting.
pub(crate) fn is_deferred(job: &Record) -> bool {
    job.get("job_state") == Some("W") && job_row::time(job, "Execution_Time").is_some_and(|time| time >= NEARLY_NEVER)
}

pub(crate) fn end(id: &str, is_array: bool) -> Query<()> {
    Query::read(client("qalter", ["-a", LONG_AGO, &native(id, is_array, None)]), |output| {
        if output.succeeded() { Ok(()) } else { Err(output.failure(ErrorKind::SchedulerRefused)) }
    })
}
