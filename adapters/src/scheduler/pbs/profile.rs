//! The `pbs` section of a profile.

use rmproxy_protocol::reading::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// What a PBS site has defined for itself.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PbsProfile {
    /// The resource that counts a node's GPUs. By default, `ngpus`.
    pub(super) gpu_resource: Option<PbsResource>,
    /// The resource that names a node's kind of GPU, for `gpu_type`.
    pub(super) gpu_type_resource: Option<PbsResource>,
    /// The resource whose values the interconnects `match`. By default, the server's `node_group_key`.
    pub(super) interconnect_resource: Option<PbsResource>,
    /// Pass `account` as the project (`-P`), and not as the account (`-A`).
    pub(super) account_is_project: Option<bool>,
}

impl PbsProfile {
    pub(super) fn gpu_resource(&self) -> &str {
        self.gpu_resource.as_ref().map_or("ngpus", |name| &name.0)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct PbsResource(String);

impl FromStr for PbsResource {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_legal = text.starts_with(|c: char| c.is_ascii_alphabetic())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        let refusal = || format!("{} is not the name of a resource: use letters, digits, _ and -", quoted(text));
        is_legal.then(|| Self(text.into())).ok_or_else(refusal)
    }
}

impl fmt::Display for PbsResource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

rmproxy_protocol::text_value!(PbsResource, {"type": "string", "pattern": "^[A-Za-z][A-Za-z0-9_-]*$"});
