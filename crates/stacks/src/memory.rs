//! Two ways to read this process's memory: directly, and through the kernel.

use std::cell::RefCell;

/// A way to read memory by address.
pub trait Memory {
    /// Whether bytes may be borrowed in place, as nothing frees them while this value lives.
    const IS_STABLE: bool;

    /// Fills `into` with the bytes at `address`, unless they cannot be read.
    fn read(&self, address: usize, into: &mut [u8]) -> Option<()>;

    #[inline(always)]
    fn array<const N: usize>(&self, address: usize) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    #[inline(always)]
    fn word(&self, address: usize) -> Option<usize> {
        self.array(address).map(usize::from_ne_bytes)
    }

    #[inline(always)]
    fn int(&self, address: usize) -> Option<i32> {
        self.array(address).map(i32::from_ne_bytes)
    }

    fn bytes(&self, address: usize, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    /// The bytes before the first zero, if there is one within the length of a path.
    fn terminated(&self, address: usize) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        for at in address..address.checked_add(libc::PATH_MAX as usize)? {
            match self.array(at)? {
                [0] => return Some(bytes),
                [byte] => bytes.push(byte),
            }
        }
        None
    }
}

/// No system maps the first page, so an address in it is a field of a null pointer.
const FIRST_PAGE: usize = 4096;

/// Plain loads, for what the calling thread's own frames keep alive.
pub struct Direct(());

impl Direct {
    /// # Safety
    /// It may only be given addresses of the calling thread's frames, and of the modules and Python
    /// objects that those frames use.
    pub unsafe fn new() -> Self {
        Self(())
    }
}

impl Memory for Direct {
    const IS_STABLE: bool = true;

    #[inline(always)]
    fn read(&self, address: usize, into: &mut [u8]) -> Option<()> {
        let from = std::ptr::with_exposed_provenance::<u8>(address);
        // SAFETY: whoever made `self` promised that the address is in use.
        (address >= FIRST_PAGE).then(|| unsafe { from.copy_to(into.as_mut_ptr(), into.len()) })
    }
}

/// Reads through the kernel, for what another thread may free or unmap at any moment. A bad address
/// is then an error and not a crash.
pub struct Checked {
    thread: libc::pid_t,
    /// The fields of one object are read one by one, so the blocks around them are kept.
    blocks: RefCell<Vec<Block>>,
}

#[derive(Clone)]
struct Block {
    start: Option<usize>,
    bytes: [u8; Block::BYTES],
}

impl Block {
    /// It divides every page size, so a block is readable as a whole or not at all.
    const BYTES: usize = 512;
    const KEPT: usize = 64;
}

impl Checked {
    /// It must be used on the thread that makes it.
    pub fn new() -> Self {
        let blocks = vec![Block { start: None, bytes: [0; _] }; Block::KEPT];
        Self { thread: clprof_os::thread::id() as libc::pid_t, blocks: blocks.into() }
    }

    /// Makes the next reads see memory as it is now.
    pub fn refresh(&mut self) {
        self.blocks.get_mut().iter_mut().for_each(|block| block.start = None);
    }

    /// Copies as much as is mapped from `address` on, and returns its length.
    pub fn read_mapped(&self, address: usize, into: &mut [u8]) -> usize {
        let local = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
        let remote = libc::iovec { iov_base: address as *mut _, iov_len: into.len() };
        let (one, no_flags): (libc::c_ulong, libc::c_ulong) = (1, 0);
        // SAFETY: the kernel writes only into `into`, and checks the other address itself.
        let length = unsafe {
            let call = libc::SYS_process_vm_readv;
            libc::syscall(
                call,
                self.thread,
                &raw const local,
                one,
                &raw const remote,
                one,
                no_flags,
            )
        };
        length.try_into().unwrap_or(0)
    }
}

impl Memory for Checked {
    const IS_STABLE: bool = false;

    fn read(&self, address: usize, into: &mut [u8]) -> Option<()> {
        let within = address % Block::BYTES;
        if within + into.len() > Block::BYTES {
            return (self.read_mapped(address, into) == into.len()).then_some(());
        }
        let (start, mut blocks) = (address - within, self.blocks.borrow_mut());
        let block = &mut blocks[address / Block::BYTES % Block::KEPT];
        if block.start != Some(start) {
            let is_whole = self.read_mapped(start, &mut block.bytes) == Block::BYTES;
            block.start = is_whole.then_some(start);
        }
        block.start.map(|_| into.copy_from_slice(&block.bytes[within..][..into.len()]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checked_read_of_a_bad_address_is_an_error() {
        let (memory, text) = (Checked::new(), c"some text");
        let address = text.as_ptr().expose_provenance();
        assert_eq!(memory.terminated(address).unwrap(), b"some text");
        assert_eq!(memory.word(8), None);
        assert_eq!(memory.bytes(usize::MAX - 3, 4096), None);
    }
}
