//! A kernel's floating-point rate under the roof that the device's two peaks make.

use super::svg::Svg;
use clprof_inspection::Roofline;
use clprof_text::{percent, rate};
use std::ops::Range;

const WIDTH: f64 = 380.0;
const HEIGHT: f64 = 190.0;
const COLUMNS: Range<f64> = 44.0..WIDTH - 12.0;
const ROWS: Range<f64> = HEIGHT - 36.0..6.0;

/// A logarithmic axis. Unlike those of times and sizes, it goes below 1.
struct Decades {
    powers: Range<f64>,
    pixels: Range<f64>,
}

impl Decades {
    fn at(&self, value: f64) -> f64 {
        let share = (value.log10() - self.powers.start) / (self.powers.end - self.powers.start);
        self.pixels.start + share.clamp(0.0, 1.0) * (self.pixels.end - self.pixels.start)
    }

    /// At most six powers of ten.
    fn ticks(&self) -> impl Iterator<Item = f64> {
        let powers = self.powers.start.ceil() as i32..=self.powers.end.floor() as i32;
        let stride = powers.clone().count().div_ceil(6).max(1);
        powers.step_by(stride).map(|power| 10f64.powi(power))
    }
}

/// The picture and a sentence about it. A kernel without floating-point operations has none.
pub fn draw(it: &Roofline) -> Option<(Svg, String)> {
    let (peak, bandwidth) = (it.peak_flops_per_second, it.peak_bytes_per_second);
    let achieved = it.flops / it.duration_ns * 1e9;
    if [peak, bandwidth, achieved].iter().any(|value| !value.is_finite() || *value <= 0.0) {
        return None;
    }
    let ridge = peak / bandwidth;
    // A kernel whose data stays in the caches has no traffic, and is drawn at the right edge.
    let intensity = (it.flops / it.bytes).min(ridge * 1e3);
    let roof = |intensity: f64| peak.min(intensity * bandwidth);
    let (left, right) = (intensity.min(ridge / 20.0) / 4.0, intensity.max(ridge * 6.0) * 3.0);
    let x = Decades { powers: left.log10()..right.log10(), pixels: COLUMNS };
    let bottom = roof(left).min(achieved / 8.0);
    let top = peak.max(achieved).log10() + (peak / bottom).log10() / 5.0;
    let y = Decades { powers: bottom.log10()..top, pixels: ROWS };

    let mut svg = Svg::new(WIDTH, HEIGHT);
    for tick in x.ticks() {
        svg.line("grid", [x.at(tick), ROWS.start], [x.at(tick), ROWS.end]);
        svg.label("middle", [x.at(tick), ROWS.start + 11.0], &format!("{}", tick as f32));
    }
    for tick in y.ticks() {
        svg.line("grid", [COLUMNS.start, y.at(tick)], [COLUMNS.end, y.at(tick)]);
        let label = rate(tick, "").replace(".00", "").replace(".0", "").replace("/s", "");
        svg.label("end", [COLUMNS.start - 6.0, y.at(tick)], &label);
    }
    let middle = COLUMNS.start.midpoint(COLUMNS.end);
    svg.label(
        "middle",
        [middle, HEIGHT - 8.0],
        "FLOP/s against FLOPs for each byte of device memory",
    );

    let point = |intensity: f64| format!("{:.1} {:.1}", x.at(intensity), y.at(roof(intensity)));
    let outline = format!("M{}L{}L{}", point(left), point(ridge), point(right));
    svg.path("under-roof", &format!("{outline}V{}H{}Z", ROWS.start, COLUMNS.start));
    svg.path("roof", &outline);
    svg.label("end", [COLUMNS.end - 2.0, y.at(peak) - 10.0], &rate(peak, "FLOP"));
    let slope = (left * ridge.powi(3)).powf(0.25);
    svg.label("end", [x.at(slope) - 10.0, y.at(roof(slope)) - 6.0], &rate(bandwidth, "B"));

    let centre = [x.at(intensity), y.at(achieved)];
    svg.line("limit", centre, [centre[0], y.at(roof(intensity))]);
    let label = rate(achieved, "FLOP");
    svg.circle("leak", centre, 5.0, &label);
    let (anchor, shift) = if centre[0] > middle { ("strong end", -10.0) } else { ("strong", 10.0) };
    svg.label(anchor, [centre[0] + shift, centre[1] + 9.0], &label);

    let precision = if it.is_double { "double" } else { "single" };
    let share = percent(achieved / roof(intensity));
    Some((svg, format!("{share} of the roof, in {precision} precision")))
}
