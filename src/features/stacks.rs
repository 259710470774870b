//! The stacks of calls: for `--leaks` of those that make or misuse an object, and for `--stacks` also
//! of those that enqueue, wait, build, allocate or fail. With `--host-samples`, a thread samples the
//! stacks of the program's threads between their calls.

use crate::state::observer::CallFollower;
use crate::state::{Call, CallArguments, Observer, Session, Thread};
use clprof_api::Function;
use clprof_options::Options;
use clprof_spool::record::{self, Note};
use clprof_stacks::{Definition, Output, Recorder, Sample, Sampler, Stacks};
use std::cell::Cell;
use std::sync::TryLockError;

pub struct CallStacks {
    takes_sites: bool,
    takes_samples: bool,
}

thread_local! {
    /// The stacks that know this thread as a caller. A forked child has others than its parent.
    static CALLER_OF: Cell<*const Stacks> = const { Cell::new(std::ptr::null()) };
}

impl CallStacks {
    pub fn new(options: &Options) -> Option<Self> {
        (options.finds_leaks() || options.takes_sites()).then(|| Self {
            takes_sites: options.takes_sites(),
            // A summary has no timeline, which alone tells when the device was idle.
            takes_samples: options.host_samples && !options.summary_only,
        })
    }
}

impl Observer for CallStacks {
    fn session_began(&self, session: &'static Session) {
        let stacks = session.stacks();
        if self.takes_samples
            && let Err(error) =
                clprof_os::thread::spawn("clprof-sample", move || sample(session, stacks))
        {
            clprof_os::file::say(&format!(
                "cannot start a thread, so there are no host samples: {error}"
            ));
        }
    }

    fn observes_call(&self, function: Function) -> bool {
        self.takes_sites && has_site(function.name())
    }

    fn call_begins(&self, call: &Call, _: CallArguments) -> Option<Box<dyn CallFollower>> {
        let stacks = call.session.stacks();
        if self.takes_samples && !std::ptr::eq(CALLER_OF.replace(stacks), stacks) {
            stacks.add_caller();
        }
        if call.session.window.is_open() {
            call.set_site(self.stack(call));
        }
        None
    }

    #[inline(always)]
    fn stack(&self, call: &Call) -> Option<u16> {
        let mut recorder = match call.thread.recorder.try_lock() {
            Ok(recorder) => recorder,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            // A signal handler has interrupted this thread's last walk.
            Err(TryLockError::WouldBlock) => return None,
        };
        let stacks = call.session.stacks();
        let recorder = recorder.get_or_insert_with(|| Box::new(Recorder::new(stacks)));
        recorder.current(stacks, &RingOutput(call.thread))
    }
}

/// Whether a function enqueues, waits, builds or allocates.
fn has_site(function: &str) -> bool {
    const STARTS: [&str; 4] = ["clEnqueue", "clCreateBuffer", "clCreateImage", "clSVMAlloc"];
    STARTS.iter().any(|start| function.starts_with(start))
        || function.ends_with("MemAllocINTEL")
        || clprof_format::schema::Activity::of_call(function, false).is_some()
}

/// Puts definitions in a thread's own ring, ahead of the records that use them.
struct RingOutput(&'static Thread);

impl Output for RingOutput {
    fn define(&self, Definition { stack, locations, new_locations }: Definition) -> bool {
        self.0.note(&Note::Stack { stack, locations, new_locations })
    }

    fn notice(&self, message: String) {
        self.0.notice(message);
    }
}

/// The work of the sampling thread, which lasts as long as the process.
fn sample(session: &'static Session, stacks: &Stacks) {
    let Some(thread) = Thread::current() else { return };
    clprof_os::thread::use_own_descriptors();
    let output = RingOutput(thread);
    let Some(mut sampler) = Sampler::new(stacks, &output) else { return };
    let record = |Sample { time_ns, thread: id, stack, weight_ns, is_asleep }| {
        let (stack, is_asleep) = (stack.unwrap_or(0), is_asleep.into());
        thread.record(
            thread.now(),
            &record::Sample { time_ns, weight_ns, thread: id, stack, is_asleep },
            &[],
        );
    };
    while !session.spool.control().has_exited() {
        std::thread::sleep(match session.window.is_open() {
            true => sampler.tick(&output, record),
            false => sampler.pause(),
        });
    }
}
