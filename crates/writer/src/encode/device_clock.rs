//! Converts a device's timestamps to trace time, without any help from the driver.
//!
//! A command is queued no earlier than its call begins, so each command gives a lower bound on the
//! offset between the clocks: `call start - queued`. The clock keeps the best bound, and lowers it
//! with age by the most that the clocks can drift. The offset is therefore never too large: no
//! command starts before its call, or ends after a wait that covered it.
//!
//! Where the QUEUED timestamp is unusable, the start takes its place. That bound is weaker by the
//! time that the command waited.

/// The drift that is allowed for: one part in this many, 200 ppm.
const DRIFT: u64 = 5000;
/// A duration is accepted up to twice the time that the host saw pass, plus this much.
const SLACK_NS: u64 = 1_000_000;

/// No clock is still this close to its origin when a command ends. Some drivers give 0, 1, 2 and 3.
const LARGEST_PLACEHOLDER: u64 = 100;

/// The driver's stamps of one command.
#[derive(Clone, Copy, Debug)]
pub struct Stamps {
    /// `None` if it is missing, or on another clock than the start.
    pub queued: Option<u64>,
    pub start: u64,
    pub end: u64,
}

/// Why the stamps of a command cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unusable {
    /// The driver does not measure at all.
    Placeholders,
    /// The stamps cannot be true, for this reason.
    Impossible(&'static str),
}

/// What the host saw of one command, in trace time.
#[derive(Clone, Copy, Debug)]
pub struct Seen {
    pub call_start: u64,
    pub call_end: u64,
    /// The command cannot have started before this: its call, or the setting of its last user event.
    pub ready: u64,
    /// When the layer knew that the command had ended.
    pub done: u64,
}

impl Stamps {
    /// Validates the driver's timestamps (queued, submitted, started and ended), or says why they
    /// are impossible.
    pub fn check([queued, _, start, end]: [u64; 4], seen: Seen) -> Result<Self, Unusable> {
        let longest = 2 * seen.done.saturating_sub(seen.call_start) + SLACK_NS;
        if start == 0 || end == 0 {
            Err(Unusable::Impossible("a timestamp is zero"))
        } else if start.max(end) <= LARGEST_PLACEHOLDER {
            Err(Unusable::Placeholders)
        } else if end < start {
            Err(Unusable::Impossible("it ends before it starts"))
        } else if end - start > longest {
            Err(Unusable::Impossible("it lasts longer than from its call until it had ended"))
        } else {
            // A driver that reads two timers may put the queueing a little after the start.
            let plausible = start.saturating_sub(longest)..=start.saturating_add(SLACK_NS);
            Ok(Self { queued: plausible.contains(&queued).then(|| queued.min(start)), start, end })
        }
    }

    pub fn duration(&self) -> u64 {
        self.end - self.start
    }
}

/// The clock of one device.
#[derive(Debug, Default)]
pub struct DeviceClock {
    bound: Option<OffsetBound>,
}

/// A lower bound on what must be added to a device time to give a trace time.
#[derive(Clone, Copy, Debug)]
struct OffsetBound {
    offset: i128,
    /// The trace time at which the bound held.
    at: u64,
}

/// When a command started, in trace time.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    /// The best estimate.
    pub start: u64,
    /// The latest start that agrees with when the host saw the command end.
    pub latest: u64,
}

impl DeviceClock {
    /// Converts a device time near that of the last command. Returns `None` before the first
    /// command.
    pub fn trace_time(&self, time: i64) -> Option<u64> {
        u64::try_from(i128::from(time) + self.bound?.offset).ok()
    }

    /// Improves the bound with a command's timestamps, and places the command in trace time.
    pub fn place(&mut self, stamps: Stamps, seen: Seen) -> Placement {
        let offset = |host: u64, device: u64| i128::from(host) - i128::from(device);
        let (at, least, most) = match stamps.queued {
            Some(queued) => {
                (seen.call_start, offset(seen.call_start, queued), offset(seen.call_end, queued))
            }
            None => (seen.ready, offset(seen.ready, stamps.start), offset(seen.done, stamps.end)),
        };
        let aged = self
            .bound
            .map(|OffsetBound { offset, at: then }| offset - i128::from(then.abs_diff(at) / DRIFT));
        // A bound beyond `most` means that the device's clock has stepped.
        let best = aged.filter(|bound| (least..=most).contains(bound)).unwrap_or_else(|| {
            self.bound = Some(OffsetBound { offset: least, at });
            least
        });
        let latest = seen.done.saturating_sub(stamps.duration()).max(seen.call_start);
        let start =
            (i128::from(stamps.start) + best).clamp(seen.ready.min(latest).into(), latest.into());
        Placement { start: start as u64, latest }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const SEEN: Seen = Seen { call_start: 1000, call_end: 2000, ready: 1000, done: 9000 };

    #[test]
    fn only_what_is_impossible_is_refused() {
        for stamps in [[0; 4], [100, 200, 900, 800], [100, 200, 300, u64::MAX]] {
            assert!(
                matches!(Stamps::check(stamps, SEEN), Err(Unusable::Impossible(_))),
                "{stamps:?}"
            );
        }
        assert_eq!(Stamps::check([0, 1, 2, 3], SEEN).unwrap_err(), Unusable::Placeholders);
        let kept = |stamps| Stamps::check(stamps, SEEN).map(|it| (it.queued, it.duration()));
        assert_eq!(kept([100, 200, 300, 300]), Ok((Some(100), 0)));
        assert_eq!(kept([100, 700, 500, 800]), Ok((Some(100), 300)));
        assert_eq!(kept([1 << 40, 1 << 40, 500, 800]), Ok((None, 300)));
    }

    #[test]
    fn without_a_time_of_queueing_a_prompt_command_places_the_later_ones() {
        let mut clock = DeviceClock::default();
        let stamps = |start: u64| Stamps {
            queued: None,
            start: start + (1 << 40),
            end: start + (1 << 40) + 10,
        };
        assert_eq!(clock.place(stamps(1100), SEEN).start, 1000);
        let waited = Seen { call_start: 2000, call_end: 2100, ready: 2000, done: 9000 };
        assert_eq!(clock.place(stamps(7000), waited).start, 6900);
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
                let seen = Seen { call_start, ready: call_start, call_end: queued + to_return, done: start + duration + 3000 };
                let stamps = [queued, queued, start, start + duration].map(device);
                let stamps = Stamps::check(stamps, seen).unwrap();
                let placed = clock.place(stamps, seen).start;
                prop_assert!(call_start <= placed && placed + stamps.duration() <= seen.done);
                prop_assert!(placed.abs_diff(start) <= 3010);
            }
        }
    }
}
