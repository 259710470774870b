//! Hardware counters: their tracks, and the values of each dispatch.

use super::Output;
use crate::packets::{Lane, On, Track, TrackKind};
use clprof_format::schema::DispatchCounters;
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// With `--summary-only`, dispatches past this many have no values, so that space stays constant.
const MOST_IN_SUMMARY: u64 = 1000;

#[derive(Default)]
pub struct Counters {
    /// Each track with its last time and value, by device and counter.
    tracks: FxHashMap<(u64, String), (Lane, u64, f64)>,
    dispatches: u64,
    /// Sampling goes on through a pause, but the tracks do not.
    pub paused_since: Option<u64>,
}

impl Counters {
    /// Returns a notice for the first dispatch that is left out.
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

    /// Each value comes with whether it is a rate.
    pub fn add_values(
        &mut self,
        out: &mut Output,
        (device, parent): (u64, &Rc<Track>),
        ns: u64,
        values: Vec<(String, f64, bool)>,
    ) {
        if !out.is_detailed() {
            return;
        }
        for (name, value, is_rate) in values {
            let (lane, last_ns, last) =
                self.tracks.entry((device, name)).or_insert_with_key(|(_, name)| {
                    let unit = if is_rate { "per second" } else { "" };
                    (
                        Lane::new(out.packets.track(parent, TrackKind::Measure { name, unit })),
                        0,
                        0.0,
                    )
                });
            let value = if self.paused_since.is_some_and(|since| ns > since) { 0.0 } else { value };
            if std::mem::replace(last, value) == value && *last_ns != 0 {
                continue;
            }
            // The device's clock is placed by an estimate that moves, and must not reorder values.
            *last_ns = ns.max(*last_ns + 1);
            out.packets.measure(On::Lane(lane), *last_ns, value);
        }
    }
}
