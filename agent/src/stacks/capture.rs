//! Copies what unwinding needs from a process: its threads' registers and stacks, and Python's frames.

use super::{
    memory::{self, Mapping},
    python::{Interpreter, PythonThread},
    registers::Registers,
};
use serde::{Deserialize, Serialize};
use std::{io, sync::Arc};

/// So much of a stack is copied at once. Frames beyond it are old, and are read later from the running process.
const STACK_BYTES: u64 = 256 << 10;
/// A function that calls no other may keep data this far below the stack pointer.
const RED_ZONE: u64 = 128;

/// One look at a process, which may run on or end afterwards.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Capture {
    pub(super) pid: i32,
    pub(super) mappings: Arc<[Mapping]>,
    /// The first is the one that stands for the rank.
    pub(super) threads: Vec<Thread>,
    pub(super) python: Vec<PythonThread>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Thread {
    pub tid: i32,
    pub registers: Registers,
    pub stack_start: u64,
    pub stack: Vec<u8>,
}

/// A process, with all that can be learnt before it is held.
pub(crate) struct Subject {
    pub(super) pid: i32,
    mappings: Arc<[Mapping]>,
    /// Of its memory, just before the mappings were read.
    size: Option<u64>,
    interpreter: Option<Interpreter>,
}

/// Captures threads that are in a ptrace stop of the calling thread. The first stands for the rank.
pub(crate) fn stopped(pid: i32, tids: &[i32]) -> io::Result<Capture> {
    // The main thread may have ended, and then only the others lead to the memory.
    Subject::open(tids.first().copied().unwrap_or(pid))?.stopped(tids)
}

impl Subject {
    /// For Python it takes tens of milliseconds.
    pub(crate) fn open(pid: i32) -> io::Result<Self> {
        let (size, mappings) = (memory::size(pid), memory::mappings(pid)?);
        Ok(Self { pid, interpreter: Interpreter::find(pid, &mappings), mappings: mappings.into(), size })
    }

    /// Before anything is known of it, which is enough to copy its main thread.
    pub(super) fn unmapped(pid: i32) -> Self {
        Self { pid, mappings: [].into(), size: None, interpreter: None }
    }

    pub(super) fn is_python(&self) -> bool {
        self.interpreter.is_some()
    }

    /// Learns of the libraries and threads' stacks that the process has mapped since.
    pub(super) fn refresh(&mut self) -> io::Result<()> {
        let size = memory::size(self.pid);
        if size != self.size {
            (self.mappings, self.size) = (memory::mappings(self.pid)?.into(), size);
        }
        Ok(())
    }

    /// See the function `stopped`. It fails only for the first thread.
    pub(crate) fn stopped(&self, tids: &[i32]) -> io::Result<Capture> {
        let mut threads = tids.iter().map(|tid| Ok(self.thread(*tid, Registers::of(*tid)?)));
        let first = threads.next().unwrap_or_else(|| Err(io::Error::from_raw_os_error(libc::ESRCH)))?;
        Ok(self.capture([first].into_iter().chain(threads.flatten()).collect(), self.python()))
    }

    pub(super) fn capture(&self, threads: Vec<Thread>, python: Vec<PythonThread>) -> Capture {
        Capture { pid: self.pid, mappings: self.mappings.clone(), threads, python }
    }

    pub(super) fn python(&self) -> Vec<PythonThread> {
        self.interpreter.as_ref().map(Interpreter::threads).unwrap_or_default()
    }

    pub(super) fn thread(&self, tid: i32, registers: Registers) -> Thread {
        let top = registers.stack_pointer();
        let copy = |start: u64, end: u64| (start, memory::read(tid, start, (end - start).min(STACK_BYTES) as usize));
        // After an overflow, the pointer is below the stack's mapping. After growth, it is below where that was.
        let next = self.mappings.iter().find(|it| it.end > top && it.is_readable);
        let (lowest, end) = next.map_or((top, u64::MAX), |it| (it.start, it.end));
        let starts = [top.saturating_sub(RED_ZONE), top, top.max(lowest)].into_iter();
        let copied = starts.map(|start| copy(start, end)).find(|(_, stack)| !stack.is_empty());
        let (stack_start, stack) = copied.unwrap_or_default();
        Thread { tid, registers, stack_start, stack }
    }
}

impl Thread {
    /// The copy of the stack between two addresses, as far as it goes.
    pub(super) fn copied(&self, start: u64, end: u64) -> &[u8] {
        let index = |address: u64| address.saturating_sub(self.stack_start).min(self.stack.len() as u64) as usize;
        self.stack.get(index(start)..index(end)).unwrap_or_default()
    }

    pub(super) fn word(&self, address: u64) -> Option<u64> {
        let copied = self.copied(address, address.checked_add(8)?).try_into().ok();
        copied.or_else(|| memory::read(self.tid, address, 8).try_into().ok()).map(u64::from_ne_bytes)
    }
}
