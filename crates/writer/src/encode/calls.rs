//! Threads and their calls.

use super::Output;
use super::ranges::Range;
use crate::packets::{Lane, On, Particulars, Templates, Text};
use clprof_api::Function;
use clprof_api::constants::error_name;
use clprof_format::schema::{Argument, Category};
use clprof_spool::record::{Call, Command};
use std::rc::Rc;

/// The thread that owns each ring now.
#[derive(Default)]
pub struct Threads(Vec<Option<Thread>>);

pub struct Thread {
    pub lane: Lane,
    /// Its open ranges, outermost first.
    pub ranges: Vec<Rc<Range>>,
    /// The start of the call that `command` and `details` belong to.
    attached_to: u64,
    command: Option<u64>,
    details: Vec<(String, Vec<u8>)>,
    last_call_start: u64,
    /// By function and error code.
    templates: Templates<(u32, i32)>,
}

impl Threads {
    /// Gives `ring` to a new thread, and returns the one that had it.
    pub fn start(&mut self, out: &mut Output, ring: usize, tid: u32, name: &str) -> Option<Thread> {
        self.0.resize_with(self.0.len().max(ring + 1), || None);
        self.0[ring].replace(Thread {
            lane: Lane::new(out.packets.thread_track(tid, name)),
            ranges: Vec::new(),
            attached_to: 0,
            command: None,
            details: Vec::new(),
            last_call_start: 0,
            templates: Templates::default(),
        })
    }

    #[inline]
    pub fn get(&mut self, ring: usize) -> Option<&mut Thread> {
        self.0.get_mut(ring)?.as_mut()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Thread> {
        self.0.iter_mut().flatten()
    }
}

impl Thread {
    fn attach_to(&mut self, call_start: u64) {
        if std::mem::replace(&mut self.attached_to, call_start) != call_start {
            self.command = None;
            self.details.clear();
        }
    }

    pub fn attach_command(&mut self, command: &Command) {
        self.attach_to(command.call_start);
        self.command = Some(command.id);
    }

    pub fn attach_details(&mut self, call_start: u64, details: Vec<(String, Vec<u8>)>) {
        self.attach_to(call_start);
        self.details.extend(details);
    }

    #[inline]
    pub fn add_call(&mut self, out: &mut Output, call: &Call, start: u64, end: u64) -> Option<()> {
        let function = Function::from_index(call.function as usize)?;
        let end = end.max(start);
        self.last_call_start = call.start;
        if let Some(summaries) = &mut out.summaries {
            summaries.add_call(function, end - start, call.status != 0);
            return Some(());
        }
        let attached = self.attached_to == call.start;
        let flow = self.command.filter(|_| attached).map(|id| out.packets.flow_of(id));
        let particulars = Particulars { flow, ..Particulars::default() };
        let (like, span) = ((&self.templates, &(call.function, call.status)), (start, Some(end)));
        if attached && !self.details.is_empty()
            || !out.packets.repeat(like, &mut self.lane, span, particulars)
        {
            self.write_call(out, function, call, (start, end), flow);
        }
        Some(())
    }

    #[inline(never)]
    fn write_call(
        &mut self,
        out: &mut Output,
        function: Function,
        call: &Call,
        (start, end): (u64, u64),
        flow: Option<u64>,
    ) {
        let mut event =
            out.packets.begin(On::Lane(&mut self.lane), start, Category::Api, function.into());
        if call.status != 0 {
            let error = error_name(call.status);
            let error = event.intern(&error);
            event.text(Argument::Error, error);
        }
        self.templates.learn((call.function, call.status), &event);
        flow.inspect(|&flow| event.flow(flow));
        for (key, value) in self.details.iter().filter(|_| self.attached_to == call.start) {
            let key = event.intern(key);
            event.text(key, Text::Inline(value));
        }
        drop(event);
        out.packets.end(On::Lane(&mut self.lane), end);
    }

    /// Writes the call that the thread shows, a function's index plus one, unless it did return.
    pub fn add_unfinished_call(
        &self,
        out: &mut Output,
        call: u64,
        ticks: u64,
        start: u64,
        now: u64,
    ) -> bool {
        let function = Function::from_index(call as usize - 1);
        let Some(function) = function.filter(|_| ticks != self.last_call_start) else {
            return false;
        };
        out.packets.begin(
            On::Lasting(&self.lane.track),
            start,
            Category::Unfinished,
            function.into(),
        );
        out.packets.end(On::Lasting(&self.lane.track), now.max(start));
        true
    }
}
