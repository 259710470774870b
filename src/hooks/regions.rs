//! Address ranges: what a pointer in a transfer stands for.

use crate::session::lock;
use clprof_format::schema::Direction;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Mutex;

#[derive(Default)]
pub struct Regions {
    /// The size of each SVM and USM allocation, and whether it is in host memory.
    allocations: Mutex<BTreeMap<usize, (usize, bool)>>,
    /// The sizes of the mappings at each address, latest last.
    mappings: Mutex<FxHashMap<usize, Vec<usize>>>,
}

impl Regions {
    pub fn allocate(&self, address: usize, bytes: usize, on_host: bool) {
        lock(&self.allocations).insert(address, (bytes, on_host));
    }

    pub fn free(&self, address: usize) {
        lock(&self.allocations).remove(&address);
    }

    fn allocation(&self, address: usize) -> Option<(usize, bool)> {
        let (&start, &allocation) = lock(&self.allocations).range(..=address).next_back()?;
        (address - start < allocation.0).then_some(allocation)
    }

    /// The size of the allocation around `address`.
    pub fn allocation_bytes(&self, address: usize) -> usize {
        self.allocation(address).map_or(0, |allocation| allocation.0)
    }

    /// SVM and shared USM count as the device's.
    pub fn direction(&self, from: usize, to: usize) -> Option<Direction> {
        Some(match [from, to].map(|address| self.allocation(address).is_none_or(|found| found.1)) {
            [true, true] => Direction::HostToHost,
            [true, false] => Direction::HostToDevice,
            [false, true] => Direction::DeviceToHost,
            [false, false] => Direction::DeviceToDevice,
        })
    }

    pub fn map(&self, address: usize, bytes: usize) {
        lock(&self.mappings).entry(address).or_default().push(bytes);
    }

    pub fn mapped_bytes(&self, address: usize) -> usize {
        lock(&self.mappings).get(&address).and_then(|sizes| sizes.last().copied()).unwrap_or(0)
    }

    pub fn unmap(&self, address: usize) {
        let mut mappings = lock(&self.mappings);
        if mappings.get_mut(&address).is_some_and(|sizes| sizes.pop().is_none() || sizes.is_empty())
        {
            mappings.remove(&address);
        }
    }
}
