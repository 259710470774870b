//! The backend for CPU devices: `perf_event_open` on the threads that run kernels.

mod events;
mod group;
mod workers;

use crate::backend::{Interruption, Kind, Metric, OnWait, Sample, Sampler};
use crate::{Backend, Counter, Preset, Problem, lock, now};
use events::{EVENTS, Event};
use group::Group;
use libc::pid_t;
use rustc_hash::{FxHashMap, FxHashSet};
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use workers::StartFunctions;

/// The threads are listed at least this often, because one may have replaced another without
/// changing their number.
const RELIST_NS: i64 = 100_000_000;

pub fn knows(name: &str) -> bool {
    Event::find(name).is_some()
}

pub fn names() -> impl Iterator<Item = String> {
    EVENTS.iter().map(|event| event.names[0].to_owned())
}

/// The processor's counters.
pub struct Perf {
    start_functions: StartFunctions,
    libraries: &'static [&'static str],
    counted: Arc<Mutex<CountedThreads>>,
}

/// The threads that have counters. The runtime's workers are always counted. The program's own
/// threads are counted while they wait, because Intel's runtime then runs work-groups on them.
#[derive(Default)]
struct CountedThreads {
    /// The events of the running sampler. The list is empty while there is none.
    events: Vec<&'static Event>,
    threads: FxHashMap<pid_t, CountedThread>,
    problem: Option<Problem>,
}

struct CountedThread {
    group: Group,
    is_worker: bool,
}

impl CountedThreads {
    fn add(&mut self, thread: pid_t, is_worker: bool) {
        if self.events.is_empty() || self.threads.contains_key(&thread) {
            return;
        }
        let needed = (self.threads.len() + 1) * self.events.len();
        if needed > descriptor_limit() / 2 {
            let why = "counting every thread would take half of the program's file descriptors";
            self.problem = Some(format!("{why}; raise 'ulimit -n', or take fewer counters"));
            return;
        }
        match Group::open(&self.events, thread) {
            Ok(group) => {
                group.set_counting(is_worker);
                self.threads.insert(thread, CountedThread { group, is_worker });
            }
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
            Err(error) => self.problem = Some(explain(&error, 2)),
        }
    }
}

fn descriptor_limit() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 1024, rlim_max: 0 };
    // SAFETY: `getrlimit` writes one `rlimit` to `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    limit.rlim_cur.try_into().unwrap_or(usize::MAX)
}

/// Explains an error of `perf_event_open`. `paranoid_level` is the highest value of
/// `kernel.perf_event_paranoid` that allows the event.
fn explain(error: &io::Error, paranoid_level: u32) -> Problem {
    match error.raw_os_error() {
        Some(libc::EACCES | libc::EPERM) => format!(
            "perf_event_open is not permitted; run 'sysctl kernel.perf_event_paranoid={paranoid_level}' \
             as root, or give a container the capability PERFMON"
        ),
        Some(libc::ENOENT | libc::EOPNOTSUPP | libc::ENODEV | libc::EINVAL) => {
            "this processor or virtual machine offers no such hardware event; software events \
             such as task-clock and page-faults work without"
                .into()
        }
        Some(libc::ENOSYS) => {
            "this kernel or sandbox has no perf_event_open; run on one that has".into()
        }
        _ => format!("perf_event_open failed: {error}"),
    }
}

fn try_event(event: &Event) -> Result<(), Problem> {
    let paranoid_level = if event.is_in_kernel() { 1 } else { 2 };
    Group::open(&[event], 0).map(drop).map_err(|error| explain(&error, paranoid_level))
}

fn events_of(metrics: &[Metric]) -> Vec<&'static Event> {
    metrics.iter().filter_map(|metric| Event::find(&metric.name)).collect()
}

impl Perf {
    pub fn open(libraries: &'static [&'static str]) -> Result<Self, Problem> {
        Event::find("task-clock").map_or(Ok(()), try_event)?;
        let start_functions = StartFunctions::locate().filter(|_| workers::threads().is_some()).ok_or(
            "the runtime's worker threads cannot be found; that needs glibc, /proc, and the system \
             calls get_robust_list and process_vm_readv, which a sandbox may forbid",
        )?;
        Ok(Self { start_functions, libraries, counted: Arc::default() })
    }
}

impl Backend for Perf {
    fn name(&self) -> &'static str {
        "perf"
    }

    fn list(&self, wanted: &dyn Fn(&str) -> bool) -> Vec<Counter> {
        let usable = EVENTS.iter().filter(|e| wanted(e.names[0]) && try_event(e).is_ok());
        usable
            .map(|e| Counter { name: e.names[0].into(), description: e.description.into() })
            .collect()
    }

    fn names(&self) -> Vec<String> {
        names().collect()
    }

    fn resolve(&self, name: &str) -> Option<Result<Metric, Problem>> {
        let event = Event::find(name)?;
        Some(try_event(event).map(|()| Metric { name: event.names[0].into(), kind: Kind::Count }))
    }

    fn preset(&self, preset: Preset) -> Vec<&'static str> {
        match preset {
            Preset::Memory => vec!["cache-references", "cache-misses", "page-faults"],
            Preset::Compute => vec!["cycles", "instructions", "task-clock"],
        }
    }

    fn fits(&self, metrics: &[Metric]) -> bool {
        // Linux accepts a group that would fit only if its watchdog did not hold a counter, and
        // then never schedules it. So the group is run briefly, to see whether it counts.
        Group::open(&events_of(metrics), 0).is_ok_and(|mut group| {
            group.set_counting(true);
            group.add_to(&mut vec![0.0; metrics.len()]) == Some(true)
        })
    }

    fn caveat(&self) -> Option<Problem> {
        let why = self.resolve("cycles")?.err()?;
        Some(format!("cycles, instructions and cache misses cannot be counted: {why}"))
    }

    fn default_interval(&self) -> Duration {
        Duration::from_millis(1)
    }

    fn shortest_interval(&self) -> Duration {
        Duration::from_micros(100)
    }

    fn start(
        &self,
        metrics: &[Metric],
        interval: Duration,
    ) -> Result<Box<dyn Sampler + '_>, Problem> {
        lock(&self.counted).events = events_of(metrics);
        let mut sampler = Reader {
            perf: self,
            interval,
            classified: FxHashSet::default(),
            listed_count: 0,
            listed_at: 0,
            time: 0,
        };
        sampler.find_workers();
        sampler.time = now();
        Ok(Box::new(sampler))
    }

    fn on_wait(&self) -> Option<OnWait> {
        let counted = self.counted.clone();
        Some(Arc::new(move |waiting| {
            let thread = clprof_os::thread::id() as libc::pid_t;
            let mut counted = lock(&counted);
            counted.add(thread, false);
            if let Some(CountedThread { group, is_worker: false }) = counted.threads.get(&thread) {
                group.set_counting(waiting);
            }
        }))
    }
}

/// The sampler of the CPU. Each reading of the threads' counters becomes one sample.
struct Reader<'a> {
    perf: &'a Perf,
    interval: Duration,
    /// The threads that have been classified as workers or as the program's own.
    classified: FxHashSet<pid_t>,
    /// The [`workers::link_count`] at the last listing, or 0 if a thread could not be classified.
    listed_count: u64,
    /// When the threads were last listed.
    listed_at: i64,
    /// When the counters were last read.
    time: i64,
}

impl Reader<'_> {
    fn find_workers(&mut self) {
        let link_count = workers::link_count();
        if link_count == self.listed_count && self.time < self.listed_at + RELIST_NS {
            return;
        }
        let Some(threads) = workers::threads() else { return };
        (self.listed_count, self.listed_at) = (link_count, self.time);
        self.classified.retain(|thread| threads.contains(thread));
        lock(&self.perf.counted).threads.retain(|thread, _| threads.contains(thread));
        for thread in threads {
            if self.classified.contains(&thread) {
                continue;
            }
            let Some(is_worker) = self.perf.start_functions.is_worker(thread, self.perf.libraries)
            else {
                self.listed_count = 0;
                continue;
            };
            self.classified.insert(thread);
            if is_worker {
                let mut counted = lock(&self.perf.counted);
                counted.threads.remove(&thread);
                counted.add(thread, true);
            }
        }
    }
}

impl Sampler for Reader<'_> {
    fn period(&self) -> Duration {
        self.interval
    }

    fn read(&mut self, samples: &mut Vec<Sample>) -> Result<(), Interruption> {
        let mut counted = lock(&self.perf.counted);
        if let Some(problem) = counted.problem.take() {
            return Err(Interruption::Failed(problem));
        }
        let (mut amounts, mut is_complete) = (vec![0.0; counted.events.len()], true);
        for thread in counted.threads.values_mut() {
            let closed = || Interruption::Failed("the program closed their descriptors".into());
            is_complete &= thread.group.add_to(&mut amounts).ok_or_else(closed)?;
        }
        drop(counted);
        let start = std::mem::replace(&mut self.time, now());
        if is_complete {
            samples.push(Sample { start, end: self.time, busy: None, amounts: amounts.into() });
        }
        self.find_workers();
        Ok(())
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        *lock(&self.perf.counted) = CountedThreads::default();
    }
}
