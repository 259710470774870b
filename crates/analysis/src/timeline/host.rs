//! What the host was doing while a device had nothing queued.

use super::log::HostCall;
use super::series::Cursor;
use super::split::Cause;
use std::io;
use std::ops::Range;

/// Moves forward through the calls of all threads.
pub struct Host {
    calls: Cursor<HostCall>,
    /// The cause of time outside the recorded calls.
    outside: Cause,
    /// Of the calls that have begun, when the last build, the last other compilation and the last call
    /// of any kind end.
    building_until: u64,
    compiling_until: u64,
    in_call_until: u64,
    /// The function of the call that ends last.
    function: u32,
}

impl Host {
    pub fn new(calls: Cursor<HostCall>, has_all_calls: bool) -> Self {
        let outside = if has_all_calls { Cause::Elsewhere } else { Cause::HostUnknown };
        Self {
            calls,
            outside,
            building_until: 0,
            compiling_until: 0,
            in_call_until: 0,
            function: 0,
        }
    }

    /// Gives each piece of `span` to `account`, with its cause and the function that
    /// [`Cause::InCall`] is about. Spans must come in time order.
    #[inline]
    pub fn explain(
        &mut self,
        span: Range<u64>,
        mut account: impl FnMut(Range<u64>, Cause, u32),
    ) -> io::Result<()> {
        let mut now = span.start;
        while now < span.end {
            while self.calls.next_time().is_some_and(|start| start <= now)
                && let Some((start, call)) = self.calls.pop()?
            {
                let end = start.saturating_add(call.duration_ns);
                if end >= self.in_call_until {
                    (self.in_call_until, self.function) = (end, call.function);
                }
                match call.cause {
                    Cause::Building => self.building_until = self.building_until.max(end),
                    Cause::Compiling => self.compiling_until = self.compiling_until.max(end),
                    _ => {}
                }
            }
            // When threads are in several calls at once, the first of these is the cause.
            let causes = [
                (Cause::Building, self.building_until),
                (Cause::Compiling, self.compiling_until),
                (Cause::InCall, self.in_call_until),
            ];
            let (cause, until) = causes
                .into_iter()
                .find(|&(_, until)| until > now)
                .unwrap_or((self.outside, u64::MAX));
            let until = until.min(span.end).min(self.calls.next_time().unwrap_or(u64::MAX));
            account(now..until, cause, self.function);
            now = until;
        }
        Ok(())
    }
}
