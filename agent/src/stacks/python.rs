//! Reads Python's frames with py-spy, and puts them in the place of the interpreter's.

use super::memory::Mapping;
use parking_lot::Mutex;
use py_spy::{Config, PythonSpy, config::LockingStrategy};
use rmproxy_protocol::stacks::Frame;
use serde::{Deserialize, Serialize};
use std::{
    fs,
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
};

/// Only one thread is held, so another may change its frames while they are read.
const ATTEMPTS: usize = 3;
/// What passes a call from Python on to C. `MPI.` is mpi4py.
const GLUE: [&str; 4] = ["MPI.", "libffi", "_ctypes.", "_cffi_backend."];

pub(super) struct Interpreter {
    spy: Mutex<PythonSpy>,
    cwd: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PythonThread {
    /// Its `pthread_t`.
    handle: u64,
    /// The frames that each call of the interpreter's loop runs, innermost first.
    runs: Vec<Vec<Frame>>,
}

pub(super) fn is_interpreter(file_name: &str) -> bool {
    let version = file_name.strip_prefix("lib").unwrap_or(file_name).strip_prefix("python");
    version.is_some_and(|version| version.is_empty() || version.starts_with(['2', '3']))
}

/// Whether a process is the interpreter itself. Other programs may embed it.
pub(super) fn is_program(pid: i32) -> bool {
    let program = fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
    program.file_name().is_some_and(|name| is_interpreter(&name.to_string_lossy()))
}

impl Interpreter {
    pub(super) fn find(pid: i32, mappings: &[Mapping]) -> Option<Self> {
        mappings.iter().find(|it| it.is_code && is_interpreter(it.file_name()))?;
        // py-spy's own way to stop a process is not used.
        let blocking = LockingStrategy::NonBlocking;
        let config = Config { blocking, full_filenames: true, collect_thread_names: false, ..Config::default() };
        let spy = (0..ATTEMPTS).find_map(|_| catch_unwind(|| PythonSpy::new(pid, &config)).ok()?.ok())?;
        Some(Self { spy: spy.into(), cwd: fs::read_link(format!("/proc/{pid}/cwd")).unwrap_or_default() })
    }

    /// The youngest first.
    pub(super) fn threads(&self) -> Vec<PythonThread> {
        let read = |_| catch_unwind(AssertUnwindSafe(|| self.spy.try_lock()?.get_stack_traces().ok())).ok()?;
        let thread = |trace: py_spy::StackTrace| {
            let runs = trace.frames.split_inclusive(|frame| frame.is_entry || frame.is_shim_entry);
            let runs = runs.map(|run| run.iter().map(|frame| self.frame(frame)).collect()).collect();
            PythonThread { handle: trace.thread_id, runs }
        };
        (0..ATTEMPTS).find_map(read).into_iter().flatten().map(thread).collect()
    }

    fn frame(&self, py_spy::Frame { name, filename, line, .. }: &py_spy::Frame) -> Frame {
        // `<string>` and `<frozen runpy>` are no files.
        let file =
            if filename.starts_with('<') { filename.clone() } else { super::names::tidy(&self.cwd.join(filename)) };
        let line = u32::try_from(*line).ok().filter(|line| *line > 0);
        Frame { file: Some(file), line, python: true, ..Frame::named(name) }
    }
}

/// The C library keeps a thread's `pthread_t` at the top of its stack. That of the main thread, the oldest, is elsewhere.
pub(super) fn thread_at<'a>(
    threads: &'a [PythonThread],
    mappings: &[Mapping],
    stack_pointer: u64,
) -> Option<&'a PythonThread> {
    // After an overflow, the pointer is below its stack.
    let stack = mappings.iter().find(|it| it.end > stack_pointer && it.is_readable)?;
    if stack.path == "[stack]" {
        return threads.last();
    }
    threads.iter().filter(|it| (stack_pointer..stack.end).contains(&it.handle)).min_by_key(|it| it.handle)
}

/// The native frames, with Python's among them. Only `full` keeps the interpreter's own.
pub(super) fn weave(native: Vec<Frame>, thread: &PythonThread, full: bool) -> Vec<Frame> {
    if thread.runs.is_empty() {
        return native;
    }
    let is_own = |frame: &Frame| frame.library.as_deref().is_some_and(is_interpreter);
    let is_glue = |frame: &Frame| frame.library.as_ref().is_some_and(|it| GLUE.iter().any(|glue| it.starts_with(glue)));
    let is_loop = |frame: &Frame| is_own(frame) && frame.function == "_PyEval_EvalFrameDefault";
    // A stripped interpreter has parts of its loop without a name. Then all of Python's frames go in one place.
    let loops_match = native.iter().filter(|frame| is_loop(frame)).count() == thread.runs.len();
    let (mut runs, mut woven) = (thread.runs.iter().cloned(), Vec::new());
    for frame in native {
        match loops_match {
            true if is_loop(&frame) => woven.extend(runs.next().into_iter().flatten()),
            false if is_own(&frame) => woven.extend(runs.by_ref().flatten()),
            _ => {}
        }
        woven.extend(Some(frame).filter(|frame| full || !(is_own(frame) || is_glue(frame))));
    }
    woven.extend(runs.flatten());
    woven
}
