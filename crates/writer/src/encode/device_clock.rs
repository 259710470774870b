//! Places a device's timestamps in trace time, with no help from the driver.
//!
//! A command is queued no earlier than its call begins, so each one proves that the offset between
//! the clocks is at least `call start - queued`. The clock keeps the best such proof, and weakens it
//! with age by the most that the clocks may drift. The offset is therefore never too large: no
//! command starts before its call, or ends after a wait that covered it.

/// The drift that is allowed for: one part in this many, 200 ppm.
const DRIFT: u64 = 5000;
/// What a duration may exceed the host's view of it by, besides being twice as long.
const SLACK_NS: u64 = 1_000_000;

/// The driver's stamps of one command.
#[derive(Clone, Copy, Debug)]
pub struct Stamps {
    pub queued: u64,
    pub start: u64,
    pub end: u64,
}

/// What the host saw of one command, in trace time.
#[derive(Clone, Copy, Debug)]
pub struct Seen {
    pub call_start: u64,
    pub call_end: u64,
    /// When it was known to have ended.
    pub done: u64,
}

impl Stamps {
    /// Takes queued, submitted, started and ended, or says why they cannot be true.
    pub fn check(
        [queued, submitted, start, end]: [u64; 4],
        seen: Seen,
    ) -> Result<Self, &'static str> {
        if start == 0 || end == 0 {
            Err("a timestamp is zero")
        } else if end < start {
            Err("it ends before it starts")
        } else if submitted > start {
            Err("it starts before it is submitted")
        } else if end - start > 2 * seen.done.saturating_sub(seen.call_start) + SLACK_NS {
            Err("it lasts longer than from its call until it had ended")
        } else {
            // A QUEUED that is missing, or on another clock, only costs precision.
            let waited = start.wrapping_sub(queued);
            let plausible = waited <= 2 * seen.done.saturating_sub(seen.call_start) + SLACK_NS;
            Ok(Self { queued: if plausible { queued } else { start }, start, end })
        }
    }

    pub fn duration(&self) -> u64 {
        self.end - self.start
    }
}

/// The clock of one device.
#[derive(Debug, Default)]
pub struct DeviceClock {
    /// The best lower bound of the offset, and the trace time at which it held.
    proof: Option<(i128, u64)>,
}

impl DeviceClock {
    /// The trace time of a device time near that of the last command, once there has been one.
    pub fn trace_time(&self, time: i64) -> Option<u64> {
        u64::try_from(i128::from(time) + self.proof?.0).ok()
    }

    /// The trace time at which the command started, and the latest that would still be possible.
    pub fn place(&mut self, stamps: Stamps, seen: Seen) -> (u64, u64) {
        let offset = |host: u64, device: u64| i128::from(host) - i128::from(device);
        let (least, most) =
            (offset(seen.call_start, stamps.queued), offset(seen.call_end, stamps.queued));
        let aged =
            self.proof.map(|(bound, at)| bound - i128::from(at.abs_diff(seen.call_start) / DRIFT));
        // A bound beyond `most` means that the device's clock has stepped.
        let at_queueing =
            aged.filter(|bound| (least..=most).contains(bound)).unwrap_or_else(|| {
                self.proof = Some((least, seen.call_start));
                least
            });
        let latest = seen.done.saturating_sub(stamps.duration()).max(seen.call_start);
        let start =
            (i128::from(stamps.start) + at_queueing).clamp(seen.call_start.into(), latest.into());
        (start as u64, latest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const SEEN: Seen = Seen { call_start: 1000, call_end: 2000, done: 9000 };

    #[test]
    fn impossible_stamps_are_refused() {
        for stamps in [[0; 4], [1, 2, 9, 8], [1, 7, 5, 8], [1, 2, 3, u64::MAX]] {
            assert!(Stamps::check(stamps, SEEN).is_err(), "{stamps:?}");
        }
        assert_eq!(Stamps::check([1, 2, 3, 3], SEEN).map(|stamps| stamps.duration()), Ok(0));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 32,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        /// An hour of commands, on a clock with any epoch, drift of up to 100 ppm and a step.
        #[test]
        fn commands_stay_close_and_within_their_bounds(
            epoch in 1u64 << 40..1 << 62,
            ppm in -100i64..=100,
            step in -5_000_000_000i64..5_000_000_000,
            delays in prop::collection::vec([1u64..3000, 1..3000, 1..50_000, 1..900_000], 3600),
        ) {
            let mut clock = DeviceClock::default();
            for (second, [to_queue, to_return, wait, duration]) in (1..).zip(delays) {
                let jump = if second > 1800 { step } else { 0 };
                let device = |ns: u64| (epoch + ns).strict_add_signed(ns as i64 * ppm / 1_000_000 + jump);
                let call_start = second * 1_000_000_000;
                let (queued, start) = (call_start + to_queue, call_start + to_queue + wait);
                let seen = Seen { call_start, call_end: queued + to_return, done: start + duration + 3000 };
                let stamps = [queued, queued, start, start + duration].map(device);
                let stamps = Stamps::check(stamps, seen).unwrap();
                let (placed, _) = clock.place(stamps, seen);
                prop_assert!(call_start <= placed && placed + stamps.duration() <= seen.done);
                prop_assert!(placed.abs_diff(start) <= 3010);
            }
        }
    }
}
