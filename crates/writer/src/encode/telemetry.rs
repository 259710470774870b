//! `--telemetry`: writes what the sampler reads, as facts for the report and tracks for the viewer.

use super::Output;
use crate::packets::{Lane, On, Track, TrackKind};
use clprof_format::schema::{self, Device, Process};
use clprof_telemetry::{Output as Sampled, Reading, Sampler};
use std::collections::BTreeMap;
use std::rc::Rc;

/// The telemetry of one process. The default samples nothing.
#[derive(Default)]
pub struct Telemetry {
    sampler: Option<Sampler>,
    devices: BTreeMap<u64, DeviceTracks>,
    /// Whether the sampler has sent anything, if only the reason why it cannot sample.
    has_answered: bool,
}

struct DeviceTracks {
    parent: Rc<Track>,
    lanes: BTreeMap<&'static str, Lane>,
    /// With `--summary-only`, all samples so far, and the end of the last.
    total: Option<(u64, schema::Telemetry)>,
}

impl Telemetry {
    pub fn start(&mut self, out: &mut Output, ns: u64, process: &Process) {
        match Sampler::start(process) {
            Ok(sampler) => self.sampler = Some(sampler),
            Err(error) => {
                out.notice(ns, format!("no thread can be started for telemetry: {error}"))
            }
        }
    }

    /// Samples a device from now on. Its tracks go under `parent`.
    pub fn add_device(&mut self, device: &Device, parent: &Rc<Track>) {
        let Some(sampler) = &self.sampler else { return };
        self.devices.entry(device.device).or_insert_with(|| {
            sampler.add(device);
            DeviceTracks { parent: parent.clone(), lanes: BTreeMap::new(), total: None }
        });
    }

    /// Writes the samples that have come.
    pub fn catch_up(&mut self, out: &mut Output, now: u64) {
        let sampled = self.sampler.as_ref().map(Sampler::take);
        self.write(out, sampled.unwrap_or_default(), now);
    }

    /// Writes the last samples.
    pub fn finish(&mut self, out: &mut Output, now: u64) {
        let sampled = self.sampler.take().map(Sampler::stop);
        self.write(out, sampled.unwrap_or_default(), now);
        if !self.devices.is_empty() && !self.has_answered {
            out.notice(
                now,
                "there is no telemetry: the program ended before the first reading".into(),
            );
        }
    }

    /// With `--summary-only`, adds the totals to a snapshot.
    pub fn write_totals(&self, out: &mut Output) {
        for (ns, total) in self.devices.values().filter_map(|device| device.total.as_ref()) {
            out.packets.fact(*ns, total);
        }
    }

    fn write(&mut self, out: &mut Output, sampled: Vec<Sampled>, now: u64) {
        self.has_answered |= !sampled.is_empty();
        for item in sampled {
            match item {
                Sampled::Setup(setup) => _ = out.lasting_fact(now, &setup),
                Sampled::Notice(message) => out.notice(now, message),
                Sampled::Sample { ns, .. } if out.paused_at.is_some_and(|since| since < ns) => {}
                Sampled::Sample { ns, fact, reading } => {
                    // The last reading is taken just after the process has ended.
                    if let Some(device) = self.devices.get_mut(&fact.device) {
                        device.add(out, ns.min(now), fact, &reading);
                    }
                }
            }
        }
    }
}

impl DeviceTracks {
    fn add(&mut self, out: &mut Output, ns: u64, fact: schema::Telemetry, reading: &Reading) {
        if !out.is_detailed() {
            match &mut self.total {
                Some((end, total)) => {
                    *end = ns;
                    total.merge(&fact);
                }
                None => self.total = Some((ns, fact)),
            }
            return;
        }
        out.packets.fact(ns, &fact);
        let number = |value: Option<u64>| value.map(|value| value as f64);
        let is_throttled = reading.throttles.as_ref().map(|reasons| !reasons.is_empty());
        let values = [
            ("power", "W", number(reading.power_milliwatts).map(|milli| milli / 1e3)),
            ("clock", "MHz", number(reading.clock_mhz)),
            ("memory clock", "MHz", number(reading.memory_clock_mhz)),
            ("temperature", "°C", number(reading.celsius)),
            ("throttled", "", is_throttled.map(f64::from)),
            (
                "resident memory",
                "MiB",
                number(fact.resident_bytes).map(|bytes| bytes / 1_048_576.0),
            ),
        ];
        for (name, unit, value) in values {
            let Some(value) = value else { continue };
            let new = || {
                let name = &format!("Device {}: {name}", fact.device);
                Lane::new(out.packets.track(&self.parent, TrackKind::Measure { name, unit }))
            };
            let lane = self.lanes.entry(name).or_insert_with(new);
            out.packets.measure(On::Lane(lane), ns, value);
        }
    }
}
