//! A loaded 64-bit ELF object: its symbols, the references it has bound, and how to change them.

use core::ffi::{CStr, c_int, c_void};
use core::sync::atomic::{AtomicUsize, Ordering};
use core::{ptr, slice};
use libc::{Elf64_Phdr, Elf64_Rela, Elf64_Sym, PF_R, PF_W, PF_X, dl_phdr_info};

const DT_PLTRELSZ: usize = 2;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_SONAME: usize = 14;
const DT_JMPREL: usize = 23;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const STT_FUNC: u8 = 2;

/// An ELF object that stays loaded while this value lives. Its tables can be trusted, because the
/// dynamic linker has already used every one that is read here.
pub struct Image<'a>(&'a dl_phdr_info);

/// Visits the objects in the order they were loaded. No other thread can load or unload one, or
/// visit them, during a visit; `visit` itself may call this function again.
pub fn each(mut visit: impl FnMut(&Image)) {
    unsafe extern "C" fn callback(info: *mut dl_phdr_info, _: usize, data: *mut c_void) -> c_int {
        // SAFETY: `data` points to the `visit` that `each` passed to `dl_iterate_phdr`, and `info`
        // is valid during the callback.
        unsafe { (*data.cast::<&mut dyn FnMut(&Image)>())(&Image(&*info)) };
        0
    }
    let mut visit: &mut dyn FnMut(&Image) = &mut visit;
    // SAFETY: `callback` casts its data back to the type of `visit`, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(callback), (&raw mut visit).cast()) };
}

impl Image<'_> {
    /// How many objects this process has ever loaded.
    pub fn loads(&self) -> usize {
        self.0.dlpi_adds as usize
    }

    /// The path that the object was loaded from. It is empty for the program itself.
    pub fn path(&self) -> &CStr {
        // SAFETY: the dynamic linker sets `dlpi_name` to a C string that lasts as long as the
        // object.
        unsafe { CStr::from_ptr(self.0.dlpi_name) }
    }

    /// The object's `SONAME`.
    pub fn soname(&self) -> Option<&CStr> {
        self.string(self.entry(DT_SONAME)?)
    }

    /// Whether `address` lies in one of the object's segments.
    pub fn holds(&self, address: usize) -> bool {
        self.segment_at(address).is_some()
    }

    /// Whether the object's code or constants contain `text`.
    pub fn mentions(&self, text: &str) -> bool {
        self.segments(libc::PT_LOAD).filter(|it| it.p_flags & (PF_R | PF_W) == PF_R).any(|it| {
            let (start, size) = (self.at(it.p_vaddr) as *const c_void, it.p_filesz as usize);
            // SAFETY: `memmem` reads only `text` and the segment, which is mapped and readable.
            !unsafe { libc::memmem(start, size, text.as_ptr().cast(), text.len()) }.is_null()
        })
    }

    /// The functions that the object exports.
    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        (1..self.symbol_count().unwrap_or(0)).filter_map(|index| {
            let (name, symbol) = self.symbol(index)?;
            // SAFETY: `index` is below `symbol_count`, so `symbol` points into the symbol table.
            let (Elf64_Sym { st_info, st_shndx, st_value, .. }, value) =
                unsafe { (*symbol, &raw const (*symbol).st_value) };
            (st_info & 0xf == STT_FUNC && st_shndx != 0).then(|| Function {
                name,
                address: self.at(st_value),
                value: value as usize,
            })
        })
    }

    /// Makes every later look-up of `function`, by the dynamic linker or `dlsym`, give `address`.
    pub fn redefine(&self, function: &Function, address: usize) -> bool {
        self.write(function.value, address.wrapping_sub(self.at(0)))
    }

    /// The object's references to symbols that are bound at load time.
    pub fn data_references(&self) -> impl Iterator<Item = Reference<'_>> {
        self.references(DT_RELA, DT_RELASZ)
    }

    /// The object's references in the procedure linkage table, which may be bound on first use.
    pub fn call_references(&self) -> impl Iterator<Item = Reference<'_>> {
        self.references(DT_JMPREL, DT_PLTRELSZ)
    }

    /// The address that `reference` is bound to now.
    pub fn bound(&self, reference: &Reference) -> usize {
        // SAFETY: `reference` comes from a relocation, which points to a mapped word of this
        // object.
        unsafe { ptr::read_unaligned(reference.word as *const usize) }
    }

    /// Binds `reference` to `address`.
    pub fn bind(&self, reference: &Reference, address: usize) -> bool {
        self.write(reference.word, address)
    }

    fn references(&self, table: usize, size: usize) -> impl Iterator<Item = Reference<'_>> {
        let table = self.table::<Elf64_Rela>(table).zip(self.entry(size));
        let relocations = table.map_or(&[][..], |(start, size)| {
            // SAFETY: the dynamic section gives the address and the size in bytes of this table of
            // relocations.
            unsafe { slice::from_raw_parts(start, size / size_of::<Elf64_Rela>()) }
        });
        relocations.iter().filter(|it| it.r_info >> 32 != 0).filter_map(|it| {
            let (name, _) = self.symbol((it.r_info >> 32) as usize)?;
            Some(Reference { name, word: self.at(it.r_offset) })
        })
    }

    /// Stores `value` at the address `word`, and returns whether that worked. A read-only page is
    /// made writable for the moment but keeps its other permissions, so other threads can go on
    /// using it.
    fn write(&self, word: usize, value: usize) -> bool {
        let Some(segment) = self.segment_at(word).filter(|_| word.is_multiple_of(8)) else {
            return false;
        };
        // SAFETY: getauxval has no preconditions.
        let size = unsafe { libc::getauxval(libc::AT_PAGESZ) } as usize;
        let page = |address: usize| address & !(size - 1);
        let sealed = self.segments(libc::PT_GNU_RELRO).any(|it| {
            (page(self.at(it.p_vaddr))..page(self.at(it.p_vaddr + it.p_memsz))).contains(&word)
        });
        let writable = segment.p_flags & PF_W != 0 && !sealed;
        let usual = libc::PROT_READ | if segment.p_flags & PF_X != 0 { libc::PROT_EXEC } else { 0 };
        // SAFETY: the page belongs to a mapped segment. `mprotect` only adds write permission, and
        // then restores the permissions that the page had.
        let protect = |how| writable || unsafe { libc::mprotect(page(word) as _, size, how) } == 0;
        protect(usual | libc::PROT_WRITE) && {
            // SAFETY: `word` was checked to be aligned and inside a segment, and its page is now
            // writable.
            unsafe { AtomicUsize::from_ptr(word as *mut usize) }.store(value, Ordering::Release);
            protect(usual)
        }
    }

    /// ELF does not give the size of the symbol table, but its hash tables imply it.
    fn symbol_count(&self) -> Option<usize> {
        if let Some(table) = self.table::<u32>(DT_HASH) {
            // SAFETY: a `DT_HASH` table starts with two words, of which the second is the number of
            // symbols.
            return Some(unsafe { *table.add(1) } as usize);
        }
        let table = self.table::<u32>(DT_GNU_HASH)?;
        // SAFETY: a `DT_GNU_HASH` table is a header of four words followed by the Bloom filter, the
        // buckets and the chains. The highest bucket starts the last chain, whose final entry has
        // its low bit set, so the search stays inside the table.
        unsafe {
            let [buckets, first, filter] = [0, 1, 2].map(|word| *table.add(word) as usize);
            let buckets = slice::from_raw_parts(table.add(4 + 2 * filter), buckets);
            let chains = buckets.as_ptr_range().end;
            let start = (*buckets.iter().max()? as usize).checked_sub(first)?;
            (start..).find(|&index| *chains.add(index) & 1 != 0).map(|last| first + last + 1)
        }
    }

    fn symbol(&self, index: usize) -> Option<(&CStr, *const Elf64_Sym)> {
        let symbol = self.table::<Elf64_Sym>(DT_SYMTAB)?.wrapping_add(index);
        // SAFETY: every `index` comes from the object's own hash table or relocations, so it is
        // inside the symbol table.
        Some((self.string(unsafe { (*symbol).st_name } as usize)?, symbol))
    }

    fn string(&self, offset: usize) -> Option<&CStr> {
        // SAFETY: every `offset` comes from the object's own tables, so it is the start of a C
        // string in the string table.
        Some(unsafe { CStr::from_ptr(self.table::<u8>(DT_STRTAB)?.add(offset).cast()) })
    }

    /// The table that the dynamic entry `tag` points to. glibc relocates such entries to addresses
    /// unless the dynamic section is read-only, so the value may be an address or an offset.
    fn table<T>(&self, tag: usize) -> Option<*const T> {
        let value = self.entry(tag)?;
        Some(if value < self.at(0) { self.at(value as u64) } else { value } as *const T)
            .filter(|&table| self.holds(table as usize))
    }

    fn entry(&self, tag: usize) -> Option<usize> {
        let entries = self.at(self.segments(libc::PT_DYNAMIC).next()?.p_vaddr) as *const [usize; 2];
        // SAFETY: the dynamic section is an array of tags and values that ends with a zero tag, and
        // the search below stops there.
        let entries = (0..).map(|index| unsafe { *entries.add(index) });
        entries.take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|it| it[1])
    }

    fn segment_at(&self, address: usize) -> Option<&Elf64_Phdr> {
        self.segments(libc::PT_LOAD)
            .find(|it| address.wrapping_sub(self.at(it.p_vaddr)) < it.p_memsz as usize)
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = &Elf64_Phdr> {
        // SAFETY: `dlpi_phdr` points to `dlpi_phnum` program headers.
        let all = (0..self.0.dlpi_phnum).map(|at| unsafe { &*self.0.dlpi_phdr.add(at.into()) });
        all.filter(move |segment| segment.p_type == kind)
    }

    fn at(&self, offset: u64) -> usize {
        self.0.dlpi_addr.wrapping_add(offset) as usize
    }
}

/// An exported function.
pub struct Function<'a> {
    pub name: &'a CStr,
    pub address: usize,
    /// The address of the symbol's `st_value`, which [`Image::redefine`] overwrites.
    value: usize,
}

/// A word that the dynamic linker fills with a symbol's address.
pub struct Reference<'a> {
    pub name: &'a CStr,
    word: usize,
}
