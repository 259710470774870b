//! The counters of an inspection, with their names for people.

use crate::blocks::Table;
use clprof_inspection::Hardware;
use clprof_text::{bytes, count, percent};

#[derive(Clone, Copy)]
enum Unit {
    Bytes,
    Count,
    Fraction,
    Ratio,
}

/// A counter's key, its name for people, and its unit.
struct Known(&'static str, &'static str, Unit);

const MEMORY: &[Known] = &[
    Known("dram_read_bytes", "Read from device memory", Unit::Bytes),
    Known("dram_write_bytes", "Written to device memory", Unit::Bytes),
    Known("l2_bytes", "Through the L2 cache", Unit::Bytes),
    Known("l1_hit_rate", "L1 hit rate", Unit::Fraction),
    Known("l2_hit_rate", "L2 hit rate", Unit::Fraction),
    Known("global_load_requests", "Global load requests", Unit::Count),
    Known("global_load_sectors", "Global load sectors", Unit::Count),
    Known("global_store_requests", "Global store requests", Unit::Count),
    Known("global_store_sectors", "Global store sectors", Unit::Count),
    Known("sectors_per_request", "Sectors for each request", Unit::Ratio),
    Known("bank_conflicts", "Bank conflicts", Unit::Count),
];

const EXECUTION: &[Known] = &[
    Known("instructions", "All, counted by warp", Unit::Count),
    Known("instructions_fp32", "Single precision", Unit::Count),
    Known("instructions_fp64", "Double precision", Unit::Count),
    Known("instructions_fp16", "Half precision", Unit::Count),
    Known("instructions_integer", "Integer", Unit::Count),
    Known("instructions_memory", "Loads and stores", Unit::Count),
    Known("instructions_control", "Control", Unit::Count),
    Known("instructions_conversion", "Conversions", Unit::Count),
    Known("instructions_other", "Other", Unit::Count),
    Known("spill_instructions", "Spill loads and stores", Unit::Count),
    Known("branches", "Branches", Unit::Count),
    Known("divergent_branches", "Divergent branches", Unit::Count),
    Known("active_items_per_warp", "Active work-items in a warp", Unit::Ratio),
];

const UTILISATION: &[Known] = &[
    Known("memory_utilisation", "Device memory", Unit::Fraction),
    Known("l2_utilisation", "L2 cache", Unit::Fraction),
    Known("l1_utilisation", "L1 cache", Unit::Fraction),
    Known("compute_utilisation", "Computation", Unit::Fraction),
];

impl Unit {
    fn show(self, value: f64) -> String {
        match self {
            Self::Bytes => bytes(value.round() as u64),
            Self::Count => count(value.round() as u64),
            Self::Fraction => percent(value),
            Self::Ratio => format!("{value:.2}"),
        }
    }
}

/// How busy each unit was, as a fraction of its peak.
pub fn utilisation(hardware: &Hardware) -> Vec<(&'static str, f64)> {
    UTILISATION.iter().filter_map(|it| Some((it.1, *hardware.counters.get(it.0)?))).collect()
}

/// The tables of memory, of instructions and of the counters that were asked for. Any may be empty.
pub fn tables(hardware: &Hardware) -> [Table; 3] {
    let counters = &hardware.counters;
    let table = |title: &str, rows| Table { rows, ..Table::new(&[title, "One launch"]) };
    let rows = |known: &[Known]| {
        let row = |it: &Known| Some(vec![it.1.to_owned(), it.2.show(*counters.get(it.0)?)]);
        known.iter().filter_map(row).collect()
    };
    let is_known =
        |key: &str| MEMORY.iter().chain(EXECUTION).chain(UTILISATION).any(|it| it.0 == key);
    let asked = counters.iter().filter(|(key, _)| !is_known(key)).map(|(key, &value)| {
        let is_whole = value >= 0.0 && value.fract() == 0.0;
        vec![key.clone(), if is_whole { Unit::Count } else { Unit::Ratio }.show(value)]
    });
    [
        table("Memory", rows(MEMORY)),
        table("Instructions", rows(EXECUTION)),
        table("Counter", asked.collect()),
    ]
}
