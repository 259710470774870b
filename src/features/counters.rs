//! `--counters`: reports every kernel and transfer to `clprof_counters`, and writes the results to
//! the trace. Commands that are not recorded also disturb the counts, so they get an event too.

use crate::driver::{Handle, kind};
use crate::state::observer::{CommandFollower, Enqueued, Enqueuing};
use crate::state::{Call, Observer, Thread, lifecycle, lock};
use clprof_counters::{Output, Session, Settings, Stamps, Target, Worker};
use clprof_format::schema::{Class, DispatchCounters};
use clprof_options::{Multiplex, Options};
use clprof_os::thread::Uncancellable;
use clprof_spool::record::{Done, Note};
use opencl_sys::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// How long a launch waits for earlier dispatches, so that the group of counters can be switched.
const LONGEST_DRAIN: Duration = Duration::from_secs(5);
const DRAIN_POLL: Duration = Duration::from_micros(200);

/// The counters of every device.
#[derive(Default)]
pub struct Counters {
    by_device: Mutex<FxHashMap<u64, &'static Hardware>>,
    all: Mutex<Vec<&'static Hardware>>,
    unset_user_events: Mutex<FxHashSet<u64>>,
}

/// The hardware that one sampler watches. The sub-devices of a processor share one.
struct Hardware {
    target: Target,
    session: Session,
    /// Holds the worker until the first counted launch starts a thread for it.
    worker: Mutex<Option<Worker>>,
}

/// A command that has been reported to the counters, which must also learn its id once its enqueue
/// call returns.
struct Follower {
    hardware: &'static Hardware,
    submission: clprof_counters::Submission,
    /// Set if the command is a launch that is counted.
    dispatch: Option<DispatchCounters>,
}

impl Observer for Counters {
    fn enqueuing(&self, call: &Call, command: &mut Enqueuing) -> Option<Box<dyn CommandFollower>> {
        let (queue, class) = (command.queue, command.kind.class());
        if !queue.can_time() || class == Class::Sync {
            return None;
        }
        let _uncancellable = Uncancellable::begin();
        let hardware = self.hardware(call, queue.device_id(), command.queue_handle)?;
        let is_kernel = class == Class::Kernel;
        let in_order = !queue.is_out_of_order();
        let enqueued = clprof_counters::Enqueued { queue: queue.id(), in_order, is_kernel };
        let is_timed = command.is_recorded && command.timing.weight.is_some();
        let Some(launch) = command.launch.filter(|_| is_timed) else {
            let submission = hardware.session.enqueued(enqueued)?;
            // A transfer may block, and a CPU runtime may then run kernels on this thread.
            hardware.session.waiting(!is_kernel);
            command.needs_event = true;
            return Some(Box::new(Follower { hardware, submission, dispatch: None }));
        };
        hardware.start(call);
        let (name, range) = (&launch.identity.name.name, launch.range);
        let by_shape = call.session.options.multiplex == Multiplex::Launch;
        let group = FxBuildHasher.hash_one((name, by_shape.then_some((range.global, range.local))));
        let drain = || self.drain(call, &hardware.session, command.queue_handle);
        let submission = hardware.session.launched(enqueued, group, drain)?;
        let local_memory = command.queue_handle.device().and_then(|device| {
            launch.handle.work_group_info(device).get(CL_KERNEL_LOCAL_MEM_SIZE).ok()
        });
        let dispatch = DispatchCounters {
            kernel_name: name.clone(),
            variant: Some(launch.identity.variant),
            device: queue.device_id(),
            local_memory_bytes: local_memory.unwrap_or(0),
            ..DispatchCounters::default()
        };
        command.needs_event = true;
        Some(Box::new(Follower { hardware, submission, dispatch: Some(dispatch) }))
    }

    fn command_ended(&self, done: &Done, _: Option<u32>) {
        let [queued, _, start, end] = done.stamps;
        let stamps = (done.status == CL_COMPLETE).then_some(Stamps { queued, start, end });
        lock(&self.all).iter().for_each(|hardware| hardware.session.ended(done.id, stamps));
    }

    /// A CPU runtime may run kernels on a thread that waits, so that thread is counted meanwhile.
    fn waiting(&self, is_waiting: bool) {
        lock(&self.all).iter().for_each(|hardware| hardware.session.waiting(is_waiting));
    }

    fn user_event(&self, id: u64, is_set: bool) {
        let mut unset = lock(&self.unset_user_events);
        let _ = if is_set { unset.remove(&id) } else { unset.insert(id) };
    }

    /// Writes the last values and stops the samplers.
    fn driver_is_leaving(&self) {
        let all = lock(&self.all).clone();
        for hardware in all {
            drop(lock(&hardware.worker).take());
            hardware.session.finish();
        }
    }
}

impl Counters {
    pub fn new(options: &Options) -> Option<Self> {
        options.counters.as_ref().map(|_| Self::default())
    }

    /// The hardware of the device with this id, which is that of `queue`.
    fn hardware(
        &self,
        call: &Call,
        id: u64,
        queue: Handle<kind::Queue>,
    ) -> Option<&'static Hardware> {
        if let Some(hardware) = lock(&self.by_device).get(&id) {
            return Some(hardware);
        }
        let (device, options) = (queue.device()?, &call.session.options);
        let platform = device.platform()?.info().text(CL_PLATFORM_NAME);
        let target = Target::of(&platform, |name| device.info().list(name).ok());
        let settings = Settings {
            device: id,
            device_name: device.info().text(CL_DEVICE_NAME).trim().to_owned(),
            counters: options.counters.clone()?,
            interval: options.counter_interval,
        };
        let mut all = lock(&self.all);
        let is_shared = !matches!(target, Target::Unsupported(_));
        let shared = all.iter().copied().find(|hardware| is_shared && hardware.target == target);
        Some(lock(&self.by_device).entry(id).or_insert_with(|| {
            shared.unwrap_or_else(|| {
                let (session, worker) = Session::new(settings, move |output| write(id, output));
                let worker = Mutex::new(Some(worker));
                all.push(Box::leak(Box::new(Hardware { target, session, worker })));
                all[all.len() - 1]
            })
        }))
    }

    /// Waits a bounded time for the pending counted dispatches to end. It does not wait while a
    /// user event is unset, because they may depend on that event, which the program may set only
    /// after this launch.
    fn drain(&self, call: &Call, session: &Session, queue: Handle<kind::Queue>) {
        let since = Instant::now();
        call.start_clock();
        queue.flush();
        loop {
            call.session.collector.poll_all(call.thread);
            let may_be_blocked = !lock(&self.unset_user_events).is_empty();
            if !session.is_counting() || may_be_blocked || since.elapsed() > LONGEST_DRAIN {
                return;
            }
            std::thread::sleep(DRAIN_POLL);
        }
    }
}

impl Hardware {
    fn start(&'static self, call: &Call) {
        let Some(worker) = lock(&self.worker).take() else { return };
        let cupti = call.session.options.cupti.as_deref();
        let work = move || worker.run(self.target.open(cupti));
        if let Err(error) = clprof_os::thread::spawn("clprof-counters", work) {
            call.thread.notice(format!("no thread can be started for counters: {error}"));
        } else if self.session.wait_until_ready() {
            // The sampler must stop before the exit handlers of the libraries that it has just loaded.
            lifecycle::read_events_early_at_exit();
        }
    }
}

impl CommandFollower for Follower {
    fn enqueued(self: Box<Self>, _: &Call, command: Option<&mut Enqueued>) {
        let id = command.and_then(|command| command.id);
        self.hardware.session.waiting(false);
        self.hardware.session.returned(self.submission, id, id.and(self.dispatch));
    }
}

fn write(device: u64, output: Output) {
    let note = match output {
        Output::Setup(setup) => Note::CounterSetup(setup),
        Output::Dispatch { time, fact } => Note::DispatchCounters { time, fact },
        Output::Tracks { time, values } => Note::CounterValues { device, time, values },
        Output::Notice(message) => Note::Notice(message),
    };
    Thread::current().inspect(|thread| _ = thread.note(&note));
}
