//! The trace's clock, and the cheaper one that stands in for it on the hot path.

/// `CLOCK_BOOTTIME`, in nanoseconds: the time of a trace.
#[inline]
pub fn now_ns() -> u64 {
    read(libc::CLOCK_BOOTTIME)
}

/// `CLOCK_MONOTONIC_RAW`, in nanoseconds, which is never slewed.
pub fn raw_ns() -> u64 {
    read(libc::CLOCK_MONOTONIC_RAW)
}

/// What to add to [`now_ns`] for Unix time.
pub fn realtime_offset_ns() -> i64 {
    read(libc::CLOCK_REALTIME).wrapping_sub(now_ns()) as i64
}

/// What the kernel keeps its time by, such as `tsc`; empty if it does not say.
pub fn source() -> String {
    crate::line_of("/sys/devices/system/clocksource/clocksource0/current_clocksource")
}

#[inline]
fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Where the timestamps of records come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ticks {
    /// [`now_ns`] itself.
    Nanoseconds,
    /// The processor's cycle counter, which costs less than half as much to read.
    Cycles,
}

impl Ticks {
    /// The cycle counter if the kernel keeps its own time by it, and so has checked that it is
    /// steady and the same on every core. `CLPROF_CLOCK=system` rules it out.
    pub fn best() -> Self {
        let refused = std::env::var("CLPROF_CLOCK").is_ok_and(|v| v.eq_ignore_ascii_case("system"));
        if source() == "tsc" && !refused { Self::Cycles } else { Self::Nanoseconds }
    }

    /// The time now.
    #[inline]
    pub fn now(self) -> u64 {
        #[cfg(target_arch = "x86_64")]
        if self == Self::Cycles {
            // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
            return unsafe { std::arch::x86_64::_rdtsc() };
        }
        now_ns()
    }

    /// Ticks and [`now_ns`] at one moment: the tightest of a few tries.
    pub fn pair(self) -> (u64, u64) {
        let attempt = || {
            let (before, ns, after) = (self.now(), now_ns(), self.now());
            (after.abs_diff(before), before.midpoint(after), ns)
        };
        let (_, ticks, ns) = attempt().min(attempt()).min(attempt());
        (ticks, ns)
    }
}
