//! The memory of a stack that is being unwound. No read leaves it, however wrong a table may be.

use std::cell::Cell;
use std::ops::Range;

/// The registers that unwinding begins with.
#[derive(Clone, Copy, Debug)]
pub struct Registers {
    /// An address inside the current instruction.
    pub address: usize,
    pub stack_pointer: usize,
    /// The kernel does not tell it for a thread that sleeps.
    pub frame_pointer: Option<usize>,
}

impl Registers {
    /// The caller's, on a processor that there are rules for.
    #[inline(always)]
    pub fn here() -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        {
            let (address, stack_pointer, frame_pointer): (usize, usize, usize);
            // SAFETY: the assembly only copies registers. The outputs are named so that none of
            // them is `rbp`.
            unsafe {
                std::arch::asm!(
                    "lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp",
                    out("rax") address, out("rcx") stack_pointer, out("rdx") frame_pointer,
                    options(nomem, nostack, preserves_flags),
                );
            }
            Some(Self { address, stack_pointer, frame_pointer: Some(frame_pointer) })
        }
        #[cfg(not(target_arch = "x86_64"))]
        None
    }
}

/// A stack, from its innermost frame outwards.
pub trait StackMemory {
    /// The word at `address`, if that is part of this stack.
    fn word(&self, address: usize) -> Option<usize>;
}

/// The calling thread's stack, in place.
pub struct OwnStack(Range<usize>);

impl OwnStack {
    /// The part above `stack_pointer`; none on a stack that the program made itself, such as a
    /// fiber's, whose end is not known.
    #[inline]
    pub fn above(stack_pointer: usize) -> Option<Self> {
        thread_local! {
            /// It has no destructor, so it works while the thread is ending.
            static BOUNDS: Cell<Option<[usize; 2]>> = const { Cell::new(None) };
        }
        let [start, end] = BOUNDS.get().unwrap_or_else(|| {
            let bounds = ask_for_bounds();
            BOUNDS.set(Some(bounds));
            bounds
        });
        (start..end).contains(&stack_pointer).then_some(Self(stack_pointer..end))
    }
}

#[cold]
fn ask_for_bounds() -> [usize; 2] {
    let _uncancellable = clprof_os::thread::Uncancellable::begin();
    let mut attributes = std::mem::MaybeUninit::uninit();
    let (mut start, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are used and destroyed only once the first call has filled them.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    [start.addr(), start.addr() + size]
}

impl StackMemory for OwnStack {
    #[inline(always)]
    fn word(&self, address: usize) -> Option<usize> {
        let is_inside = self.0.contains(&address) && address.is_multiple_of(size_of::<usize>());
        // SAFETY: the address is aligned, and in the part of this thread's stack that is in use.
        is_inside
            .then(|| unsafe { std::ptr::with_exposed_provenance::<usize>(address).read_volatile() })
    }
}

/// A copy of the innermost part of another thread's stack.
pub struct CopiedStack<'a> {
    pub stack_pointer: usize,
    pub bytes: &'a [u8],
}

impl StackMemory for CopiedStack<'_> {
    fn word(&self, address: usize) -> Option<usize> {
        let bytes = self.bytes.get(address.checked_sub(self.stack_pointer)?..)?;
        bytes.first_chunk().copied().map(usize::from_ne_bytes)
    }
}
