//! Start-up questions that a site may keep from its users.

use crate::query::Query;

/// The answer to `ask`, or `None` if the scheduler withholds it while it does list jobs.
///
/// An adapter keeps what it learns at start-up, so an outage must not pass for a refusal. That is also why
/// the question is repeated: the controller may have come back just before `list_jobs`.
pub(super) fn unless_withheld<T: Send + 'static, J: 'static>(
    ask: impl Fn() -> Query<T> + Send + 'static,
    list_jobs: impl FnOnce() -> Query<J> + Send + 'static,
) -> Query<Option<T>> {
    ask().then(move |first| match first {
        Ok(answer) => Query::ready(Some(answer)),
        Err(_) => list_jobs().and_then(move |_| ask().then(|second| Query::ready(second.ok()))),
    })
}
