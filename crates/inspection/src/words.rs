//! An inspection in plain words, which the terminal, the page and a run's summary share.

use crate::{
    Finding, FindingKind, Hardware, Inspection, Limit, Line, Link, Location, Occupancy, Resource,
    Stall, Unattributed,
};
use clprof_text::{bytes, counted, percent};

/// A line with less of the kernel's time than this is not counted among the hottest.
const NOTABLE: f64 = 0.01;
const QUEUES: &str = "queues behind other lines";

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
        hottest.into_iter().chain(self.describe_limit()).collect()
    }

    /// What keeps the kernel from running faster, and the figures that show it.
    pub fn describe_limit(&self) -> Option<String> {
        let Hardware { limited_by, limit_reason, counters, .. } = &self.hardware;
        let limit = (*limited_by)?;
        // For these, the reason would only name the unit a second time.
        let load = match limit {
            Limit::Memory => counters.get("memory_utilisation"),
            Limit::L2Cache => counters.get("l2_utilisation"),
            Limit::L1Cache => counters.get("l1_utilisation"),
            Limit::Compute | Limit::Latency | Limit::Size => None,
        };
        let rest = match (load, limit_reason) {
            (Some(load), _) => format!(", at {:.0}% of its peak.", load * 100.0),
            (None, Some(reason)) => format!(". {reason}"),
            (None, None) => ".".to_owned(),
        };
        Some(format!("The limit is {}{rest}", limit.words()))
    }

    /// The lines that take a notable share, the hottest first.
    pub fn hottest(&self) -> impl Iterator<Item = &Line> + Clone {
        let least = self.lines.first().map_or(NOTABLE, |first| NOTABLE.min(first.share / 2.0));
        self.lines.iter().take_while(move |line| line.share > least)
    }

    /// The least share that is worth a remark beside the source. It is lower for a flat profile.
    fn remarkable(&self) -> f64 {
        const USUAL: f64 = 0.04;
        const MOST_REMARKS: usize = 10;
        let share = |place: usize| self.lines.get(place).map_or(0.0, |line| line.share);
        USUAL.min(share(0) / 4.0).max(share(MOST_REMARKS - 1)).max(f64::MIN_POSITIVE)
    }

    /// What a line's warps mostly did, such as `waiting for global memory 73.0%`.
    fn reasons(&self, line: &Line) -> Option<String> {
        let mut stalls: Vec<_> = line.stalls.iter().collect();
        stalls.sort_by(|a, b| b.1.total_cmp(a.1));
        let main = stalls
            .iter()
            .enumerate()
            .filter(|(place, it)| *place == 0 || *it.1 >= line.share / 5.0);
        let main: Vec<_> = main
            .map(|(_, (stall, share))| format!("{} {}", stall.words(), percent(**share)))
            .collect();
        (!main.is_empty() && line.share >= self.remarkable()).then(|| main.join(", "))
    }

    /// Why a line's share differs from its samples, such as `waits for line 5 (73.0%)`.
    pub fn waits(&self, line: &Line) -> Vec<String> {
        let queued = Some(line.queued_share()).filter(|&share| share >= self.remarkable());
        let queued = queued.map(|share| format!("{QUEUES} ({})", percent(share)));
        let ends = [("waits for", &line.waits_for), ("holds up", &line.awaited_by)];
        let ends =
            ends.into_iter().filter_map(|(verb, links)| self.links(verb, links, self.remarkable()));
        ends.chain(queued).collect()
    }

    /// Where a line's function is called, such as `called from line 12`.
    pub fn callers(&self, line: &Line) -> Option<String> {
        match line.called_from.as_slice() {
            [only] => Some(format!("called from {}", self.place(&only.location))),
            all => self.links("called from", all, 0.0),
        }
    }

    fn links(&self, verb: &str, links: &[Link], least: f64) -> Option<String> {
        const MOST: usize = 3;
        let count = links.iter().take_while(|link| link.share >= least).count();
        let named =
            |link: &Link| format!("{} ({})", self.place(&link.location), percent(link.share));
        let places: Vec<_> = links.iter().take(count.min(MOST)).map(named).collect();
        let others = if count > MOST { " and others" } else { "" };
        (count > 0).then(|| format!("{verb} {}{others}", places.join(", ")))
    }

    /// A line's reasons and waits in one phrase, which may be empty.
    pub fn explain(&self, line: &Line) -> String {
        self.reasons(line).into_iter().chain(self.waits(line)).collect::<Vec<_>>().join("; ")
    }

    /// The same in a few words, without figures: the main reason, and the main end of each wait.
    pub fn summarise(&self, line: &Line) -> Vec<String> {
        let least = self.remarkable();
        let reason = line.main_stall().filter(|_| line.share >= least).map(Stall::words);
        let ends = [("waits for", &line.waits_for), ("holds up", &line.awaited_by)];
        let waits = ends.into_iter().filter_map(|(verb, links)| {
            let link = links.first().filter(|link| link.share >= least)?;
            Some(format!("{verb} {}", self.place(&link.location)))
        });
        let queued = (line.queued_share() >= least).then(|| QUEUES.to_owned());
        reason.map(String::from).into_iter().chain(waits).chain(queued).collect()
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
        let notable = self
            .unattributed
            .iter()
            .take(MOST)
            .take_while(|it| it.share >= self.unattributed[0].share / 20.0);
        let functions = match self.unattributed.as_slice() {
            [only] => format!("all of it in {}", only.function),
            _ => notable.map(part).collect::<Vec<_>>().join(", "),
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
            Self::L1Cache => "the L1 cache with local memory",
            Self::Compute => "computation",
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
