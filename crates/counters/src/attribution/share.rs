//! Divides the counts of one sample among the commands that ran during it.
//!
//! Dividing by time alone would give the last bytes of a copy to the arithmetic kernel that follows
//! it. Instead, each command is expected to continue at the rate that it has in a neighbouring
//! sample which it fills completely. Idle time is treated in the same way.

use super::{Command, Span};
use crate::backend::Sample;

/// A GPU kernel is below its full rate as it starts and ends, which costs about this many
/// nanoseconds of work at each end.
const RAMP: f64 = 6000.0;
/// The most nanoseconds by which a kernel on an idle device begins after its start timestamp.
const LONGEST_DELAY: f64 = 25_000.0;

/// A sample with the samples before and after it, if there is no gap between them.
pub struct Window<'a> {
    pub before: Option<&'a Sample>,
    pub sample: &'a Sample,
    pub after: Option<&'a Sample>,
}

/// The part of the sample that one command, or one idle period, takes up.
struct Part<'a> {
    /// The part's length in nanoseconds.
    time: f64,
    /// Whether the command or idle period begins within the sample.
    starts: bool,
    /// A neighbouring sample that the same command or idle period fills, which gives its rate.
    model: Option<&'a Sample>,
}

impl Part<'_> {
    fn rate(&self, column: usize) -> f64 {
        let model = self.model.filter(|_| self.time > 0.0);
        model.map_or(0.0, |model| model.amounts[column].max(0.0) / model.length() as f64)
    }

    fn expected(&self, column: usize) -> f64 {
        self.rate(column) * self.time
    }
}

impl Window<'_> {
    /// Adds its share of the sample to each command in `running`. `alone` is the span around those
    /// commands in which no other command runs. Commands and `alone` are in device time, which is
    /// the samples' time minus `offset`.
    pub fn share(&self, running: &mut [Command], alone: Span, offset: i64) {
        let span =
            |sample: &Sample| Span { start: sample.start - offset, end: sample.end - offset };
        let Span { start: from, end: to } = span(self.sample);
        let filled =
            |sample: &&Sample, start, end| start <= span(sample).start && span(sample).end <= end;
        let part = |start: i64, end: i64| Part {
            time: (end.min(to) - start.max(from)).max(0) as f64,
            starts: start > from,
            model: [self.before, self.after].into_iter().flatten().find(|s| filled(s, start, end)),
        };
        let first = running.iter().map(|command| command.start).min().unwrap_or(to);
        let last = running.iter().map(|command| command.end).max().unwrap_or(to);
        let idle = [part(alone.start, first), part(last, alone.end)];
        let parts: Vec<_> =
            running.iter().map(|command| part(command.start, command.end)).collect();

        for (column, &amount) in self.sample.amounts.iter().enumerate() {
            let total = |of: &dyn Fn(&Part) -> f64| parts.iter().chain(&idle).map(of).sum::<f64>();
            let expected = total(&|part| part.expected(column));
            let shares: Vec<f64> = if amount < expected {
                // Less was counted than the rates predict. Each part is taken to have lost the same
                // time to its ramp, whatever its length. A shortfall that ramps cannot explain is
                // first charged to the commands that start in this sample, as a late start.
                let starting = total(&|part| if part.starts { part.rate(column) } else { 0.0 });
                let unexplained = expected - amount - RAMP * total(&|part| part.rate(column));
                let delay = if unexplained > 0.0 {
                    (unexplained / starting).min(LONGEST_DELAY)
                } else {
                    0.0
                };
                let time =
                    |part: &Part| (part.time - if part.starts { delay } else { 0.0 }).max(0.0);
                let rest = total(&|part| part.rate(column) * time(part)) - amount;
                let pause = rest.max(0.0) / total(&|part| part.rate(column));
                let worked = |part: &Part| part.rate(column) * (time(part) - pause).max(0.0);
                let scale = amount / total(&worked).max(f64::MIN_POSITIVE);
                parts.iter().map(|part| worked(part) * scale.min(1.0)).collect()
            } else {
                // More was counted than the rates predict. The surplus goes to the commands whose
                // rate is unknown, or else to all commands in proportion.
                let unknown = parts.iter().any(|part| part.model.is_none() && part.time > 0.0);
                let active = parts.iter().any(|part| part.rate(column) > 0.0);
                let claim = |part: &Part| match part.model {
                    Some(_) if unknown => 0.0,
                    Some(_) if active => part.expected(column),
                    _ => part.time,
                };
                let claims: f64 = parts.iter().map(claim).sum();
                let surplus = if claims > 0.0 { (amount - expected) / claims } else { 0.0 };
                parts.iter().map(|part| part.expected(column) + claim(part) * surplus).collect()
            };
            for (command, share) in running.iter_mut().zip(shares) {
                if let Some(totals) = &mut command.totals {
                    totals.amounts[column] += share;
                }
            }
        }
    }
}
