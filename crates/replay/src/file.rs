//! A capture's file, mapped into memory so that gigabytes of contents are never copied.

use anyhow::{Context, Result, ensure};
use memmap2::Mmap;
use std::fs::File;
use std::path::Path;

pub fn map(path: &Path) -> Result<Mmap> {
    let open = || {
        // Opening a pipe would wait for its other end.
        ensure!(path.metadata()?.is_file(), "it is not a regular file");
        // SAFETY: clprof never changes a capture once it has its name. If another program cuts the
        // file meanwhile, this process ends with SIGBUS.
        Ok(unsafe { Mmap::map(&File::open(path)?) }?)
    };
    open().with_context(|| format!("cannot read {}", path.display()))
}
