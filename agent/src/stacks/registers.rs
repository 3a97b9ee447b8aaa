//! A thread's registers by their DWARF numbers, on x86-64 and 64-bit Arm.

use crate::ptrace;
use serde::{Deserialize, Serialize};
use std::io;

pub(super) const IS_X86: bool = cfg!(target_arch = "x86_64");
const IS_ARM: bool = cfg!(target_arch = "aarch64");

pub(super) const STACK_POINTER: u16 = if IS_X86 { 7 } else { 31 };
pub(super) const FRAME_POINTER: u16 = if IS_X86 { 6 } else { 29 };
pub(super) const RETURN_ADDRESS: u16 = if IS_X86 { 16 } else { 30 };
pub(super) const X86_FIRST_ARGUMENT: u16 = 5;
/// Those that a function gives back as it found them, so they hold its caller's variables.
pub(super) const PRESERVED: &[u16] =
    if IS_X86 { &[3, 6, 12, 13, 14, 15] } else { &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29] };

/// Where the kernel's `user_regs_struct` has each of DWARF's registers, and then the program counter.
const X86_ORDER: [usize; 17] = [10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16];

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Registers {
    pub pc: u64,
    values: [Option<u64>; 32],
}

impl Registers {
    /// Of a thread that is in a ptrace stop of the calling thread.
    pub(super) fn of(tid: i32) -> io::Result<Self> {
        let unsupported = || io::Error::other("only programs for x86-64 and 64-bit Arm can be unwound");
        Self::from_kernel(ptrace::Registers::of(tid)?.words()).ok_or_else(unsupported)
    }

    /// From the words of `NT_PRSTATUS`. `None` for another processor, or a 32-bit program.
    fn from_kernel(words: &[u64]) -> Option<Self> {
        let word = |index: usize| words.get(index).copied();
        match words.len() {
            27 if IS_X86 => Some(Self { pc: words[16], values: std::array::from_fn(|it| word(*X86_ORDER.get(it)?)) }),
            34 if IS_ARM => Some(Self { pc: words[32], values: std::array::from_fn(word) }),
            _ => None,
        }
    }

    /// With all the others unknown.
    pub(super) fn at(pc: u64, stack_pointer: u64) -> Self {
        Self { pc, ..Self::default() }.with(STACK_POINTER, Some(stack_pointer))
    }

    pub(super) fn get(&self, number: u16) -> Option<u64> {
        *self.values.get(usize::from(number))?
    }

    pub(super) fn with(mut self, number: u16, value: Option<u64>) -> Self {
        if let Some(slot) = self.values.get_mut(usize::from(number)) {
            *slot = value;
        }
        self
    }

    pub(super) fn stack_pointer(&self) -> u64 {
        self.get(STACK_POINTER).unwrap_or_default()
    }
}
