//! Finds the offset between the device's timestamps and the sampler's.
//!
//! On NVIDIA the two clocks are tens of microseconds apart, by a different amount in each run. The
//! offset is found by matching idle edges, the moments at which the device goes from busy to idle.
//! The device becomes idle at a kernel's end timestamp, and a sample's busy fraction locates the
//! same moment to within a microsecond. Start timestamps are not used, because the driver may keep
//! the device busy before a kernel starts.

use super::{Command, Span};
use crate::backend::Sample;

/// The most that the true offset can differ from the assumed one, in nanoseconds.
pub const MOST_ERROR: i64 = 1_000_000;
/// A sample counts as fully busy if it is idle for less than this fraction. The tolerance is needed
/// because sampling itself causes some activity.
const NOISE: f64 = 0.03;
/// The device does not become idle between commands that are fewer nanoseconds apart than this.
const SHORTEST_PAUSE: i64 = 3000;
/// How many idle edges give candidate offsets in one call of [`Alignment::refine`].
const EDGES_PER_ROUND: usize = 8;

/// The offset between the clocks: a device time plus `offset` is a sampler time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Alignment {
    pub offset: i64,
    /// Whether the offset comes from the samples, and not only from the host's clock.
    pub is_locked: bool,
}

impl Alignment {
    /// Improves the offset from `samples` and all the `commands` that ran during them, both sorted
    /// by time. An idle edge near the end of the samples is ignored until later samples can confirm
    /// it, unless `last` says that this is the last chance to use it.
    pub fn refine(&mut self, samples: &[Sample], commands: &[&Command], last: bool) {
        let Some(newest) = samples.last() else { return };
        let interval = newest.length();
        let all = spans(commands.iter().copied());
        let kernels = spans(commands.iter().copied().filter(|command| command.is_kernel));
        let (idle_edges, ends) = (idle_edges(samples), isolated_ends(&all, &kernels, 2 * interval));
        let offsets = |edge: i64, assumed: i64, reach: i64| {
            let index = |time| ends.partition_point(|&end| end + assumed < time);
            ends[index(edge - reach)..index(edge + reach)].iter().map(move |end| edge - end)
        };

        // Launches at regular intervals give many candidate offsets. The true one is that under
        // which the commands best explain when the device was busy.
        let cost = |offset| mismatch(samples, &kernels, &all, offset);
        let certain = idle_edges.iter().filter(|&&edge| last || edge < newest.start - MOST_ERROR);
        let proposals =
            certain.map(|&edge| offsets(edge, self.offset, MOST_ERROR).collect::<Vec<_>>());
        let proposals =
            proposals.filter(|offsets| !offsets.is_empty()).take(EDGES_PER_ROUND).flatten();
        let scored = proposals.map(|offset| (cost(offset), offset));
        if let Some((least, offset)) = scored.min_by(|a, b| a.0.total_cmp(&b.0)) {
            let (present, margin) = (cost(self.offset), interval as f64);
            let threshold = if self.is_locked { present / 2.0 - margin } else { present + margin };
            if least <= threshold {
                *self = Self { offset, is_locked: true };
            }
        }

        // Follow small changes with the median offset of the edges that lie close to a kernel's
        // end.
        let near = idle_edges.iter().flat_map(|&edge| offsets(edge, self.offset, interval));
        let mut near: Vec<i64> = near.collect();
        if self.is_locked && !near.is_empty() {
            let middle = near.len() / 2;
            self.offset = *near.select_nth_unstable(middle).1;
        }
    }
}

/// The spans of time in which at least one of the commands ran.
fn spans<'a>(commands: impl Iterator<Item = &'a Command>) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    for command in commands {
        match spans.last_mut() {
            Some(last) if command.start < last.end + SHORTEST_PAUSE => {
                last.end = command.end.max(last.end);
            }
            _ => spans.push(Span { start: command.start, end: command.end }),
        }
    }
    spans
}

/// The ends of kernels that can be matched with an idle edge: the device becomes idle there, and no
/// other span ends within the next `gap` nanoseconds.
fn isolated_ends(all: &[Span], kernels: &[Span], gap: i64) -> Vec<i64> {
    let is_isolated = |&Span { start, end }: &Span| {
        let Ok(index) = all.binary_search_by_key(&end, |span| span.end) else { return false };
        end - start >= gap / 2 && all.get(index + 1).is_none_or(|next| next.end - end >= gap)
    };
    kernels.iter().filter(|span| is_isolated(span)).map(|span| span.end).collect()
}

/// The sampler times at which the device became idle. A sample does not say where inside it a pause
/// lies, so only pauses that continue into the next sample are used.
fn idle_edges(samples: &[Sample]) -> Vec<i64> {
    let edge = |window: &[Sample]| {
        let [before, sample, after] = window else { return None };
        let is_full = |sample: &Sample| sample.busy.is_none_or(|busy| busy > 1.0 - NOISE);
        let touch = before.end == sample.start && sample.end == after.start;
        let busy = (sample.busy? * sample.length() as f64) as i64;
        (touch && is_full(before) && !is_full(sample) && !is_full(after))
            .then_some(sample.start + busy)
    };
    samples.windows(3).filter_map(edge).collect()
}

/// How badly `offset` fits: the nanoseconds in which the device was idle during a kernel, or busy
/// outside any command. Transfers count for neither, because only some of them make the device
/// busy.
fn mismatch(samples: &[Sample], mut kernels: &[Span], mut all: &[Span], offset: i64) -> f64 {
    let disagreement = |sample: &Sample| {
        let (from, to) = (sample.start - offset, sample.end - offset);
        let length = sample.length() as f64;
        let busy = sample.busy.unwrap_or(0.0) * length;
        let (least, most) = (covered(&mut kernels, from, to), covered(&mut all, from, to));
        ((least - busy).max(busy - most) - NOISE * length).max(0.0)
    };
    samples.iter().map(disagreement).sum()
}

/// How many nanoseconds between `from` and `to` the spans cover. Spans that end before `from` are
/// removed from the slice, so that the next call need not pass over them again.
fn covered(spans: &mut &[Span], from: i64, to: i64) -> f64 {
    while spans.first().is_some_and(|span| span.end <= from) {
        *spans = &spans[1..];
    }
    let inside = spans.iter().take_while(|span| span.start < to);
    inside.map(|span| span.end.min(to) - span.start.max(from)).sum::<i64>() as f64
}
