//! The places that stacks pass through, and their symbols.

use super::Epoch;
use super::source_lines::SourceLines;
use clprof_format::schema::{self, Frame};
use clprof_format::stack::CodeFilter;
use clprof_options::Options;
use clprof_spool::{Consumer, Control, Liveness};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A label shows its line only if the symbols come before its first event is written. So the writer
/// waits for them in steps of this length, until a ring of the program's fills or the longest wait ends.
const WAIT_STEP: Duration = Duration::from_millis(4);
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// Looks up functions, files and lines in the background.
pub trait Symbols: Send + Sync {
    /// The frames at a place of a module, of which all but the last are inlined. It gives none if they
    /// are not known within `timeout`, but goes on looking for them.
    fn frames_at(&self, place: &Frame, timeout: Duration) -> Option<Vec<Frame>>;
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lookup {
    NotAsked,
    Asked,
    /// No source of symbols exists, as when the layer runs without `clprof run`.
    Impossible,
    Done,
}

pub struct Location {
    /// Until the lookup is done, only the frame that the layer gave.
    frames: Vec<Frame>,
    lookup: Lookup,
    pub written: Epoch,
}

impl Location {
    pub fn fact(&self, index: u32) -> schema::Location {
        schema::Location {
            location: id_of(index),
            frames: self.frames.clone(),
            looked_up: self.lookup == Lookup::Done,
        }
    }
}

/// The id that a location has in the trace.
pub fn id_of(index: u32) -> u64 {
    u64::from(index) + 1
}

pub struct Locations {
    all: Vec<Location>,
    /// The index of each, by the layer's key.
    indices: FxHashMap<u64, u32>,
    /// Those whose symbols did not come in time, in the order in which they were asked for.
    late: VecDeque<u32>,
    symbols: Option<Arc<dyn Symbols>>,
    filter: CodeFilter,
    /// None with `--hide-source-lines`.
    source_lines: Option<SourceLines>,
    control: Control,
    liveness: Liveness,
    /// When a wait first found the process ended. Its run must not seem longer for the time since.
    pub ended_ns: Option<u64>,
    /// Whether to wait for symbols however long they take.
    pub is_patient: bool,
}

impl Locations {
    pub fn new(options: &Options, consumer: &Consumer, symbols: Option<Arc<dyn Symbols>>) -> Self {
        Self {
            all: Vec::new(),
            indices: FxHashMap::default(),
            late: VecDeque::new(),
            symbols,
            filter: CodeFilter {
                own: options.own_code.clone(),
                library: options.library_code.clone(),
            },
            source_lines: (!options.hide_source_lines)
                .then(|| SourceLines::new(consumer.control().began_ns())),
            control: consumer.control().clone(),
            liveness: consumer.liveness(),
            ended_ns: None,
            is_patient: false,
        }
    }

    pub fn add(&mut self, key: u64, frame: Frame) {
        self.indices.entry(key).or_insert_with(|| {
            self.all.push(Location {
                frames: vec![frame],
                lookup: Lookup::NotAsked,
                written: Epoch::default(),
            });
            self.all.len() as u32 - 1
        });
    }

    pub fn index_of(&self, key: u64) -> Option<u32> {
        self.indices.get(&key).copied()
    }

    pub fn get_mut(&mut self, index: u32) -> &mut Location {
        &mut self.all[index as usize]
    }

    pub fn frames<'a>(&'a self, indices: &'a [u32]) -> impl Iterator<Item = &'a Frame> {
        indices.iter().flat_map(|&index| &self.all[index as usize].frames)
    }

    pub fn have_symbols(&self, indices: &[u32]) -> bool {
        indices.iter().all(|&index| self.all[index as usize].lookup > Lookup::Asked)
    }

    /// Asks for the symbols of those that are new, and waits for them as long as that does no harm.
    pub fn look_up(&mut self, indices: &[u32]) {
        let mut asked = Vec::new();
        for &index in indices {
            if self.all[index as usize].lookup == Lookup::NotAsked
                && !self.try_symbols(index, Duration::ZERO)
            {
                asked.push(index);
            }
        }
        if asked.is_empty() {
            return;
        }
        // Symbols arrive in order, so waiting for these is pointless while earlier ones are
        // missing.
        let is_hopeless =
            !self.is_patient && self.late.back().is_some_and(|&last| self.is_pending(last));
        let (began, mut has_given_up) = (Instant::now(), is_hopeless);
        self.control.take_crowded();
        for index in asked {
            while !has_given_up && !self.wait_a_step(index) {
                has_given_up = !self.is_patient
                    && (self.control.take_crowded() || began.elapsed() > LONGEST_WAIT);
            }
            if has_given_up {
                self.late.push_back(index);
            }
        }
    }

    /// Removes and returns the late locations whose symbols have arrived by now.
    pub fn take_late(&mut self) -> Vec<u32> {
        let mut arrived = Vec::new();
        while let Some(&index) = self.late.front() {
            if self.try_symbols(index, Duration::ZERO) || self.is_patient && self.wait_a_step(index)
            {
                arrived.extend(self.late.pop_front());
            } else if !self.is_patient {
                break;
            }
        }
        arrived
    }

    /// Waits a moment for a location's symbols, and says whether they came.
    fn wait_a_step(&mut self, index: u32) -> bool {
        if self.ended_ns.is_none() && (self.is_patient || !self.liveness.is_alive()) {
            (self.ended_ns, self.is_patient) = (Some(clprof_os::clock::now_ns()), true);
        }
        self.try_symbols(index, WAIT_STEP)
    }

    fn is_pending(&self, index: u32) -> bool {
        let place = &self.all[index as usize].frames[0];
        self.symbols
            .as_ref()
            .is_some_and(|symbols| symbols.frames_at(place, Duration::ZERO).is_none())
    }

    /// Completes a location if its symbols come within `timeout`, and says whether they did.
    fn try_symbols(&mut self, index: u32, timeout: Duration) -> bool {
        let location = &mut self.all[index as usize];
        location.lookup = Lookup::Asked;
        if let Some(symbols) = self.symbols.as_ref().filter(|_| !location.frames[0].is_python()) {
            let Some(frames) = symbols.frames_at(&location.frames[0], timeout) else {
                return false;
            };
            location.frames = frames;
        }
        for frame in &mut location.frames {
            self.filter.apply(frame);
            frame.text = self
                .source_lines
                .as_mut()
                .filter(|_| frame.is_own())
                .and_then(|lines| lines.of(frame));
        }
        location.lookup = if self.symbols.is_some() { Lookup::Done } else { Lookup::Impossible };
        true
    }
}
