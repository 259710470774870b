//! Lists the counters that `--counters` accepts on each device.

use anyhow::ensure;
use clprof_client::Device;
use clprof_counters::{Backend, Preset, Target};
use clprof_options::Settings;
use clprof_output::Output;
use clprof_terminal::{WIDTH, wrap};
use clprof_text::printable;
use opencl_sys::{CL_DEVICE_NAME, CL_PLATFORM_NAME};
use std::io::{self, Write};
use std::path::PathBuf;

/// Prints each device's counters whose name contains `filter`. `cupti` names NVIDIA's library.
pub fn print(filter: &str, cupti: Option<PathBuf>) -> anyhow::Result<()> {
    let (filter, cupti) = (filter.to_lowercase(), cupti.or_else(configured_cupti));
    let devices = clprof_client::devices()?;
    ensure!(!devices.is_empty(), "there is no OpenCL device; 'clprof doctor' says why");
    let mut out = Output::create(None, &[])?;
    for (index, device) in devices.into_iter().enumerate() {
        let title = printable(&format!("Device {index}: {}", device.text(CL_DEVICE_NAME)));
        let (gap, title) = (if index == 0 { "" } else { "\n" }, out.style().bold(title));
        writeln!(out, "{gap}{title}")?;
        out.flush()?;
        match target(device).open(cupti.as_deref()) {
            Ok(backend) => list(&mut out, &*backend, &filter)?,
            Err(why) => writeln!(out, "{}", wrap("  ", &format!("No counters: {why}.")))?,
        }
    }
    out.finish()
}

/// One line for `clprof doctor` on the counters of a device, or on why it has none.
pub(crate) fn support(device: Device) -> anyhow::Result<String> {
    clprof_counters::support(&target(device), configured_cupti().as_deref())
        .map_err(anyhow::Error::msg)
}

fn target(device: Device) -> Target {
    Target::of(&device.platform_text(CL_PLATFORM_NAME), |query| device.bytes(query))
}

fn configured_cupti() -> Option<PathBuf> {
    Settings::load(None, std::env::vars_os(), []).options.cupti
}

fn list(out: &mut Output, backend: &dyn Backend, filter: &str) -> io::Result<()> {
    let counters = backend.list(&|name| name.to_lowercase().contains(filter));
    let longest = counters.iter().map(|counter| counter.name.len()).max().unwrap_or(0);
    let width = longest.clamp(10, WIDTH * 2 / 5);
    for counter in &counters {
        // Users copy the names, so a long one is never cut. Its description goes on the next line
        // instead.
        let fits = counter.name.len() <= width;
        if !fits {
            writeln!(out, "  {}", counter.name)?;
        }
        let lead = format!("  {:width$}  ", if fits { &counter.name } else { "" });
        writeln!(out, "{}", wrap(&lead, &counter.description))?;
    }
    if counters.is_empty() {
        writeln!(out, "  No counter here has '{}' in its name.", printable(filter))?;
    }
    writeln!(out)?;
    for preset in Preset::ALL {
        let names: Vec<_> = backend.preset_metrics(preset).into_iter().map(|m| m.name).collect();
        writeln!(out, "{}", wrap(&format!("  Preset {}: ", preset.name()), &names.join(", ")))?;
    }
    match backend.caveat() {
        Some(caveat) => writeln!(out, "{}", wrap("  Note: ", &format!("{caveat}."))),
        None => Ok(()),
    }
}
