//! `clprof run` records through any loader, and leaves everything else as it was.

use crate::harness::*;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};

pub fn tests(suite: &mut Suite) {
    suite.on(Driver::ALL, a_loader_without_layers_gives_the_same_trace);
    let links = ["-Wl,-z,lazy", "-Wl,-z,now", "-fno-plt", "-no-pie", "-pg", "-fsanitize=address"];
    suite.cases(&links, a_loader_found_by_rpath_is_recorded);
    suite.cases(&["name", "path", "renamed"], an_opened_loader_is_recorded);
    suite.test(the_loader_of_a_plugin_is_recorded);
    suite.cases(&["system", "cuda"], a_wrapper_records_nothing_twice);
    suite.cases(&["system", "cuda"], the_users_layer_and_preload_are_kept);
    suite.test(the_forwarder_serves_the_bare_layer);
    suite.test(other_programs_find_nothing_new);
    suite.test(an_empty_recording_is_explained);
    suite.cases(Mode::TRACED, the_layer_stays_off_in_privileged_programs);
}

/// CUDA's loader appends file names to this variable as it is.
fn on(run: Run, driver: Driver) -> Run {
    run.env("OCL_ICD_VENDORS", driver.vendors().join(""))
}

fn loader(which: &str) -> PathBuf {
    match which {
        "cuda" => cuda_loader(),
        _ => format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH).into(),
    }
}

/// Each function with its count, by name.
fn calls(outcome: &Outcome) -> Vec<(String, u64)> {
    let report = outcome.report();
    let rows = report["calls"].as_array().unwrap().iter();
    let mut calls: Vec<_> = rows
        .map(|row| (row["name"].as_str().unwrap().into(), row["count"].as_u64().unwrap()))
        .collect();
    calls.sort();
    calls
}

fn usual_calls() -> Vec<(String, u64)> {
    calls(&Run::program("launches", Driver::Mock).clprof())
}

fn linked_to_cuda(name: &str, flags: &[&str]) -> PathBuf {
    let folder = cuda_loader();
    let rpath = format!("-Wl,--disable-new-dtags,-rpath,{}", folder.display());
    let library = folder.join("libOpenCL.so.1");
    let flags = [flags, &[&rpath, library.to_str().unwrap()]].concat();
    compile("tests/programs/launches.c", &format!("launches-cuda{name}"), &flags)
}

fn a_loader_without_layers_gives_the_same_trace(driver: Driver) {
    let run = on(Run::program("launches", driver), driver).env("LD_LIBRARY_PATH", cuda_loader());
    assert_eq!(run.layer().trace_paths(), [] as [PathBuf; 0], "this loader should ignore layers");
    let outcome = run.like_bare(Mode::Clprof);
    assert_eq!(calls(&outcome), usual_calls());
    assert_eq!(
        outcome.trace().count("category = 'opencl.kernel' and name = 'inc' and dur > 0"),
        10
    );
}

fn a_loader_found_by_rpath_is_recorded(flag: &str) {
    let run = on(Run::command(linked_to_cuda(flag, &[flag])), Driver::Mock);
    let outcome = run.env("ASAN_OPTIONS", "detect_leaks=0").like_bare(Mode::Clprof);
    assert_eq!(calls(&outcome), usual_calls());
}

fn opener(library: &Path) -> Run {
    on(Run::program("attach_opens", Driver::Mock), Driver::Mock)
        .arg(library)
        .env("MOCK_PLATFORMS", "2")
}

#[track_caller]
fn assert_lists_platforms_once(outcome: &Outcome) -> Value {
    let calls = outcome.report()["calls"].take();
    assert_eq!(row_named(&calls, "clGetPlatformIDs")["count"], 1);
    assert_eq!(row_named(&calls, "clGetPlatformInfo")["count"], 2);
    assert_eq!(row_named(&calls, "clGetExtensionFunctionAddress")["count"], 1);
    calls
}

fn an_opened_loader_is_recorded(by: &str) {
    let library = cuda_loader().join("libOpenCL.so.1");
    let run = match by {
        "name" => opener("libOpenCL.so.1".as_ref()).env("LD_LIBRARY_PATH", cuda_loader()),
        "path" => opener(&library),
        _ => {
            let copy = scratch().join("bundled.so");
            fs::copy(library, &copy).unwrap();
            opener(&copy)
        }
    };
    let calls = assert_lists_platforms_once(&run.like_bare(Mode::Clprof));
    assert_eq!(row_named(&calls, "clRetainDeviceEXT")["errors"], 1);
}

fn the_loader_of_a_plugin_is_recorded() {
    let plugin = linked_to_cuda(".so", &["-shared", "-fPIC", "-Wl,-z,now"]);
    assert_eq!(calls(&opener(&plugin).arg("main").like_bare(Mode::Clprof)), usual_calls());
}

fn a_wrapper_records_nothing_twice(wrapped: &str) {
    let flags = ["-shared", "-fPIC", "-ldl"];
    let wrapper = compile("tests/programs/attach_wrapper.c", "libOpenCL-wrapper.so", &flags);
    let run = opener(&wrapper).env("WRAPPED_LOADER", loader(wrapped).join("libOpenCL.so.1"));
    assert_lists_platforms_once(&run.like_bare(Mode::Clprof));
}

fn the_users_layer_and_preload_are_kept(which: &str) {
    let (tool, run) = (library("attach_tool"), Run::program("launches", Driver::Mock));
    let run = on(run, Driver::Mock).arg("1").env("LD_LIBRARY_PATH", loader(which));
    let outcome = run.env("LD_PRELOAD", &tool).env("OPENCL_LAYERS", &tool).clprof();
    assert_eq!(outcome.stdout, "preloaded\nlayered\nresult 0\n");
    assert_eq!(row_named(&outcome.report()["kernels"], "inc")["count"], 1);
}

fn the_forwarder_serves_the_bare_layer() {
    let forwarder = Run::clprof_command(["layer", "path", "--forwarder"]).bare().stdout;
    let run = on(Run::command(linked_to_cuda("", &[])), Driver::Mock);
    assert_eq!(calls(&run.env("LD_PRELOAD", forwarder.trim_end()).layer()), usual_calls());
}

fn other_programs_find_nothing_new() {
    let bystander = compile("tests/programs/attach_bystander.c", "attach_bystander", &["-ldl"]);
    let outcome = Run::command(bystander).like_bare(Mode::Clprof);
    assert_eq!(outcome.stdout, "weak 0\nglobal 0\nlibgcc 0\nsecure 0\n");
}

fn an_empty_recording_is_explained() {
    let says = |run: Run, reason: &str| {
        let said = run.attempt(Mode::Clprof).stderr;
        assert!(said.contains(reason), "{said}");
    };
    says(Run::command("true").on(Driver::Mock), "made no OpenCL call");
    says(
        Run::program("launches", Driver::Mock).env("OCL_ICD_VENDORS", scratch()),
        "none is registered",
    );
    let cuda = on(Run::command(linked_to_cuda("", &[])), Driver::Mock);
    says(cuda.env("CLPROF_FORWARD", "off"), "no layer support");
}

/// ocl-icd 2.3.1 loads layers even there.
fn the_layer_stays_off_in_privileged_programs(mode: Mode) {
    let setgid = |program: PathBuf| {
        let copy = scratch().join("setgid");
        fs::copy(program, &copy).unwrap();
        if chown(&copy, None, Some(65534)).is_err() {
            skip("only root can give a file to another group");
        }
        fs::set_permissions(&copy, Permissions::from_mode(0o2750)).unwrap();
        Run::command(copy).on(Driver::Mock)
    };
    let bystander = compile("tests/programs/attach_bystander.c", "attach_bystander", &["-ldl"]);
    if !setgid(bystander).bare().stdout.contains("secure 1") {
        skip("this mount or sandbox ignores the setgid bit");
    }
    let outcome = setgid(program_path("launches")).like_bare(mode);
    assert_eq!(outcome.trace_paths(), [] as [PathBuf; 0]);
    assert!(
        mode == Mode::Layer || outcome.stderr.contains("setuid or setgid"),
        "{}",
        outcome.stderr
    );
}
