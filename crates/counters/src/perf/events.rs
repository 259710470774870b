//! The generic events of Linux, under the names that the `perf` tool gives them.

use perf_event_open_sys::bindings::*;

/// An event that `perf_event_open` can count. `kind` and `config` are its attributes there.
#[derive(Debug)]
pub struct Event {
    /// The event's name, followed by the aliases that `perf` accepts.
    pub names: &'static [&'static str],
    pub description: &'static str,
    pub kind: u32,
    pub config: u32,
}

impl Event {
    pub fn find(name: &str) -> Option<&'static Self> {
        EVENTS.iter().find(|event| event.names.iter().any(|known| known.eq_ignore_ascii_case(name)))
    }

    /// Whether the event happens only inside the Linux kernel, so that counting user space gives
    /// zero.
    pub fn is_in_kernel(&self) -> bool {
        self.kind == PERF_TYPE_SOFTWARE
            && matches!(self.config, PERF_COUNT_SW_CONTEXT_SWITCHES | PERF_COUNT_SW_CPU_MIGRATIONS)
    }
}

const fn cache(level: u32, operation: u32, result: u32) -> u32 {
    level | operation << 8 | result << 16
}

const L1D: u32 = PERF_COUNT_HW_CACHE_L1D;
const LAST: u32 = PERF_COUNT_HW_CACHE_LL;
const DTLB: u32 = PERF_COUNT_HW_CACHE_DTLB;
const LOAD: u32 = PERF_COUNT_HW_CACHE_OP_READ;
const STORE: u32 = PERF_COUNT_HW_CACHE_OP_WRITE;
const ALL: u32 = PERF_COUNT_HW_CACHE_RESULT_ACCESS;
const MISS: u32 = PERF_COUNT_HW_CACHE_RESULT_MISS;

macro_rules! events {
    ($($kind:ident { $($($name:literal)|+ = $config:expr, $description:literal;)* })*) => {
        pub const EVENTS: &[Event] = &[$($(
            Event { names: &[$($name),+], description: $description, kind: $kind, config: $config },
        )*)*];
    };
}

events! {
    PERF_TYPE_HARDWARE {
        "cycles" | "cpu-cycles" = PERF_COUNT_HW_CPU_CYCLES, "Processor cycles";
        "ref-cycles" = PERF_COUNT_HW_REF_CPU_CYCLES, "Cycles at the nominal frequency";
        "instructions" = PERF_COUNT_HW_INSTRUCTIONS, "Instructions retired";
        "branches" | "branch-instructions" = PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "Branches retired";
        "branch-misses" = PERF_COUNT_HW_BRANCH_MISSES, "Branches that were mispredicted";
        "cache-references" = PERF_COUNT_HW_CACHE_REFERENCES, "Accesses to the outer cache";
        "cache-misses" = PERF_COUNT_HW_CACHE_MISSES, "Misses in the outer cache";
        "stalled-cycles-frontend" = PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, "Cycles with nothing to issue";
        "stalled-cycles-backend" = PERF_COUNT_HW_STALLED_CYCLES_BACKEND, "Cycles with nothing to retire";
    }
    PERF_TYPE_HW_CACHE {
        "L1-dcache-loads" = cache(L1D, LOAD, ALL), "Loads from the first data cache";
        "L1-dcache-load-misses" = cache(L1D, LOAD, MISS), "Loads that missed the first data cache";
        "L1-dcache-stores" = cache(L1D, STORE, ALL), "Stores to the first data cache";
        "LLC-loads" = cache(LAST, LOAD, ALL), "Loads from the last cache";
        "LLC-load-misses" = cache(LAST, LOAD, MISS), "Loads that missed the last cache";
        "LLC-stores" = cache(LAST, STORE, ALL), "Stores to the last cache";
        "LLC-store-misses" = cache(LAST, STORE, MISS), "Stores that missed the last cache";
        "dTLB-loads" = cache(DTLB, LOAD, ALL), "Address translations for loads";
        "dTLB-load-misses" = cache(DTLB, LOAD, MISS), "Translations for loads that missed the TLB";
    }
    PERF_TYPE_SOFTWARE {
        "task-clock" = PERF_COUNT_SW_TASK_CLOCK, "Nanoseconds on a processor, summed over threads";
        "cpu-clock" = PERF_COUNT_SW_CPU_CLOCK, "The same, by each processor's own timer";
        "page-faults" | "faults" = PERF_COUNT_SW_PAGE_FAULTS, "Page faults";
        "minor-faults" = PERF_COUNT_SW_PAGE_FAULTS_MIN, "Page faults served from memory";
        "major-faults" = PERF_COUNT_SW_PAGE_FAULTS_MAJ, "Page faults that waited for storage";
        "context-switches" | "cs" = PERF_COUNT_SW_CONTEXT_SWITCHES, "Times a thread left its processor";
        "cpu-migrations" | "migrations" = PERF_COUNT_SW_CPU_MIGRATIONS, "Moves to another processor";
    }
}
