//! Device memory over time, to the byte.

use crate::checks::*;
use crate::harness::*;

pub fn tests(suite: &mut Suite) {
    suite.on_each(Driver::ALL, Mode::TRACED, the_peak_has_a_size_a_time_and_owners);
    suite.on(&[Driver::Mock, Driver::Pocl], counter_tracks_follow_every_change);
    suite.on(&[Driver::Mock, Driver::Pocl], export_lists_every_allocation);
    suite.on(Driver::ALL, an_image_takes_the_bytes_of_its_pixels);
    suite.on(&[Driver::Mock, Driver::Pocl], a_failed_allocation_shows_the_live_set);
    suite.test(sizes_beyond_any_total_leave_the_trace_whole);
}

fn allocations(driver: Driver, way: &str) -> Run {
    Run::program("allocations", driver).arg(way)
}

fn the_peak_has_a_size_a_time_and_owners((driver, mode): (Driver, Mode)) {
    let outcome = allocations(driver, "peak").attempt(mode).success();
    let report = outcome.report();
    let memory = &report["memory"];
    let totals = ["peak_bytes", "peak_host_pointer_bytes", "live_bytes", "leaked_bytes"];
    assert_eq!(totals.map(|key| &memory[key]), [127_324, 1 << 20, 0, 0]);
    assert_eq!(
        columns(&memory["peak_owners"], &["type", "context", "count", "bytes"]),
        json!([["buffer", 0, 3, 104_324], ["buffer", 1, 1, 20_000], ["svm", 0, 1, 3000]])
    );
    let start = report["processes"][0]["start_ns"].as_i64().unwrap();
    let at = start + memory["peak_after_ns"].as_i64().unwrap();
    let [before, after] = ["before_peak", "after_peak"].map(|name| outcome.numbers(name)[0]);
    // The layer's clock is calibrated against the program's.
    assert!((before - 50_000..after + 50_000).contains(&at), "{at} in {before}..{after}");
}

fn counter_tracks_follow_every_change(driver: Driver) {
    let trace = allocations(driver, "peak").layer().trace();
    let values = |track: &str| {
        trace.column(&format!(
            "select cast(value as int) from counter join track on track.id = track_id
             where name = '{track}' order by ts, counter.id"
        ))
    };
    let live = [1024, 101_024, 121_024, 124_024, 127_324, 27_324, 7324, 4324, 1024, 0];
    assert_eq!(values("Live bytes"), json!(live));
    assert_eq!(values("Context 0: buffer bytes"), json!([1024, 101_024, 104_324, 4324, 1024, 0]));
    assert_eq!(values("Context 1: buffer bytes"), json!([20_000, 0]));
    assert_eq!(values("Context 0: svm bytes"), json!([3000, 0]));
    assert_eq!(values("Context 0: host pointer bytes"), json!([1 << 20, 0]));
    assert_eq!(values("Live kernels"), json!([1, 0]));
}

fn export_lists_every_allocation(driver: Driver) {
    let outcome = allocations(driver, "peak").clprof();
    let rows = exported(&outcome, "memory");
    let address = format!("{:#x}", outcome.numbers("address")[0]);
    let keys = ["type", "id", "name", "bytes", "context", "host_pointer", "view_of", "address"];
    let expected = json!([
        ["sub_buffer", 3, null, 50_000, 0, false, "buffer 2", null],
        ["buffer", 2, "weights", 100_000, 0, false, null, null],
        ["buffer", 4, null, 20_000, 1, false, null, null],
        ["svm", 5, null, 3000, 0, false, null, address],
        ["buffer", 6, null, 3300, 0, false, null, null],
        ["buffer", 1, null, 1 << 20, 0, true, null, null],
        ["buffer", 0, null, 1024, 0, false, null, null],
    ]);
    assert_eq!(columns(&rows, &keys), expected);
    for row in items(&rows) {
        let [made, freed, life] = ["alloc_ns", "free_ns", "lifetime_ns"].map(|key| int(&row[key]));
        assert!(life > 0 && made + life == freed, "{row}");
    }
    assert!(int(&rows[1]["free_ns"]) >= int(&rows[0]["free_ns"]), "a parent outlives its view");
}

fn an_image_takes_the_bytes_of_its_pixels(driver: Driver) {
    let outcome = allocations(driver, "images").layer();
    let expected = json!([
        [7 * 4, false, null],
        [7 * 5 * 16, false, null],
        [7 * 5 * 3 * 8, false, null],
        [7 * 11 * 4, false, null],
        [7 * 5 * 11 * 4, false, null],
        [200 * 4, false, "buffer 0"],
        [32 * 32 * 4, true, null],
        [1024, false, null],
    ]);
    let rows = exported(&outcome, "memory");
    assert_eq!(columns(&rows, &["bytes", "host_pointer", "view_of"]), expected);
    assert_eq!(outcome.report()["memory"]["peak_bytes"], 1024 + 7 * 5 * 11 * 4);
}

fn a_failed_allocation_shows_the_live_set(driver: Driver) {
    let (bytes, error) = match driver {
        Driver::Mock => (500_000_i64, "CL_MEM_OBJECT_ALLOCATION_FAILURE"),
        _ => (1 << 50, "CL_INVALID_BUFFER_SIZE"),
    };
    let run = allocations(driver, "exhaust").arg(bytes.to_string()).env("MOCK_MEMORY", "1000000");
    let outcome = run.like_bare(Mode::Clprof);
    let memory = &outcome.report()["memory"];
    let failures = &memory["failed_allocations"];
    assert_eq!(
        columns(failures, &["call", "error", "bytes", "live_bytes"]),
        json!([["clCreateBuffer", error, bytes, 601_024]])
    );
    assert_eq!(columns(&failures[0]["owners"], &["count", "bytes"]), json!([[3, 601_024]]));
    assert_eq!(memory["peak_bytes"], 601_024);
    assert!(outcome.stderr.contains(error), "{}", outcome.stderr);
}

fn sizes_beyond_any_total_leave_the_trace_whole() {
    let run = allocations(Driver::Mock, "vast").env("MOCK_IDLE", "1");
    let report = run.env("MOCK_MEMORY", i64::MAX.to_string()).like_bare(Mode::Clprof).report();
    assert_eq!((&report["complete"], &report["lost_records"]), (&json!(true), &json!(0)));
    assert_eq!(["peak_bytes", "live_bytes"].map(|key| &report["memory"][key]), [u64::MAX, 0]);
}
