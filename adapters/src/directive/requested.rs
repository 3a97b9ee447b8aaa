//! What a script's directives ask for, in no scheduler's terms.

use rmproxy_protocol::{Memory, Range, Walltime};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Asked<T> {
    pub value: T,
    /// Where the value is written.
    pub range: Range,
}

/// Each is the least that the job would accept, and `None` wherever that is not certain.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Requested {
    /// One queue: neither a list nor a pattern.
    pub queue: Option<Asked<String>>,
    pub account: Option<Asked<String>>,
    /// As written, so perhaps an expression of several features.
    pub constraint: Option<Asked<String>>,
    pub time: Option<Asked<Walltime>>,
    pub nodes: Option<Asked<u32>>,
    pub tasks: Option<Asked<u32>>,
    pub cpus_per_node: Option<Asked<u32>>,
    pub cpus_per_task: Option<Asked<u32>>,
    pub memory_per_node: Option<Asked<Memory>>,
    pub memory_per_cpu: Option<Asked<Memory>>,
    /// For the whole job.
    pub gpus: Option<Asked<u32>>,
    pub gpus_per_node: Option<Asked<u32>>,
}
