//! Reads the few x86-64 instructions that tell what the tables for unwinding do not.

use super::{binary::Binary, registers::IS_X86};

const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
const BND: &[u8] = &[0xf2];

pub(super) enum Call {
    /// Of a function in the same binary, at this address.
    Direct(u64),
    /// Of the function that this slot of the global offset table names.
    Imported(u64),
    /// Through a pointer.
    Indirect,
}

/// The call that returns to `address`. `None` if there is none, so that it is no return address.
pub(super) fn before(binary: &Binary, address: u64) -> Option<Call> {
    let code: [u8; 7] = *binary.bytes_at(address.checked_sub(7)?).filter(|_| IS_X86)?.first_chunk()?;
    let target = address.wrapping_add_signed(i32::from_le_bytes(*code.last_chunk()?).into());
    match code {
        [_, _, 0xe8, ..] if binary.bytes_at(target).is_some() => {
            Some(slot_of_stub(binary, target).map_or(Call::Direct(target), Call::Imported))
        }
        [_, 0xff, 0x15, ..] => Some(Call::Imported(target)),
        // `ff /2`, with up to five bytes that say where the pointer is.
        _ => {
            [0, 1, 3, 4, 5].iter().any(|at| code[*at] == 0xff && code[at + 1] & 0x38 == 0x10).then_some(Call::Indirect)
        }
    }
}

/// A stub of the procedure linkage table jumps through its slot.
fn slot_of_stub(binary: &Binary, stub: u64) -> Option<u64> {
    let code = binary.bytes_at(stub)?;
    let jump = [ENDBR64, BND].iter().fold(code, |code, prefix| code.strip_prefix(*prefix).unwrap_or(code));
    let distance = i32::from_le_bytes(*jump.strip_prefix(&[0xff, 0x25])?.first_chunk()?);
    Some(stub.wrapping_add((code.len() - jump.len() + 6) as u64).wrapping_add_signed(distance.into()))
}

/// The bytes that a function takes for its variables as it starts, with `sub $N, %rsp`.
pub(super) fn frame_size(binary: &Binary, function: u64) -> Option<u64> {
    binary.bytes_at(function)?.windows(7).take(24).find_map(|code| match *code {
        [0x48, 0x83, 0xec, size @ ..0x80, ..] => Some(size.into()),
        [0x48, 0x81, 0xec, a, b, c, d] => Some(u32::from_le_bytes([a, b, c, d]).into()),
        _ => None,
    })
}
