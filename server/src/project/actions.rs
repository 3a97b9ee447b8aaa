//! What a sync is going to do.

use super::record::Entry;
use rmproxy_protocol::sync::{Conflict, SyncPlan};
use std::collections::BTreeMap;

/// By their paths.
pub(super) type ConflictList = BTreeMap<String, Conflict>;

#[derive(Default)]
pub(super) struct Actions {
    pub hash: Vec<String>,
    pub conflicts: ConflictList,
    pub kept: ConflictList,
    pub send: BTreeMap<String, Sending>,
    pub delete: BTreeMap<String, Deleting>,
}

#[derive(Clone, Copy)]
pub(super) struct Sending {
    /// The version that may be replaced.
    pub replaces: Option<u64>,
    /// What is replaced may exist nowhere else.
    pub needs_copy: bool,
    pub stamp: Option<(u64, i64)>,
    pub executable: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Deleting {
    /// The version that may go.
    pub version: u64,
    /// It may exist nowhere else.
    pub needs_copy: bool,
}

/// A file that was written again with the same content. It is not sent, but keeps its place in the order of times.
pub(super) struct Rewritten {
    pub modified: i64,
    pub path: String,
    pub entry: Entry,
}

impl Actions {
    pub(super) fn describe(&self) -> SyncPlan {
        SyncPlan {
            hash: self.hash.clone(),
            conflicts: self.conflicts.values().cloned().collect(),
            kept: self.kept.keys().cloned().collect(),
            kept_files: self.kept.values().cloned().collect(),
            send: self.send.keys().cloned().collect(),
            delete: self.delete.keys().cloned().collect(),
            ..SyncPlan::default()
        }
    }
}
