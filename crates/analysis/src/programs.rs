//! Program sources, for the HTML report.

use clprof_format::read::{Event, Kind};
use clprof_format::schema::Argument;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;

const MOST_PROGRAMS: usize = 200;

/// How many bytes of one text are kept, and of all. They keep the page small.
const MOST_OF_ONE: usize = 128 << 10;
const MOST_OF_ALL: usize = 512 << 10;

/// The distinct sources.
#[derive(Debug, Default)]
pub struct Programs {
    pub sources: Vec<Source>,
    /// Programs that there was no room for.
    pub omitted: u64,
    by_hash: FxHashMap<u64, usize>,
    /// The latest program of each source, with its process.
    latest: Vec<(usize, String)>,
    kept_bytes: usize,
}

/// A source or a disassembly.
#[derive(Debug, Default)]
pub struct Source {
    /// The first program that was made of it.
    pub program: String,
    /// How many were.
    pub uses: u64,
    /// Its beginning, or all of it.
    pub text: String,
    pub bytes: usize,
    /// Of the last build.
    pub options: String,
    /// Of the last build that failed.
    pub log: String,
}

impl Programs {
    pub fn add(&mut self, event: &Event) {
        let get = |argument| event.arguments.get(argument)?.bytes();
        match event.kind {
            Kind::Program { program, .. } => {
                let program = program.to_string();
                if let Some(text) = get(Argument::String).or_else(|| get(Argument::Disassembly)) {
                    self.add_source((event.process, program), text);
                } else if let Some(index) = self.find(event.process, program.as_bytes())
                    && let Some(options) = get(Argument::Options)
                {
                    self.sources[index].options = beginning(options, 1 << 10);
                }
            }
            Kind::Call(call) if call.error.is_some() => {
                let index = get(Argument::Program).and_then(|name| self.find(event.process, name));
                if let (Some(index), Some(log)) = (index, get(Argument::Log)) {
                    self.sources[index].log = self.keep(log);
                }
            }
            _ => {}
        }
    }

    fn add_source(&mut self, program: (usize, String), text: &[u8]) {
        let hash = FxBuildHasher.hash_one(text);
        if let Some(&index) = self.by_hash.get(&hash) {
            self.sources[index].uses += 1;
            self.latest[index] = program;
        } else if self.sources.len() >= MOST_PROGRAMS || self.kept_bytes >= MOST_OF_ALL {
            self.omitted += 1;
        } else {
            self.by_hash.insert(hash, self.sources.len());
            let source = Source { text: self.keep(text), bytes: text.len(), ..Source::default() };
            self.sources.push(Source { program: program.1.clone(), uses: 1, ..source });
            self.latest.push(program);
        }
    }

    fn find(&self, process: usize, program: &[u8]) -> Option<usize> {
        self.latest.iter().position(|latest| latest.0 == process && latest.1.as_bytes() == program)
    }

    fn keep(&mut self, text: &[u8]) -> String {
        let kept = beginning(text, MOST_OF_ALL.saturating_sub(self.kept_bytes).min(MOST_OF_ONE));
        self.kept_bytes += kept.len();
        kept
    }
}

fn beginning(text: &[u8], most: usize) -> String {
    String::from_utf8_lossy(&text[..text.len().min(most)]).into_owned()
}
