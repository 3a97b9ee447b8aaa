//! The `fs.*` methods: files on the cluster.

use crate::{
    Error, ErrorKind, Job, JobRef, Result,
    messages::Chunk,
    sync::{Project, SyncId},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// The most that one `fs.read` returns.
pub const MAX_READ_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    File,
    Folder,
    Link,
    #[serde(other)]
    Other,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FileInfo {
    /// Absolute from `fs.stat` and `fs.write`. In a list, relative to what was listed.
    pub path: String,
    pub kind: FileKind,
    pub size: u64,
    pub modified_at: Option<Timestamp>,
    /// The permission bits, as a number: 493 is octal 755.
    pub mode: u32,
    /// Opaque. It changes when the file does.
    pub version: String,
    /// What a symbolic link points to.
    pub link: Option<String>,
    /// From `fs.stat` of a folder that is reached through a symbolic link: its path without any.
    /// From `fetch.plan` for a frozen run: where the file is read.
    pub real_path: Option<String>,
    /// In lower-case hexadecimal, on request.
    pub sha256: Option<String>,
    /// On request, in base64: for each chunk its length in 4 bytes and its XXH3 in 8, little-endian.
    pub chunks: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileStatParams {
    /// A symbolic link is followed.
    pub path: String,
    /// Also hash the file.
    #[serde(default)]
    pub sha256: bool,
    /// Hash only this many bytes from the start.
    pub length: Option<u64>,
    /// Describe what an unfinished `fs.write` of this path has stored.
    #[serde(default)]
    pub partial: bool,
    /// With `sha256`, also cut the file into chunks of this average size, by FastCDC 2020.
    pub chunk_bytes: Option<u32>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileListParams {
    pub path: String,
    /// Also list the folders inside. Symbolic links are not followed.
    #[serde(default)]
    pub recursive: bool,
    /// The size of a page: 1,000 by default, 10,000 at most.
    pub limit: Option<u32>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FileList {
    /// The folder, as an absolute path.
    pub path: String,
    /// By name, and each folder before its contents.
    pub entries: Vec<FileInfo>,
    /// Names that are not UTF-8, as well as they can be shown. No method can reach them.
    pub skipped: Vec<String>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileReadParams {
    pub path: String,
    #[serde(default)]
    pub offset: u64,
    /// By default, and at most, 1 MiB.
    pub length: Option<u64>,
    /// Fail with `file_changed` unless the file still has this version.
    pub version: Option<String>,
    /// Send the bytes as the reply's attachment.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub binary: bool,
}

/// Bytes of a file: in `text` if they are UTF-8, else in `base64`.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FilePart {
    pub offset: u64,
    pub next_offset: u64,
    /// Of the whole file. This part is the last if `next_offset` reaches it.
    pub size: u64,
    pub version: String,
    pub text: Option<String>,
    pub base64: Option<String>,
    /// Given if this part is the whole file, and the file did not change while it was read.
    pub sha256: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileWriteParams {
    /// Missing folders are created. With `sync`, one of the plan's `send`.
    pub path: String,
    pub text: Option<String>,
    pub base64: Option<String>,
    /// Make a symbolic link to this, instead of a file.
    pub link: Option<String>,
    /// 0 starts the file anew. Any other must be the number of bytes stored so far.
    #[serde(default)]
    pub offset: u64,
    /// More parts follow. The file appears, whole, with the first part that lacks this.
    #[serde(default)]
    pub more: bool,
    /// Of the whole file, with its last part. A file in several parts needs it.
    pub sha256: Option<String>,
    /// Permission bits, less the session's umask. By default those of the file that is replaced, or 438 (octal 666).
    pub mode: Option<u32>,
    /// Fail with `file_changed` unless the file that is replaced has this version. "" stands for no file.
    pub version: Option<String>,
    /// The sync that this file belongs to.
    pub sync: Option<SyncId>,
    /// The source's mtime, in microseconds since 1970. Files that are sent oldest first keep that order of times.
    pub modified: Option<i64>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WritePartsParams {
    /// They are written in order, up to the first that fails.
    pub parts: Vec<WritePart>,
    /// The sync that the files belong to.
    pub sync: Option<SyncId>,
    /// Without a sync: keep a copy of each file of this project that is replaced by other content.
    pub project: Option<Project>,
    /// Then remove what this connection has stored of unfinished files.
    #[serde(default)]
    pub discard: bool,
}

/// A part of a file, a link or a folder. Fields without a description are those of `fs.write`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WritePart {
    pub path: String,
    #[serde(default)]
    pub offset: u64,
    /// How many bytes it has. They are the next ones of the request's attachment.
    #[serde(default)]
    pub length: u64,
    /// Take the bytes from this offset in the file that is being replaced instead.
    pub copy_from: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub more: bool,
    pub sha256: Option<String>,
    pub mode: Option<u32>,
    pub version: Option<String>,
    pub modified: Option<i64>,
    pub link: Option<String>,
    /// Make a folder instead of a file. Not in a sync.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub folder: bool,
    /// Leave the file's bytes, and give it its place in the order of times. Not in a sync.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub touch: bool,
    /// With `project`: the SHA-256 of an old file that needs no copy.
    pub dispensable: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Written {
    pub next_offset: u64,
    /// Null until the last part.
    pub file: Option<FileInfo>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FolderParams {
    pub path: String,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileFollowParams {
    /// With `job`, a relative path starts from the job's directory.
    pub path: String,
    pub cluster: Option<String>,
    /// Following ends when this job has.
    pub job: Option<JobRef>,
    /// The byte to start from: the last `next_offset` that arrived.
    pub offset: Option<u64>,
    /// The `generation` that `offset` belongs to.
    pub generation: Option<u32>,
    /// Start this many lines before the end.
    pub tail: Option<u32>,
    /// With false, end at what has been written so far. By default true.
    pub follow: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FileItem {
    /// As in a job's output. Its `stream` is always `stdout`.
    Chunk(Chunk),
    /// Nothing more will come. `error` says why, if the file could not be read.
    End { job: Option<Box<Job>>, error: Option<Error> },
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// The `text` and `base64` that carry `bytes`. JSON would spell each NUL in six characters.
pub fn encode(bytes: Vec<u8>) -> (Option<String>, Option<String>) {
    if memchr::memchr(0, &bytes).is_some() {
        return (None, Some(BASE64_STANDARD.encode(bytes)));
    }
    match String::from_utf8(bytes) {
        Ok(text) => (Some(text), None),
        Err(error) => (None, Some(BASE64_STANDARD.encode(error.as_bytes()))),
    }
}

pub fn decode(text: Option<String>, base64: Option<String>) -> Result<Vec<u8>> {
    match (text, base64) {
        (Some(_), Some(_)) => Err(ErrorKind::InvalidParams.error("give `text` or `base64`, not both")),
        (_, Some(encoded)) => {
            BASE64_STANDARD.decode(encoded).map_err(|error| ErrorKind::InvalidParams.error(format!("base64: {error}")))
        }
        (text, None) => Ok(text.unwrap_or_default().into_bytes()),
    }
}
