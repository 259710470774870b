//! What clprof knows of NVIDIA's code, apart from any device.
//!
//! [`ptx`] rewrites an OpenCL kernel for CUDA. A run there gives a [`Measurement`], and [`analyse`]
//! turns that into a profile, with each stall traced to its cause, and into findings.

mod blame;
mod contention;
mod diagnosis;
mod measurement;
mod profile;
pub mod ptx;
pub mod sass;

pub use diagnosis::counters::{METRICS, by_our_names};
pub use measurement::{Gpu, Measurement, Resources, Sample, Samples, Tally};

use clprof_inspection::{Hardware, Profile};
use std::collections::BTreeMap;

/// The profile, unless there are no samples, and what the counters say. `assembly` has the text of
/// the instruction at each offset, and may be empty.
pub fn analyse(
    measurement: &Measurement,
    assembly: &BTreeMap<u64, String>,
) -> anyhow::Result<(Option<Profile>, Hardware)> {
    let kernel = profile::Kernel::of(measurement, assembly)?;
    let hardware = diagnosis::diagnose(measurement, &kernel);
    Ok((Some(kernel.profile).filter(|profile| profile.samples() > 0), hardware))
}
