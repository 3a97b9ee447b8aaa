//! Makes sure that an id is still a job's own, before a command acts on that id. A scheduler that has lost its state
//! gives its ids out again.

use crate::{
    cluster::{Backend, Cluster},
    jobs::JobCell,
};
use rmproxy_protocol::{ErrorKind, Result};

/// Fails if the scheduler has another job under the id of that part.
pub(crate) async fn identify(cluster: &Cluster, backend: &Backend, job: &JobCell, part: usize) -> Result<()> {
    let Some(id) = job.tracked().part_id(part).cloned() else { return Ok(()) };
    let Some(question) = backend.scheduler.holder_of(&id) else { return Ok(()) };
    let rows = backend.ask(|_| question).await?;
    let Some(other) = rows.first().filter(|_| !rows.iter().any(|row| job.tracked().owns(row))) else { return Ok(()) };
    cluster.poll_soon();
    let name = rmproxy_protocol::reading::quoted(&other.name);
    let message = format!("the job is gone: its id {id} now belongs to the job {name}, which was left alone");
    Err(ErrorKind::UnknownJob.error(message).hint("the scheduler has forgotten it; `proxyctl status` lists your jobs"))
}
