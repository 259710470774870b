//! `--telemetry`: the energy, clocks and throttling of each device, and the memory resident on it.

mod energy;
mod series;
mod throttling;

pub use energy::{Energy, RangeEnergy};
pub use series::Sample;
pub use throttling::Throttling;

use crate::{Analysis, Context, Report, sum};
use clprof_format::read::{AnyFact, Class, Event, Kind, State};
use clprof_format::schema::TelemetrySetup;
use clprof_text::{counted, duration};
use energy::{FEWEST_INTERVALS, LongRange};
use serde::Serialize;
use series::{KernelTime, Series};
use std::collections::BTreeMap;
use std::io;
use throttling::Clocks;

/// No back end reads often enough to give a shorter range its energy.
const SHORTEST_RANGE_NS: u64 = 1_000_000_000;

/// One piece of hardware, over all the processes that used it.
#[derive(Debug, Serialize)]
pub struct Telemetry {
    pub name: String,
    /// The name, with what tells this device from others of its kind.
    pub label: String,
    pub backend: String,
    pub hardware: Option<String>,
    pub interval_ns: u64,
    /// How long it was sampled.
    pub duration_ns: u64,
    /// `None` if the device does not count energy, or was sampled too briefly.
    pub energy: Option<Energy>,
    pub peak_watts: Option<f64>,
    pub power_limit_watts: Option<f64>,
    /// The mean clock while kernels ran.
    pub clock_mhz: Option<f64>,
    pub max_clock_mhz: Option<u64>,
    pub peak_celsius: Option<u64>,
    pub throttling: Option<Throttling>,
    pub ranges: Vec<RangeEnergy>,
    pub processes: Vec<Resident>,
    /// How many processes that are not in the traces had a context on it, at least.
    pub other_processes: u64,
    #[serde(skip)]
    counts_energy: bool,
    /// For the pictures: the samples of the process that has most, and that process.
    #[serde(skip)]
    pub samples: (usize, Vec<Sample>),
}

/// The memory of one process on one device.
#[derive(Debug, Serialize)]
pub struct Resident {
    pub process: usize,
    pub device: u64,
    /// The most that the driver held for the process, with its context and code.
    pub peak_resident_bytes: Option<u64>,
}

#[derive(Default)]
pub struct TelemetryAnalysis {
    /// By process and device.
    devices: BTreeMap<(usize, u64), Sampled>,
    /// For each process, the id of its boot if it was recorded with `--telemetry`.
    boots: Vec<Option<String>>,
}

/// One device of one process.
#[derive(Default)]
struct Sampled {
    setup: Option<TelemetrySetup>,
    series: Series,
    kernels: KernelTime,
    ranges: Vec<LongRange>,
    /// Like all figures of memory, this is of the whole run whatever is selected.
    peak_resident_bytes: Option<u64>,
}

impl Analysis for TelemetryAnalysis {
    type Output = Vec<Telemetry>;

    #[inline]
    fn add(&mut self, event: &Event, context: &Context) {
        if let Kind::Fact(AnyFact::Process(fact)) = event.kind {
            let is_on = context.processes[event.process].has_option("telemetry");
            self.boots.resize(event.process, None);
            self.boots.push(is_on.then(|| format!("{} {}", fact.host, fact.boot_id)));
        } else if self.boots.get(event.process).is_some_and(Option::is_some) {
            self.add_of_sampled_process(event, context);
        }
    }

    fn snapshot(&self, context: &Context, _: &Report) -> io::Result<Vec<Telemetry>> {
        let mut by_hardware = BTreeMap::<_, Vec<_>>::new();
        for (&(process, device), sampled) in &self.devices {
            let Some(setup) = &sampled.setup else { continue };
            if context.query.selection.device.is_none_or(|wanted| wanted == device) {
                let alone = setup.hardware.is_none().then_some((process, device));
                let users = by_hardware.entry((&self.boots[process], &setup.hardware, alone));
                users.or_default().push(User { process, setup, sampled });
            }
        }
        let mut all: Vec<_> = by_hardware.values().map(|users| combine(users, context)).collect();
        all.sort_by_key(|it| (it.processes[0].process, it.processes[0].device));
        if all.len() > 1 {
            let processes = context.processes.labelled();
            for it in &mut all {
                let Resident { process, device, .. } = it.processes[0];
                it.label = format!("{device}: {}", it.name);
                if processes.len() > 1 {
                    it.label += &format!(" of {}", processes[process].label);
                }
            }
        }
        Ok(all)
    }
}

impl TelemetryAnalysis {
    fn add_of_sampled_process(&mut self, event: &Event, context: &Context) {
        let (process, span) = (event.process, event.start_ns..event.end_ns());
        match &event.kind {
            Kind::Command(launch)
                if launch.class == Class::Kernel && launch.state == State::Timed =>
            {
                let sampled = self.devices.entry((process, launch.device)).or_default();
                sampled.kernels.add(span, launch.weight.max(1));
            }
            Kind::RangeSpan(range) if event.duration_ns >= SHORTEST_RANGE_NS => {
                let sampled = self.devices.entry((process, range.device)).or_default();
                sampled.ranges.push(LongRange { name: event.name.to_owned(), id: range.id, span });
            }
            Kind::Fact(AnyFact::TelemetrySetup(setup)) => {
                self.devices.entry((process, setup.device)).or_default().setup =
                    Some(setup.clone());
            }
            Kind::Fact(AnyFact::Telemetry(fact)) => {
                let sampled = self.devices.entry((process, fact.device)).or_default();
                sampled.peak_resident_bytes = sampled.peak_resident_bytes.max(fact.resident_bytes);
                let sample = Sample { end_ns: event.start_ns, fact: fact.clone() };
                let selected = context.selector.wall(process);
                if selected.is_none_or(|selected| energy::is_inside(&sample, selected)) {
                    sampled.series.add(sample);
                }
            }
            _ => {}
        }
    }
}

/// A process that used a piece of hardware.
struct User<'a> {
    process: usize,
    setup: &'a TelemetrySetup,
    sampled: &'a Sampled,
}

impl User<'_> {
    fn samples(&self) -> &[Sample] {
        &self.sampled.series.samples
    }
}

fn combine(users: &[User], context: &Context) -> Telemetry {
    let User { process, setup, .. } = users[0];
    let device = context.processes[process].device(setup.device);
    let name = device.map_or_else(|| format!("device {}", setup.device), |it| it.name.clone());
    let facts = || users.iter().flat_map(User::samples).map(|sample| &sample.fact);
    let watts = |milliwatts: u64| milliwatts as f64 / 1e3;
    let peak_watts = facts().filter_map(|fact| fact.peak_milliwatts).max().map(watts);
    let (interval_ns, peak) = (setup.interval_ns, peak_watts.unwrap_or(0.0));
    let stretches = energy::stretches(users.iter().map(User::samples));
    let ranges = users.iter().map(|user| (&user.sampled.series, &user.sampled.ranges[..]));
    let mut clocks = Clocks::default();
    for user in users {
        let has_timeline = !context.processes[user.process].summarised;
        clocks.add(user.samples(), has_timeline.then_some(&user.sampled.kernels));
    }
    let resident = |user: &User| Resident {
        process: user.process,
        device: user.setup.device,
        peak_resident_bytes: user.sampled.peak_resident_bytes,
    };
    let most_processes = facts().filter_map(|fact| fact.processes).max().unwrap_or(0);
    let longest = users.iter().max_by_key(|user| user.samples().len());
    let pictured = longest.filter(|_| context.query.pictures);
    Telemetry {
        label: name.clone(),
        name,
        backend: setup.backend.clone(),
        hardware: setup.hardware.clone(),
        interval_ns,
        duration_ns: sum(stretches.iter().map(|stretch| stretch.fact.duration_ns)),
        energy: energy::of_run(&stretches, interval_ns, peak),
        peak_watts,
        power_limit_watts: setup.power_limit_milliwatts.map(watts),
        clock_mhz: clocks.mean_mhz(),
        max_clock_mhz: setup.max_clock_mhz,
        peak_celsius: facts().filter_map(|fact| fact.peak_celsius).max(),
        throttling: clocks.throttling(setup.max_clock_mhz),
        ranges: energy::of_ranges(ranges, interval_ns, peak),
        processes: users.iter().map(resident).collect(),
        other_processes: most_processes.saturating_sub(users.len() as u64),
        counts_energy: facts().all(|fact| fact.energy_millijoules.is_some()),
        samples: pictured.map(|user| (user.process, user.samples().into())).unwrap_or_default(),
    }
}

impl Telemetry {
    /// The warning about throttling, if it changed the times.
    pub fn warning(&self) -> Option<String> {
        self.throttling.as_ref()?.warning(&self.label)
    }

    /// What a reader must know of the energy: why there is none, or who else used it.
    pub fn remark(&self) -> Option<String> {
        let least = duration(self.interval_ns.saturating_mul(FEWEST_INTERVALS));
        match self.energy {
            None if !self.counts_energy => Some(format!("{} does not count energy.", self.label)),
            None => Some(format!("Energy needs {least} or more without a break.")),
            Some(_) if self.other_processes > 0 => Some(format!(
                "The energy of {} includes that of {}.",
                self.label,
                counted(self.other_processes, "other process")
            )),
            Some(_) => None,
        }
    }
}

/// The memory that a process had resident: the sum of its peaks on each device, if any is known.
pub fn resident_bytes(report: &Report, process: usize) -> Option<u64> {
    let peak_on = |hardware: &Telemetry| {
        let own = hardware.processes.iter().filter(|it| it.process == process);
        own.filter_map(|it| it.peak_resident_bytes).max()
    };
    report.telemetry.iter().filter_map(peak_on).reduce(u64::saturating_add)
}
