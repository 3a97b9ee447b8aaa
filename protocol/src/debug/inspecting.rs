//! What is read from ranks: frames, variables, values and the output of gdb's commands.

use super::DebugKey;
use crate::{
    Ranks,
    stacks::{Frame, Unread},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// The most children in one reply.
pub const MOST_CHILDREN: u32 = 1_000;

/// A frame of one rank. A rank that runs is held for a moment to read it.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DebugFrameParams {
    pub session: DebugKey,
    pub rank: u32,
    /// By default the one that stopped, or else the main thread.
    pub thread: Option<u32>,
    /// A `level`. By default, the user's innermost frame. `debug.frames` ignores it.
    pub frame: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RankFrames {
    /// Whose frames these are.
    pub thread: u32,
    /// All the rank's threads. The main one is first.
    pub threads: Vec<u32>,
    /// Folded as in `debug.stacks`, and innermost first.
    pub frames: Vec<LevelFrame>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LevelFrame {
    /// The place in this list, from 0. It does not change while the rank is blocked.
    pub level: u32,
    #[serde(flatten)]
    pub frame: Frame,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Variable {
    /// Such as `n`, `[3]` or `(2,1)`.
    pub name: String,
    /// As gdb prints it, cut short if it is long.
    pub value: String,
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    /// How many children it has. Null if it has some, and only listing them tells how many.
    pub children: Option<u64>,
    /// It is an array or a container, whose children are best read in pages.
    pub indexed: bool,
    pub is_argument: bool,
    /// For `debug.children`.
    pub reference: ValueReference,
}

/// A value, or a part of one. It holds nothing in the session, and can be used on any rank.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ValueReference {
    pub expression: String,
    /// Which child to take at each step down, from 0.
    #[serde(default)]
    pub path: Vec<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Variables {
    pub variables: Vec<Variable>,
    /// There are more after these.
    pub more: bool,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DebugChildrenParams {
    pub session: DebugKey,
    pub rank: u32,
    pub thread: Option<u32>,
    pub frame: Option<u32>,
    pub reference: ValueReference,
    #[serde(default)]
    pub start: u64,
    /// By default 100, and at most 1,000.
    pub count: Option<u32>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DebugEvaluateParams {
    pub session: DebugKey,
    pub once: Option<String>,
    pub ranks: Option<Ranks>,
    pub thread: Option<u32>,
    /// A `level`, in each rank. By default, the user's innermost frame.
    pub frame: Option<u32>,
    pub expression: String,
    /// As in a `reference`, to compare a part of a value across ranks.
    #[serde(default)]
    pub path: Vec<u64>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evaluation {
    /// Ranks whose values are written the same, by their first rank.
    pub groups: Vec<ValueGroup>,
    /// Of the ranks whose value is a number, if at least two numbers differ.
    pub minimum: Option<ValueGroup>,
    pub maximum: Option<ValueGroup>,
    /// The ranks whose value is not a number (NaN).
    pub nan: Ranks,
    /// The ranks that gave no value, by reason.
    pub unread: Vec<Unread>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ValueGroup {
    pub ranks: Ranks,
    #[serde(flatten)]
    pub variable: Variable,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DebugGdbParams {
    pub session: DebugKey,
    pub once: Option<String>,
    pub ranks: Option<Ranks>,
    pub thread: Option<u32>,
    pub frame: Option<u32>,
    /// One line, as typed in gdb. If it lets ranks run, as `until` does, follow it with `debug.wait`.
    pub command: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GdbOutputs {
    /// Ranks with the same text, by their first rank.
    pub groups: Vec<GdbOutput>,
    /// The ranks on which it failed, by reason.
    pub unread: Vec<Unread>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GdbOutput {
    pub ranks: Ranks,
    pub text: String,
}
