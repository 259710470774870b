//! The frame pointer of a thread that sleeps, which `/proc` does not tell. Code that is built with
//! frame pointers cannot be unwound without it, and some distributions build even the C library so.

use super::stack::StackMemory;
use crate::memory::Memory;

/// The largest frame that is searched.
const LARGEST_FRAME: usize = 8 << 10;
/// The ABI aligns the stack to this at a call, and so the frame pointer too.
const ALIGNMENT: usize = 16;

const CALL: u8 = 0xE8;
const CALL_THROUGH_SLOT: [u8; 2] = [0xFF, 0x15];
const JUMP_THROUGH_SLOT: [u8; 2] = [0xFF, 0x25];

/// The frame pointer of the function that begins at `function`: the place below its return address.
///
/// A frame may hold the return addresses of calls that have long returned. So only one that follows a
/// call of this very function is taken, and a function that was called through a pointer has none.
pub fn find(
    function: usize,
    stack_pointer: usize,
    stack: &impl StackMemory,
    memory: &impl Memory,
) -> Option<usize> {
    let first = stack_pointer.checked_next_multiple_of(ALIGNMENT)?;
    for slot in (first..first.checked_add(LARGEST_FRAME)?).step_by(ALIGNMENT) {
        let address = stack.word(slot + size_of::<usize>())?;
        // Small numbers and pointers into the stack are the usual contents, and need no system call.
        if address >= 1 << 16
            && stack.word(address).is_none()
            && callee(address, memory)
                .is_some_and(|it| it == function || past_stub(it, memory) == Some(function))
        {
            return Some(slot);
        }
    }
    None
}

/// What the instruction before `return_address` calls, if that does not depend on a register.
fn callee(return_address: usize, memory: &impl Memory) -> Option<usize> {
    let [first, second, offset @ ..]: [u8; 6] = memory.array(return_address - 6)?;
    let target = return_address.wrapping_add_signed(i32::from_le_bytes(offset) as isize);
    match [first, second] {
        CALL_THROUGH_SLOT => memory.word(target),
        [_, CALL] => Some(target),
        _ => None,
    }
}

/// Where an entry of the procedure linkage table leads.
fn past_stub(stub: usize, memory: &impl Memory) -> Option<usize> {
    const END_BRANCH: [u8; 4] = [0xF3, 0x0F, 0x1E, 0xFA];
    const BOUNDS_PREFIX: [u8; 1] = [0xF2];
    let code: [u8; 11] = memory.array(stub)?;
    let rest = code.strip_prefix(&END_BRANCH).unwrap_or(&code);
    let rest = rest.strip_prefix(&BOUNDS_PREFIX).unwrap_or(rest);
    let (&offset, after) = rest.strip_prefix(&JUMP_THROUGH_SLOT)?.split_first_chunk()?;
    let next_instruction = stub + code.len() - after.len();
    memory.word(next_instruction.wrapping_add_signed(i32::from_le_bytes(offset) as isize))
}
