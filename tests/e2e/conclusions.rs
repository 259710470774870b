//! Programs from which it is easy to draw a wrong conclusion, and the right one for each.

use crate::harness::*;
use std::collections::BTreeSet;

pub fn tests(suite: &mut Suite) {
    suite.test(kernels_of_one_name_get_a_row_each);
    suite.test(a_kernel_is_shown_by_the_name_that_it_was_given);
    suite.test(two_devices_get_a_row_each);
    suite.test(long_names_differ_in_any_width);
    suite.test(a_failed_build_leads_the_summary);
    suite.test(a_linked_kernel_has_its_source);
    suite.test(a_vector_kernel_is_not_told_to_change_its_local_size);
    suite.test(a_host_that_needs_a_value_is_not_told_to_stop_waiting);
    suite.test(a_pyopencl_loop_gets_advice_in_its_own_terms);
}

fn case(name: &str, driver: Driver) -> Run {
    Run::program("conclusions", driver).arg(name)
}

/// Some keys of each variant of the first kernel.
fn variants(report: &Value, keys: [&str; 2]) -> Value {
    let variants = report["kernels"][0]["variants"].as_array().unwrap();
    variants.iter().map(|variant| json!(keys.map(|key| &variant[key]))).collect()
}

fn advice<'a>(report: &'a Value, rule: &str) -> Option<&'a Value> {
    report["advice"].as_array().unwrap().iter().find(|advice| advice["rule"] == rule)
}

fn kernels_of_one_name_get_a_row_each() {
    let run = case("same-name", Driver::Mock);
    let wanted = json!([["by_offset [-DTILE=64]", 2_000_000], ["by_offset [-DTILE=8]", 100_000]]);
    for outcome in [run.clprof(), run.switch("summary-only").clprof()] {
        assert_eq!(variants(&outcome.report(), ["label", "mean_ns"]), wanted);
        assert!(outcome.stderr.contains("by_offset [-DTILE=64] took 95%"), "{}", outcome.stderr);
    }
}

fn a_kernel_is_shown_by_the_name_that_it_was_given() {
    let report = case("named-kernels", Driver::Mock).layer().report();
    let wanted = json!([["by_offset [columns]", 2_000_000], ["by_offset [rows]", 100_000]]);
    assert_eq!(variants(&report, ["label", "mean_ns"]), wanted);
}

fn two_devices_get_a_row_each() {
    let outcome = case("two-devices", Driver::Mock).env("MOCK_DEVICES", "2").clprof();
    let wanted = json!([[1, 2_000_000], [0, 100_000]]);
    assert_eq!(variants(&outcome.report(), ["device", "mean_ns"]), wanted);
    assert!(outcome.stderr.contains("\nby_offset on device 1 "), "{}", outcome.stderr);
}

fn long_names_differ_in_any_width() {
    let trace = case("long-names", Driver::Mock).layer().trace_path();
    for width in [80, 100, 240] {
        let report = Run::clprof_command(["report", "--top=4"])
            .arg(&trace)
            .env("COLUMNS", width.to_string());
        let text = report.bare().stdout;
        let rows: Vec<_> =
            text.lines().skip_while(|line| !line.starts_with("Kernels")).skip(1).take(4).collect();
        let labels: BTreeSet<_> = rows.iter().map(|row| row.split("  ").next()).collect();
        assert!(labels.len() == 4 && rows.iter().all(|row| row.chars().count() <= width), "{text}");
        assert!(rows.iter().any(|row| row.contains("Config<64")), "{text}");
        assert_eq!(rows.concat().contains('…'), width < 240, "{text}");
    }
}

fn a_failed_build_leads_the_summary() {
    let outcome = case("failed-build", Driver::Pocl).clprof();
    let report = outcome.report();
    let first = report["headline"][0].as_str().unwrap();
    assert!(
        first.starts_with("The build of clkp_p1 failed: ") && first.contains("missing.h"),
        "{first}"
    );
    assert_eq!(report["headline"][1], "No kernel ran.");
    assert!(outcome.stderr.contains("The build of clkp_p1 failed"), "{}", outcome.stderr);
}

fn a_linked_kernel_has_its_source() {
    let trace = case("linked", Driver::Pocl).layer().trace_path();
    let page = Run::clprof_command(["report", "--format=html"]).arg(trace).bare().stdout;
    let link = page.split("\">blur</a>").next().unwrap().rsplit("href=\"#").next().unwrap();
    let source =
        page.split(&format!("id=\"{link}\"")).nth(1).unwrap().split("</details>").next().unwrap();
    assert!(source.contains("x[0] = 12345"), "{source}");
}

fn a_vector_kernel_is_not_told_to_change_its_local_size() {
    let report = case("vector-lanes", Driver::Pocl).layer().report();
    assert_eq!(row_named(&report["kernels"], "k")["usual_shape"]["local"], json!([1, 1, 1]));
    assert_eq!(advice(&report, "poor-local-size"), None);
}

fn a_host_that_needs_a_value_is_not_told_to_stop_waiting() {
    let report = case("wait-for-read", Driver::Pocl).layer().report();
    assert_eq!(row_named(&report["calls"], "clWaitForEvents")["count"], 1999);
    assert_eq!(advice(&report, "finish-after-every-launch"), None);
}

fn a_pyopencl_loop_gets_advice_in_its_own_terms() {
    let script = repository("tests/programs/conclusions.py");
    // A program that comes from PyOpenCL's cache is a binary, and has no line to be labelled by.
    let run = Run::command(need_python("pyopencl")).arg(script).env("PYOPENCL_NO_CACHE", "1");
    let outcome = run.on(Driver::Pocl).clprof();
    let (report, text) = (outcome.report(), &outcome.stderr);
    let fix = |rule| {
        advice(&report, rule).unwrap_or_else(|| panic!("no {rule} in:\n{text}"))["fix"].to_string()
    };
    assert!(
        fix("read-back-in-loop").contains("keep it on the device")
            && fix("memory-growth").contains("Array")
    );
    assert_eq!(
        ["small-blocking-transfers", "failed-calls"].map(|rule| advice(&report, rule)),
        [None, None]
    );
    let variants = row_named(&report["kernels"], "elwise_kernel")["variants"].as_array().unwrap();
    let labels: BTreeSet<_> =
        variants.iter().map(|variant| variant["label"].as_str().unwrap()).collect();
    assert_eq!(labels, ["elwise_kernel [y[i] = a * x[i]]", "elwise_kernel [y[i] = x[0]]"].into());
    assert!(text.trim().lines().count() <= 40, "{text}");
}
