//! Sessions on the scripted back end.

use super::scripted::{Scripted, rate};
use super::*;
use std::cell::Cell;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, channel};

struct Program {
    session: Session,
    backend: Scripted,
    output: Receiver<Output>,
    drains: Cell<usize>,
}

#[derive(Default)]
struct Seen {
    dispatches: Vec<DispatchCounters>,
    setup: CounterSetup,
    notices: Vec<String>,
}

impl Program {
    fn start(groups: &[&[&str]]) -> Self {
        let counters = groups.iter().map(|group| group.iter().map(|&name| name.into()).collect());
        let settings = Settings { counters: counters.collect(), ..Settings::default() };
        let ((sender, output), backend) = (channel(), Scripted::default());
        let (session, worker) = Session::new(settings, move |output| sender.send(output).unwrap());
        let copy = backend.clone();
        std::thread::spawn(move || worker.run(Ok(Box::new(copy))));
        Self { session, backend, output, drains: Cell::new(0) }
    }

    /// Launches a kernel on a queue of its own, and returns the time of the launch.
    fn launch(&self, command: u64) -> u64 {
        let enqueued = Enqueued { queue: command, in_order: true, is_kernel: true };

        if let Some(submission) =
            self.session.launched(enqueued, 0, || self.drains.set(self.drains.get() + 1))
        {
            self.session.returned(submission, Some(command), Some(DispatchCounters::default()));
        }
        now() as u64
    }

    fn end(&self, command: u64, start: u64) {
        std::thread::sleep(Duration::from_millis(2));
        self.session.ended(command, Some(Stamps { queued: start, start, end: now() as u64 }));
    }

    fn dispatch(&self, command: u64) {
        self.end(command, self.launch(command));
    }

    fn finish(&self) -> Seen {
        self.session.finish();
        let mut seen = Seen::default();
        for output in &self.output {
            match output {
                Output::Setup(setup) => seen.setup = setup,
                Output::Dispatch { fact, .. } => seen.dispatches.push(fact),
                Output::Notice(text) => seen.notices.push(text),
                Output::Tracks { .. } => {}
            }
        }
        seen
    }
}

impl Seen {
    /// The names of each dispatch's counters. It also asserts that their values are right.
    fn names(&self) -> Vec<String> {
        let names = |dispatch: &DispatchCounters| {
            let checked = dispatch.values.iter().map(|counter| {
                let truth = rate(&counter.name).unwrap() * dispatch.duration_ns as f64;
                assert!((counter.value / truth - 1.0).abs() < 0.1, "{dispatch:?}");
                counter.name.as_str()
            });
            checked.collect::<Vec<_>>().join(" ")
        };
        self.dispatches.iter().map(names).collect()
    }
}

#[test]
fn groups_that_fit_together_take_turns_and_serialise_nothing() {
    let program = Program::start(&[&["reads"], &["writes"]]);
    (1..=3).for_each(|command| program.dispatch(command));
    let seen = program.finish();
    assert_eq!(seen.names(), ["reads", "writes", "reads"]);
    assert_eq!((program.drains.get(), seen.setup.serialised, seen.notices), (0, false, vec![]));
}

#[test]
fn groups_that_do_not_fit_are_switched_and_the_trace_says_so() {
    let program = Program::start(&[&["memory", "flops"]]);
    (1..=2).for_each(|command| program.dispatch(command));
    let seen = program.finish();
    assert_eq!(seen.names(), ["reads writes", "flops"]);
    assert_eq!((program.drains.get(), seen.setup.serialised), (1, true));
}

#[test]
fn a_dispatch_that_cannot_end_prevents_the_switch_and_blocks_nothing() {
    let program = Program::start(&[&["memory"], &["flops"]]);
    program.launch(1);
    program.dispatch(2);
    let seen = program.finish();
    assert_eq!(seen.names(), ["reads writes"]);
    assert_eq!(seen.dispatches[0].inexact.as_deref(), Some("maybe_overlapped"));
    assert!(!seen.setup.serialised);
    assert!(seen.notices[0].contains("did not get all 2 groups: 1"), "{:?}", seen.notices);
}

#[test]
fn an_overflow_is_reported_and_sampling_goes_on_more_slowly() {
    let program = Program::start(&[&["reads"]]);
    let start = program.launch(1);
    // Overflow twice. Only a new sampler can see the second overflow, so one has started by then.
    for _ in 0..2 {
        program.backend.overflow.store(true, Ordering::Relaxed);
        while program.backend.overflow.load(Ordering::Relaxed) {
            std::thread::yield_now();
        }
    }
    program.end(1, start);
    let seen = program.finish();
    assert_eq!(seen.names(), [""]);
    assert_eq!(seen.dispatches[0].inexact.as_deref(), Some("lost"));
    assert!(seen.setup.interval_ns >= Some(200_000));
    assert!(seen.notices[0].contains("the hardware buffer overflowed"), "{:?}", seen.notices);
}

#[test]
fn without_a_usable_counter_launches_pass_through() {
    let program = Program::start(&[&["raeds"]]);
    program.dispatch(1);
    assert!(!program.session.wait_until_ready());
    let seen = program.finish();
    assert_eq!(seen.dispatches, []);
    assert!(seen.notices[0].contains("unknown counter 'raeds'; did you mean reads?"));
}
