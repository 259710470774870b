//! Threads and their calls.

use super::ranges::Range;
use super::stacks::Label;
use super::{Output, clkp};
use crate::packets::{Lane, On, Span, Templates, Text};
use clprof_api::Function;
use clprof_api::constants::error_name;
use clprof_format::schema::codec::{Codec, Encoder, Numbers, WaitList};
use clprof_format::schema::{Activity, Argument, Category, Ids};
use clprof_spool::CurrentCall;
use clprof_spool::record::{Call, Command, ObjectKey, Waited};
use std::rc::Rc;

/// The thread that owns each ring now.
#[derive(Default)]
pub struct Threads(Vec<Option<Thread>>);

pub struct Thread {
    pub tid: u32,
    pub name: String,
    pub lane: Lane,
    /// The thread's open ranges, outermost first.
    pub ranges: Vec<Rc<Range>>,
    /// How many ranges the thread has pushed beyond the limit of depth. Their pops are ignored.
    pub ranges_too_deep: u64,
    /// With `--names clkp`, the arguments for the call that is in progress.
    pub clkp_arguments: Option<clkp::CallArguments>,
    attached: Attached,
    last_call_start: u64,
    /// When its last call ended, or 0 if none has.
    pub last_call_end_ns: u64,
    templates: Templates<TemplateKey>,
}

/// What earlier records have said about a call. The call's own record comes last, when it returns.
#[derive(Default)]
struct Attached {
    /// When the call began, in ticks.
    call_start: u64,
    /// The command that the call enqueued.
    command: Option<u64>,
    /// Whether it waited for that command.
    is_blocking: bool,
    /// The queue or the events that the call waited for.
    queue: Option<u64>,
    events: Vec<u64>,
    user_events: Vec<u64>,
    /// The names and values of further arguments.
    details: Vec<(String, Vec<u8>)>,
}

#[derive(PartialEq, Eq, Hash)]
struct TemplateKey {
    function: u16,
    status: i32,
    /// The number of its label, or 0.
    site: u32,
    /// Whether the call has each of the arguments that [`Attached::encode_wait`] writes.
    has_queue: bool,
    has_events: bool,
    has_user_events: bool,
}

impl Attached {
    /// Returns the attachments of the call that began at `call_start`, after clearing those of any
    /// other call.
    #[inline]
    fn of_call(&mut self, call_start: u64) -> &mut Self {
        if std::mem::replace(&mut self.call_start, call_start) != call_start {
            (self.command, self.queue) = (None, None);
            self.events.clear();
            self.user_events.clear();
            self.details.clear();
        }
        self
    }

    /// Whether a call waited for its command; none if it has no command.
    #[inline]
    fn is_blocking(&self, call: &Call) -> Option<bool> {
        (self.call_start == call.start && self.command.is_some()).then_some(self.is_blocking)
    }

    #[inline(always)]
    fn encode_wait(&self, to: &mut impl Encoder) {
        self.queue.inspect(|&queue| to.number(Argument::Queue, queue));
        Numbers::encode(&Ids::Given(&self.events), &[Argument::Events], to);
        WaitList::encode(&Ids::Given(&self.user_events), &[Argument::UserEvents], to);
    }
}

impl Threads {
    /// Gives `ring` to a new thread, and returns the one that had it.
    pub fn start(&mut self, out: &mut Output, ring: usize, tid: u32, name: &str) -> Option<Thread> {
        self.0.resize_with(self.0.len().max(ring + 1), || None);
        self.0[ring].replace(Thread {
            tid,
            name: name.to_owned(),
            lane: Lane::new(out.packets.thread_track(tid, name)),
            ranges: Vec::new(),
            ranges_too_deep: 0,
            clkp_arguments: None,
            attached: Attached::default(),
            last_call_start: 0,
            last_call_end_ns: 0,
            templates: Templates::default(),
        })
    }

    #[inline]
    pub fn get(&mut self, ring: usize) -> Option<&mut Thread> {
        self.0.get_mut(ring)?.as_mut()
    }

    /// Each thread with the number of its ring, in the order of those numbers.
    pub fn by_ring(&self) -> impl Iterator<Item = (usize, &Thread)> {
        self.0.iter().enumerate().filter_map(|(ring, thread)| Some((ring, thread.as_ref()?)))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Thread> {
        self.0.iter_mut().flatten()
    }
}

impl Thread {
    #[inline]
    pub fn attach_command(&mut self, command: &Command) {
        let attached = self.attached.of_call(command.call_start);
        (attached.command, attached.is_blocking) =
            (Some(command.id), command.is(Command::BLOCKING));
    }

    pub fn attach_details(&mut self, call_start: u64, details: Vec<(String, Vec<u8>)>) {
        self.attached.of_call(call_start).details.extend(details);
    }

    pub fn attach_wait(&mut self, waited: &Waited, events: &[u64]) {
        let attached = self.attached.of_call(waited.call_start);
        attached.queue = waited.queue.some().map(ObjectKey::id);
        for &id in events {
            match id & Command::USER_EVENT {
                0 => attached.events.push(id),
                _ => attached.user_events.push(id & !Command::USER_EVENT),
            }
        }
    }

    #[inline]
    pub fn add_call(&mut self, out: &mut Output, call: &Call, start: u64, end: u64) -> Option<()> {
        let function = Function::from_index(call.function.into())?;
        let end = end.max(start);
        (self.last_call_start, self.last_call_end_ns) = (call.start, end);
        if let Some(summaries) = &mut out.summaries {
            summaries.add_call(function, end - start, call.status != 0);
            if let Some(totals) = &mut out.stack_totals
                && let Some(activity) = Activity::of_call(
                    function.name(),
                    self.attached.is_blocking(call) == Some(true),
                )
            {
                totals.add(call.stack.into(), activity, function.name(), Some(end - start), 0);
            }
            return Some(());
        }
        // A call from inside a callback ends before the outer call, whose attachments must stay.
        let attached = Some(&self.attached).filter(|attached| attached.call_start == call.start);
        let flow = attached.and_then(|attached| attached.command).map(|id| out.packets.flow_of(id));
        // A command names its own site. Saying it again on the call would double what a launch grows by.
        let has_site = call.stack != 0 && self.attached.is_blocking(call) != Some(false);
        let site = if has_site { out.site(start, call.stack, false) } else { None };
        let key = TemplateKey {
            site: site.as_ref().map_or(0, |label| label.number),
            function: call.function,
            status: call.status,
            has_queue: attached.is_some_and(|attached| attached.queue.is_some()),
            has_events: attached.is_some_and(|attached| !attached.events.is_empty()),
            has_user_events: attached.is_some_and(|attached| !attached.user_events.is_empty()),
        };
        let has_details = self.clkp_arguments.is_some()
            || attached.is_some_and(|attached| !attached.details.is_empty());
        let repeat = |template| {
            out.packets.repeat(
                template,
                &mut self.lane,
                start,
                Some(end),
                flow,
                #[inline(always)]
                |to| {
                    if let Some(attached) = attached {
                        attached.encode_wait(to);
                    }
                },
            )
        };
        if has_details || !self.templates.get(&key).is_some_and(repeat) {
            self.write_call(out, function, call, Span { start, end }, site.as_deref(), key);
        }
        Some(())
    }

    #[inline(never)]
    fn write_call(
        &mut self,
        out: &mut Output,
        function: Function,
        call: &Call,
        span: Span,
        site: Option<&Label>,
        key: TemplateKey,
    ) {
        let command = self.attached.command.filter(|_| self.attached.call_start == call.start);
        let flow = command.map(|id| out.packets.flow_of(id));
        let mut event =
            out.packets.begin(On::Lane(&mut self.lane), span.start, Category::Api, function.into());
        if call.status != 0 {
            event.name(Argument::Error, &error_name(call.status));
        }
        site.inspect(|site| event.name(Argument::Site, &site.text));
        self.templates.store(key, &event);
        flow.inspect(|&flow| event.flow(flow));
        // The arguments may belong to an earlier call that was filtered out, and are then dropped.
        if let Some(arguments) = self.clkp_arguments.take().filter(|it| it.function == function) {
            arguments.encode(&mut event);
        }
        if self.attached.call_start == call.start {
            self.attached.encode_wait(&mut event);
            for (name, value) in &self.attached.details {
                let name = event.intern(name);
                event.text(name, Text::Inline(value));
            }
        }
        drop(event);
        out.packets.end(On::Lane(&mut self.lane), span.end);
    }

    /// The function and stack of the call that the thread's ring shows, unless that has returned. A
    /// thread that is just leaving its call has cleared the start, and not yet the function.
    pub fn running_call(
        &self,
        CurrentCall { call, start }: CurrentCall,
    ) -> Option<(Function, u16)> {
        Call::from_shown(call).filter(|_| start != self.last_call_start && start != 0)
    }

    /// Writes the call that the thread shows, unless it did return.
    pub fn add_unfinished_call(
        &self,
        out: &mut Output,
        call: u64,
        ticks: u64,
        start: u64,
        now: u64,
    ) -> bool {
        let Some((function, stack)) = self.running_call(CurrentCall { call, start: ticks }) else {
            return false;
        };
        let site = out.site(start, stack, true);
        let mut event = out.packets.begin(
            On::Lasting(&self.lane.track),
            start,
            Category::Unfinished,
            function.into(),
        );
        site.inspect(|site| event.name(Argument::Site, &site.text));
        drop(event);
        out.packets.end(On::Lasting(&self.lane.track), now.max(start));
        true
    }
}
