//! Functions that are looked up by name, and so pass the dispatch table by.

use crate::checks::*;
use crate::harness::*;

pub fn tests(suite: &mut Suite) {
    suite.on(&[Driver::Mock, Driver::Pocl7, Driver::Intel], unified_shared_memory_is_traced);
    suite.on(Driver::ALL, a_command_buffer_is_one_slice_that_lists_its_kernels);
    suite.on(&[Driver::Mock, Driver::Pocl7, Driver::Intel], programs_from_il_are_traced);
    suite.on(&[Driver::Mock], semaphores_are_traced);
    suite.on(&[Driver::Mock, Driver::Gpu], each_platform_gets_its_own_calls);
    suite.on(Driver::ALL, unknown_names_pass_through);
    suite.on(Driver::REAL, two_drivers_work_side_by_side);
}

/// Runs a feature on each platform of the driver, and says how many those are.
fn trace_feature(driver: Driver, arguments: &[&str]) -> (Outcome, usize) {
    let run = Run::program("extensions", driver).args(arguments).env("MOCK_PLATFORMS", "2");
    let outcome = run.switch("call-args").like_bare(Mode::Layer);
    if driver == Driver::Mock {
        assert_balanced(&outcome);
    }
    let report = outcome.report();
    assert_eq!((&report["leaks"], &report["misuse"]), (&json!([]), &json!([])));
    (outcome, if driver == Driver::Mock { 2 } else { 1 })
}

fn unified_shared_memory_is_traced(driver: Driver) {
    let (outcome, n) = trace_feature(driver, &["usm"]);
    let trace = outcome.trace();
    assert_eq!(
        trace.rows(&format!(
            "select name, $bytes, count(*) from slice where {COMMAND} group by 1, 2"
        )),
        json!([["inc", null, n], ["memcpy_intel", 1024, n], ["memfill_intel", 2048, n]])
    );
    assert_eq!(trace.count("category = 'opencl.api' and name like '%INTEL'"), 9 * n as i64);
    assert_eq!(row_named(&trace.report()["objects"], "usm")["created"], 3 * n);
}

/// The mock's two platforms have the two generations of signatures.
fn a_command_buffer_is_one_slice_that_lists_its_kernels(driver: Driver) {
    let (outcome, n) = trace_feature(driver, &["command_buffers"]);
    let trace = outcome.trace();
    assert_eq!(
        trace.rows(&format!(
            "select name, $kernels, count(*) from slice where {KERNEL} group by 1, 2"
        )),
        json!([["command_buffer", "inc x2, twice", 2 * n]])
    );
    assert_eq!(
        trace.column("select $arg_size from slice where name = 'clCommandCopyBufferKHR'"),
        json!(vec!["100"; n])
    );
    assert_causal(&trace);
}

fn programs_from_il_are_traced(driver: Driver) {
    let module = spirv_module();
    let (outcome, _) = trace_feature(driver, &["il", module.to_str().unwrap()]);
    let (trace, calls) = (outcome.trace(), outcome.stdout.lines().collect::<Vec<_>>());
    let made = "select name from slice where category = 'opencl.api' and name like 'clCreateProgramWithIL%' order by ts";
    assert_eq!(trace.column(made), json!(calls));
    let modules = trace.count(
        "name = 'clCreateProgramWithIL-args' and $disassembly like '%OpEntryPoint%from_il%'",
    );
    assert_eq!([modules, trace.count("name = 'from_il' and dur > 0")], [calls.len() as i64; 2]);
}

fn semaphores_are_traced(driver: Driver) {
    let (outcome, n) = trace_feature(driver, &["semaphores"]);
    assert_eq!(
        outcome
            .trace()
            .rows("select name, count(*) from slice where category = 'opencl.sync' group by 1"),
        json!([["semaphore_signal_khr", n], ["semaphore_wait_khr", n]])
    );
}

fn each_platform_gets_its_own_calls(driver: Driver) {
    let (outcome, n) = trace_feature(driver, &["nvidia_buffer"]);
    let report = outcome.report();
    assert_eq!(count_of(&report["calls"], "clCreateBufferNV"), n as i64);
    assert_eq!(report["memory"]["peak_bytes"], (1 << 20) + 1024);
    assert!(driver != Driver::Mock || outcome.mock()["foreign_calls"] == 0);
}

fn unknown_names_pass_through(driver: Driver) {
    let (outcome, _) = trace_feature(driver, &["unknown"]);
    assert!(outcome.stdout.starts_with("clAbsentMOCK: 1 1\n"), "{}", outcome.stdout);
    assert!(
        driver != Driver::Mock || outcome.stdout.contains("platform 1\n"),
        "{}",
        outcome.stdout
    );
}

fn two_drivers_work_side_by_side(driver: Driver) {
    let vendors = scratch();
    for file in
        [driver, Driver::Mock].iter().flat_map(|driver| driver.vendors().read_dir().unwrap())
    {
        let file = file.unwrap();
        std::fs::copy(file.path(), vendors.join(file.file_name())).unwrap();
    }
    let run = Run::program("extensions", driver).arg("unknown").env("OCL_ICD_VENDORS", vendors);
    let trace = run.like_bare(Mode::Layer).trace();
    assert_eq!(
        trace.column(&format!("select count(*) from slice where {KERNEL} group by track_id")),
        json!([1, 1])
    );
    assert_eq!(trace.report()["processes"][0]["devices"].as_array().unwrap().len(), 2);
}
