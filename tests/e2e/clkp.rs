//! With `--names clkp`, queries that were written for opencl-kernel-profiler find what they expect.

use crate::checks::*;
use crate::harness::*;

pub fn tests(suite: &mut Suite) {
    suite.cases(Mode::TRACED, host_slices_have_the_arguments_of_their_launches);
    suite.test(a_link_uses_up_no_program_number);
    suite.test(the_exact_form_leaves_other_events_in_their_own_categories);
}

fn host_slices_have_the_arguments_of_their_launches(mode: Mode) {
    let trace =
        script(Driver::Mock, "a:2:8").option("names", "clkp").attempt(mode).success().trace();
    let launches = "select $program, $kernel_name, $gidX, $gidY, $gidZ, count(*) from slice
                    where name = 'clEnqueueNDRangeKernel' group by 1";
    assert_eq!(trace.rows(launches), json!([["clkp_p1", "a", 8, 1, 1, 2]]));
    let programs =
        "select $program from slice where name = 'clCreateProgramWithSource' order by ts";
    assert_eq!(trace.column(programs), json!(["clkp_p0", "clkp_p1"]));
    assert_eq!(trace.count("name = 'clkp-queue_0' and category = 'clkp'"), 1);
}

fn a_link_uses_up_no_program_number() {
    let trace = Run::program("identity", Driver::Mock).option("names", "clkp").layer().trace();
    let linked = "select $program from slice where name = 'clLinkProgram'";
    assert_eq!(trace.column(linked), json!(["clkp_p1000000000"]));
}

fn the_exact_form_leaves_other_events_in_their_own_categories() {
    let run = script(Driver::Mock, "a_5us:2:8 read").option("dump-programs", "dumps");
    let trace = run.option("names", "clkp-exact").layer().trace();
    let expected = json!([
        "clCreateCommandQueue",
        "clCreateCommandQueue-properties",
        "clCreateProgramWithSource",
        "clCreateProgramWithSource-args",
        "clEnqueueNDRangeKernel",
        "clReleaseCommandQueue",
        "clkp-callback",
        "clkp-queue_0",
        "clkp_p1-a_5us-8.1.1",
        "clkp_wait",
        "writeProgramOnDisk",
    ]);
    assert_eq!(
        trace.column("select distinct name from slice where category = 'clkp' order by 1"),
        expected
    );
    let report = trace.report();
    assert_eq!(
        columns(&report["kernels"], &["name", "count", "total_ns"]),
        json!([["a_5us", 2, 10_000]])
    );
    assert_eq!(count_of(&report["transfers"], "read_buffer"), 1);
}
