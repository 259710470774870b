//! Events that are counted together on one thread.

use super::events::Event;
use perf_event_open_sys::{bindings, ioctls, perf_event_open};
use std::io;
use std::os::fd::RawFd;

/// The open events of one thread. The first is the group's leader, through which all are read.
#[derive(Debug)]
pub struct Group {
    descriptors: Vec<Descriptor>,
    /// The last reading: the number of events, the times enabled and running, then each count.
    last: Vec<u64>,
}

/// The number of words in a reading before the counts.
const HEADER: usize = 3;

/// A file descriptor with its event's id. The traced program may close descriptors that are not its
/// own and reuse their numbers. The id reveals that, so that the program's files are never read or
/// closed here.
#[derive(Debug)]
struct Descriptor {
    number: RawFd,
    id: Option<u64>,
}

impl Descriptor {
    fn id_of(number: RawFd) -> Option<u64> {
        let mut id = 0;
        // SAFETY: `PERF_EVENT_IOC_ID` writes one `u64` to `id`, and other kinds of file reject it.
        (unsafe { ioctls::ID(number, &mut id) } == 0).then_some(id)
    }

    fn get(&self) -> Option<RawFd> {
        (Self::id_of(self.number) == self.id).then_some(self.number)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if let Some(number) = self.get() {
            // SAFETY: `get` has checked that this is still the descriptor that `Group::open` made.
            unsafe { libc::close(number) };
        }
    }
}

impl Group {
    /// Opens `events` on a thread, where 0 means the calling thread. They start disabled.
    pub fn open(events: &[&Event], thread: libc::pid_t) -> io::Result<Self> {
        let mut descriptors: Vec<Descriptor> = Vec::new();
        for event in events {
            let mut attributes = bindings::perf_event_attr {
                size: size_of::<bindings::perf_event_attr>() as u32,
                type_: event.kind,
                config: event.config.into(),
                read_format: (bindings::PERF_FORMAT_GROUP
                    | bindings::PERF_FORMAT_TOTAL_TIME_ENABLED
                    | bindings::PERF_FORMAT_TOTAL_TIME_RUNNING)
                    .into(),
                ..Default::default()
            };
            attributes.set_disabled(descriptors.is_empty().into());
            attributes.set_exclude_kernel((!event.is_in_kernel()).into());
            attributes.set_exclude_hv(1);
            let leader = descriptors.first().map_or(-1, |leader| leader.number);
            let flags = bindings::PERF_FLAG_FD_CLOEXEC.into();
            // SAFETY: `perf_event_open` only accesses `attributes`, which is initialised and states
            // its own size.
            let number = unsafe { perf_event_open(&mut attributes, thread, -1, leader, flags) };
            if number < 0 {
                return Err(io::Error::last_os_error());
            }
            descriptors.push(Descriptor { number, id: Descriptor::id_of(number) });
        }
        Ok(Self { descriptors, last: vec![0; HEADER + events.len()] })
    }

    fn leader(&self) -> Option<RawFd> {
        self.descriptors.first()?.get()
    }

    /// Starts or stops counting.
    pub fn set_counting(&self, on: bool) {
        if let Some(leader) = self.leader() {
            // SAFETY: `leader` is an event's descriptor, and neither request takes a pointer.
            unsafe { if on { ioctls::ENABLE(leader, 0) } else { ioctls::DISABLE(leader, 0) } };
        }
    }

    /// Adds to `amounts` what was counted since the last call. Returns `false` if the counts are
    /// incomplete because Linux gave the hardware to other events for a while, and `None` if the
    /// program has closed the descriptor.
    pub fn add_to(&mut self, amounts: &mut [f64]) -> Option<bool> {
        let mut reading = vec![0u64; self.last.len()];
        let size = size_of_val(reading.as_slice());
        // SAFETY: `read` writes at most `size` bytes, which is the size of `reading`.
        let read = unsafe { libc::read(self.leader()?, reading.as_mut_ptr().cast(), size) };
        if read != size as isize {
            return None;
        }
        let rise = |index: usize| reading[index].saturating_sub(self.last[index]);
        for (column, amount) in amounts.iter_mut().enumerate() {
            *amount += rise(HEADER + column) as f64;
        }
        let (enabled_ns, running_ns) = (rise(1), rise(2));
        let is_complete = running_ns >= enabled_ns - enabled_ns / 100;
        self.last = reading;
        Some(is_complete)
    }
}
