//! Writes a capture, whole or not at all.

use crate::{Capture, EXTENSION, Manifest, VERSION, entries, npy};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat};
use serde::Serialize;
use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Seek, Write};
use std::mem::ManuallyDrop;
use std::os::fd::AsRawFd;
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
        // A file that has no name yet leaves nothing behind if the process is killed. Not every file
        // system has those, and naming one takes `/proc`.
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        if let Ok(file) = rustix::fs::open(folder, flags, Mode::RUSR | Mode::WUSR).map(File::from) {
            self.write_file(&file)?;
            let own = format!("/proc/self/fd/{}", file.as_raw_fd());
            let link = |path: &Path| Ok(linkat(CWD, &own, CWD, path, AtFlags::SYMLINK_FOLLOW)?);
            if let Ok(path) = self.name(folder, link) {
                return Ok(path);
            }
        }
        self.save_by_renaming(folder)
    }

    pub(crate) fn save_by_renaming(&self, folder: &Path) -> io::Result<PathBuf> {
        let file = tempfile::Builder::new().prefix(".clprof-").tempfile_in(folder)?;
        self.write_file(file.as_file())?;
        let mut unnamed = Some(file);
        self.name(folder, |path| match unnamed.take().map(|file| file.persist_noclobber(path)) {
            Some(Err(failure)) => {
                unnamed = Some(failure.file);
                Err(failure.error)
            }
            _ => Ok(()),
        })
    }

    /// Offers `give` one path after another, until it finds no file there.
    fn name(
        &self,
        folder: &Path,
        mut give: impl FnMut(&Path) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let kernel: String = self.manifest.kernel.chars().take(LONGEST_STEM).map(safe).collect();
        let mut attempt = 1_u64;
        loop {
            let suffix = if attempt == 1 { String::new() } else { format!("-{attempt}") };
            let path =
                folder.join(format!("{kernel}-{}{suffix}.{EXTENSION}", self.manifest.dispatch));
            match give(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => attempt += 1,
                result => return result.map(|()| path),
            }
        }
    }

    fn write_file(&self, file: &File) -> io::Result<()> {
        let mut out = BufWriter::new(file);
        self.write(&mut out)?;
        out.flush()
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
