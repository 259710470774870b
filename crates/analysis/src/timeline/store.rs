//! Keeps packed records for a second pass, in bounded memory.
//!
//! In a long trace, packing and unpacking are left to other threads, which puts a second core to use.

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;

/// Records are packed and unpacked this many at a time.
pub const BLOCK_RECORDS: usize = 1024;

/// Fewer blocks than this are not worth a thread.
pub const BLOCKS_FOR_A_THREAD: usize = 128;

/// How many blocks may wait to be packed.
const MOST_WAITING: usize = 128;

/// Unpacked blocks are handed over this many at a time, because waking a thread is slow.
const HANDED_OVER: usize = 16;

/// Holds packed blocks: in memory up to a budget, then in a nameless temporary file.
pub struct Store {
    space: Arc<Mutex<Space>>,
    blocks: usize,
    /// The way to the thread that packs, once there is one.
    packer: Option<SyncSender<Block>>,
}

struct Space {
    memory_left: usize,
    file: Option<Arc<Mutex<File>>>,
    file_bytes: u64,
}

/// Some records. They are packed by the first thread that gets to them.
#[derive(Clone)]
pub struct Block(Arc<LazyLock<Packed, Box<dyn FnOnce() -> Packed + Send>>>);

enum Packed {
    Memory(Box<[u8]>),
    File { file: Arc<Mutex<File>>, offset: u64, length: usize },
}

/// A clone keeps the blocks that it is given in memory, so that they are gone when it is.
impl Clone for Store {
    fn clone(&self) -> Self {
        Self::new(usize::MAX)
    }
}

impl Store {
    pub fn new(memory_bytes: usize) -> Self {
        let space = Space { memory_left: memory_bytes, file: None, file_bytes: 0 };
        Self { space: Arc::new(Mutex::new(space)), blocks: 0, packer: None }
    }

    /// Makes a block of the bytes that `pack` returns, which it may call on another thread.
    pub fn put(&mut self, pack: impl FnOnce() -> Vec<u8> + Send + 'static) -> Block {
        self.blocks += 1;
        if self.blocks == BLOCKS_FOR_A_THREAD {
            let (packer, blocks) = mpsc::sync_channel::<Block>(MOST_WAITING);
            let work = move || blocks.iter().for_each(|block| _ = block.packed());
            self.packer = on_second_core("pack", work).then_some(packer);
        }
        let space = self.space.clone();
        let block = Block(Arc::new(LazyLock::new(Box::new(move || {
            let bytes = pack();
            lock(&space).keep(&bytes)
        }))));
        if self.packer.as_ref().is_none_or(|packer| packer.try_send(block.clone()).is_err()) {
            block.packed();
        }
        block
    }

    #[cfg(test)]
    pub fn has_file(&self) -> bool {
        lock(&self.space).file_bytes > 0
    }
}

impl Space {
    fn keep(&mut self, bytes: &[u8]) -> Packed {
        // If the file cannot be written, the block stays in memory, because a report that needs
        // more memory is better than none.
        if bytes.len() > self.memory_left
            && let Ok(packed) = self.append(bytes)
        {
            return packed;
        }
        self.memory_left = self.memory_left.saturating_sub(bytes.len());
        Packed::Memory(bytes.into())
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<Packed> {
        let shared = match &mut self.file {
            Some(file) => file,
            none => none.insert(Arc::new(Mutex::new(tempfile::tempfile()?))),
        };
        let (mut file, offset) = (lock(shared), self.file_bytes);
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(bytes)?;
        self.file_bytes += bytes.len() as u64;
        Ok(Packed::File { file: shared.clone(), offset, length: bytes.len() })
    }
}

impl Block {
    fn packed(&self) -> &Packed {
        &self.0
    }

    pub fn unpack<T: DeserializeOwned>(&self) -> io::Result<Vec<T>> {
        let unpack = |bytes: &[u8]| postcard::from_bytes(bytes).map_err(io::Error::other);
        match self.packed() {
            Packed::Memory(bytes) => unpack(bytes),
            Packed::File { file, offset, length } => {
                let (mut file, mut bytes) = (lock(file), vec![0; *length]);
                file.seek(SeekFrom::Start(*offset))?;
                file.read_exact(&mut bytes)?;
                drop(file);
                unpack(&bytes)
            }
        }
    }
}

/// The bytes of a block of these records.
pub fn pack<T: Serialize>(records: impl ExactSizeIterator<Item = T>) -> Vec<u8> {
    let output = Bytes(Vec::with_capacity(16 * records.len()));
    let mut serializer = postcard::Serializer { output };
    serializer.collect_seq(records).expect("plain records always fit a vector");
    serializer.output.0
}

/// The records of one block after another.
pub type Unpacked<T> = Box<dyn Iterator<Item = io::Result<Vec<T>>>>;

pub fn unpack_in_turn<T: DeserializeOwned + Send + 'static>(blocks: Vec<Block>) -> Unpacked<T> {
    if blocks.len() >= BLOCKS_FOR_A_THREAD {
        let ((sender, unpacked), blocks) = (mpsc::sync_channel(1), blocks.clone());
        let unpack = |blocks: &[Block]| Vec::from_iter(blocks.iter().map(Block::unpack));
        let work =
            move || _ = blocks.chunks(HANDED_OVER).try_for_each(|it| sender.send(unpack(it)));
        if on_second_core("unpack", work) {
            return Box::new(unpacked.into_iter().flatten());
        }
    }
    Box::new(blocks.into_iter().map(|block| block.unpack()))
}

/// Starts `work` on a thread of its own if there is a core for it, and says whether it did.
fn on_second_core(name: &str, work: impl FnOnce() + Send + 'static) -> bool {
    thread::available_parallelism().is_ok_and(|cores| cores.get() > 1)
        && thread::Builder::new().name(name.into()).spawn(work).is_ok()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Collects packed records a byte at a time. The library's own collectors call `memcpy` for each
/// number, which takes longer than encoding it.
struct Bytes(Vec<u8>);

impl postcard::ser_flavors::Flavor for Bytes {
    type Output = Vec<u8>;

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<Vec<u8>> {
        Ok(self.0)
    }
}
