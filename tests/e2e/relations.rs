//! The trace says what each call and command was about. `tests/programs/relations.c` makes the calls.

use crate::checks::*;
use crate::harness::*;

const DRIVERS: &[Driver] = &[Driver::Mock, Driver::Pocl, Driver::Intel, Driver::Gpu];

pub fn tests(suite: &mut Suite) {
    suite.on(DRIVERS, transfers_name_their_memory_and_offsets);
    suite.on(DRIVERS, pointers_resolve_to_their_allocations);
    suite.on(DRIVERS, launches_name_their_variant_shape_and_memory);
    suite.on(DRIVERS, waits_name_their_queue_or_events);
    suite.on(DRIVERS, a_linked_program_names_its_inputs);
    suite.on(DRIVERS, commands_name_their_ranges);
    suite.on(DRIVERS, directions_follow_where_buffers_live);
    suite.on(&[Driver::Mock, Driver::Intel], directions_follow_where_usm_lives);
    suite.on(DRIVERS, a_mapping_that_is_never_undone_is_a_leak);
    suite.cases(&[false, true], names_of_kernels_and_programs_label_their_variants);
    suite.on(DRIVERS, a_failed_build_is_reported_whoever_tells_of_it);
    suite.test(a_build_that_outlasts_its_call_has_its_time);
}

fn record(driver: Driver, topic: &str) -> Outcome {
    Run::program("relations", driver).arg(topic).layer()
}

/// Some columns of the export's commands, in the order of their calls.
fn commands(outcome: &Outcome, keys: &[&str]) -> Value {
    let mut rows = items(&exported(outcome, "commands")).to_vec();
    rows.sort_by_key(|row| int(&row["command_id"]));
    columns(&rows.into(), keys)
}

/// A copy's source has position 0, and its destination 1. Lists that say nothing are left out.
const MEMORY: &[&str] = &["name", "bytes", "buffers", "buffer_offsets", "buffer_positions"];

fn transfers_name_their_memory_and_offsets(driver: Driver) {
    assert_eq!(
        commands(&record(driver, "transfers"), MEMORY),
        json!([
            ["write_buffer", 100, "1", "8", "1"],
            ["read_buffer", 200, "3", "16", null],
            ["copy_buffer", 300, "2 1", "24 32", null],
            ["fill_buffer", 400, "2", "40", null],
            ["copy_buffer_rect", 32, "1 2", "129 256", null],
            ["copy_buffer_to_image", 64, "1 4", "48 72", null],
            ["map_buffer", 500, "2", "128", null],
            ["write_buffer", 50, "2 1", "138 0", null],
            ["unmap_mem_object", 500, "2", "128", null],
            ["migrate_mem_objects", 16384, "2 1", null, null]
        ])
    );
}

fn pointers_resolve_to_their_allocations(driver: Driver) {
    assert_eq!(
        commands(&record(driver, "pointers"), MEMORY),
        json!([
            ["svm_memcpy", 100, "1", "64", "1"],
            ["svm_memcpy", 200, "2 1", "128 0", null],
            ["svm_memfill", 300, "2", "256", null],
            ["svm_map", 400, "2", "512", null],
            ["svm_unmap", 400, "2", "512", null],
            ["inc", null, "2", "1024", null]
        ])
    );
}

fn launches_name_their_variant_shape_and_memory(driver: Driver) {
    let outcome = record(driver, "launches");
    let shape = ["dimensions", "offset_x", "offset_y", "global_y", "local_x"];
    assert_eq!(
        commands(&outcome, &shape),
        json!([[2, 5, 6, 2, 2], [2, 5, 6, 2, 2], [2, 7, 6, 2, 2], [3, null, null, 1, null]])
    );
    assert_eq!(
        commands(&outcome, &["variant", "buffers", "buffer_positions"]),
        json!([[1, "0 1", "1 3"], [1, "2 1", "1 3"], [1, "2 1", "1 3"], [2, "0 0", "1 3"]])
    );
    let trace = outcome.trace();
    let variants = "from slice where name = 'variant'";
    assert_eq!(
        trace.rows(&format!("select $variant, $kernel_name, $program, $options {variants}")),
        json!([[1, "blend", 1, "-DN=1"], [2, "blend", 2, "-DN=2"]])
    );
    assert_eq!(trace.int(&format!("select count(distinct $content) {variants}")), 1);
}

fn waits_name_their_queue_or_events(driver: Driver) {
    let outcome = record(driver, "waits");
    assert_eq!(
        commands(&outcome, &["command_id", "queue", "waits_for", "user_events"]),
        json!([[2, 0, null, "1"], [3, 1, "2", null]])
    );
    let waits = "select name, key, display_value from slice join args using (arg_set_id)
                 where name in ('clFlush', 'clWaitForEvents', 'clFinish') order by ts, key";
    assert_eq!(
        outcome.trace().rows(waits),
        json!([
            ["clFlush", "debug.queue", "0"],
            ["clWaitForEvents", "debug.events[0]", "2"],
            ["clWaitForEvents", "debug.events[1]", "3"],
            ["clWaitForEvents", "debug.user_events", "1"],
            ["clFinish", "debug.queue", "1"]
        ])
    );
}

fn a_linked_program_names_its_inputs(driver: Driver) {
    let trace = record(driver, "linked").trace();
    let inputs = "select $program, int_value from slice join args using (arg_set_id)
                  where name = 'program_inputs' and flat_key = 'debug.inputs' order by key";
    assert_eq!(trace.rows(inputs), json!([[3, 2], [3, 1]]));
    assert_eq!(trace.count("name = 'variant' and $program = 3 and $content is not null"), 1);
}

fn commands_name_their_ranges(driver: Driver) {
    let outcome = record(driver, "ranges");
    assert_eq!(commands(&outcome, &["range_ids"]), json!([["1"], ["1 2 3"], ["2"], [null]]));
    let ranges =
        "select distinct $range, name from slice where category = 'opencl.user' order by 1";
    assert_eq!(outcome.trace().rows(ranges), json!([[1, "outer"], [2, "started"], [3, "inner"]]));
}

fn directions_follow_where_buffers_live(driver: Driver) {
    let outcome = record(driver, "placement");
    assert_eq!(
        commands(&outcome, &["direction"]),
        json!([
            ["host_to_device"],
            ["device_to_host"],
            ["host_to_host"],
            ["device_to_device"],
            [null]
        ])
    );
    let trace = outcome.trace();
    assert_eq!(
        trace.column("select $placement from slice where name = 'alloc' order by $id"),
        json!(["device", "device", "host", "host", "host", "shared"])
    );
    let is_unified = trace.int("select $unified_memory from slice where name = 'device'") == 1;
    assert_eq!(is_unified, outcome.stdout == "unified\n");
}

fn directions_follow_where_usm_lives(driver: Driver) {
    assert_eq!(
        commands(&record(driver, "usm"), &["direction", "buffers", "buffer_offsets"]),
        json!([
            ["host_to_device", "1 2", "32 64"],
            ["device_to_host", "2 1", "64 0"],
            ["device_to_device", "2 2", "0 64"],
            ["host_to_host", "1", null]
        ])
    );
}

fn a_mapping_that_is_never_undone_is_a_leak(driver: Driver) {
    let leaks = &record(driver, "mappings").report()["leaks"];
    assert_eq!(columns(leaks, &["type", "count", "bytes"]), json!([["mapping", 2, 0]]));
}

fn names_of_kernels_and_programs_label_their_variants(is_summary: bool) {
    let run = Run::program("relations", Driver::Mock).arg("names");
    let report = if is_summary { run.switch("summary-only") } else { run }.layer().report();
    let mut rows = items(&row_named(&report["kernels"], "inc")["variants"]).to_vec();
    rows.sort_by_key(|row| row["label"].to_string());
    assert_eq!(
        columns(&rows.into(), &["label", "count"]),
        json!([["inc [blur]", 2], ["inc [filters]", 1], ["inc [sharpen]", 1]])
    );
}

fn build_with_callbacks(driver: Driver) -> Outcome {
    Run::program("build_callbacks", driver).env("MOCK_ASYNC_BUILD", "1").like_bare(Mode::Layer)
}

/// PoCL's call returns the error. Intel's and the mock's succeed, and only the callback tells.
fn a_failed_build_is_reported_whoever_tells_of_it(driver: Driver) {
    let report = build_with_callbacks(driver).report();
    assert_eq!(
        columns(&report["failed_builds"], &["program", "error", "options", "count"]),
        json!([["clkp_p2", "CL_BUILD_PROGRAM_FAILURE", "-DN=1", 1]])
    );
    let first_error = report["failed_builds"][0]["first_error"].to_string();
    assert!(first_error.contains("no such luck"), "{first_error}");
    assert_eq!((&report["leaks"], &report["misuse"]), (&json!([]), &json!([])));
}

fn a_build_that_outlasts_its_call_has_its_time() {
    let trace = build_with_callbacks(Driver::Mock).trace();
    let builds = "select $program, $call, $duration_ns > 0, $error is not null
                  from slice where name = 'async_build' order by ts";
    assert_eq!(
        trace.rows(builds),
        json!([
            [1, "clBuildProgram", 1, 0],
            [2, "clBuildProgram", 1, 1],
            [3, "clCompileProgram", 1, 0],
            [4, "clLinkProgram", 1, 0]
        ])
    );
}
