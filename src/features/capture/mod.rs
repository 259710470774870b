//! `--capture`: saves launches for `clprof replay`.
//!
//! The layer enqueues reads of the launch's memory before and after it, on the program's own queue
//! and behind its wait list, and never waits for them: the launch may sit behind a user event. The
//! file is written by the first call of the program that finds the reads done. So a program that has
//! waited for its results has its captures on disk, however it ends.

mod arguments;
mod backlog;
mod headers;
mod programs;
mod reads;
mod substitutes;
mod turns;

use crate::driver::{Event, Handle, kind};
use crate::state::observer::{CallFollower, CommandFollower, Enqueued, Enqueuing, Launch};
use crate::state::{Call, CallArguments, Identity, Observer, Returned, Thread, lock};
use backlog::{Backlog, PendingCapture, WhenBusy};
use clprof_api::Function;
use clprof_api::xxhash_rust::xxh3::xxh3_64_with_seed;
use clprof_capture::{Manifest, Origin, Shape};
use clprof_options::Options;
use clprof_os::thread::Uncancellable;
use clprof_spool::record::CommandType;
use opencl_sys::*;
use programs::Recipes;
use rustc_hash::FxHashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use substitutes::Substitutes;
use turns::{ExclusiveTurn, Turns};

const WAITS: [Function; 2] = [Function::of_row("clFinish"), Function::of_row("clWaitForEvents")];
/// The layer's events keep queues and contexts alive, so it lets go of them at these calls.
const RELEASES: [Function; 3] = [
    Function::of_row("clReleaseEvent"),
    Function::of_row("clReleaseCommandQueue"),
    Function::of_row("clReleaseContext"),
];

/// Why a launch is not captured, as a clause.
type Refusal = String;

/// A kernel's name, with the content and the options of its program. Programs that are alike have
/// variants of different ids, but need only one capture.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Variant {
    name: u64,
    /// A hash of the content and the options, or else the id of the layer's variant.
    program: u64,
}

impl Variant {
    fn of(call: &Call, identity: Identity) -> Self {
        let program = identity.program.and_then(|id| call.session.programs.get(id));
        let hash = program
            .and_then(|it| Some(xxh3_64_with_seed(it.options().as_bytes(), it.content_hash()?)));
        Self { name: identity.name.index, program: hash.unwrap_or(identity.variant) }
    }
}

/// The observer. Its state is never freed, so that the followers of calls can point to it.
pub struct Capture(&'static State);

struct State {
    /// The variants that have had their first launch.
    seen: Mutex<FxHashSet<Variant>>,
    /// The ids of some of those, each plus one, by which most launches pass without a lock.
    recently_seen: [AtomicU64; 256],
    recipes: Recipes,
    turns: Turns,
    substitutes: Substitutes,
    backlog: Backlog,
}

impl Capture {
    pub fn new(options: &Options) -> Option<Self> {
        Some(Self(Box::leak(Box::new(State {
            backlog: Backlog::new(options.capture.as_ref()?, options),
            seen: Mutex::default(),
            recently_seen: [const { AtomicU64::new(0) }; _],
            recipes: Recipes::default(),
            turns: Turns::default(),
            substitutes: Substitutes::default(),
        }))))
    }
}

impl Observer for Capture {
    fn needs_program_content(&self) -> bool {
        true
    }

    fn observes_call(&self, function: Function) -> bool {
        WAITS.contains(&function)
            || RELEASES.contains(&function)
            || Substitutes::observes(function)
            || Recipes::observes(function)
    }

    fn call_begins(&self, call: &Call, _: CallArguments) -> Option<Box<dyn CallFollower>> {
        let has_work = !self.0.backlog.is_empty()
            || !self.0.substitutes.is_empty()
            || Recipes::observes(call.function);
        has_work.then(|| Box::new(Self(self.0)) as _)
    }

    fn enqueuing(&self, call: &Call, command: &mut Enqueuing) -> Option<Box<dyn CommandFollower>> {
        let state = self.0;
        if let Some(launch) =
            command.launch.filter(|launch| command.is_recorded && state.claim(call, launch))
        {
            call.start_clock();
            return Some(Box::new(state.begin(call, command, launch)));
        }
        if command.kind == CommandType::CommandBuffer && command.is_recorded {
            state.backlog.say_once("launches in command buffers are not captured");
        }
        state.turns.share(call, command.launch.is_some());
        (!state.backlog.is_empty()).then(|| Box::new(Passing(state)) as _)
    }

    fn driver_is_leaving(&self) {
        // In an exit from inside a call, the driver may be locked for good.
        if !Thread::is_in_call() {
            self.0.backlog.save_finished(WhenBusy::Wait);
        }
        self.0.backlog.summarise();
    }
}

impl CallFollower for Capture {
    fn returned(self: Box<Self>, call: &Call, arguments: CallArguments, _: Returned) {
        let State { recipes, substitutes, backlog, .. } = self.0;
        match call.function {
            function if Recipes::observes(function) => return recipes.observe(call, arguments),
            function if Substitutes::observes(function) => substitutes.amend(call, arguments),
            _ => substitutes.release_unused(call),
        }
        // A callback may not wait, but it may make any of the other calls.
        backlog.save_finished(if WAITS.contains(&call.function) {
            WhenBusy::Wait
        } else {
            WhenBusy::Skip
        });
    }
}

impl State {
    /// Whether this launch is to be captured. It returns `true` once for each variant, unless
    /// [`give_back`](Self::give_back) is called.
    fn claim(&self, call: &Call, launch: &Launch) -> bool {
        let id = launch.identity.variant;
        let recent = self.recent(id);
        if recent.load(Relaxed) == id + 1 || launch.range.global.contains(&0) {
            return false;
        }
        // With `--dispatches`, every launch that it names is wanted, not only a variant's first.
        call.session.options_now().dispatches.is_some() || {
            let variant = Variant::of(call, launch.identity);
            let mut seen = lock(&self.seen);
            recent.store(id + 1, Relaxed);
            seen.insert(variant)
        }
    }

    /// Lets the variant's next launch be captured in place of this one.
    fn give_back(&self, call: &Call, identity: Identity) {
        let variant = Variant::of(call, identity);
        let mut seen = lock(&self.seen);
        seen.remove(&variant);
        self.recent(identity.variant).store(0, Relaxed);
    }

    fn recent(&self, id: u64) -> &AtomicU64 {
        &self.recently_seen[id as usize % self.recently_seen.len()]
    }

    /// Describes the launch, and enqueues the reads that must come before it.
    fn begin(&'static self, call: &Call, command: &mut Enqueuing, launch: Launch) -> Capturing {
        let _uncancellable = Uncancellable::begin();
        self.turns.leave(call.thread);
        self.backlog.save_finished(WhenBusy::Skip);
        let identity = launch.identity;
        let mut outcome = self.describe(call, command, launch);
        if let Ok(pending) = &mut outcome
            && let Err(no_room) = self.backlog.reserve(pending)
        {
            if no_room.is_temporary {
                self.give_back(call, identity);
            }
            outcome = Err(no_room.why);
        }
        // Describing may take long, so the other threads are held back only now.
        let turn = self.turns.take(call.thread);
        if let Ok(pending) = &mut outcome {
            command.needs_event = true;
            command
                .extra_waits
                .extend(pending.read_before(command.queue_handle, command.wait_list));
        }
        Capturing { state: self, identity, dispatch: launch.dispatch, outcome, turn }
    }

    fn describe(
        &self,
        call: &Call,
        command: &Enqueuing,
        launch: Launch,
    ) -> Result<PendingCapture, Refusal> {
        let device = command.queue_handle.device().ok_or("its device is unknown")?;
        if ["OpenCL 1.0", "OpenCL 1.1"]
            .iter()
            .any(|old| device.info().text(CL_DEVICE_VERSION).starts_with(old))
        {
            return Err("capturing needs OpenCL 1.2".into());
        }
        if command
            .queue_handle
            .info()
            .get::<usize>(CL_QUEUE_DEVICE_DEFAULT)
            .is_ok_and(|queue| queue != 0)
        {
            return Err(
                "its context has a device queue, into which it may enqueue other kernels".into()
            );
        }
        let layout = arguments::lay_out(call.session, launch)?;
        let files = self.recipes.files(call.session, launch, device)?;
        let sizes = |all: [u64; 3]| all[..usize::from(launch.range.dimensions)].to_vec();
        let given = |all: [u64; 3]| (all != [0; 3]).then(|| sizes(all));
        let program = launch.identity.program.and_then(|id| call.session.programs.get(id));
        let manifest = Manifest {
            kernel: launch.identity.name.name.clone(),
            dispatch: launch.dispatch,
            variant: program.and_then(|it| {
                Some(clprof_capture::Variant { content: it.content_hash()?, options: it.options() })
            }),
            origin: origin(device),
            duration_ns: None,
            shape: Shape {
                global: sizes(launch.range.global),
                local: given(launch.range.local),
                offset: given(launch.range.offset),
            },
            programs: files.programs,
            headers: files.headers,
            memories: layout.memories,
            arguments: layout.arguments,
        };
        Ok(PendingCapture::new(
            manifest,
            files.contents,
            layout.sources,
            layout.addressed,
            Variant::of(call, launch.identity),
        ))
    }
}

fn origin(device: Handle<kind::Device>) -> Origin {
    let text = |name| device.info().text(name).trim().to_owned();
    Origin {
        clprof: env!("CARGO_PKG_VERSION").to_owned(),
        device: text(CL_DEVICE_NAME),
        platform: device
            .platform()
            .map(|platform| platform.info().text(CL_PLATFORM_NAME))
            .unwrap_or_default(),
        driver: text(CL_DRIVER_VERSION),
    }
}

/// A command that is not captured, while the driver takes it and captures are pending.
struct Passing(&'static State);

impl CommandFollower for Passing {
    fn enqueued(self: Box<Self>, call: &Call, _: Option<&mut Enqueued>) {
        self.0.turns.leave(call.thread);
        // The command may have been a blocking one.
        self.0.backlog.save_finished(WhenBusy::Skip);
    }
}

/// A launch that was chosen, while the driver takes it.
struct Capturing {
    state: &'static State,
    identity: Identity,
    dispatch: u64,
    outcome: Result<PendingCapture, Refusal>,
    turn: ExclusiveTurn,
}

impl CommandFollower for Capturing {
    fn enqueued(self: Box<Self>, call: &Call, command: Option<&mut Enqueued>) {
        let _uncancellable = Uncancellable::begin();
        let Self { state, identity, dispatch, outcome, turn } = *self;
        match (outcome, command) {
            (Ok(mut pending), Some(command)) => {
                command.substitute = pending.read_after(command.queue, command.event);
                if let (Some(marker), Some(kernel)) = (&command.substitute, command.event)
                    && kernel.raw() != call.own_event.get()
                    && let (Some(marker), Some(kernel)) =
                        (Event::retain(marker.handle()), Event::retain(kernel))
                {
                    state.substitutes.add(marker, kernel);
                }
                if turn.was_disturbed() {
                    pending.refuse("another thread enqueued a command at the same moment".into());
                }
                state.backlog.add(call.thread, pending);
            }
            (Err(why), Some(_)) => state.backlog.refuse(
                &identity.name.name,
                dispatch,
                Variant::of(call, identity),
                &why,
            ),
            // The driver has refused the launch, and the program hears of that itself.
            (outcome, None) => {
                drop(turn);
                state.give_back(call, identity);
                outcome.into_iter().for_each(|pending| state.backlog.abandon(pending));
            }
        }
    }
}
