//! Each memory object: its size, its traffic and the kernels that use it.

mod growth;
mod ledger;
mod uploads;

pub use growth::Growth;
pub use uploads::Uploads;

use crate::names::{noun, things};
use crate::stacks::ByStack;
use crate::variants::VariantId;
use crate::{Analysis, Context, Report};
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::{ObjectType, Placement};
use clprof_text::bytes;
use ledger::Ledger;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::cmp::Reverse;
use std::{fmt, io};

/// The most buffers that a report lists, and the most groups that it names at the peak.
const MOST_LISTED: usize = 1000;
const MOST_AT_PEAK: usize = 20;

#[derive(Debug, Default, Serialize)]
pub struct Buffers {
    /// Those with the most traffic come first, and then the largest. A trace of format 1 lists none.
    pub buffers: Vec<Buffer>,
    /// How many more there were.
    pub buffers_omitted: u64,
    /// Commands that used memory whose allocation is no longer known, so that no buffer counts them.
    pub commands_without_buffer: u64,
    /// What was live at the highest peak, largest first. It is empty if the trace lacks some of it.
    pub peak_buffers: Vec<PeakGroup>,
    /// By process, for the advice.
    #[serde(skip)]
    pub findings: Vec<Findings>,
}

impl Buffers {
    /// Cuts the list to its first rows.
    pub fn keep_first(&mut self, rows: usize) {
        self.buffers_omitted += self.buffers.len().saturating_sub(rows) as u64;
        self.buffers.truncate(rows);
    }
}

/// A buffer, image, pipe, or SVM or USM allocation. Its sub-buffers and other views count as itself.
#[derive(Clone, Debug, Serialize)]
pub struct Buffer {
    pub process: usize,
    pub id: u64,
    pub r#type: ObjectType,
    /// The name that the program gave it.
    pub name: Option<String>,
    pub bytes: u64,
    pub placement: Option<Placement>,
    pub to_device_bytes: u64,
    pub to_host_bytes: u64,
    /// How many launches had it as an argument.
    pub launches: u64,
    /// The labels of the first kernels that had it as an argument.
    pub kernels: Vec<String>,
    #[serde(skip)]
    variants: Vec<VariantId>,
}

/// The allocations of one name, or else those of one type and size that have none.
#[derive(Clone, Debug, Serialize)]
pub struct PeakGroup {
    pub name: Option<String>,
    pub r#type: ObjectType,
    /// The id of the first.
    pub id: u64,
    pub count: u64,
    /// Their size together.
    pub bytes: u64,
}

impl fmt::Display for PeakGroup {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (size, each) = (bytes(self.bytes), bytes(self.bytes / self.count.max(1)));
        match (&self.name, self.count) {
            (Some(name), 1) => write!(f, "{size} in '{name}'"),
            (Some(name), many) => {
                write!(f, "{size} in {} named '{name}'", things(many, self.r#type))
            }
            (None, 1) => write!(f, "{size} in {} {}", noun(self.r#type), self.id),
            (None, many) => write!(f, "{size} in {} of {each}", things(many, self.r#type)),
        }
    }
}

/// What one process wasted.
#[derive(Debug, Default)]
pub struct Findings {
    pub peak_bytes: u64,
    pub at_peak: Vec<PeakGroup>,
    pub growth: Option<Growth>,
    /// None unless the trace shows every use of memory.
    pub unused: Option<Unused>,
}

#[derive(Clone, Debug, Default)]
pub struct Unused {
    /// The allocations that were live at the peak and that no command ever used, largest first.
    pub allocations: Vec<PeakGroup>,
    pub allocations_by_stack: ByStack,
    pub uploads: Uploads,
    /// The buffer whose unused uploads took longest, and their time.
    pub worst: Option<(Buffer, u64)>,
}

#[derive(Default)]
pub struct BufferAnalysis {
    /// By process.
    ledgers: Vec<Ledger>,
}

impl Analysis for BufferAnalysis {
    type Output = Buffers;

    #[inline]
    fn add(&mut self, event: &Event, context: &Context) {
        if let Kind::Fact(AnyFact::Process(_)) = event.kind {
            self.ledgers.push(Ledger::default());
        }
        // In format 1, commands do not name their memory.
        if context.processes[event.process].format >= 2 {
            self.ledgers[event.process].add(event, context);
        }
    }

    fn snapshot(&self, context: &Context, earlier: &Report) -> io::Result<Buffers> {
        let mut all = Buffers::default();
        for (index, ledger) in self.ledgers.iter().enumerate() {
            let stated_peak = earlier.objects.peak_by_process.get(&index).copied();
            all.findings.push(ledger.findings(&context.processes[index], stated_peak));
            all.buffers.extend(ledger.buffers().cloned());
            all.buffers_omitted += ledger.allocations();
            all.commands_without_buffer += ledger.commands_without_buffer;
            if all.buffers.len() > 2 * MOST_LISTED {
                keep_most_used(&mut all.buffers);
            }
        }
        keep_most_used(&mut all.buffers);
        all.buffers_omitted -= all.buffers.len() as u64;
        if let Some(findings) = all.findings.get(earlier.objects.memory.peak_process) {
            all.peak_buffers = findings.at_peak.iter().take(MOST_AT_PEAK).cloned().collect();
        }
        let variants = earlier.kernels.iter().flat_map(|row| &row.variants);
        let labels: FxHashMap<_, _> =
            variants.filter_map(|row| Some((row.kernel.as_ref()?.variant?, row.label()))).collect();
        for buffer in &mut all.buffers {
            let kernels = buffer.variants.iter().filter_map(|variant| labels.get(variant));
            buffer.kernels = kernels.map(|&label| label.to_owned()).collect();
        }
        Ok(all)
    }
}

fn keep_most_used(buffers: &mut Vec<Buffer>) {
    buffers.sort_by_key(|buffer| {
        let traffic = buffer.to_device_bytes.saturating_add(buffer.to_host_bytes);
        (Reverse((traffic, buffer.bytes, buffer.launches)), buffer.process, buffer.id)
    });
    buffers.truncate(MOST_LISTED);
}
