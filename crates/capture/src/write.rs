//! Writes a capture, whole or not at all.

use crate::{Capture, EXTENSION, Manifest, VERSION, entries, npy};
use serde::Serialize;
use std::io::{self, BufWriter, ErrorKind, Seek, Write};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

/// A kernel's name is cut to this in a file's name, which leaves room for the numbers after it.
const LONGEST_STEM: usize = 180;

/// The manifest behind the two keys that every version of the format has.
#[derive(Serialize)]
struct Versioned<'a> {
    format: &'static str,
    version: u64,
    #[serde(flatten)]
    manifest: &'a Manifest,
}

impl Capture<'_> {
    /// Writes `KERNEL-DISPATCH.clcap` into a folder, and gives its path. Only its owner may read
    /// it. It takes its name once it is whole, and never replaces a file: a clash adds a suffix.
    pub fn save(&self, folder: &Path) -> io::Result<PathBuf> {
        let mut file = tempfile::Builder::new().prefix(".clprof-").tempfile_in(folder)?;
        let mut out = BufWriter::new(file.as_file());
        self.write(&mut out)?;
        out.into_inner().map_err(io::IntoInnerError::into_error)?;

        let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let kernel: String = self.manifest.kernel.chars().take(LONGEST_STEM).map(safe).collect();
        let mut attempt = 1_u64;
        loop {
            let suffix = if attempt == 1 { String::new() } else { format!("-{attempt}") };
            let path =
                folder.join(format!("{kernel}-{}{suffix}.{EXTENSION}", self.manifest.dispatch));
            match file.persist_noclobber(&path) {
                Ok(_) => return Ok(path),
                Err(clash) if clash.error.kind() == ErrorKind::AlreadyExists => file = clash.file,
                Err(failure) => return Err(failure.error),
            }
            attempt += 1;
        }
    }

    /// Writes the zip.
    pub fn write(&self, out: impl Write + Seek) -> io::Result<()> {
        // A writer that is dropped after an error prints to stderr, which in the layer is the program's.
        let mut zip = ManuallyDrop::new(ZipWriter::new(out));
        let mut add = |name: &str, parts: &[&[u8]]| {
            let bytes: u64 = parts.iter().map(|part| part.len() as u64).sum();
            let options = SimpleFileOptions::default()
                .compression_method(zip::CompressionMethod::Stored)
                .unix_permissions(0o600)
                .large_file(bytes >= zip::ZIP64_BYTES_THR);
            zip.start_file(name, options)?;
            parts.iter().try_for_each(|part| zip.write_all(part))
        };
        let manifest = &self.manifest;
        let versioned = Versioned { format: entries::FORMAT, version: VERSION, manifest };
        add(entries::MANIFEST, &[&serde_json::to_vec_pretty(&versioned)?, b"\n"])?;
        for (index, (program, bytes)) in manifest.programs.iter().zip(&self.programs).enumerate() {
            if let Some(name) = entries::program(index, program.form) {
                add(&name, &[bytes])?;
            }
        }
        for (index, text) in self.headers.iter().enumerate() {
            add(&entries::header(index), &[text])?;
        }
        for (index, (memory, contents)) in manifest.memories.iter().zip(&self.memories).enumerate()
        {
            let header = npy::header(contents.before.len(), manifest.element(index));
            add(&entries::before(index), &[&header, contents.before])?;
            if memory.changed {
                add(&entries::after(index), &[&header, contents.after])?;
            }
        }
        ManuallyDrop::into_inner(zip).finish()?;
        Ok(())
    }
}
