//! A command that has been enqueued but not written, and its links to the commands that it waits
//! for.

use super::queue::{Device, End, Queue};
use crate::encode::Output;
use crate::encode::device_clock::{Placement, Seen, Stamps};
use crate::encode::kernels::Snapshot;
use crate::encode::ranges::Range;
use crate::packets::{Definition, Span, Track};
use clprof_format::schema::{self, Class, CommandType, Ids, Names, ProgramId, State};
use clprof_spool::record::{Command, MemoryUse};
use smallvec::SmallVec;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// A list that needs no allocation at the lengths that most commands have.
type List<T> = SmallVec<[T; 4]>;

/// The state of a command whose event the program holds. Flows, Perfetto's arrows between slices,
/// lead from it to the commands that wait for it.
pub enum FlowSource {
    /// The command has not been written yet.
    Pending {
        /// The flows that will start from its slice.
        flows: Vec<u64>,
        /// The user events that hold it back, and so also the commands that wait for it.
        gates: Vec<Gate>,
    },
    /// The command's slice has been written.
    Written {
        track: Rc<Track>,
        start: u64,
        end: End,
        device: Rc<Device>,
        /// The flow from the command's call. It can be extended to one waiting command, which saves
        /// starting a new flow.
        own_flow: Option<u64>,
    },
    /// The command was written as an instant, from which no flow starts.
    Absent,
}

/// The time at which a user event was set, or 0 until then.
pub type Gate = Rc<Cell<u64>>;

/// A command in a wait list.
pub struct Wait {
    pub id: u64,
    pub source: Option<Rc<RefCell<FlowSource>>>,
    /// The flow from that command, if it had not been written when the waiting command was
    /// enqueued.
    pub flow: Option<u64>,
}

impl Wait {
    /// The flow that ends at the command that waited, which starts at `start`.
    pub fn flow_to(&self, out: &mut Output, start: u64) -> Option<u64> {
        self.flow.or_else(|| match &mut *self.source.as_ref()?.borrow_mut() {
            FlowSource::Written { track, start: earlier, own_flow, .. } if *earlier < start => {
                Some(own_flow.take().unwrap_or_else(|| out.packets.flow_from(track, *earlier)))
            }
            _ => None,
        })
    }
}

/// The memory objects of a command, as the three lists that a trace holds.
pub struct MemoryLists {
    /// The ids, then the offsets unless all are 0, then the positions unless they are 0, 1, 2 and so on.
    words: SmallVec<[u64; 6]>,
    count: u32,
    pub has_offsets: bool,
    /// A bit for each position, if the positions rise and all fit.
    pub position_bits: Option<u64>,
}

impl MemoryLists {
    #[inline(always)]
    pub fn new(uses: &[MemoryUse]) -> Self {
        let mut words = SmallVec::new();
        uses.iter().for_each(|used| words.push(used.object.id()));
        let has_offsets = uses.iter().any(|used| used.offset != 0);
        if has_offsets {
            words.extend(uses.iter().map(|used| used.offset));
        }
        if (0..).zip(uses).any(|(index, used)| used.position != index) {
            words.extend(uses.iter().map(|used| used.position));
        }
        let position_bits = uses.iter().try_fold(0, |bits: u64, used| {
            (used.position < 64 && bits >> used.position == 0).then(|| bits | 1 << used.position)
        });
        Self { words, count: uses.len() as u32, has_offsets, position_bits }
    }

    /// The ids, the offsets and the positions.
    #[inline(always)]
    fn split(&self) -> [Ids<'_>; 3] {
        let (ids, rest) = self.words.split_at(self.count as usize);
        let (offsets, positions) = rest.split_at(if self.has_offsets { ids.len() } else { 0 });
        [Ids::Given(ids), Ids::Given(offsets), Ids::Given(positions)]
    }
}

pub struct PendingCommand {
    pub command: Command,
    pub call: Span,
    /// The id of a launch's variant, as the trace has it.
    pub variant: Option<u64>,
    pub queue: Rc<RefCell<Queue>>,
    pub snapshot: Snapshot,
    pub memory: MemoryLists,
    pub ranges: Vec<Rc<Range>>,
    /// Keeps a launch's variant and source in the trace, even if the program is released first.
    pub _program: Option<Rc<Definition>>,
    /// Set if the program holds the command's event, so that later commands can wait for it.
    pub as_source: Option<Rc<RefCell<FlowSource>>>,
    pub waits_for: Vec<Wait>,
    pub user_events: Vec<u64>,
    /// The user events that held the command back, directly or by way of the commands in its wait list.
    pub gates: Vec<Gate>,
    pub has_children: bool,
}

/// What became of a command.
#[derive(Clone, Copy, Default)]
pub struct Outcome<'a> {
    pub state: State,
    pub wait_ns: Option<u64>,
    /// How many commands share its time, if any do.
    pub batch: u64,
    pub error: Option<&'a str>,
    pub reason: Option<&'a str>,
    pub site: Option<&'a str>,
}

impl PendingCommand {
    /// Calls `write` with the command's fields as the trace will have them.
    #[inline(always)]
    pub fn with_fields<T>(
        &self,
        kernel_name: &str,
        device: u64,
        outcome: Outcome,
        write: impl FnOnce(&schema::Command) -> T,
    ) -> T {
        let (record, r#type) = (&self.command, self.command.kind());
        let launch = Some(record).filter(|_| r#type == CommandType::Kernel);
        let transfer = Some(record).filter(|_| r#type.class() == Class::Transfer);
        let unless_zero = |sizes: [u64; 3]| Some(sizes).filter(|sizes| *sizes != [0; 3]);
        let (mut ranges, mut range_names, mut waits_for) = (List::new(), List::new(), List::new());
        for range in &self.ranges {
            ranges.push(range.id);
            range_names.push(range.name.as_str());
        }
        self.waits_for.iter().for_each(|wait| waits_for.push(wait.id));
        let [buffers, buffer_offsets, buffer_positions] = self.memory.split();
        write(&schema::Command {
            id: record.id,
            device,
            queue: record.queue,
            r#type,
            class: r#type.class(),
            state: outcome.state,
            kernel_name: launch.and(Some(kernel_name)),
            program: launch
                .map(|launch| launch.program)
                .filter(|&id| id != Command::UNKNOWN_PROGRAM)
                .map(ProgramId),
            variant: launch.and(self.variant),
            dimensions: launch.map(|launch| launch.dimensions.into()),
            global: launch.map(|launch| launch.global),
            local: launch.and_then(|launch| unless_zero(launch.local)),
            offset: launch.and_then(|launch| unless_zero(launch.offset)),
            weight: if record.is(Command::TIMED) { record.weight.max(1).into() } else { 1 },
            kernels: match &self.snapshot {
                Snapshot::Kernels(kernels) => Some(kernels),
                Snapshot::Nothing | Snapshot::Arguments(_) => None,
            },
            bytes: transfer.map(|transfer| transfer.bytes),
            direction: transfer.and_then(Command::direction),
            blocking: transfer.is_some_and(|transfer| transfer.is(Command::BLOCKING)),
            error: outcome.error,
            reason: outcome.reason,
            site: outcome.site,
            buffer_positions,
            range_names: Names::Given(&range_names),
            dispatch: launch.map(|launch| launch.dispatch),
            wait_ns: outcome.wait_ns,
            buffers,
            buffer_offsets,
            ranges: Ids::Given(&ranges),
            waits_for: Ids::Given(&waits_for),
            user_events: Ids::Given(&self.user_events),
            batch: outcome.batch.max(1),
            has_children: self.has_children,
        })
    }

    /// The earliest time at which the command can have started.
    #[inline]
    pub fn ready(&self) -> u64 {
        // Perfetto draws a flow only forwards in time, so a command must start after those that it waits for.
        let after_others = u64::from(!self.waits_for.is_empty());
        self.gates.iter().map(|gate| gate.get() + after_others).fold(self.call.start, u64::max)
    }

    /// The command's start and end in trace time. The offset between the clocks is an estimate that
    /// moves a little, which must not make a command overlap one that the device says it followed.
    #[inline]
    pub fn place(&self, stamps: Stamps, seen: Seen) -> Span {
        let queue = &mut *self.queue.borrow_mut();
        let Placement { start: estimate, latest } =
            queue.device.clock.borrow_mut().place(stamps, seen);
        let waited_for =
            self.waits_for.iter().filter_map(|wait| match &*wait.source.as_ref()?.borrow() {
                FlowSource::Written { end, device, .. } if Rc::ptr_eq(device, &queue.device) => {
                    Some(*end)
                }
                _ => None,
            });
        let followed =
            waited_for.chain([queue.last_end]).filter(|end| end.device_ns <= stamps.start);
        let start = followed.fold(estimate, |start, end| start.max(end.trace_ns)).min(latest);
        queue.last_end = End { device_ns: stamps.end, trace_ns: start + stamps.duration() };
        Span { start, end: queue.last_end.trace_ns }
    }
}
