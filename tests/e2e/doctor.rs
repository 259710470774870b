//! `clprof doctor` finds each problem and gives its fix.

use crate::harness::*;
use std::fs;

pub fn tests(suite: &mut Suite) {
    suite.on(Driver::ALL, a_working_machine_passes);
    suite.test(a_loader_without_layers_is_named_and_passes);
    suite.test(missing_and_broken_drivers_are_problems);
    suite.test(a_gpu_driver_without_an_icd_file_is_a_problem);
    suite.test(a_failing_device_is_blamed_on_the_driver);
    suite.test(programs_are_checked_without_being_run);
}

fn doctor() -> Run {
    Run::clprof_command(["doctor"]).on(Driver::Mock)
}

#[track_caller]
fn assert_finds(run: Run, status: i32, findings: &[&str]) {
    let outcome = run.attempt(Mode::Bare);
    let text = outcome.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(outcome.status.code(), Some(status), "{}{}", outcome.stdout, outcome.stderr);
    for finding in findings {
        assert!(text.contains(finding), "no {finding:?} in:\n{}", outcome.stdout);
    }
    assert_eq!(fs::read_dir(&outcome.folder).unwrap().count(), 0, "it leaves no file");
}

fn a_working_machine_passes(driver: Driver) {
    let findings = ["Device 0:", "self-test: recorded a kernel", "ok clock:", "counters:"];
    assert_finds(doctor().on(driver).env("CLPROF_KERNELS", "the user's own"), 0, &findings);
}

fn a_loader_without_layers_is_named_and_passes() {
    let run = doctor().arg(program_path("launches")).env("LD_LIBRARY_PATH", cuda_loader());
    let run = run.env("OCL_ICD_VENDORS", Driver::Mock.vendors().join("")).env("MOCK_DEVICES", "2");
    let named = "cuda_opencl/lib/libOpenCL.so.1 has no layer support";
    assert_finds(run, 0, &[named, "Device 1:", "recorded a kernel of 10.0 µs"]);
}

fn missing_and_broken_drivers_are_problems() {
    let vendors = scratch();
    let run = doctor().env("OCL_ICD_VENDORS", &vendors);
    assert_finds(run.clone(), 1, &["the loader finds no device", "fix:"]);
    fs::write(vendors.join("gone.icd"), "libgone.so\n").unwrap();
    assert_finds(run, 1, &["gone.icd names a driver that does not load: libgone.so"]);
}

fn a_gpu_driver_without_an_icd_file_is_a_problem() {
    if fs::exists("/etc/OpenCL/vendors/amdocl64.icd").unwrap() {
        skip("this machine has that .icd file");
    }
    let folder = scratch();
    fs::write(folder.join("libamdocl64.so"), "").unwrap();
    let run = doctor().env("LD_LIBRARY_PATH", folder);
    assert_finds(run, 1, &["libamdocl64.so has no .icd file", "/amdocl64.icd"]);
}

fn a_failing_device_is_blamed_on_the_driver() {
    let run = doctor().env("MOCK_FAIL", "clCreateBuffer");
    assert_finds(run, 1, &["self-test: clCreateBuffer: CL_", "fails without clprof too"]);
}

fn programs_are_checked_without_being_run() {
    assert_finds(doctor().arg("false"), 0, &["false is not linked to OpenCL"]);
    assert_finds(doctor().arg("no-such-program"), 2, &[]);
    let program = compile("tests/programs/attach_bystander.c", "static", &["-static", "-ldl"]);
    assert_finds(doctor().arg(program), 1, &["statically linked"]);
}
