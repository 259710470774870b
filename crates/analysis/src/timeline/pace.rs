//! Measures the time that is lost to the way in which a program enqueues and waits for one device's
//! commands.

use super::SHORT_KERNEL_NS;
use super::device::GapTime;
use super::log::{BlockingCall, Ran, Work};
use super::split::{Cause, Pace};
use crate::grow;
use clprof_format::read::Class;

/// If the host takes longer than this between two launches, it is doing other work and is not
/// limited by launching.
const MOST_PER_LAUNCH_NS: u64 = 100_000;

/// The most idle time after a read-back that is attributed to the read-back.
const MOST_TURNAROUND_NS: u64 = 500_000;

/// A launch that takes longer than this to start is held up by something that happens only once, such
/// as an upload. How the program paces its launches has no part in that.
const MOST_LATENCY_NS: u64 = 25_000_000;

fn one_off_latency_ns(gap: &GapTime) -> u64 {
    Some(gap.of(&[Cause::Latency])).filter(|&ns| ns > MOST_LATENCY_NS).unwrap_or(0)
}

/// The latest command of a device.
#[derive(Clone, Copy)]
struct Previous {
    /// When the device became free.
    end_ns: u64,
    duration_ns: u64,
}

/// Follows one device's commands, and adds what their pace costs to a [`Pace`].
#[derive(Default)]
pub struct Pacer {
    previous: Option<Previous>,
    /// The time since that command which is not working time: pauses and compilation.
    excluded_ns: u64,
    /// Whether a kernel ran since the host last read a value.
    kernel_since_read: bool,
    /// Whether the latest command read a value back, which left the device without work.
    after_read_back: bool,
    read_back_stack: Option<u32>,
    pub working_ns: u64,
    pub kernel_sum_ns: u64,
}

impl Pacer {
    /// Takes time in which the device did no known work. `paused` says whether the unrecorded part
    /// of it is a pause, rather than work that a filter hid.
    #[inline]
    pub fn add_gap(&mut self, gap: &GapTime, paused: bool) {
        self.excluded_ns += gap.of(&[Cause::Building, Cause::Compiling]) + one_off_latency_ns(gap);
        self.excluded_ns += if paused { gap.unrecorded_ns } else { 0 };
    }

    /// Takes a command that started after `gap`. One that a compilation held up is no working time.
    #[inline]
    pub fn add_command(
        &mut self,
        start: u64,
        ran: &Ran,
        gap: &GapTime,
        is_held_up: bool,
        pace: &mut Pace,
    ) {
        let end = start + ran.duration_ns;
        let first = Previous { end_ns: start.saturating_sub(ran.wait_ns), duration_ns: 0 };
        let Previous { end_ns: previous_end, duration_ns: previous_ns } =
            self.previous.unwrap_or(first);
        // Working time starts when the first command is queued, so only its own wait can be excluded.
        let of_first_ns = (gap.of(&[Cause::Compiling]) + one_off_latency_ns(gap)).min(ran.wait_ns);
        let excluded_ns = if self.previous.is_some() { self.excluded_ns } else { of_first_ns };
        let excluded_ns = excluded_ns.saturating_add(if is_held_up { ran.duration_ns } else { 0 });
        self.working_ns += end.saturating_sub(previous_end).saturating_sub(excluded_ns);
        let host_ns = gap.of(&[Cause::Elsewhere, Cause::HostUnknown]);
        let driver_ns = gap.of(&[Cause::InCall, Cause::Latency]) - one_off_latency_ns(gap);
        let follows_read_back = std::mem::take(&mut self.after_read_back);
        if follows_read_back && ran.work.class() == Class::Kernel {
            // Only a short gap is attributed to the read-back. A host that does much other work in
            // between would keep the device waiting anyway.
            let stalled_ns = (host_ns + driver_ns).min(MOST_TURNAROUND_NS);
            pace.read_backs.add(self.read_back_stack, 0, Some(stalled_ns));
        }
        match ran.work {
            Work::SmallBlockingTransfer { call, to_host } => {
                let BlockingCall { lead_ns, duration_ns: call_ns } = call.unwrap_or_default();
                // What the call spent waiting for earlier work is not the transfer's fault.
                let called = start.saturating_sub(lead_ns);
                let held_ns = gap.of(&[Cause::UserEvent, Cause::OtherQueue]);
                let busy_until = self.previous.map_or(0, |previous| previous.end_ns.min(start));
                let waited_ns = busy_until.saturating_sub(called) + held_ns;
                let cost_ns = call_ns.saturating_sub(waited_ns);
                self.after_read_back = to_host && std::mem::take(&mut self.kernel_since_read);
                self.read_back_stack = ran.stack;
                let pattern = if self.after_read_back {
                    &mut pace.read_backs
                } else {
                    &mut pace.small_transfers
                };
                pattern.add(ran.stack, 1, (call.is_some() && gap.is_known()).then_some(cost_ns));
            }
            Work::KernelAfterWait { weight, call_ns } => {
                // Without the wait, the host's own work would go on beside the previous kernel.
                let exposed_ns = host_ns.saturating_add(call_ns).saturating_sub(previous_ns);
                let cost_ns = (host_ns + driver_ns).saturating_sub(exposed_ns);
                pace.lone_waits.add(
                    ran.stack,
                    weight,
                    (gap.is_known() && weight == 1).then_some(cost_ns),
                );
            }
            // The gap after a read-back is that pattern's cost, and larger launches would not close it.
            Work::Kernel { weight } if ran.duration_ns <= SHORT_KERNEL_NS && !follows_read_back => {
                // A sampled launch stands for the untimed ones before it.
                let own_ns = ran.duration_ns.saturating_mul(weight);
                let outside_ns =
                    (host_ns + gap.untimed_ns).saturating_sub(own_ns - ran.duration_ns);
                if gap.unrecorded_ns == 0 && outside_ns / weight <= MOST_PER_LAUNCH_NS {
                    pace.short_launches.add(ran.stack, weight, Some(outside_ns + driver_ns));
                    grow(&mut pace.short_launches_ns, own_ns);
                }
            }
            _ => {}
        }
        if ran.work.class() == Class::Kernel {
            grow(&mut self.kernel_sum_ns, ran.duration_ns);
            self.kernel_since_read = true;
        }
        self.previous =
            Some(Previous { end_ns: previous_end.max(end), duration_ns: ran.duration_ns });
        self.excluded_ns = 0;
    }
}
