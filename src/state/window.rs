//! When to record: the schedule of the options, and pauses by the program or a signal.

use super::Thread;
use clprof_options::Options;
use clprof_spool::record::Note;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// The reasons why nothing is recorded, as bits.
const PAUSED: u8 = 1;
const OFF_SCHEDULE: u8 = 2;
/// The system backend is in use, and `traced` is not recording.
const NO_RECORDING: u8 = 4;
/// The process is on standby, and nobody is attached.
const STANDBY: u8 = 8;
/// An attacher is reading its last records.
const DETACHING: u8 = 16;
/// No trace shows these reasons as a pause, because none goes on while they hold.
const UNANNOUNCED: u8 = STANDBY | DETACHING;

pub struct Window {
    /// The reasons that hold now. The window is open while there is none.
    closed: AtomicU8,
    /// Whether the trace last said that the window is open.
    announced_open: AtomicBool,
    began: Instant,
}

impl Window {
    pub fn new(options: &Options) -> Self {
        let closed = AtomicU8::new(if options.paused { PAUSED } else { 0 });
        let window = Self { closed, announced_open: AtomicBool::new(true), began: Instant::now() };
        window.set(STANDBY, options.standby);
        window.follow_schedule(options);
        window
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.closed.load(Relaxed) == 0
    }

    #[inline]
    pub fn is_on_standby(&self) -> bool {
        self.closed.load(Relaxed) & STANDBY != 0
    }

    pub(super) fn attach(&self) {
        // Whoever sees the window open must see the attacher's filters too.
        self.closed.fetch_and(!STANDBY, SeqCst);
    }

    pub(super) fn begin_to_detach(&self) {
        self.set(DETACHING, true);
    }

    pub(super) fn stand_by(&self) {
        self.set(STANDBY, true);
        self.set(DETACHING, false);
    }

    pub fn set_paused(&self, paused: bool) {
        self.set(PAUSED, paused);
    }

    /// Pauses or resumes. A signal handler may call it.
    pub fn toggle(&self) {
        self.closed.fetch_xor(PAUSED, Relaxed);
    }

    fn set(&self, reason: u8, holds: bool) {
        if holds {
            self.closed.fetch_or(reason, Relaxed)
        } else {
            self.closed.fetch_and(!reason, Relaxed)
        };
    }

    /// Opens or closes as the schedule and `traced` say, and gives the time until it next does.
    pub fn follow_schedule(&self, options: &Options) -> Duration {
        let (open, until_change) = schedule(options, self.began.elapsed());
        self.set(OFF_SCHEDULE, !open);
        self.set(NO_RECORDING, clprof_writer::sink::system::is_idle());
        until_change
    }

    #[inline]
    fn is_unpaused(&self) -> bool {
        self.closed.load(Relaxed) & !UNANNOUNCED == 0
    }

    #[inline]
    pub fn has_unannounced_change(&self) -> bool {
        self.announced_open.load(Relaxed) != self.is_unpaused()
    }

    /// Tells the trace whether the window is open, if that has changed.
    pub fn announce(&self, thread: &Thread) {
        let open = self.is_unpaused();
        if self.announced_open.swap(open, Relaxed) != open {
            thread.define(&Note::Recording(open));
        }
    }
}

/// Whether the schedule records at `elapsed`, and how long it will be until that changes.
fn schedule(options: &Options, elapsed: Duration) -> (bool, Duration) {
    let delay = options.delay.unwrap_or_default();
    let Some(since) = elapsed.checked_sub(delay) else { return (false, delay - elapsed) };
    let within =
        |period: Duration| Duration::from_nanos((since.as_nanos() % period.as_nanos()) as u64);
    let since = options.period.map_or(since, within);
    match (options.duration, options.period) {
        (None, _) => (true, Duration::MAX),
        (Some(duration), _) if since < duration => (true, duration - since),
        (_, period) => (false, period.map_or(Duration::MAX, |period| period - since)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_repeats_after_its_delay() {
        let seconds = Duration::from_secs;
        let [delay, duration, period] = [5, 2, 10].map(|n| Some(seconds(n)));
        let options = Options { delay, duration, period, ..Options::default() };
        let expected = [(0, false, 5), (5, true, 2), (7, false, 8), (16, true, 1), (24, false, 1)];
        for (at, open, left) in expected {
            assert_eq!(schedule(&options, seconds(at)), (open, seconds(left)));
        }
        let once = Options { period: None, ..options };
        assert_eq!(schedule(&once, seconds(16)), (false, Duration::MAX));
    }
}
