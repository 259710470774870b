//! How to get from a frame to its caller, reduced from a module's unwind tables to a few bytes.

use crate::memory::Memory;
use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, FrameDescriptionEntry, NativeEndian,
    Register, RegisterRule, UnwindContext, UnwindContextStorage, UnwindSection, UnwindTableRow,
    X86_64,
};
use std::borrow::Cow;
use std::ops::Range;

const ADDRESS_BYTES: u8 = 8;
/// The tables of the largest libraries, such as LLVM's, take a quarter of this.
const MOST_COPIED_BYTES: usize = 32 << 20;

/// Where a frame's caller has its stack pointer, which DWARF calls the canonical frame address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Base {
    /// The frame has no caller, or no tables.
    #[default]
    Outermost,
    StackPointer,
    FramePointer,
    /// The tables need more than a [`Rule`] can say, as for a signal handler's frame.
    TooComplex,
}

/// The way from a frame on x86-64 to its caller. The return address is just below the caller's stack
/// pointer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rule {
    pub base: Base,
    /// From the base to the caller's stack pointer.
    pub offset: i32,
    /// From there to where the caller's frame pointer is saved; 0 if it is still in its register.
    pub frame_pointer_offset: i16,
}

impl Rule {
    const TOO_COMPLEX: Self = Self { base: Base::TooComplex, offset: 0, frame_pointer_offset: 0 };
}

/// Room for the registers of x86-64 alone. gimli's own would put 6 KiB a row on the program's stack.
pub struct Storage;

impl UnwindContextStorage<usize> for Storage {
    type Rules = [(Register, RegisterRule<usize>); 20];
    type Stack = [UnwindTableRow<usize, Self>; 4];
}

/// What gimli works in while it finds a rule.
pub type Scratch = UnwindContext<usize, Storage>;

/// A module's `.eh_frame`, and the `.eh_frame_hdr` that is its index.
pub struct Tables {
    index: Section,
    entries: Section,
}

struct Section {
    address: u64,
    /// Borrowed bytes last only as long as their module; see [`Tables::rule`].
    bytes: Cow<'static, [u8]>,
}

impl Section {
    fn at<M: Memory>(addresses: Range<usize>, memory: &M) -> Option<Self> {
        let bytes = if M::IS_STABLE {
            let start = std::ptr::with_exposed_provenance(addresses.start);
            // SAFETY: the range lies in a loaded segment, and `rule` reads it only while that holds.
            Cow::Borrowed(unsafe { std::slice::from_raw_parts(start, addresses.len()) })
        } else {
            Cow::Owned(memory.bytes(addresses.start, addresses.len().min(MOST_COPIED_BYTES))?)
        };
        Some(Self { address: addresses.start as u64, bytes })
    }
}

impl Tables {
    /// `loaded_end` gives the end of the loaded segment that holds an address.
    pub fn find(
        index: Range<usize>,
        loaded_end: impl Fn(usize) -> Option<usize>,
        memory: &impl Memory,
    ) -> Option<Self> {
        let index = Section::at(index.start..index.end.min(loaded_end(index.start)?), memory)?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(index.address);
        let parsed =
            EhFrameHdr::new(&index.bytes, NativeEndian).parse(&bases, ADDRESS_BYTES).ok()?;
        let start = parsed.eh_frame_ptr().direct().ok()? as usize;
        Some(Self { entries: Section::at(start..loaded_end(start)?, memory)?, index })
    }

    /// The rule for a frame at `address`. The module must have been found mapped during this walk.
    #[cold]
    pub fn rule(&self, address: usize, scratch: &mut Scratch) -> Rule {
        if !cfg!(target_arch = "x86_64") {
            return Rule::TOO_COMPLEX;
        }
        match self.row(address as u64, scratch) {
            Ok(row) => reduce(row).unwrap_or(Rule::TOO_COMPLEX),
            Err(gimli::Error::NoUnwindInfoForAddress) => Rule::default(),
            Err(_) => Rule::TOO_COMPLEX,
        }
    }

    /// Where the function around `address` begins. The same holds for the module as in [`rule`](Self::rule).
    pub fn function_start(&self, address: usize) -> Option<usize> {
        Some(self.entry(address as u64).ok()?.initial_address() as usize)
    }

    fn row<'a>(
        &self,
        address: u64,
        scratch: &'a mut Scratch,
    ) -> gimli::Result<&'a UnwindTableRow<usize, Storage>> {
        let entries = EhFrame::new(&self.entries.bytes, NativeEndian);
        self.entry(address)?.unwind_info_for_address(&entries, &self.bases(), scratch, address)
    }

    fn entry(
        &self,
        address: u64,
    ) -> gimli::Result<FrameDescriptionEntry<EndianSlice<'_, NativeEndian>>> {
        let bases = self.bases();
        let index =
            EhFrameHdr::new(&self.index.bytes, NativeEndian).parse(&bases, ADDRESS_BYTES)?;
        let table = index.table().ok_or(gimli::Error::NoUnwindInfoForAddress)?;
        let entries = EhFrame::new(&self.entries.bytes, NativeEndian);
        table.fde_for_address(&entries, &bases, address, EhFrame::cie_from_offset)
    }

    fn bases(&self) -> BaseAddresses {
        BaseAddresses::default()
            .set_eh_frame_hdr(self.index.address)
            .set_eh_frame(self.entries.address)
    }
}

fn reduce(row: &UnwindTableRow<usize, Storage>) -> Option<Rule> {
    match row.register(X86_64::RA) {
        None | Some(RegisterRule::Undefined) => return Some(Rule::default()),
        Some(RegisterRule::Offset(-8)) => {}
        Some(_) => return None,
    }
    let (base, offset) = match *row.cfa() {
        CfaRule::RegisterAndOffset { register: X86_64::RSP, offset } => {
            (Base::StackPointer, offset)
        }
        CfaRule::RegisterAndOffset { register: X86_64::RBP, offset } => {
            (Base::FramePointer, offset)
        }
        _ => return None,
    };
    let frame_pointer_offset = match row.register(X86_64::RBP) {
        None | Some(RegisterRule::Undefined | RegisterRule::SameValue) => 0,
        Some(RegisterRule::Offset(offset)) => offset.try_into().ok()?,
        Some(_) => return None,
    };
    Some(Rule { base, offset: offset.try_into().ok()?, frame_pointer_offset })
}
