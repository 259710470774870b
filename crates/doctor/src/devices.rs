//! The checks of each device: a recorded self-test, its clock, and its counters.

use crate::checklist::Checklist;
use crate::probe::{self, Description, Task};
use crate::self_test::{LAUNCHES, Times};
use anyhow::Result;
use clprof_text::duration;
use std::ops::Range;
use std::path::Path;

/// Checks every device that `loader` finds.
pub fn check(list: &mut Checklist, loader: &Path, can_record: bool) {
    let devices = match probe::run::<Vec<Description>>(&Task::List { loader: loader.into() }) {
        Ok(devices) => devices,
        Err(why) => {
            let fix = "find the faulty driver by naming one at a time in OCL_ICD_VENDORS";
            return list.problem(format_args!("the devices cannot be listed: {why:#}"), fix);
        }
    };
    if devices.is_empty() {
        list.problem(
            "the loader finds no device",
            "mend the drivers above. A GPU also needs its kernel module, and access to \
             /dev/nvidia* or /dev/dri (the groups render and video). CUDA's loader needs a / at \
             the end of OCL_ICD_VENDORS",
        );
    }
    for (device, description) in devices.iter().enumerate() {
        let Description { name, platform, version, driver, .. } = description;
        list.section(format_args!("Device {device}: {name}"));
        list.ok(format_args!("{platform}, {version}, driver {driver}"));
        if can_record {
            self_test(list, &Task::Launch { loader: loader.into(), device }, description);
        }
        match probe::run::<String>(&Task::Counters { loader: loader.into(), device }) {
            Ok(support) => list.ok(format_args!("counters: {support}")),
            Err(why) => list.note(format_args!("counters: none, because {why:#}")),
        }
    }
}

fn self_test(list: &mut Checklist, task: &Task, device: &Description) {
    let times = match record(task) {
        Ok(times) => times,
        Err(why) => {
            let fix = match probe::run::<()>(task) {
                Err(_) => "it fails without clprof too; reinstall or update the driver",
                Ok(()) => "it works without clprof; please report this output as a bug",
            };
            return list.problem(format_args!("self-test: {why:#}"), fix);
        }
    };
    if times.kernels.len() < LAUNCHES {
        return list.problem(
            format_args!(
                "self-test: the driver gave no usable times for {} of {LAUNCHES} kernels, so a \
                 trace of this device holds its calls and objects but not its device time",
                LAUNCHES - times.kernels.len()
            ),
            "update the driver, or profile on another device",
        );
    }
    list.ok(format_args!("self-test: recorded a kernel of {}", shortest(&times.kernels)));
    if times.are_causal() {
        let resolution = device.resolution_ns.map_or("an unknown size".into(), duration);
        // A command's QUEUED timestamp is taken during its call, so the shortest call bounds the
        // error between the two clocks.
        list.ok(format_args!(
            "clock: steps of {resolution}, tied to the host's to within {}",
            shortest(&times.calls)
        ));
    } else {
        list.note(
            "clock: a kernel lies outside its launch and wait. Trust this driver's durations, but \
             not where they stand beside host calls",
        );
    }
}

fn record(task: &Task) -> Result<Times> {
    let folder = tempfile::tempdir()?;
    let trace = folder.path().join("self-test.pftrace");
    probe::record(task, &trace)?;
    Times::read(&trace)
}

fn shortest(spans: &[Range<u64>]) -> String {
    duration(spans.iter().map(|span| span.end - span.start).min().unwrap_or_default())
}
