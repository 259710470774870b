//! Reading the traces that a command was given.

use crate::terminal;
use anyhow::Context;
use clprof_trace::read::{Event, Reader, Tail};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Gives each file in turn to `read`, with a progress bar over all of them and the file's name on
/// any error. A file that is growing is read up to the size that it had when it was opened.
pub fn read_files<T>(
    paths: &[PathBuf],
    mut read: impl FnMut(&Path, &mut dyn Read) -> anyhow::Result<T>,
) -> anyhow::Result<Vec<T>> {
    let named = |path: &Path| path.display().to_string();
    let mut total = 0;
    for path in paths {
        total += path.metadata().with_context(|| named(path))?.len();
    }
    let progress = terminal::progress(total);
    let mut read_one = |path: &Path| {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let size = if metadata.is_file() { metadata.len() } else { u64::MAX };
        read(path, &mut progress.wrap_read(file.take(size)))
    };
    paths.iter().map(|path| read_one(path).with_context(|| named(path))).collect()
}

/// Gives every event of the traces to `visit`, and says how each file ended.
pub fn read_events(paths: &[PathBuf], mut visit: impl FnMut(&Event)) -> anyhow::Result<Vec<Tail>> {
    let mut reader = Reader::default();
    read_files(paths, |_, source| Ok(reader.read(source, &mut visit)?))
}

/// What to tell the user about a file that did not end well.
pub fn tail_warning(path: &Path, tail: Tail) -> Option<String> {
    let fault = match tail {
        Tail::Whole => return None,
        Tail::Cut => "is cut short, or is still being written".to_owned(),
        Tail::Damaged(offset) => format!("is damaged at byte {offset}"),
    };
    Some(format!("{} {fault}; it was read as far as it goes", path.display()))
}
