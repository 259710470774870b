//! Sibling tracks of one name. Perfetto silently swaps the ends of slices that overlap on a track.

use crate::packets::{Lane, Packets, Track, TrackKind};
use std::rc::Rc;

/// With more slices at once than this, a lane is given up for each new one.
const MOST_LANES: usize = 64;

/// Tracks that look like one.
pub struct Lanes {
    parent: Rc<Track>,
    name: String,
    rank: Option<u64>,
    lanes: Vec<(Lane, u64)>,
}

impl Lanes {
    pub fn new(parent: Rc<Track>, name: String, rank: Option<u64>) -> Self {
        Self { parent, name, rank, lanes: Vec::new() }
    }

    /// The first lane that is free from `start`, which is then taken until `end`.
    pub fn take(&mut self, packets: &mut Packets, start: u64, end: u64) -> &mut Lane {
        let index = self.lanes.iter().position(|lane| lane.1 <= start).unwrap_or_else(|| {
            self.lanes.truncate(MOST_LANES - 1);
            let track = packets
                .track(&self.parent, TrackKind::Slices { name: &self.name, rank: self.rank });
            self.lanes.push((Lane::new(track), 0));
            self.lanes.len() - 1
        });
        let (lane, taken_until) = &mut self.lanes[index];
        *taken_until = end;
        lane
    }
}
