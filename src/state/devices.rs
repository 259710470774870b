//! The ids of devices.

use super::{Thread, lock};
use crate::driver::{Handle, describe, kind};
use clprof_format::schema::{Device, ObjectType};
use clprof_spool::record::{Note, ObjectKey};
use rustc_hash::FxHashMap;
use std::sync::Mutex;

#[derive(Default)]
pub struct Devices(Mutex<FxHashMap<Identity, u64>>);

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Root {
        handle: usize,
    },
    /// A sub-device is identified by its object's key, because a driver reuses the handles of
    /// sub-devices.
    SubDevice(ObjectKey),
}

impl Devices {
    /// The id of a device. The first call for each device describes it in the trace.
    pub fn id(&self, thread: &Thread, device: Handle<kind::Device>) -> u64 {
        let identity = match thread.session.objects.get(device.address(), ObjectType::SubDevice) {
            Some(object) => Identity::SubDevice(object.key()),
            None => Identity::Root { handle: device.address() },
        };
        if let Some(&id) = lock(&self.0).get(&identity) {
            return id;
        }
        let description = describe::device(device);
        let mut ids = lock(&self.0);
        let id = ids.len() as u64;
        *ids.entry(identity).or_insert_with(|| {
            thread.define(&Note::Device(Device { device: id, ..description }));
            id
        })
    }
}
