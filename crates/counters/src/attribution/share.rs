//! Shares one sample out among the commands that ran in it.
//!
//! A split by time would give a copy's last bytes to the arithmetic that follows it. So each command
//! is expected to go on at its rate in the neighbouring sample that it fills, and so is idle time.

use super::Command;
use crate::backend::Sample;

/// The nanoseconds that a GPU kernel loses at each end, and the most that it loses besides when it
/// starts on an idle device.
const RAMP: f64 = 6000.0;
const LONGEST_DELAY: f64 = 25_000.0;

/// A sample with its neighbours, where they touch it.
pub struct Window<'a> {
    pub before: Option<&'a Sample>,
    pub sample: &'a Sample,
    pub after: Option<&'a Sample>,
}

/// A stretch of the sample, and the neighbour that shows its rate.
struct Part<'a> {
    time: f64,
    /// Whether it begins within the sample.
    starts: bool,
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
    /// Adds to `running`, the commands in the sample, their shares. `quiet` is the time around them
    /// that has no other command, in device time, which is `offset` behind the samples'.
    pub fn share(&self, running: &mut [Command], quiet: (i64, i64), offset: i64) {
        let span = |sample: &Sample| (sample.start - offset, sample.end - offset);
        let (from, to) = span(self.sample);
        let filled =
            |sample: &&Sample, start, end| start <= span(sample).0 && span(sample).1 <= end;
        let part = |start: i64, end: i64| Part {
            time: (end.min(to) - start.max(from)).max(0) as f64,
            starts: start > from,
            model: [self.before, self.after].into_iter().flatten().find(|s| filled(s, start, end)),
        };
        let first = running.iter().map(|command| command.start).min().unwrap_or(to);
        let last = running.iter().map(|command| command.end).max().unwrap_or(to);
        let idle = [part(quiet.0, first), part(last, quiet.1)];
        let parts: Vec<_> =
            running.iter().map(|command| part(command.start, command.end)).collect();

        for (column, &amount) in self.sample.amounts.iter().enumerate() {
            let total = |of: &dyn Fn(&Part) -> f64| parts.iter().chain(&idle).map(of).sum::<f64>();
            let expected = total(&|part| part.expected(column));
            let shares: Vec<f64> = if amount < expected {
                // A shortfall costs each part the same time, however much of the sample it has.
                // But what ramps cannot explain is first put down to a late start.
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
                // What nobody was expected to count goes to the commands of unknown rate, if any.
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
                if let Some(tally) = &mut command.tally {
                    tally.amounts[column] += share;
                }
            }
        }
    }
}
