//! Stacks merged into a tree, for flame graphs and folded stacks.

use crate::labels::NO_STACK;
use clap::ValueEnum;
use clprof_analysis::grow;
use clprof_analysis::sites::{Costs, StackRow};
use clprof_format::schema::Frame;
use clprof_format::stack::short_name;
use std::collections::BTreeMap;

/// What the width of a stack stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Weight {
    /// Nanoseconds of kernels and transfers
    #[default]
    Device,
    /// Nanoseconds in waits and blocking transfers
    Blocked,
    /// Nanoseconds in builds
    Build,
    /// Kernel launches
    Launches,
    /// Bytes transferred
    Transferred,
    /// Bytes allocated
    Allocated,
    /// Bytes that were live at the peak of memory
    Peak,
    /// Nanoseconds of host samples while the devices were idle
    Idle,
}

impl Weight {
    pub fn of(self, costs: &Costs) -> u64 {
        match self {
            Self::Device => costs.device_ns,
            Self::Blocked => costs.blocked_ns,
            Self::Build => costs.build_ns,
            Self::Launches => costs.launches,
            Self::Transferred => costs.transfer_bytes,
            Self::Allocated => costs.allocated_bytes,
            Self::Peak => costs.peak_bytes,
            Self::Idle => costs.idle_ns,
        }
    }
}

/// What a node of the tree is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    OwnCode,
    Library,
    /// A kernel, a type of transfer or an OpenCL function.
    OpenCl,
}

/// One step of a path from the root.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub name: String,
    pub role: Role,
}

impl Step {
    /// The program's own frames are told apart by line, and those of libraries only by function.
    fn of(frame: &Frame) -> Self {
        let function = frame.function.as_deref().map(short_name);
        let file = frame.file.as_deref().and_then(|path| path.rsplit('/').next());
        let name = match (function, file.zip(frame.line).filter(|_| frame.is_own())) {
            (Some(function), Some((file, line))) if function != "<module>" => {
                format!("{function} ({file}:{line})")
            }
            (_, Some((file, line))) => format!("{file}:{line}"),
            (Some(function), None) => function,
            (None, None) => format!("[{}]", frame.module_name()),
        };
        Self { name, role: if frame.is_own() { Role::OwnCode } else { Role::Library } }
    }
}

/// The weight of each path that has any, outermost step first.
pub fn paths(rows: &[StackRow], weight: Weight) -> BTreeMap<Vec<Step>, u64> {
    let mut paths = BTreeMap::new();
    for row in rows.iter().filter(|row| weight.of(&row.costs) > 0) {
        let mut path: Vec<_> = row.frames.iter().rev().map(|frame| Step::of(frame)).collect();
        // A stripped library's frames all read the same.
        path.dedup_by(|inner, outer| inner == outer && inner.name.starts_with('['));
        if path.is_empty() {
            path.push(Step { name: NO_STACK.into(), role: Role::Library });
        }
        path.extend(
            (!row.name.is_empty()).then(|| Step { name: row.name.clone(), role: Role::OpenCl }),
        );
        grow(paths.entry(path).or_default(), weight.of(&row.costs));
    }
    paths
}
