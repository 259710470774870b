//! Programs come out byte for byte, and the ways of opencl-kernel-profiler still work.

use crate::checks::*;
use crate::harness::*;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

pub fn tests(suite: &mut Suite) {
    suite.on(Driver::ALL, dumps_and_exports_are_what_the_driver_got);
    suite.cases(&["paused", "domains", "summary-only", "output"], dumping_needs_no_recording);
    suite.test(each_process_of_a_run_has_its_own_dumps);
    suite.cases(Mode::TRACED, clkp_variables_and_sql_work);
    suite.cases(&["compress", "summary-only", "max-size"], clkp_names_give_the_same_report);
}

fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let name = |path: &Path| path.file_name().unwrap().to_str().unwrap().to_owned();
    paths.filter(|path| path.is_file()).map(|path| (name(&path), fs::read(path).unwrap())).collect()
}

fn program_forms(driver: Driver) -> Run {
    let run = Run::program("program_forms", driver);
    if matches!(driver, Driver::Pocl | Driver::Gpu) { run } else { run.arg(spirv_module()) }
}

/// The folder holds what the program gave, and the disassembly of its SPIR-V.
#[track_caller]
fn assert_as_given(outcome: &Outcome, folder: &str) {
    let (given, mut found) =
        (files(&outcome.folder.join("given")), files(&outcome.folder.join(folder)));
    let disassembly = found.remove("clkp_p1.spvasm").map(|text| String::from_utf8(text).unwrap());
    assert_eq!(
        disassembly.is_some_and(|text| text.contains("OpEntryPoint Kernel %1 \"from_il\"")),
        given.contains_key("clkp_p1.spv")
    );
    assert_eq!(found.keys().collect::<Vec<_>>(), given.keys().collect::<Vec<_>>());
    for (name, bytes) in &given {
        assert!(*bytes == found[name], "{name} differs");
    }
}

fn dumps_and_exports_are_what_the_driver_got(driver: Driver) {
    let mode = if driver == Driver::Pocl7 { Mode::Layer } else { Mode::Clprof };
    let outcome = program_forms(driver).option("dump-programs", "a/b").attempt(mode).success();
    assert_as_given(&outcome, "a/b");
    let export = Run::clprof_command(["export", "--what", "programs", "-o", "exported"]);
    export.arg(outcome.trace_path()).within(&outcome.folder).bare();
    assert_as_given(&outcome, "exported");
    let disassembly = fs::read_to_string(outcome.folder.join("a/b/clkp_p1.spvasm")).ok();
    let in_trace = "select $disassembly from slice where name = 'clCreateProgramWithIL-args'";
    assert_eq!(outcome.trace().column(in_trace), json!(Vec::from_iter(disassembly)));
}

fn dumping_needs_no_recording(option: &str) {
    let run = program_forms(Driver::Mock).option("dump-programs", "dumps");
    let run = match option {
        "domains" => run.option(option, "user"),
        "output" => run.option(option, "/dev/null/unusable"),
        _ => run.switch(option),
    };
    assert_as_given(&run.layer(), "dumps");
}

fn each_process_of_a_run_has_its_own_dumps() {
    let run = Run::command("sh").args(["-c", r#""$0" one; cd /; "$0" two"#]);
    let run = run.arg(program_path("script")).on(Driver::Mock);
    let outcome = run.option("dump-programs", "dumps").clprof();
    let second = format!("dumps/pid-{}", outcome.report()["processes"][1]["pid"]);
    for (folder, kernel) in [("dumps", "one"), (&second, "two")] {
        let source = fs::read_to_string(outcome.folder.join(folder).join("clkp_p1.cl")).unwrap();
        assert_eq!(source, format!("kernel void {kernel}(global int *x) {{}}"));
    }
}

fn clkp_variables_and_sql_work(mode: Mode) {
    let run = program_forms(Driver::Mock).env("CLKP_KERNEL_DIR", "kernels");
    assert_as_given(&run.attempt(mode).success(), "kernels");

    let run = script(Driver::Mock, "first:1 chain:1000").env("CLKP_TRACE_DEST", "100%p.trace");
    let path =
        run.env("CLKP_TRACE_MAX_SIZE", "64").attempt(mode).success().folder.join("100%p.trace");
    assert!((20 << 10..=64 << 10).contains(&fs::metadata(&path).unwrap().len()));
    let sources = Trace::open(path).column(
        "SELECT EXTRACT_ARG(arg_set_id, 'debug.string') FROM slice WHERE slice.name='clCreateProgramWithSource-args'",
    );
    let inc = "kernel void inc(global int *x) { x[get_global_id(0)] += 1; }\n";
    // The program of `first` was released, so its source has been trimmed along with its launch.
    assert_eq!(sources, json!([inc]));
}

fn clkp_names_give_the_same_report(option: &str) {
    let run = script(Driver::Mock, "a_5us:3:1024 a_5us:2:8 read mark leak:10");
    let run = if option == "max-size" { run.option(option, "1M") } else { run.switch(option) };
    let (plain, trace) = (run.layer().report(), run.option("names", "CLKP").clprof().trace());
    assert_eq!(trace.column("select distinct category from slice"), json!(["clkp"]));
    if option != "summary-only" {
        let launches = "select name, $kernel_name, $program, $gidX, count(*) from slice
                        where name like 'clkp_p%' group by name";
        let expected = json!([
            ["clkp_p1-a_5us-1024.1.1", "a_5us", "clkp_p1", 1024, 3],
            ["clkp_p2-a_5us-8.1.1", "a_5us", "clkp_p2", 8, 2],
        ]);
        assert_eq!(trace.rows(launches), expected);
    }
    let report = trace.report();
    let kernels = columns(&report["kernels"], &["name", "count", "total_ns"]);
    assert_eq!(kernels, json!([["a_5us", 5, 25_000]]));
    assert_eq!(counts_by_name(&report["calls"]), counts_by_name(&plain["calls"]));
    for table in ["transfers", "objects", "leaks"] {
        assert_eq!(report[table], plain[table]);
    }
}
