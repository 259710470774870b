//! Inspects a launch on an NVIDIA GPU.

use super::{Measured, Plan};
use crate::runner::Runner;
use crate::trial::Launch;
use anyhow::{Result, bail};
use clprof_capture::Capture;

pub fn measure(
    _runner: &mut Runner,
    _capture: &Capture,
    _launch: &Launch,
    _plan: &Plan,
) -> Result<Measured> {
    bail!("NVIDIA devices cannot be inspected yet")
}
