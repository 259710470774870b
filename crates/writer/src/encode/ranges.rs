//! The program's own marks and ranges.

use super::Output;
use super::calls::{Thread, Threads};
use super::commands::Queue;
use super::lanes::Lanes;
use crate::packets::{Lane, On, Span};
use clprof_format::schema::{Argument, Category};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

/// A command is counted in at most this many ranges of its thread, and as many started ones, so that
/// its cost is bounded even if the program never ends its ranges.
const MOST_OPEN: usize = 64;

/// An annotated range. It is shared by the thread that has it open and by each of its pending
/// commands. Whichever releases it last writes its spans on the queues.
pub struct Range {
    pub id: u64,
    pub name: String,
    start: u64,
    spans: RefCell<Vec<QueueSpan>>,
}

/// A range's commands on one queue.
struct QueueSpan {
    queue: Rc<RefCell<Queue>>,
    time: Option<Span>,
    commands: u64,
    untimed: u64,
    busy_ns: u64,
}

/// The ranges that belong to no thread.
#[derive(Default)]
pub struct Ranges {
    open: BTreeMap<u64, Rc<Range>>,
    lanes: Option<Lanes>,
}

impl Ranges {
    /// Begins a range on `thread`, or one that belongs to no thread.
    pub fn begin(
        &mut self,
        out: &mut Output,
        thread: Option<&mut Thread>,
        id: u64,
        name: String,
        ns: u64,
    ) {
        let range = Rc::new(Range { id, name, start: ns, spans: RefCell::default() });
        match thread {
            Some(thread) if thread.ranges.len() < MOST_OPEN => thread.ranges.push(range),
            Some(thread) => {
                if thread.ranges_too_deep == 0 {
                    out.notice(ns, format!(
                        "ranges nest more than {MOST_OPEN} deep, and the deeper ones are left out; is a pop missing?"
                    ));
                }
                thread.ranges_too_deep += 1;
            }
            None => {
                if self.open.len() == MOST_OPEN {
                    out.notice(ns, format!(
                        "more than {MOST_OPEN} started ranges are open at once, and a command counts only in the newest {MOST_OPEN}"
                    ));
                }
                self.open.insert(id, range);
            }
        }
    }

    /// Ends this range, or else the thread's innermost, and says whether it was open.
    pub fn end(&mut self, out: &mut Output, thread: &mut Thread, id: Option<u64>, ns: u64) -> bool {
        match id {
            None if thread.ranges_too_deep > 0 => {
                thread.ranges_too_deep -= 1;
                Some(())
            }
            None => thread.ranges.pop().map(|range| close(out, range, &mut thread.lane, ns)),
            Some(id) => self.open.remove(&id).map(|range| self.close_shared(out, range, ns)),
        }
        .is_some()
    }

    fn close_shared(&mut self, out: &mut Output, range: Rc<Range>, ns: u64) {
        let new = || Lanes::new(out.packets.process.clone(), "Ranges".to_owned(), None);
        let lane = self.lanes.get_or_insert_with(new).take(&mut out.packets, range.start, ns);
        close(out, range, lane, ns);
    }

    /// The ranges that a command enqueued by `thread` lies in, in the order in which they began.
    #[inline]
    pub fn around(&self, thread: &Thread) -> Vec<Rc<Range>> {
        if thread.ranges.is_empty() && self.open.is_empty() {
            return Vec::new();
        }
        let mut ranges: Vec<_> =
            thread.ranges.iter().chain(self.open.values().rev().take(MOST_OPEN)).cloned().collect();
        ranges.sort_unstable_by_key(|range| range.id);
        ranges
    }

    /// Ends the ranges that the program left open.
    pub fn finish(&mut self, out: &mut Output, threads: &mut Threads, ns: u64) {
        threads.iter_mut().for_each(|thread| close_all(out, thread, ns));
        for range in std::mem::take(&mut self.open).into_values() {
            self.close_shared(out, range, ns);
        }
    }
}

pub fn mark(out: &mut Output, thread: &mut Thread, ns: u64, name: &str) {
    if out.is_detailed() {
        let name = out.packets.intern(name);
        out.packets.instant(On::Lane(&mut thread.lane), ns, Category::User, name);
    }
}

pub fn close_all(out: &mut Output, thread: &mut Thread, ns: u64) {
    while let Some(range) = thread.ranges.pop() {
        close(out, range, &mut thread.lane, ns);
    }
}

fn close(out: &mut Output, range: Rc<Range>, lane: &mut Lane, ns: u64) {
    // A range that lay wholly inside a pause is left out. If it has commands, the pause was too short
    // to be announced, and the range is kept.
    let is_empty = Rc::strong_count(&range) == 1 && range.spans.borrow().is_empty();
    if is_empty && out.paused_at.is_some_and(|paused| paused <= range.start) {
        return;
    }
    let end = ns.max(range.start);
    if let Some(summaries) = &mut out.summaries {
        summaries.range(&range.name).tally.add(end - range.start, 1);
        return;
    }
    let name = out.packets.intern(&range.name);
    out.packets
        .begin(On::Lane(lane), range.start, Category::User, name)
        .number(Argument::Range, range.id);
    out.packets.end(On::Lane(lane), end);
    release(out, range);
}

/// Counts a command, which ran for `time` if it was timed, into each of its ranges.
pub fn add_command(
    out: &mut Output,
    ranges: Vec<Rc<Range>>,
    queue: &Rc<RefCell<Queue>>,
    time: Option<Span>,
) {
    if let Some(summaries) = &mut out.summaries {
        for (index, range) in ranges.iter().enumerate() {
            // A recursive range counts each command once.
            if ranges[..index].iter().all(|outer| outer.name != range.name) {
                let row = summaries.range(&range.name);
                row.commands += 1;
                row.untimed += u64::from(time.is_none());
                row.busy_ns += time.map_or(0, |span| span.end - span.start);
            }
        }
        return;
    }
    for range in ranges {
        let mut spans = range.spans.borrow_mut();
        let index =
            spans.iter().rposition(|span| Rc::ptr_eq(&span.queue, queue)).unwrap_or_else(|| {
                spans.push(QueueSpan {
                    queue: queue.clone(),
                    time: None,
                    commands: 0,
                    untimed: 0,
                    busy_ns: 0,
                });
                spans.len() - 1
            });
        let span = &mut spans[index];
        span.commands += 1;
        if let Some(Span { start, end }) = time {
            span.busy_ns += end - start;
            let so_far = span.time.get_or_insert(Span { start, end });
            *so_far = Span { start: so_far.start.min(start), end: so_far.end.max(end) };
        } else {
            span.untimed += 1;
        }
        drop(spans);
        release(out, range);
    }
}

fn release(out: &mut Output, range: Rc<Range>) {
    let Some(range) = Rc::into_inner(range) else { return };
    for span in range.spans.into_inner() {
        let Span { start, end } =
            span.time.unwrap_or(Span { start: range.start, end: range.start });
        let queue = &mut *span.queue.borrow_mut();
        let lane = queue.spans.take(&mut out.packets, start, end);
        let name = out.packets.intern(&range.name);
        let mut event = out.packets.begin(On::Lane(lane), start, Category::User, name);
        event.number(Argument::Range, range.id);
        event.number(Argument::Commands, span.commands);
        event.number(Argument::Untimed, span.untimed);
        event.number(Argument::BusyNs, span.busy_ns);
        drop(event);
        out.packets.end(On::Lane(lane), end);
    }
}
