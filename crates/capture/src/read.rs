//! Reads a capture, which may come from anyone. Nothing is unpacked or copied: the result borrows
//! the file's bytes, so it can never be larger than they are.

use crate::{Capture, Contents, Manifest, VERSION, entries, npy, validate};
use serde::Deserialize;
use std::fmt;
use std::io::Cursor;
use zip::ZipArchive;

/// The most that a manifest may take. That of a kernel with a thousand arguments takes 0.2 MiB.
const LARGEST_MANIFEST: usize = 16 << 20;
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// Where the name of a zip's first entry begins.
const FIRST_NAME_AT: usize = 30;

/// Why a file cannot be used as a capture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// It is some other kind of file.
    Foreign,
    /// It begins as a capture does, but its end is missing.
    Cut,
    /// It has this version of the format, which is later than [`VERSION`].
    Newer(u64),
    /// Its manifest has this size, which no real launch needs.
    Oversized(usize),
    /// This entry has been compressed or encrypted.
    Packed(String),
    /// It contradicts itself, in this way.
    Damaged(String),
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Foreign => write!(out, "not a capture; `clprof run --capture DIR` makes them"),
            Self::Cut => write!(out, "the capture is cut short; copy it or capture it again"),
            Self::Newer(version) => write!(
                out,
                "the capture has format {version}, and this clprof reads up to {VERSION}; \
                 use a newer clprof"
            ),
            Self::Oversized(bytes) => write!(
                out,
                "the capture is oversized: its manifest has {bytes} bytes, and the most is \
                 {LARGEST_MANIFEST}"
            ),
            Self::Packed(entry) => write!(
                out,
                "{entry} is compressed or encrypted in the capture; store it plainly, as `zip -0` does"
            ),
            Self::Damaged(why) => write!(out, "the capture is damaged: {why}"),
        }
    }
}

impl std::error::Error for Error {}

/// The two keys that every version of the manifest has.
#[derive(Deserialize)]
struct Version {
    format: String,
    version: u64,
}

struct Archive<'a> {
    file: &'a [u8],
    zip: ZipArchive<Cursor<&'a [u8]>>,
    checks_sums: bool,
    /// The bytes of the entries so far. Only entries that overlap can make it exceed the file's.
    taken: usize,
}

impl<'a> Archive<'a> {
    fn open(file: &'a [u8], checks_sums: bool) -> Result<Self, Error> {
        let name = file.get(FIRST_NAME_AT..).unwrap_or_default();
        let begins_as_ours = entries::MANIFEST.bytes().zip(name).all(|(ours, &its)| ours == its);
        match ZipArchive::new(Cursor::new(file)) {
            _ if !file.starts_with(ZIP_MAGIC) => Err(Error::Foreign),
            Ok(zip) if zip.index_for_name(entries::MANIFEST).is_some() => {
                Ok(Self { file, zip, checks_sums, taken: 0 })
            }
            _ if begins_as_ours => Err(Error::Cut),
            _ => Err(Error::Foreign),
        }
    }

    fn entry(&mut self, name: &str) -> Result<&'a [u8], Error> {
        let damaged = |why: &str| Error::Damaged(format!("{name} {why}"));
        let index = self.zip.index_for_name(name).ok_or_else(|| damaged("is missing"))?;
        let entry = self.zip.by_index_raw(index).map_err(|_| damaged("has a bad header"))?;
        if entry.compression() != zip::CompressionMethod::Stored || entry.encrypted() {
            return Err(Error::Packed(name.to_owned()));
        }
        let rest = entry.data_start().and_then(|start| self.file.get(start.try_into().ok()?..));
        let bytes = rest.and_then(|rest| rest.get(..entry.size().try_into().ok()?));
        let bytes = bytes.ok_or_else(|| damaged("is oversized: it reaches past the file's end"))?;
        self.taken += bytes.len();
        if self.taken > self.file.len() {
            return Err(damaged("overlaps another entry"));
        }
        if self.checks_sums && crc32fast::hash(bytes) != entry.crc32() {
            return Err(damaged("does not match its checksum"));
        }
        Ok(bytes)
    }

    fn manifest(&mut self) -> Result<Manifest, Error> {
        let text = self.entry(entries::MANIFEST)?;
        if text.len() > LARGEST_MANIFEST {
            return Err(Error::Oversized(text.len()));
        }
        // An editor may have put a byte order mark before it.
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let damaged = |error| Error::Damaged(format!("{}: {error}", entries::MANIFEST));
        match serde_json::from_slice(text) {
            Ok(Version { format, version }) if format != entries::FORMAT || version == 0 => {
                Err(Error::Foreign)
            }
            Ok(Version { version, .. }) if version > VERSION => Err(Error::Newer(version)),
            Ok(_) => serde_json::from_slice(text).map_err(damaged),
            Err(error) if error.is_data() => Err(Error::Foreign),
            Err(error) => Err(damaged(error)),
        }
    }

    fn array(&mut self, name: &str, bytes: u64) -> Result<&'a [u8], Error> {
        match npy::data(self.entry(name)?) {
            Some(data) if data.len() as u64 == bytes => Ok(data),
            Some(data) => Err(Error::Damaged(format!(
                "the manifest gives {name} {bytes} bytes, but it holds {}",
                data.len()
            ))),
            None => Err(Error::Damaged(format!("{name} is no NumPy array"))),
        }
    }
}

impl<'a> Capture<'a> {
    /// Reads a whole file. In the result, every index is in range and every argument lies within
    /// its memory.
    pub fn parse(file: &'a [u8]) -> Result<Self, Error> {
        Self::read(Archive::open(file, true)?)
    }

    /// As [`Self::parse`], but without the checksums, which take a pass over every byte.
    pub fn parse_without_checksums(file: &'a [u8]) -> Result<Self, Error> {
        Self::read(Archive::open(file, false)?)
    }

    fn read(mut archive: Archive<'a>) -> Result<Self, Error> {
        let manifest = archive.manifest()?;
        validate::check(&manifest).map_err(Error::Damaged)?;
        let (mut programs, mut headers, mut memories) = (Vec::new(), Vec::new(), Vec::new());
        for (index, program) in manifest.programs.iter().enumerate() {
            let name = entries::program(index, program.form);
            programs.push(name.map_or(Ok(&[][..]), |name| archive.entry(&name))?);
        }
        for index in 0..manifest.headers.len() {
            headers.push(archive.entry(&entries::header(index))?);
        }
        for (index, memory) in manifest.memories.iter().enumerate() {
            let before = archive.array(&entries::before(index), memory.bytes)?;
            let after = match memory.changed {
                true => archive.array(&entries::after(index), memory.bytes)?,
                false => before,
            };
            memories.push(Contents { before, after });
        }
        Ok(Self { manifest, programs, headers, memories })
    }
}
