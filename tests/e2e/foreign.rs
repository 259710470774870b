//! Vendors' functions, known or not, cause no false misuse, leak or idle time.

use crate::checks::*;
use crate::harness::*;

pub fn tests(suite: &mut Suite) {
    suite.test(video_surfaces_are_imported_and_their_commands_traced);
    suite.test(a_looked_up_opengl_function_is_traced_once);
    suite.test(svm_of_extensions_is_counted);
    suite.on(&[Driver::Mock, Driver::Pocl7], a_remapped_command_buffer_keeps_its_kernels);
    suite.test(mip_levels_and_planes_count_and_imported_memory_does_not);
    suite.test(private_functions_are_named_and_allowed_for);
    suite.test(a_private_command_is_not_idle_time);
}

fn record(driver: Driver, topic: &str) -> Outcome {
    let outcome = Run::program("foreign", driver).arg(topic).like_bare(Mode::Layer);
    let report = outcome.report();
    assert_eq!((&report["leaks"], &report["misuse"]), (&json!([]), &json!([])));
    if driver == Driver::Mock {
        assert_balanced(&outcome);
    }
    outcome
}

/// The type, size and placement of each allocation but `cl.buffer`.
fn allocations(trace: &Trace) -> Value {
    trace.rows("select $type, $bytes, $placement from slice where name = 'alloc' and $id > 0")
}

fn video_surfaces_are_imported_and_their_commands_traced() {
    let trace = record(Driver::Mock, "video_surfaces").trace();
    assert_eq!(allocations(&trace), json!(vec![json!(["image", 64 * 64 * 4, null]); 3]));
    assert_eq!(
        trace.rows(&format!("select name, count(*) from slice where {COMMAND} group by 1")),
        json!([
            ["acquire_va_api_media_surfaces_intel", 3],
            ["release_va_api_media_surfaces_intel", 3]
        ])
    );
    assert_eq!(trace.report()["memory"]["peak_bytes"], 1024);
}

fn a_looked_up_opengl_function_is_traced_once() {
    let trace = record(Driver::Mock, "opengl").trace();
    assert_eq!(allocations(&trace), json!([["buffer", 4096, null]]));
    assert_eq!(trace.count("name = 'clCreateFromGLBuffer'"), 1);
}

fn svm_of_extensions_is_counted() {
    assert_eq!(
        allocations(&record(Driver::Mock, "svm").trace()),
        json!([["svm", 100, "shared"], ["svm", 200, "shared"], ["svm", 300, "shared"]])
    );
}

fn a_remapped_command_buffer_keeps_its_kernels(driver: Driver) {
    let commands = exported(&record(driver, "remap"), "commands");
    assert_eq!(columns(&commands, &["name", "kernels"]), json!([["command_buffer", "inc"]]));
}

fn mip_levels_and_planes_count_and_imported_memory_does_not() {
    let trace = record(Driver::Mock, "sizes").trace();
    let (levels, planes) = (4 * (64 + 16 + 4 + 1), 64 + 32);
    assert_eq!(
        allocations(&trace),
        json!([
            ["image", levels, "device"],
            ["image", planes, "device"],
            ["buffer", 1 << 20, null]
        ])
    );
    assert_eq!(trace.report()["memory"]["peak_bytes"], 1024 + levels + planes);
}

fn private_functions_are_named_and_allowed_for() {
    let report = record(Driver::Mock, "private_objects").report();
    assert_eq!(
        warnings_with(&report, " is not traced")
            .iter()
            .filter_map(|it| it.split(' ').next())
            .collect::<Vec<_>>(),
        ["clRetainMemObjectMOCK", "clReleaseMemObjectMOCK", "clCreateBufferMOCK", "clSVMFreeMOCK"]
    );
}

fn a_private_command_is_not_idle_time() {
    let report = record(Driver::Mock, "private_command").report();
    assert_eq!(warnings_with(&report, "clEnqueueSpinMOCK is not traced").len(), 1);
    let untraced = row_named(&report["kernels"], "untraced_command");
    assert_eq!((&untraced["count"], &untraced["timed"]), (&json!(1), &json!(0)));
    assert!(int(&report["devices"][0]["untimed_ns"]) >= 200_000_000, "{:#}", report["devices"]);
}
