//! `clprof inspect` on CPU devices, and `clprof run --inspect`. Which kernels are heaviest is tested on
//! the mock, whose kernels take as long as their names say.

use crate::capture::only_capture;
use crate::harness::*;
use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};

const WITH_LINES: &[Driver] = &[Driver::Pocl7, Driver::Intel];

pub fn tests(suite: &mut Suite) {
    suite.on(WITH_LINES, loops_of_one_to_three_get_their_shares);
    suite.on(WITH_LINES, calls_and_builtins_are_followed_into_a_header);
    suite.on(&[Driver::Pocl7], each_source_of_a_link_has_its_own_lines);
    suite.on(&[Driver::Pocl7], a_changed_source_gets_its_own_lines);
    suite.on(&[Driver::Pocl], a_driver_without_lines_says_so);
    suite.on(&[Driver::Pocl7], a_run_keeps_its_hottest_lines_in_the_trace);
    suite.test(a_run_inspects_its_heaviest_kernels_and_leaves_no_capture);
    suite.test(each_variant_of_a_name_gets_its_own_capture);
    suite.test(captures_stay_within_their_total);
    suite.test(a_device_without_a_sampler_gives_the_rest);
    suite.test(bad_input_gets_a_clear_error);
}

/// Each round waits for the one before, so a loop's time goes by its number of rounds alone.
const LOOPS: &str = "kernel void loops(global float *out, global const float *in) {
    int i = get_global_id(0);
    uint v = in[i];
    for (int j = 0; j < 1000; j++) v = (v ^ v >> 7) * 2654435761u; // <b>short
    for (int j = 0; j < 3000; j++) v = (v ^ v >> 7) * 2246822519u;
    out[i] = v;
}";

fn program(driver: Driver, name: &str, source: &str) -> Run {
    Run::program("one_kernel", driver).args([name, source, "4096", "64"]).timeout(300)
}

fn capture(run: Run) -> PathBuf {
    only_capture(&run.option("capture", "caps").layer())
}

fn inspect(capture: &Path, driver: Driver) -> Run {
    Run::clprof_command(["inspect"]).arg(capture).on(driver).timeout(300)
}

fn as_json(run: Run) -> Value {
    run.args(["--format", "json"]).bare().json()
}

#[track_caller]
fn line<'a>(inspection: &'a Value, file: &str, number: u32) -> &'a Value {
    let mut lines = inspection["lines"].as_array().unwrap().iter();
    let found = lines.find(|line| line["file"] == file && line["line"] == number);
    found.unwrap_or_else(|| panic!("no {file}:{number} in {inspection:#}"))
}

#[track_caller]
fn assert_share(found: &Value, expected: f64) {
    assert!((found.as_f64().unwrap() - expected).abs() <= 0.05, "{found}, and not {expected}");
}

fn loops_of_one_to_three_get_their_shares(driver: Driver) {
    need_tool("objdump");
    let found = as_json(inspect(&capture(program(driver, "loops", LOOPS)), driver));
    let [short, long] = [4, 5].map(|number| line(&found, "program-0.cl", number));
    assert_share(&short["share"], 0.25);
    assert_share(&long["share"], 0.75);
    assert_eq!(found["lines"][0], *long);
    assert_eq!(long["text"], LOOPS.lines().nth(4).unwrap());
    assert_eq!(long["called_from"], json!([]));
    assert!(long["assembly"].to_string().contains("mul"), "{long:#}");
    let rest = ["kernel", "matches", "counters", "occupancy", "limited_by"].map(|key| &found[key]);
    assert_eq!(json!(rest), json!(["loops", true, {}, null, null]));
}

/// Intel's runtime calls a library for `sin`, and leaves `far` a function of its own.
fn calls_and_builtins_are_followed_into_a_header(driver: Driver) {
    let folder = scratch();
    let header = "float near(float v) {
        for (int j = 0; j < 100; j++) v = sin(v) + 1;
        return v;
    }
    __attribute__((noinline)) float far(float v) {
        return near(v);
    }";
    fs::write(folder.join("waves.h"), header).unwrap();
    let source = "#include \"waves.h\"\n#line 20 \"mine.cl\"
        kernel void waves(global float *out, global const float *in) {
            float v = in[get_global_id(0)];
            v = far(v);
            out[get_global_id(0)] = v;
        }";
    let capture = capture(program(driver, "waves", source).arg(format!("-I {}", folder.display())));
    fs::remove_file(folder.join("waves.h")).unwrap();
    let found = as_json(inspect(&capture, driver));
    let (hottest, call) = (line(&found, "waves.h", 2), line(&found, "mine.cl", 22));
    assert!(hottest["share"].as_f64().unwrap() > 0.8, "{found:#}");
    assert_eq!(hottest["called_from"][0]["line"], 6);
    assert_eq!(call["text"].as_str().unwrap().trim(), "v = far(v);");
    assert_share(&call["total_share"], 1.0);
}

fn each_source_of_a_link_has_its_own_lines(driver: Driver) {
    let found = as_json(inspect(&capture(Run::program("linked_loops", driver)), driver));
    assert_share(&line(&found, "program-0.cl", 2)["share"], 0.75);
    assert_share(&line(&found, "program-1.cl", 4)["share"], 0.25);
    assert_share(&line(&found, "program-1.cl", 5)["total_share"], 0.75);
}

/// The two sources differ only in their comments, which PoCL's cache does not see.
fn a_changed_source_gets_its_own_lines(driver: Driver) {
    let capture = capture(program(driver, "loops", LOOPS));
    let (source, page) = (scratch().join("fix.cl"), scratch().join("fix.html"));
    fs::write(&source, LOOPS).unwrap();
    inspect(&capture, driver).arg("--source").arg(&source).arg("-o").arg(&page).bare();
    let page = fs::read_to_string(page).unwrap();
    assert!(page.contains("spent on line 5.") && page.contains("// &lt;b&gt;short"), "{page}");

    fs::write(&source, format!("// One more line.\n{LOOPS}")).unwrap();
    let text = inspect(&capture, driver).arg("--source").arg(&source).bare().stdout;
    assert!(text.contains("spent on line 6.") && text.contains("Line  fix.cl\n"), "{text}");
}

fn a_driver_without_lines_says_so(driver: Driver) {
    const LIBRARY_OF_3_1: &str = "libpocl.so.2.10.";
    let icd = fs::read_to_string(driver.vendors().join("pocl.icd")).unwrap_or_default();
    if !icd.contains(LIBRARY_OF_3_1) {
        skip("the system's PoCL is not 3.1, and may give lines");
    }
    let found = as_json(inspect(&capture(program(driver, "loops", LOOPS)), driver));
    assert_eq!(found["lines"], json!([]));
    assert!(found["notes"][0].as_str().unwrap().starts_with("There are no lines"), "{found:#}");
    assert_eq!(found["unattributed"][0]["function"], "loops");
    assert!(found["duration_ns"].as_u64() > Some(0) && found["matches"] == true, "{found:#}");
}

fn a_run_keeps_its_hottest_lines_in_the_trace(driver: Driver) {
    let outcome = program(driver, "loops", LOOPS).switch("inspect").clprof();
    let (_, table) = outcome.stderr.split_once("Hottest lines").expect(&outcome.stderr);
    assert!(table.lines().nth(1).unwrap().contains("  5  for (int j = 0; j < 3000"), "{table}");

    let argument = |key: &str| format!("EXTRACT_ARG(arg_set_id, 'debug.{key}')");
    let columns = ["kernel_name", "lines[0].line", "lines[1].line"].map(argument).join(", ");
    let sql = format!("select {columns} from slice where name = 'inspection'");
    assert_eq!(outcome.trace().rows(&sql), json!([["loops", 5, 4]]));
    let report = outcome.report();
    assert_eq!(report["complete"], true);
    assert_share(&report["inspections"][0]["lines"][0]["share"], 0.75);
    let page = Run::clprof_command(["report", "--format", "html"]).arg(outcome.trace_path()).bare();
    assert!(page.stdout.contains("2654435761u; // &lt;b&gt;short"), "{}", page.stdout);
}

/// The label and the launch of each inspection in a report.
fn inspected(report: &Value) -> Value {
    let all = report["inspections"].as_array().unwrap().iter();
    all.map(|it| json!([it["label"], it["dispatch"]])).collect()
}

fn a_run_inspects_its_heaviest_kernels_and_leaves_no_capture() {
    let temporary = scratch().join("temporary");
    fs::create_dir(&temporary).unwrap();
    let steps = ["light_900us:1", "often_100us:30", "long_5ms:1", "least_1us:9"];
    let run = || Run::program("script", Driver::Mock).args(steps).env("TMPDIR", &temporary);
    let outcome = run().env("CLPROF_INSPECT", "2").clprof();
    assert_eq!(inspected(&outcome.report()), json!([["long_5ms", 1], ["often_100us", 1]]));
    assert!(outcome.stderr.contains("warning: launches were captured"), "{}", outcome.stderr);
    assert_eq!(temporary.read_dir().unwrap().count(), 0);
    let chosen = Run::clprof_command(["report", "--format", "json", "--kernels", "often"]);
    assert_eq!(
        inspected(&chosen.arg(outcome.trace_path()).bare().json()),
        json!([["often_100us", 1]])
    );

    for (name, value) in
        [("SUMMARY_ONLY", "on"), ("COMPRESS", "on"), ("NAMES", "clkp"), ("MAX_SIZE", "64K")]
    {
        let outcome = run().switch("inspect").env(&format!("CLPROF_{name}"), value).clprof();
        assert_eq!(outcome.report()["inspections"][2]["label"], "light_900us", "{name}");
        assert_eq!(outcome.trace().count("name = 'inspection'"), 3, "{name}");
    }

    let kept = run().switch("inspect").option("capture", "caps").clprof();
    assert_eq!(kept.report()["inspections"][0]["capture"], "caps/long_5ms-1.clcap");
    assert_eq!(kept.folder.join("caps").read_dir().unwrap().count(), steps.len());
}

/// The mock cannot replay a kernel of two arguments, but the chosen captures are named all the same.
fn each_variant_of_a_name_gets_its_own_capture() {
    let script = r#"for option in -DA -DB; do "$0" k 'kernel void k(global float *a, global float *b) {}' 64 8 $option; done"#;
    let run = Run::command("sh").args(["-c", script]).arg(program_path("one_kernel"));
    let report = run.on(Driver::Mock).switch("inspect").option("capture", "caps").clprof().report();
    let all = report["inspections"].as_array().unwrap().iter();
    assert_eq!(
        Value::from_iter(all.map(|it| json!([it["label"], it["capture"]]))),
        json!([["k [-DA]", "caps/k-1.clcap"], ["k [-DB]", "caps/k-1-2.clcap"]])
    );
}

/// Each launch needs room for its buffer of 1 KiB twice, and leaves a file of about 2.5 KiB.
fn captures_stay_within_their_total() {
    let run = Run::program("script", Driver::Mock).args(["a_1ms:1", "b_3ms:1", "c_2ms:1"]);
    let outcome = run.switch("inspect").option("capture-total", "3K").clprof();
    assert_eq!(
        inspected(&outcome.report()),
        json!([["b_3ms", null], ["c_2ms", null], ["a_1ms", 1]])
    );
    assert_eq!(outcome.stderr.matches("--capture-total").count(), 1, "{}", outcome.stderr);
    assert!(outcome.stderr.contains("b_3ms, c_2ms: It was not inspected"), "{}", outcome.stderr);
}

fn a_device_without_a_sampler_gives_the_rest() {
    let capture = capture(Run::program("script", Driver::Mock).arg("k_250us:1"));
    let found = as_json(inspect(&capture, Driver::Mock));
    assert_eq!(json!([found["duration_ns"], found["lines"]]), json!([250_000, []]));
    assert!(found["notes"][0].as_str().unwrap().starts_with("There are no lines"), "{found:#}");
}

fn bad_input_gets_a_clear_error() {
    let capture = capture(Run::program("script", Driver::Mock).arg("k:1"));
    let on_mock = || inspect(&capture, Driver::Mock);
    let script = || Run::program("script", Driver::Mock).arg("k:1");
    for (run, mode, message) in [
        (on_mock().args(["--counters", "sm__inst_executed.sum"]), Mode::Bare, "NVIDIA's counters"),
        (on_mock().args(["--device", "9"]), Mode::Bare, "there is no device 9"),
        (on_mock().arg("-o").arg(&capture), Mode::Bare, "clcap"),
        (inspect(&repository("README.md"), Driver::Mock), Mode::Bare, "not a capture"),
        (script().env("CLPROF_INSPECT", "many"), Mode::Clprof, "expected a number of kernels"),
        (script().switch("inspect").option("output", "/dev/null"), Mode::Clprof, "ordinary file"),
    ] {
        let outcome = run.attempt(mode);
        assert!(
            outcome.status.code() == Some(2) && outcome.stderr.contains(message),
            "{}",
            outcome.stderr
        );
    }
}
