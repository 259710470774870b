//! CPU devices: `perf_event_open` on the threads that run kernels.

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
use workers::Origins;

/// How often threads are listed even though their number has not changed.
const RELIST_NS: i64 = 100_000_000;

pub fn knows(name: &str) -> bool {
    Event::find(name).is_some()
}

pub fn names() -> impl Iterator<Item = String> {
    EVENTS.iter().map(|event| event.names[0].to_owned())
}

/// The processor's counters.
pub struct Perf {
    origins: Origins,
    libraries: &'static [&'static str],
    watch: Arc<Mutex<Watch>>,
}

/// The threads being counted: workers always, and the program's while they wait, because Intel's
/// runtime then runs work-groups on them.
#[derive(Default)]
struct Watch {
    /// Empty while nothing is sampled.
    events: Vec<&'static Event>,
    threads: FxHashMap<pid_t, Watched>,
    problem: Option<Problem>,
}

struct Watched {
    group: Group,
    is_worker: bool,
}

impl Watch {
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
                self.threads.insert(thread, Watched { group, is_worker });
            }
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
            Err(error) => self.problem = Some(explain(&error, 2)),
        }
    }
}

fn descriptor_limit() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 1024, rlim_max: 0 };
    // SAFETY: `limit` is valid for the write.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    limit.rlim_cur.try_into().unwrap_or(usize::MAX)
}

/// `paranoia` is the highest setting of the kernel that allows the event.
fn explain(error: &io::Error, paranoia: u32) -> Problem {
    match error.raw_os_error() {
        Some(libc::EACCES | libc::EPERM) => format!(
            "perf_event_open is not permitted; run 'sysctl kernel.perf_event_paranoid={paranoia}' \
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
    let paranoia = if event.is_in_kernel() { 1 } else { 2 };
    Group::open(&[event], 0).map(drop).map_err(|error| explain(&error, paranoia))
}

fn events_of(metrics: &[Metric]) -> Vec<&'static Event> {
    metrics.iter().filter_map(|metric| Event::find(&metric.name)).collect()
}

impl Perf {
    pub fn open(libraries: &'static [&'static str]) -> Result<Self, Problem> {
        Event::find("task-clock").map_or(Ok(()), try_event)?;
        let origins = Origins::locate().filter(|_| workers::threads().is_some()).ok_or(
            "the runtime's worker threads cannot be found; that needs glibc, /proc, and the system \
             calls get_robust_list and process_vm_readv, which a sandbox may forbid",
        )?;
        Ok(Self { origins, libraries, watch: Arc::default() })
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
        // The kernel accepts a group that would fit if its watchdog held no counter, and then never
        // runs it. So the group is tried.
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
        lock(&self.watch).events = events_of(metrics);
        let mut sampler =
            Reader { perf: self, interval, judged: FxHashSet::default(), listed: (0, 0), time: 0 };
        sampler.find_workers();
        sampler.time = now();
        Ok(Box::new(sampler))
    }

    fn on_wait(&self) -> Option<OnWait> {
        let watch = self.watch.clone();
        Some(Arc::new(move |waiting| {
            // SAFETY: `gettid` has no preconditions.
            let thread = unsafe { libc::gettid() };
            let mut watch = lock(&watch);
            watch.add(thread, false);
            if let Some(Watched { group, is_worker: false }) = watch.threads.get(&thread) {
                group.set_counting(waiting);
            }
        }))
    }
}

/// Makes a sample of each reading.
struct Reader<'a> {
    perf: &'a Perf,
    interval: Duration,
    /// The threads that are known to be workers or not.
    judged: FxHashSet<pid_t>,
    /// The census and the time of the last complete listing.
    listed: (u64, i64),
    time: i64,
}

impl Reader<'_> {
    fn find_workers(&mut self) {
        let census = workers::census();
        if census == self.listed.0 && self.time < self.listed.1 + RELIST_NS {
            return;
        }
        let Some(threads) = workers::threads() else { return };
        self.listed = (census, self.time);
        self.judged.retain(|thread| threads.contains(thread));
        lock(&self.perf.watch).threads.retain(|thread, _| threads.contains(thread));
        for thread in threads {
            if self.judged.contains(&thread) {
                continue;
            }
            let Some(is_worker) = self.perf.origins.is_worker(thread, self.perf.libraries) else {
                self.listed.0 = 0;
                continue;
            };
            self.judged.insert(thread);
            if is_worker {
                let mut watch = lock(&self.perf.watch);
                watch.threads.remove(&thread);
                watch.add(thread, true);
            }
        }
    }
}

impl Sampler for Reader<'_> {
    fn period(&self) -> Duration {
        self.interval
    }

    fn read(&mut self, samples: &mut Vec<Sample>) -> Result<(), Interruption> {
        let mut watch = lock(&self.perf.watch);
        if let Some(problem) = watch.problem.take() {
            return Err(Interruption::Failed(problem));
        }
        let (mut amounts, mut whole) = (vec![0.0; watch.events.len()], true);
        for watched in watch.threads.values_mut() {
            let closed = || Interruption::Failed("the program closed their descriptors".into());
            whole &= watched.group.add_to(&mut amounts).ok_or_else(closed)?;
        }
        drop(watch);
        let start = std::mem::replace(&mut self.time, now());
        if whole {
            samples.push(Sample { start, end: self.time, busy: None, amounts: amounts.into() });
        }
        self.find_workers();
        Ok(())
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        *lock(&self.perf.watch) = Watch::default();
    }
}
