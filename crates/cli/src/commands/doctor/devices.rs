//! The checks of each device: a recorded self-test, its clock, and its counters.

use super::checklist::Checklist;
use super::examination::{self, Description, KERNEL, LAUNCHES, Task};
use anyhow::{Result, ensure};
use clprof_format::read::{Kind, State};
use clprof_text::duration;
use std::ops::Range;
use std::path::Path;

pub fn check(list: &mut Checklist, loader: &Path, can_record: bool) -> Result<()> {
    let devices = examination::run::<Vec<Description>>(&Task::List(loader.into()));
    let devices = match devices {
        Ok(devices) if !devices.is_empty() => devices,
        Ok(_) => {
            list.problem(
                "the loader finds no device",
                "mend the drivers above. A GPU also needs its kernel module, and access to \
                 /dev/nvidia* or /dev/dri (the groups render and video). CUDA's loader needs a / at \
                 the end of OCL_ICD_VENDORS",
            );
            return Ok(());
        }
        Err(why) => {
            let fix = "find the faulty driver by naming one at a time in OCL_ICD_VENDORS";
            list.problem(format_args!("the devices cannot be listed: {why:#}"), fix);
            return Ok(());
        }
    };
    for (index, device) in devices.iter().enumerate() {
        let Description { name, platform, version, driver, .. } = device;
        list.section(format_args!("Device {index}: {name}"));
        list.ok(format_args!("{platform}, {version}, driver {driver}"));
        if can_record {
            self_test(list, &Task::Launch(loader.into(), index), device);
        }
        match examination::run::<String>(&Task::Counters(loader.into(), index)) {
            Ok(support) => list.ok(format_args!("counters: {support}")),
            Err(why) => list.note(format_args!("counters: none, because {why:#}")),
        }
    }
    Ok(())
}

/// When each launch was enqueued, ran and was waited for.
#[derive(Default)]
struct Launches {
    calls: Vec<Range<u64>>,
    kernels: Vec<Range<u64>>,
    waits: Vec<Range<u64>>,
}

fn self_test(list: &mut Checklist, task: &Task, device: &Description) {
    let launches = match record(task) {
        Ok(launches) => launches,
        Err(why) => {
            let fix = match examination::run::<()>(task) {
                Err(_) => "it fails without clprof too; reinstall or update the driver",
                Ok(()) => "it works without clprof; please report this output as a bug",
            };
            return list.problem(format_args!("self-test: {why:#}"), fix);
        }
    };
    let shortest = |times: &[Range<u64>]| {
        duration(times.iter().map(|time| time.end - time.start).min().unwrap_or_default())
    };
    let Launches { calls, kernels, waits } = &launches;
    list.ok(format_args!("self-test: recorded a kernel of {}", shortest(kernels)));
    let mut each = calls.iter().zip(kernels).zip(waits);
    if each.all(|((call, kernel), wait)| call.start <= kernel.start && kernel.end <= wait.end) {
        let resolution = device.resolution_ns.map_or("an unknown size".into(), duration);
        // A command is stamped as queued during its call, which is what ties the clocks together.
        list.ok(format_args!(
            "clock: steps of {resolution}, tied to the host's to within {}",
            shortest(calls)
        ));
    } else {
        list.note(
            "clock: a kernel lies outside its launch and wait. Trust this driver's durations, but \
             not where they stand beside host calls",
        );
    }
}

fn record(task: &Task) -> Result<Launches> {
    let folder = tempfile::tempdir()?;
    let trace = folder.path().join("self-test.pftrace");
    examination::record(task, &trace)?;
    ensure!(trace.exists(), "the layer was not loaded");
    let mut seen = Launches::default();
    clprof_analysis::input::read_events(&[trace], |event| {
        let list = match (&event.kind, event.name) {
            (Kind::Call(_), "clEnqueueNDRangeKernel") => &mut seen.calls,
            (Kind::Call(_), "clFinish") => &mut seen.waits,
            (Kind::Command(it), name)
                if it.state == State::Timed && name.as_bytes() == KERNEL.to_bytes() =>
            {
                &mut seen.kernels
            }
            _ => return,
        };
        list.push(event.start_ns..event.end_ns());
    })?;
    for (what, list) in
        [("calls", &mut seen.calls), ("kernels", &mut seen.kernels), ("waits", &mut seen.waits)]
    {
        ensure!(list.len() == LAUNCHES as usize, "{} of {LAUNCHES} {what} were timed", list.len());
        list.sort_by_key(|time| time.start);
    }
    Ok(seen)
}
