//! Joins a kernel's machine code with its source lines, its samples and its counts.

use crate::ptx::{self, Origin};
use crate::sass::{Code, Flow, SIZE};
use crate::{Measurement, blame, contention};
use anyhow::Result;
use clprof_inspection::{Instruction, Location, PTX_FILE, Profile};
use std::collections::BTreeMap;

/// A measured kernel. The first instructions of its profile are those of its code, in the same
/// order. Any others belong to the driver's functions, such as `vprintf`.
pub struct Kernel {
    pub code: Code,
    pub flow: Flow,
    pub profile: Profile,
    /// Where each line of its PTX comes from.
    pub origins: BTreeMap<u32, Origin>,
    /// For each instruction of the code, the work-items that it took effect for.
    pub enabled_items: Vec<u64>,
}

impl Kernel {
    pub fn of(measurement: &Measurement, assembly: &BTreeMap<u64, String>) -> Result<Self> {
        let code = match measurement.cubin.is_empty() {
            true => Code::default(),
            false => {
                Code::read(&measurement.cubin, &measurement.kernel, measurement.gpu.architecture)?
            }
        };
        let mut origins = ptx::origins(&measurement.ptx)?;
        let has_lines = origins.values().any(|origin| !origin.frames.is_empty());
        if !has_lines {
            for (&line, origin) in &mut origins {
                origin.frames = vec![Location { file: PTX_FILE.into(), line }];
            }
        }
        let instruction = |address: u64| {
            let origin = code.ptx_line(address).and_then(|line| origins.range(..=line).next_back());
            Instruction {
                function: code.function_at(address).map_or("", |(_, name)| name).to_owned(),
                address,
                text: assembly.get(&address).cloned(),
                frames: origin.map(|(_, origin)| origin.frames.clone()).unwrap_or_default(),
                ..Instruction::default()
            }
        };
        let length = code.instructions.len();
        let mut instructions: Vec<_> = (0..length as u64).map(|n| instruction(n * SIZE)).collect();

        let mut foreign = BTreeMap::new();
        let mut place = |instructions: &mut Vec<Instruction>, function: &str, offset: u64| {
            code.index(function, offset).unwrap_or_else(|| {
                *foreign.entry(function.to_owned()).or_insert_with(|| {
                    instructions
                        .push(Instruction { function: function.into(), ..Default::default() });
                    instructions.len() - 1
                })
            })
        };
        for sample in &measurement.samples.kept {
            let index = place(&mut instructions, &sample.function, sample.offset);
            instructions[index].samples += sample.count;
            *instructions[index].stalls.entry(sample.stall).or_default() += sample.count;
        }
        let mut enabled_items = vec![0; length];
        for tally in &measurement.tallies {
            let index = place(&mut instructions, &tally.function, tally.offset);
            *instructions[index].counts.get_or_insert_default() += tally.counts;
            enabled_items.get_mut(index).into_iter().for_each(|sum| *sum += tally.enabled_items);
        }

        let flow = Flow::of(&code.instructions);
        blame::trace(&code, &flow, &mut instructions);
        contention::share_out(&code, &mut instructions);
        let ptx = (!has_lines).then(|| measurement.ptx.clone());
        let profile = Profile { instructions, dropped: measurement.samples.dropped, ptx };
        Ok(Self { code, flow, profile, origins, enabled_items })
    }
}
