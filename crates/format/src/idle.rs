//! The slices that show why a device was idle. `clprof run` appends them to a finished trace.
//!
//! The slices are derived from the trace and were not recorded. They have a category that the
//! reader does not know, so it skips them, and a report computes the idle time again.

use crate::perfetto::{self, event, packet, track};
use crate::schema::TAG_SHIFT;
use crate::wire::Message;

/// The category of the slices.
pub const CATEGORY: &str = "opencl.idle";

/// The sequence id of the slices. The writer numbers its sequences upwards from 2, and never
/// reaches it.
const SEQUENCE: u64 = u32::MAX as u64;

/// Queues are ranked by their ids, and all other tracks of a device last. This lies between them.
const RANK: u64 = i32::MAX as u64 - 1;

/// The track of one device's idle time.
#[derive(Clone, Copy, Debug)]
pub struct IdleTrack {
    uuid: u64,
}

impl IdleTrack {
    /// Appends the description of a track under the device's own. The writer numbers the tracks of a
    /// process upwards, so these are numbered downwards from the highest uuid that it may use.
    pub fn describe(out: &mut Vec<u8>, device_track: u64, device: u64, name: &str) -> Self {
        let uuid = (device_track | ((1 << TAG_SHIFT) - 1)).wrapping_sub(device);
        out.nested(perfetto::PACKET, |out| {
            out.number(packet::SEQUENCE_ID, SEQUENCE);
            out.nested(packet::TRACK_DESCRIPTOR, |descriptor| {
                descriptor.number(track::UUID, uuid);
                descriptor.number(track::PARENT_UUID, device_track);
                descriptor.bytes(track::NAME, name.as_bytes());
                descriptor.number(track::SIBLING_RANK, RANK);
            });
        });
        Self { uuid }
    }

    /// Appends a slice. The slices of a track must not overlap, and must come in time order.
    pub fn slice(self, out: &mut Vec<u8>, start_ns: u64, end_ns: u64, name: &str) {
        for (ns, r#type) in [(start_ns, event::BEGIN), (end_ns, event::END)] {
            out.nested(perfetto::PACKET, |out| {
                out.number(packet::TIMESTAMP, ns);
                out.number(packet::SEQUENCE_ID, SEQUENCE);
                out.nested(packet::TRACK_EVENT, |slice| {
                    slice.number(event::TYPE, r#type);
                    slice.number(event::TRACK_UUID, self.uuid);
                    if r#type == event::BEGIN {
                        slice.bytes(event::CATEGORY, CATEGORY.as_bytes());
                        slice.bytes(event::NAME, name.as_bytes());
                    }
                });
            });
        }
    }
}
