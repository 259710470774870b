//! An inspection in plain words, which the terminal, the page and a run's summary share.

use crate::{
    Finding, FindingKind, Inspection, Limit, Line, Link, Location, Occupancy, Resource,
    Unattributed,
};
use clprof_text::{bytes, counted, percent};

/// A reason or a wait with less of the kernel's time than this is not worth a mention.
const NOTABLE: f64 = 0.01;

impl Inspection {
    /// Such as `line 5` in the kernel's own file, and `math.h:5` in another.
    pub fn place(&self, Location { file, line }: &Location) -> String {
        let is_only = self.lines.iter().all(|other| other.file == *file);
        match self.sources.0.first() {
            _ if self.by_ptx => format!("PTX line {line}"),
            Some(first) if first.name == *file || is_only => format!("line {line}"),
            _ => format!("{file}:{line}"),
        }
    }

    /// The conclusions, as sentences.
    pub fn headline(&self) -> Vec<String> {
        let hottest = self.hottest().next().map(|line| {
            let place = self.place(&line.location());
            let (share, by) = (
                percent(line.share),
                if self.stalls.is_empty() { "spent on" } else { "caused by" },
            );
            format!("{share} of the time is {by} {place}.")
        });
        let limit = self.hardware.limited_by.map(|it| format!("The limit is {}.", it.words()));
        hottest.into_iter().chain(limit).chain(self.hardware.limit_reason.clone()).collect()
    }

    /// The lines that take a notable share, the hottest first.
    pub fn hottest(&self) -> impl Iterator<Item = &Line> + Clone {
        let least = self.lines.first().map_or(NOTABLE, |first| NOTABLE.min(first.share / 2.0));
        self.lines.iter().take_while(move |line| line.share > least)
    }

    /// What a line's warps mostly did, such as `waiting for global memory 73.0%`.
    fn reasons(&self, line: &Line) -> Vec<String> {
        let mut stalls: Vec<_> = line.stalls.iter().collect();
        stalls.sort_by(|a, b| b.1.total_cmp(a.1));
        stalls.retain(|(_, share)| **share >= NOTABLE.max(line.share / 10.0));
        stalls
            .iter()
            .take(3)
            .map(|(it, share)| format!("{} {}", it.words(), percent(**share)))
            .collect()
    }

    /// The other ends of a line's waits, such as `waits for line 5 (73.0%)`.
    pub fn waits(&self, line: &Line) -> Vec<String> {
        let ends = [("waits for", &line.waits_for), ("holds up", &line.awaited_by)];
        ends.into_iter().filter_map(|(verb, links)| self.links(verb, links)).collect()
    }

    /// Where a line's function is called, such as `called from line 12 (40.0%)`.
    pub fn callers(&self, line: &Line) -> Option<String> {
        self.links("called from", &line.called_from)
    }

    fn links(&self, verb: &str, links: &[Link]) -> Option<String> {
        const MOST: usize = 3;
        let notable = links.iter().take(MOST).filter(|link| link.share >= NOTABLE);
        let named =
            |link: &Link| format!("{} ({})", self.place(&link.location), percent(link.share));
        let places: Vec<_> = notable.map(named).collect();
        (!places.is_empty()).then(|| format!("{verb} {}", places.join(", ")))
    }

    /// A line's reasons, waits and callers in one phrase, which may be empty.
    pub fn explain(&self, line: &Line) -> String {
        let reasons = Some(self.reasons(line).join(", ")).filter(|all| !all.is_empty());
        let parts: Vec<_> =
            reasons.into_iter().chain(self.waits(line)).chain(self.callers(line)).collect();
        parts.join("; ")
    }

    /// The same in a few words, without figures: the main reason, and the main end of each wait.
    pub fn summarise(&self, line: &Line) -> Vec<String> {
        let reason = line.main_stall().filter(|_| line.share >= NOTABLE);
        let ends = [("waits for", &line.waits_for), ("holds up", &line.awaited_by)];
        let waits = ends.into_iter().filter_map(|(verb, links)| {
            let link = links.first().filter(|link| link.share >= NOTABLE)?;
            Some(format!("{verb} {}", self.place(&link.location)))
        });
        reason.map(|stall| stall.words().to_owned()).into_iter().chain(waits).collect()
    }

    /// Such as `Scattered access at line 5`.
    pub fn title_of(&self, finding: &Finding) -> String {
        let place = finding.location.as_ref().map(|it| format!(" at {}", self.place(it)));
        format!("{}{}", finding.kind.words(), place.unwrap_or_default())
    }

    /// Names the functions whose time has no line, if that is a notable share.
    pub fn describe_unattributed(&self) -> Option<String> {
        const MOST: usize = 4;
        let share: f64 = self.unattributed.iter().map(|it| it.share).sum();
        let part = |it: &Unattributed| format!("{} in {}", percent(it.share), it.function);
        let functions = match self.unattributed.as_slice() {
            [only] => format!("all of it in {}", only.function),
            all => all.iter().take(MOST).map(part).collect::<Vec<_>>().join(", "),
        };
        (share >= NOTABLE).then(|| {
            format!("The compiler gave no line for {} of the time: {functions}.", percent(share))
        })
    }
}

impl Limit {
    /// The end of a sentence that begins "The limit is".
    pub fn words(self) -> &'static str {
        match self {
            Self::Memory => "memory bandwidth",
            Self::L2Cache => "L2 cache bandwidth",
            Self::L1Cache => "L1 cache and local memory",
            Self::Compute => "arithmetic",
            Self::Latency => "latency",
            Self::Size => "the launch's size",
        }
    }
}

impl Resource {
    /// The end of a phrase that begins "limited by".
    pub fn words(self) -> &'static str {
        match self {
            Self::Registers => "registers",
            Self::LocalMemory => "local memory",
            Self::LocalSize => "the local size",
            Self::GlobalSize => "the global size",
        }
    }
}

impl FindingKind {
    /// Its name as a heading.
    pub fn words(self) -> &'static str {
        match self {
            Self::ScatteredAccess => "Scattered access",
            Self::BankConflicts => "Bank conflicts",
            Self::Divergence => "Divergence",
            Self::Spills => "Spills",
            Self::LowOccupancy => "Low occupancy",
            Self::DoublePrecision => "Double precision",
        }
    }
}

impl Occupancy {
    /// Such as `50.0% possible, limited by registers`.
    pub fn describe_possible(&self) -> String {
        let limit = self.limited_by.map(|resource| format!(", limited by {}", resource.words()));
        format!("{} possible{}", percent(self.possible), limit.unwrap_or_default())
    }

    /// What the kernel takes of a multiprocessor, such as `32 registers`.
    pub fn describe_resources(&self) -> [String; 3] {
        [
            counted(self.registers.into(), "register"),
            match self.local_bytes {
                0 => "no local memory".to_owned(),
                size => format!("{} of local memory", bytes(size)),
            },
            match self.spill_bytes {
                0 => "no spills".to_owned(),
                size => format!("{} spilled", bytes(size)),
            },
        ]
    }
}
