//! `--capture`: what is saved replays to the same outputs, and the program notices nothing.

use crate::harness::*;
use serde_json::{Value, json};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub fn tests(suite: &mut Suite) {
    suite.on_each(
        Driver::REAL,
        &["buffers", "images", "svm", "usm", "headers", "linked"],
        it_replays,
    );
    suite.on_each(&[Driver::Intel], &["pitched"], it_replays);
    suite.on(Driver::REAL, it_keeps_its_order_among_queues_and_user_events);
    suite.on(&[Driver::Pocl7, Driver::Intel], specialisation_constants_are_kept);
    suite.on(&[Driver::Pocl], each_launch_of_many_threads_is_whole);
    suite.on(&[Driver::Pocl], a_binary_is_traced_back_to_its_source_or_says_how_to);
    suite.on(&[Driver::Pocl], numpy_opens_it);
    suite.on(&[Driver::Pocl], the_kernels_of_clblast_replay);
    suite.cases(
        &[(Driver::Pocl, "stored_pointer"), (Driver::Intel, "piped"), (Driver::Intel, "stateful")],
        it_is_refused_by_name,
    );
    suite.test(the_first_of_each_variant_or_the_chosen_launches_are_saved);
    suite.test(processes_share_a_folder_and_need_no_exit_handler);
    suite.test(the_trace_shows_none_of_its_commands);
    suite.test(a_launch_past_the_limit_is_skipped);
    suite.test(a_launch_that_never_ends_delays_no_exit);
    suite.test(a_folder_that_cannot_be_written_is_reported_once);
}

fn case(name: &str, driver: Driver) -> Run {
    Run::program("captured", driver).arg(name).option("capture", "caps")
}

/// The names of the files that a run has left in `caps`, in order.
fn names(outcome: &Outcome) -> Vec<String> {
    let files = std::fs::read_dir(outcome.folder.join("caps")).into_iter().flatten();
    let mut names: Vec<_> =
        files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// The one capture that a run has left.
pub fn only_capture(outcome: &Outcome) -> PathBuf {
    let names = names(outcome);
    assert_eq!(names.len(), 1, "{names:?}\n{}", outcome.stderr);
    outcome.folder.join("caps").join(&names[0])
}

/// Replays a capture, which must give its outputs bit for bit, and must have some.
#[track_caller]
fn assert_replays(capture: &Path, driver: Driver) -> Value {
    let replay = Run::clprof_command(["replay", "--repeat", "2", "--tolerance", "0", "-f", "json"]);
    let report = replay.arg(capture).on(driver).bare().json();
    assert_eq!((&report["matches"], &report["launches"]), (&json!(true), &json!(2)));
    assert!(!report["notes"].to_string().contains("changed no memory"), "{report}");
    report
}

fn it_replays((driver, name): (Driver, &str)) {
    let capture = only_capture(&case(name, driver).like_bare(Mode::Layer));
    assert_eq!(assert_replays(&capture, driver)["kernel"], name);
    // The sub-buffers lie in a buffer of 64 MiB, of which only their parts are saved.
    assert!(capture.metadata().unwrap().len() < 3 << 20);
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(capture.parent().unwrap()), mode(&capture)], [0o700, 0o600]);
}

fn it_keeps_its_order_among_queues_and_user_events(driver: Driver) {
    let outcome = case("gated", driver).like_bare(Mode::Clprof);
    let report = assert_replays(&only_capture(&outcome), driver);
    // The program, the trace and the capture all see the kernel's own event.
    let duration = json!(outcome.numbers("duration")[0]);
    let traced = row_named(&outcome.report()["kernels"], "gated")["total_ns"].clone();
    assert_eq!([&report["captured_ns"], &traced], [&duration; 2]);
}

fn specialisation_constants_are_kept(driver: Driver) {
    let assemble =
        Run::command(need_tool("spirv-as")).args(["--target-env", "spv1.0", "-o", "module.spv"]);
    let folder = assemble.arg(repository("tests/programs/specialised.spvasm")).bare().folder;
    let outcome = case("specialised", driver).within(folder).layer();
    assert_eq!(outcome.stdout, "sum 42\n");
    assert_replays(&only_capture(&outcome), driver);
}

/// The first `int` before and after each capture of a folder, in order.
fn first_ints(folder: &Path) -> Value {
    let script = "import glob, json, numpy
files = [numpy.load(path) for path in glob.glob('caps/*.clcap')]
print(json.dumps(sorted([int(it[f'memory-0-{when}'].view('i4')[0]) for when in ('before', 'after')] for it in files)))";
    Run::command(need_python("numpy")).args(["-c", script]).within(folder).bare().json()
}

fn each_launch_of_many_threads_is_whole(driver: Driver) {
    let outcome = case("threads", driver).option("dispatches", "1-").like_bare(Mode::Layer);
    assert_eq!(
        first_ints(&outcome.folder),
        (0..20).map(|before| json!([before, before + 1])).collect::<Value>()
    );
}

fn numpy_opens_it(driver: Driver) {
    let outcome = Run::program("launches", driver).arg("1").option("capture", "caps").layer();
    let script = "import json, numpy
it = numpy.load('caps/inc-1.clcap')
print(json.loads(it['manifest.json'])['kernel'], it['memory-0-after'].dtype, it['memory-0-after'].sum())";
    let python = Run::command(need_python("numpy")).args(["-c", script]);
    assert_eq!(python.within(&outcome.folder).bare().stdout, "inc int32 256\n");
}

fn a_binary_is_traced_back_to_its_source_or_says_how_to(driver: Driver) {
    let run = case("cached", driver).within(scratch());
    let (_, second) = (run.layer(), run.layer());
    let notes = |name: &str| {
        assert_replays(&second.folder.join("caps").join(name), driver)["notes"].to_string()
    };
    assert!(!notes("inc-1.clcap").contains("binary"));
    assert!(notes("inc-1-2.clcap").contains("PYOPENCL_NO_CACHE=1"));
    assert!(second.stderr.contains("OPENCV_OPENCL_CACHE_ENABLE=0"), "{}", second.stderr);
}

fn the_kernels_of_clblast_replay(driver: Driver) {
    let outcome = Run::command(crate::applications::clblast_program())
        .on(driver)
        .option("capture", "caps")
        .layer();
    assert_eq!(names(&outcome).len(), 3, "{}", outcome.stderr);
    names(&outcome)
        .iter()
        .for_each(|name| _ = assert_replays(&outcome.folder.join("caps").join(name), driver));
}

fn it_is_refused_by_name((driver, name): (Driver, &str)) {
    let outcome = case(name, driver).like_bare(Mode::Layer);
    let why = match name {
        "stored_pointer" => "argument 1 holds a pointer into SVM or USM",
        "piped" => "argument 1 is a pipe",
        _ => "its program has global variables",
    };
    assert!(
        outcome.stderr.contains(&format!("launch 1 of {name} is not captured: {why}")),
        "{}",
        outcome.stderr
    );
    assert_eq!(names(&outcome), [""; 0]);
}

fn the_first_of_each_variant_or_the_chosen_launches_are_saved() {
    let run = case("variants", Driver::Mock);
    let outcome = run.layer();
    assert_eq!(names(&outcome), ["variants-1.clcap", "variants-3.clcap"]);
    assert!(outcome.stderr.contains("captured 2 launches in "), "{}", outcome.stderr);
    assert_eq!(
        names(&run.clone().option("dispatches", "2,6").layer()),
        ["variants-2.clcap", "variants-6.clcap"]
    );
    let outcome = run.option("kernels", "other").layer();
    assert_eq!(names(&outcome), [""; 0]);
}

fn processes_share_a_folder_and_need_no_exit_handler() {
    let run = case("abrupt", Driver::Mock).within(scratch());
    let outcomes = [Mode::Layer, Mode::Clprof, Mode::Layer]
        .map(|mode| run.start(mode))
        .map(|it| it.finish().success());
    assert_eq!(names(&outcomes[0]), ["inc-1-2.clcap", "inc-1-3.clcap", "inc-1.clcap"]);
}

fn the_trace_shows_none_of_its_commands() {
    let with = case("gated", Driver::Mock).layer();
    let without = Run::program("captured", Driver::Mock).arg("gated").layer();
    let counts = |outcome: &Outcome| {
        let (report, column) = (outcome.report(), |rows: &Value| -> Vec<Value> {
            let mut rows: Vec<_> = rows
                .as_array()
                .unwrap()
                .iter()
                .map(|row| json!([row["name"], row["count"]]))
                .collect();
            rows.sort_by_key(Value::to_string);
            rows
        });
        ["kernels", "transfers", "calls"].map(|table| column(&report[table]))
    };
    assert_eq!(names(&with), ["gated-1.clcap"]);
    assert_eq!(counts(&with), counts(&without));
    assert_eq!(with.mock()["alive"], without.mock()["alive"]);
}

fn a_launch_past_the_limit_is_skipped() {
    let run = Run::program("launches", Driver::Mock).arg("3").option("capture", "caps");
    let outcome = run.clone().option("capture-limit", "2047").like_bare(Mode::Layer);
    let messages = outcome.messages().into_iter().filter(|it| it.contains("--capture-limit"));
    assert_eq!((messages.count(), names(&outcome).len()), (1, 0), "{}", outcome.stderr);
    let every = run.clone().option("capture-limit", "1").option("dispatches", "1-").layer();
    assert!(every.stderr.contains("2 more launches of those kernels"), "{}", every.stderr);
    assert_eq!(names(&run.option("capture-limit", "2K").layer()), ["inc-1.clcap"]);
}

fn a_launch_that_never_ends_delays_no_exit() {
    let outcome = case("blocked", Driver::Mock).timeout(30).like_bare(Mode::Layer);
    let refusals = outcome.messages().into_iter().filter(|it| it.contains(" captured"));
    let refusals: Vec<_> = refusals.filter(|it| !it.contains("adds to the run's time")).collect();
    assert!(
        matches!(refusals[..], [only] if only.contains("launch 1 of inc is not captured: it had not ended")),
        "{refusals:?}"
    );
    assert_eq!(names(&outcome), [""; 0]);
}

fn a_folder_that_cannot_be_written_is_reported_once() {
    let run =
        Run::program("captured", Driver::Mock).arg("variants").option("capture", "/dev/null/caps");
    let outcome = run.layer();
    assert_eq!(
        outcome.stderr.matches("cannot write captures to /dev/null/caps").count(),
        1,
        "{}",
        outcome.stderr
    );
}
