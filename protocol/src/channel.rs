//! Channels: two-way byte streams to a program or a port, on the login node or inside a job.
//!
//! Each direction counts its bytes from 0, and the receiver acknowledges them. That gives every channel a window of its
//! own, and lets a client go on where a broken connection left off.

use crate::{Error, ErrorKind, JobKey, JobRef, Result, Signal, messages::Stream};
use base64::{Engine, prelude::BASE64_STANDARD};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::{collections::BTreeMap, num::NonZeroU16};

/// How much input a client may have sent beyond the last `consumed` item.
pub const INPUT_WINDOW_BYTES: u64 = 512 << 10;
/// The most that one `data` item holds, and a good size for a write.
pub const PIECE_BYTES: usize = 64 << 10;

/// The client's name for a channel. It is written as a job's key is.
pub type ChannelKey = JobKey;

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChannelParams {
    /// Choose a new one for each channel.
    pub channel: ChannelKey,
    /// What the channel leads to. Leave it out to attach again to one that is open.
    pub open: Option<Opening>,
    /// The first byte of output that is wanted. By default, the first that was not acknowledged.
    pub offset: Option<u64>,
    /// Send each `data` item's bytes as its attachment, and not as `base64`.
    #[serde(default)]
    pub binary: bool,
}

/// Where a channel leads: to a `program` or a `port`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Opening {
    pub cluster: Option<String>,
    /// A running job. By default, the login node.
    pub job: Option<JobRef>,
    /// One of the job's nodes. By default, its first.
    pub node: Option<String>,
    pub program: Option<Program>,
    pub port: Option<Port>,
    /// How long the channel stays open without a client. By default 3,600 for a terminal, else 300.
    pub linger_seconds: Option<u32>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Program {
    /// The program and its arguments, which no shell reads. By default, the user's shell.
    pub command: Vec<String>,
    /// By default the job's folder, or else the connection's.
    pub cwd: Option<String>,
    /// Variables to add to the job's environment, or the login shell's.
    pub env: BTreeMap<String, String>,
    /// Run it on a terminal of this size. All its output is then `stdout`.
    pub terminal: Option<TerminalSize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TerminalSize {
    pub rows: u16,
    pub columns: u16,
}

/// A TCP port on the node's loopback.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Port {
    pub number: NonZeroU16,
    /// How long to wait for a server that is still starting.
    #[serde(default)]
    pub wait_seconds: u32,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ChannelItem {
    /// Output. Acknowledge it with `channel.ack`, or no more will come.
    Data { stream: Stream, offset: u64, next_offset: u64, base64: Option<String> },
    /// The program or server has taken the input up to this offset.
    Consumed { offset: u64 },
    /// No more output will come, though input may still be taken.
    Eof,
    /// The last item. Answer it with `channel.close`.
    End(ChannelEnd),
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// How a channel ended. A tunnel that both sides have closed has none of these.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChannelEnd {
    pub exit_code: Option<i32>,
    /// The number of the signal that ended the program.
    pub signal: Option<i32>,
    /// Why it could not start, or was cut off. With 126 or 127 as `exit_code`, the program could not be run.
    pub error: Option<Error>,
}

impl From<Error> for ChannelEnd {
    fn from(error: Error) -> Self {
        Self { error: Some(error), ..Self::default() }
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChannelWriteParams {
    pub channel: ChannelKey,
    /// Where these bytes start in the input. Those that have arrived before are skipped. By default, at its end.
    pub offset: Option<u64>,
    /// The bytes, unless they are the request's attachment.
    pub base64: Option<String>,
    /// The input ends after them.
    #[serde(default)]
    pub eof: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChannelAckParams {
    pub channel: ChannelKey,
    /// The `next_offset` of the last output that has been dealt with.
    pub offset: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChannelResizeParams {
    pub channel: ChannelKey,
    pub terminal: TerminalSize,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChannelSignalParams {
    pub channel: ChannelKey,
    pub signal: Signal,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChannelCloseParams {
    pub channel: ChannelKey,
}

/// The nodes of a running job, which can now be reached.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobNodes {
    /// The first runs the job's script.
    pub nodes: Vec<String>,
    /// Tells the first node's loopback from every other. A client with the same one needs no tunnel.
    pub loopback: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UrlParams {
    pub cluster: Option<String>,
    pub job: JobRef,
    /// The server's port on the node.
    pub port: NonZeroU16,
    /// The port that leads to it on the client's loopback.
    pub local_port: NonZeroU16,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ServerUrl {
    /// With the path and token that the server has printed. Null while it has printed no URL.
    pub url: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ServerPorts {
    /// The one that was printed last comes first.
    pub ports: Vec<u16>,
}

/// This process's `JobNodes::loopback`: the kernel's boot and the network namespace. `None` off Linux.
pub fn own_loopback() -> Option<String> {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{} {}", boot.trim(), std::fs::read_link("/proc/self/ns/net").ok()?.display()))
}

pub fn to_base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

pub fn from_base64(text: &str) -> Result<Vec<u8>> {
    BASE64_STANDARD.decode(text).map_err(|error| ErrorKind::InvalidParams.error(format!("base64: {error}")))
}
