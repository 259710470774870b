//! A kernel's samples by instruction, as a device's sampler gives them.

use crate::Stall;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The instructions of a kernel and of the functions that it calls, with their samples.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// In the order of their addresses. Those without samples may be left out.
    pub instructions: Vec<Instruction>,
    /// The samples that the sampler lost.
    pub dropped: u64,
    /// If the kernel has no source lines, the PTX whose lines the locations count instead.
    pub ptx: Option<String>,
}

impl Profile {
    /// The samples of all its instructions.
    pub fn samples(&self) -> u64 {
        self.instructions.iter().map(|instruction| instruction.samples).sum()
    }
}

/// One machine instruction.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Instruction {
    /// The function that holds it.
    pub function: String,
    /// Its offset in that function, or its address in the kernel's library.
    pub address: u64,
    /// Its assembly, if a disassembler was at hand.
    pub text: Option<String>,
    /// Its line, then the line that its function was inlined at, and so on up to the kernel. It is
    /// empty if the compiler gave no line.
    pub frames: Vec<Location>,
    /// The samples that landed on it.
    pub samples: u64,
    /// The same samples by what the warp was doing. It is empty on a CPU.
    pub stalls: BTreeMap<Stall, u64>,
    /// The part of its samples that other instructions are to blame for.
    pub waits: Vec<Wait>,
    /// The samples that it gains, or loses if negative, as the waits for a busy unit are moved from
    /// the instructions that happened to wait to those that keep the unit busy.
    pub shifted: BTreeMap<Stall, f64>,
    /// What it did in one launch, on a device that counts by instruction.
    pub counts: Option<Counts>,
}

/// A line, in a file that is named as the compiler names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    /// The file.
    pub file: String,
    /// The line, counted from 1.
    pub line: u32,
}

/// Samples in which an instruction waited for an earlier one, such as a load or a barrier.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    /// The place of the earlier one in [`Profile::instructions`].
    pub cause: usize,
    /// The kind of wait.
    pub stall: Stall,
    /// How many samples. They are shared out if it waited for several instructions.
    pub samples: f64,
}

/// Exact counts of one launch, for an instruction or summed over several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// How often a warp ran it.
    pub executed: u64,
    /// The work-items that were active in those warps, out of 32 each.
    pub active_items: u64,
    /// How often it was a branch that the work-items of a warp disagreed on.
    pub divergent_branches: u64,
    /// The sectors of 32 bytes that it asked global memory for.
    pub sectors: u64,
    /// The sectors that would have held the same data if it were contiguous.
    pub ideal_sectors: u64,
    /// The turns that local memory took to serve it.
    pub wavefronts: u64,
    /// The turns that it would have taken without bank conflicts.
    pub ideal_wavefronts: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.executed += other.executed;
        self.active_items += other.active_items;
        self.divergent_branches += other.divergent_branches;
        self.sectors += other.sectors;
        self.ideal_sectors += other.ideal_sectors;
        self.wavefronts += other.wavefronts;
        self.ideal_wavefronts += other.ideal_wavefronts;
    }
}
