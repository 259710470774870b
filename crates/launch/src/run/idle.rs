//! Appends to a finished trace: each device's idle gaps, so that Perfetto shows their causes, and what
//! `--inspect` found.

use clprof_analysis::Report;
use clprof_format::wire::compressed;
use clprof_options::Options;
use clprof_os::signal::without_write_signals;
use clprof_render::idle_tracks;
use std::fs::File;
use std::io::Write;
use std::path::Path;

/// A trace that no process is writing to.
pub struct FinishedTrace {
    /// The locked file. The lock keeps another run from overwriting it between the analysis and the
    /// append.
    file: File,
}

impl FinishedTrace {
    /// Opens and locks the trace. Returns `None` if it cannot be written or another run has locked
    /// it.
    pub fn open(path: &Path) -> Option<Self> {
        let file = File::options().append(true).open(path).ok()?;
        let is_taken = matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock));
        (!is_taken).then_some(Self { file })
    }

    /// Adds the gaps that `report` found, within `--max-size`. They only repeat what the trace already
    /// implies, so a full disk is no error: the file is then left as it was.
    pub fn add_idle_gaps(mut self, report: &Report, options: &Options) {
        let Ok(length) = self.file.metadata().map(|metadata| metadata.len()) else { return };
        self.append(idle_tracks::packets(&report.timeline.devices, room(length, options)), options);
    }

    /// Adds whole packets, and returns whether they fitted within `--max-size` and on the disk.
    pub fn append(&mut self, plain: Vec<u8>, options: &Options) -> bool {
        let Ok(length) = self.file.metadata().map(|metadata| metadata.len()) else { return false };
        let packed = options.compress.then(|| compressed(&plain)).flatten();
        let packets = packed.filter(|packed| packed.len() < plain.len()).unwrap_or(plain);
        let is_written = packets.len() as u64 <= room(length, options)
            && without_write_signals(|| self.file.write_all(&packets)).is_ok();
        if !is_written {
            let _ = self.file.set_len(length);
        }
        is_written
    }
}

/// What `--max-size` leaves after a file of this length.
fn room(length: u64, options: &Options) -> u64 {
    options.max_size.map_or(u64::MAX, |limit| limit.saturating_sub(length))
}
