//! The power, the clock and the resident memory of each device over time.

use super::svg::{Axis, Svg, Unit};
use super::{KeyEntry, WIDTH, figure};
use crate::Detail;
use clprof_analysis::Report;
use clprof_analysis::processes::Process;
use clprof_analysis::telemetry::{Sample, Telemetry};
use clprof_format::schema;
use maud::{Markup, html};

const HEIGHT: f64 = 170.0;
const THIRD_WIDTH: f64 = WIDTH / 3.0 - 16.0;
/// Neighbouring samples are merged down to about this many.
const MOST_STEPS: usize = 300;

/// One quantity of a device.
struct Plot {
    title: &'static str,
    unit: Unit,
    class: &'static str,
    value: fn(&schema::Telemetry) -> Option<u64>,
    shows_throttling: bool,
}

const PLOTS: [Plot; 3] = [
    Plot {
        title: "Power in W",
        unit: Unit::Count,
        class: "transfer",
        value: |fact| Some(fact.peak_milliwatts? / 1000),
        shows_throttling: false,
    },
    Plot {
        title: "Clock in MHz",
        unit: Unit::Count,
        class: "kernel",
        value: |fact| Some(fact.clock_mhz? as u64),
        shows_throttling: true,
    },
    Plot {
        title: "Resident memory",
        unit: Unit::Bytes,
        class: "memory",
        value: |fact| fact.resident_bytes,
        shows_throttling: false,
    },
];

pub fn all(report: &Report, detail: Detail) -> Markup {
    let of_device = |device: &Telemetry| {
        let (process, samples) = &device.samples;
        let mut steps = Vec::new();
        for chunk in samples.chunks(samples.len().div_ceil(MOST_STEPS).max(1)) {
            let mut chunk = chunk.to_vec();
            chunk.dedup_by(|later, earlier| earlier.join(later));
            steps.extend(chunk);
        }
        let whose =
            if report.telemetry.len() > 1 { format!(", {}", device.label) } else { "".into() };
        let process = &report.processes[*process];
        html! { div.thirds { @for plot in &PLOTS { (plot.draw(&steps, process, &whose)) } } }
    };
    let devices = report.telemetry.iter().filter(|device| device.samples.1.len() > 2);
    html! { @for device in devices.take(detail.rows) { (of_device(device)) } }
}

impl Plot {
    fn draw(&self, steps: &[Sample], process: &Process, whose: &str) -> Markup {
        let Some(most) = steps.iter().filter_map(|step| (self.value)(&step.fact)).max() else {
            return Markup::default();
        };
        let mut svg = Svg::new(THIRD_WIDTH, HEIGHT);
        let x = svg.x_axis(Axis::linear(Unit::Nanoseconds, process.duration_ns));
        let y = svg.y_axis(Axis::linear(self.unit, most.saturating_add(most / 8)));
        let (mut free, mut throttled) = (String::new(), String::new());
        for step in steps {
            let Some(value) = (self.value)(&step.fact) else { continue };
            let [from, to] = [step.start_ns(), step.end_ns].map(|ns| x.at(process.since_start(ns)));
            let is_throttled = self.shows_throttling && step.fact.throttled_ns > 0;
            *(if is_throttled { &mut throttled } else { &mut free }) +=
                &format!("M{from:.1} {:.1}V{:.1}H{to:.1}V{0:.1}Z", y.at(0), y.at(value));
        }
        svg.path(&format!("{} dot", self.class), &free);
        let key = (!throttled.is_empty()).then(|| {
            svg.path("leak dot", &throttled);
            KeyEntry::new("leak", "throttled")
        });
        figure(&format!("{}{whose}", self.title), key.as_slice(), svg)
    }
}
