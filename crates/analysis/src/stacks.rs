//! The stacks of each process, and their sites.

use crate::grow;
use crate::symbols::Symbols;
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::{Frame, Process};
use clprof_format::stack::{CodeFilter, short_name, site};
use regex_lite::Regex;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::cell::{OnceCell, RefCell};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A site is named as a cause only if it has this share of the whole, and only this many are.
const LEAST_PERCENT: u64 = 5;
const MOST_CAUSES: usize = 8;

/// How the user wants stacks to be read.
#[derive(Clone, Debug, Default)]
pub struct StackOptions {
    /// It is applied after the filter that the trace was recorded with.
    pub code: CodeFilter,
    pub hide_source_lines: bool,
}

/// The line of the program's own code that a stack leads to. Where there is no stack, all is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Site {
    pub file: Option<String>,
    pub line: Option<u32>,
    /// Without parameters and template arguments.
    pub function: Option<String>,
    /// Where there is no line, the module and the offset in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
}

impl Site {
    pub fn of(frame: &Frame) -> Self {
        let has_address = frame.line.is_none() && !frame.is_python();
        Self {
            file: frame.file.clone(),
            line: frame.line,
            function: frame.function.as_deref().map(short_name),
            module: has_address.then(|| frame.module.clone()),
            offset: has_address.then_some(frame.offset),
        }
    }
}

/// How often something happened, with its time and its size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Share {
    pub count: u64,
    pub total_ns: u64,
    pub bytes: u64,
}

impl Share {
    /// One thing that took this long.
    pub fn of_time(total_ns: u64) -> Self {
        Self { count: 1, total_ns, bytes: 0 }
    }

    /// One thing of this size.
    pub fn of_size(bytes: u64) -> Self {
        Self { count: 1, total_ns: 0, bytes }
    }

    pub fn add(&mut self, more: Self) {
        grow(&mut self.count, more.count);
        grow(&mut self.total_ns, more.total_ns);
        grow(&mut self.bytes, more.bytes);
    }
}

/// Some cost of one process, split by the id of the stack. It is empty without stacks.
#[derive(Clone, Debug, Default)]
pub struct ByStack(BTreeMap<u64, Share>);

impl ByStack {
    #[inline]
    pub fn add(&mut self, stack: Option<u64>, share: Share) {
        if let Some(stack) = stack {
            self.0.entry(stack).or_default().add(share);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|(stack, share)| self.add(Some(stack), share));
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, Share)> {
        self.0.iter().map(|(&stack, &share)| (stack, share))
    }
}

/// A site, with its part in some cost.
#[derive(Clone, Debug, Serialize)]
pub struct Cause {
    #[serde(flatten)]
    pub site: Site,
    /// The text of its line.
    pub text: Option<String>,
    #[serde(flatten)]
    pub share: Share,
}

/// The frames of a stack, innermost first.
pub type Frames = Vec<Arc<Frame>>;

#[derive(Default)]
pub struct Stacks {
    processes: Vec<ProcessStacks>,
    options: StackOptions,
    /// The bare layer writes no symbols, but the binaries may still be here.
    symbols: RefCell<Symbols>,
}

#[derive(Default)]
struct ProcessStacks {
    filter: CodeFilter,
    locations: FxHashMap<u64, Stated>,
    stacks: FxHashMap<u64, Box<[u64]>>,
    /// The stacks that were stated only with their frames, as all of format 1 are.
    stacks_in_full: FxHashMap<u64, Stated>,
}

/// Frames as the trace has them, and as a report shows them.
struct Stated {
    frames: Vec<Frame>,
    looked_up: bool,
    shown: OnceCell<Frames>,
}

impl Stated {
    fn new(frames: &[Frame], looked_up: bool) -> Self {
        Self { frames: frames.to_vec(), looked_up, shown: OnceCell::new() }
    }
}

impl Stacks {
    pub fn new(options: &StackOptions) -> Self {
        Self { options: options.clone(), ..Self::default() }
    }

    #[inline]
    pub fn add(&mut self, event: &Event) {
        if let Kind::Fact(fact) = event.kind {
            self.add_fact(event.process, fact);
        }
    }

    fn add_fact(&mut self, process: usize, fact: &AnyFact) {
        if let AnyFact::Process(process) = fact {
            self.processes.push(ProcessStacks {
                filter: recorded_filter(process),
                ..ProcessStacks::default()
            });
        }
        let known = &mut self.processes[process];
        match fact {
            // Trimming may put a location's later statement before its earlier one.
            AnyFact::Location(it)
                if known.locations.get(&it.location).is_none_or(|old| !old.looked_up) =>
            {
                known.locations.insert(it.location, Stated::new(&it.frames, it.looked_up));
            }
            AnyFact::StackLocations(it) => {
                known.stacks_in_full.remove(&it.stack);
                known.stacks.insert(it.stack, it.locations.as_slice().into());
            }
            AnyFact::Stack(it) if !known.stacks.contains_key(&it.stack) => {
                known.stacks_in_full.insert(it.stack, Stated::new(&it.frames, false));
            }
            _ => {}
        }
    }

    /// Whether a process has stated any stack so far.
    #[inline]
    pub fn any(&self, process: usize) -> bool {
        !self.processes[process].stacks.is_empty()
            || !self.processes[process].stacks_in_full.is_empty()
    }

    /// The frames of a stack; none if it is not known.
    pub fn frames(&self, process: usize, stack: Option<u64>) -> Frames {
        let known = &self.processes[process];
        let Some(stack) = stack else { return Vec::new() };
        let locations =
            known.stacks.get(&stack).into_iter().flatten().filter_map(|id| known.locations.get(id));
        let parts = locations.chain(known.stacks_in_full.get(&stack));
        parts
            .flat_map(|part| part.shown.get_or_init(|| self.show(part, &known.filter)))
            .cloned()
            .collect()
    }

    /// A copy of them, for a report to keep.
    pub fn owned_frames(&self, process: usize, stack: Option<u64>) -> Vec<Frame> {
        self.frames(process, stack).iter().map(|frame| Frame::clone(frame)).collect()
    }

    /// The frame that is a stack's site.
    pub fn site(&self, process: usize, stack: Option<u64>) -> Option<Arc<Frame>> {
        let frames = self.frames(process, stack);
        site(&frames).map(|index| frames[index].clone())
    }

    /// The sites that have a real part in a cost, largest first. Time counts before size, and size
    /// before number.
    pub fn causes(&self, process: usize, cost: &ByStack) -> Vec<Cause> {
        let (mut by_site, mut whole) = (BTreeMap::new(), Share::default());
        for (stack, share) in cost.iter() {
            whole.add(share);
            let Some(frame) = self.site(process, Some(stack)) else { continue };
            let new = |site: &Site| Cause {
                site: site.clone(),
                text: frame.text.clone(),
                share: Share::default(),
            };
            by_site.entry(Site::of(&frame)).or_insert_with_key(new).share.add(share);
        }
        let measure = |share: Share| match whole {
            Share { total_ns: 1.., .. } => share.total_ns,
            Share { bytes: 1.., .. } => share.bytes,
            _ => share.count,
        };
        let mut causes: Vec<Cause> = by_site.into_values().collect();
        causes.sort_by_key(|cause| Reverse(measure(cause.share)));
        // Where the cost is spread thinly, the largest site is still the place to start.
        let is_real = |cause: &&Cause| {
            u128::from(measure(cause.share)) * 100
                >= u128::from(measure(whole)) * u128::from(LEAST_PERCENT)
        };
        causes.truncate(causes.iter().filter(is_real).count().clamp(1, MOST_CAUSES));
        causes
    }

    fn show(&self, stated: &Stated, recorded_filter: &CodeFilter) -> Frames {
        let frames = match stated.looked_up {
            true => stated.frames.clone(),
            false => self.symbols.borrow_mut().resolve(&stated.frames),
        };
        let show = |mut frame: Frame| {
            recorded_filter.apply(&mut frame);
            self.options.code.apply(&mut frame);
            // Deciding takes many comparisons, and a frame may be part of thousands of stacks.
            frame.own = Some(frame.is_own());
            frame.text.take_if(|_| self.options.hide_source_lines);
            Arc::new(frame)
        };
        frames.into_iter().map(show).collect()
    }
}

/// What `--own-code` and `--library-code` were when a process was recorded.
fn recorded_filter(process: &Process) -> CodeFilter {
    let regex = |name: &str| {
        let value = process.options.iter().find_map(|option| option.strip_prefix(name));
        Regex::new(value.filter(|value| !value.is_empty())?).ok()
    };
    CodeFilter { own: regex("own-code="), library: regex("library-code=") }
}
