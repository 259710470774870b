//! Rules about how the host enqueues commands and waits for them.

use super::{Advice, Rule, Run};
use crate::Context;
use crate::stacks::Share;
use crate::timeline::{Pattern, SHORT_KERNEL_NS, SMALL_TRANSFER_BYTES};
use clprof_format::read::{Class, Event, Kind, State};
use clprof_format::schema::DeviceKind;
use clprof_text::{count, duration};

/// Fewer times than this are not a pattern.
const OFTEN: u64 = 50;
const MANY_LAUNCHES: u64 = 500;

const SMALL_BLOCKING_TRANSFERS: Rule = Rule {
    name: "small-blocking-transfers",
    action: "stop waiting for each small transfer",
    native: "Gather the pieces into one transfer. If they must stay apart, pass CL_FALSE for \
             blocking and wait once, after the last.",
    pyopencl: "Gather the pieces in a NumPy array and copy that once. If they must stay apart, pass \
               is_blocking=False to enqueue_copy, or async_=True to Array.set.",
    python: "Gather the pieces in one array and move that once, or make small values once and keep \
             them on the device.",
};

const READ_BACK_IN_LOOP: Rule = Rule {
    name: "read-back-in-loop",
    action: "keep small results on the device",
    native: "If the value only feeds the next kernels, keep it on the device and let them read it \
             from its buffer. If it decides when to stop, test it less often.",
    pyopencl: "If the value only feeds the next kernels, keep it on the device: use the Array itself, \
               without .get(). If it decides when to stop, test it less often.",
    python: "Keep the value on the device rather than turning it into a Python number or a NumPy \
             array. If it decides when to stop, or is only logged, fetch it less often.",
};

const FINISH_AFTER_EVERY_LAUNCH: Rule = Rule {
    name: "finish-after-every-launch",
    action: "stop waiting after every launch",
    native: "Wait only where the host needs a result: an in-order queue already runs each kernel \
             after the one before.",
    pyopencl: "Drop the .wait() or queue.finish() after each launch: the queue already runs each \
               kernel after the one before, and a copy to the host waits by itself.",
    python: "Synchronise only where the script needs a result, and turn off any debugging or timing \
             mode in which the library waits after each kernel.",
};

const LAUNCH_BOUND: Rule = Rule {
    name: "launch-bound",
    action: "do more in each launch",
    native: "Move the loop into the kernel, fuse kernels, or launch once over all the data. A \
             command buffer replays a fixed sequence for less.",
    pyopencl: "Move the Python loop into the kernel, or launch once over all the data. Each operator \
               on an Array is a launch: one ElementwiseKernel can do a whole expression.",
    python: "Give each call more data, such as a larger batch, or let the library fuse the steps.",
};

const SAMPLE: &str = "Record again with --sample auto, which counts every launch but times only some, \
                      before you trust the idle time.";
const TIMING_OVERHEAD: Rule = Rule {
    name: "timing-overhead",
    action: "record again with --sample auto",
    native: SAMPLE,
    pyopencl: SAMPLE,
    python: SAMPLE,
};

pub fn advise(run: &Run) -> impl Iterator<Item = Advice> {
    let rules =
        [small_blocking_transfers, read_back_in_loop, finish_after_every_launch, launch_bound];
    rules.into_iter().filter_map(|rule| rule(run))
}

fn small_blocking_transfers(run: &Run) -> Option<Advice> {
    let pattern = &run.pace.small_transfers;
    let evidence = format!(
        "{} blocking transfers of at most {} KiB each made the host wait for a round trip",
        count(pattern.count),
        SMALL_TRANSFER_BYTES >> 10
    );
    round_trips(run, &SMALL_BLOCKING_TRANSFERS, evidence, pattern)
}

/// The advice states no saving, because the work that moves to the device takes time there.
fn read_back_in_loop(run: &Run) -> Option<Advice> {
    let Pattern { count: times, cost_ns, guessed, ref by_stack } = run.pace.read_backs;
    (times >= OFTEN && run.matters(cost_ns, 5)).then(|| {
        let mut message =
            format!("{} times the host waited to read a small value after a kernel", count(times));
        if !guessed {
            message += &format!(
                "; with the idle time up to the next launch, that took {}",
                duration(cost_ns)
            );
        }
        run.advice(&READ_BACK_IN_LOOP, cost_ns, by_stack, message + ".")
    })
}

fn finish_after_every_launch(run: &Run) -> Option<Advice> {
    let pattern = &run.pace.lone_waits;
    let evidence = format!(
        "{} times the host waited for a single launch, read nothing back, and launched again while the \
         device stood idle",
        count(pattern.count)
    );
    round_trips(run, &FINISH_AFTER_EVERY_LAUNCH, evidence, pattern)
}

fn round_trips(run: &Run, rule: &Rule, evidence: String, pattern: &Pattern) -> Option<Advice> {
    (pattern.count >= OFTEN && run.matters(pattern.cost_ns, 10)).then(|| {
        let cost_ns = (!pattern.guessed).then_some(pattern.cost_ns);
        let each = cost_ns.map(|ns| format!(", at {} each", duration(ns / pattern.count)));
        let message = format!("{evidence}{}.", each.unwrap_or_default());
        Advice { cost_ns, ..run.advice(rule, pattern.cost_ns, &pattern.by_stack, message) }
    })
}

/// The advice states no saving, because timing a launch can cost more than the launch.
fn launch_bound(run: &Run) -> Option<Advice> {
    let (launches, running_ns) = (&run.pace.short_launches, run.pace.short_launches_ns);
    let affected_ns = launches.cost_ns.saturating_add(running_ns);
    let bound = launches.count >= MANY_LAUNCHES
        && launches.cost_ns >= running_ns / 4
        && run.matters(affected_ns, 10);
    bound.then(|| {
        let message = format!(
            "{} launches of under {} each ran for {} on average, with a gap of {} before each.",
            count(launches.count),
            duration(SHORT_KERNEL_NS),
            duration(running_ns / launches.count),
            duration(launches.cost_ns / launches.count)
        );
        run.advice(&LAUNCH_BOUND, affected_ns, &launches.by_stack, message)
    })
}

/// The launches that were timed on a GPU.
#[derive(Default)]
pub struct GpuLaunches {
    timed: u64,
    sampled: bool,
}

impl GpuLaunches {
    /// About what NVIDIA's driver takes for the event of one launch.
    const EVENT_NS: u64 = 7_000;

    #[inline]
    pub fn add(&mut self, event: &Event, context: &Context) {
        if let Kind::Command(launch) = &event.kind
            && launch.class == Class::Kernel
            && context.processes[event.process]
                .device(launch.device)
                .is_some_and(|device| device.kind == DeviceKind::Gpu)
        {
            self.timed += u64::from(launch.state == State::Timed);
            self.sampled |= launch.state == State::Untimed;
        }
    }

    pub fn advise(&self, run: &Run) -> Option<Advice> {
        let working_ns = run.pace.working_ns;
        let affected_ns = self.timed.saturating_mul(Self::EVENT_NS).min(working_ns);
        (self.timed >= MANY_LAUNCHES && !self.sampled && run.matters(affected_ns, 15)).then(|| {
            let message = format!(
                "Timing probably slowed this run: {} launches came {} apart, and a GPU's driver \
                 takes several microseconds to time each.",
                count(self.timed),
                duration(working_ns / self.timed)
            );
            let launches =
                run.by_stack(|costs| Share { count: costs.launches, ..Share::default() });
            run.advice(&TIMING_OVERHEAD, affected_ns, &launches, message)
        })
    }
}
