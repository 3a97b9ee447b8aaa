//! A session's breakpoints, and the methods that change them.

use super::DebugKey;
use crate::{Ranks, stacks::Frame};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// Where to stop: at `file` and `line`, or in `function`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BreakpointSpec {
    /// A whole path, or its last parts.
    pub file: Option<String>,
    pub line: Option<u32>,
    pub function: Option<String>,
    /// An expression in the program's language.
    pub condition: Option<String>,
    pub ranks: Option<Ranks>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Breakpoint {
    /// From 1.
    pub id: u32,
    pub spec: BreakpointSpec,
    /// Where it is in effect, which for a line without code is the next with some. Null while no rank has found it.
    pub place: Option<Frame>,
    /// Why there is no `place`. It is still set if a library with that code is loaded later.
    pub message: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BreakpointList {
    pub breakpoints: Vec<Breakpoint>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DebugBreakParams {
    pub session: DebugKey,
    pub once: Option<String>,
    pub breakpoint: BreakpointSpec,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DebugReplaceParams {
    pub session: DebugKey,
    /// Whose breakpoints are replaced. Without it, those on functions.
    pub file: Option<String>,
    /// Each gets `file`. One that is set already keeps its id. The reply has them in this order, with a `message` for
    /// one that gdb refuses.
    pub breakpoints: Vec<BreakpointSpec>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DebugDeleteParams {
    pub session: DebugKey,
    /// By default, all. One that was deleted before is no error.
    pub ids: Option<Vec<u32>>,
}
