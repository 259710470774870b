//! The sources that the HTML report has room for.

use crate::sources::{SourceId, Text};
use crate::tables::Sort;
use crate::{Analysis, Context, Report};
use clprof_format::read::Event;
use clprof_format::schema::ObjectType;
use rustc_hash::FxHashMap;
use std::io;

/// These limits on programs, on the bytes of one and on the bytes of all keep the page small.
const MOST_PROGRAMS: usize = 200;
const MOST_OF_ONE: usize = 128 << 10;
const MOST_OF_ALL: usize = 512 << 10;

#[derive(Debug, Default)]
pub struct Listings {
    /// The programs that are shown. Those that failed to build come first, then those whose kernels
    /// took longest.
    pub shown: Vec<Listing>,
    /// How many programs there was no room for.
    pub omitted: u64,
}

#[derive(Debug)]
pub struct Listing {
    pub source: Text,
    /// The name that the program gave it.
    pub name: Option<String>,
    /// The kernels that were launched from it, longest first.
    pub kernels: Vec<String>,
    /// The distinct options that it was built with.
    pub options: Vec<String>,
    pub failed: bool,
}

#[derive(Default)]
pub struct ListingAnalysis;

impl Analysis for ListingAnalysis {
    type Output = Listings;

    fn add(&mut self, _: &Event, _: &Context) {}

    fn snapshot(&self, context: &Context, earlier: &Report) -> io::Result<Listings> {
        if !context.query.pictures {
            return Ok(Listings::default());
        }
        let mut chosen =
            Choice { context, places: FxHashMap::default(), shown: Vec::new(), bytes: 0 };
        for build in &earlier.failed_builds {
            if let Some(listing) = build.source.and_then(|id| chosen.include(id)) {
                listing.failed = true;
                note(&mut listing.options, &build.options);
            }
        }
        for row in Sort::Total.finest(&earlier.kernels) {
            let Some(kernel) = &row.kernel else { continue };
            for &id in &kernel.sources {
                if let Some(listing) = chosen.include(id) {
                    note(&mut listing.kernels, &row.name);
                    note(&mut listing.options, kernel.options.as_deref().unwrap_or_default());
                }
            }
        }
        let mut omitted = context.sources.omitted;
        for text in context.sources.texts() {
            let program = context.sources.program(text.process, text.program);
            match chosen.include(text.id) {
                Some(listing) => {
                    program.iter().for_each(|program| note(&mut listing.options, &program.options))
                }
                None => omitted += text.uses,
            }
        }
        Ok(Listings { shown: chosen.shown, omitted })
    }
}

struct Choice<'a> {
    context: &'a Context<'a>,
    places: FxHashMap<SourceId, usize>,
    shown: Vec<Listing>,
    bytes: usize,
}

impl Choice<'_> {
    /// The listing of a source, if it has one or there is room for one.
    fn include(&mut self, id: SourceId) -> Option<&mut Listing> {
        if !self.places.contains_key(&id)
            && self.shown.len() < MOST_PROGRAMS
            && self.bytes < MOST_OF_ALL
        {
            let mut source = self.context.sources.text(id)?.clone();
            let room = MOST_OF_ONE.min(MOST_OF_ALL - self.bytes);
            source.text.truncate(source.text.floor_char_boundary(room));
            self.bytes += source.text.len();
            let name =
                self.context.names.object(source.process, ObjectType::Program, source.program.0);
            let (name, kernels, options) = (name.map(str::to_owned), Vec::new(), Vec::new());
            self.places.insert(id, self.shown.len());
            self.shown.push(Listing { source, name, kernels, options, failed: false });
        }
        self.places.get(&id).map(|&place| &mut self.shown[place])
    }
}

/// Adds a text to a short list of distinct ones.
fn note(list: &mut Vec<String>, text: &str) {
    const MOST: usize = 16;
    if !text.is_empty() && list.len() < MOST && !list.iter().any(|known| known == text) {
        list.push(text.to_owned());
    }
}
