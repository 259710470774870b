//! The counters that an inspection shows, and NVIDIA's metrics behind them.

use crate::Measurement;
use crate::profile::Kernel;
use crate::sass::Kind;
use clprof_inspection::Counts;
use std::collections::BTreeMap;

pub const DURATION: &str = "gpu__time_duration.sum";
pub const OCCUPANCY: &str = "sm__warps_active.avg.pct_of_peak_sustained_active";

/// Declares each of our counters with its metrics. A chip lacks some of them, and the highest of the
/// others counts. The words say what is busy, where a counter has several such units.
macro_rules! counters {
    ($($ours:literal: $($metric:literal $($words:literal)?),+;)*) => {
        /// The metrics to ask a GPU for.
        pub const METRICS: &[&str] = &[DURATION, OCCUPANCY, $($($metric),+),*];
        const COUNTERS: &[(&str, &[(&str, &str)])] =
            &[$(($ours, &[$(($metric, concat!($($words)?))),+])),*];
    };
}

counters! {
    "dram_read_bytes": "dram__bytes_read.sum", "dram__bytes_op_read.sum";
    "dram_write_bytes": "dram__bytes_write.sum", "dram__bytes_op_write.sum";
    "l2_bytes": "lts__t_bytes.sum";
    "l1_hit_rate": "l1tex__t_sector_hit_rate.pct";
    "l2_hit_rate": "lts__t_sector_hit_rate.pct";
    "global_load_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum";
    "global_load_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum";
    "global_store_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum";
    "global_store_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum";
    "instructions": "smsp__inst_executed.sum", "sm__inst_executed_realtime.sum";
    "memory_utilisation": "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed" "the device's memory";
    "l2_utilisation": "lts__throughput.avg.pct_of_peak_sustained_elapsed" "the L2 cache";
    "l1_utilisation":
        "l1tex__throughput.avg.pct_of_peak_sustained_elapsed" "the L1 cache, with local memory,";
    "compute_utilisation":
        "sm__issue_active.avg.pct_of_peak_sustained_elapsed" "the issue of instructions",
        "sm__pipe_alu_cycles_active.avg.pct_of_peak_sustained_elapsed" "the integer and logic unit",
        "sm__pipe_fma_cycles_active.avg.pct_of_peak_sustained_elapsed" "the multiply-add unit",
        "sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_elapsed" "the double-precision unit",
        "sm__inst_executed_pipe_xu.avg.pct_of_peak_sustained_elapsed"
            "the unit for math functions and conversions";
}

/// One of our counters, and the words for the unit that gave it.
pub fn value(metrics: &BTreeMap<String, f64>, counter: &str) -> Option<(f64, &'static str)> {
    let (_, sources) = COUNTERS.iter().find(|(name, _)| *name == counter)?;
    let values = sources.iter().filter_map(|&(name, words)| Some((metric(metrics, name)?, words)));
    values.max_by(|a, b| a.0.total_cmp(&b.0))
}

/// One of NVIDIA's metrics, with a percentage as a fraction. A ratio of counts from different
/// passes can come out above 1.
pub fn metric(metrics: &BTreeMap<String, f64>, name: &str) -> Option<f64> {
    let value = *metrics.get(name)?;
    Some(if name.contains(".pct") { (value / 100.0).min(1.0) } else { value })
}

/// Our counters from NVIDIA's metrics. Metrics that we have no name for keep theirs.
pub fn by_our_names(metrics: &BTreeMap<String, f64>) -> BTreeMap<String, f64> {
    let ours =
        COUNTERS.iter().filter_map(|&(name, _)| Some((name.into(), value(metrics, name)?.0)));
    let others = metrics.iter().filter(|(name, _)| !METRICS.contains(&name.as_str()));
    let mut counters: BTreeMap<String, f64> =
        ours.chain(others.map(|(name, &value)| (name.clone(), value))).collect();
    let sum = |what| {
        let [loads, stores] =
            ["load", "store"].map(|it| counters.get(&format!("global_{it}_{what}")));
        Some(loads? + stores?)
    };
    if let Some((sectors, requests)) = sum("sectors").zip(sum("requests")).filter(|it| it.1 > 0.0) {
        counters.insert("sectors_per_request".into(), sectors / requests);
    }
    counters
}

/// The hardware's counters, and those that are summed over the kernel's instructions.
pub fn all(measurement: &Measurement, kernel: &Kernel) -> BTreeMap<String, f64> {
    let mut counters = by_our_names(&measurement.metrics);
    let (mut total, mut sums) = (Counts::default(), BTreeMap::<&str, u64>::new());
    for (index, instruction) in kernel.profile.instructions.iter().enumerate() {
        let Some(counts) = instruction.counts else { continue };
        total += counts;
        let kind = kernel.code.instructions.get(index).map_or(Kind::Other, |it| it.kind());
        let executed_if = |wanted| if kind == wanted { counts.executed } else { 0 };
        *sums.entry(part_of_mix(kind)).or_default() += counts.executed;
        *sums.entry("branches").or_default() += executed_if(Kind::Branch);
        *sums.entry("spill_instructions").or_default() += executed_if(Kind::PrivateMemory);
    }
    if total.executed > 0 {
        sums.insert("divergent_branches", total.divergent_branches);
        sums.insert("bank_conflicts", total.wavefronts.saturating_sub(total.ideal_wavefronts));
        counters.extend(sums.into_iter().map(|(name, sum)| (name.into(), sum as f64)));
        counters.entry("instructions".into()).or_insert(total.executed as f64);
        let active = total.active_items as f64 / total.executed as f64;
        counters.insert("active_items_per_warp".into(), active);
    }
    counters
}

fn part_of_mix(kind: Kind) -> &'static str {
    use Kind::*;
    match kind {
        Half => "instructions_fp16",
        Single => "instructions_fp32",
        Double => "instructions_fp64",
        Integer => "instructions_integer",
        Conversion => "instructions_conversion",
        GlobalMemory | PrivateMemory | LocalMemory | Image | Fence => "instructions_memory",
        Barrier | Branch | Call | Return | Control => "instructions_control",
        Other => "instructions_other",
    }
}
