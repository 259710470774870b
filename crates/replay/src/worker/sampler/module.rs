//! One ELF file in memory: its functions, its lines and how to unwind through it.

use addr2line::gimli::{self, DwarfSections, EndianSlice, NativeEndian};
use anyhow::Result;
use clprof_inspection::Location;
use framehop::ExplicitModuleSectionInfo;
use object::{
    Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, SectionKind,
    SymbolKind,
};
use std::borrow::Cow;
use std::ops::Range;

/// What newer versions of Clang put before the name of the function that holds a kernel's body.
const CLANG_KERNEL_BODY: &[u8] = b"__clang_ocl_kern_imp_";

/// Its addresses are those of the file, unless they are said to be in memory.
pub struct Module<'a> {
    pub bytes: &'a [u8],
    /// What is added to an address to get that in memory.
    pub bias: u64,
    file: object::File<'a>,
    code: Range<u64>,
}

pub struct Function {
    pub name: String,
    pub addresses: Range<u64>,
}

pub struct LineTable<'a>(addr2line::Context<EndianSlice<'a, NativeEndian>>);

impl<'a> Module<'a> {
    /// There is none if the file is no ELF, or holds no code.
    pub fn new(bytes: &'a [u8], bias: u64) -> Option<Self> {
        let file = object::File::parse(bytes).ok()?;
        let code = file.sections().filter(|it| it.kind() == SectionKind::Text && it.size() > 0);
        let code = code.map(|section| addresses(&section));
        let code = code.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))?;
        Some(Self { bytes, bias, file, code })
    }

    /// The file's own address for one in memory, if that lies in its code.
    pub fn own_address(&self, in_memory: u64) -> Option<u64> {
        in_memory.checked_sub(self.bias).filter(|address| self.code.contains(address))
    }

    /// Whether it exports a function whose name begins so.
    pub fn exports(&self, prefix: &str) -> bool {
        let mut symbols = self.file.dynamic_symbols().filter(ObjectSymbol::is_definition);
        symbols.any(|it| it.name_bytes().is_ok_and(|name| name.starts_with(prefix.as_bytes())))
    }

    pub fn functions(&self) -> Vec<Function> {
        let symbols = self.file.symbols().chain(self.file.dynamic_symbols());
        let function = |symbol: object::Symbol| {
            let start = self.address_of(&symbol);
            let name = addr2line::demangle_auto(symbol.name().ok()?.into(), None).into_owned();
            Some(Function { name, addresses: start..start + symbol.size() })
        };
        symbols.filter(|it| it.kind() == SymbolKind::Text).filter_map(function).collect()
    }

    fn address_of(&self, symbol: &object::Symbol) -> u64 {
        let section =
            symbol.section_index().filter(|_| self.file.kind() == ObjectKind::Relocatable);
        let section = section.and_then(|index| self.file.section_by_index(index).ok());
        symbol.address() + section.map_or(0, |section| section.address())
    }

    /// A section's contents. A JIT leaves it to the debugger to relocate those that only it reads.
    fn section(&self, name: &str) -> Option<Cow<'a, [u8]>> {
        let section = self.file.section_by_name(name)?;
        let mut data = Cow::Borrowed(section.data().ok()?);
        for (offset, relocation) in section.relocations() {
            if let (RelocationKind::Absolute, RelocationTarget::Symbol(index)) =
                (relocation.kind(), relocation.target())
            {
                let target = self.address_of(&self.file.symbol_by_index(index).ok()?);
                let value = target.wrapping_add_signed(relocation.addend()).to_le_bytes();
                let value = value.get(..usize::from(relocation.size() / 8))?;
                let place = data.to_mut().get_mut(offset as usize..)?.get_mut(..value.len())?;
                place.copy_from_slice(value);
            }
        }
        Some(data)
    }

    pub fn for_unwinder(&self) -> framehop::Module<Cow<'a, [u8]>> {
        let place = |name| self.file.section_by_name(name).map(|section| addresses(&section));
        // PoCL's libraries have an empty `.eh_frame` beside the `.debug_frame` that describes them.
        let data = |name| self.section(name).filter(|data| !data.is_empty());
        let debug_frame = data(".debug_frame").filter(|_| place(".eh_frame_hdr").is_none());
        let sections = ExplicitModuleSectionInfo {
            base_svma: self.code.start,
            text_svma: Some(self.code.clone()),
            eh_frame_svma: place(".eh_frame"),
            eh_frame: data(".eh_frame").filter(|_| debug_frame.is_none()),
            eh_frame_hdr_svma: place(".eh_frame_hdr"),
            eh_frame_hdr: data(".eh_frame_hdr"),
            debug_frame,
            ..Default::default()
        };
        let in_memory = self.bias + self.code.start..self.bias + self.code.end;
        framehop::Module::new(String::new(), in_memory.clone(), in_memory.start, sections)
    }

    /// Its debug information, which is empty if it was built without any.
    pub fn dwarf(&self) -> gimli::Result<DwarfSections<Cow<'a, [u8]>>> {
        DwarfSections::load(|id| Ok(self.section(id.name()).unwrap_or_default()))
    }
}

fn addresses(section: &object::Section) -> Range<u64> {
    section.address()..section.address() + section.size()
}

impl<'a> LineTable<'a> {
    pub fn new(sections: &'a DwarfSections<Cow<[u8]>>) -> Result<Self> {
        let dwarf = sections.borrow(|section| EndianSlice::new(section, NativeEndian));
        Ok(Self(addr2line::Context::from_dwarf(dwarf).map_err(anyhow::Error::msg)?))
    }

    /// The first instruction from `address` on that has a line, if one comes soon and before `end`.
    /// Compilers give no line to what they add themselves, such as the reload of a value at the top of a
    /// loop, and the instruction that follows is what needs it.
    pub fn next_with_line(&self, address: u64, end: u64) -> Option<u64> {
        const NEAR_BYTES: u64 = 128;
        let mut rows = self.0.find_location_range(address, end.min(address + NEAR_BYTES)).ok()?;
        rows.find(|(_, _, location)| location.line.is_some()).map(|(start, ..)| start.max(address))
    }

    /// An instruction's line, and then those that its function was inlined at, up to `kernel`.
    pub fn frames(&self, address: u64, kernel: &str) -> Vec<Location> {
        let mut frames = Vec::new();
        if let Ok(mut found) = self.0.find_frames(address).skip_all_loads() {
            while let Ok(Some(frame)) = found.next() {
                let place = frame.location.and_then(|place| place.file.zip(place.line));
                frames.extend(place.map(|(file, line)| Location { file: file.to_owned(), line }));
                // Drivers inline a kernel into a wrapper that they give its name and its first line.
                let name = frame.function.map(|function| function.name.slice()).unwrap_or_default();
                let name = name.strip_prefix(CLANG_KERNEL_BODY).unwrap_or(name);
                if name == kernel.as_bytes() {
                    break;
                }
            }
        }
        frames
    }
}
