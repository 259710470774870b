//! Rules about how the host feeds the device.

use super::{Advice, matters};
use crate::timeline::{Pace, Pattern, SHORT_KERNEL_NS, SMALL_TRANSFER_BYTES};
use clprof_format::read::{Class, Command, State};
use clprof_text::{count, duration};

/// Fewer times than this are not a pattern.
const OFTEN: u64 = 50;
const MANY_LAUNCHES: u64 = 500;

pub fn small_blocking_transfers(pace: &Pace) -> Option<Advice> {
    const FIX: &str = "Gather the pieces into one transfer. If they must stay apart, pass CL_FALSE \
                       for blocking and wait once, after the last.";
    let evidence = format!(
        "{} blocking transfers of at most {} KiB each made the host wait for a round trip",
        count(pace.small_transfers.count),
        SMALL_TRANSFER_BYTES >> 10
    );
    round_trips("small-blocking-transfers", FIX, evidence, pace.small_transfers, pace)
}

/// It gives no cost, because the work that moves to the device takes time there.
pub fn read_back_in_loop(pace: &Pace) -> Option<Advice> {
    const FIX: &str = "If the value only feeds the next kernels, keep it on the device and let them \
                       read it from its buffer. If it decides when to stop, test it less often.";
    let Pattern { count: times, cost_ns, .. } = pace.read_backs;
    (times >= OFTEN && matters(cost_ns, 5, pace.working_ns)).then(|| {
        let message = format!(
            "{} times the host waited for a small result of a kernel before it went on.",
            count(times)
        );
        Advice::new("read-back-in-loop", FIX, cost_ns, message)
    })
}

pub fn finish_after_every_launch(pace: &Pace) -> Option<Advice> {
    const FIX: &str = "Wait only where the host needs a result: an in-order queue already runs \
                       each kernel after the one before.";
    let evidence = format!(
        "{} times the host waited for a single launch, with clFinish or clWaitForEvents, only to \
         launch again while the device stood idle",
        count(pace.lone_waits.count)
    );
    round_trips("finish-after-every-launch", FIX, evidence, pace.lone_waits, pace)
}

fn round_trips(
    rule: &'static str,
    fix: &'static str,
    evidence: String,
    pattern: Pattern,
    pace: &Pace,
) -> Option<Advice> {
    (pattern.count >= OFTEN && matters(pattern.cost_ns, 10, pace.working_ns)).then(|| {
        let cost_ns = (!pattern.guessed).then_some(pattern.cost_ns);
        let each = cost_ns.map(|ns| format!(", at {} each", duration(ns / pattern.count)));
        let message = format!("{evidence}{}.", each.unwrap_or_default());
        Advice { cost_ns, ..Advice::new(rule, fix, pattern.cost_ns, message) }
    })
}

/// It gives no cost: timing a launch can cost more than the launch.
pub fn launch_bound(pace: &Pace) -> Option<Advice> {
    const FIX: &str = "Do more in each launch: move the loop into the kernel, fuse kernels, or \
                       launch once over all the data. A command buffer replays a fixed sequence \
                       for less.";
    let (launches, running_ns) = (pace.short_launches, pace.short_launches_ns);
    let affected_ns = launches.cost_ns.saturating_add(running_ns);
    let bound = launches.count >= MANY_LAUNCHES
        && launches.cost_ns >= running_ns / 4
        && matters(affected_ns, 10, pace.working_ns);
    bound.then(|| {
        let message = format!(
            "{} launches took under {} each: on average they ran for {}, with {} between them.",
            count(launches.count),
            duration(SHORT_KERNEL_NS),
            duration(running_ns / launches.count),
            duration(launches.cost_ns / launches.count)
        );
        Advice::new("launch-bound", FIX, affected_ns, message)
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

    pub fn add(&mut self, command: &Command, on_gpu: bool) {
        if on_gpu && command.class == Class::Kernel {
            self.timed += u64::from(command.state == State::Timed);
            self.sampled |= command.state == State::Untimed;
        }
    }

    pub fn advise(&self, pace: &Pace) -> Option<Advice> {
        const FIX: &str = "Record again with --sample auto, which counts every launch but times \
                           only some, before you trust the idle time.";
        let affected_ns = self.timed.saturating_mul(Self::EVENT_NS).min(pace.working_ns);
        let many = self.timed >= MANY_LAUNCHES && !self.sampled;
        (many && matters(affected_ns, 15, pace.working_ns)).then(|| {
            let message = format!(
                "Timing probably slowed this run: {} launches came {} apart, and a GPU's driver \
                 takes several microseconds to time each.",
                count(self.timed),
                duration(pace.working_ns / self.timed)
            );
            Advice::new("timing-overhead", FIX, affected_ns, message)
        })
    }
}
