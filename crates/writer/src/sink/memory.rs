//! The sink of `clprof top`. It keeps the newest part of a trace in memory, and shows each chunk to a
//! watcher as it comes.

use super::kept::OWN_SEQUENCE;
use super::{Keep, Layout, Sink, random_tag};
use crate::packets::fact_of_sink;
use clprof_format::schema::Trimmed;
use clprof_format::wire::compressed;
use clprof_options::{Names, Options};
use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Write};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const CHUNK_BYTES: u64 = 256 << 10;

/// Is given each chunk on a writer's thread, in the order of the trace. It must not block.
type Watcher = Box<dyn Fn(&Arc<[u8]>, Keep) + Send + Sync>;

/// Keeps what a file would under `--max-size`, except that a process which has ended goes altogether
/// with its last events. So its size stays flat however many processes come and go.
pub struct MemorySink {
    max_size: u64,
    compress: bool,
    next_tag: AtomicU32,
    next_sequence: AtomicU32,
    /// Whether the sink's own facts get the category of `--names clkp`.
    clkp: bool,
    store: Mutex<Store>,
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
        Self {
            max_size,
            compress: options.compress,
            next_tag: AtomicU32::new(random_tag()),
            next_sequence: AtomicU32::new(OWN_SEQUENCE + 1),
            clkp: options.names == Names::Clkp,
            store: Mutex::default(),
            watcher,
        }
    }

    /// What it holds now. The events are shared and not copied, so the writers hardly wait.
    pub fn excerpt(&self) -> Excerpt {
        Excerpt { chunks: self.store().chunks(self.clkp), compress: self.compress }
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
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
        let mut store = self.store();
        (self.watcher)(&chunk, keep);
        store.add(chunk, keep);
        if let Keep::Newest { .. } | Keep::Snapshot { .. } = keep {
            let room = self.max_size.saturating_sub(store.lasting_bytes).max(self.max_size / 2);
            store.trim(room);
        }
    }

    fn retire(&self, tag: u32, definitions: &[u64]) {
        let mut store = self.store();
        definitions.iter().for_each(|&id| store.retire(tag, id));
    }

    fn retire_process(&self, tag: u32) {
        self.store().retire_process(tag);
    }

    fn take_warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

impl Excerpt {
    /// The beginning of the trace, which describes its first process. It is empty until one has joined.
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

#[derive(Default)]
struct Store {
    /// By tag, and so in the order in which they joined.
    processes: BTreeMap<u32, Process>,
    /// What may be trimmed, oldest first.
    newest: VecDeque<Trimmable>,
    newest_bytes: u64,
    /// The size of the definitions that have not been retired.
    lasting_bytes: u64,
}

#[derive(Default)]
struct Process {
    definitions: BTreeMap<u64, Vec<Arc<[u8]>>>,
    /// Its share of the store's `lasting_bytes`.
    lasting_bytes: u64,
    status: Option<Arc<[u8]>>,
    /// Up to when its events have been trimmed, and how much of them.
    trimmed_until_ns: Option<u64>,
    trimmed_bytes: u64,
}

struct Trimmable {
    tag: u32,
    bytes: u64,
    content: Content,
}

enum Content {
    Events {
        chunk: Arc<[u8]>,
        until_ns: u64,
    },
    /// The definition with this id, which was retired after the events before it in the list.
    Definition(u64),
    /// All that is left of a process that has ended.
    Process,
}

impl Store {
    fn add(&mut self, chunk: Arc<[u8]>, keep: Keep) {
        let bytes = chunk.len() as u64;
        let (tag, id) = match keep {
            Keep::Header { tag } => (tag, Keep::OF_PROCESS),
            Keep::Definition { tag, id } => (tag, id),
            Keep::Newest { tag, until_ns } => {
                return self.add_trimmable(tag, bytes, Content::Events { chunk, until_ns });
            }
            Keep::Snapshot { tag, .. } => {
                return self.processes.entry(tag).or_default().status = Some(chunk);
            }
            Keep::Always => unreachable!("a watched sink gets definitions instead"),
        };
        let process = self.processes.entry(tag).or_default();
        process.definitions.entry(id).or_default().push(chunk);
        process.lasting_bytes += bytes;
        self.lasting_bytes += bytes;
    }

    fn add_trimmable(&mut self, tag: u32, bytes: u64, content: Content) {
        self.newest_bytes += bytes;
        self.newest.push_back(Trimmable { tag, bytes, content });
    }

    fn retire(&mut self, tag: u32, id: u64) {
        let Some(process) = self.processes.get_mut(&tag) else { return };
        let Some(chunks) = process.definitions.get(&id) else { return };
        let bytes = chunks.iter().map(|chunk| chunk.len() as u64).sum();
        process.lasting_bytes -= bytes;
        self.lasting_bytes -= bytes;
        self.add_trimmable(tag, bytes, Content::Definition(id));
    }

    fn retire_process(&mut self, tag: u32) {
        let Some(process) = self.processes.get_mut(&tag) else { return };
        let bytes = std::mem::take(&mut process.lasting_bytes);
        process.status = None;
        self.lasting_bytes -= bytes;
        self.add_trimmable(tag, bytes, Content::Process);
    }

    /// Forgets the oldest of what may be trimmed, until the rest takes at most `room` bytes.
    fn trim(&mut self, room: u64) {
        while self.newest_bytes > room
            && let Some(Trimmable { tag, bytes, content }) = self.newest.pop_front()
        {
            self.newest_bytes -= bytes;
            let Some(process) = self.processes.get_mut(&tag) else { continue };
            process.trimmed_bytes += bytes;
            match content {
                Content::Events { until_ns, .. } => process.trimmed_until_ns = Some(until_ns),
                Content::Definition(id) => drop(process.definitions.remove(&id)),
                Content::Process => drop(self.processes.remove(&tag)),
            }
        }
    }

    /// All that is kept, in the order of a trace.
    fn chunks(&self, clkp: bool) -> Vec<Arc<[u8]>> {
        let mut chunks = Vec::new();
        for (&tag, process) in &self.processes {
            chunks.extend(process.definitions.values().flatten().cloned());
            let fact = Trimmed { bytes: process.trimmed_bytes };
            let stated = |ns| fact_of_sink(tag, Some(OWN_SEQUENCE), clkp, ns, &fact).into();
            chunks.extend(process.trimmed_until_ns.map(stated));
        }
        chunks.extend(self.newest.iter().filter_map(|part| match &part.content {
            Content::Events { chunk, .. } => Some(chunk.clone()),
            _ => None,
        }));
        chunks.extend(self.processes.values().filter_map(|process| process.status.clone()));
        chunks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_size_stays_flat_while_processes_come_and_go() {
        let sink = MemorySink::new(10_000, &Options::default(), Box::new(|_, _| {}));
        sink.write(b"service", Keep::Header { tag: 0 });
        for tag in 1..=1000 {
            sink.write(&[1; 100], Keep::Header { tag });
            sink.write(&[2; 300], Keep::Definition { tag, id: 1 });
            sink.write(&[3; 400], Keep::Definition { tag, id: 2 });
            sink.write(&[4; 200], Keep::Newest { tag, until_ns: tag.into() });
            sink.write(&[5; 50], Keep::Snapshot { tag, is_last: false });
            sink.retire(tag, &[1]);
            sink.retire_process(tag);
        }
        let (excerpt, mut trace) = (sink.excerpt(), Vec::new());
        excerpt.write(&mut trace).unwrap();
        assert_eq!(excerpt.header(), b"service");
        assert!((9000..=10_200).contains(&trace.len()), "{}", trace.len());
        assert!(sink.store().processes.keys().all(|&tag| tag == 0 || tag > 990));
        assert_eq!(sink.store().lasting_bytes, 7);
    }
}
