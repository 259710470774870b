//! A command between its call and its end, and its ties to the commands that it waits for.

use super::queue::{Device, Queue};
use crate::encode::Output;
use crate::encode::device_clock::{Seen, Stamps};
use crate::encode::kernels::Captured;
use crate::encode::ranges::Range;
use crate::packets::{Particulars, Track};
use clprof_format::schema::{Argument, Category};
use clprof_spool::record::{Command, CommandType};
use std::cell::RefCell;
use std::rc::Rc;

/// A command as the tail of arrows.
pub enum Link {
    /// Not written yet; these arrows will start from its slice.
    Waiting(Vec<u64>),
    Placed {
        track: Rc<Track>,
        span: (u64, u64),
        /// The flow from its call, which can go on to one command that comes too late for an arrow.
        own_flow: Option<u64>,
        device: Rc<Device>,
        device_end: u64,
    },
    /// It has no slice.
    Absent,
}

/// A command in a wait list.
pub struct Wait {
    pub id: u64,
    pub link: Option<Rc<RefCell<Link>>>,
    /// The arrow from it, if it was still to be written when the list was given.
    pub arrow: Option<u64>,
}

impl Wait {
    /// The flow that ends at the command that waited, which starts at `start`.
    pub fn arrow_to(&self, out: &mut Output, start: u64) -> Option<u64> {
        self.arrow.or_else(|| match &mut *self.link.as_ref()?.borrow_mut() {
            Link::Placed { track, span, own_flow, .. } if span.0 < start => {
                Some(own_flow.take().unwrap_or_else(|| out.packets.arrow_from(track, span.0)))
            }
            _ => None,
        })
    }
}

pub struct InFlight {
    pub command: Command,
    pub call: (u64, u64),
    pub queue: Rc<RefCell<Queue>>,
    pub captured: Captured,
    pub ranges: Vec<Rc<Range>>,
    pub link: Option<Rc<RefCell<Link>>>,
    pub waits_for: Vec<Wait>,
    pub user_events: Vec<u64>,
}

/// All that decides the bytes of a plain command, besides its [`Particulars`].
pub type Likeness = [u64; 10];

impl InFlight {
    /// None for a command with more to it, such as a wait list.
    pub fn likeness(&self, category: Category) -> Option<Likeness> {
        let Command { kind, direction, flags, weight, bytes, name, program, global, local, .. } =
            self.command;
        let is_waited_for = |link: &Rc<RefCell<Link>>| matches!(&*link.borrow(), Link::Waiting(arrows) if !arrows.is_empty());
        let is_plain = matches!(self.captured, Captured::Nothing)
            && self.waits_for.is_empty()
            && self.user_events.is_empty()
            && !self.link.as_ref().is_some_and(is_waited_for);
        let small = u64::from_le_bytes([category as u8, kind, direction, flags as u8, 0, 0, 0, 0])
            | u64::from(weight) << 32;
        is_plain.then_some([
            small, bytes, name, program, global[0], global[1], global[2], local[0], local[1],
            local[2],
        ])
    }

    pub fn particulars(&self, out: &Output, wait_ns: Option<u64>) -> Particulars {
        let dispatch =
            (self.command.kind() == CommandType::Kernel).then_some(self.command.dispatch);
        let numbers =
            [dispatch.map(|n| (Argument::Dispatch, n)), wait_ns.map(|ns| (Argument::WaitNs, ns))];
        Particulars { flow: Some(out.packets.flow_of(self.command.id)), numbers }
    }
}

/// The command's start and end in trace time. The offset between the clocks is an estimate that
/// moves a little, which must not make a command overlap one that the device says it followed.
pub fn place(flight: &InFlight, stamps: Stamps, seen: Seen) -> (u64, u64) {
    let queue = &mut *flight.queue.borrow_mut();
    let (estimate, latest) = queue.device.clock.borrow_mut().place(stamps, seen);
    let waited_for =
        flight.waits_for.iter().filter_map(|wait| match &*wait.link.as_ref()?.borrow() {
            Link::Placed { span, device, device_end, .. } if Rc::ptr_eq(device, &queue.device) => {
                Some((*device_end, span.1))
            }
            _ => None,
        });
    let followed = waited_for.chain([queue.last_end]).filter(|before| before.0 <= stamps.start);
    let start = followed.fold(estimate, |start, before| start.max(before.1)).min(latest);
    queue.last_end = (stamps.end, start + stamps.duration());
    (start, queue.last_end.1)
}
