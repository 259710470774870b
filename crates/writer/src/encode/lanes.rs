//! Spreads overlapping slices over sibling tracks of one name. On a single track, Perfetto would
//! silently swap the ends of slices that overlap without nesting.

use crate::packets::{Lane, Packets, Track, TrackKind};
use std::rc::Rc;

/// The most lanes that are searched for a free one. Beyond this, a new lane replaces the last, so
/// that the search stays short.
const MOST_LANES: usize = 64;

/// Tracks that Perfetto draws as one, so that slices on them may overlap.
pub struct Lanes {
    parent: Rc<Track>,
    name: String,
    rank: Option<u64>,
    lanes: Vec<TakenLane>,
}

struct TakenLane {
    lane: Lane,
    /// When its latest slice ends.
    until: u64,
}

impl Lanes {
    pub fn new(parent: Rc<Track>, name: String, rank: Option<u64>) -> Self {
        Self { parent, name, rank, lanes: Vec::new() }
    }

    /// Reserves the first lane that is free at `start`, until `end`.
    #[inline]
    pub fn take(&mut self, packets: &mut Packets, start: u64, end: u64) -> &mut Lane {
        let free = self.lanes.iter().position(|taken| taken.until <= start);
        let index = free.unwrap_or_else(|| self.add(packets));
        self.lanes[index].until = end;
        &mut self.lanes[index].lane
    }

    /// Adds a lane, and returns its index.
    #[cold]
    fn add(&mut self, packets: &mut Packets) -> usize {
        self.lanes.truncate(MOST_LANES - 1);
        let kind = TrackKind::Slices { name: &self.name, rank: self.rank };
        self.lanes.push(TakenLane { lane: Lane::new(packets.track(&self.parent, kind)), until: 0 });
        self.lanes.len() - 1
    }
}
