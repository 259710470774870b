//! `allocation-in-loop`

use super::{Advice, matters};
use crate::grow;
use crate::timeline::Pace;
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::ObjectType;
use clprof_text::{bytes, count, duration};

const FIX: &str = "Allocate once before the loop, at the largest size needed, and reuse the \
                   memory; or keep a pool.";

/// A program that swaps one set of buffers for another a few times is not in a loop.
const LEAST_TURNS: u64 = 20;

/// Slower loops are left alone, unless the calls themselves take long.
const SLOWEST_TURN_NS: u64 = 10_000_000;

/// Allocations that took the place of freed ones.
#[derive(Default)]
pub struct Churn {
    /// Frees that no allocation has followed yet.
    vacant: u64,
    just_freed: bool,
    /// How often the program went from freeing to allocating.
    turns: u64,
    count: u64,
    bytes: u64,
    calls_ns: u64,
}

impl Churn {
    pub fn add(&mut self, event: &Event) {
        match event.kind {
            Kind::Fact(AnyFact::Free(free)) if free.r#type != ObjectType::SubBuffer => {
                (self.vacant, self.just_freed) = (self.vacant + 1, true);
            }
            Kind::Fact(AnyFact::Alloc(alloc)) if alloc.view_of.is_none() && self.vacant > 0 => {
                self.turns += u64::from(std::mem::take(&mut self.just_freed));
                (self.vacant, self.count) = (self.vacant - 1, self.count + 1);
                grow(&mut self.bytes, alloc.bytes);
            }
            Kind::Call(call) if call.command.is_none() && allocates_or_frees(event.name) => {
                grow(&mut self.calls_ns, event.duration_ns);
            }
            _ => {}
        }
    }

    /// It gives no cost: drivers put off most of the work until the memory is first used.
    pub fn advise(&self, pace: &Pace) -> Option<Advice> {
        let tight = self.turns >= LEAST_TURNS
            && (pace.working_ns / self.turns <= SLOWEST_TURN_NS
                || matters(self.calls_ns, 5, pace.working_ns));
        tight.then(|| {
            let mut message = format!(
                "{} allocations, of {} on average, took the place of memory that had been freed.",
                count(self.count),
                bytes(self.bytes / self.count)
            );
            if self.calls_ns > 0 {
                message += &format!(
                    " Allocating and freeing took {}, and the first use of new memory costs more.",
                    duration(self.calls_ns)
                );
            }
            Advice::new("allocation-in-loop", FIX, self.calls_ns, message)
        })
    }
}

fn allocates_or_frees(function: &str) -> bool {
    ["clCreateBuffer", "clCreateImage", "clSVM"].iter().any(|start| function.starts_with(start))
        || ["MemAllocINTEL", "FreeINTEL"].iter().any(|end| function.ends_with(end))
        || function == "clReleaseMemObject"
}
