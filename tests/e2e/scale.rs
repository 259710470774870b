//! Long runs and many threads: flat memory, flat cost and nothing lost.

use crate::checks::*;
use crate::harness::*;

pub fn tests(suite: &mut Suite) {
    suite.on(Driver::ALL, a_million_rounds_beside_a_blocked_queue_stay_flat);
    suite.cases(Mode::TRACED, sixty_four_threads_lose_nothing);
    suite.cases(
        &["summary_only", "full_trace"],
        ten_million_launches_get_a_summary_in_bounded_memory,
    );
}

const MIB: i64 = 1024;

fn has_time() -> bool {
    std::env::var_os("CLPROF_TEST_LONG").is_some()
}

/// Real drivers run a fifth of the rounds unless
/// `CLPROF_TEST_LONG` is set.
fn a_million_rounds_beside_a_blocked_queue_stay_flat(driver: Driver) {
    let long = driver == Driver::Mock || has_time();
    let rounds = if long { 1_000_000 } else { 200_000 };
    let run = Run::program("rounds", driver)
        .arg(rounds.to_string())
        .arg("blocked")
        .env("MOCK_KERNEL_NS", "100");
    let outcome = run.timeout(600).layer();
    let (peaks, cpu) = (outcome.numbers("peak_kib"), outcome.numbers("cpu_us"));
    assert!(peaks[9] - peaks[0] < 16 * MIB, "peak KiB after each tenth: {peaks:?}");
    // A cost that grew with the rounds so far would be more than five times as high by the end.
    assert!(cpu[9] - cpu[6] < 3 * cpu[2], "CPU µs after each tenth: {cpu:?}");
    let report = outcome.report();
    assert_whole(&report, rounds);
    assert_eq!(row_named(&report["objects"], "buffer")["created"], rounds + 1);
    assert_eq!(report["leaks"], json!([]));
    if driver == Driver::Mock {
        assert_balanced(&outcome);
    }
}

fn sixty_four_threads_lose_nothing(mode: Mode) {
    let run =
        Run::program("ownership", Driver::Mock).args(["64", "1000"]).env("MOCK_KERNEL_NS", "100");
    let outcome = run.like_bare(mode);
    let report = outcome.report();
    assert_whole(&report, 64 * 3000);
    assert_eq!(count_of(&report["calls"], "clEnqueueNDRangeKernel"), 64 * 3000);
    assert_eq!(count_of(&report["calls"], "clReleaseEvent"), 64 * 3000);
    assert_balanced(&outcome);
}

/// The program never waits, so only the layer's own pace bounds the events that it holds.
fn ten_million_launches_get_a_summary_in_bounded_memory(kind: &str) {
    let run = Run::program("launches", Driver::Mock).arg("10000000").env("MOCK_IDLE", "1");
    let run = match kind {
        "summary_only" => run.switch("summary-only"),
        _ if has_time() => run,
        _ => skip("it writes over 1 GB; set CLPROF_TEST_LONG"),
    };
    let outcome = run.timeout(600).layer();
    let summary = Run::clprof_command(["report", "--format", "json"])
        .arg(outcome.trace_path())
        .timeout(600)
        .bare();
    assert_whole(&summary.json(), 10_000_000);
    for (who, peak) in [("the program", outcome.peak_kib), ("the report", summary.peak_kib)] {
        assert!((peak as i64) < 256 * MIB, "{who} took {peak} KiB");
    }
}
