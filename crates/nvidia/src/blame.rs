//! Traces each stall back to the instruction that it waits for.
//!
//! A slow instruction does not stall itself. It takes one of six scoreboards, and the first
//! instruction that needs its result waits for that scoreboard to be free. Both are written in the
//! machine code, so the cause is found by walking the control flow backwards.

use crate::sass::{Code, Flow, Kind, SIZE};
use clprof_inspection::{Instruction, Stall, Wait};

/// Fills in the waits of a profile's instructions, the first of which are those of `code`.
pub fn trace(code: &Code, flow: &Flow, instructions: &mut [Instruction]) {
    for index in 0..instructions.len() {
        let mut waits = Vec::new();
        let callers = callers_of_routine(code, instructions, index);
        for (&stall, &samples) in &instructions[index].stalls {
            let causes = match &callers {
                Some(callers) => callers.clone(),
                None => causes(code, flow, index, stall),
            };
            let weights: Vec<_> =
                causes.iter().map(|&cause| weight(&instructions[cause])).collect();
            let total: f64 = weights.iter().sum();
            for (&cause, weight) in causes.iter().zip(weights).filter(|(_, weight)| *weight > 0.0) {
                waits.push(Wait { cause, stall, samples: samples as f64 * weight / total });
            }
        }
        instructions[index].waits = waits;
    }
}

/// Several loads can share a scoreboard. They share the blame by the work that they gave the memory,
/// so a scattered load gets more than a contiguous one.
fn weight(instruction: &Instruction) -> f64 {
    instruction.counts.map_or(1, |it| it.executed.max(it.sectors).max(it.wavefronts)) as f64
}

/// A routine of the assembler or of the driver has no lines, so all its time goes to its calls.
/// This gives those calls, if the instruction lies in such a routine and has samples.
fn callers_of_routine(
    code: &Code,
    instructions: &[Instruction],
    index: usize,
) -> Option<Vec<usize>> {
    let offset = index as u64 * SIZE;
    let start = match code.instructions.get(index) {
        _ if instructions[index].samples == 0 => return None,
        Some(_) if code.is_internal(offset) => code.function_at(offset).map(|(start, _)| start),
        Some(_) => return None,
        None => None,
    };
    let calls = code.instructions.iter().enumerate().filter(|(at, instruction)| {
        instruction.kind() == Kind::Call && instruction.target(*at as u64 * SIZE) == start
    });
    Some(calls.map(|(at, _)| at).collect())
}

fn causes(code: &Code, flow: &Flow, waiter: usize, stall: Stall) -> Vec<usize> {
    let is_long = |kind| matches!(kind, Kind::GlobalMemory | Kind::PrivateMemory | Kind::Image);
    match stall {
        Stall::LongScoreboard => holders(code, flow, waiter, is_long),
        Stall::ShortScoreboard => holders(code, flow, waiter, |kind| !is_long(kind)),
        Stall::Barrier => nearest(code, flow, waiter, Kind::Barrier),
        Stall::Membar => nearest(code, flow, waiter, Kind::Fence),
        Stall::Drain => stores(code, flow, waiter),
        _ => Vec::new(),
    }
}

/// A work-item ends only once its stores have.
fn stores(code: &Code, flow: &Flow, waiter: usize) -> Vec<usize> {
    // The sample has the place after the end, which the end itself does not lead to.
    let end = waiter.checked_sub(1).filter(|&it| code.instructions[it].kind() == Kind::Return);
    let mut found = Vec::new();
    flow.walk_back(end.unwrap_or(waiter), |index| {
        found.extend(code.instructions[index].is_store().then_some(index));
        true
    });
    found
}

/// The instructions of the wanted kinds that may still hold a scoreboard that `waiter` awaits.
fn holders(
    code: &Code,
    flow: &Flow,
    waiter: usize,
    is_wanted: impl Fn(Kind) -> bool,
) -> Vec<usize> {
    let waiting = code.instructions[waiter];
    let awaited = waiting.awaits() | waiting.awaits_in_part();
    let mut found = Vec::new();
    for scoreboard in (0..8).map(|bit| 1 << bit).filter(|mask| awaited & mask != 0) {
        flow.walk_back(waiter, |index| {
            let earlier = code.instructions[index];
            if earlier.holds() & scoreboard != 0 && is_wanted(earlier.kind()) {
                found.push(index);
            }
            // Whatever held the scoreboard before an earlier wait for it has ended.
            earlier.awaits() & scoreboard == 0
        });
    }
    found.sort_unstable();
    found.dedup();
    found
}

/// The last instruction of a kind on each path to `waiter`.
fn nearest(code: &Code, flow: &Flow, waiter: usize, kind: Kind) -> Vec<usize> {
    let mut found = Vec::new();
    flow.walk_back(waiter, |index| {
        let is_it = code.instructions[index].kind() == kind;
        found.extend(is_it.then_some(index));
        !is_it
    });
    found
}
