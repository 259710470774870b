//! `clprof inspect` and `clprof replay --via cuda` on an NVIDIA GPU. What needs no GPU is tested in
//! `nvidia_code.rs`, on what these kernels gave there.

use crate::checks::int;
use crate::harness::*;
use crate::nvidia_code::{FAULTS, FEATURES, assert_found, marked_lines};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

pub fn tests(suite: &mut Suite) {
    suite.test(every_kind_of_argument_crosses_to_cuda);
    suite.test(each_fault_is_found_and_its_twin_is_faster);
    suite.test(a_stall_is_charged_to_its_load_and_counts_agree_with_ncu);
    suite.test(inlined_functions_keep_their_file_and_caller);
    suite.test(a_kernel_that_cannot_cross_still_gets_counters);
    suite.test(missing_cupti_and_unknown_counters_are_explained);
    suite.test(compute_sanitizer_names_the_line);
    suite.on(&[Driver::Pocl], only_nvidia_runs_through_cuda);
}

/// Captures the kernels of a file in `tests/kernels`, and gives the path of each one's capture.
fn capture(file: &str, driver: Driver) -> impl Fn(&str) -> PathBuf + use<> {
    let run = Run::program("inspected", driver).arg(repository("tests/kernels")).arg(file);
    let folder = run.option("capture", "caps").layer().folder.join("caps");
    move |kernel| folder.join(format!("{kernel}-1.clcap"))
}

fn clprof(arguments: &str, capture: &Path) -> Run {
    Run::clprof_command(arguments.split(' ')).arg(capture).on(Driver::Gpu)
}

fn inspect(options: &str, capture: &Path) -> Value {
    let inspection = clprof(&format!("inspect -f json{options}"), capture).bare().json();
    assert!(inspection["device"].as_str().unwrap().contains("NVIDIA"));
    inspection
}

/// Runs a replay through CUDA under one of NVIDIA's tools.
fn under(tool: &str, options: &[&str], replay: &str, capture: &Path) -> Outcome {
    if std::process::Command::new(tool).arg("--version").output().is_err() {
        skip(format!("{tool} comes with the CUDA toolkit, and is not on PATH"));
    }
    let run = Run::command(tool).args(options).arg(clprof_path()).args(replay.split(' '));
    run.arg(capture).on(Driver::Gpu).attempt(Mode::Bare)
}

fn every_kind_of_argument_crosses_to_cuda() {
    let captured = capture("features", Driver::Gpu);
    let replay =
        |kernel| clprof("replay -f json --via cuda --repeat 2 --tolerance 0", &captured(kernel));
    for running in FEATURES.map(|kernel| replay(kernel).start(Mode::Bare)) {
        let report = running.finish().success().json();
        assert_eq!([&report["matches"], &report["via_cuda"]], [true, true], "{report:#}");
    }
}

fn each_fault_is_found_and_its_twin_is_faster() {
    need_idle_gpu();
    let captured = capture("faults", Driver::Gpu);
    for (kernel, kind) in FAULTS {
        let [slow, twin] = ["", " --options -DMENDED"].map(|it| inspect(it, &captured(kernel)));
        assert_found(&slow["findings"], kind);
        assert_eq!([&twin["findings"], &twin["matches"]], [&json!([]), &json!(true)], "{kernel}");
        assert!(int(&twin["samples"]) > 0, "{twin:#}");
        assert!(5 * int(&twin["duration_ns"]) < 4 * int(&slow["duration_ns"]), "{kernel}");
    }
}

fn a_stall_is_charged_to_its_load_and_counts_agree_with_ncu() {
    need_idle_gpu();
    let captured = capture("blame", Driver::Gpu)("blame");
    let inspection = inspect(" --counters smsp__inst_executed_op_shared_st", &captured);
    let first = &inspection["lines"][0];
    assert_eq!([&first["line"], &first["awaited_by"][0]["line"]], [5, 6], "{first:#}");
    assert_eq!(
        inspection["counters"]["smsp__inst_executed_op_shared_st.sum"],
        2048.0 * 2048.0 / 32.0
    );

    let pairs =
        [("instructions", "smsp__inst_executed.sum"), ("dram_read_bytes", "dram__bytes_read.sum")];
    let metrics = pairs.map(|(_, theirs)| theirs).join(",");
    let options = ["--clock-control=none", "--print-units=base", "--metrics", &metrics];
    let printed = under("ncu", &options, "replay --via cuda", &captured).success().stdout;
    for (ours, theirs) in pairs {
        let row = printed.lines().find(|line| line.contains(theirs)).expect(&printed);
        let expected: f64 =
            row.split_whitespace().last().unwrap().replace(',', "").parse().unwrap();
        let found = inspection["counters"][ours].as_f64().unwrap();
        assert!((found / expected - 1.0).abs() < 0.02, "{ours}: {found}, and {expected} by ncu");
    }
}

fn inlined_functions_keep_their_file_and_caller() {
    need_idle_gpu();
    let inspection = inspect("", &capture("features", Driver::Gpu)("inlined"));
    let first = &inspection["lines"][0];
    assert_eq!(first["file"], "features.h");
    assert_eq!([int(&first["line"])], *marked_lines("features.h", "hottest"));
}

fn a_kernel_that_cannot_cross_still_gets_counters() {
    need_idle_gpu();
    let inspection = inspect("", &capture("features", Driver::Gpu)("tall"));
    assert!(
        inspection["notes"].to_string().contains("70000 work-groups in dimension 1"),
        "{inspection:#}"
    );
    assert_eq!(inspection["lines"], json!([]));
    // Each of its 70,000 warps runs a few dozen instructions.
    let instructions = inspection["counters"]["instructions"].as_f64().unwrap() / 70e3;
    assert!((10.0..60.0).contains(&instructions), "{inspection:#}");
}

fn missing_cupti_and_unknown_counters_are_explained() {
    need_idle_gpu();
    let captured = capture("blame", Driver::Gpu)("blame");
    let inspection = inspect(" --cupti /no/cupti", &captured);
    assert!(
        inspection["notes"].to_string().contains("pip install nvidia-cuda-cupti"),
        "{inspection:#}"
    );
    assert_eq!(
        [&inspection["lines"], &inspection["occupancy"]["possible"]],
        [&json!([]), &json!(1.0)]
    );
    let mistyped = clprof("inspect --counters dram__bytes_raed", &captured).attempt(Mode::Bare);
    assert_eq!(mistyped.status.code(), Some(2));
    assert!(mistyped.stderr.contains("dram__bytes_read"), "{}", mistyped.stderr);
}

fn compute_sanitizer_names_the_line() {
    need_idle_gpu();
    let captured = capture("blame", Driver::Gpu)("blame");
    let clean = under("compute-sanitizer", &[], "replay --via cuda", &captured).success();
    assert!(clean.stdout.contains("ERROR SUMMARY: 0 errors"), "{}", clean.stdout);
    let options = ["--print-limit=1", "--show-backtrace=no"];
    let beyond =
        under("compute-sanitizer", &options, "replay --via cuda --global 2048,2049", &captured);
    assert!(beyond.stdout.contains("in program-0.cl:4"), "{}", beyond.stdout);
}

fn only_nvidia_runs_through_cuda(driver: Driver) {
    let run = Run::clprof_command(["replay", "--via", "cuda"])
        .arg(repository("tests/captures/format-1.clcap"));
    let outcome = run.on(driver).attempt(Mode::Bare);
    assert_eq!(outcome.status.code(), Some(2));
    assert!(outcome.stderr.contains("CUDA runs only on NVIDIA's GPUs"), "{}", outcome.stderr);
}
