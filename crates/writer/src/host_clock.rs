//! Turns the ticks of records into trace time.

use clprof_os::clock::{ClockPair, Ticks};
use std::collections::VecDeque;
use std::time::Duration;

/// Slopes are nanoseconds per tick, shifted left by this.
const SHIFT: u32 = 32;
/// The longest time between two corrections. An error is corrected gradually over this much time.
const CORRECTION_NS: u64 = 500_000_000;
/// An error above this is not drift but a suspended machine, so the clock jumps.
const JUMP_NS: u64 = 2_000_000;
/// How many line segments are kept: enough for a call of half an hour. Earlier ticks are converted
/// with the oldest segment.
const MOST_LINES: usize = 4096;

/// A continuous, increasing, piecewise linear function from ticks to nanoseconds that stays close
/// to the system's clock. Corrections affect only later ticks, so a tick always maps to the same
/// time and slices keep their order.
#[derive(Debug)]
pub struct HostClock {
    ticks: Ticks,
    /// The reading that the rate is measured from.
    base: ClockPair,
    next_correction_ns: u64,
    current: Line,
    earlier: VecDeque<Line>,
}

/// A straight piece of the function, from the point (`ticks`, `ns`) on.
#[derive(Clone, Copy, Debug)]
struct Line {
    ticks: u64,
    ns: u64,
    slope: u64,
}

impl Line {
    #[inline]
    fn at(&self, ticks: u64) -> u64 {
        let distance = i128::from(ticks.wrapping_sub(self.ticks) as i64);
        self.ns.saturating_add_signed(((distance * i128::from(self.slope as i64)) >> SHIFT) as i64)
    }
}

impl HostClock {
    /// If ticks are cycles, this sleeps for a millisecond to learn their rate.
    pub fn new(ticks: Ticks) -> Self {
        if ticks == Ticks::Nanoseconds {
            let [zero, one] = [0, 1].map(|ns| ClockPair { ticks: ns, ns });
            return Self { next_correction_ns: u64::MAX, ..Self::through(ticks, zero, one) };
        }
        let first = ticks.pair();
        std::thread::sleep(Duration::from_millis(1));
        Self::through(ticks, first, ticks.pair())
    }

    fn through(ticks: Ticks, base: ClockPair, now: ClockPair) -> Self {
        let current = Line { ticks: now.ticks, ns: now.ns, slope: slope(base, now) };
        Self { ticks, base, next_correction_ns: now.ns, current, earlier: VecDeque::new() }
    }

    /// The trace time of `ticks`.
    #[inline]
    pub fn ns(&self, ticks: u64) -> u64 {
        if ticks >= self.current.ticks {
            return self.current.at(ticks);
        }
        self.earlier_ns(ticks)
    }

    #[inline(never)]
    fn earlier_ns(&self, ticks: u64) -> u64 {
        let after = self.earlier.partition_point(|line| line.ticks <= ticks);
        self.earlier.get(after.saturating_sub(1)).unwrap_or(&self.current).at(ticks)
    }

    /// The trace time now.
    pub fn now_ns(&self) -> u64 {
        self.ns(self.ticks.now())
    }

    /// Compares with the system's clock, and if a correction is due, applies it to later ticks.
    pub fn calibrate(&mut self) {
        self.correct(self.ticks.pair());
    }

    fn correct(&mut self, now: ClockPair) {
        if now.ns < self.next_correction_ns {
            return;
        }
        let (ticks, ours) = (now.ticks, self.current.at(now.ticks));
        let age = now.ns.saturating_sub(self.base.ns);
        if ticks < self.current.ticks {
            self.earlier.clear();
        } else {
            self.earlier.push_back(self.current);
        }
        if self.earlier.len() > MOST_LINES {
            self.earlier.pop_front();
        }
        if ours.abs_diff(now.ns) > JUMP_NS {
            (self.base, self.current) = (now, Line { ticks, ns: now.ns, ..self.current });
            self.next_correction_ns = now.ns + CORRECTION_NS;
            return;
        }
        let rate = i128::from(slope(self.base, now));
        let error = i128::from(now.ns) - i128::from(ours);
        let slope = (rate + rate * error / i128::from(CORRECTION_NS)) as u64;
        self.current = Line { ticks, ns: ours, slope };
        self.next_correction_ns = now.ns + age.min(CORRECTION_NS);
        if age >= CORRECTION_NS {
            self.base = now;
        }
    }
}

fn slope(from: ClockPair, to: ClockPair) -> u64 {
    let ns = u128::from(to.ns.saturating_sub(from.ns));
    ((ns << SHIFT) / u128::from(to.ticks.saturating_sub(from.ticks).max(1))) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair(ticks: u64, ns: u64) -> ClockPair {
        ClockPair { ticks, ns }
    }

    #[test]
    fn it_follows_a_slewed_clock_and_never_revises_the_past() {
        // 2.5 GHz; after ten seconds the system's clock runs 100 ppm fast.
        let truth = |ticks: u64| ticks * 2 / 5 + ticks.saturating_sub(25_000_000_000) * 2 / 50_000;
        let mut timeline =
            HostClock::through(Ticks::Cycles, pair(0, 0), pair(2_500_000, 1_000_030));
        let mut answers = Vec::new();
        for ticks in (1..1200).map(|step| step * 125_000_000) {
            answers.push((ticks, timeline.ns(ticks)));
            timeline.correct(pair(ticks, truth(ticks)));
        }
        assert!(answers.iter().all(|&(ticks, ns)| timeline.ns(ticks) == ns));
        assert!(answers.iter().all(|&(ticks, ns)| ns.abs_diff(truth(ticks)) < 60_000));
        assert!(answers[300..].iter().all(|&(ticks, ns)| ns.abs_diff(truth(ticks)) < 100));
    }

    #[test]
    fn it_jumps_over_a_suspend() {
        let mut timeline = HostClock::through(Ticks::Cycles, pair(0, 0), pair(2000, 1000));
        timeline.correct(pair(4000, 9_000_002_000));
        assert_eq!([timeline.ns(3000), timeline.ns(6000)], [1500, 9_000_003_000]);
    }
}
