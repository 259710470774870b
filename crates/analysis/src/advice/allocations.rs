//! The rule `allocation-in-loop`: memory that is freed and allocated again in each iteration.

use super::{Advice, Rule, Run};
use crate::grow;
use crate::stacks::{ByStack, Share};
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::ObjectType;
use clprof_text::{bytes, count, duration};

const ALLOCATION_IN_LOOP: Rule = Rule {
    name: "allocation-in-loop",
    action: "reuse memory instead of allocating it again",
    native: "Allocate once before the loop, at the largest size needed, and reuse the memory; or \
             keep a pool.",
    pyopencl: "Pass allocator=MemoryPool(ImmediateAllocator(queue)) from pyopencl.tools to the arrays, \
               or make each Buffer once before the loop.",
    python: "Make the arrays once before the loop and write into them, or turn on the library's \
             pool of buffers.",
};

/// The fewest changes from freeing to allocating that count as a loop. A program may swap one set
/// of buffers for another a few times without being in one.
const LEAST_TURNS: u64 = 20;

/// Allocations that took the place of freed ones.
#[derive(Default)]
pub struct Reallocations {
    /// Frees that no allocation has followed yet.
    unmatched_frees: u64,
    just_freed: bool,
    /// How often the program went from freeing to allocating.
    turns: u64,
    count: u64,
    bytes: u64,
    /// The time in calls that allocate or free, between the first turn and the latest.
    calls_ns: u64,
    calls_since_turn_ns: u64,
    by_stack: ByStack,
}

impl Reallocations {
    #[inline]
    pub fn add(&mut self, event: &Event) {
        match event.kind {
            Kind::Fact(AnyFact::Free(free)) if free.r#type != ObjectType::SubBuffer => {
                (self.unmatched_frees, self.just_freed) = (self.unmatched_frees + 1, true);
            }
            // Imported memory is another API's, which decides when it is allocated.
            Kind::Fact(AnyFact::Alloc(alloc))
                if alloc.host_pointer && alloc.placement.is_none() => {}
            Kind::Fact(AnyFact::Alloc(alloc))
                if alloc.view_of.is_none() && self.unmatched_frees > 0 =>
            {
                self.turns += u64::from(std::mem::take(&mut self.just_freed));
                (self.unmatched_frees, self.count) = (self.unmatched_frees - 1, self.count + 1);
                grow(&mut self.bytes, alloc.bytes);
                self.by_stack.add(alloc.stack, Share::of_size(alloc.bytes));
                grow(&mut self.calls_ns, std::mem::take(&mut self.calls_since_turn_ns));
            }
            Kind::Call(call)
                if self.turns > 0 && call.command.is_none() && allocates_or_frees(event.name) =>
            {
                grow(&mut self.calls_since_turn_ns, event.duration_ns);
            }
            _ => {}
        }
    }

    /// The advice states no saving, because drivers put off much of the work until the memory is first used.
    pub fn advise(&self, run: &Run) -> Option<Advice> {
        (self.turns >= LEAST_TURNS && run.matters(self.calls_ns, 5)).then(|| {
            let message = format!(
                "{} allocations, of {} on average, took the place of memory that had been freed. \
                 Allocating and freeing took {}.",
                count(self.count),
                bytes(self.bytes / self.count),
                duration(self.calls_ns)
            );
            run.advice(&ALLOCATION_IN_LOOP, self.calls_ns, &self.by_stack, message)
        })
    }
}

fn allocates_or_frees(function: &str) -> bool {
    ["clCreateBuffer", "clCreateImage", "clSVM"].iter().any(|start| function.starts_with(start))
        || ["MemAllocINTEL", "FreeINTEL"].iter().any(|end| function.ends_with(end))
        || function == "clReleaseMemObject"
}
