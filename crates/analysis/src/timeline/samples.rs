//! Which host samples fall into the time in which the host was busy elsewhere.

use super::series::Cursor;
use super::split::{Cause, IdleSamples};
use crate::grow;
use crate::selection::Spans;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

/// A host sample, stored at its time.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sample {
    pub stack: Option<u64>,
    pub weight_ns: u64,
    pub asleep: bool,
}

/// Moves forward through the samples beside one device's idle time.
pub struct SampleMarks {
    samples: Cursor<Sample>,
    /// A bit for each sample that has been passed, which is set if the device was idle for the host.
    bits: Vec<u64>,
    passed: usize,
    error: Option<io::Error>,
}

impl SampleMarks {
    /// There is none without samples.
    pub fn new(samples: Cursor<Sample>) -> Option<Self> {
        samples.next_time().map(|_| Self { samples, bits: Vec::new(), passed: 0, error: None })
    }

    /// Takes the next piece of idle time.
    #[inline(never)]
    pub fn add(&mut self, piece: &Range<u64>, cause: Cause) {
        while self.error.is_none()
            && let Some(time) = self.samples.next_time().filter(|&time| time < piece.end)
        {
            self.error = self.samples.pop().err();
            let is_marked =
                time >= piece.start && matches!(cause, Cause::Elsewhere | Cause::HostUnknown);
            self.bits.resize(self.passed / 64 + 1, 0);
            self.bits[self.passed / 64] |= u64::from(is_marked) << (self.passed % 64);
            self.passed += 1;
        }
    }

    fn is_marked(&self, sample: usize) -> bool {
        self.bits.get(sample / 64).is_some_and(|bits| bits >> (sample % 64) & 1 != 0)
    }
}

/// Adds up, by stack, the samples of the selected time that all of the devices have marked.
pub fn while_idle(
    process: usize,
    mut samples: Cursor<Sample>,
    mut devices: Vec<SampleMarks>,
    wall: &Spans,
) -> io::Result<Vec<IdleSamples>> {
    devices.iter_mut().find_map(|device| device.error.take()).map_or(Ok(()), Err)?;
    let mut by_stack = BTreeMap::new();
    for index in 0..devices.iter().map(|device| device.passed).min().unwrap_or(0) {
        let Some((time, Sample { stack, weight_ns, asleep })) = samples.pop()? else { break };
        if wall.contains(time) && devices.iter().all(|device| device.is_marked(index)) {
            let sum = by_stack.entry(stack).or_insert(IdleSamples {
                process,
                stack,
                idle_ns: 0,
                asleep_ns: 0,
            });
            grow(&mut sum.idle_ns, weight_ns);
            grow(&mut sum.asleep_ns, if asleep { weight_ns } else { 0 });
        }
    }
    Ok(by_stack.into_values().collect())
}
