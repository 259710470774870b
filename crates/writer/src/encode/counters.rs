//! Writes hardware counters: their tracks, and the values of each dispatch.

use super::Output;
use crate::packets::{Lane, On, Track, TrackKind};
use clprof_format::schema::{CounterReading, DispatchCounters};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// With `--summary-only`, only this many dispatches keep their values, so that the trace stays
/// small.
const MOST_IN_SUMMARY: u64 = 1000;

/// The track of one counter, and its latest point.
struct CounterTrack {
    lane: Lane,
    last_ns: u64,
    last: f64,
}

#[derive(Default)]
pub struct Counters {
    /// The tracks, by the device's id and the counter's name.
    tracks: FxHashMap<(u64, String), CounterTrack>,
    dispatches: u64,
    /// Counters are still sampled while recording is paused, but their tracks then show zero.
    pub paused_since: Option<u64>,
}

impl Counters {
    /// Writes the values of a dispatch. Returns a notice for the first one that a summary leaves
    /// out.
    pub fn add_dispatch(
        &mut self,
        out: &mut Output,
        ns: u64,
        fact: &DispatchCounters,
    ) -> Option<String> {
        self.dispatches += 1;
        if out.is_detailed() {
            out.packets.fact(ns, fact);
        } else if self.dispatches <= MOST_IN_SUMMARY {
            out.packets.lasting_fact(ns, fact);
        } else if self.dispatches == MOST_IN_SUMMARY + 1 {
            return Some(format!(
                "--summary-only keeps the counters of the first {MOST_IN_SUMMARY} dispatches"
            ));
        }
        None
    }

    /// Adds a point to each counter's track under `parent`, the track of `device`.
    pub fn add_values(
        &mut self,
        out: &mut Output,
        device: u64,
        parent: &Rc<Track>,
        ns: u64,
        values: Vec<CounterReading>,
    ) {
        if !out.is_detailed() {
            return;
        }
        for CounterReading { name, value, is_rate } in values {
            let CounterTrack { lane, last_ns, last } =
                self.tracks.entry((device, name)).or_insert_with_key(|(_, name)| {
                    let unit = if is_rate { "per second" } else { "" };
                    let lane =
                        Lane::new(out.packets.track(parent, TrackKind::Measure { name, unit }));
                    CounterTrack { lane, last_ns: 0, last: 0.0 }
                });
            let value = if self.paused_since.is_some_and(|since| ns > since) { 0.0 } else { value };
            if std::mem::replace(last, value) == value && *last_ns != 0 {
                continue;
            }
            // The estimate of the device clock's offset changes over time, and that must not
            // reorder the points.
            *last_ns = ns.max(*last_ns + 1);
            out.packets.measure(On::Lane(lane), *last_ns, value);
        }
    }
}
