//! A backend for tests. Two counters fit in one pass, and each counts at a steady rate.

use crate::backend::{Interruption, Kind, Metric, Sample, Sampler};
use crate::{Backend, Counter, Preset, Problem, now};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// Each counter and what it counts in a nanosecond.
const RATES: [(&str, f64); 3] = [("reads", 1.0), ("writes", 2.0), ("flops", 3.0)];
const INTERVAL: Duration = Duration::from_micros(100);

#[derive(Clone, Default)]
pub struct Scripted {
    /// Set to make the next read overflow.
    pub overflow: Arc<AtomicBool>,
}

pub fn rate(name: &str) -> Option<f64> {
    RATES.into_iter().find_map(|(known, rate)| (known == name).then_some(rate))
}

impl Backend for Scripted {
    fn name(&self) -> &'static str {
        "scripted"
    }

    fn list(&self, _: &dyn Fn(&str) -> bool) -> Vec<Counter> {
        Vec::new()
    }

    fn names(&self) -> Vec<String> {
        RATES.map(|(name, _)| name.into()).into()
    }

    fn resolve(&self, name: &str) -> Option<Result<Metric, Problem>> {
        rate(name).map(|_| Ok(Metric { name: name.into(), kind: Kind::Count }))
    }

    fn preset(&self, preset: Preset) -> Vec<&'static str> {
        if preset == Preset::Memory { vec!["reads", "absent", "writes"] } else { vec!["absent"] }
    }

    fn fits(&self, metrics: &[Metric]) -> bool {
        metrics.len() <= 2
    }

    fn default_interval(&self) -> Duration {
        INTERVAL
    }

    fn shortest_interval(&self) -> Duration {
        INTERVAL
    }

    fn start(&self, metrics: &[Metric], _: Duration) -> Result<Box<dyn Sampler + '_>, Problem> {
        let rates = metrics.iter().filter_map(|metric| rate(&metric.name)).collect();
        Ok(Box::new(Steady { overflow: &self.overflow, rates, time: now() }))
    }
}

struct Steady<'a> {
    overflow: &'a AtomicBool,
    rates: Vec<f64>,
    time: i64,
}

impl Sampler for Steady<'_> {
    fn period(&self) -> Duration {
        10 * INTERVAL
    }

    fn read(&mut self, samples: &mut Vec<Sample>) -> Result<(), Interruption> {
        if self.overflow.swap(false, Ordering::Relaxed) {
            return Err(Interruption::Overflow);
        }
        let length = INTERVAL.as_nanos() as i64;
        while self.time + length <= now() {
            let amounts = self.rates.iter().map(|rate| rate * length as f64).collect();
            samples.push(Sample { start: self.time, end: self.time + length, busy: None, amounts });
            self.time += length;
        }
        Ok(())
    }
}
