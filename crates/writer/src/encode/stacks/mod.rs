//! The stacks of a process. A stack is written, and its symbols are looked up, only once an event
//! refers to it: most stacks of `--leaks --summary-only` are of objects that are released again.

mod locations;
mod samples;
mod source_lines;
#[cfg(test)]
mod tests;
mod totals;

pub use locations::Symbols;
pub use samples::Samples;
pub use totals::Totals;

use crate::packets::{Definition, Packets};
use clprof_format::schema::{self, Fact, Frame, StackLocations};
use clprof_format::stack::{site, site_label};
use clprof_options::Options;
use clprof_spool::Consumer;
use locations::Locations;
use rustc_hash::FxHashMap;
use std::rc::Rc;
use std::sync::Arc;

/// This many of the stacks that stay for good are also written with their frames, for those who read
/// a trace in Perfetto. Each has at most this many frames.
const MOST_IN_FULL: usize = 200;
const FRAMES_IN_FULL: usize = 32;

/// About what the facts take in a trace: a stack for each of its locations, and a location for each frame.
const BYTES_PER_LOCATION: u64 = 6;
const BYTES_PER_FRAME: u64 = 250;

/// When a stack or a location was last written. It is in the trace if that was in the present epoch.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Epoch(u64);

impl Epoch {
    const FOR_GOOD: Self = Self(u64::MAX);
}

/// How long the stacks of ordinary events stay in the trace.
enum Lifetime {
    ForGood,
    /// With `--summary-only`, each snapshot is an epoch and states its own stacks.
    Snapshot,
    /// With `--max-size`, an epoch ends when its stacks have taken `most_bytes`. They are then trimmed
    /// along with its events.
    Trimmed {
        definition: Option<Rc<Definition>>,
        bytes: u64,
        most_bytes: u64,
    },
}

/// The `site` argument of the calls and commands of one stack.
pub struct Label {
    /// No other label of the process has this number, nor is it 0.
    pub number: u32,
    pub text: String,
    /// The length of the part that names the place.
    place_bytes: usize,
}

struct Stack {
    /// The indices of its locations, innermost first.
    locations: Box<[u32]>,
    written: Epoch,
    label: Option<Rc<Label>>,
    /// Whether the label was made while some symbols were missing.
    is_label_provisional: bool,
    is_kept: bool,
}

pub struct Stacks {
    /// The layer gives out a bounded number of ids.
    stacks: FxHashMap<u32, Stack>,
    locations: Locations,
    lifetime: Lifetime,
    epoch: Epoch,
    labels: u32,
    written_in_full: usize,
}

impl Stacks {
    pub fn new(options: &Options, consumer: &Consumer, symbols: Option<Arc<dyn Symbols>>) -> Self {
        let (lifetime, epoch) = match options.max_size {
            _ if options.summary_only => (Lifetime::Snapshot, Epoch(1)),
            Some(size) => {
                (Lifetime::Trimmed { definition: None, bytes: 0, most_bytes: size / 4 }, Epoch(1))
            }
            None => (Lifetime::ForGood, Epoch::FOR_GOOD),
        };
        Self {
            stacks: FxHashMap::default(),
            locations: Locations::new(options, consumer, symbols),
            lifetime,
            epoch,
            labels: 0,
            written_in_full: 0,
        }
    }

    /// Takes a definition from the layer. Each thread defines the stacks that it uses, so it may be known.
    pub fn define(
        &mut self,
        id: u32,
        locations: &[u64],
        new_locations: Vec<(u64, Frame)>,
    ) -> Option<()> {
        new_locations.into_iter().for_each(|(key, frame)| self.locations.add(key, frame));
        if !self.stacks.contains_key(&id) {
            let locations =
                locations.iter().map(|&key| self.locations.index_of(key)).collect::<Option<_>>()?;
            let stack = Stack {
                locations,
                written: Epoch::default(),
                label: None,
                is_label_provisional: false,
                is_kept: false,
            };
            self.stacks.insert(id, stack);
        }
        Some(())
    }

    /// Sees to it that a stack is in the trace for as long as an ordinary event that is written next.
    pub fn refer_to(&mut self, packets: &mut Packets, ns: u64, id: u64) {
        let Some(stack) = self.stacks.get(&(id as u32)).filter(|stack| stack.written < self.epoch)
        else {
            return;
        };
        self.locations.look_up(&stack.locations);
        if let Lifetime::Trimmed { definition, bytes, most_bytes } = &mut self.lifetime
            && *bytes > *most_bytes
        {
            (*definition, *bytes, self.epoch) = (None, 0, Epoch(self.epoch.0 + 1));
            // The sink hears of the retired definition with the next chunk.
            packets.flush();
        }
        self.write(packets, ns, id as u32, self.epoch);
    }

    /// Puts a stack in the trace for good, as that of a leak or a misuse must be.
    pub fn keep(&mut self, packets: &mut Packets, ns: u64, id: u64) {
        let Some(stack) = self.stacks.get_mut(&(id as u32)).filter(|stack| !stack.is_kept) else {
            return;
        };
        stack.is_kept = true;
        self.locations.look_up(&stack.locations);
        if self.written_in_full < MOST_IN_FULL {
            self.written_in_full += 1;
            let frames =
                self.locations.frames(&stack.locations).take(FRAMES_IN_FULL).cloned().collect();
            packets.lasting_fact(ns, &schema::Stack { stack: id, frames });
        }
        if stack.written < Epoch::FOR_GOOD {
            self.write(packets, ns, id as u32, Epoch::FOR_GOOD);
        }
    }

    /// As [`refer_to`](Self::refer_to), and gives the stack's label.
    #[inline(never)]
    pub fn site(&mut self, packets: &mut Packets, ns: u64, id: u32) -> Option<Rc<Label>> {
        self.refer_to(packets, ns, id.into());
        let stack = self.stacks.get_mut(&id)?;
        if stack.label.is_none()
            || stack.is_label_provisional && self.locations.have_symbols(&stack.locations)
        {
            let frames: Vec<_> = self.locations.frames(&stack.locations).collect();
            let place =
                site(&frames).map_or("unknown".to_owned(), |index| frames[index].describe());
            self.labels += 1;
            let text = site_label(&place, id.into());
            stack.label =
                Some(Rc::new(Label { number: self.labels, text, place_bytes: place.len() }));
            stack.is_label_provisional = !self.locations.have_symbols(&stack.locations);
        }
        stack.label.clone()
    }

    /// The frames of a stack, with the symbols that can be had in time.
    pub fn frames(&mut self, id: u64) -> Vec<Frame> {
        let Some(stack) = self.stacks.get(&(id as u32)) else { return Vec::new() };
        self.locations.look_up(&stack.locations);
        self.locations.frames(&stack.locations).cloned().collect()
    }

    /// With `--summary-only`, says that what is written next replaces the last snapshot.
    pub fn begin_snapshot(&mut self) {
        self.epoch.0 += 1;
    }

    /// Says that the process has ended. No thread can be held up any more, so from now on symbols are
    /// waited for however long they take.
    pub fn process_ended(&mut self) {
        self.locations.is_patient = true;
    }

    /// When the process ended, if the writer has waited for symbols since.
    pub fn ended_ns(&self) -> Option<u64> {
        self.locations.ended_ns
    }

    /// Writes the locations again whose symbols have come since they were written.
    pub fn catch_up(&mut self, packets: &mut Packets, ns: u64) {
        for index in self.locations.take_late() {
            let location = self.locations.get_mut(index);
            if location.written > Epoch::default() {
                location.written = location.written.max(self.epoch);
                let (fact, epoch) = (location.fact(index), location.written);
                self.lifetime.write(packets, epoch, 0, |write| write.fact(ns, &fact));
            }
        }
    }

    /// Writes a stack, and those of its locations that would not last as long.
    fn write(&mut self, packets: &mut Packets, ns: u64, id: u32, epoch: Epoch) {
        let Some(stack) = self.stacks.get_mut(&id) else { return };
        stack.written = epoch;
        let mut new = Vec::new();
        for &index in &stack.locations {
            let location = self.locations.get_mut(index);
            if location.written < epoch {
                location.written = epoch;
                new.push(location.fact(index));
            }
        }
        let locations: Vec<_> =
            stack.locations.iter().map(|&index| locations::id_of(index)).collect();
        let frames: usize = new.iter().map(|location| location.frames.len()).sum();
        let bytes =
            BYTES_PER_FRAME * (1 + frames as u64) + BYTES_PER_LOCATION * locations.len() as u64;
        self.lifetime.write(packets, epoch, bytes, |write| {
            new.iter().for_each(|location| write.fact(ns, location));
            write.fact(ns, &StackLocations { stack: id.into(), locations });
        });
    }
}

/// Writes facts either among the ordinary events or among the lasting ones.
struct FactWriter<'a> {
    packets: &'a mut Packets,
    is_lasting: bool,
}

impl FactWriter<'_> {
    fn fact(&mut self, ns: u64, fact: &impl Fact) {
        if self.is_lasting {
            self.packets.lasting_fact(ns, fact)
        } else {
            self.packets.fact(ns, fact)
        }
    }
}

impl Lifetime {
    /// Lets `write` write facts of about `more_bytes`, which must stay until the end of `epoch`.
    fn write(
        &mut self,
        packets: &mut Packets,
        epoch: Epoch,
        more_bytes: u64,
        write: impl FnOnce(&mut FactWriter),
    ) {
        if let Self::Trimmed { definition, bytes, .. } = self
            && epoch != Epoch::FOR_GOOD
        {
            *bytes += more_bytes;
            *definition = definition.take().or_else(|| packets.new_definition());
            if let Some(definition) = definition {
                return packets.define(definition, |packets| {
                    write(&mut FactWriter { packets, is_lasting: true })
                });
            }
        }
        write(&mut FactWriter { packets, is_lasting: epoch == Epoch::FOR_GOOD });
    }
}
