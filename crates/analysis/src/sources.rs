//! Tracks the source, IL or binary of each program.

use crate::generations::Generations;
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::{Argument, ProgramContent, ProgramId};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;

/// How many of the latest programs are remembered, and how many distinct texts are kept.
const MOST_PROGRAMS: usize = 16_384;
const MOST_TEXTS: usize = 2048;

/// How many bytes of one text are kept, and of all.
const MOST_OF_ONE: usize = 256 << 10;
const MOST_OF_ALL: usize = 16 << 20;

/// The most sources that one linked program is traced back to.
const MOST_INPUTS: usize = 32;

/// The hash of a program's source, IL or binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceId(pub u64);

#[derive(Default)]
pub struct Sources {
    /// By process and id.
    programs: Generations<(usize, ProgramId), Program, MOST_PROGRAMS>,
    places: FxHashMap<SourceId, usize>,
    texts: Vec<Text>,
    kept_bytes: usize,
    /// How many programs had a text that there was no room for.
    pub omitted: u64,
}

#[derive(Debug, Default)]
pub struct Program {
    /// Its own content first, and then that of the programs that were linked into it or were its headers.
    pub sources: Vec<SourceId>,
    pub from_binary: bool,
    /// The options of its latest build.
    pub options: String,
}

/// A source, or the disassembly of an IL.
#[derive(Clone, Debug)]
pub struct Text {
    pub id: SourceId,
    /// The first program that was made of it.
    pub process: usize,
    pub program: ProgramId,
    /// How many programs were made of it.
    pub uses: u64,
    /// Its beginning, or all of it.
    pub text: String,
    pub bytes: usize,
}

impl Sources {
    #[inline]
    pub fn add(&mut self, event: &Event) {
        let get = |argument| event.arguments.get(argument)?.bytes();
        match event.kind {
            Kind::Program { program, content: ProgramContent::Options(_) } => {
                let options = String::from_utf8_lossy(get(Argument::Options).unwrap_or_default());
                self.update(event.process, program, |known| known.options = options.into_owned());
            }
            Kind::Program { program, content } => {
                let Some(bytes) = get(Argument::Base64).or_else(|| get(Argument::String)) else {
                    return;
                };
                let id = SourceId(FxBuildHasher.hash_one(bytes));
                self.update(event.process, program, |known| {
                    known.from_binary = matches!(content, ProgramContent::Binary(_));
                    known.include(&[id]);
                });
                if let Some(text) = get(Argument::String).or_else(|| get(Argument::Disassembly)) {
                    self.keep(id, event.process, program, text);
                }
            }
            Kind::Fact(AnyFact::ProgramInputs(linked)) => {
                let inputs = linked
                    .inputs
                    .iter()
                    .filter_map(|&id| self.program(event.process, ProgramId(id)));
                let sources: Vec<_> = inputs.flat_map(|input| &input.sources).copied().collect();
                self.update(event.process, ProgramId(linked.program), |known| {
                    known.include(&sources)
                });
            }
            _ => {}
        }
    }

    pub fn program(&self, process: usize, id: ProgramId) -> Option<&Program> {
        self.programs.get(&(process, id))
    }

    pub fn text(&self, id: SourceId) -> Option<&Text> {
        self.places.get(&id).map(|&place| &self.texts[place])
    }

    /// The texts that were kept, in the order of the trace.
    pub fn texts(&self) -> &[Text] {
        &self.texts
    }

    fn update(&mut self, process: usize, id: ProgramId, change: impl FnOnce(&mut Program)) {
        let mut program = self.programs.remove(&(process, id)).unwrap_or_default();
        change(&mut program);
        self.programs.insert((process, id), program);
    }

    fn keep(&mut self, id: SourceId, process: usize, program: ProgramId, whole: &[u8]) {
        if let Some(&place) = self.places.get(&id) {
            self.texts[place].uses += 1;
        } else if self.texts.len() >= MOST_TEXTS || self.kept_bytes >= MOST_OF_ALL {
            self.omitted += 1;
        } else {
            let text = String::from_utf8_lossy(&whole[..whole.len().min(MOST_OF_ONE)]).into_owned();
            self.kept_bytes += text.len();
            self.places.insert(id, self.texts.len());
            self.texts.push(Text { id, process, program, uses: 1, text, bytes: whole.len() });
        }
    }
}

impl Program {
    fn include(&mut self, sources: &[SourceId]) {
        for source in sources {
            if self.sources.len() < MOST_INPUTS && !self.sources.contains(source) {
                self.sources.push(*source);
            }
        }
    }
}
