//! The tracks and clocks of devices and queues.

use super::flight::Likeness;
use crate::encode::device_clock::DeviceClock;
use crate::encode::lanes::Lanes;
use crate::packets::{Templates, Track};
use clprof_format::schema;
use std::cell::RefCell;
use std::rc::Rc;

pub struct Device {
    pub track: Rc<Track>,
    pub clock: RefCell<DeviceClock>,
}

pub struct Queue {
    pub fact: schema::Queue,
    pub device: Rc<Device>,
    /// Timed commands, the instants of the others, and the spans of ranges.
    pub slices: Lanes,
    pub instants: Lanes,
    pub spans: Lanes,
    /// The end of the last command: by the device's clock, and as placed.
    pub last_end: (u64, u64),
    pub templates: Templates<Likeness>,
}

impl Queue {
    pub fn new(fact: schema::Queue, device: Rc<Device>) -> Self {
        let suffix = fact.name.as_ref().map(|name| format!(": {name}")).unwrap_or_default();
        let name = format!("Queue {}{suffix}", fact.queue);
        let lanes = || Lanes::new(device.track.clone(), name.clone(), Some(fact.queue));
        Self {
            slices: lanes(),
            instants: lanes(),
            spans: lanes(),
            last_end: (0, 0),
            templates: Templates::default(),
            fact,
            device,
        }
    }
}
