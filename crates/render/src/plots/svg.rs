//! Axes and shapes in inline SVG. Colours come from the style sheet, by class.

use crate::markup::Text;
use clprof_text::{bytes, count, duration};
use maud::{Markup, html};
use std::ops::Range;

/// The room around a plot's area, for the labels of its axes.
const LEFT: f64 = 72.0;
const RIGHT: f64 = 24.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = 24.0;

/// The least room for each label along an axis.
const LABEL_WIDTH: f64 = 64.0;
const LABEL_HEIGHT: f64 = 36.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Nanoseconds,
    Bytes,
    Count,
}

/// Maps values to pixels.
#[derive(Clone, Debug)]
pub struct Axis {
    unit: Unit,
    logarithmic: bool,
    values: Range<f64>,
    pub pixels: Range<f64>,
}

impl Unit {
    fn base(self) -> f64 {
        if self == Self::Bytes { 2.0 } else { 10.0 }
    }

    /// A round value, without zeros after its point.
    fn label(self, value: f64) -> String {
        let value = value.round() as u64;
        let label = match self {
            Self::Nanoseconds => duration(value),
            Self::Bytes => bytes(value),
            Self::Count => count(value),
        };
        match label.split_once(' ') {
            _ if value == 0 => "0".into(),
            Some((number, unit)) if number.contains('.') => {
                format!("{} {unit}", number.trim_end_matches('0').trim_end_matches('.'))
            }
            _ => label,
        }
    }
}

impl Axis {
    /// From zero to `most`.
    pub fn linear(unit: Unit, most: u64) -> Self {
        Self { unit, logarithmic: false, values: 0.0..most.max(1) as f64, pixels: 0.0..1.0 }
    }

    /// Between the powers that enclose `values`.
    pub fn logarithmic(unit: Unit, values: impl Iterator<Item = u64> + Clone) -> Self {
        let power = |value: Option<u64>| (value.unwrap_or(1).max(1) as f64).log(unit.base());
        let powers = (power(values.clone().min()) - 0.05).floor().max(0.0)
            ..power(values.max()).floor() + 1.0;
        let values = unit.base().powf(powers.start)..unit.base().powf(powers.end);
        Self { unit, logarithmic: true, values, pixels: 0.0..1.0 }
    }

    pub fn over(self, pixels: Range<f64>) -> Self {
        Self { pixels, ..self }
    }

    pub fn at(&self, value: u64) -> f64 {
        self.place(value as f64)
    }

    fn place(&self, value: f64) -> f64 {
        let scale = |value: f64| if self.logarithmic { value.max(1.0).ln() } else { value };
        let (low, high) = (scale(self.values.start), scale(self.values.end));
        let share = ((scale(value) - low) / (high - low)).clamp(0.0, 1.0);
        self.pixels.start + share * (self.pixels.end - self.pixels.start)
    }

    /// Round values at least `room` apart: their pixels and labels.
    pub fn ticks(&self, room: f64) -> Vec<(f64, String)> {
        let most = ((self.pixels.end - self.pixels.start).abs() / room).floor().max(1.0);
        let (base, Range { start, end }) = (self.unit.base(), self.values.clone());
        let values: Vec<_> = if self.logarithmic {
            let stride = ((end / start).log(base).round() / most).ceil().max(1.0);
            let first = (start.log(base).round() / stride).ceil();
            (0..=most as u32).map(|tick| base.powf((first + f64::from(tick)) * stride)).collect()
        } else {
            let least = (end / most).max(1.0);
            let power = base.powf(least.log(base).floor());
            let step = [1.0, 2.0, 5.0].map(|times| power * times).into_iter().find(|&s| s >= least);
            let step = step.unwrap_or(power * base);
            (0..=most as u32).map(|tick| f64::from(tick) * step).collect()
        };
        let within = values.into_iter().filter(|&value| value <= end * 1.001);
        within.map(|value| (self.place(value), self.unit.label(value))).collect()
    }
}

/// A picture. Its coordinates are pixels at its natural size.
pub struct Svg {
    width: f64,
    height: f64,
    /// The room for the labels of rows.
    pub left: f64,
    shapes: Vec<Markup>,
}

impl Svg {
    pub fn new(width: f64, height: f64) -> Self {
        Self { width, height, left: LEFT, shapes: Vec::new() }
    }

    /// Lays an axis along the bottom, with its grid.
    pub fn x_axis(&mut self, axis: Axis) -> Axis {
        let axis = axis.over(self.left..self.width - RIGHT);
        for (x, label) in axis.ticks(LABEL_WIDTH) {
            self.line("grid", [x, TOP], [x, self.height - BOTTOM]);
            self.label("middle", [x, self.height - BOTTOM / 2.0], &label);
        }
        axis
    }

    /// Lays an axis up the left side, with its grid.
    pub fn y_axis(&mut self, axis: Axis) -> Axis {
        let axis = axis.over(self.rows());
        for (y, label) in axis.ticks(LABEL_HEIGHT) {
            self.row_label(y, &label);
        }
        axis
    }

    /// The pixels of the plot's area, from the bottom up.
    pub fn rows(&self) -> Range<f64> {
        self.height - BOTTOM..TOP
    }

    /// A line of the grid across the plot's area, and its label.
    pub fn row_label(&mut self, y: f64, label: &str) {
        self.line("grid", [self.left, y], [self.width - RIGHT, y]);
        self.label("end", [self.left - 8.0, y], label);
    }

    pub fn line(&mut self, class: &str, [x1, y1]: [f64; 2], [x2, y2]: [f64; 2]) {
        self.path(class, &format!("M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}"));
    }

    /// `steps` is the path's data, such as `M0 0H10`.
    pub fn path(&mut self, class: &str, steps: &str) {
        self.shapes.push(html! { path class=(class) d=(steps) {} });
    }

    /// Draws a rectangle, with `tip` as its tooltip.
    pub fn rectangle(&mut self, class: &str, x: Range<f64>, y: Range<f64>, tip: &str) {
        let (width, height) = (pixels(x.end - x.start), pixels(y.end - y.start));
        self.shapes.push(html! {
            rect class=(class) x=(pixels(x.start)) y=(pixels(y.start)) width=(width) height=(height) {
                (tooltip(tip))
            }
        });
    }

    pub fn circle(&mut self, class: &str, [x, y]: [f64; 2], radius: f64, tip: &str) {
        self.shapes.push(html! {
            circle class=(class) cx=(pixels(x)) cy=(pixels(y)) r=(pixels(radius)) { (tooltip(tip)) }
        });
    }

    /// The classes `middle` and `end` anchor the label.
    pub fn label(&mut self, class: &str, [x, y]: [f64; 2], label: &str) {
        self.shapes
            .push(html! { text class=(class) x=(pixels(x)) y=(pixels(y)) { (Text(label)) } });
    }

    pub fn finish(self) -> Markup {
        html! {
            svg viewBox={ "0 0 " (self.width) " " (self.height) } width=(self.width) role="img" {
                @for shape in &self.shapes { (shape) }
            }
        }
    }
}

/// Formats a coordinate to a tenth of a pixel, which is fine enough and keeps the page small.
fn pixels(value: f64) -> String {
    format!("{value:.1}")
}

fn tooltip(tip: &str) -> Markup {
    html! { @if !tip.is_empty() { title { (Text(tip)) } } }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis) -> Vec<String> {
        axis.over(0.0..400.0).ticks(80.0).into_iter().map(|tick| tick.1).collect()
    }

    #[test]
    fn ticks_are_round_in_their_unit() {
        assert_eq!(
            labels(Axis::linear(Unit::Nanoseconds, 1_700_000)),
            ["0", "500 µs", "1 ms", "1.5 ms"]
        );
        assert_eq!(
            labels(Axis::linear(Unit::Bytes, 100 << 20)),
            ["0", "32 MiB", "64 MiB", "96 MiB"]
        );
        let axis = Axis::logarithmic(Unit::Nanoseconds, [2000, 70_000].into_iter());
        assert_eq!(labels(axis), ["1 µs", "10 µs", "100 µs"]);
    }
}
