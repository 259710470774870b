//! Sibling tracks of one name. Perfetto silently swaps the ends of slices that overlap on a track.

use crate::packets::{Lane, Packets, Track, TrackKind};
use std::rc::Rc;

/// With more slices at once than this, each new lane replaces the latest, so that the search for
/// a free one stays short.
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

    /// The first lane that is free from `start`, which is then taken until `end`.
    pub fn take(&mut self, packets: &mut Packets, start: u64, end: u64) -> &mut Lane {
        let index = self.lanes.iter().position(|taken| taken.until <= start).unwrap_or_else(|| {
            self.lanes.truncate(MOST_LANES - 1);
            let track = packets
                .track(&self.parent, TrackKind::Slices { name: &self.name, rank: self.rank });
            self.lanes.push(TakenLane { lane: Lane::new(track), until: 0 });
            self.lanes.len() - 1
        });
        self.lanes[index].until = end;
        &mut self.lanes[index].lane
    }
}
