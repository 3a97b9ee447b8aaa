//! Turns captures into stacks with names and lines, while the processes run on.

use super::{
    binary::Binary,
    calls::{self, Call},
    capture::{Capture, Thread},
    names, python,
    unwinding::{Binaries, Step, Walk, Walker},
};
use rmproxy_protocol::{
    Ranks,
    stacks::{self, Frame, Group, Threads, fold, is_fortran, is_mpi_library, is_runtime_library, mpi_call},
};
use std::{collections::HashMap, rc::Rc};

/// Of a deeper stack, so many of the innermost and of the outermost frames are kept.
const KEPT_FRAMES: (usize, usize) = (96, 32);
/// As gdb calls it.
const SIGNAL_FRAME: &str = "<signal handler called>";
/// How the names begin of libraries that keep threads of their own for communication.
const HELPER_LIBRARIES: [&str; 14] = [
    "libopen-",
    "libpmix",
    "libevent",
    "mca_",
    "libucs",
    "libuct",
    "libucp",
    "libfabric",
    "libpsm",
    "libibverbs",
    "libcuda.",
    "libhsa-",
    "libzmq",
    "libslurm",
];
/// How the names begin of libraries that keep a pool of workers.
const POOL_LIBRARIES: [&str; 4] = ["libopenblas", "libscipy_openblas", "libtbb", "libblis"];

/// Reads each binary once, however many processes map it.
#[derive(Default)]
pub(crate) struct Symbols {
    binaries: Binaries,
    /// By binary, address, and whether lines were asked for.
    known: HashMap<(*const Binary, u64, bool), Vec<Frame>>,
}

/// One thread's stack.
pub(super) struct Stack {
    pub tid: i32,
    pub frames: Vec<Frame>,
    /// From the user's innermost frame outwards.
    pub callers: Vec<Step>,
    /// It is inside MPI or OpenMP, which poll while they wait.
    pub may_poll: bool,
    /// It is a library's own thread, with nothing of the user's to do.
    pub is_idle: bool,
}

impl Symbols {
    /// The capture as one rank. Unless `full`, its stacks are folded, and its idle threads left out.
    pub(crate) fn group(&mut self, rank: u32, capture: &Capture, full: bool) -> Group {
        group(rank, capture.pid, &self.stacks(capture, full), full)
    }

    pub(super) fn stacks(&mut self, capture: &Capture, full: bool) -> Vec<Stack> {
        capture.threads.iter().map(|thread| self.stack(capture, thread, full)).collect()
    }

    fn stack(&mut self, capture: &Capture, thread: &Thread, full: bool) -> Stack {
        let Walk { mut steps, is_whole } = Walker { binaries: &self.binaries, capture, thread }.walk();
        let plain = Vec::from_iter(steps.iter().map(|step| self.frames(step, false).swap_remove(0)));
        let is_in = |frame: &Frame, test: fn(&str) -> bool| frame.library.as_deref().is_some_and(test);
        let in_mpi = plain.iter().rposition(|frame| is_in(frame, is_mpi_library) || mpi_call(frame).is_some());
        let in_runtime = plain.iter().take_while(|frame| is_in(frame, is_runtime_library)).count();
        let insides = in_mpi.map_or(in_runtime, |entry| entry + 1);
        let (is_idle, mut frames) = (is_idle(&plain), Vec::new());
        for (depth, (step, name)) in steps.iter().zip(&plain).enumerate() {
            // The debug files of MPI and libc are large, and their lines would be folded away.
            let is_shown = depth >= insides || plain.get(insides).is_some_and(|user| user.library == name.library);
            let is_users = is_shown && !is_in(name, is_runtime_library) && !is_in(name, python::is_interpreter);
            let is_inside_runtime = plain.get(depth + 1).is_some_and(|caller| is_in(caller, is_runtime_library));
            frames.extend(step.follows_gap.then(|| Frame::named(Frame::OMITTED)));
            if step.is_signal_frame() {
                frames.push(Frame { library: name.library.clone(), ..Frame::named(SIGNAL_FRAME) });
                continue;
            } else if !full && is_inside_runtime && is_in(name, is_runtime_library) && name.function == Frame::UNKNOWN {
                continue;
            }
            frames.extend(self.frames(step, full || (is_users && !is_idle)));
            let is_entry = plain.get(depth + 1).is_some_and(|caller| caller.library != name.library);
            if is_entry && (name.function == Frame::UNKNOWN || (!full && depth + 1 == insides)) {
                name_by_call(&mut frames, &steps[depth + 1], depth + 1 == insides);
            }
        }
        if let Some(own) = python::thread_at(&capture.python, &capture.mappings, thread.registers.stack_pointer()) {
            frames = python::weave(frames, own, full);
        }
        let mut frames = if full { frames } else { fold(frames) };
        if frames.len() > KEPT_FRAMES.0 + KEPT_FRAMES.1 {
            frames.splice(KEPT_FRAMES.0..frames.len() - KEPT_FRAMES.1, [Frame::named(Frame::OMITTED)]);
        }
        if !is_whole && frames.last().is_none_or(|last| last.function != "main" && !last.python) {
            frames.push(Frame::named(Frame::OMITTED));
        }
        let may_poll = in_mpi.is_some() || plain[..in_runtime].iter().any(|it| is_in(it, stacks::is_openmp_library));
        Stack { tid: thread.tid, frames, callers: steps.split_off(insides), may_poll, is_idle }
    }

    /// Never empty.
    fn frames(&mut self, step: &Step, with_lines: bool) -> Vec<Frame> {
        let Some((binary, address)) = &step.code else { return vec![Frame::named(Frame::UNKNOWN)] };
        let known = self.known.entry((Rc::as_ptr(binary), *address, with_lines));
        known.or_insert_with(|| describe(binary, *address, with_lines)).clone()
    }
}

pub(super) fn group(rank: u32, pid: i32, stacks: &[Stack], full: bool) -> Group {
    let others = stacks.iter().skip(1).filter(|stack| full || !stack.is_idle);
    let threads = others.map(|it| Threads { ranks: Ranks::one(rank), count: 1, frames: it.frames.clone() }).collect();
    let frames = stacks.first().map(|stack| stack.frames.clone()).unwrap_or_default();
    stacks::merge([Group { threads, pid: Some(pid), ..Group::of(rank, frames) }]).swap_remove(0)
}

fn describe(binary: &Binary, address: u64, with_lines: bool) -> Vec<Frame> {
    let debug_info = with_lines.then(|| binary.debug_info()).flatten();
    let mut frames = debug_info.map(|info| info.frames(address)).unwrap_or_default();
    let outer = frames.pop().unwrap_or_default();
    // DWARF has no scope in the name of a static C++ function, and calls a Fortran program what its author did.
    let symbol = binary.symbol(address).or_else(|| debug_info?.symbol(address));
    let symbol = symbol.filter(|it| outer.function.is_empty() || it.starts_with("_Z") || it.contains("_MOD_"));
    frames.push(Frame { function: symbol.unwrap_or(outer.function), inlined: false, ..outer });
    for frame in &mut frames {
        frame.function = names::readable(&frame.function, frame.file.as_deref().is_some_and(is_fortran));
        frame.library = Some(binary.name.clone());
        if frame.function.is_empty() {
            (frame.function, frame.offset) = (Frame::UNKNOWN.into(), Some(address));
        }
    }
    frames
}

/// A library's function may have jumped to another, as `memcpy` and MPICH's calls do. The caller knows what it called.
fn name_by_call(frames: &mut [Frame], caller: &Step, is_folded: bool) -> Option<()> {
    let (binary, address) = caller.code.as_ref()?;
    let Call::Imported(slot) = calls::before(binary, address + 1)? else { return None };
    let frame = frames.last_mut().filter(|frame| is_folded || frame.function == Frame::UNKNOWN)?;
    (frame.function, frame.offset) = (names::readable(&binary.import(slot)?, false), None);
    Some(())
}

fn is_idle(frames: &[Frame]) -> bool {
    let is_among = |name: &str, starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    let rests = frames.first().and_then(|frame| frame.library.as_deref()).is_some_and(is_runtime_library);
    let is_of_library = |name: &str| {
        is_runtime_library(name)
            || is_mpi_library(name)
            || is_among(name, &HELPER_LIBRARIES)
            || (rests && is_among(name, &POOL_LIBRARIES))
    };
    frames.iter().all(|frame| frame.library.as_deref().is_some_and(is_of_library))
}
