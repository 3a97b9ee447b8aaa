//! `scopes` and `variables`, and the numbers by which an editor names frames, values and files.

use super::adapter::Adapter;
use rmproxy_protocol::{
    Error, ErrorKind, Result,
    debug::{DebugChildrenParams, DebugFrameParams, MOST_CHILDREN, ValueReference, Variable},
    methods::{DebugChildren, DebugVariables},
};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::HashMap;

const MOST_HANDLES: usize = 100_000;
/// For an editor that does not read in pages. The last entry then opens the next ones.
const PAGE: u32 = 100;

/// A frame of a rank. Without a level, it is the user's innermost.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Scope {
    pub rank: u32,
    pub thread: Option<u32>,
    pub level: Option<u32>,
    /// It stands for the same frame in all the ranks of its entry.
    pub is_shared: bool,
}

impl Scope {
    /// The same frame, in that rank alone.
    pub(super) fn only(self, rank: u32) -> Self {
        Self { rank, thread: None, is_shared: false, ..self }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Handle {
    Frame(Scope),
    Locals(Scope),
    /// The children of a value, from this one on.
    Children {
        scope: Scope,
        of: ValueReference,
        from: u64,
        are_indexed: bool,
        /// The value differs between ranks, so a row that opens `ByRank` comes first.
        differs: bool,
    },
    /// A value in each rank.
    ByRank {
        scope: Scope,
        of: ValueReference,
    },
    /// A path on the cluster.
    File(String),
}

#[derive(Default)]
pub(super) struct Handles {
    by_number: HashMap<u32, Handle>,
    numbers: HashMap<Handle, u32>,
    last: u32,
}

impl Handles {
    pub(super) fn add(&mut self, handle: Handle) -> Result<u32> {
        if let Some(number) = self.numbers.get(&handle) {
            return Ok(*number);
        } else if self.numbers.len() >= MOST_HANDLES {
            let message = format!("more than {MOST_HANDLES} values have been opened");
            return Err(ErrorKind::LimitExceeded.error(message).hint("a step forgets them"));
        }
        self.last = self.last % i32::MAX as u32 + 1;
        self.by_number.insert(self.last, handle.clone());
        self.numbers.insert(handle, self.last);
        Ok(self.last)
    }

    pub(super) fn get(&self, number: u32) -> Result<Handle> {
        self.by_number.get(&number).cloned().ok_or_else(|| stale(number))
    }

    pub(super) fn frame(&self, number: u32) -> Result<Scope> {
        if let Handle::Frame(scope) = self.get(number)? { Ok(scope) } else { Err(stale(number)) }
    }

    /// Drops those of the ranks that have moved.
    pub(super) fn forget(&mut self, has_moved: impl Fn(u32) -> bool) {
        let stays = |handle: &Handle| match handle {
            Handle::Frame(scope) | Handle::Locals(scope) | Handle::Children { scope, .. } => !has_moved(scope.rank),
            Handle::ByRank { scope, .. } => !has_moved(scope.rank),
            Handle::File(_) => true,
        };
        self.by_number.retain(|_, handle| stays(handle));
        self.numbers.retain(|handle, _| stays(handle));
    }

    /// The fields that a variable and the result of `evaluate` share. `field` is their name for the value.
    pub(super) fn describe(&mut self, scope: Scope, variable: &Variable, field: &str) -> Result<Value> {
        let Variable { value, type_name, children, indexed, reference, .. } = variable;
        let mut shown = json!({field: value, "variablesReference": 0});
        type_name.iter().for_each(|name| shown["type"] = json!(name));
        if *children != Some(0) {
            let count = children.filter(|_| *indexed).map(|count| count.min(i32::MAX as u64));
            let handle = Handle::Children {
                scope,
                of: reference.clone(),
                from: 0,
                are_indexed: count.is_some(),
                differs: false,
            };
            shown["variablesReference"] = self.add(handle)?.into();
            count.into_iter().for_each(|count| shown["indexedVariables"] = count.into());
        }
        Ok(shown)
    }
}

fn stale(number: u32) -> Error {
    ErrorKind::InvalidParams.error(format!("{number} names no such frame or value, or its rank has moved since"))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct OfFrame {
    frame_id: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct OfValue {
    variables_reference: u32,
    filter: Option<String>,
    start: Option<u64>,
    /// 0 is all.
    count: Option<u32>,
}

impl Adapter {
    pub(super) fn scopes(&self, OfFrame { frame_id }: OfFrame) -> Result<Value> {
        let scope = self.memory.lock().handles.frame(frame_id)?;
        // An editor does not name a thread that is the only one.
        let name =
            if scope.is_shared { format!("Locals of {}", self.ranks_of(scope).named()) } else { "Locals".into() };
        let locals = self.memory.lock().handles.add(Handle::Locals(scope))?;
        Ok(
            json!({"scopes": [{"name": name, "presentationHint": "locals", "variablesReference": locals, "expensive": false}]}),
        )
    }

    pub(super) async fn variables(
        &self,
        OfValue { variables_reference, filter, start, count }: OfValue,
    ) -> Result<Value> {
        let (handle, session) = (self.memory.lock().handles.get(variables_reference)?, self.name.clone());
        let (start, count) = (start.unwrap_or(0), count.filter(|count| *count > 0));
        let unwanted = if matches!(handle, Handle::Children { are_indexed: true, .. }) { "named" } else { "indexed" };
        let mut shown = Vec::new();
        if let Handle::Children { scope, of, differs: true, .. } = &handle
            && start == 0
            && filter.as_deref() != Some("indexed")
        {
            let rows = self.memory.lock().handles.add(Handle::ByRank { scope: *scope, of: of.clone() })?;
            let hint = json!({"kind": "virtual"});
            shown.push(json!({"name": "by rank", "value": "", "presentationHint": hint, "variablesReference": rows}));
        }
        let (skipped, taken) = (start as usize, count.map_or(usize::MAX, |it| it as usize));
        let (scope, variables, rest) = match handle {
            Handle::Frame(_) | Handle::File(_) => return Err(stale(variables_reference)),
            _ if filter.is_some_and(|filter| filter == unwanted) => return Ok(json!({"variables": shown})),
            Handle::ByRank { scope, of } => {
                let rows = self.rows_by_rank(scope, of).await?;
                return Ok(json!({"variables": Vec::from_iter(rows.into_iter().skip(skipped).take(taken))}));
            }
            Handle::Locals(scope) => {
                let list = |Scope { rank, thread, level: frame, .. }: Scope| {
                    self.daemon.call::<DebugVariables>(DebugFrameParams {
                        session: session.clone(),
                        rank,
                        thread,
                        frame,
                    })
                };
                let (all, _) = self.list_across(scope, list).await?;
                (scope, all.into_iter().skip(skipped).take(taken).collect(), None)
            }
            Handle::Children { scope, of, from, .. } => {
                // Each rank's page is in memory until they are merged.
                let limit = if self.ranks_of(scope).len() > 1 { PAGE } else { MOST_CHILDREN };
                let (start, most) = (from.saturating_add(start), count.unwrap_or(PAGE).min(limit));
                let list = |Scope { rank, thread, level: frame, .. }: Scope| {
                    let (session, reference, count) = (session.clone(), of.clone(), Some(most));
                    self.daemon.call::<DebugChildren>(DebugChildrenParams {
                        session,
                        rank,
                        thread,
                        frame,
                        reference,
                        start,
                        count,
                    })
                };
                let (variables, more) = self.list_across(scope, list).await?;
                let from = start.saturating_add(variables.len() as u64);
                let rest = Handle::Children { scope, of, from, are_indexed: false, differs: false };
                (scope, variables, (more && count != Some(most)).then_some(rest))
            }
        };
        let handles = &mut self.memory.lock().handles;
        for values in &variables {
            let Some(variable) = values.groups.first().map(|group| &group.variable) else { continue };
            let mut described = handles.describe_across(scope, values, "value")?;
            described["name"] = json!(variable.name);
            if variable.reference.path.is_empty() {
                described["evaluateName"] = json!(variable.reference.expression);
            }
            shown.push(described);
        }
        if let Some(rest) = rest {
            shown.push(json!({"name": "more", "value": "...", "variablesReference": handles.add(rest)?}));
        }
        Ok(json!({"variables": shown}))
    }
}
