//! Charges the waits for a busy unit to the instructions that keep it busy.
//!
//! Such a wait has no single cause, and where it lands says little. The scheduler prefers older
//! warps, so new ones pile up at the first instruction that needs the unit: in a kernel that is
//! bound by arithmetic, a third of all samples can lie on its very first instruction.

use crate::sass::{self, Code, Kind};
use clprof_inspection::{Instruction, Stall};

/// How much of a unit an instruction takes up. It is `None` if the instruction's own waits are for
/// another unit.
type Load<'a> = &'a dyn Fn(sass::Instruction, &Instruction) -> Option<u64>;

/// Fills in what each instruction of a profile gains and loses. The first are those of `code`.
pub fn share_out(code: &Code, instructions: &mut [Instruction]) {
    let counts = |it: &Instruction| it.counts.unwrap_or_default();
    // One request to the cache serves up to four sectors.
    let requests = |it: &Instruction| counts(it).executed.max(counts(it).sectors / 4);
    let mut pool = |stall, load: Load| shift(code, instructions, stall, load);

    pool(Stall::NotSelected, &|_, it| Some(it.stalls.get(&Stall::Selected).copied().unwrap_or(0)));
    for kind in [Kind::Half, Kind::Single, Kind::Double, Kind::Integer, Kind::Conversion] {
        pool(Stall::MathPipeThrottle, &|code, it| {
            (code.kind() == kind).then(|| counts(it).executed)
        });
    }
    pool(Stall::LgThrottle, &|code, it| {
        matches!(code.kind(), Kind::GlobalMemory | Kind::PrivateMemory).then(|| requests(it))
    });
    // This queue feeds every unit whose latency varies, and those instructions hold a scoreboard.
    pool(Stall::MioThrottle, &|code, it| match code.kind() {
        Kind::LocalMemory => Some(counts(it).wavefronts),
        Kind::GlobalMemory | Kind::PrivateMemory => Some(requests(it)),
        // The unit for math functions and conversions takes half a warp at a time.
        Kind::Single | Kind::Double | Kind::Conversion if code.holds() != 0 => {
            Some(2 * counts(it).executed)
        }
        _ => Some(if code.holds() != 0 { counts(it).executed } else { 0 }),
    });
}

fn shift(code: &Code, instructions: &mut [Instruction], stall: Stall, load: Load) {
    // The assembler's own routines have no lines, and all their samples go to their calls already.
    let members = instructions
        .iter_mut()
        .zip(&code.instructions)
        .filter(|(it, _)| !code.is_internal(it.address));
    let members: Vec<_> =
        members.filter_map(|(it, &code)| Some((load(code, it)? as f64, it))).collect();
    let waited = |it: &Instruction| it.stalls.get(&stall).copied().unwrap_or(0) as f64;
    let total_load: f64 = members.iter().map(|(load, _)| load).sum();
    let total_wait: f64 = members.iter().map(|(_, it)| waited(it)).sum();
    if total_load > 0.0 && total_wait > 0.0 {
        for (load, instruction) in members {
            let gain = total_wait * load / total_load - waited(instruction);
            instruction.shifted.insert(stall, gain);
        }
    }
}
