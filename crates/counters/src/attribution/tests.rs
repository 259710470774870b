//! Attribution on the samples of a scripted device.

use super::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::collections::BTreeMap;

const US: i64 = 1000;
const INTERVAL: i64 = 50 * US;
/// The device's clock is far from the host's.
const EPOCH: i64 = 1_700_000_000_000_000_000;
/// The bytes and instructions per microsecond of a copying kernel and of an arithmetic one.
const COPY: [f64; 2] = [2000.0, 80.0];
const MATH: [f64; 2] = [0.0, 1000.0];

/// A command that is alone on its queue. Its times are microseconds of host time.
#[derive(Clone, Copy, Debug)]
struct Work {
    enqueued: i64,
    start: i64,
    length: i64,
    rates: [f64; 2],
    counted: bool,
}

fn kernel(start: i64, length: i64, rates: [f64; 2]) -> Work {
    Work { enqueued: start, start, length, rates, counted: true }
}

fn back_to_back(mut start: i64, kernels: &[(i64, [f64; 2])]) -> Vec<Work> {
    let place = |&(length, rates)| {
        start += length + 1;
        kernel(start - length, length, rates)
    };
    kernels.iter().map(place).collect()
}

#[derive(Default)]
struct Script {
    work: Vec<Work>,
    /// How many microseconds the sampler's clock is ahead. `None` stands for a CPU, whose clock is
    /// exact.
    skew: Option<i64>,
    /// Samples that start in these microseconds go missing.
    gap: std::ops::Range<i64>,
    /// Activity that belongs to no command.
    background: Vec<Work>,
    /// Whether a blocked command stays pending throughout the run.
    blocked: bool,
}

#[derive(Debug, Default)]
struct Outcome {
    dispatches: BTreeMap<u64, (Vec<f64>, Option<Inexact>)>,
    steps: Vec<Sample>,
    most_held: usize,
}

impl Script {
    fn gpu(skew: i64, work: Vec<Work>) -> Self {
        Self { work, skew: Some(skew), ..Self::default() }
    }

    fn sample(&self, from: i64) -> Sample {
        let to = from + INTERVAL / US;
        let (mut amounts, mut busy) = ([0.0; 2], 0.0);
        for work in self.work.iter().chain(&self.background) {
            let time = ((work.start + work.length).min(to) - work.start.max(from)).max(0) as f64;
            amounts = [0, 1].map(|column| amounts[column] + work.rates[column] * time);
            busy += time / (to - from) as f64;
        }
        let start = (from + self.skew.unwrap_or(0)) * US;
        let busy = self.skew.map(|_| busy.min(1.0));
        Sample { start, end: start + INTERVAL, busy, amounts: amounts.into() }
    }

    fn ended(&self, id: usize) -> Ended {
        let Work { start, length, counted, .. } = self.work[id];
        let fact = DispatchCounters { command: id as u64, ..DispatchCounters::default() };
        let (start, end) = (start * US + EPOCH, (start + length) * US + EPOCH);
        Ended {
            start,
            end,
            to_host: -EPOCH,
            is_kernel: true,
            counted: counted.then(|| Box::new(Counted { group: 0, fact })),
        }
    }

    /// Feeds samples and commands in rounds of `round` microseconds, as a session does.
    fn play(&self, round: i64) -> Outcome {
        let mut outcome = Outcome::default();
        let mut found = |finding| match finding {
            Attributed::Step(step) => outcome.steps.push(step),
            Attributed::Dispatch { counted, amounts, inexact, .. } => {
                let earlier = outcome.dispatches.insert(counted.fact.command, (amounts, inexact));
                assert_eq!(earlier, None);
            }
        };
        let last = self.work.iter().map(|work| work.start + work.length).max().unwrap() + 2000;
        let mut attribution = Attribution::new(2, INTERVAL);
        let mut horizon = Horizon { now: 0, queues: Vec::new() };
        for from in (0..last).step_by(round as usize) {
            let now = from + round;
            let starts = (from..now).step_by((INTERVAL / US) as usize);
            let samples = starts.filter(|start| !self.gap.contains(start));
            let ends =
                |id: &usize| (from..now).contains(&(self.work[*id].start + self.work[*id].length));
            let ended = (0..self.work.len()).rev().filter(ends).map(|id| self.ended(id));
            attribution.add(samples.map(|start| self.sample(start)), ended.collect());
            let pending =
                self.work.iter().filter(|w| w.enqueued < now && now <= w.start + w.length);
            let enqueued = pending.map(|work| work.enqueued * US).chain(self.blocked.then_some(0));
            horizon = Horizon {
                now: now * US,
                queues: enqueued.map(|enqueued| EarliestStart { enqueued, floor: None }).collect(),
            };
            attribution.advance(&horizon, &mut found);
            outcome.most_held = outcome.most_held.max(attribution.samples.len());
        }
        attribution.finish(&horizon, &mut found);
        outcome
    }

    /// Asserts that a dispatch is called exact, and is within 1% of the truth.
    #[track_caller]
    fn assert_exact(&self, outcome: &Outcome, id: usize) {
        let (amounts, inexact) = &outcome.dispatches[&(id as u64)];
        let Work { length, rates, .. } = self.work[id];
        assert_eq!(*inexact, None, "dispatch {id}");
        for (amount, rate) in amounts.iter().zip(rates) {
            let truth = rate * length as f64;
            assert!(
                (amount - truth).abs() <= truth / 100.0,
                "dispatch {id}: {amount}, not {truth}"
            );
        }
    }
}

fn verdicts(outcome: &Outcome) -> Vec<Option<Inexact>> {
    outcome.dispatches.values().map(|dispatch| dispatch.1).collect()
}

#[test]
fn unlike_kernels_back_to_back_keep_their_own_counts_whatever_the_skew() {
    for skew in [-75, 0, 27, 600] {
        let kernels = [(503, COPY), (1045, MATH), (503, COPY), (503, COPY), (1045, MATH)];
        let script = Script::gpu(skew, back_to_back(3010, &kernels));
        let outcome = script.play(1000);
        (0..kernels.len()).for_each(|id| script.assert_exact(&outcome, id));
    }
}

#[test]
fn a_regular_stream_is_not_aligned_to_the_wrong_launch() {
    let work = (0..40).map(|n| kernel(3000 + n * 500, 300, [COPY, MATH][n as usize % 2]));
    let script = Script::gpu(-420, work.collect());
    let outcome = script.play(10_000);
    (0..40).for_each(|id| script.assert_exact(&outcome, id));
}

#[test]
fn the_drivers_own_work_before_a_first_launch_does_not_shift_a_long_chain() {
    let work = back_to_back(3010, &[(503, COPY), (1045, MATH)].repeat(100));
    let background = vec![kernel(2945, 65, [0.0; 2])];
    let script = Script { background, ..Script::gpu(27, work) };
    let outcome = script.play(20_000);
    (0..200).for_each(|id| script.assert_exact(&outcome, id));
}

#[test]
fn pauses_shorter_than_a_sample_are_enough_to_align() {
    let work = (0..60).map(|n| kernel(3000 + n * 517, 502, [COPY, MATH][n as usize % 2]));
    // The device is still busy when the samples end.
    let background = vec![kernel(34_000, 100_000, [0.0; 2])];
    let script = Script { background, ..Script::gpu(-75, work.collect()) };
    let outcome = script.play(20_000);
    (0..59).for_each(|id| script.assert_exact(&outcome, id));
}

#[test]
fn the_delay_after_a_start_stamp_is_not_charged_to_the_kernel_before() {
    let mut script = Script::default();
    for start in (0..20).map(|n| 3000 + n * 537) {
        script.work.push(kernel(start, 526, [0.0; 2]));
        script.background.push(kernel(start + 20, 500, COPY));
    }
    for (amounts, _) in script.play(1000).dispatches.values() {
        assert!((amounts[0] / (500.0 * COPY[0]) - 1.0).abs() < 0.005, "{amounts:?}");
    }
}

#[test]
fn overlap_is_marked_even_with_a_command_that_is_not_counted_and_ends_much_later() {
    let long = Work { counted: false, ..kernel(5000, 900_000, MATH) };
    let script = Script::gpu(20, vec![kernel(3000, 500, COPY), kernel(4800, 500, COPY), long]);
    let outcome = script.play(1000);
    script.assert_exact(&outcome, 0);
    assert_eq!(verdicts(&outcome), [None, Some(Inexact::Overlapped)]);
}

#[test]
fn short_dispatches_are_marked_and_leave_their_neighbours_exact() {
    let kernels = [(500, COPY), (7, MATH), (500, COPY), (150, MATH), (0, MATH)];
    let script = Script::gpu(20, back_to_back(3010, &kernels));
    let outcome = script.play(1000);
    let short = Some(Inexact::TooShort);
    assert_eq!(verdicts(&outcome), [None, short, None, short, short]);
    script.assert_exact(&outcome, 0);
    script.assert_exact(&outcome, 2);
}

#[test]
fn dispatches_with_missing_samples_are_lost() {
    let work = [3000, 4700, 5400, 5900, 8000].map(|start| kernel(start, 400, COPY));
    let script = Script { gap: 5000..6000, ..Script::gpu(20, work.into()) };
    let lost = Some(Inexact::Lost);
    assert_eq!(verdicts(&script.play(1000)), [None, lost, lost, lost, None]);
}

#[test]
fn a_device_that_is_never_idle_cannot_be_aligned() {
    let background = vec![kernel(0, 100_000, MATH)];
    let script = Script { background, ..Script::gpu(20, vec![kernel(3000, 500, COPY)]) };
    assert_eq!(verdicts(&script.play(1000)), [Some(Inexact::Unaligned)]);
}

#[test]
fn compiling_just_before_a_cpu_kernel_is_not_counted() {
    let (work, background) = (vec![kernel(3040, 300, MATH)], vec![kernel(1000, 2040, MATH)]);
    let script = Script { work, background, ..Script::default() };
    script.assert_exact(&script.play(1000), 0);
}

#[test]
fn a_kernel_of_a_minute_is_exact_in_bounded_memory() {
    let script = Script::gpu(20, back_to_back(3010, &[(500, COPY), (60_000_000, MATH)]));
    let outcome = script.play(100_000);
    script.assert_exact(&outcome, 1);
    assert!(outcome.most_held <= MOST_SAMPLES, "{}", outcome.most_held);
}

#[test]
fn a_blocked_command_neither_holds_memory_nor_lets_others_pass_as_exact() {
    let work = (0..20).map(|n| kernel(3000 + n * 500_000, 499_000, COPY));
    let outcome = Script { blocked: true, ..Script::gpu(20, work.collect()) }.play(100_000);
    assert_eq!(verdicts(&outcome), [Some(Inexact::MaybeOverlapped); 20]);
    assert!(outcome.most_held <= MOST_SAMPLES, "{}", outcome.most_held);
}

#[test]
fn tracks_follow_the_kernels_in_few_steps_and_keep_the_total() {
    let script = Script::gpu(-75, vec![kernel(3000, 5000, COPY), kernel(20_000, 5000, MATH)]);
    let steps = script.play(1000).steps;
    assert!(steps.len() <= 9, "{steps:?}");
    assert_eq!(steps.iter().map(|step| step.amounts[0]).sum::<f64>(), 5000.0 * COPY[0]);
    let copying = steps.iter().find(|step| step.amounts[0] > 0.0).unwrap();
    assert_eq!((copying.start - EPOCH, copying.end - EPOCH), (3000 * US, 8000 * US));
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn what_is_called_exact_is_exact(
        skew in -300..300i64,
        round in 1..200i64,
        launches in prop::collection::vec((-200..600i64, 200..1500i64, any::<bool>()), 1..20),
    ) {
        let mut end = 3000;
        let mut work = vec![kernel(1500, 500, COPY)];
        for (gap, length, copies) in launches {
            work.push(kernel(end + gap, length, if copies { COPY } else { MATH }));
            end += gap + length;
        }
        let script = Script::gpu(skew, work);
        let outcome = script.play(round * 50);
        for (id, work) in script.work.iter().enumerate() {
            let meets = |other: &&Work| {
                other.start < work.start + work.length && work.start < other.start + other.length
            };
            let (amounts, inexact) = &outcome.dispatches[&(id as u64)];
            if script.work.iter().filter(meets).count() > 1 {
                prop_assert_eq!(*inexact, Some(Inexact::Overlapped));
            } else {
                prop_assert_eq!(*inexact, None);
                let error = (amounts[0] - work.rates[0] * work.length as f64).abs();
                prop_assert!(error <= 0.05 * COPY[0] * work.length as f64, "{id}: {amounts:?}");
            }
        }
    }
}
