//! Everything that the layer keeps for one process. It begins at the first call, and a forked child
//! begins its own.

pub mod lifecycle;
mod output;
mod thread;
mod window;

pub use thread::Thread;

use crate::atomic_ref::AtomicRef;
use crate::counters::{Counters, Registers};
use crate::device::{Collector, Kernels};
use crate::hooks::{Dumps, Regions};
use crate::objects::Objects;
use clprof_api::Function;
use clprof_options::{Domain, Options, Settings};
use clprof_os::file::say;
use clprof_spool::Producer;
use clprof_spool::record::Note;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use window::Window;

/// The session of this process; none inside if nothing can be recorded.
static CURRENT: AtomicRef<OnceLock<Option<&'static Session>>> = AtomicRef::none();
/// The last session that began, which after a fork is an ancestor's.
static LATEST: AtomicRef<Session> = AtomicRef::none();

pub struct Session {
    pub options: Options,
    pub window: Window,
    pub objects: Objects,
    /// With `--call-args`, the kind and handle of each platform and root device.
    pub roots: Mutex<Vec<(&'static str, u64)>>,
    pub kernels: Kernels,
    pub collector: Collector,
    /// With `--counters`.
    pub counters: Option<Box<Counters>>,
    pub registers: Registers,
    pub regions: Regions,
    pub dumps: Dumps,
    pub next_range: AtomicU64,
    pub spool: Producer,
    /// The session that this process was forked from. Its threads are gone and its locks may be held.
    pub ancestor: Option<&'static Session>,
    wanted_calls: [bool; Function::COUNT],
    /// For each function, whether the writer has yet to hear of a call that was not recorded.
    unheard_calls: [AtomicBool; Function::COUNT],
    idle_threads: Mutex<Vec<&'static Thread>>,
    writer: Option<output::OwnWriter>,
    instance: String,
}

impl Session {
    /// The session, if it has begun. A signal handler may call it.
    pub fn existing() -> Option<&'static Self> {
        *CURRENT.get()?.get()?
    }

    fn get_or_begin() -> Option<&'static Self> {
        if CURRENT.get().is_none() {
            CURRENT.replace_if(None, Box::leak(Box::default()));
        }
        *CURRENT.get()?.get_or_init(|| guard(Self::begin).flatten())
    }

    fn begin() -> Option<&'static Self> {
        clprof_os::file::remember_stderr();
        let ancestor = LATEST.get();
        lifecycle::install_once();
        let settings = Settings::load(None, std::env::vars_os(), []);
        if ancestor.is_none() {
            settings.errors.iter().for_each(|error| say(&format!("{error} (ignored)")));
        }
        let process = output::describe_process(&settings);
        let instance = process.instance.clone();
        let (spool, writer) = output::open(&settings, process, ancestor)?;
        let options = settings.options;
        let mut wanted_calls = [false; Function::COUNT];
        Function::all()
            .for_each(|function| wanted_calls[function.index()] = options.records_call(function));
        let filters_calls = options.calls.is_some() || options.exclude_calls.is_some();
        let session = Box::leak(Box::new(Self {
            window: Window::new(&options),
            objects: Objects::new(&options),
            roots: Mutex::default(),
            kernels: Kernels::default(),
            collector: Collector::default(),
            counters: Counters::new(&options),
            registers: Registers::default(),
            regions: Regions::default(),
            dumps: Dumps::new(options.dump_programs.as_deref()),
            next_range: AtomicU64::new(1),
            spool,
            ancestor,
            wanted_calls,
            unheard_calls: std::array::from_fn(|_| filters_calls.into()),
            idle_threads: Mutex::default(),
            writer,
            instance,
            options,
        }));
        LATEST.set(Some(session));
        lifecycle::begin(session);
        Some(session)
    }

    #[inline]
    pub fn records_call(&self, function: Function) -> bool {
        self.wanted_calls[function.index()] && self.window.is_open()
    }

    /// For a call that is not recorded. The trace must show why, even for a pause that ends before
    /// the collector wakes.
    #[inline]
    pub fn pass_over(&self, thread: &Thread, function: Function) {
        if self.window.has_news() {
            self.window.announce(thread);
        }
        let unheard = &self.unheard_calls[function.index()];
        if unheard.load(Relaxed) && unheard.swap(false, Relaxed) {
            thread.note(&Note::PassedOver(function));
        }
    }

    /// Whether this part of the trace is being recorded now.
    #[inline]
    pub fn records(&self, domain: Domain) -> bool {
        self.window.is_open() && self.options.records(domain)
    }
}

/// Runs the layer's own work, which no sanitizer sees. A panic in it counts as a lost record, and goes
/// no further.
#[inline(always)]
pub fn guard<T>(work: impl FnOnce() -> T) -> Option<T> {
    #[cold]
    fn count_lost() {
        Session::existing().inspect(|session| session.spool.control().count_lost());
    }
    let _unwatched = clprof_os::sanitizers::Unwatched::begin();
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| count_lost()).ok()
}

/// Takes a lock, also after a panic under it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
