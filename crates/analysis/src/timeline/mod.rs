//! Where each device's time went.
//!
//! Events come in any order, so [`TimelineAnalysis`] only logs them. For a snapshot, [`sweep`] goes
//! through each process in time order, and gives every moment of every device to one account.

mod calls;
mod compilation;
mod device;
mod host;
mod late_compilation;
mod log;
mod pace;
mod path;
mod recent;
mod samples;
mod sampling;
mod series;
mod split;
mod store;
mod stretches;
mod sweep;
#[cfg(test)]
mod tests;

pub(crate) use calls::Role;
pub use compilation::{Compilation, CompiledProgram, HeldUpLaunches};
pub(crate) use late_compilation::{LEAST_COMPILE_NS, WAKE_UP_NS, compiles_late};
pub use split::*;

use crate::names::Names;
use crate::processes::Process;
use crate::selection::Spans;
use crate::{Analysis, Context, Report};
use calls::LastActivity;
use clprof_api::Function;
use clprof_format::read::{AnyFact, Call, Class, Command, Event, Kind, State};
use clprof_format::schema::{
    AsyncBuild, BLOCK_MARKS, CommandType, Direction, ProgramId, TAG_SHIFT,
};
use log::{BlockingCall, HostCall, ProcessLog, Ran, Step, Waits, Work};
use recent::Recent;
use rustc_hash::FxHashMap;
use samples::Sample;
use std::io;
use std::iter::once;
use store::Store;

/// Up to this size, a transfer's round trip costs far more than its bytes.
pub const SMALL_TRANSFER_BYTES: u64 = 16 << 10;

/// Up to this duration, a kernel takes about as long as launching it.
pub const SHORT_KERNEL_NS: u64 = 20_000;

/// How many records are sorted at once, and how many packed bytes stay in memory.
const BATCH_RECORDS: usize = 1 << 16;
const STORE_BYTES: usize = 48 << 20;

/// How many commands wait for their call, which may not be in the trace at all.
const MOST_EARLY: usize = 64;

/// Takes every event, and then gives the [`Timeline`].
#[derive(Clone)]
pub struct TimelineAnalysis {
    processes: Vec<ProcessLog>,
    names: Names,
    /// The role of each function, by the id of its name.
    roles: Vec<Role>,
    /// The id of each function's name, by the function's index, once it has been called.
    function_names: Vec<Option<u32>>,
    /// What each thread last did, by process and thread.
    activities: FxHashMap<(usize, u64), LastActivity>,
    /// With `--stacks`, the stack of each thread's latest wait.
    wait_stacks: FxHashMap<(usize, u64), u32>,
    /// Calls whose command has not come yet, by process and command.
    enqueues: Recent<Enqueue>,
    /// Commands that came before their call, as a blocking one does.
    early: Vec<Unjoined>,
    store: Store,
    /// How many records have been logged since the last ones were packed.
    unpacked: usize,
}

/// The call that enqueued a command.
#[derive(Clone, Copy)]
struct Enqueue {
    start_ns: u64,
    duration_ns: u64,
    /// Whether its thread had just waited for one launch alone.
    after_wait: bool,
    wait_stack: Option<u32>,
}

/// A command that has not been joined with its call yet.
#[derive(Clone)]
struct Unjoined {
    key: u64,
    time: u64,
    step: Step,
}

impl Default for TimelineAnalysis {
    fn default() -> Self {
        Self {
            processes: Vec::new(),
            names: Names::default(),
            roles: Vec::new(),
            function_names: vec![None; Function::COUNT],
            activities: FxHashMap::default(),
            wait_stacks: FxHashMap::default(),
            enqueues: Recent::new(1 << 15),
            early: Vec::new(),
            store: Store::new(STORE_BYTES),
            unpacked: 0,
        }
    }
}

impl Analysis for TimelineAnalysis {
    type Output = Timeline;

    /// Without the calls and commands that are not selected, their time would look idle.
    const TAKES_UNSELECTED: bool = true;

    #[inline]
    fn add(&mut self, event: &Event, context: &Context) {
        match &event.kind {
            Kind::Fact(AnyFact::Process(_)) => {
                return self.begin(event, &context.processes[event.process]);
            }
            Kind::Call(call) => self.call(event, call, context.is_selected),
            Kind::Command(command) => self.command(event, command, context),
            Kind::Fact(AnyFact::AsyncBuild(build)) => self.async_build(event, build, context),
            Kind::Fact(fact) => self.fact(event, fact, context),
            Kind::Mark { .. } => {
                let Some(end) = BLOCK_MARKS.iter().position(|name| *name == event.name) else {
                    return;
                };
                self.processes[event.process].block_ns[end] = Some(event.start_ns);
            }
            _ => return,
        }
        self.unpacked += 1;
        if self.unpacked == BATCH_RECORDS {
            self.pack();
        }
    }

    /// The copy is cheap, because it shares the records that have been packed.
    fn snapshot(&self, context: &Context, _: &Report) -> io::Result<Timeline> {
        self.clone().finish(context)
    }
}

impl TimelineAnalysis {
    fn begin(&mut self, event: &Event, process: &Process) {
        let mut log = ProcessLog::default();
        (log.pid, log.start_ns, log.end_ns) = (process.pid, event.start_ns, event.start_ns);
        log.has_all_calls = process.records_all_calls();
        log.incomplete = !process.records_all_commands();
        log.is_sampled = process.has_option("sample");
        if log.incomplete {
            log.missing_from(0, "commands were filtered out");
        }
        self.processes.push(log);
    }

    fn call(&mut self, event: &Event, call: &Call, is_selected: bool) {
        let function = self.function_name(event.name, call.function);
        let role = self.roles[function as usize];
        let Event { start_ns, duration_ns, .. } = *event;
        let log = &mut self.processes[event.process];
        (log.start_ns, log.end_ns) = (log.start_ns.min(start_ns), log.end_ns.max(event.end_ns()));
        let cause = match log.compilation.add_call(event, call, role, is_selected) {
            true if role == Role::Build => Cause::Building,
            true => Cause::Compiling,
            false => Cause::InCall,
        };
        log.calls.push(start_ns, HostCall { function, duration_ns, cause });
        let matters = role.waits() || role == Role::Profile || call.command.is_some();
        if call.error.is_some() || call.unfinished || !matters {
            return;
        }
        if role == Role::Finish {
            let queue = call.queue.map(|id| log.queue(id));
            log.steps.push(event.end_ns(), Step::Finished { duration_ns, queue });
        }
        let activity = self.activities.entry((event.process, call.thread)).or_default();
        let after_wait = *activity == LastActivity::WaitedForOne;
        *activity = activity.after(role, call);
        if let Some(stack) = call.stack.filter(|_| role.waits()) {
            self.wait_stacks.insert((event.process, call.thread), stack as u32);
        }
        let wait_stack = after_wait
            .then(|| self.wait_stacks.get(&(event.process, call.thread)).copied())
            .flatten();
        let Some(key) = call.command.map(|id| key(event, id)) else { return };
        let call = Enqueue { start_ns, duration_ns, after_wait, wait_stack };
        match self.early.iter().rposition(|command| command.key == key) {
            Some(index) => self.early.remove(index).log(Some(call), &mut self.processes),
            None => self.enqueues.insert(key, call),
        }
    }

    /// A build that goes on after its call has returned counts as if a thread were still in that call.
    fn async_build(&mut self, event: &Event, build: &AsyncBuild, context: &Context) {
        let span = event.start_ns.saturating_sub(build.duration_ns)..event.start_ns;
        let call = HostCall {
            function: self.name(&build.call),
            duration_ns: span.end - span.start,
            cause: Cause::Building,
        };
        let log = &mut self.processes[event.process];
        log.calls.push(span.start, call);
        if context.selector.wall(event.process).is_none_or(|wall| wall.contains(span.start)) {
            log.compilation.add_async_build(ProgramId(build.program), span);
        }
    }

    fn command(&mut self, event: &Event, command: &Command, context: &Context) {
        let command = self.unjoined(event, command, context);
        if let Some(call) = self.enqueues.remove(command.key) {
            return command.log(Some(call), &mut self.processes);
        }
        if self.early.len() == MOST_EARLY {
            self.log_early();
        }
        self.early.push(command);
    }

    fn log_early(&mut self) {
        self.early.drain(..).for_each(|command| command.log(None, &mut self.processes));
    }

    #[inline(always)]
    fn unjoined(&mut self, event: &Event, command: &Command, context: &Context) -> Unjoined {
        let Command { id, class, state, .. } = *command;
        let (key, name) = (key(event, id), self.name(event.name));
        let log = &mut self.processes[event.process];
        let queue = log.queue(command.queue);
        let known = &mut log.queues[queue as usize];
        (known.device, known.device_track, known.used) = (command.device, event.device_track, true);
        log.highest_id = log.highest_id.max(id);
        log.last_command_ns = log.last_command_ns.max(event.end_ns());
        log.end_ns = log.end_ns.max(event.end_ns());
        log.start_ns = log.start_ns.min(event.start_ns);
        let waits = Waits::of(command);
        log.has_wait_lists |= waits.is_some();
        let is_sampled = log.is_sampled && class == Class::Kernel;
        let duration_ns = (state == State::Timed).then_some(event.duration_ns);
        let group = is_sampled.then(|| log.groups.add(name, command, duration_ns)).flatten();
        if state != State::Timed {
            log.incomplete |= state == State::Untimed && class != Class::Sync;
            let step = match (state, class) {
                (State::Unfinished, _) if !command.user_events.is_empty() => Step::Stuck { queue },
                (_, Class::Sync) => Step::Barrier { id, queue, waits },
                _ => Step::Untimed { id, queue, group },
            };
            return Unjoined { key, time: event.start_ns, step };
        }
        if let Some((direction, bytes)) = command.direction.zip(command.bytes)
            && context.is_selected
            && moves_all_its_bytes(command.r#type)
        {
            let device = log.devices.entry(command.device).or_default();
            device.transferred(direction, bytes, event.duration_ns);
        }
        if class == Class::Kernel
            && log.devices.get(&command.device).is_some_and(|device| device.compiles_late)
        {
            log.compilation.add_launch(event, command, context);
        }
        // A marker does no work, so it is treated as waiting until its end.
        let start_ns = if class == Class::Sync { event.end_ns() } else { event.start_ns };
        let wait_ns = command.wait_ns.unwrap_or(0).saturating_add(start_ns - event.start_ns);
        let (work, duration_ns) = (work(command), event.end_ns() - start_ns);
        let ran = Ran {
            id,
            queue,
            name,
            work,
            duration_ns,
            wait_ns,
            is_selected: context.is_selected,
            stack: command.stack().map(|stack| stack as u32),
            waits,
        };
        Unjoined { key, time: start_ns, step: Step::Ran(ran) }
    }

    fn fact(&mut self, event: &Event, fact: &AnyFact, context: &Context) {
        let (log, now) = (&mut self.processes[event.process], event.start_ns);
        match fact {
            AnyFact::End(_) => (log.ended, log.end_ns) = (true, log.end_ns.max(now)),
            AnyFact::Lost(_) => {
                // Nothing says which records they were, or when their commands ran.
                log.missing_from(0, "records were lost");
                log.incomplete = true;
            }
            AnyFact::Attached(attached) => log.began_busy = attached.busy,
            AnyFact::Trimmed(_) => log.trimmed_until = Some(now),
            AnyFact::Recording(recording) => {
                log.was_paused |= !recording.on;
                log.steps.push(now, Step::Recording { on: recording.on });
            }
            AnyFact::Device(device) => {
                let known = log.devices.entry(device.device).or_default();
                known.name.clone_from(&device.name);
                known.compiles_late = late_compilation::compiles_late(device);
            }
            AnyFact::Summary(calls) if Role::of(&calls.name) == Role::Build => {
                log.compilation.add_summary(calls)
            }
            AnyFact::Variant(variant) => {
                if let Some((program, id)) = variant.program.zip(context.variants.current()) {
                    log.compilation.add_kernel(ProgramId(program), id);
                }
            }
            AnyFact::KernelResources(kernel) => {
                if let Some((program, id)) = kernel.program.zip(context.variants.current()) {
                    log.compilation.add_kernel(program, id);
                }
            }
            AnyFact::Queue(queue) => {
                let index = log.queue(queue.queue);
                log.queues[index as usize].out_of_order = queue.out_of_order;
            }
            AnyFact::HostSample(sample) => {
                log.samples.push(
                    now,
                    Sample {
                        stack: sample.stack,
                        weight_ns: sample.weight_ns,
                        asleep: sample.asleep,
                    },
                );
            }
            AnyFact::UserEvent(set) => {
                log.highest_user_event = log.highest_user_event.max(set.event);
                log.steps.push(now, Step::UserEventSet { id: set.event });
            }
            _ => {}
        }
    }

    #[inline]
    fn name(&mut self, name: &str) -> u32 {
        let id = self.names.id(name);
        if id == self.roles.len() {
            self.roles.push(Role::of(name));
        }
        id as u32
    }

    #[inline]
    fn function_name(&mut self, name: &str, function: Option<Function>) -> u32 {
        let Some(index) = function.map(Function::index) else { return self.name(name) };
        self.function_names[index].unwrap_or_else(|| {
            let id = self.name(name);
            *self.function_names[index].insert(id)
        })
    }

    fn pack(&mut self) {
        self.unpacked = 0;
        for log in &mut self.processes {
            log.calls.pack(&mut self.store);
            log.steps.pack(&mut self.store);
            log.samples.pack(&mut self.store);
        }
    }

    /// Fails only if a temporary file cannot be read back.
    fn finish(mut self, context: &Context) -> io::Result<Timeline> {
        let cut = |process: usize| match context.processes[process].running {
            true => "commands may still be running",
            false => "the trace is cut",
        };
        self.log_early();
        self.pack();
        // A cut trace has calls whose commands were never written.
        for (key, call) in self.enqueues.iter() {
            let process = (key >> TAG_SHIFT) as usize;
            let log = &mut self.processes[process];
            if !log.ended {
                log.missing_from(call.start_ns, cut(process));
            }
        }
        let (mut timeline, mut gathered) = (Timeline::default(), compilation::Gathered::default());
        let everything = Spans::everything();
        for (process, mut log) in self.processes.into_iter().enumerate() {
            if !log.ended {
                log.missing_from(log.last_command_ns, cut(process));
            }
            // The time that it took to attach to a block and to detach is no idle time of the block.
            let block = (log.block_ns[0].zip(log.block_ns[1]))
                .map(|(start, end)| Spans::from_iter(once(start..end.max(log.last_command_ns))));
            let (marks, wall) = (
                log.compilation.late.marks(),
                context.selector.wall(process).or(block.as_ref()).unwrap_or(&everything),
            );
            let (names, query) = (&self.names, context.query);
            let input = sweep::Input { process, log: &log, names, marks: &marks, wall, query };
            let launch_waits = sweep::sweep(input, &mut timeline)?;
            gathered.add(process, log.compilation, marks, launch_waits);
        }
        timeline.compilation = gathered.finish(context);
        Ok(timeline)
    }
}

impl Unjoined {
    #[inline(always)]
    fn log(mut self, call: Option<Enqueue>, processes: &mut [ProcessLog]) {
        match (&mut self.step, call) {
            (_, None) => {}
            (Step::Ran(ran), Some(call)) => match ran.work {
                Work::Kernel { weight } if call.after_wait => {
                    ran.work = Work::KernelAfterWait { weight, call_ns: call.duration_ns };
                    ran.stack = call.wait_stack;
                }
                Work::SmallBlockingTransfer { to_host, .. } => {
                    let lead_ns = self.time.saturating_sub(call.start_ns);
                    let call = Some(BlockingCall { lead_ns, duration_ns: call.duration_ns });
                    ran.work = Work::SmallBlockingTransfer { call, to_host };
                }
                _ => {}
            },
            (_, Some(call)) => self.time = call.start_ns,
        }
        processes[(self.key >> TAG_SHIFT) as usize].steps.push(self.time, self.step);
    }
}

/// Makes one number of a process and the id of one of its commands.
fn key(event: &Event, command: u64) -> u64 {
    (event.process as u64) << TAG_SHIFT | command
}

fn work(command: &Command) -> Work {
    let small = command.bytes.is_some_and(|bytes| bytes <= SMALL_TRANSFER_BYTES);
    match command.class {
        Class::Kernel => Work::Kernel { weight: command.weight },
        Class::Transfer if small && command.blocking => Work::SmallBlockingTransfer {
            call: None,
            to_host: command.direction == Some(Direction::DeviceToHost),
        },
        Class::Transfer => Work::Transfer,
        Class::Sync if command.r#type == CommandType::Barrier => Work::Barrier,
        Class::Sync => Work::Marker,
    }
}

/// Whether a transfer's bytes and duration make a bandwidth. A map or a migration often finds its data
/// in place, and a fill reads none.
pub(crate) fn moves_all_its_bytes(r#type: CommandType) -> bool {
    use CommandType::*;
    let maps = matches!(r#type, MapBuffer | MapImage | UnmapMemObject | SvmMap | SvmUnmap);
    let migrates = matches!(r#type, MigrateMemObjects | SvmMigrateMem | MigratememIntel);
    let fills = matches!(r#type, FillBuffer | FillImage | SvmMemfill | MemfillIntel);
    !(maps || migrates || fills)
}

/// A command's name as the report shows it.
fn shown(names: &Names, id: u32) -> String {
    crate::names::demangle(names.name(id as usize)).into_owned()
}
