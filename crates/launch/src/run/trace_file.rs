//! The file that a run writes its trace to.

use anyhow::{Result, ensure};
use clprof_options::{Options, OutputName};
use clprof_os::process;
use clprof_terminal as terminal;
use clprof_writer::sink::FileSink;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// An open trace file. If it is new and is dropped unused, it is removed again.
pub struct TraceFile {
    pub sink: Arc<FileSink>,
    /// Whether it is an ordinary file, which can be read back and never blocks for long.
    pub is_file: bool,
    /// The path that `--output` gave. The sink has another if a live process was writing there.
    wanted_path: PathBuf,
}

impl TraceFile {
    /// Opens the file before the program starts, so that a bad path does not waste a run. Until
    /// [`name_after`](Self::name_after) is called, the name has the pid of `clprof` in place of the
    /// program's.
    pub fn open(options: &Options, program: &OsStr) -> Result<Self> {
        let file = Self::open_at(path(options, program, std::process::id()), options, &[])?;
        ensure!(
            file.is_file || !options.fail_on_leak,
            "--fail-on-leak reads the trace back, so {} must be an ordinary file",
            file.sink.path().display()
        );
        Ok(file)
    }

    /// Opens the file for an attachment to a process. Under the default name, the trace of an earlier
    /// attachment to it is not overwritten.
    pub fn open_for_attachment(
        options: &Options,
        name: &str,
        pid: u32,
        instance: String,
    ) -> Result<Self> {
        let is_named = options.given().any(|(spec, _)| spec.name() == "output");
        let spared = if is_named { Vec::new() } else { vec![instance] };
        Self::open_at(path(options, name.as_ref(), pid), options, &spared)
    }

    fn open_at(wanted_path: PathBuf, options: &Options, spared: &[String]) -> Result<Self> {
        ensure!(
            !wanted_path.is_file() || !crate::attach::program::is_elf(&wanted_path),
            "refusing to overwrite the program {} with a trace; -o takes the trace's name",
            wanted_path.display()
        );
        let sink = Arc::new(FileSink::open(&wanted_path, options, spared)?);
        Ok(Self { is_file: sink.is_file(), sink, wanted_path })
    }

    /// Changes to the file that is named after the program's pid, if the name has a pid in it.
    pub fn name_after(&mut self, options: &Options, program: &OsStr, pid: u32) {
        let path = path(options, program, pid);
        if path != self.wanted_path
            && let Ok(renamed) = Self::open_at(path, options, &[])
        {
            *self = renamed;
        }
    }

    /// After a run that recorded nothing, moves an earlier trace of the same name aside. A script
    /// would otherwise go on to judge the earlier run in place of this one.
    pub fn set_stale_trace_aside(&self) {
        let path = self.sink.path();
        if !clprof_output::is_trace(path) {
            return;
        }
        let aside = path.with_added_extension("old");
        let outcome = match std::fs::rename(path, &aside) {
            Ok(()) => format!("it is now {}", aside.display()),
            Err(why) => format!("it cannot be moved aside: {why}"),
        };
        terminal::warn(format_args!(
            "{} held the trace of an earlier run; {outcome}",
            path.display()
        ));
    }
}

impl Drop for TraceFile {
    fn drop(&mut self) {
        // A pipe is left alone, because a writer that is blocked on it holds the sink's lock.
        if self.is_file {
            self.sink.discard_if_unused();
        }
    }
}

fn path(options: &Options, program: &OsStr, pid: u32) -> PathBuf {
    let program = &Path::new(program).file_name().unwrap_or_default().to_string_lossy();
    let (host, rank) = (&process::host(), process::mpi_rank());
    options.output.expand(&OutputName { program, pid, host, rank })
}
