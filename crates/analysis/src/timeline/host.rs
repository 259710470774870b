//! What the host was doing while a device had nothing queued.

use super::log::HostCall;
use super::split::Cause;
use super::store::Cursor;
use std::io;
use std::ops::Range;

/// Moves forward through the calls of all threads.
pub struct Host<'a> {
    calls: Cursor<'a, HostCall>,
    /// The cause of time outside the recorded calls.
    outside: Cause,
    building_until: u64,
    /// The end and function of the call that ends last.
    latest: (u64, u32),
}

impl<'a> Host<'a> {
    pub fn new(calls: Cursor<'a, HostCall>, has_calls: bool) -> Self {
        let outside = if has_calls { Cause::Elsewhere } else { Cause::HostUnknown };
        Self { calls, outside, building_until: 0, latest: (0, 0) }
    }

    /// Gives each part of `span` to `account`, with its length, its cause and the function that
    /// [`Cause::InCall`] is about. Spans must come in time order.
    pub fn explain(
        &mut self,
        span: Range<u64>,
        mut account: impl FnMut(u64, Cause, u32),
    ) -> io::Result<()> {
        let mut now = span.start;
        while now < span.end {
            while self.calls.next_time().is_some_and(|start| start <= now)
                && let Some((start, call)) = self.calls.pop()?
            {
                let end = start.saturating_add(call.duration_ns);
                self.latest = self.latest.max((end, call.function));
                if call.builds {
                    self.building_until = self.building_until.max(end);
                }
            }
            let (cause, until) = if self.building_until > now {
                (Cause::Building, self.building_until)
            } else if self.latest.0 > now {
                (Cause::InCall, self.latest.0)
            } else {
                (self.outside, u64::MAX)
            };
            let until = until.min(span.end).min(self.calls.next_time().unwrap_or(u64::MAX));
            account(until - now, cause, self.latest.1);
            now = until;
        }
        Ok(())
    }
}
