//! Functions, files and lines for the frames of a stack.

use addr2line::Loader;
use clprof_format::schema::Frame;
use object::{Object, ObjectSymbol, ReadCache, SymbolKind};
use rustc_hash::FxHashMap;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

const DEBUG_FOLDER: &str = "/usr/lib/debug";

/// Looks frames up in the binaries that they name, opening each once.
#[derive(Default)]
pub struct Symbols {
    /// By path and build id; none if the file is gone or is another build.
    modules: FxHashMap<(String, Option<String>), Option<Module>>,
}

struct Module {
    dwarf: Option<Loader>,
    /// By rising address.
    functions: Vec<(Range<u64>, String)>,
}

/// What one ELF file says about itself.
struct Elf {
    build_id: Option<String>,
    has_dwarf: bool,
    debug_link: Option<PathBuf>,
    functions: Vec<(Range<u64>, String)>,
}

impl Symbols {
    /// The same frames with whatever is known of them, and one more for each inlined function. A
    /// frame stays as it is if its binary is stripped, missing or another build.
    pub fn resolve(&mut self, frames: &[Frame]) -> Vec<Frame> {
        let mut resolved = Vec::new();
        for frame in frames {
            if frame.function.is_some() || frame.file.is_some() {
                resolved.push(frame.clone());
                continue;
            }
            let module = self.modules.entry((frame.module.clone(), frame.build_id.clone()));
            match module.or_insert_with(|| Module::open(frame)) {
                Some(module) => resolved.extend(module.resolve(frame)),
                None => resolved.push(frame.clone()),
            }
        }
        resolved
    }
}

impl Module {
    fn open(frame: &Frame) -> Option<Self> {
        let path = Path::new(&frame.module);
        let read = |path: PathBuf| {
            Elf::read(&path).filter(|elf| elf.build_id == frame.build_id).map(|elf| (path, elf))
        };
        let binary = read(path.to_owned());
        let separate = match &binary {
            Some((_, elf)) if elf.has_dwarf => None,
            _ => {
                let link = binary.as_ref().and_then(|(_, elf)| elf.debug_link.as_deref());
                debug_files(path, frame.build_id.as_deref(), link).into_iter().find_map(read)
            }
        };
        let (path, mut elf) = separate.or(binary)?;
        elf.functions.sort_by_key(|function| function.0.start);
        let dwarf = elf.has_dwarf.then(|| Loader::new(path).ok()).flatten();
        Some(Self { dwarf, functions: elf.functions })
    }

    fn resolve(&self, frame: &Frame) -> Vec<Frame> {
        let mut frames = Vec::new();
        if let Some(Ok(mut found)) = self.dwarf.as_ref().map(|d| d.find_frames(frame.offset)) {
            while let Ok(Some(next)) = found.next() {
                let place = next.location.as_ref();
                frames.push(Frame {
                    function: next.function.and_then(|name| Some(name.demangle().ok()?.into())),
                    file: place.and_then(|place| place.file).map(str::to_owned),
                    line: place.and_then(|place| place.line),
                    ..frame.clone()
                });
            }
        }
        let mut outermost = frames.pop().unwrap_or_else(|| frame.clone());
        outermost.function = outermost.function.or_else(|| self.symbol(frame.offset));
        frames.push(outermost);
        frames
    }

    /// The function that contains `offset`. Its size is checked, because in a stripped library the
    /// nearest exported symbol is seldom the right one.
    fn symbol(&self, offset: u64) -> Option<String> {
        let after = self.functions.partition_point(|function| function.0.start <= offset);
        let (range, name) = self.functions[..after].last()?;
        range.contains(&offset).then(|| addr2line::demangle_auto(name.into(), None).into())
    }
}

impl Elf {
    fn read(path: &Path) -> Option<Self> {
        // The path comes from a trace, and opening a pipe would block.
        let cache = ReadCache::new(path.is_file().then(|| File::open(path).ok())??);
        let file = object::File::parse(&cache).ok()?;
        let functions = (file.symbols().chain(file.dynamic_symbols()))
            .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0)
            .filter_map(|symbol| {
                let range = symbol.address()..symbol.address().checked_add(symbol.size())?;
                Some((range, symbol.name().ok()?.to_owned()))
            });
        let hexadecimal = |id: &[u8]| id.iter().map(|byte| format!("{byte:02x}")).collect();
        let link = file.gnu_debuglink().ok().flatten();
        Some(Self {
            build_id: file.build_id().ok().flatten().map(hexadecimal),
            has_dwarf: file.has_debug_symbols(),
            debug_link: link.map(|(name, _)| String::from_utf8_lossy(name).as_ref().into()),
            functions: functions.collect(),
        })
    }
}

/// The paths at which GDB would look for a separate debug file. Only a build id can prove that such
/// a file belongs to the binary.
fn debug_files(binary: &Path, build_id: Option<&str>, link: Option<&Path>) -> Vec<PathBuf> {
    let Some((head, tail)) = build_id.and_then(|id| id.split_at_checked(2)) else {
        return Vec::new();
    };
    let mut files = vec![format!("{DEBUG_FOLDER}/.build-id/{head}/{tail}.debug").into()];
    if let (Some(link), Some(folder)) = (link, binary.parent()) {
        let mirror = Path::new(DEBUG_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
        files.extend([folder.join(link), folder.join(".debug").join(link), mirror.join(link)]);
    }
    files
}
