//! The idle time of each device as slices for Perfetto, named after their cause.

use clprof_analysis::timeline::{DeviceTime, IdleStretch};
use clprof_format::idle::IdleTrack;
use std::cmp::Reverse;

/// The most slices that a trace gets. They take about 100 bytes each.
pub const MOST_SLICES: usize = 2000;

/// The packets of the longest stretches of all devices, as many as fit into `room` bytes.
pub fn packets(devices: &[DeviceTime], room: u64) -> Vec<u8> {
    let of_device = |(index, device): (usize, &DeviceTime)| -> Vec<_> {
        device.stretches.iter().map(|&stretch| (index, stretch)).collect()
    };
    let mut longest: Vec<_> = devices.iter().enumerate().flat_map(of_device).collect();
    longest.sort_by_key(|&(_, stretch)| Reverse(stretch));
    longest.truncate(MOST_SLICES);
    loop {
        let packets = encode(devices, &longest);
        if packets.len() as u64 <= room {
            return packets;
        }
        longest.truncate(longest.len() * 3 / 4);
    }
}

/// Each stretch comes with the index of its device.
fn encode(devices: &[DeviceTime], stretches: &[(usize, IdleStretch)]) -> Vec<u8> {
    let mut in_order = stretches.to_vec();
    in_order.sort_by_key(|&(index, stretch)| (index, stretch.start_ns));
    let mut out = Vec::new();
    for of_device in in_order.chunk_by(|a, b| a.0 == b.0) {
        let device = &devices[of_device[0].0];
        let is_partial = device.has_more_stretches || of_device.len() < device.stretches.len();
        let name = if is_partial { "Idle (longest gaps)" } else { "Idle" };
        let track = IdleTrack::describe(&mut out, device.track, device.device, name);
        for (_, IdleStretch { start_ns, duration_ns, cause }) in of_device {
            track.slice(&mut out, *start_ns, start_ns + duration_ns, cause.describe());
        }
    }
    out
}
