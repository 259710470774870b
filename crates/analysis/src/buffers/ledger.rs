//! The memory objects of one process.
//!
//! A command reaches the trace only when it has ended, which may be after its buffer was freed. So a
//! freed object stays for a while, and is then retired: added to the totals and forgotten.

use super::growth::Rises;
use super::uploads::UploadWatch;
use super::{Buffer, Findings, MOST_LISTED, PeakGroup, Unused, keep_most_used};
use crate::processes::Process;
use crate::stacks::{ByStack, Share};
use crate::{Context, grow};
use clprof_api::{Domain, Function};
use clprof_format::read::{AnyFact, Class, Command, Event, Kind, State};
use clprof_format::schema::{Alloc, CommandType, Direction, ObjectType, Placement};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

const LAUNCH: Function = Function::of_row("clEnqueueNDRangeKernel");
const SET_EXEC_INFO: Function = Function::of_row("clSetKernelExecInfo");

/// How many freed objects wait for their commands.
const MOST_FREED: usize = 16_384;

/// The most kernels that a buffer names, and the most groups that are kept of retired objects.
const MOST_KERNELS: usize = 16;
const MOST_GROUPS: usize = 4096;

/// A view of a view is an image over a sub-buffer. A longer chain is a damaged trace.
const DEEPEST_VIEW: usize = 4;

#[derive(Default)]
pub struct Ledger {
    objects: FxHashMap<u64, Object>,
    /// The object that each view is of.
    parents: FxHashMap<u64, u64>,
    freed: VecDeque<u64>,
    /// The retired buffers that may still be among those listed.
    retired: Vec<Buffer>,
    retired_totals: Totals,
    /// Counts allocations and frees, to say which objects were live together.
    clock: u64,
    allocations: u64,
    live_bytes: u64,
    live_count: u64,
    peak_bytes: u64,
    peak_clock: u64,
    rises: Rises,
    pub commands_without_buffer: u64,
    /// Whether some command may have used memory that it does not name.
    hidden_uses: bool,
}

struct Object {
    buffer: Buffer,
    /// Whether its bytes are in the peak, which those of the program's own memory are not.
    counted: bool,
    allocated_at: u64,
    freed_at: Option<u64>,
    used: bool,
    stack: Option<u64>,
    uploads: UploadWatch,
}

/// Sums over objects.
#[derive(Clone, Default)]
struct Totals {
    at_peak: Groups,
    unused_at_peak: Groups,
    unused_by_stack: ByStack,
    unused: Unused,
}

/// By name, or else by type and size.
#[derive(Clone, Default)]
struct Groups(BTreeMap<(Option<String>, ObjectType, u64), PeakGroup>);

impl Ledger {
    #[inline]
    pub fn add(&mut self, event: &Event, context: &Context) {
        match &event.kind {
            Kind::Call(call) if call.command.is_some() && call.function == Some(LAUNCH) => {
                self.rises.enqueued(self.live_bytes, self.live_count);
            }
            // A kernel may then reach a buffer through a pointer, without having it as an argument.
            Kind::Call(call) if call.function == Some(SET_EXEC_INFO) => self.hidden_uses = true,
            Kind::Command(command) => self.command(event, command, context),
            Kind::Fact(AnyFact::Alloc(alloc)) => self.allocated(event.process, alloc),
            Kind::Fact(AnyFact::Free(free)) => self.free(free.id),
            Kind::Fact(AnyFact::ObjectName(named)) if named.r#type.is_memory() => {
                if let Some(object) = self.objects.get_mut(&named.id) {
                    object.buffer.name = Some(named.name.clone());
                }
            }
            _ => {}
        }
    }

    /// The buffers that may be among those listed.
    pub fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        self.objects.values().map(|object| &object.buffer).chain(&self.retired)
    }

    /// How many buffers there were.
    pub fn allocations(&self) -> u64 {
        self.allocations
    }

    /// `stated_peak` is the writer's, which also knows the allocations that the trace lacks.
    pub fn findings(&self, process: &Process, stated_peak: Option<u64>) -> Findings {
        if stated_peak.is_some_and(|stated| stated != self.peak_bytes) {
            return Findings::default();
        }
        let mut totals = self.retired_totals.clone();
        let mut objects: Vec<_> = self.objects.values().collect();
        objects.sort_by_key(|object| object.buffer.id);
        objects.into_iter().for_each(|object| totals.add(object, self.peak_clock));
        let shows_every_use = process.is_whole()
            && process.records(Domain::Sync)
            && !self.hidden_uses
            && self.commands_without_buffer == 0;
        let unused = Unused {
            allocations: totals.unused_at_peak.largest_first(),
            allocations_by_stack: totals.unused_by_stack,
            ..totals.unused
        };
        Findings {
            peak_bytes: self.peak_bytes,
            at_peak: totals.at_peak.largest_first(),
            growth: self.rises.growth(),
            unused: shows_every_use.then_some(unused),
        }
    }

    fn allocated(&mut self, process: usize, alloc: &Alloc) {
        let Alloc { id, r#type, bytes, placement, .. } = *alloc;
        if let Some(parent) = alloc.parent {
            self.parents.insert(id, parent);
        }
        // A trimmed trace states the live objects again.
        if alloc.view_of.is_some() || alloc.parent.is_some() || self.objects.contains_key(&id) {
            return;
        }
        (self.clock, self.allocations) = (self.clock + 1, self.allocations + 1);
        let buffer = Buffer {
            process,
            id,
            r#type,
            name: None,
            bytes,
            placement,
            to_device_bytes: 0,
            to_host_bytes: 0,
            launches: 0,
            kernels: Vec::new(),
            variants: Vec::new(),
        };
        let (counted, uploads) = (!alloc.host_pointer, UploadWatch::default());
        self.objects.insert(
            id,
            Object {
                buffer,
                counted,
                allocated_at: self.clock,
                freed_at: None,
                used: false,
                stack: alloc.stack,
                uploads,
            },
        );
        if counted {
            grow(&mut self.live_bytes, bytes);
            self.live_count += 1;
        }
        if self.live_bytes > self.peak_bytes {
            (self.peak_bytes, self.peak_clock) = (self.live_bytes, self.clock);
            (
                self.retired_totals.at_peak,
                self.retired_totals.unused_at_peak,
                self.retired_totals.unused_by_stack,
            ) = Default::default();
            self.rises.rose(self.live_bytes, self.live_count);
        }
    }

    fn free(&mut self, id: u64) {
        if let Some(object) = self.objects.get_mut(&id).filter(|object| object.freed_at.is_none()) {
            self.clock += 1;
            object.freed_at = Some(self.clock);
            if object.counted {
                self.live_bytes = self.live_bytes.saturating_sub(object.buffer.bytes);
                self.live_count -= 1;
            }
        }
        self.freed.push_back(id);
        if self.freed.len() > MOST_FREED
            && let Some(oldest) = self.freed.pop_front()
        {
            self.retire(oldest);
        }
    }

    fn retire(&mut self, id: u64) {
        self.parents.remove(&id);
        let Some(object) = self.objects.remove(&id) else { return };
        self.retired_totals.add(&object, self.peak_clock);
        self.retired.push(object.buffer);
        if self.retired.len() > 2 * MOST_LISTED {
            keep_most_used(&mut self.retired);
        }
    }

    /// The allocation that a view is of, or else the object itself.
    fn owner_of(&self, id: u64) -> u64 {
        if self.parents.is_empty() {
            return id;
        }
        let owners = std::iter::successors(Some(id), |id| self.parents.get(id).copied());
        owners.take(DEEPEST_VIEW).last().unwrap_or(id)
    }

    fn command(&mut self, event: &Event, command: &Command, context: &Context) {
        use CommandType::*;
        self.hidden_uses |=
            matches!(command.r#type, CommandBuffer | NativeKernel | Untraced | GenerateMipmap)
                || command.state == State::Failed;
        if command.class == Class::Kernel {
            self.rises.ran(self.live_bytes, self.live_count);
        }
        let (mut unknown, mut previous) = (false, None);
        for id in command.buffers.iter() {
            let owner = self.owner_of(id);
            let Some(object) = self.objects.get_mut(&owner) else {
                unknown = true;
                continue;
            };
            object.used = true;
            object.uploads.add(event, command, owner != id);
            // A kernel may take one buffer as both its input and its output.
            if previous.replace(owner) != Some(owner) {
                object.buffer.used_by(command, context);
            }
        }
        self.commands_without_buffer += u64::from(unknown);
    }
}

impl Buffer {
    fn used_by(&mut self, command: &Command, context: &Context) {
        if command.class == Class::Kernel {
            self.launches += 1;
            let new = |variant: &_| {
                self.variants.len() < MOST_KERNELS && !self.variants.contains(variant)
            };
            self.variants.extend(context.variants.current().filter(new));
        }
        // A migration has the size of all its objects together.
        let bytes = command.bytes.unwrap_or(0).min(self.bytes);
        match command.direction.filter(|_| command.state != State::Failed) {
            Some(Direction::HostToDevice) => grow(&mut self.to_device_bytes, bytes),
            Some(Direction::DeviceToHost) => grow(&mut self.to_host_bytes, bytes),
            _ => {}
        }
    }
}

impl Totals {
    fn add(&mut self, object: &Object, peak_clock: u64) {
        let buffer = &object.buffer;
        // The host can reach any other memory without a command, and so can a kernel through a pointer.
        let only_by_commands =
            buffer.r#type.is_mem_object() && buffer.placement == Some(Placement::Device);
        let was_live =
            object.allocated_at <= peak_clock && object.freed_at.is_none_or(|at| at > peak_clock);
        if object.counted && was_live {
            self.at_peak.add(buffer);
            if only_by_commands && !object.used {
                self.unused_at_peak.add(buffer);
                self.unused_by_stack.add(object.stack, Share::of_size(buffer.bytes));
            }
        }
        let uploads = object.uploads.unused();
        if only_by_commands && uploads.count > 0 {
            self.unused.uploads.add(&uploads);
            if self.unused.worst.as_ref().is_none_or(|worst| worst.1 < uploads.total_ns) {
                self.unused.worst = Some((buffer.clone(), uploads.total_ns));
            }
        }
    }
}

impl Groups {
    fn add(&mut self, buffer: &Buffer) {
        let Buffer { id, r#type, bytes, .. } = *buffer;
        let key = (buffer.name.clone(), r#type, if buffer.name.is_some() { 0 } else { bytes });
        if self.0.len() < MOST_GROUPS || self.0.contains_key(&key) {
            let empty = || PeakGroup { name: buffer.name.clone(), r#type, id, count: 0, bytes: 0 };
            let group = self.0.entry(key).or_insert_with(empty);
            group.count += 1;
            grow(&mut group.bytes, bytes);
        }
    }

    fn largest_first(self) -> Vec<PeakGroup> {
        let mut groups: Vec<_> = self.0.into_values().collect();
        groups.sort_by_key(|group| Reverse(group.bytes));
        groups
    }
}
