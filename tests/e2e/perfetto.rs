//! What someone sees in Perfetto without a report: why a device was idle, and which kernel a slice is.

use crate::checks::*;
use crate::harness::*;

pub fn tests(suite: &mut Suite) {
    suite.test(idle_gaps_carry_the_causes_of_the_report);
    suite.test(idle_gaps_survive_a_merge_and_compression);
    suite.test(idle_gaps_stay_within_max_size);
    suite.test(namesakes_keep_their_name_and_get_labels);
}

const IDLE_NS: &str = "select sum(dur) from slice where category = 'opencl.idle'";

fn timed(steps: &str) -> Run {
    Run::program("timed", Driver::Mock).args(steps.split(' '))
}

fn idle_gaps_carry_the_causes_of_the_report() {
    let outcome = timed("k:5:100000 sleep:300 k:5:100000").clprof();
    let (trace, device) = (outcome.trace(), outcome.report()["devices"][0].take());
    assert_eq!(trace.rows(IDLE_NS), json!([[device["idle_ns"]]]));
    let slept = "select name from slice where category = 'opencl.idle' and dur >= 300e6";
    assert!(items(&trace.rows(slept)).contains(&json!(["host busy elsewhere"])));
    let overlaps = "select count(*) from slice idle join slice kernel
        on idle.ts < kernel.ts + kernel.dur and kernel.ts < idle.ts + idle.dur
        where idle.category = 'opencl.idle' and kernel.category = 'opencl.kernel'";
    assert_eq!(trace.rows(overlaps), json!([[0]]));
}

fn idle_gaps_survive_a_merge_and_compression() {
    let runs = [timed("k:5:1000").clprof(), timed("k:5:1000").switch("compress").clprof()];
    let merged = scratch().join("merged.pftrace");
    let merge = Run::clprof_command(["merge", "-o"]).arg(&merged);
    assert_eq!(merge.args(runs.iter().map(Outcome::trace_path)).bare().stderr, "");
    let idle_ns: i64 = runs.iter().map(|run| int(&run.report()["devices"][0]["idle_ns"])).sum();
    assert_eq!(Trace::open(&merged).rows(IDLE_NS), json!([[idle_ns]]));
}

fn idle_gaps_stay_within_max_size() {
    let steps = "k:1:1000 ".repeat(600);
    let trace = timed(steps.trim_end()).option("max-size", "256K").clprof().trace_path();
    assert!(trace.metadata().unwrap().len() <= 256 << 10);
}

fn namesakes_keep_their_name_and_get_labels() {
    let trace = timed("a:1:1000 b:2:1000 a:3:1000 b:4:1000").layer().trace();
    let sql =
        "select name, $label, count(*) from slice where category = 'opencl.kernel' group by 1, 2";
    assert_eq!(trace.rows(sql), json!([["by_offset", null, 4], ["by_offset", "by_offset [b]", 6]]));
}
