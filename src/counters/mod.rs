//! `--counters`: tells `clprof_counters` of every kernel and transfer, and puts what it finds in the
//! trace. Commands that are not recorded disturb the counts too, so they also get an event.

mod registers;

pub use registers::Registers;

use crate::api::Call;
use crate::api::driver::{Handle, Query};
use crate::device::Queue;
use crate::session::{Thread, lifecycle, lock};
use clprof_counters::{Enqueued, Output, Session, Settings, Stamps, Target, Worker};
use clprof_format::schema::DispatchCounters;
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

/// What one sampler watches. Sub-devices of a processor share it.
struct Hardware {
    target: Target,
    session: Session,
    /// Here until the first counted launch starts it.
    worker: Mutex<Option<Worker>>,
}

/// A launch that is to be counted.
pub struct Dispatch<'a> {
    pub name: &'a str,
    pub kernel: cl_kernel,
    /// The global and local size.
    pub shape: ([u64; 3], [u64; 3]),
}

/// A command that the counters know of. It must be [answered](Self::answered).
pub struct Ticket {
    hardware: &'static Hardware,
    ticket: clprof_counters::Ticket,
    /// The kernel and the description of a counted dispatch.
    dispatch: Option<(cl_kernel, DispatchCounters)>,
}

impl Counters {
    pub fn new(options: &Options) -> Option<Box<Self>> {
        options.counters.as_ref().map(|_| Box::default())
    }

    /// Before a kernel or transfer goes to the driver. `handle` is the queue's.
    #[cold]
    pub fn enqueuing(
        &self,
        call: &Call,
        (queue, handle): (&Queue, cl_command_queue),
        is_kernel: bool,
        dispatch: Option<Dispatch>,
    ) -> Option<Box<Ticket>> {
        let _uncancellable = Uncancellable::begin();
        let hardware = self.hardware(call, queue)?;
        let command = Enqueued { queue: queue.id(), in_order: !queue.is_out_of_order(), is_kernel };
        let Some(Dispatch { name, kernel, shape }) = dispatch else {
            let ticket = hardware.session.enqueued(command)?;
            // A transfer that blocks is a wait.
            hardware.session.waiting(!is_kernel);
            return Some(Box::new(Ticket { hardware, ticket, dispatch: None }));
        };
        hardware.start(call);
        let shape = (call.session.options.multiplex == Multiplex::Launch).then_some(shape);
        let drain = || self.drain(call, &hardware.session, handle);
        let ticket =
            hardware.session.launched(command, FxBuildHasher.hash_one((name, shape)), drain)?;
        let (kernel_name, device) = (name.to_owned(), queue.device_id());
        let fact = DispatchCounters { kernel_name, device, ..Default::default() };
        Some(Box::new(Ticket { hardware, ticket, dispatch: Some((kernel, fact)) }))
    }

    /// The collector has seen a command end.
    #[cold]
    pub fn ended(&self, done: &Done) {
        let [queued, _, start, end] = done.stamps;
        let stamps = (done.status == CL_COMPLETE).then_some(Stamps { queued, start, end });
        lock(&self.all).iter().for_each(|hardware| hardware.session.ended(done.id, stamps));
    }

    /// The calling thread starts or stops waiting for commands.
    #[cold]
    pub fn waiting(&self, is_waiting: bool) {
        lock(&self.all).iter().for_each(|hardware| hardware.session.waiting(is_waiting));
    }

    /// A user event was made, or set.
    pub fn user_event(&self, id: u64, is_set: bool) {
        let mut unset = lock(&self.unset_user_events);
        let _ = if is_set { unset.remove(&id) } else { unset.insert(id) };
    }

    /// Writes the last values. The collector must have read what it can.
    pub fn finish(&self) {
        let all = lock(&self.all).clone();
        for hardware in all {
            drop(lock(&hardware.worker).take());
            hardware.session.finish();
        }
    }

    fn hardware(&self, call: &Call, queue: &Queue) -> Option<&'static Hardware> {
        let id = queue.device_id();
        if let Some(hardware) = lock(&self.by_device).get(&id) {
            return Some(hardware);
        }
        let (device, options) = (queue.device()?, &call.session.options);
        let platform = device.related(Query::Device, CL_DEVICE_PLATFORM).pop()?;
        let platform = platform.text(Query::Platform, CL_PLATFORM_NAME);
        let target = Target::of(&platform, |name| device.list(Query::Device, name).ok());
        let settings = Settings {
            device: id,
            device_name: device.text(Query::Device, CL_DEVICE_NAME).trim().to_owned(),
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

    /// Gives the counted dispatches in flight time to end. It only polls, and does not even do that
    /// while the program has a user event to set, which it may mean to do after this launch.
    fn drain(&self, call: &Call, session: &Session, queue: cl_command_queue) {
        let since = Instant::now();
        // SAFETY: the program has a reference to the queue.
        unsafe { Handle::new(queue) }.flush();
        loop {
            call.session.collector.read_all(call.thread);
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
            call.thread
                .note(&Note::Notice(format!("no thread can be started for counters: {error}")));
        } else if self.session.wait_until_ready() {
            // The sampler must stop before the exit handlers of the libraries that it has just loaded.
            lifecycle::read_events_early_at_exit();
        }
    }
}

impl Ticket {
    /// After the driver has answered. The command has an `id` if it has an event that will be read.
    #[cold]
    pub fn answered(self, queue: Option<&Queue>, id: Option<u64>) {
        let describe = |(kernel, fact): (cl_kernel, DispatchCounters)| {
            let query = Query::WorkGroup(queue?.device()?);
            // SAFETY: the driver has accepted the kernel, as the command has an id.
            let local = unsafe { Handle::new(kernel) }.get(query, CL_KERNEL_LOCAL_MEM_SIZE);
            Some(DispatchCounters { local_memory_bytes: local.unwrap_or(0), ..fact })
        };
        self.hardware.session.waiting(false);
        self.hardware.session.answered(self.ticket, id, id.and(self.dispatch).and_then(describe));
    }
}

fn write(device: u64, output: Output) {
    let note = match output {
        Output::Setup(setup) => Note::CounterSetup(setup),
        Output::Dispatch(time, fact) => Note::DispatchCounters { time, fact },
        Output::Tracks(time, values) => Note::CounterValues { device, time, values },
        Output::Notice(message) => Note::Notice(message),
    };
    Thread::current().inspect(|thread| _ = thread.note(&note));
}
