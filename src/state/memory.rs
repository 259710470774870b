//! Memory objects, and what a pointer in a command refers to.

use super::{Call, Session, lock};
use clprof_api::Function;
use clprof_format::schema::ObjectType;
use clprof_spool::record::{Changed, Created, ObjectKey};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

/// A place in a memory object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub object: ObjectKey,
    /// The offset in bytes.
    pub offset: u64,
}

/// What a command's memory argument refers to.
#[derive(Clone, Copy)]
pub struct Operand {
    /// The object, unless it is ordinary host memory or its creation was not seen.
    pub location: Option<Location>,
    /// Whether the memory lives on the host. SVM and shared USM count as the device's.
    pub is_on_host: bool,
}

/// The state of a `cl_mem`.
#[derive(Default)]
pub struct MemObject {
    bytes: AtomicU64,
    is_on_host: AtomicBool,
    /// The fields of an image's [`ImageLayout`]. They are 0 for a buffer.
    pixel_bytes: AtomicU32,
    width: AtomicU32,
    height: AtomicU32,
}

/// An image's pixels, as if no row or slice were padded.
#[derive(Clone, Copy, Default)]
pub struct ImageLayout {
    pub pixel_bytes: u32,
    pub width: u32,
    pub height: u32,
}

impl MemObject {
    pub(super) fn reset(&self, bytes: u64, is_on_host: bool) {
        self.bytes.store(bytes, Relaxed);
        self.is_on_host.store(is_on_host, Relaxed);
        self.set_layout(ImageLayout::default());
    }

    /// The size, or 0 if the object's creation was not seen.
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    pub fn is_on_host(&self) -> bool {
        self.is_on_host.load(Relaxed)
    }

    pub fn set_layout(&self, layout: ImageLayout) {
        self.pixel_bytes.store(layout.pixel_bytes, Relaxed);
        self.width.store(layout.width, Relaxed);
        self.height.store(layout.height, Relaxed);
    }

    pub fn layout(&self) -> Option<ImageLayout> {
        let [pixel_bytes, width, height] =
            [&self.pixel_bytes, &self.width, &self.height].map(|field| field.load(Relaxed));
        (pixel_bytes != 0).then_some(ImageLayout { pixel_bytes, width, height })
    }
}

/// An SVM or USM allocation.
#[derive(Clone, Copy)]
pub struct Allocation {
    pub key: ObjectKey,
    pub address: usize,
    pub bytes: usize,
    pub is_on_host: bool,
    /// The function that made it.
    pub function: Function,
    /// The flags of `clSVMAlloc`, or else 0.
    pub flags: u64,
}

/// A part of a memory object that the program has mapped.
#[derive(Clone, Copy)]
pub struct Mapping {
    /// The mapping is an object of its own in the trace, so that one that is never undone is a leak.
    key: ObjectKey,
    /// The `cl_mem`, or 0 for SVM.
    mem_object: usize,
    pub location: Option<Location>,
    pub bytes: usize,
}

/// A map by address that costs no lock while it is empty, as it is in most programs.
struct ByAddress<T> {
    is_used: AtomicBool,
    entries: Mutex<BTreeMap<usize, T>>,
}

impl<T> Default for ByAddress<T> {
    fn default() -> Self {
        Self { is_used: AtomicBool::new(false), entries: Mutex::default() }
    }
}

impl<T> ByAddress<T> {
    fn change<R>(&self, change: impl FnOnce(&mut BTreeMap<usize, T>) -> R) -> R {
        let mut entries = lock(&self.entries);
        let result = change(&mut entries);
        self.is_used.store(!entries.is_empty(), Relaxed);
        result
    }

    /// Gives `read` the last entry that starts at or before `address`, and the distance from its start.
    #[inline]
    fn last_up_to<R>(
        &self,
        address: usize,
        read: impl FnOnce(&T, usize) -> Option<R>,
    ) -> Option<R> {
        if !self.is_used.load(Relaxed) {
            return None;
        }
        let entries = lock(&self.entries);
        let (start, entry) = entries.range(..=address).next_back()?;
        read(entry, address - start)
    }
}

/// The ranges of addresses that belong to OpenCL.
#[derive(Default)]
pub struct Addresses {
    allocations: ByAddress<Allocation>,
    /// The mappings that start at each address, latest last.
    mappings: ByAddress<Vec<Mapping>>,
}

impl Addresses {
    pub fn allocate(&self, allocation: Allocation) {
        self.allocations.change(|all| all.insert(allocation.address, allocation));
    }

    pub fn free(&self, address: usize) {
        self.allocations.change(|all| all.remove(&address));
    }

    /// The addresses of all allocations, in order.
    pub fn allocated_ranges(&self) -> Vec<Range<usize>> {
        let all = lock(&self.allocations.entries);
        all.values().map(|it| it.address..it.address + it.bytes).collect()
    }

    /// The allocation that holds `address`.
    pub fn allocation(&self, address: usize) -> Option<Allocation> {
        self.allocations
            .last_up_to(address, |&found, offset| (offset < found.bytes).then_some(found))
    }

    /// Where an SVM or USM pointer points. A pointer to the start of an allocation takes no lock.
    #[inline]
    pub fn locate(&self, session: &Session, address: usize) -> Option<Location> {
        match session.objects.get(address, ObjectType::Svm) {
            Some(object) => Some(Location { object: object.key(), offset: 0 }),
            None => self.allocation(address).map(|allocation| allocation.locate(address)),
        }
    }

    /// What a pointer refers to: an allocation, a mapped `cl_mem`, or ordinary host memory.
    #[inline]
    pub fn operand(&self, session: &Session, address: usize) -> Operand {
        if let Some(allocation) = self.allocation(address) {
            let location = Some(allocation.locate(address));
            return Operand { location, is_on_host: allocation.is_on_host };
        }
        let location = self.mappings.last_up_to(address, |mappings, distance| {
            let mapping = mappings.iter().rfind(|mapping| distance < mapping.bytes)?;
            let Location { object, offset } = mapping.location?;
            // The addresses of an object that was released while it was mapped may have been reused.
            (session.objects.live(mapping.mem_object)?.key() == object)
                .then_some(Location { object, offset: offset + distance as u64 })
        });
        Operand { location, is_on_host: true }
    }

    /// Notes that `call` has mapped `bytes` from `location` at `address`. `mem_object` is 0 for SVM.
    pub fn map(
        &self,
        call: &Call,
        address: usize,
        mem_object: usize,
        location: Option<Location>,
        bytes: usize,
    ) {
        let key = call.session.objects.new_key(ObjectType::Mapping);
        let created = Created {
            key,
            parent: location.map_or(ObjectKey::NONE, |location| location.object),
            context: ObjectKey::NONE,
            bytes: bytes as u64,
            address: address as u64,
            stack: call.stack().unwrap_or(0),
            flags: Created::VIEW,
        };
        call.thread.record_reliably(call.end(), &created);
        let mapping = Mapping { key, mem_object, location, bytes };
        self.mappings.change(|all| all.entry(address).or_default().push(mapping));
    }

    /// Ends the latest mapping of `mem_object` at `address`, and gives it.
    pub fn unmap(&self, call: &Call, address: usize, mem_object: usize) -> Option<Mapping> {
        let mapping = self.mappings.change(|all| {
            let mappings = all.get_mut(&address)?;
            let index = mappings.iter().rposition(|mapping| mapping.mem_object == mem_object)?;
            let mapping = mappings.remove(index);
            if mappings.is_empty() {
                all.remove(&address);
            }
            Some(mapping)
        })?;
        let changed = Changed { key: mapping.key, change: Changed::FREED };
        call.thread.record_reliably(call.thread.now(), &changed);
        Some(mapping)
    }
}

impl Allocation {
    pub fn locate(&self, address: usize) -> Location {
        Location { object: self.key, offset: (address - self.address) as u64 }
    }
}
