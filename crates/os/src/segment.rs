//! System V shared memory.
//!
//! Unlike a file, a segment takes no descriptor and no name, and the kernel removes it when the last
//! process that maps it ends. So a program can offer one for days, and leave nothing behind however
//! it dies. Only the user who made a segment can map it.

#[cfg(not(target_os = "android"))]
use crate::memory::NOTIFIER_BYTES;
use crate::memory::Shared;
use std::io;

/// The number by which other processes find a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SegmentId(pub u32);

/// What the kernel knows of a segment.
#[derive(Clone, Copy, Debug)]
pub struct Status {
    /// How many words follow its notifier.
    pub words: usize,
    /// How many mappings it has, in all processes.
    pub mappings: u64,
}

/// Android has no such memory, and ends an app that asks for it.
#[cfg(target_os = "android")]
#[allow(missing_docs, reason = "these are the functions below")]
impl SegmentId {
    pub fn create(_words: usize) -> io::Result<(Self, Shared)> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn open(self, _least_words: usize) -> io::Result<Shared> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn status(self) -> io::Result<Status> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(not(target_os = "android"))]
impl SegmentId {
    /// Creates a segment and maps it. Its pages cost nothing until they are used.
    pub fn create(words: usize) -> io::Result<(Self, Shared)> {
        const NO_RESERVE: libc::c_int = 0o10000;
        let bytes = NOTIFIER_BYTES + 8 * words;
        // SAFETY: `shmget` takes no pointer.
        let id = unsafe { libc::shmget(libc::IPC_PRIVATE, bytes, 0o600 | NO_RESERVE) };
        let id = Self(crate::check(id)? as u32);
        let memory = id.map(words);
        // Linux keeps a removed segment, and lets others map it, for as long as it has a mapping.
        // SAFETY: `IPC_RMID` ignores the pointer.
        unsafe { libc::shmctl(id.0 as _, libc::IPC_RMID, std::ptr::null_mut()) };
        Ok((id, memory?))
    }

    /// Maps the whole segment, which must have at least this many words.
    pub fn open(self, least_words: usize) -> io::Result<Shared> {
        match self.status()?.words {
            words if words >= least_words => self.map(words),
            _ => Err(io::Error::new(io::ErrorKind::InvalidData, "it has the wrong size")),
        }
    }

    /// The segment's size and use. It fails once the segment is gone.
    pub fn status(self) -> io::Result<Status> {
        // SAFETY: all zeros is a valid `shmid_ds`, and `IPC_STAT` writes one.
        let status = unsafe {
            let mut status: libc::shmid_ds = std::mem::zeroed();
            crate::check(libc::shmctl(self.0 as _, libc::IPC_STAT, &mut status))?;
            status
        };
        let words = status.shm_segsz.saturating_sub(NOTIFIER_BYTES) / 8;
        Ok(Status { words, mappings: status.shm_nattch as _ })
    }

    fn map(self, words: usize) -> io::Result<Shared> {
        // SAFETY: a mapping at an address of the kernel's choosing disturbs no other memory.
        let start = unsafe { libc::shmat(self.0 as _, std::ptr::null(), 0) };
        if start.addr() == usize::MAX {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the mapping is new and at least a page long, the callers have the number of words
        // from the segment's size, and `munmap` detaches a segment as `shmdt` does.
        Ok(unsafe { Shared::from_mapping(start, words) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::Ordering::Relaxed;

    #[test]
    fn a_segment_lasts_as_long_as_its_mappings() {
        let (id, first) = SegmentId::create(3).unwrap();
        first.keep_from_children().unwrap();
        first.words()[2].store(42, Relaxed);
        let second = id.open(3).unwrap();
        second.keep_from_children().unwrap();
        assert_eq!((second.words()[2].load(Relaxed), id.status().unwrap().mappings), (42, 2));
        assert!(crate::procfs::segments(std::process::id()).unwrap().contains(&id));
        assert!(id.open(4).is_err());
        drop((first, second));
        assert!(id.status().is_err());
    }
}
