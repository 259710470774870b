//! The sink of `clprof top`. It keeps the newest part of a trace in memory, and shows each chunk to a
//! watcher as it comes.

use super::kept::{Kept, OWN_SEQUENCE};
use super::{Keep, Layout, Sink, random_tag};
use clprof_format::wire::compressed;
use clprof_options::{Names, Options};
use std::io::{self, Write};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const CHUNK_BYTES: u64 = 256 << 10;

/// Is given each chunk on a writer's thread, in the order of the trace. It must not block.
type Watcher = Box<dyn Fn(&Arc<[u8]>, Keep) + Send + Sync>;

/// Keeps what a file would under `--max-size`.
pub struct MemorySink {
    max_size: u64,
    compress: bool,
    next_tag: AtomicU32,
    next_sequence: AtomicU32,
    kept: Mutex<Kept>,
    watcher: Watcher,
}

/// The content of a [`MemorySink`] at one moment, which is a trace by itself.
pub struct Excerpt {
    chunks: Vec<Arc<[u8]>>,
    compress: bool,
}

impl MemorySink {
    /// Keeps about `max_size` bytes.
    pub fn new(max_size: u64, options: &Options, watcher: Watcher) -> Self {
        let mut kept = Kept::default();
        kept.clkp = options.names == Names::Clkp;
        Self {
            max_size,
            compress: options.compress,
            next_tag: AtomicU32::new(random_tag()),
            next_sequence: AtomicU32::new(OWN_SEQUENCE + 1),
            kept: Mutex::new(kept),
            watcher,
        }
    }

    /// What it holds now. The events are shared and not copied, so the writers hardly wait.
    pub fn excerpt(&self) -> Excerpt {
        Excerpt { chunks: self.kept().chunks_in_memory(), compress: self.compress }
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Sink for MemorySink {
    fn layout(&self) -> Layout {
        let chunk_bytes = CHUNK_BYTES.min(self.max_size / 8) as usize;
        Layout { chunk_bytes, sorts_chunks: true, one_sequence: false }
    }

    fn is_watched(&self) -> bool {
        true
    }

    fn new_tag(&self) -> u32 {
        self.next_tag.fetch_add(1, Ordering::Relaxed)
    }

    fn new_sequence(&self) -> u32 {
        self.next_sequence.fetch_add(1, Ordering::Relaxed)
    }

    fn write(&self, chunk: &[u8], keep: Keep) {
        let chunk = Arc::from(chunk);
        let mut kept = self.kept();
        (self.watcher)(&chunk, keep);
        kept.add_in_memory(chunk, keep);
        let room = self.max_size.saturating_sub(kept.lasting_bytes()).max(self.max_size / 2);
        kept.trim(room);
    }

    fn retire(&self, tag: u32, definitions: &[u64]) {
        let mut kept = self.kept();
        definitions.iter().for_each(|&id| kept.retire(tag, id));
    }

    fn take_warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

impl Excerpt {
    /// The beginning of the trace, which describes its processes. It is empty until one has joined.
    pub fn header(&self) -> &[u8] {
        self.chunks.first().map_or(&[], |chunk| chunk)
    }

    /// Writes the trace.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.chunks.iter().try_for_each(|chunk| {
            let packed = self.compress.then(|| compressed(chunk)).flatten();
            out.write_all(packed.as_deref().filter(|it| it.len() < chunk.len()).unwrap_or(chunk))
        })
    }
}
