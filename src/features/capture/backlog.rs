//! The captures whose reads are under way, their files, and what the user is told of them.

use super::arguments::Addressed;
use super::programs::FileContents;
use super::reads::{self, Snapshot, Source};
use super::turns::wait_until;
use super::{Refusal, Variant};
use crate::driver::{Event, Handle, kind};
use crate::state::{Thread, lock};
use clprof_api::constants::error_name;
use clprof_capture::{Capture, Contents, Form, GET_SOURCE, Manifest};
use clprof_options::Options;
use clprof_os::file::say;
use clprof_os::signal::without_write_signals;
use clprof_os::thread::Uncancellable;
use clprof_spool::record::Note;
use clprof_text::{bytes, counted, printable};
use opencl_sys::*;
use rustc_hash::FxHashSet;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, TryLockError};
use std::time::Duration;

/// A refusal that may hit hundreds of variants, and is told once for all.
const FOLDER_IS_FULL: &str = "the folder would hold more than --capture-total, which is";

/// A capture from its launch until its file is written.
pub struct PendingCapture {
    manifest: Manifest,
    files: FileContents,
    sources: Vec<Source>,
    addressed: Addressed,
    variant: Variant,
    /// Each memory before the launch, and then each after it.
    snapshots: Vec<Snapshot>,
    reads: Vec<Event>,
    kernel: Option<Event>,
    /// Why it will not be saved. It stays pending all the same, until its reads have ended.
    refusal: Option<Refusal>,
    /// The user has been told that the program is ending without it.
    is_overdue: bool,
}

impl PendingCapture {
    pub fn new(
        manifest: Manifest,
        files: FileContents,
        sources: Vec<Source>,
        addressed: Addressed,
        variant: Variant,
    ) -> Self {
        Self {
            manifest,
            files,
            sources,
            addressed,
            variant,
            snapshots: Vec::new(),
            reads: Vec::new(),
            kernel: None,
            refusal: None,
            is_overdue: false,
        }
    }

    /// The host memory that it takes.
    fn bytes(&self) -> u64 {
        self.manifest
            .memories
            .iter()
            .fold(0_u64, |sum, memory| sum.saturating_add(memory.bytes))
            .saturating_mul(2)
    }

    pub fn refuse(&mut self, why: Refusal) {
        self.refusal.get_or_insert(why);
    }

    /// Gives the events that the launch must wait for.
    pub fn read_before(&mut self, queue: Handle<kind::Queue>, waits: &[cl_event]) -> Vec<Event> {
        self.read(queue, waits);
        self.reads.iter().filter_map(|read| Event::retain(read.handle())).collect()
    }

    /// Gives the event that the program must get in place of the kernel's. With that of the kernel, it
    /// could overwrite or free the memory while it is still being read.
    pub fn read_after(
        &mut self,
        queue: Handle<kind::Queue>,
        kernel: Option<Handle<kind::Event>>,
    ) -> Option<Event> {
        self.kernel = kernel.and_then(Event::retain);
        let Some(kernel) = kernel else {
            self.refuse("its queue gives no events".into());
            return None;
        };
        let first = self.reads.len();
        self.read(queue, &[kernel.raw()]);
        let reads = self.reads[first..].iter().map(|read| read.handle().raw());
        reads::marker(queue, &reads.chain([kernel.raw()]).collect::<Vec<_>>())
    }

    fn read(&mut self, queue: Handle<kind::Queue>, waits: &[cl_event]) {
        for (source, memory) in self.sources.iter().zip(&self.manifest.memories) {
            if self.refusal.is_some() {
                return;
            }
            let read = Snapshot::new(memory.bytes as usize)
                .map_err(|error| error.to_string())
                .and_then(|mut snapshot| {
                    let read = source.read(queue, waits, &mut snapshot);
                    self.snapshots.push(snapshot);
                    read.map_err(error_name)
                });
            match read {
                Ok(event) => self.reads.push(event),
                Err(error) => self.refusal = Some(format!("its memory cannot be read: {error}")),
            }
        }
    }

    fn events(&self) -> impl DoubleEndedIterator<Item = &Event> {
        self.kernel.iter().chain(&self.reads)
    }

    fn has_ended(&self) -> bool {
        self.events().rev().all(|event| event.status() <= CL_COMPLETE)
    }

    /// The argument that reaches stored pointers, if any does. It goes by the memory after the launch,
    /// as that before may hold stale addresses from the allocator where the kernel writes its output.
    fn holder_of_pointers(&self, memories: &[Contents]) -> Option<usize> {
        let holds = |memory: usize| self.addressed.is_pointed_to_by(memories[memory].after);
        self.manifest
            .arguments
            .iter()
            .position(|argument| argument.value.memory().is_some_and(holds))
    }
}

/// Why a capture has no room in memory.
pub struct NoRoom {
    pub why: Refusal,
    /// There will be room once earlier captures are written.
    pub is_temporary: bool,
}

/// What a thread does when another is already saving captures.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WhenBusy {
    /// It waits, so that the files are whole when it goes on.
    Wait,
    /// It goes on. It may be in a callback, and hold a lock of the driver that the other needs.
    Skip,
}

pub struct Backlog {
    folder: PathBuf,
    limit: u64,
    /// The most that the folder may hold.
    total: Option<u64>,
    is_quiet: bool,
    /// The captures that have come since `saving` was last taken. No driver's call is made under this.
    arrived: Mutex<Vec<PendingCapture>>,
    saving: Mutex<Vec<PendingCapture>>,
    /// How many captures there are in both, and their memory.
    count: AtomicU64,
    bytes: AtomicU64,
    has_warned: AtomicBool,
    told: Mutex<Told>,
}

#[derive(Default)]
struct Told {
    refused_variants: FxHashSet<Variant>,
    /// The later refusals of those variants, which no summary has counted yet.
    unnamed_refusals: u64,
    messages: FxHashSet<String>,
    /// The files that no summary has counted yet.
    saved: u64,
    first: Option<PathBuf>,
}

impl Backlog {
    pub fn new(folder: &Path, options: &Options) -> Self {
        Self {
            // The program may change its working folder.
            folder: std::path::absolute(folder).unwrap_or(folder.to_owned()),
            limit: options.capture_limit,
            total: options.capture_total,
            // Under `--inspect`, the summary tells what became of the captures.
            is_quiet: options.quiet || options.inspect.is_some(),
            arrived: Mutex::default(),
            saving: Mutex::default(),
            count: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
            has_warned: AtomicBool::new(false),
            told: Mutex::default(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count.load(SeqCst) == 0
    }

    /// Counts a capture's memory against the limit, unless it would go past it.
    pub fn reserve(&self, capture: &PendingCapture) -> Result<(), NoRoom> {
        let needed = capture.bytes();
        if let Some(total) =
            self.total.filter(|&total| self.folder_bytes().saturating_add(needed) > total)
        {
            return Err(NoRoom {
                why: format!("{FOLDER_IS_FULL} {}", bytes(total)),
                is_temporary: false,
            });
        }
        let add = |taken: u64| taken.checked_add(needed).filter(|&sum| sum <= self.limit);
        self.bytes.fetch_update(SeqCst, SeqCst, add).map(drop).map_err(|taken| {
            let is_temporary = needed <= self.limit;
            let beside = if is_temporary {
                format!(" beside {} of unfinished captures", bytes(taken))
            } else {
                String::new()
            };
            let (needed, limit) = (bytes(needed), bytes(self.limit));
            let why = format!(
                "its memory before and after takes {needed}{beside}, and --capture-limit is {limit}"
            );
            NoRoom { why, is_temporary }
        })
    }

    /// What the folder will hold at most once the pending captures are written. It is listed each time,
    /// because other processes write there too.
    fn folder_bytes(&self) -> u64 {
        let entries = std::fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let sizes = entries.filter_map(|entry| Some(entry.metadata().ok()?.len()));
        sizes.fold(self.bytes.load(SeqCst), u64::saturating_add)
    }

    pub fn add(&self, thread: &Thread, capture: PendingCapture) {
        if !self.has_warned.swap(true, SeqCst) {
            let warning = "launches were captured, which adds to the run's time and to the device's idle time";
            thread.note(&Note::Notice(warning.to_owned()));
        }
        self.push(capture);
    }

    /// Takes a capture whose launch the driver refused. The program may free its SVM at once, so the
    /// reads get a moment to end.
    pub fn abandon(&self, mut capture: PendingCapture) {
        capture.refusal = None;
        capture.reads.first().and_then(|read| read.handle().queue()).map(Handle::flush);
        wait_until(Duration::from_millis(200), || capture.has_ended());
        self.push(capture);
    }

    fn push(&self, capture: PendingCapture) {
        self.count.fetch_add(1, SeqCst);
        lock(&self.arrived).push(capture);
    }

    /// Writes the captures whose reads have ended.
    #[inline]
    pub fn save_finished(&self, when_busy: WhenBusy) {
        if !self.is_empty() {
            self.save_some(when_busy);
        }
    }

    #[cold]
    fn save_some(&self, when_busy: WhenBusy) {
        let _uncancellable = Uncancellable::begin();
        let mut captures = match self.saving.try_lock() {
            Err(TryLockError::WouldBlock) if when_busy == WhenBusy::Skip => return,
            Ok(captures) => captures,
            Err(held) => {
                drop(held);
                lock(&self.saving)
            }
        };
        captures.append(&mut lock(&self.arrived));
        // A caller that does not wait stops after a few unfinished captures, so that a long backlog
        // does not slow down each launch.
        let mut chances = if when_busy == WhenBusy::Skip { 8_usize } else { usize::MAX };
        let has_ended = |capture: &mut PendingCapture| {
            let has_ended = chances > 0 && capture.has_ended();
            chances = chances.saturating_sub(usize::from(!has_ended));
            has_ended
        };
        for capture in captures.extract_if(.., has_ended) {
            let bytes = capture.bytes();
            self.finish(capture);
            self.bytes.fetch_sub(bytes, SeqCst);
            self.count.fetch_sub(1, SeqCst);
        }
    }

    /// Saves a capture whose commands have all ended, or says why not.
    fn finish(&self, mut capture: PendingCapture) {
        let error = capture.events().map(Event::status).find(|&status| status < CL_COMPLETE);
        if let Some(error) = error {
            let was_launched = capture.kernel.is_some();
            capture.refusal = was_launched.then(|| format!("it failed with {}", error_name(error)));
        }
        let stamp = |name| capture.kernel.as_ref()?.handle().profiling_info().get::<u64>(name).ok();
        let stamps = stamp(CL_PROFILING_COMMAND_START).zip(stamp(CL_PROFILING_COMMAND_END));
        capture.manifest.duration_ns = stamps.and_then(|(start, end)| end.checked_sub(start));
        let is_whole = capture.kernel.is_some() && capture.refusal.is_none();
        capture.kernel.take().into_iter().chain(capture.reads.drain(..)).for_each(Event::release);
        // SAFETY: `finish` is called only once every read into the snapshots has ended.
        let mut before: Vec<_> =
            capture.snapshots.drain(..).map(|it| unsafe { it.into_bytes() }).collect();
        if is_whole {
            // The second copy of what has not changed is freed before the file takes memory too.
            let after = before.split_off(before.len() / 2).into_iter().zip(&before);
            let after: Vec<_> =
                after.map(|(after, before)| (*after != **before).then_some(after)).collect();
            let mut memories = Vec::new();
            for ((before, after), memory) in
                before.iter().zip(&after).zip(&mut capture.manifest.memories)
            {
                memory.changed = after.is_some();
                memories.push(Contents { before, after: after.as_ref().unwrap_or(before) });
            }
            match capture.holder_of_pointers(&memories) {
                Some(argument) => {
                    capture.refuse(format!("argument {argument} holds a pointer into SVM or USM"))
                }
                None => return self.save(capture.manifest, &capture.files, memories),
            }
        }
        if let Some(why) = &capture.refusal {
            self.refuse(&capture.manifest.kernel, capture.manifest.dispatch, capture.variant, why);
        }
    }

    fn save(&self, manifest: Manifest, files: &FileContents, memories: Vec<Contents>) {
        if manifest.programs.iter().all(|program| program.form == Form::Binary) && !self.is_quiet {
            self.say_once(&format!(
                "some captures hold only a binary, which cannot be edited or moved. {GET_SOURCE}"
            ));
        }
        let [programs, headers] =
            [&files.programs, &files.headers].map(|all| all.iter().map(|it| &it[..]).collect());
        let capture = Capture { manifest, programs, headers, memories };
        let saved = without_write_signals(|| {
            std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
            capture.save(&self.folder)
        });
        match saved {
            Ok(path) => {
                let mut told = lock(&self.told);
                told.saved += 1;
                told.first.get_or_insert(path);
            }
            Err(error) => self.say_once(&format!(
                "cannot write captures to {}: {}",
                self.folder.display(),
                error.kind()
            )),
        }
    }

    /// Says why a launch is not captured, once for each variant.
    pub fn refuse(&self, kernel: &str, dispatch: u64, variant: Variant, why: &str) {
        if why.starts_with(FOLDER_IS_FULL) {
            return self.say_once(&format!(
                "some launches are not captured: {why}; --kernels chooses fewer"
            ));
        }
        let is_first = lock(&self.told).refused_variants.insert(variant);
        match is_first {
            true => {
                say(&format!("launch {dispatch} of {} is not captured: {why}", printable(kernel)))
            }
            false => lock(&self.told).unnamed_refusals += 1,
        }
    }

    pub fn say_once(&self, message: &str) {
        if lock(&self.told).messages.insert(message.to_owned()) {
            say(&printable(message));
        }
    }

    /// Tells what has been saved since the last summary, and what is still pending.
    pub fn summarise(&self) {
        for mut captures in
            [&self.saving, &self.arrived].into_iter().filter_map(|list| list.try_lock().ok())
        {
            // An exit comes here several times.
            for capture in captures.iter_mut().filter(|it| it.kernel.is_some() && !it.is_overdue) {
                capture.is_overdue = true;
                let why = "it had not ended when the program did";
                self.refuse(
                    &capture.manifest.kernel,
                    capture.manifest.dispatch,
                    capture.variant,
                    why,
                );
            }
        }
        let Ok(mut told) = self.told.try_lock() else { return };
        if let refused @ 1.. = std::mem::take(&mut told.unnamed_refusals) {
            say(&format!(
                "{} of those kernels could not be captured either",
                counted(refused, "more launch")
            ));
        }
        if let Some(first) = told.first.take().filter(|_| !self.is_quiet) {
            let saved = counted(std::mem::take(&mut told.saved), "launch");
            let (folder, first) =
                (self.folder.display(), first.file_name().unwrap_or_default().display());
            say(&printable(&format!(
                "captured {saved} in {folder}, such as {first}; 'clprof replay' and 'clprof tune' take them"
            )));
        }
    }
}
