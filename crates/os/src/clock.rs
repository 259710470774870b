//! The trace's clock, and the cheaper cycle counter that the hot path reads in its place.

/// `CLOCK_BOOTTIME` in nanoseconds, which is the clock of every timestamp in a trace.
#[inline]
pub fn now_ns() -> u64 {
    read(libc::CLOCK_BOOTTIME)
}

/// `CLOCK_MONOTONIC_RAW` in nanoseconds, whose rate NTP never adjusts.
pub fn raw_ns() -> u64 {
    read(libc::CLOCK_MONOTONIC_RAW)
}

/// The offset that turns a time from [`now_ns`] into Unix time.
pub fn realtime_offset_ns() -> i64 {
    read(libc::CLOCK_REALTIME).wrapping_sub(now_ns()) as i64
}

/// The name of Linux's clock source, such as `tsc`, or an empty string if it cannot be read.
pub fn source() -> String {
    crate::line_of("/sys/devices/system/clocksource/clocksource0/current_clocksource")
}

#[inline]
fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `clock_gettime` writes one `timespec` to `time`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// One moment, read from both clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClockPair {
    /// The time by [`Ticks::now`].
    pub ticks: u64,
    /// The time by [`now_ns`].
    pub ns: u64,
}

/// Where the timestamps of records come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ticks {
    /// A tick is a nanosecond of [`now_ns`].
    Nanoseconds,
    /// The processor's cycle counter, which costs less than half as much to read.
    Cycles,
}

impl Ticks {
    /// Chooses the cycle counter if Linux uses it as its clock source, because Linux has then
    /// checked that it is steady and the same on every core. `CLPROF_CLOCK=system` rules the
    /// counter out.
    pub fn best() -> Self {
        let refused = std::env::var("CLPROF_CLOCK").is_ok_and(|v| v.eq_ignore_ascii_case("system"));
        if source() == "tsc" && !refused { Self::Cycles } else { Self::Nanoseconds }
    }

    /// The current time, in ticks.
    #[inline]
    pub fn now(self) -> u64 {
        #[cfg(target_arch = "x86_64")]
        if self == Self::Cycles {
            // SAFETY: every x86-64 processor has `rdtsc`, and it touches no memory.
            return unsafe { std::arch::x86_64::_rdtsc() };
        }
        now_ns()
    }

    /// Reads both clocks at nearly the same moment. Of three attempts, the quickest is returned,
    /// because the thread may be preempted between the readings.
    pub fn pair(self) -> ClockPair {
        let attempt = || {
            let (before, ns, after) = (self.now(), now_ns(), self.now());
            (after.abs_diff(before), before.midpoint(after), ns)
        };
        let (_, ticks, ns) = attempt().min(attempt()).min(attempt());
        ClockPair { ticks, ns }
    }
}
