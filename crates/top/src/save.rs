//! Saves the last stretch of the recording as a trace.

use anyhow::{Context, Result, ensure};
use clprof_format::read::{AnyFact, Kind, Reader};
use clprof_format::schema::Process;
use clprof_options::{Options, OutputName, OutputPattern};
use clprof_output::{Output, is_trace};
use clprof_writer::sink::{Excerpt, MemorySink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub struct Saver {
    sink: Arc<MemorySink>,
    pattern: OutputPattern,
    /// Whether `--output` names a trace that is still to be written.
    is_trace_owed: AtomicBool,
}

impl Saver {
    /// Fails if `--output` names a place where no trace can be saved, so that this is known before the
    /// program starts.
    pub fn new(sink: Arc<MemorySink>, options: &Options) -> Result<Self> {
        let is_named = options.given().any(|(spec, _)| spec.name() == "output");
        let saver = Self { sink, pattern: options.output.clone(), is_trace_owed: is_named.into() };
        let path = saver.pattern.expand(&OutputName::default());
        // A name that depends on the process is not known yet.
        let other = OutputName { program: "other", pid: 1, host: "other", rank: Some(1) };
        if is_named && path == saver.pattern.expand(&other) {
            drop(create(&path)?);
        }
        Ok(saver)
    }

    /// The last stretch as it is now.
    pub fn excerpt(&self) -> Excerpt {
        self.sink.excerpt()
    }

    /// Writes the trace, and returns its path. Only the first trace of `--output` replaces a file.
    pub fn save(&self, excerpt: &Excerpt) -> Result<PathBuf> {
        let process = first_process(excerpt.header()).context("nothing is recorded yet")?;
        let (program, host) = (&process.name, &process.host);
        let wanted = self.pattern.expand(&OutputName {
            program,
            pid: process.pid,
            host,
            rank: process.rank,
        });
        let path = if self.is_trace_owed.load(Relaxed) { wanted } else { free_name(&wanted) };
        let mut out = create(&path)?;
        excerpt.write(&mut out)?;
        out.finish()?;
        self.is_trace_owed.store(false, Relaxed);
        Ok(path)
    }

    /// Writes the trace of `--output`, unless a key has done so.
    pub fn save_at_end(&self) -> Result<()> {
        let excerpt = self.excerpt();
        if self.is_trace_owed.load(Relaxed) && !excerpt.header().is_empty() {
            self.save(&excerpt)?;
        }
        Ok(())
    }
}

fn first_process(header: &[u8]) -> Option<Process> {
    let mut first = None;
    let read = Reader::default().read(header, |event| {
        if let Kind::Fact(AnyFact::Process(process)) = event.kind {
            first.get_or_insert_with(|| process.clone());
        }
    });
    read.ok().and(first)
}

fn create(path: &Path) -> Result<Output> {
    ensure!(
        path != Path::new("-") && !path.metadata().is_ok_and(|entry| !entry.is_file()),
        "'clprof top' saves to an ordinary file, which {} is not",
        path.display()
    );
    ensure!(
        !path.metadata().is_ok_and(|file| file.len() > 0) || is_trace(path),
        "refusing to overwrite {} with a trace, as it is not one; -o takes the trace's name",
        path.display()
    );
    Output::create_trace(path, &[])
}

/// `a.pftrace` if that does not exist, or else the first free one of `a-2.pftrace`, `a-3.pftrace` and so on.
fn free_name(wanted: &Path) -> PathBuf {
    let mut path = wanted.to_owned();
    for number in 2.. {
        if path.symlink_metadata().is_err() {
            break;
        }
        let mut name = wanted.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-{number}."));
        name.push(wanted.extension().unwrap_or("pftrace".as_ref()));
        path.set_file_name(name);
    }
    path
}
