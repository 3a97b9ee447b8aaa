//! The methods `dap.*`, which carry the Debug Adapter Protocol to an adapter in the daemon.

use crate::{JobRef, debug::DebugKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

/// The longest message from an editor.
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DapParams {
    /// Choose a new name for each adapter. It also names its session, for the methods `debug.*`.
    pub adapter: DebugKey,
    /// Starts the adapter, unless it runs. Leave it out to rejoin one after a broken link.
    pub open: Option<DapOpening>,
    /// The `seq` of the last message that arrived.
    #[serde(default)]
    pub after: u64,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DapOpening {
    pub cluster: Option<String>,
    /// Files in the remote folder are shown under their paths in the local one.
    pub roots: Option<Roots>,
    /// The editor can open the cluster's files by their paths. Else it gets those outside the project through `source`.
    #[serde(default)]
    pub shares_files: bool,
}

/// A project's two folders.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Roots {
    /// An absolute path, as the editor writes it.
    pub local: String,
    /// As `remote` in the project's file.
    pub remote: String,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DapSendParams {
    pub adapter: DebugKey,
    /// A request of the Debug Adapter Protocol. Its response comes through the subscription.
    pub message: Value,
    /// Number the messages from 1 to make this safe to repeat: one that has been seen is skipped.
    pub number: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum DapItem {
    /// A response or an event.
    Message { message: Value },
    /// The adapter has answered `disconnect`, and is gone.
    End,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// A request of the Debug Adapter Protocol.
#[derive(Clone, Debug)]
pub struct Request {
    pub seq: u32,
    pub command: String,
    /// An empty object if there are none.
    pub arguments: Value,
}

impl Request {
    pub fn read(message: &Value) -> crate::Result<Self> {
        let seq = message["seq"].as_u64().and_then(|seq| u32::try_from(seq).ok());
        let (Some(seq), Some(command), true) = (seq, message["command"].as_str(), message["type"] == "request") else {
            let error =
                crate::ErrorKind::InvalidRequest.error("the message is no request of the Debug Adapter Protocol");
            return Err(error.hint(r#"a request has "type": "request", a number `seq` and a `command`"#));
        };
        let arguments = message.get("arguments").filter(|it| !it.is_null()).cloned().unwrap_or_else(|| json!({}));
        Ok(Self { seq, command: command.into(), arguments })
    }

    pub fn arguments<T: serde::de::DeserializeOwned>(&self) -> crate::Result<T> {
        crate::reading::from_params(&self.arguments.to_string())
    }

    /// Its response, which still lacks a `seq`.
    pub fn response(&self, outcome: crate::Result<Value>) -> Value {
        let mut response = match outcome {
            Ok(body) => json!({"success": true, "body": body}),
            Err(error) => {
                let (id, text) = (error.kind.code().abs(), with_hint(&error));
                // Editors fill in the braces of a format, so the text is a variable.
                let shown = matches!(&*self.command, "launch" | "attach" | "initialize");
                let details = json!({"id": id, "format": "{_text}", "variables": {"_text": text}, "showUser": shown});
                json!({"success": false, "message": text, "body": {"error": details}})
            }
        };
        response["type"] = "response".into();
        response["request_seq"] = self.seq.into();
        response["command"] = self.command.clone().into();
        response
    }
}

/// A job in an editor's configuration, where an id is often written as a number.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub struct JobName(pub JobRef);

impl TryFrom<Value> for JobName {
    type Error = serde_json::Error;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        serde_json::from_value(if value.is_u64() { value.to_string().into() } else { value }).map(Self)
    }
}

/// An event, which still lacks a `seq`.
pub fn event(name: &str, body: Value) -> Value {
    json!({"type": "event", "event": name, "body": body})
}

/// The event that shows text in the editor's console.
pub fn output(category: &str, text: &str) -> Value {
    event("output", json!({"category": category, "output": text}))
}

/// An error as one text.
pub fn with_hint(error: &crate::Error) -> String {
    let parts = [Some(&error.message), error.scheduler_output.as_ref(), error.hint.as_ref()];
    Vec::from_iter(parts.into_iter().flatten().map(|part| part.trim_end())).join("; ")
}
