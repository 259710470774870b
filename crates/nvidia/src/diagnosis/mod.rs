//! What the counters and the profile say about a launch.

pub mod counters;
mod findings;
mod limit;
mod occupancy;

use crate::Measurement;
use crate::profile::Kernel;
use clprof_inspection::Hardware;

/// The work-items of a warp.
const WARP: u32 = 32;

pub fn diagnose(measurement: &Measurement, kernel: &Kernel) -> Hardware {
    let occupancy = occupancy::of(measurement);
    let (limited_by, limit_reason) = limit::of(measurement, kernel, &occupancy).unzip();
    let mut hardware = Hardware {
        counters: counters::all(measurement, kernel),
        occupancy: Some(occupancy),
        limited_by,
        limit_reason,
        roofline: limit::roofline(measurement, kernel),
        findings: Vec::new(),
    };
    hardware.findings = findings::all(measurement, kernel, &hardware);
    hardware
}
