//! The tables of kernels, transfers and calls.

mod calls;
mod cells;
mod kernels;
mod transfers;

pub use crate::shape::Shape;
pub use calls::CallAnalysis;
pub use kernels::{Kernel, KernelAnalysis, UsualShape};
pub use transfers::TransferAnalysis;

use crate::stacks::Site;
use crate::statistics::{Statistics, Total};
use crate::sum;
use crate::timeline::{Compilation, HeldUpLaunches};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// What gets a row of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Group {
    Name,
    Shape,
    Process,
    Program,
    Device,
    Queue,
    Range,
    Buffer,
    Site,
}

/// The order of rows: by name rising, by anything else falling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Sort {
    #[default]
    Total,
    Count,
    Mean,
    Min,
    Max,
    P50,
    P99,
    Name,
    // The device time of ranges. Any other table is then ordered by its totals.
    Device,
}

impl Sort {
    pub(crate) fn key(self, stats: &Statistics) -> Option<u64> {
        match self {
            Self::Total | Self::Device => Some(stats.total_ns),
            Self::Count => Some(stats.count),
            Self::Mean => stats.mean_ns,
            Self::Min => stats.min_ns,
            Self::Max => stats.max_ns,
            Self::P50 => stats.p50_ns,
            Self::P99 => stats.p99_ns,
            Self::Name => None,
        }
    }

    fn order<R: std::borrow::Borrow<Row>>(self, rows: &mut [R]) {
        rows.sort_by(|a, b| a.borrow().label().cmp(b.borrow().label()));
        rows.sort_by_key(|row| Reverse(self.key(&row.borrow().stats)));
    }

    /// The rows that people are shown, in this order: one for each variant and device.
    pub fn finest(self, rows: &[Row]) -> Vec<&Row> {
        let mut finest: Vec<_> = rows.iter().flat_map(Row::parts).collect();
        self.order(&mut finest);
        finest
    }
}

/// A kernel, a type of transfer or a function. A row covers the part of its name that `process`,
/// `shape` and the fields up to `buffers` say, where they are set.
#[derive(Debug, Default, Serialize)]
pub struct Row {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mangled_name: Option<String>,
    /// The name of a variant, with what tells it from others of that name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<usize>,
    #[serde(flatten)]
    pub shape: Shape,
    /// The first program that held this kernel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<Object>,
    /// The innermost range that the commands were enqueued in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<String>,
    /// The line that made the calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<Site>,
    /// The memory objects of a transfer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub buffers: Vec<Object>,
    #[serde(flatten)]
    pub stats: Statistics,
    /// Its share of its table's total.
    pub share: f64,
    /// The bytes that a row of transfers asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// How many of a row's calls failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub errors: Option<u64>,
    #[serde(flatten)]
    pub kernel: Option<Kernel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spread: Option<Spread>,
    /// A kernel's row, split by variant, and also by device if the run used several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variants: Vec<Row>,
    /// A row of transfers, split by device if the run used several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<Row>,
    /// Each process's part of the total.
    #[serde(skip)]
    pub by_process: BTreeMap<usize, Total>,
}

impl Row {
    /// The variant's label, or else the name.
    pub fn label(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.name)
    }

    /// The launches in a variant's row that could not end while the driver compiled.
    pub fn held_up<'a>(
        &'a self,
        compilation: &'a Compilation,
    ) -> impl Iterator<Item = &'a HeldUpLaunches> {
        let variant = self.kernel.as_ref().and_then(|kernel| kernel.variant);
        compilation.held_up.iter().filter(move |held| {
            held.variant == variant
                && held.kernel == self.name
                && self.process.is_none_or(|process| process == held.process)
                && self.device.is_none_or(|device| device == held.device)
                && (self.shape.global.is_none() || self.shape == held.shape)
        })
    }

    /// The rows that this one is split into, or else itself.
    pub fn parts(&self) -> &[Self] {
        let splits = [&self.variants, &self.devices].into_iter();
        splits
            .map(Vec::as_slice)
            .find(|parts| !parts.is_empty())
            .unwrap_or(std::slice::from_ref(self))
    }
}

/// A queue or a memory object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Object {
    pub id: u64,
    /// The name that the program gave it.
    pub name: Option<String>,
}

/// How a total differs between the processes that have one.
#[derive(Debug, Serialize)]
pub struct Spread {
    pub processes: usize,
    pub min_ns: u64,
    pub mean_ns: u64,
    pub max_ns: u64,
    pub min_process: usize,
    pub max_process: usize,
}

impl Spread {
    /// Takes each process with its total. Fewer than two have no spread.
    pub fn of(totals: impl IntoIterator<Item = (usize, u64)>) -> Option<Self> {
        let mut totals: Vec<_> = totals.into_iter().collect();
        totals.sort_by_key(|total| total.1);
        let [(min_process, min_ns), .., (max_process, max_ns)] = totals[..] else { return None };
        let mean_ns = sum(totals.iter().map(|total| total.1)) / totals.len() as u64;
        Some(Self { processes: totals.len(), min_ns, mean_ns, max_ns, min_process, max_process })
    }
}
