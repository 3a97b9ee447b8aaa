//! Walks a captured stack from frame to frame, by the rules in each binary's `.eh_frame`.

use super::{
    binary::{Binary, Rules},
    calls::{self, Call},
    capture::{Capture, Thread},
    memory::mapping_at,
    registers::{FRAME_POINTER, PRESERVED, RETURN_ADDRESS, Registers, STACK_POINTER},
};
use gimli::{CfaRule, EvaluationResult, Location, RegisterRule, UnwindExpression, Value};
use std::{cell::RefCell, collections::HashMap, rc::Rc};

/// Runaway recursion is followed this far.
const DEEPEST: usize = 10_000;
/// So many words of the stack are searched for a return address that the rules cannot find.
const SEARCHED_WORDS: usize = 8_192;
/// Arm signs a return address in its upper bits.
const ADDRESS_BITS: u64 = if cfg!(target_arch = "aarch64") { (1 << 48) - 1 } else { u64::MAX };

/// A mapping's identity and path.
type FileKey = (String, String);

/// The binaries that have been opened, for all the processes that map them.
#[derive(Default)]
pub(super) struct Binaries(RefCell<HashMap<FileKey, Option<Rc<Binary>>>>);

/// A frame of the machine, in which the compiler may have inlined several of the source.
#[derive(Clone)]
pub(super) struct Step {
    pub registers: Registers,
    /// The binary, and an address in it within the instruction that is under way.
    pub code: Option<(Rc<Binary>, u64)>,
    /// It was found by a search, which may have passed over the frames that it called.
    pub follows_gap: bool,
}

impl Step {
    /// Whether it is where a signal's handler returns to.
    pub(super) fn is_signal_frame(&self) -> bool {
        self.code.as_ref().and_then(|(binary, address)| binary.rules(*address)).is_some_and(|it| it.is_signal_frame)
    }
}

pub(super) struct Walk {
    /// Innermost first.
    pub steps: Vec<Step>,
    /// It has reached the thread's first function.
    pub is_whole: bool,
}

enum Next {
    Caller(Box<Step>),
    End,
}

pub(super) struct Walker<'a> {
    pub binaries: &'a Binaries,
    pub capture: &'a Capture,
    pub thread: &'a Thread,
}

impl Walker<'_> {
    pub(super) fn walk(&self) -> Walk {
        self.walk_from(self.step(self.thread.registers, false), true)
    }

    fn walk_from(&self, first: Step, may_search: bool) -> Walk {
        let mut steps = vec![first];
        while let Some(step) = steps.last().filter(|_| steps.len() < DEEPEST) {
            match self.by_rules(step).or_else(|| may_search.then(|| self.by_search(step))?) {
                Some(Next::Caller(caller)) => steps.push(*caller),
                Some(Next::End) => return Walk { steps, is_whole: true },
                None => break,
            }
        }
        Walk { steps, is_whole: false }
    }

    /// A return address is that of the instruction after the call, which may belong to another line or function.
    fn step(&self, registers: Registers, is_return_address: bool) -> Step {
        Step { registers, code: self.locate(registers.pc.wrapping_sub(is_return_address.into())), follows_gap: false }
    }

    fn locate(&self, address: u64) -> Option<(Rc<Binary>, u64)> {
        let Capture { pid, mappings, .. } = self.capture;
        let mapping = mapping_at(mappings, address).filter(|mapping| mapping.is_code)?;
        let mut binaries = self.binaries.0.borrow_mut();
        let known = binaries.entry((mapping.identity.clone(), mapping.path.clone()));
        let binary = known.or_insert_with(|| Binary::open(*pid, mapping, mappings).map(Rc::new)).clone()?;
        let address = binary.address_of(mapping.offset.checked_add(address - mapping.start)?)?;
        Some((binary, address))
    }

    fn by_rules(&self, Step { registers, code, .. }: &Step) -> Option<Next> {
        let (binary, address) = code.as_ref()?;
        let Rules { frame_address, registers: rules, is_signal_frame, .. } = &*binary.rules(*address)?;
        if rules.iter().any(|(register, rule)| register.0 == RETURN_ADDRESS && *rule == RegisterRule::Undefined) {
            return Some(Next::End);
        }
        let frame = match frame_address {
            CfaRule::RegisterAndOffset { register, offset } => {
                registers.get(register.0)?.checked_add_signed(*offset)?
            }
            CfaRule::Expression(expression) => self.evaluate(binary, expression, registers, None)?,
        };
        let unchanged = PRESERVED.iter().chain(&[RETURN_ADDRESS]);
        let mut caller = unchanged.fold(Registers::at(0, frame), |caller, it| caller.with(*it, registers.get(*it)));
        for (register, rule) in rules {
            let evaluate = |expression| self.evaluate(binary, expression, registers, Some(frame));
            let value = match rule {
                RegisterRule::SameValue => registers.get(register.0),
                RegisterRule::Offset(offset) => self.thread.word(frame.wrapping_add_signed(*offset)),
                RegisterRule::ValOffset(offset) => Some(frame.wrapping_add_signed(*offset)),
                RegisterRule::Register(other) => registers.get(other.0),
                RegisterRule::Expression(expression) => evaluate(expression).and_then(|it| self.thread.word(it)),
                RegisterRule::ValExpression(expression) => evaluate(expression),
                _ => None,
            };
            caller = caller.with(register.0, value);
        }
        caller.pc = caller.get(RETURN_ADDRESS)? & ADDRESS_BITS;
        // A signal's handler may have a stack of its own.
        let advances = *is_signal_frame || (frame >= registers.stack_pointer() && frame_moves(registers, &caller));
        let caller = self.step(caller, !is_signal_frame);
        let is_code = mapping_at(&self.capture.mappings, caller.registers.pc).is_some_and(|it| it.is_code);
        (advances && (is_code || *is_signal_frame)).then(|| Next::Caller(caller.into()))
    }

    fn evaluate(
        &self,
        binary: &Binary,
        expression: &UnwindExpression<usize>,
        registers: &Registers,
        frame: Option<u64>,
    ) -> Option<u64> {
        let encoding = gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };
        let mut evaluation = expression.get(&binary.unwind_section()?.0).ok()?.evaluation(encoding);
        evaluation.set_max_iterations(100);
        frame.into_iter().for_each(|frame| evaluation.set_initial_value(frame));
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresMemory { address, .. } => {
                    evaluation.resume_with_memory(Value::Generic(self.thread.word(address)?))
                }
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(registers.get(register.0)?))
                }
                _ => return None,
            };
        }
        match evaluation.as_result().first()?.location {
            Location::Address { address } => Some(address),
            _ => None,
        }
    }

    /// For code without rules, such as a BLAS's assembly, and for a sleeping thread's unknown frame pointer. Stacks are
    /// full of old return addresses, so one counts only if its call leads here, or the rules lead from it to the end.
    fn by_search(&self, Step { registers, code, .. }: &Step) -> Option<Next> {
        let function = code.as_ref().and_then(|(binary, address)| Some((binary, binary.rules(*address)?.function)));
        let size = function.and_then(|(binary, start)| calls::frame_size(binary, start)).unwrap_or_default();
        let slots = (registers.get(STACK_POINTER)?.checked_add(size)?..u64::MAX - 8).step_by(8).take(SEARCHED_WORDS);
        let without_rules = code.as_ref().filter(|_| function.is_none());
        let symbol = without_rules.and_then(|(binary, address)| Some((binary, binary.symbol_start(*address)?)));
        let mut follows_gap = false;
        slots.map_while(|slot| Some((slot, self.thread.word(slot)?))).find_map(|(slot, word)| {
            let (binary, address) = self.locate(word)?;
            let call = calls::before(&binary, address)?;
            let is_call_of = |(own, start)| Rc::ptr_eq(own, &binary) && matches!(call, Call::Direct(it) if it == start);
            let is_sure = function.or(symbol).is_some_and(is_call_of);
            follows_gap |= function.or(symbol).is_none() && binary.rules(address).is_none();
            // A function that uses the frame pointer has put its caller's just below the return address.
            let saved = self.thread.word(slot.wrapping_sub(8));
            let pointers = if function.is_some() { [saved, None] } else { [registers.get(FRAME_POINTER), saved] };
            let callers = pointers.map(|it| self.step(Registers::at(word, slot + 8).with(FRAME_POINTER, it), true));
            let caller = callers.into_iter().find(|it| is_sure || self.walk_from(it.clone(), false).is_whole)?;
            // The call of another function is either old, or that of a frame which cannot be found.
            let is_of_another = !is_sure && function.is_some() && matches!(call, Call::Direct(_));
            follows_gap = !is_sure && (follows_gap || is_of_another);
            (!is_of_another).then(|| Next::Caller(Step { follows_gap, ..caller }.into()))
        })
    }
}

fn frame_moves(callee: &Registers, caller: &Registers) -> bool {
    (callee.pc, callee.stack_pointer()) != (caller.pc, caller.stack_pointer())
}
