//! `clprof report` on traces from the layer itself.

use crate::harness::*;
use std::path::Path;

pub fn tests(suite: &mut Suite) {
    suite.on(&[Driver::Mock, Driver::Pocl], the_tables_agree_with_perfetto);
    suite.test(every_way_of_storing_gives_the_same_report);
    suite.cases(Mode::TRACED, a_leak_is_traced_to_its_line);
    suite.test(the_page_is_whole_and_inert_in_chromium);
    suite.test(a_trace_of_format_1_still_opens);
}

/// The kernels of `report_sample` on the mock.
fn sample_kernels() -> Value {
    json!([["long_250us", 4, 1_000_000], ["short_20us", 8, 160_000]])
}

fn totals(rows: &Value) -> Value {
    let mut rows = rows.as_array().unwrap().clone();
    rows.sort_by_key(|row| row["name"].to_string());
    rows.iter().map(|row| json!([row["name"], row["count"], row["total_ns"]])).collect()
}

fn the_tables_agree_with_perfetto(driver: Driver) {
    let trace = Run::program("report_sample", driver).layer().trace();
    let report = trace.report();
    for (table, category) in [("kernels", "kernel"), ("transfers", "transfer"), ("calls", "api")] {
        let sql = format!(
            "select name, count(*), sum(dur) from slice where category = 'opencl.{category}'
             group by name order by name"
        );
        assert_eq!(totals(&report[table]), trace.rows(&sql));
    }
    assert_eq!(report["kernels"].as_array().unwrap().len(), 2);
}

fn every_way_of_storing_gives_the_same_report() {
    let run = Run::program("report_sample", Driver::Mock);
    let options = [("compress", "1"), ("summary-only", "1"), ("names", "clkp"), ("max-size", "1M")];
    for (name, value) in options {
        let report = run.clone().option(name, value).layer().report();
        assert_eq!(totals(&report["kernels"]), sample_kernels(), "{name}");
        assert_eq!(report["memory"]["peak_bytes"], (7 << 20) + 1024, "{name}");
        assert_eq!(report["memory"]["leaked_bytes"], 4 << 20, "{name}");
        assert_eq!((&report["complete"], &report["warnings"]), (&json!(true), &json!([])));
    }
}

fn a_leak_is_traced_to_its_line(mode: Mode) {
    let source = std::fs::read_to_string(repository("tests/programs/report_sample.c")).unwrap();
    let line = source.lines().position(|line| line.contains("// The leak.")).unwrap() + 1;
    let report = Run::program("report_sample", Driver::Mock).switch("leaks").attempt(mode).report();
    let stack = &report["leaks"][0]["stack"];
    let found = json!([stack[0]["function"], stack[0]["line"], stack[1]["function"]]);
    assert_eq!(found, json!(["make_table", line, "main"]));
}

fn the_page_is_whole_and_inert_in_chromium() {
    need_tool("chromium");
    let trace = Run::program("report_sample", Driver::Mock).layer().trace_path();
    let page = scratch().join("report.html");
    Run::clprof_command([Path::new("report"), "-o".as_ref(), &page, &trace]).bare();
    let inspector = repository("tests/programs/inspect_page.cjs");
    let seen = Run::command("node").args([inspector, page]).bare().json();
    let faults =
        ["trouble", "activeElements", "deadLinks", "scrollsSideways"].map(|key| &seen[key]);
    assert_eq!(json!(faults), json!([[], 0, 0, false]));
    // The time split, activity over time, one kernel's launches by their number, memory over time,
    // and allocations by lifetime and by address.
    assert_eq!((seen["plots"].as_array().unwrap().len(), &seen["distributions"]), (6, &json!(2)));
    assert!(seen["sources"][0].as_str().unwrap().starts_with("// </pre><img src=x><script>"));
}

/// The file came from `report_sample` on the mock. It is never made again: every later version must
/// read it as it is.
fn a_trace_of_format_1_still_opens() {
    let trace = repository("tests/traces/format-1.pftrace");
    let report = Run::clprof_command(["report", "--format=json"]).arg(trace).bare().json();
    assert_eq!((totals(&report["kernels"]), &report["complete"]), (sample_kernels(), &json!(true)));
    assert_eq!(row_named(&report["transfers"], "read_buffer")["bytes"], 4);
    assert_eq!(row_named(&report["calls"], "clEnqueueNDRangeKernel")["count"], 12);
    assert_eq!(report["memory"]["peak_bytes"], (7 << 20) + 1024);
    assert_eq!(report["leaks"][0]["stack"][0]["function"], "make_table");
}
