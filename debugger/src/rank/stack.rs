//! A thread's stack: as gdb counts its frames, and folded as the user sees them.

use super::Rank;
use crate::{gdb::Failure, mi::Value, values::Scope};
use rmproxy_protocol::{
    debug::{LevelFrame, RankFrames, RankStatus},
    stacks::{self, Frame, Group, Threads, is_mpi_library, is_runtime_library, mpi_call},
};
use std::hash::{DefaultHasher, Hash, Hasher};

/// Of a deeper stack, the innermost frames are read.
const MOST_FRAMES: usize = 256;
/// So many threads of a rank are in its merged stacks.
const MOST_THREADS: usize = 256;

/// What MPIs run their own threads in. A site's builds of these often have debug information.
const TRANSPORTS: [&str; 8] = ["libucs", "libuct", "libucp", "libfabric", "libevent", "libpmix", "libopen-", "mca_"];

#[derive(Clone, Default)]
pub(super) struct Stack {
    pub thread: u32,
    /// Folded, each with gdb's level.
    frames: Vec<(u32, Frame)>,
    /// The number of gdb's frames, unless there are too many to read.
    pub depth: Option<u32>,
    pub is_in_signal_handler: bool,
    /// gdb's level of the outermost frame in the loader or a stub, through which a call reaches a library.
    pub linking_level: Option<u32>,
}

impl Stack {
    fn new(thread: u32, mut frames: Vec<Frame>) -> Self {
        let depth = Some(frames.len() as u32).filter(|_| frames.len() <= MOST_FRAMES);
        let is_in_signal_handler = frames.iter().any(|frame| frame.function == "<signal handler called>");
        let is_linking = |frame: &Frame| {
            frame.function.ends_with("@plt") || frame.library.as_deref().is_some_and(super::libraries::is_loader)
        };
        let linking_level = frames.iter().rposition(is_linking).map(|level| level as u32);
        // The level goes through the folding in `offset`, which only the frame of an MPI call loses.
        frames.iter_mut().zip(0..).for_each(|(frame, level)| frame.offset = Some(level));
        let mut outer = frames.len() as u32;
        let with_level = |mut frame: Frame| {
            outer = frame.offset.take().map_or(outer.saturating_sub(1), |level| level as u32);
            (outer, frame)
        };
        let mut frames = Vec::from_iter(stacks::fold(frames).into_iter().rev().map(with_level));
        frames.reverse();
        if let (None, Some(last)) = (depth, frames.last_mut()) {
            last.1 = Frame::named(Frame::OMITTED);
        }
        Self { thread, frames, depth, is_in_signal_handler, linking_level }
    }

    /// The place of the user's innermost frame: the first with source, or else the first outside the libraries.
    fn own_place(&self) -> Option<usize> {
        let find = |test: fn(&Frame) -> bool| self.frames.iter().position(|(_, frame)| test(frame));
        find(has_own_source).or_else(|| find(|frame| !is_library(frame)))
    }

    /// The user's innermost frame, with gdb's level.
    pub(super) fn own(&self) -> Option<&(u32, Frame)> {
        self.frames.get(self.own_place()?)
    }

    pub(super) fn own_level(&self) -> u32 {
        self.own().map_or(0, |(level, _)| *level)
    }

    /// Whether the user's innermost frame has no caller that is shown.
    pub(super) fn is_outermost(&self) -> bool {
        self.own_place().unwrap_or(0) + 1 >= self.frames.len()
    }

    pub(super) fn has_source(&self) -> bool {
        self.frames.iter().any(|(_, frame)| has_own_source(frame))
    }

    /// The MPI call that the thread is inside, with gdb's level.
    pub(super) fn mpi_call(&self) -> Option<&(u32, Frame)> {
        self.frames.first().filter(|(_, frame)| is_mpi(frame))
    }

    /// Whether the thread is in libc or OpenMP, where it may be waiting for another.
    pub(super) fn is_in_runtime(&self) -> bool {
        self.frames.first().is_some_and(|(_, frame)| frame.library.as_deref().is_some_and(is_runtime_library))
    }

    /// A status that has only the place.
    pub(super) fn place(&self) -> RankStatus {
        let own = self.own_place();
        let inner = self.mpi_call().or_else(|| self.frames[..own.unwrap_or(self.frames.len().min(1))].last());
        let mut callers = DefaultHasher::new();
        own.hash(&mut callers);
        for (_, frame) in &self.frames[own.map_or(0, |own| own + 1)..] {
            (&frame.function, &frame.file, frame.line).hash(&mut callers);
        }
        RankStatus {
            callers: callers.finish(),
            frame: own.map(|own| self.frames[own].1.clone()),
            call: inner.map(|(_, frame)| frame.function.trim_end_matches("@plt").into()),
            ..RankStatus::default()
        }
    }

    fn folded(self) -> Vec<Frame> {
        self.frames.into_iter().map(|(_, frame)| frame).collect()
    }
}

fn is_mpi(frame: &Frame) -> bool {
    mpi_call(frame).is_some() || frame.library.as_deref().is_some_and(is_mpi_library)
}

fn is_library(frame: &Frame) -> bool {
    let is_transport = |library: &str| TRANSPORTS.iter().any(|start| library.starts_with(start));
    is_mpi(frame) || frame.library.as_deref().is_some_and(|it| is_runtime_library(it) || is_transport(it))
}

/// The templates of C++ are compiled into the program, and are no more the user's than libc is.
fn has_own_source(frame: &Frame) -> bool {
    frame.file.as_ref().is_some_and(|file| !file.contains("/include/c++/")) && !is_library(frame)
}

/// The place that a frame or a breakpoint names.
pub(super) fn frame_of(value: &Value) -> Frame {
    Frame {
        file: value.text("fullname").or(value.text("file")).map(String::from),
        line: value.number("line"),
        ..Frame::named(value.text("func").unwrap_or(Frame::UNKNOWN))
    }
}

impl Rank {
    /// By default, that of the thread that stopped.
    pub(super) async fn stack(&mut self, thread: Option<u32>) -> Result<Stack, Failure> {
        let thread = thread.unwrap_or(self.thread);
        if let Some(stack) = self.stack.as_ref().filter(|stack| stack.thread == thread) {
            return Ok(stack.clone());
        }
        loop {
            let listed = self.link.run(&format!("-stack-list-frames --thread {thread} 0 {MOST_FRAMES}")).await?.results;
            let frames = listed.list("stack");
            // Beyond a library that has not been read, the frames are guesses.
            let unread =
                frames.iter().find_map(|frame| self.link.libraries.iter().find(|it| !it.is_read && it.has(frame)));
            if let Some(path) = unread.map(|library| library.path.clone()) {
                self.read_libraries(|library| library.path == path).await?;
                continue;
            }
            let with_library = |value: &Value| {
                let (frame, library) = (frame_of(value), self.link.libraries.iter().find(|it| it.has(value)));
                let program = self.program.as_deref().filter(|_| frame.file.is_some());
                Frame { library: library.map(|it| it.name()).or(program).map(String::from), ..frame }
            };
            return Ok(self.stack.insert(Stack::new(thread, frames.iter().map(with_library).collect())).clone());
        }
    }

    pub(super) async fn depth(&mut self, stack: &Stack) -> Result<u32, Failure> {
        if let Some(depth) = stack.depth {
            return Ok(depth);
        }
        let reply = self.link.run(&format!("-stack-info-depth --thread {}", stack.thread)).await?;
        Ok(reply.results.number("depth").unwrap_or_default())
    }

    /// gdb's name for a folded frame.
    pub(super) async fn scope(&mut self, thread: Option<u32>, frame: Option<u32>) -> Result<Scope, Failure> {
        let stack = self.stack(thread).await?;
        let missing = |level| Failure::Refused(format!("there is no frame {level}"));
        let frame = match frame {
            Some(level) => stack.frames.get(level as usize).ok_or_else(|| missing(level))?.0,
            None => stack.own_level(),
        };
        Ok(Scope { thread: stack.thread, frame })
    }

    pub(super) async fn threads(&mut self) -> Result<Vec<u32>, Failure> {
        let reply = self.link.run("-thread-list-ids").await?;
        let Some(Value::Tuple(ids)) = reply.results.get("thread-ids") else { return Ok(Vec::new()) };
        let number = |(_, id): &(String, Value)| if let Value::Text(id) = id { id.parse().ok() } else { None };
        let mut threads = Vec::from_iter(ids.iter().filter_map(number));
        threads.sort_unstable();
        Ok(threads)
    }

    pub(crate) async fn frames(&mut self, thread: Option<u32>) -> Result<RankFrames, Failure> {
        let (threads, stack) = (self.threads().await?, self.stack(thread).await?);
        let thread = stack.thread;
        let frames = stack.folded().into_iter().zip(0..).map(|(frame, level)| LevelFrame { level, frame }).collect();
        Ok(RankFrames { thread, threads, frames })
    }

    /// The stack of the thread that stopped, and those of the others that are in the user's code.
    pub(crate) async fn group(&mut self) -> Result<Group, Failure> {
        let mut group = Group::of(self.number, self.stack(None).await?.folded());
        let of_one = |stack: Stack| Threads { ranks: group.ranks.clone(), count: 1, frames: stack.folded() };
        group.threads = self.other_stacks().await?.into_iter().map(of_one).collect();
        Ok(group)
    }

    /// Those of the other threads that are in the user's code.
    pub(super) async fn other_stacks(&mut self) -> Result<Vec<Stack>, Failure> {
        let mut stacks = Vec::new();
        for thread in self.threads().await?.into_iter().take(MOST_THREADS) {
            if thread != self.thread
                && let Ok(stack) = self.stack(Some(thread)).await
                && stack.has_source()
            {
                stacks.push(stack);
            }
        }
        Ok(stacks)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From `function@library` for a frame without source, and `function:file` for one with.
    fn stack(text: &str) -> Stack {
        let frame = |word: &str| match (word.split_once('@'), word.split_once(':')) {
            (Some((function, library)), _) => Frame { library: Some(library.into()), ..Frame::named(function) },
            (_, Some((function, file))) => {
                Frame { file: Some(file.into()), library: Some("a.out".into()), ..Frame::named(function) }
            }
            _ => Frame::named(word),
        };
        Stack::new(1, text.split(' ').map(frame).collect())
    }

    #[track_caller]
    fn check(text: &str, own_level: u32, call: Option<&str>, mpi_level: Option<u32>) {
        let stack = stack(text);
        assert_eq!((stack.own_level(), stack.place().call.as_deref()), (own_level, call));
        assert_eq!(stack.mpi_call().map(|(level, _)| *level), mpi_level);
    }

    #[test]
    fn folded_frames_keep_gdbs_levels() {
        check("f:a.c main:a.c", 0, None, None);
        let fortran = "poll@libc.so.6 PMPI_Recv@libmpi.so ompi_recv_f@libmpi_mpifh.so f:a.f90";
        check(fortran, 3, Some("MPI_Recv"), Some(2));
        check("add:a.c ??@libmpi.so PMPI_Reduce@libmpi.so main:a.c", 0, None, None);
        check("raise@libc.so.6 abort@libc.so.6 at:/usr/include/c++/12/vector main:a.cpp", 3, Some("at"), None);
        check("PMPI_Wait@libmpi.so solve@libpetsc.so main:a.c", 2, Some("MPI_Wait"), Some(0));
        check("PMPI_Barrier@libmpi.so work main", 1, Some("MPI_Barrier"), Some(0));
    }

    #[test]
    fn a_transports_thread_is_not_the_users_though_it_has_source() {
        let (file, library) = (Some("thread.c".into()), Some("libucs.so.0".into()));
        assert!(!Stack::new(2, vec![Frame { file, library, ..Frame::named("ucs_async_thread_func") }]).has_source());
    }

    #[test]
    fn a_deep_stack_says_that_it_was_cut() {
        let deep = stack(&["f:a.c"; MOST_FRAMES + 1].join(" "));
        assert_eq!((deep.depth, &*deep.folded()[MOST_FRAMES].function), (None, Frame::OMITTED));
    }
}
