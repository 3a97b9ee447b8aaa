//! `threads`, `stackTrace`, `source` and `exceptionInfo`.

use super::{
    adapter::{Adapter, Memory},
    entries::Entry,
    events::{each_rank, is_alive},
    variables::{Handle, Scope},
};
use rmproxy_protocol::{
    ErrorKind, Ranks, Result,
    debug::{DebugFrameParams, DebugState, LevelFrame, RankState, RankStatus, StopReason},
    debug_text,
    files::FileReadParams,
    methods::{DebugFrames, FsRead},
    stacks::Frame,
};
use serde::Deserialize;
use serde_json::{Value, json};

/// Lines beyond this are not shown of a file that only the cluster has.
const MAX_SOURCE_BYTES: u64 = 2 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct OfThread {
    thread_id: u32,
    start_frame: Option<usize>,
    /// 0 is all.
    levels: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Source {
    pub path: Option<String>,
    source_reference: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct OfSource {
    source: Option<Source>,
    source_reference: Option<u32>,
}

/// Editors take a thread 0 for none.
pub(super) fn thread_of(rank: u32) -> u64 {
    u64::from(rank) + 1
}

pub(super) fn rank_of(state: &DebugState, thread: u32) -> Result<(u32, &RankStatus)> {
    let found = each_rank(state).find(|(rank, _)| thread_of(*rank) == u64::from(thread));
    found.ok_or_else(|| {
        ErrorKind::InvalidParams.error(format!("there is no thread {thread}")).hint("rank 0 is thread 1")
    })
}

/// Such as `heat.c:88`.
pub(super) fn place(frame: &Frame) -> String {
    frame
        .file
        .as_deref()
        .map(file_name)
        .zip(frame.line)
        .map(|(name, line)| format!("{name}:{line}"))
        .unwrap_or_default()
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Adapter {
    pub(super) fn threads(&self) -> Value {
        let state = self.ready().ok();
        let memory = self.memory.lock();
        if let Some(grouping) = memory.grouping.as_ref().filter(|_| state.is_some()) {
            let describe = |entry: &Entry| entry.describe(memory.told.stopped.contains(&entry.first()));
            return json!({"threads": Vec::from_iter(grouping.entries.iter().map(describe))});
        }
        let mut ranks = Vec::from_iter(state.iter().flat_map(each_rank).filter(|(_, status)| is_alive(status)));
        ranks.sort_by_key(|(rank, _)| *rank);
        let threads = ranks.into_iter().map(|(rank, status)| {
            let call = status.call.as_ref().filter(|_| status.state == RankState::Blocked);
            let name = call.map_or(format!("rank {rank}"), |call| format!("rank {rank}, waiting in {call}"));
            json!({"id": thread_of(rank), "name": name})
        });
        json!({"threads": Vec::from_iter(threads)})
    }

    pub(super) async fn stack_trace(&self, OfThread { thread_id, start_frame, levels }: OfThread) -> Result<Value> {
        let state = self.ready()?;
        let (rank, status) = rank_of(&state, thread_id)?;
        let params = DebugFrameParams { session: self.name.clone(), rank, thread: None, frame: None };
        let (stack, mut memory) = (self.daemon.call::<DebugFrames>(params).await?, self.memory.lock());
        let is_shared = memory.grouping.is_some();
        let own = stack.frames.iter().find(|it| is_shared && Some(&it.frame) == status.frame.as_ref());
        let wanted =
            stack.frames.iter().skip(start_frame.unwrap_or(0)).take(levels.filter(|it| *it > 0).unwrap_or(usize::MAX));
        let frames = wanted.map(|LevelFrame { level, frame }| {
            let scope = Scope { rank, thread: Some(stack.thread), level: Some(*level), is_shared };
            let id = memory.handles.add(Handle::Frame(scope))?;
            let mut shown = self.describe_frame(id, frame, &mut memory)?;
            // So the editor opens the user's line, also if libc names its sources.
            if own.is_some_and(|own| *level < own.level) {
                shown["presentationHint"] = "subtle".into();
            }
            Ok(shown)
        });
        Ok(json!({"stackFrames": frames.collect::<Result<Vec<_>>>()?, "totalFrames": stack.frames.len()}))
    }

    fn describe_frame(&self, id: u32, frame: &Frame, memory: &mut Memory) -> Result<Value> {
        let mut shown = json!({"id": id, "name": frame.function, "line": 0, "column": 0});
        let Some((file, line)) = frame.file.as_ref().zip(frame.line) else {
            shown["presentationHint"] = "subtle".into();
            return Ok(shown);
        };
        (shown["line"], shown["column"]) =
            (line.saturating_sub(memory.line_shift).into(), (1 - memory.column_shift).into());
        shown["source"] = json!({"name": file_name(file), "path": file});
        match memory.paths.to_editor(file) {
            Some(path) => shown["source"]["path"] = path.into(),
            None if self.opening.shares_files => {}
            None => {
                shown["source"]["sourceReference"] = memory.handles.add(Handle::File(file.clone()))?.into();
                shown["source"]["origin"] = "the cluster".into();
            }
        }
        Ok(shown)
    }

    pub(super) async fn source(&self, OfSource { source, source_reference }: OfSource) -> Result<Value> {
        let reference = source.and_then(|source| source.source_reference).or(source_reference).unwrap_or_default();
        let Ok(Handle::File(path)) = self.memory.lock().handles.get(reference) else {
            return Err(ErrorKind::NotFound.error("the file is neither on the editor's machine nor a frame's source"));
        };
        let (mut content, mut offset) = (String::new(), 0);
        while offset < MAX_SOURCE_BYTES {
            let params = FileReadParams { path: path.clone(), offset, length: None, version: None, binary: false };
            let part = self.daemon.call::<FsRead>(params).await?;
            content += &String::from_utf8_lossy(&rmproxy_protocol::files::decode(part.text, part.base64)?);
            offset = if (offset + 1..part.size).contains(&part.next_offset) { part.next_offset } else { u64::MAX };
        }
        Ok(json!({"content": content}))
    }

    pub(super) fn exception_info(&self, OfThread { thread_id, .. }: OfThread) -> Result<Value> {
        let state = self.ready()?;
        let ranks_of = |rank| self.memory.lock().grouping.as_ref().map_or(Ranks::one(rank), |it| it.ranks_of(rank));
        match rank_of(&state, thread_id)? {
            (rank, status @ RankStatus { reason: Some(StopReason::Signal), signal, .. }) => Ok(json!({
                // `MPI_Abort` and Fortran's runtime errors have no signal.
                "exceptionId": signal.as_deref().unwrap_or("error"),
                "description": format!("{}: {}", ranks_of(rank).named(), debug_text::status(status, place)),
                "breakMode": "always",
            })),
            (rank, _) => Err(ErrorKind::InvalidState.error(format!("rank {rank} was not stopped by a signal"))),
        }
    }
}
