//! Deletes some elements of an array.
//!
//! OpenPBS's qdel joins the indices that it is given into ranges, and loses some unless they make a single one:
//! `qdel 7[1] 7[3] 7[5]` exits 0 and spares the last. So each run of consecutive indices gets a qdel of its own.

use crate::{
    query::Query,
    scheduler::{Control, pbs_family::control},
};
use rmproxy_protocol::ErrorKind;

pub(super) fn cancel(mut request: Control) -> Query<()> {
    let indices = std::mem::take(&mut request.indices);
    let runs = indices.chunk_by(|a, b| a.checked_add(1) == Some(*b));
    cancel_runs(runs.map(|run| Control { indices: run.into(), ..request.clone() }).collect(), false)
}

/// The last first, so that the end of an element starts none that is to go. It is too late only if it is for all.
fn cancel_runs(mut runs: Vec<Control>, has_deleted: bool) -> Query<()> {
    let Some(run) = runs.pop() else { return Query::ready(()) };
    control::apply(&run).then(move |result| match result {
        Ok(()) => cancel_runs(runs, true),
        Err(error) if error.kind == ErrorKind::InvalidState && (has_deleted || !runs.is_empty()) => {
            cancel_runs(runs, has_deleted)
        }
        Err(error) => Query::Done(Err(error)),
    })
}
