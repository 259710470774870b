//! Reading the traces that a command was given.

use anyhow::Context;
use clprof_format::read::{AnyFact, Event, Kind, Reader, Tail};
use clprof_format::schema::Process;
use clprof_terminal as terminal;
use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Read};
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

/// As [`read_events`], but it stops at the first error of `visit`, such as a closed pipe.
pub fn try_read_events(
    paths: &[PathBuf],
    mut visit: impl FnMut(&Event) -> anyhow::Result<()>,
) -> anyhow::Result<Vec<Tail>> {
    let (mut reader, failure) = (Reader::default(), OnceCell::new());
    let tails = read_files(paths, |_, source| {
        Ok(reader.read(Until(source, &failure), |event| {
            if failure.get().is_none()
                && let Err(error) = visit(event)
            {
                failure.get_or_init(|| error);
            }
        })?)
    });
    failure.into_inner().map_or(tails, Err)
}

/// Checks that a file is a trace, and reads no further than its first process. It must be a
/// regular file, so that it can be read again.
pub fn first_process(path: &Path) -> anyhow::Result<Process> {
    let read = || {
        anyhow::ensure!(path.metadata()?.is_file(), "not a regular file");
        let first = OnceCell::new();
        Reader::default().read(Until(File::open(path)?, &first), |event| {
            if let Kind::Fact(AnyFact::Process(process)) = event.kind {
                first.get_or_init(|| process.clone());
            }
        })?;
        Ok(first.into_inner().unwrap_or_default())
    };
    read().with_context(|| path.display().to_string())
}

/// A source that ends once the cell is set.
struct Until<'a, R, T>(R, &'a OnceCell<T>);

impl<R: Read, T> Read for Until<'_, R, T> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.1.get().is_some() { Ok(0) } else { self.0.read(into) }
    }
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
