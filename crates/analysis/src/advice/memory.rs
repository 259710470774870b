//! `memory-growth` and `unused-allocations`, which are about the peak of memory rather than time.

use super::{Advice, Concern, Rule, Run};
use crate::buffers::{Buffer, Findings};
use crate::names::noun;
use crate::stacks::ByStack;
use crate::sum;
use clprof_text::{bytes, count, counted};

const MEMORY_GROWTH: Rule = Rule {
    name: "memory-growth",
    action: "stop memory from growing",
    native: "Release each round's memory when the round is over, or reuse it. Freeing it at exit \
             does not lower the peak.",
    pyopencl: "Look for a list or dict that keeps each round's Array or Buffer; keep a .get() copy or a \
               number instead.",
    python: "Look for a list or dict that keeps each round's result on the device; keep a host copy or \
             a number instead.",
};

const UNUSED_ALLOCATIONS: Rule = Rule {
    name: "unused-allocations",
    action: "drop the memory that nothing uses",
    native: "Allocate it only when it is needed, or check that the kernel gets the buffer that was meant.",
    pyopencl: "Make the Array or Buffer only when it is needed, or check that the kernel gets the one \
               that was meant.",
    python: "Make arrays on the device only when they are needed there.",
};

/// Less memory than this is not worth a user's attention.
const LEAST_BYTES: u64 = 8 << 20;

/// In a loop, each kernel is launched at least this often on average.
const LEAST_ROUNDS: u64 = 8;

pub fn advise(run: &Run) -> impl Iterator<Item = Advice> {
    let findings = run.report.buffers.findings.get(run.index);
    [growth, unused].into_iter().filter_map(move |rule| rule(run, findings?))
}

fn growth(run: &Run, findings: &Findings) -> Option<Advice> {
    let growth = findings.growth?;
    let gained = growth.to_bytes.saturating_sub(growth.from_bytes);
    // A single pass through many different kernels, such as a network's layers, is no loop, and may
    // need all the memory that it accumulates.
    let variants = run.report.kernels.iter().flat_map(|row| &row.variants);
    let variants = variants.filter(|row| row.by_process.contains_key(&run.index)).count() as u64;
    if growth.launches < LEAST_ROUNDS * variants {
        return None;
    }
    let mut message = format!(
        "Live memory kept growing over {} launches, from {} to {}, in {} that were not freed meanwhile.",
        count(growth.launches),
        bytes(growth.from_bytes),
        bytes(growth.to_bytes),
        counted(growth.allocations, "allocation")
    );
    if let Some(largest) = findings.at_peak.first().filter(|group| group.count > 1) {
        message += &format!(" The peak's largest part is {largest}.");
    }
    let blamed = run.report.sites.growth.get(&run.index)?;
    advice(run, &MEMORY_GROWTH, gained, findings.peak_bytes, 25, blamed, message)
}

fn unused(run: &Run, findings: &Findings) -> Option<Advice> {
    let groups = &findings.unused.as_ref()?.allocations;
    let (largest, total) = (groups.first()?, sum(groups.iter().map(|group| group.bytes)));
    // A program that runs nothing is only probing or testing the allocator.
    if run.process.kernel_ns == 0 {
        return None;
    }
    let message = format!(
        "No launch or transfer ever used {} of the peak of {}; {}{largest}.",
        bytes(total),
        bytes(findings.peak_bytes),
        if groups.len() > 1 { "the largest part is " } else { "that is " }
    );
    advice(
        run,
        &UNUSED_ALLOCATIONS,
        total,
        findings.peak_bytes,
        10,
        &findings.unused.as_ref()?.allocations_by_stack,
        message,
    )
}

/// Advice about `size` bytes, if they are at least `percent` of the peak.
fn advice(
    run: &Run,
    rule: &Rule,
    size: u64,
    peak: u64,
    percent: u64,
    blamed: &ByStack,
    message: String,
) -> Option<Advice> {
    (size >= LEAST_BYTES && size >= peak / 100 * percent).then(|| Advice {
        affected_bytes: Some(size),
        share: size as f64 / peak.max(size) as f64,
        concern: Concern::Memory,
        ..run.advice(rule, 0, blamed, message)
    })
}

pub fn describe_buffer(buffer: &Buffer) -> String {
    match &buffer.name {
        Some(name) => format!("'{name}'"),
        None => format!("{} {} ({})", noun(buffer.r#type), buffer.id, bytes(buffer.bytes)),
    }
}
