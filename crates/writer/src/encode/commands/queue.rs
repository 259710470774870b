//! The tracks and clocks of devices and queues.

use super::ends::Batch;
use super::repeat::QueueTemplates;
use crate::encode::device_clock::DeviceClock;
use crate::encode::lanes::Lanes;
use crate::packets::{Definition, Track};
use clprof_format::schema;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub struct Device {
    pub name: String,
    pub track: Rc<Track>,
    pub clock: RefCell<DeviceClock>,
    /// A bit for each [`Fault`](super::faults::Fault) that the trace has told of.
    pub reported_faults: Cell<u8>,
}

impl Device {
    pub fn new(name: String, track: Rc<Track>) -> Self {
        Self { name, track, clock: RefCell::default(), reported_faults: Cell::new(0) }
    }
}

/// The end of a command on both clocks.
#[derive(Clone, Copy, Default)]
pub struct End {
    pub device_ns: u64,
    pub trace_ns: u64,
}

pub struct Queue {
    pub fact: schema::Queue,
    pub device: Rc<Device>,
    /// The tracks for timed commands, for the instants of untimed ones, and for the spans of
    /// ranges.
    pub slices: Lanes,
    pub instants: Lanes,
    pub spans: Lanes,
    /// With `--names clkp-exact`, the tracks for the waits for the queue's launches.
    pub waits: Lanes,
    /// When the last command ended.
    pub last_end: End,
    pub last_batch: Option<Batch>,
    pub templates: QueueTemplates,
    /// Keeps the queue's facts in the trace until its last command has been written.
    _definition: Option<Rc<Definition>>,
}

impl Queue {
    pub fn new(
        fact: schema::Queue,
        device: Rc<Device>,
        definition: Option<Rc<Definition>>,
    ) -> Self {
        let suffix = fact.name.as_ref().map(|name| format!(": {name}")).unwrap_or_default();
        let name = format!("Queue {}{suffix}", fact.queue);
        let lanes = || Lanes::new(device.track.clone(), name.clone(), Some(fact.queue));
        Self {
            slices: lanes(),
            instants: lanes(),
            spans: lanes(),
            waits: Lanes::new(device.track.clone(), format!("{name} waits"), None),
            last_end: End::default(),
            last_batch: None,
            templates: QueueTemplates::default(),
            _definition: definition,
            fact,
            device,
        }
    }
}
