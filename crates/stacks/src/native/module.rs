//! An executable or library, described from its headers in memory.

use super::linker::{Headers, Mapping, search};
use super::rules::Tables;
use crate::hash::key_of;
use crate::memory::Memory;
use clprof_format::schema::Frame;
use libc::Elf64_Phdr;
use std::ffi::OsString;
use std::mem::offset_of;
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

/// What a module is to a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The layer, the forwarder or an OpenCL loader, whose frames are left out.
    Plumbing,
    /// A Python interpreter, whose frames give way to those of the script.
    Interpreter,
    Other,
}

pub struct Module {
    pub mapping: Mapping,
    pub path: String,
    pub role: Role,
    /// Added to an address, it gives a key that no other module's address has, even one that is
    /// later loaded in this one's place.
    pub salt: u64,
    pub tables: Option<Tables>,
    build_id: Option<String>,
    signature: Option<Signature>,
}

/// The first word of a library's build id. It tells the library from a rebuilt one of the same size.
#[derive(Clone, Copy)]
struct Signature {
    address: usize,
    word: usize,
}

/// An entry of the program headers.
struct Segment {
    kind: u32,
    addresses: Range<usize>,
}

impl Module {
    #[cold]
    pub fn describe(mapping: Mapping, memory: &impl Memory) -> Self {
        let _uncancellable = clprof_os::thread::Uncancellable::begin();
        let name = memory.terminated(mapping.name).unwrap_or_default();
        let is_executable = name.is_empty();
        let headers = headers(mapping, is_executable, memory).filter(|_| usize::BITS == 64);
        let segments = headers.and_then(|it| segments(it, mapping, memory)).unwrap_or_default();
        let of_kind = |kind| {
            segments.iter().filter(move |segment| segment.kind == kind).map(|s| s.addresses.clone())
        };
        let loaded_end = |address| Some(of_kind(libc::PT_LOAD).find(|s| s.contains(&address))?.end);
        let build_id = of_kind(libc::PT_NOTE)
            .filter(|notes| loaded_end(notes.start).is_some_and(|end| notes.end <= end))
            .find_map(|notes| find_build_id(notes, memory));
        // Only the first page is sure to be readable in whatever is loaded here next.
        let signature = (build_id.as_ref().map(|id| id.start))
            .filter(|&address| !is_executable && address.wrapping_sub(mapping.start) < 4000)
            .and_then(|address| Some(Signature { address, word: memory.word(address)? }));
        let build_id = build_id.and_then(|id| memory.bytes(id.start, id.len()));
        let path = absolute_path(name);
        let identity = [mapping.start, mapping.end, signature.map_or(0, |it| it.word)];
        Self {
            mapping,
            role: role_of(&path, mapping, is_executable),
            salt: key_of(identity.map(|word| word as u64)),
            tables: (of_kind(libc::PT_GNU_EH_FRAME).next())
                .and_then(|index| Tables::find(index, loaded_end, memory)),
            build_id: build_id.map(|id| id.iter().map(|byte| format!("{byte:02x}")).collect()),
            signature,
            path,
        }
    }

    /// Whether this is the module that is now mapped there.
    #[inline]
    pub fn is(&self, mapping: Mapping, memory: &impl Memory) -> bool {
        self.mapping == mapping
            && self.signature.is_none_or(|it| memory.word(it.address) == Some(it.word))
    }

    pub fn frame(&self, address: usize) -> Frame {
        Frame {
            module: self.path.clone(),
            build_id: self.build_id.clone(),
            offset: address.wrapping_sub(self.mapping.bias) as u64,
            ..Frame::default()
        }
    }
}

fn absolute_path(name: Vec<u8>) -> String {
    let name = if name.is_empty() { b"/proc/self/exe".to_vec() } else { name };
    let path = PathBuf::from(OsString::from_vec(name));
    let is_final = path.is_absolute() && !path.starts_with("/proc");
    let path = if is_final { path } else { path.canonicalize().unwrap_or(path) };
    path.to_string_lossy().into_owned()
}

fn role_of(path: &str, mapping: Mapping, is_executable: bool) -> Role {
    let file = path.rsplit('/').next().unwrap_or_default();
    let is_ours =
        !is_executable && (mapping.start..mapping.end).contains(&(role_of as *const ()).addr());
    if is_ours || file.starts_with("libOpenCL") || file.contains("clprof_forward") {
        Role::Plumbing
    } else if file.starts_with(if is_executable { "python" } else { "libpython" }) {
        Role::Interpreter
    } else {
        Role::Other
    }
}

/// Where a module's program headers are. The linker is asked last, because that takes its lock.
fn headers(mapping: Mapping, is_executable: bool, memory: &impl Memory) -> Option<Headers> {
    if is_executable {
        // SAFETY: `getauxval` takes an integer and has no preconditions.
        let value = |name| unsafe { libc::getauxval(name) } as usize;
        return Some(Headers { address: value(libc::AT_PHDR), count: value(libc::AT_PHNUM) });
    }
    // The offsets of `e_phoff` and `e_phnum` in a 64-bit file header.
    const OFFSET: usize = 32;
    const COUNT: usize = 56;
    let by_file_header = || {
        (memory.array(mapping.start)? == *b"\x7fELF\x02").then_some(())?;
        let offset = memory.word(mapping.start + OFFSET)?;
        let count = u16::from_ne_bytes(memory.array(mapping.start + COUNT)?);
        // `patchelf` may move the headers to the file's end, where an offset is not an address.
        (offset < 4096).then_some(Headers { address: mapping.start + offset, count: count.into() })
    };
    by_file_header().or_else(|| Some(search(mapping.start)?.1))
}

/// The segments of a module, on a 64-bit processor.
fn segments(headers: Headers, mapping: Mapping, memory: &impl Memory) -> Option<Vec<Segment>> {
    let segment = |index| {
        let entry = headers.address + index * size_of::<Elf64_Phdr>();
        let start =
            mapping.bias.wrapping_add(memory.word(entry + offset_of!(Elf64_Phdr, p_vaddr))?);
        let end = start.checked_add(memory.word(entry + offset_of!(Elf64_Phdr, p_memsz))?)?;
        Some(Segment { kind: memory.int(entry)? as u32, addresses: start..end })
    };
    (0..headers.count).map(segment).collect()
}

/// Where the GNU build id is among these notes.
fn find_build_id(mut notes: Range<usize>, memory: &impl Memory) -> Option<Range<usize>> {
    const BUILD_ID: usize = 3;
    const HEADER_BYTES: usize = 12;
    while notes.len() > HEADER_BYTES + 4 {
        let field = |index: usize| usize::try_from(memory.int(notes.start + 4 * index)?).ok();
        let (name_length, length, kind) = (field(0)?, field(1)?, field(2)?);
        let name = notes.start + HEADER_BYTES;
        let start = name + name_length.next_multiple_of(4);
        if kind == BUILD_ID && memory.array(name)? == *b"GNU\0" {
            return (start + length <= notes.end).then_some(start..start + length);
        }
        notes.start = start + length.next_multiple_of(4);
    }
    None
}
