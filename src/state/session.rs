//! Everything that the layer keeps for one process. A session begins at the process's first call, and
//! a forked child begins one of its own.

use super::atomic_ref::AtomicRef;
use super::choice::{Choice, Observers};
use super::devices::Devices;
use super::kernel::Kernels;
use super::memory::Addresses;
use super::objects::Objects;
use super::observer::Features;
use super::output::{self, Output, OwnWriter};
use super::program::Programs;
use super::unsent::Unsent;
use super::window::Window;
use super::{Collector, Thread, lifecycle, standby};
use clprof_api::Function;
use clprof_options::{Domain, Options, Settings};
use clprof_os::file::say;
use clprof_spool::Producer;
use clprof_spool::record::Note;
use clprof_stacks::Stacks;
use std::env::vars_os;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// The session of this process. The inner value is `None` if nothing can be recorded.
pub(super) static CURRENT: AtomicRef<OnceLock<Option<&'static Session>>> = AtomicRef::none();
/// The last session that began. After a fork it is that of an ancestor.
static LATEST: AtomicRef<Session> = AtomicRef::none();
pub(super) static FEATURES: OnceLock<Features> = OnceLock::new();

pub struct Session {
    /// The options that hold for the whole session. On standby, see [`options_now`](Self::options_now)
    /// for those that an attacher chooses.
    pub options: Options,
    pub window: Window,
    /// The optional features that are on.
    pub observers: Observers,
    pub objects: Objects,
    pub addresses: Addresses,
    pub programs: Programs,
    pub kernels: Kernels,
    pub collector: Collector,
    pub next_range: AtomicU64,
    pub spool: Producer,
    stacks: OnceLock<Box<Stacks>>,
    pub(super) devices: Devices,
    pub(super) unsent: Unsent,
    /// The states of threads that have ended, for new threads to take over.
    pub(super) idle_threads: Mutex<Vec<&'static Thread>>,
    pub(super) writer: Option<OwnWriter>,
    /// Notices from before there was a ring to send them through. The first thread sends them.
    pub(super) notices: Mutex<Vec<String>>,
    /// What tells this process from every other, as in the trace.
    pub(super) instance: String,
    /// The session that this process was forked from. Its threads are gone and its locks may be held.
    ancestor: Option<&'static Session>,
    functions: [FunctionState; Function::COUNT],
}

#[derive(Default)]
struct FunctionState {
    /// Whether the call filters let the function through.
    is_wanted: AtomicBool,
    /// Whether any observer wants to see its calls.
    is_observed: AtomicBool,
    /// Set until the writer has been told of a call that was not recorded. The writer warns of call
    /// filters that match nothing, so it must know which functions the program has called.
    is_unreported: AtomicBool,
}

impl Session {
    /// Names the optional features, for every session from now on.
    pub fn set_features(features: Features) {
        let _ = FEATURES.set(features);
    }

    /// The session, if it has begun. A signal handler may call it.
    pub fn existing() -> Option<&'static Self> {
        *CURRENT.get()?.get()?
    }

    pub(super) fn get_or_begin() -> Option<&'static Self> {
        if CURRENT.get().is_none() {
            CURRENT.replace_if(None, Box::leak(Box::default()));
        }
        *CURRENT.get()?.get_or_init(|| guard(Self::begin).flatten())
    }

    fn begin() -> Option<&'static Self> {
        clprof_os::file::remember_stderr();
        let ancestor = LATEST.get();
        lifecycle::install_once();
        let settings =
            Settings::load(None, standby::implied_variable().into_iter().chain(vars_os()), []);
        if ancestor.is_none() {
            settings.errors.iter().for_each(|error| say(&format!("{error} (ignored)")));
        }
        let Output { spool, options, writer, notices } = output::open(&settings, ancestor)?;
        let session = Self::new(*options, spool);
        (session.writer, session.ancestor) = (writer, ancestor);
        session.instance = clprof_os::process::instance();
        session.notices = notices.into();
        LATEST.set(Some(session));
        lifecycle::begin(session);
        Some(session)
    }

    /// Allocates the session. This is a separate function to keep the stack small, because the
    /// first call may come from a thread with little of it.
    #[inline(never)]
    pub(super) fn new(options: Options, spool: Producer) -> &'static mut Self {
        let choice = Choice::first(&options);
        let session = Box::leak(Box::new(Self {
            functions: std::array::from_fn(|_| FunctionState::default()),
            window: Window::new(&options),
            observers: Observers::new(choice),
            objects: Objects::new(),
            addresses: Addresses::default(),
            programs: Programs::default(),
            kernels: Kernels::default(),
            collector: Collector::default(),
            next_range: AtomicU64::new(1),
            spool,
            stacks: OnceLock::new(),
            devices: Devices::default(),
            unsent: Unsent::default(),
            idle_threads: Mutex::default(),
            writer: None,
            notices: Mutex::default(),
            instance: String::new(),
            ancestor: None,
            options,
        }));
        session.choose(choice);
        session.report_filtered_calls();
        session
    }

    /// Changes the filters and the features. The window must be closed, unless the session is new.
    pub(super) fn choose(&self, choice: &'static Choice) {
        let options = &choice.options;
        self.observers.replace(choice);
        for (function, state) in Function::all().zip(&self.functions) {
            let is_observed = self.observers.iter().any(|it| it.observes_call(function));
            state.is_wanted.store(options.records_call(function), Relaxed);
            state.is_observed.store(is_observed, Relaxed);
        }
        self.kernels.choose(options);
    }

    /// If calls are filtered, has the next call of each function reported to the writer.
    pub(super) fn report_filtered_calls(&self) {
        let options = self.options_now();
        let filters_calls = options.calls.is_some() || options.exclude_calls.is_some();
        self.functions.iter().for_each(|state| state.is_unreported.store(filters_calls, Relaxed));
    }

    /// The options in force. They differ from [`options`](Self::options) only during an attachment.
    #[inline]
    pub fn options_now(&self) -> &'static Options {
        &self.observers.choice().options
    }

    /// Whether the process is on standby, and no feature watches it meanwhile.
    #[inline(always)]
    pub fn is_unwatched(&self) -> bool {
        self.window.is_on_standby() && self.observers.is_empty()
    }

    /// The stacks of this process, which all features share so that their ids are unique.
    #[inline]
    pub fn stacks(&self) -> &Stacks {
        self.stacks.get_or_init(Box::default)
    }

    /// The sessions that this process was forked from, nearest first. Only their atomics may be read.
    pub fn ancestors(&self) -> impl Iterator<Item = &'static Self> {
        std::iter::successors(self.ancestor, |session| session.ancestor)
    }

    #[inline]
    pub fn records_call(&self, function: Function) -> bool {
        self.functions[function.index()].is_wanted.load(Relaxed) && self.window.is_open()
    }

    #[inline]
    pub fn observes_call(&self, function: Function) -> bool {
        self.functions[function.index()].is_observed.load(Relaxed)
    }

    /// Notes a call that is not recorded. The trace must show why it is missing, even if a pause ends
    /// before the background thread has seen it.
    #[inline]
    pub fn pass_over(&self, thread: &Thread, function: Function) {
        if self.window.has_unannounced_change() {
            self.window.announce(thread);
        }
        let is_unreported = &self.functions[function.index()].is_unreported;
        if is_unreported.load(Relaxed) && is_unreported.swap(false, Relaxed) {
            thread.note(&Note::PassedOver(function));
        }
    }

    /// Sends the records that are still owed to the writer: a pause or resumption, and records that
    /// found no room in a ring.
    pub(super) fn send_pending(&self) {
        if (self.window.has_unannounced_change() || self.unsent.has_records())
            && let Some(thread) = Thread::current()
        {
            self.window.announce(thread);
            thread.resend();
        }
    }

    /// Whether this part of the trace is being recorded now.
    #[inline]
    pub fn records(&self, domain: Domain) -> bool {
        self.window.is_open() && self.options_now().records(domain)
    }
}

/// Runs the layer's own work, hidden from any sanitizer. A panic in it goes no further, and counts as
/// a lost record.
#[inline(always)]
pub fn guard<T>(work: impl FnOnce() -> T) -> Option<T> {
    #[cold]
    fn count_lost() {
        Session::existing().inspect(|session| session.spool.control().count_lost());
    }
    let _unwatched = clprof_os::sanitizers::Unwatched::begin();
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| count_lost()).ok()
}

/// Takes a lock, even if a panic has poisoned it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
