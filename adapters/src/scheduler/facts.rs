//! What a cluster offers, and how far a job can be judged by it.

use crate::query::Query;
use rmproxy_protocol::{Node, Queue};

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// Hidden ones too.
    pub queues: Vec<Queue>,
    /// Empty if they are not known.
    pub nodes: Vec<Node>,
    /// The user's. They are only ever suggested.
    pub accounts: Vec<String>,
    /// The scheduler refuses a queue that is not listed.
    pub lists_all_queues: bool,
    /// No job gets past a queue's limits, except in a reservation.
    pub has_firm_limits: bool,
    /// No job gets more than the listed nodes have.
    pub has_firm_sizes: bool,
    /// A job that names no queue stays in the default one.
    pub keeps_default_queue: bool,
}

impl Facts {
    /// Without its nodes, a cluster's queues are still worth knowing.
    pub(super) fn gather(self, queues: Query<Vec<Queue>>, nodes: Query<Vec<Node>>) -> Query<Self> {
        queues.and_then(move |queues| {
            nodes.then(move |nodes| Query::ready(Self { queues, nodes: nodes.unwrap_or_default(), ..self }))
        })
    }
}
